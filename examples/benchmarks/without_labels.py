"""Errors and times of the unsupervised segmenter, beside k-means on scikit-image's features."""

import time
from itertools import islice

import numpy as np
import tasks
from report import parser, print_header, print_row, show
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from skimage.feature import multiscale_basic_features
from skimage.util import img_as_float32
from sklearn.cluster import KMeans
from sklearn.metrics import confusion_matrix
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from sktexture import make_unsupervised_segmenter

TASKS = ("brodatz", "brodatz_patchwork", "prague", "kth_tips2")
BLURS = (0, 4, 8, 16)


def ours(image, n_clusters="auto"):
    return make_unsupervised_segmenter(n_clusters=n_clusters).fit_predict([image])[0]


def peer(image, n_clusters, blur=8):
    """k-means on every fourth pixel, as ours works."""
    axis = -1 if image.ndim == 3 else None
    features = multiscale_basic_features(img_as_float32(image), channel_axis=axis, workers=1)
    nodes = ndimage.gaussian_filter(features[::4, ::4], (blur / 4, blur / 4, 0))
    rows = scale(nodes.reshape(-1, nodes.shape[2]).astype(float))
    labels = KMeans(n_clusters, n_init=3, random_state=0).fit_predict(rows).reshape(nodes.shape[:2])
    return labels.repeat(4, axis=0).repeat(4, axis=1)[: image.shape[0], : image.shape[1]]


def matched_error(truth, found):
    """Percent wrong, once clusters are paired one to one with classes in the best way."""
    counts = confusion_matrix(truth.ravel(), found.ravel())
    return 100 - 100 * counts[linear_sum_assignment(-counts)].sum() / counts.sum()


def scene_errors(scene):
    count = len(np.unique(scene.truth))
    maps = [ours(scene.image, count), ours(scene.image)]
    maps += [peer(scene.image, count, blur) for blur in BLURS]
    return [matched_error(scene.truth, found) for found in maps]


def errors(data, limit):
    print_header("Task", "Told the number", "Finding it", "scikit-image, told, at its best blur")
    for name in TASKS:
        scenes = islice(tasks.SEGMENTATION[name](data), limit)
        told, untold, *peers = np.mean([scene_errors(scene) for scene in scenes], axis=0)
        print_row(f"`{name}`", *(f"{error:.1f}" for error in (told, untold, min(peers))))


def one_texture(data):
    rng = np.random.default_rng(0)
    sets = {
        "Brodatz pages": tasks.album(data),
        "KTH-TIPS, every fifth image": tasks.read_folder(data / "kth_tips")[0][::5],
        "Noise": [rng.standard_normal((side, side)) for side in range(32, 513, 32)],
    }
    print_header("Images of one texture", "Left in one piece")
    for name, images in sets.items():
        print_row(name, f"{sum(not ours(image).any() for image in images)} of {len(images)}")


def times(data):
    def seconds(work, *arguments):
        start = time.perf_counter()
        work(*arguments)
        return time.perf_counter() - start

    pages = np.array(tasks.album(data)[::24])
    print_header("Five textures, one core", "Told the number", "Finding it", "scikit-image")
    for side in (512, 2048):
        tiled = np.pad(pages, ((0, 0), (0, side), (0, side)), "reflect")[:, :side, :side]
        image = np.choose(tasks.voronoi(side, len(pages), np.random.default_rng(0)), tiled)
        runs = (ours, image, len(pages)), (ours, image), (peer, image, len(pages))
        print_row(f"{side} x {side}", *(show(min(seconds(*run) for _ in range(3))) for run in runs))


if __name__ == "__main__":
    arguments = parser(__doc__)
    parts = ("errors", "one_texture", "times")
    arguments.add_argument("--parts", nargs="+", choices=parts, default=parts)
    arguments.add_argument("--limit", type=int, default=10, help="scenes of each task")
    options = arguments.parse_args()
    with threadpool_limits(1):
        if "errors" in options.parts:
            errors(options.data, options.limit)
        if "one_texture" in options.parts:
            one_texture(options.data)
        if "times" in options.parts:
            times(options.data)
