"""The default segmenter on real scenes: errors, what each idea is worth, and speed on one core."""

import time

import numpy as np
import report
import scene_peers
from scene_tasks import NAMES, load, overlap_error
from scipy import ndimage
from skimage.morphology import skeletonize
from threadpoolctl import threadpool_limits

from sktexture import make_texture_segmenter

IDEAS = {
    "Default": {},
    "No prior": {"prior": None},
    "No copies": {"augment": False},
    "No noise": {"estimator__clf__noise": 0},
}


def fitted(task, **settings):
    is_full = all(labels.min() >= 0 for labels in task.train_maps)
    model = make_texture_segmenter().set_params(unlabeled=None if is_full else -1, **settings)
    return model.fit(task.train_images, task.train_maps)


def labelled(maps, truths):
    return np.concatenate([m[truth >= 0] for m, truth in zip(maps, truths, strict=True)])


def accuracy():
    report.print_header(
        "Task", "sktexture", *options.peers, "Shares", "Confidence gap", "Marks kept"
    )
    for name in options.tasks:
        task = load(options.data, name, options.split)
        model, truth = fitted(task), labelled(task.truths, task.truths)
        chances = model.predict_proba(task.images)
        maps = [chance.argmax(axis=-1) for chance in chances]
        found, sure = labelled(maps, task.truths), labelled(chances, task.truths).max(axis=1)
        shares = np.bincount(found, minlength=truth.max() + 1) / np.bincount(truth)
        errors = [
            overlap_error(task.truths, maps),
            *(getattr(scene_peers, p)(task) for p in options.peers),
        ]
        report.print_row(
            f"`{name}`",
            *(f"{error:.1f}" for error in errors),
            f"{shares.min():.2f} to {shares.max():.2f}",
            f"{np.mean(sure - (found == truth)):+.3f}",
            f"{model.score(task.train_images, task.train_maps):.1%}" if "strokes" in name else "",
        )


def ideas():
    report.print_header("Task", *IDEAS)
    for name in options.tasks:
        task = load(options.data, name, options.split)
        maps = (fitted(task, **settings).predict(task.images) for settings in IDEAS.values())
        report.print_row(f"`{name}`", *(f"{overlap_error(task.truths, m):.1f}" for m in maps))


def paint_corrections(strokes, predicted, truth):
    """Add a stroke along the skeleton of each of the four largest misclassified components."""
    components = []
    for label in np.unique(truth[truth >= 0]):
        ids, _ = ndimage.label((truth == label) & (predicted != label) & (strokes < 0))
        areas = np.bincount(ids.ravel())[1:]
        components += [(areas[i], label, ids == i + 1) for i in np.argsort(-areas)[:4]]
    strokes, (rows, columns) = strokes.copy(), np.indices(strokes.shape)
    for _, label, mask in sorted(components, key=lambda component: -component[0])[:4]:
        skeleton = skeletonize(np.pad(mask, 1))[1:-1, 1:-1]
        depth = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
        row, column = np.unravel_index(np.argmax(depth * skeleton), mask.shape)
        skeleton &= np.hypot(rows - row, columns - column) < 30
        strokes[ndimage.binary_dilation(skeleton) & (truth == label)] = label
    return strokes


def corrections():
    report.print_header("Task", "Strokes", *(f"Round {index}" for index in range(1, 5)))
    for name in (name for name in options.tasks if name.endswith("strokes")):
        task, errors = load(options.data, name, options.split), []
        truths = load(options.data, name.replace("strokes", "maps")).train_maps
        for _ in range(5):
            model = fitted(task)
            errors.append(overlap_error(task.truths, model.predict(task.images)))
            strokes = map(
                paint_corrections,
                task.train_maps,
                model.predict(task.train_images),
                truths,
                strict=True,
            )
            task = task._replace(train_maps=list(strokes))
        report.print_row(f"`{name}`", *(f"{error:.1f}" for error in errors))


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def train_ours(task):
    model = fitted(task)
    return lambda image: model.predict([image])


def train_skimage(task):
    features = scene_peers.basic_features
    model = scene_peers.fit(scene_peers.forest(), features, task)
    return lambda image: model.predict(features(image).reshape(-1, model.n_features_in_))


def speed():
    report.print_header("Task", "Method", "Fit, s", "Predict, s a megapixel")
    methods = {"sktexture": train_ours, "scikit-image": train_skimage}
    if "unet" in options.peers:
        from unet import train

        methods["U-Net"] = train
    for name in options.tasks:
        task = load(options.data, name, options.split)
        images = task.images[:4]
        train_ours(task)(images[0])  # Compiles.
        for method, make in methods.items():
            predict, fit_time = timed(make, task)
            seconds = sum(min(timed(predict, x)[1] for _ in range(2)) for x in images)
            rate = 1e6 * seconds / sum(x.shape[0] * x.shape[1] for x in images)
            report.print_row(f"`{name}`", method, f"{fit_time:.1f}", f"{rate:.2f}")


PARTS = {part.__name__: part for part in (accuracy, corrections, ideas, speed)}
arguments = report.parser(__doc__)
arguments.add_argument("--parts", nargs="+", default=["accuracy"], choices=PARTS)
arguments.add_argument("--tasks", nargs="+", default=NAMES, choices=NAMES)
arguments.add_argument("--peers", nargs="*", default=[], choices=["skimage", "dinov2", "unet"])
arguments.add_argument("--split", default="test", choices=["test", "spare"])
options = arguments.parse_args()
with threadpool_limits(1):
    for part in options.parts:
        PARTS[part]()
