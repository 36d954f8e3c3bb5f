"""Time every stage and recipe beside its fastest peer, on one core, with peak memory.

Needs opencv-python-headless. levy-stable, which is under the GPL, is timed if it is installed;
else SciPy stands in. Name sections to run only those.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import peers
import report
import tasks
from report import megabytes, seconds, show
from scipy import stats
from scipy.interpolate import RBFInterpolator
from skimage.feature import multiscale_basic_features
from sklearn.base import clone
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import sktexture as sk
from sktexture.datasets import make_textures
from sktexture.filters import contourlet, gaussian_derivatives
from sktexture.inspection import cross_val_maps, segmentation_report
from sktexture.stats import fit_stable, fit_swdm, stable_cdf, stable_pdf

RNG = np.random.default_rng(0)


def race(job, ours, peer_name, peer, per=1):
    """`ours` does `per` times the work of `peer`, which may be a time already taken."""
    mine, theirs = seconds(ours) / per, seconds(peer) if callable(peer) else peer
    report.print_race(job, mine, megabytes(ours), peer_name, theirs)


def photograph(data, side, channels=1):
    return tasks.photograph(data, side, channels).astype(np.float32) / 255


def stable_peer():
    if find_spec("levy") is None:
        law = stats.levy_stable
        return "SciPy", law.fit, law.pdf, law.cdf
    import levy

    return "levy-stable", levy.fit, levy.pdf, levy.cdf


def opencv_derivatives(image):
    maps = []
    for sigma in (1, 2, 4):
        t = np.arange(-4 * sigma, 4 * sigma + 1, dtype=np.float32) / sigma
        taps = np.exp(-t * t / 2) * np.array([t * 0 + 1, t, t * t - 1])
        maps += [
            cv2.sepFilter2D(image, -1, taps[i], taps[j]) for i in range(3) for j in range(3 - i)
        ]
    return maps


def our_derivatives(image):
    return [gaussian_derivatives(image, sigma) for sigma in (1, 2, 4)]


def basic_features(image):
    return multiscale_basic_features(image, channel_axis=-1 if image.ndim == 3 else None, workers=1)


def windowed(features, image, bank=None, **options):
    subbands = bank.fit_transform([image]) if bank else [image]
    return partial(
        sk.SlidingWindowFeatures(features, **options).fit(subbands).feature_maps, subbands
    )


def segment(scene):
    return (
        sk.make_texture_segmenter().fit(scene.train_images, scene.train_maps).predict([scene.image])
    )


def laws(data):
    report.print_race_header()
    name, fit, pdf, cdf = stable_peer()
    draws = stats.levy_stable.rvs(1.3, 0.5, size=(1000, 625), random_state=0)
    one_fit = seconds(lambda: [fit(x) for x in draws[:5]]) / 5
    race("Stable fit, each of a batch of 625 draws", lambda: fit_stable(draws), name, one_fit, 1000)
    race("Stable fit, one call", lambda: fit_stable(draws[0]), name, one_fit)
    band = contourlet(photograph(data, 512), (5,), subsampled=False).details[0][7]
    for window in (25, 51):
        work = windowed(sk.AlphaStableFeatures(), band, window=window, stride=1)
        race(f"Stable fit, each window of {window}, stride 1", work, name, one_fit, band.size)
    for n, count in ((625, 1000), (40_000, 50)):
        x = RNG.laplace(size=(count, n))
        one_fit = seconds(lambda x=x: [stats.gennorm.fit(row, floc=0) for row in x[:10]]) / 10
        peer = "`gennorm.fit`", one_fit
        race(f"SWDM fit, each of a batch of {n:,} draws", partial(fit_swdm, x), *peer, count)
        race(f"SWDM fit, one call on {n:,} draws", partial(fit_swdm, x[0]), *peer)
    for job, functions, beta in (
        ("Stable density, 1,000 points", (stable_pdf, pdf), 0.5),
        ("Stable distribution, 1,000 points", (stable_cdf, cdf), 0.5),
        ("The same at beta = 1, by integration", (stable_cdf, cdf), 1),
    ):
        ours, theirs = (partial(f, draws.ravel()[:1000], alpha=1.3, beta=beta) for f in functions)
        race(job, ours, name, theirs)


def filters(data):
    report.print_race_header()
    for side in (64, 512, 4096):
        x = photograph(data, side)
        ours, theirs = partial(our_derivatives, x), partial(opencv_derivatives, x)
        race(f"18 Gaussian derivatives, {side}²", ours, "`sepFilter2D`", theirs)


def maps(data):
    report.print_race_header()
    for side, channels in ((64, 1), (512, 1), (512, 3), (2048, 1)):
        x = photograph(data, side, channels)
        job = f"Stable maps of 33 contourlet bands, {side}² x {channels}"
        work = windowed(sk.AlphaStableFeatures(), x, sk.ContourletBank())
        race(job, work, "`multiscale_basic_features`", partial(basic_features, x))
    x = photograph(data, 512)
    stable = "our stable maps", seconds(windowed(sk.AlphaStableFeatures(), x, sk.ContourletBank()))
    names = "gaussian", "rayleigh", "lognormal", "inverse_gaussian", "weibull"
    others = {name: sk.DistributionFeatures(name) for name in names}
    others |= {"SWDM": sk.SWDMFeatures(), "fractal": sk.FractalFeatures()}
    for name, features in others.items():
        race(f"The same with {name}, 512²", windowed(features, x, sk.ContourletBank()), *stable)
    work = windowed(sk.AlphaStableFeatures(), x, sk.WaveletBank())
    race("Stable maps of 10 wavelet bands, 512²", work, *stable)


def recipes(data):
    report.print_race_header()
    X, y = RNG.normal(size=(4000, 100)), RNG.integers(0, 10, 4000)
    spline = sk.SplineRegressionClassifier(kernel="thin_plate", smoothing=1.0)
    peer = partial(RBFInterpolator, X, 2 * np.eye(10)[y] - 1, smoothing=1.0)
    race("Spline fit, 4,000 x 100", partial(spline.fit, X, y), "`RBFInterpolator`", peer)

    task = tasks.kth_tips(data, 40)
    train, test = task.splits[0]
    images = [task.images[i] for i in test if task.images[i].shape == (200, 200)][:100]
    lbp = seconds(lambda: [peers.lbp(image) for image in images[:20]]) / 20
    model = sk.make_swdm_classifier().fit([task.images[i] for i in train], task.labels[train])
    job = "SWDM classifier, each of 100 images of 200²"
    race(job, partial(model.predict, images), "LBP", lbp, 100)

    for name in ("brodatz", "kth_tips2", "prague", "san_francisco"):
        scene = next(tasks.SEGMENTATION[name](data))
        job = f"Default segmenter, fit and predict, `{name}`"
        peer = partial(peers.skimage_probabilities, scene)
        race(job, partial(segment, scene), "scikit-image", peer)


def reports(data):
    report.print_race_header()
    first, second = (scene.truth for scene in islice(tasks.brodatz_mosaics(data), 2))
    for copies in (1, 12):
        truth, found = (np.tile(labels, (copies, copies)) for labels in (first, second))
        ours = partial(segmentation_report, [truth], [found])
        peer = partial(confusion_matrix, truth.ravel(), found.ravel())
        race(f"`segmentation_report`, {len(truth)}²", ours, "`confusion_matrix`", peer)


def jobs(data):
    report.print_header("Job", "One job", "Two jobs", "Times faster")
    task, scene = tasks.kth_tips(data, 40), next(tasks.brodatz_mosaics(data))
    big = np.tile(scene.image, (10, 10))[:3072, :3072]
    maps = make_pipeline(sk.ContourletBank(), sk.SlidingWindowFeatures(sk.AlphaStableFeatures()))
    segmenter = sk.make_texture_segmenter().fit(scene.train_images, scene.train_maps)
    grid = {"bank__scales": [(1, 2), (1, 4), (2, 4)], "bank__n_orientations": [4, 6]}
    search = GridSearchCV(sk.make_swdm_classifier(), grid, cv=2, refit=False)
    work = {
        "SWDM features, 400 images": (
            sk.make_swdm_classifier()[:2],
            "features__n_jobs",
            lambda m: m.fit_transform(task.images[:400]),
        ),
        "Default classifier's features, 810 images": (
            sk.make_texture_classifier()[:2],
            "features__n_jobs",
            lambda m: m.fit_transform(task.images),
        ),
        "Stable maps, one image of 1024²": (
            maps,
            "slidingwindowfeatures__n_jobs",
            lambda m: m.fit_transform([big[:1024, :1024]]),
        ),
        "Default segmenter, predict 3072²": (segmenter, "n_jobs", lambda m: m.predict([big])),
        "Grid search, 12 fits on 270 images": (
            search,
            "n_jobs",
            lambda m: m.fit(task.images[::3], task.labels[::3]),
        ),
    }
    for name, (model, parameter, run) in work.items():
        one, two = (seconds(partial(run, model.set_params(**{parameter: n}))) for n in (1, 2))
        report.print_row(name, show(one), show(two), f"{one / two:.2f}")
    folds = partial(cross_val_maps, sk.make_texture_segmenter(), [scene.image], [scene.truth])
    one, two = (seconds(partial(folds, n_splits=4, n_jobs=n)) for n in (1, 2))
    report.print_row("`cross_val_maps`, four folds", show(one), show(two), f"{one / two:.2f}")
    with tempfile.TemporaryDirectory() as folder:
        cached = clone(sk.make_swdm_classifier()[:2]).set_params(features__memory=folder)
        print(
            "\nA cache hit:", show(seconds(lambda: cached.fit_transform(task.images[:100])) / 100)
        )


def memory(data):
    report.print_header("Features of 5,000 images of 200²", "Peak MB beyond the images")
    images = make_textures(n_classes=5, n_per_class=10, size=200, random_state=0)[0]
    for recipe in (sk.make_swdm_classifier, sk.make_texture_classifier):
        peak = megabytes(partial(recipe()[:2].fit_transform, list(images) * 100))
        report.print_row(f"`{recipe.__name__}`", peak)


def in_new_process(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=os.environ | environment, check=True, capture_output=True, text=True
    ).stdout


SCENE_JOB = """
import time, numpy as np, sktexture as sk
from sktexture.io import segment_geotiff
model = sk.{recipe}().fit(np.load("{folder}/images.npy"), np.load("{folder}/maps.npy"))
start = time.perf_counter()
segment_geotiff(model, "{folder}/scene.tif", "{folder}/labels.tif", overwrite=True)
peak = [line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line][0]
print(time.perf_counter() - start, int(peak) / 1e3)
"""


def scenes(data):
    """Needs Linux, for the peak resident memory of a process."""
    import rasterio

    report.print_header("GeoTIFF to GeoTIFF", "Time", "Per pixel", "Peak MB of the process")
    scene = next(tasks.brodatz_mosaics(data))
    place = {"crs": "EPSG:32610", "transform": rasterio.Affine.scale(10, -10), "tiled": True}
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "images"), scene.train_images)
        np.save(Path(folder, "maps"), scene.train_maps)
        for height, width in ((2828, 2828), (8779, 9785)):
            with rasterio.open(
                f"{folder}/scene.tif", "w", "GTiff", width, height, 1, dtype="float32", **place
            ) as file:
                file.write(np.tile(scene.image, (31, 31))[:height, :width], 1)
            code = SCENE_JOB.format(recipe="make_texture_segmenter", folder=folder)
            duration, peak = map(float, in_new_process(code).split())
            report.print_row(
                f"Default segmenter, {height} x {width}",
                show(duration),
                show(duration / height / width),
                round(peak),
            )


START_JOB = """
import time, numpy as np, sklearn.pipeline, sklearn.neural_network, sklearn.discriminant_analysis
times = [time.perf_counter()]
import sktexture as sk
images = np.random.default_rng(0).random((4, 64, 64))
y = [0, 1, 0, 1] if "classifier" in "{recipe}" else np.indices((4, 64, 64))[0] % 2
for _ in range(2):
    times.append(time.perf_counter())
    sk.{recipe}().fit(images, y).predict(images)
imported, first, second = np.diff([*times, time.perf_counter()])
print(imported, first - second)
"""


def start_up(data):
    report.print_header(
        "Recipe",
        "Import, beyond scikit-learn's",
        "First call ever",
        "First call of later processes",
    )
    names = "swdm_classifier", "texture_classifier", "alpha_stable_segmenter", "texture_segmenter"
    for recipe in (f"make_{name}" for name in names):
        with tempfile.TemporaryDirectory() as folder:
            runs = [
                in_new_process(START_JOB.format(recipe=recipe), NUMBA_CACHE_DIR=folder)
                for _ in range(2)
            ]
        (_, cold), (imported, warm) = (map(float, run.split()) for run in runs)
        report.print_row(f"`{recipe}`", show(imported), show(cold), show(warm))


VECTOR_JOB = """
import gc, re, numba, numpy as np, sktexture as sk
images = np.random.default_rng(0).random((4, 64, 64))
for recipe in (sk.make_swdm_classifier, sk.make_texture_classifier):
    recipe().fit(images, [0, 1, 0, 1])
for recipe in (sk.make_alpha_stable_segmenter, sk.make_texture_segmenter):
    recipe().fit(images, np.indices(images.shape)[0] % 2).predict(images)
for kernel in gc.get_objects():
    if isinstance(kernel, numba.core.dispatcher.Dispatcher) and kernel.targetoptions.get("nogil"):
        if kernel.signatures and kernel.__module__.startswith("sktexture"):
            code = kernel.inspect_asm(kernel.signatures[0])
            counts = [len(re.findall(rf"v(fn?m|add|sub|mul|padd|psub).*%{r}mm", code)) for r in "zy"]
            print(f"| `{kernel.__module__[10:]}.{kernel.__name__}` |", counts[0], "|", counts[1], "|")
"""


def vectors(data):
    """Count wide arithmetic in the x86 machine code of each kernel that the recipes run."""
    report.print_header("Kernel", "512-bit instructions", "256-bit instructions")
    with tempfile.TemporaryDirectory() as folder:
        print(*sorted(in_new_process(VECTOR_JOB, NUMBA_CACHE_DIR=folder).splitlines()), sep="\n")


SECTIONS = {
    f.__name__: f
    for f in (laws, filters, maps, recipes, reports, jobs, memory, scenes, start_up, vectors)
}

if __name__ == "__main__":
    arguments = report.parser(__doc__)
    arguments.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    options = arguments.parse_args()
    cv2.setNumThreads(1)
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with threadpool_limits(1):
        for section in options.sections or SECTIONS:
            SECTIONS[section](options.data)
