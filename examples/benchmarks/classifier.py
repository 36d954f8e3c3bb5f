"""The recipes for whole images beside their peers: errors, faults, descriptors, regression, speed."""

import pickle
import re
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context

import numpy as np
import peers
import report
import tasks
from PIL import Image
from sklearn.cluster import KMeans
from sklearn.linear_model import RidgeCV
from sklearn.metrics import adjusted_rand_score, euclidean_distances, root_mean_squared_error
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from threadpoolctl import threadpool_limits

import sktexture as sk


def lbp(image):
    """With each channel's mean and deviation, so that colour counts."""
    planes = np.atleast_3d(image).transpose(2, 0, 1)
    return np.concatenate([[*peers.lbp(plane), plane.mean(), plane.std()] for plane in planes])


PEERS = {"lbp": lbp, "dinov2": peers.dinov2}


@cache
def folder(name):
    is_grey = name == "kth_tips"
    root = options.data / name if is_grey else options.data / "collections" / name
    return tasks.read_folder(root, "L" if is_grey else "RGB")


@cache
def peer_rows(peer, name):
    return np.array([PEERS[peer](image) for image in folder(name)[0]])


def cached(recipe):
    return recipe.set_params(features__memory=options.cache)


def fitted(task, train):
    images = [task.images[i] for i in train]
    return cached(sk.make_texture_classifier()).fit(images, task.labels[train])


def loaders():
    found = {name: partial(load, options.data) for name, load in tasks.CLASSIFICATION.items()}
    found["kth_tips_1"] = partial(tasks.kth_tips, options.data, 1)
    for name in ("land_use", "leather"):
        found |= {f"{name}_{n}": partial(tasks.few_shot, *folder(name), n) for n in (5, 40)}
    return found


def ideas():
    names = "kth_tips_5", "land_use_5", "leather_5", "brodatz_rotated"
    chosen = [load() for load in map(loaders().get, names)]
    report.print_header("Setting", *(f"`{name}`" for name in names))
    for setting in [
        {},
        {"clf__voters": ()},
        {"clf__same_scale": 0},
        {"clf__estimator__whitening": 0},
        {"features__orientation": True},
    ]:
        model = cached(sk.make_texture_classifier()).set_params(**setting)
        errors = [tasks.classification_error(model, task, limit=5) for task in chosen]
        label = "".join(f"`{name}={value}`" for name, value in setting.items()) or "The default"
        report.print_row(label, *(f"{error:.1f}" for error in errors))


def accuracy():
    report.print_header("Percent error", "sktexture", *options.peers)
    for name, load in loaders().items():
        task = load()
        errors = [tasks.classification_error(cached(sk.make_texture_classifier()), task)]
        for peer in options.peers:
            describe = peers.lbp if peer == "lbp" and task.images[0].ndim == 2 else PEERS[peer]
            errors.append(min(peers.classify(describe, task).values()))
        report.print_row(f"`{name}`", *(f"{error:.2f}" for error in errors))


def painted(region, value, image):
    image = image.astype(np.float32)
    image[region] = value
    return image


def calibration_error(model, images, labels):
    """The gap between confidence and accuracy, averaged over ten bins of confidence."""
    found = model.predict_proba(images)
    confidence, is_right = found.max(axis=1), model.classes_[found.argmax(axis=1)] == labels
    bins = np.minimum(10 * confidence, 9).astype(int)
    return abs(np.bincount(bins, confidence - is_right)).sum() / len(labels)


def faults():
    report.print_header("KTH-TIPS, 10 images a class; test images have", "Percent error")
    task = tasks.kth_tips(options.data, 10)
    train, test = task.splits[0]
    model, test = fitted(task, train), test[::2]
    for name, spoil in {
        "Nothing added": lambda image: image,
        "A black frame of 1 pixel": lambda image: np.pad(image, 1),
        "A black bar of 12 pixels": partial(painted, np.s_[-12:], 0),
        "One pixel of 4095": partial(painted, (20, 20), 4095),
        "A black box of 10 x 46 pixels, off the edge": partial(painted, np.s_[4:14, 4:50], 0),
    }.items():
        score = model.score([spoil(task.images[i]) for i in test], task.labels[test])
        report.print_row(name, f"{100 - 100 * score:.1f}")

    report.print_header("KTH-TIPS", "Value")
    task = tasks.kth_tips(options.data, 40)
    (train, test), labels, rare, others = task.splits[0], task.labels, [], []
    for label in np.unique(labels):
        is_own = labels[train] == label
        model = fitted(task, np.r_[train[~is_own], train[is_own][:3]])
        is_right = model.predict([task.images[i] for i in test]) == labels[test]
        rare.append(is_right[labels[test] == label].mean())
        others.append(is_right[labels[test] != label].mean())
    report.print_row("Recall of a class of 3 among classes of 40", f"{np.mean(rare):.2f}")
    report.print_row("Recall of those other classes", f"{np.mean(others):.3f}")
    task = tasks.kth_tips(options.data, 5)
    for name, n in (("once", 1), ("three times", 3)):
        errors = [
            calibration_error(fitted(task, np.tile(a, n)), [task.images[i] for i in b], labels[b])
            for a, b in task.splits
        ]
        report.print_row(f"Calibration error, 5 a class, each {name}", f"{np.mean(errors):.3f}")

    report.print_header("Percent rejected, 40 a class", "Known", "Uniform noise", "Other textures")
    for name, other in (
        ("kth_tips", "brodatz"),
        ("land_use", "kth_tips2"),
        ("leather", "kth_tips2"),
    ):
        task = tasks.few_shot(*folder(name), 40)
        (train, test), shape = task.splits[0], task.images[0].shape
        paths = sorted(path for path in (options.data / other).rglob("*") if path.is_file())[::3]
        sets = (
            [task.images[i] for i in test],
            np.random.default_rng(0).integers(0, 256, (20, *shape), np.uint8),
            [
                tasks.read(p, "L" if len(shape) == 2 else "RGB")[: shape[0], : shape[1]]
                for p in paths
            ],
        )
        model = fitted(task, train)
        report.print_row(
            f"`{name}`", *(f"{100 * np.mean(model.score_samples(x) < 1):.0f}" for x in sets)
        )


def grouping_scores(rows, labels):
    """The adjusted Rand index of k-means over five seeds, and the mean average precision."""
    means = [KMeans(len(set(labels)), n_init=10, random_state=seed) for seed in range(5)]
    rand = np.mean([adjusted_rand_score(labels, model.fit_predict(rows)) for model in means])
    distances = euclidean_distances(rows)
    np.fill_diagonal(distances, np.inf)
    hits = labels[distances.argsort(axis=1)[:, :-1]] == labels[:, None]
    precisions = hits.cumsum(axis=1) / np.arange(1, len(labels))
    return rand, np.mean((precisions * hits).sum(axis=1) / hits.sum(axis=1))


def descriptors():
    ours = "sktexture", "Fitted on the other half"
    report.print_header("Adjusted Rand index / mean average precision", *ours, *options.peers)
    for name in ("kth_tips", "land_use", "leather"):
        (images, labels), model = folder(name), cached(sk.make_texture_descriptor())
        scores = [grouping_scores(model.fit_transform(images), labels)]
        scores.append(grouping_scores(model.fit(images[::2]).transform(images[1::2]), labels[1::2]))
        for peer in options.peers:
            raw = peer_rows(peer, name)
            scaled = StandardScaler().fit_transform(raw)
            forms = raw, scaled, normalize(raw), normalize(scaled)
            scores.append(np.max([grouping_scores(rows, labels) for rows in forms], axis=0))
        report.print_row(f"`{name}`", *(f"{rand:.2f} / {mean:.2f}" for rand, mean in scores))


def magnifications():
    """In octaves, with the materials as groups."""
    paths = sorted((options.data / "kth_tips").glob("*/*"))
    images, materials = folder("kth_tips")
    return images, [int(re.search(r"scale_(\d)", path.name)[1]) / 4 for path in paths], materials


def spheroidite_shares():
    """The percent of each tile of 128 pixels, with the micrographs as groups."""
    rows = []
    for path in sorted(options.data.glob("surveys/steel/t*/images/*")):
        (marks,) = (path.parents[1] / "labels").glob(f"{path.stem}.*")
        image, is_spheroidite = tasks.read(path), np.array(Image.open(marks)) == 2
        for down, across in np.ndindex(*np.floor_divide(image.shape, 128)):
            tile = np.s_[128 * down : 128 * down + 128, 128 * across : 128 * across + 128]
            rows.append((image[tile], 100 * is_spheroidite[tile].mean(), str(path)))
    return map(list, zip(*rows, strict=True))


def regression():
    report.print_header("Root mean squared error", "sktexture", *options.peers, "The mean")
    for name, load in {
        "Magnification of KTH-TIPS, in octaves": magnifications,
        "Spheroidite in steel, in percent of the area": spheroidite_shares,
    }.items():
        images, y, groups = load()
        ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 5, 15)))
        jobs = [(cached(sk.make_texture_regressor()), images)]
        jobs += [(ridge, [PEERS[peer](image) for image in images]) for peer in options.peers]
        found = [cross_val_predict(*job, y, groups=groups, cv=GroupKFold(5)) for job in jobs]
        errors = [*(root_mean_squared_error(y, values) for values in found), np.std(y)]
        report.print_row(name, *(f"{error:.3g}" for error in errors))


def fastest(jobs, n_rounds=12):
    """The best time of each job. They take turns, so that a busy spell slows them all."""
    times = np.empty((n_rounds, len(jobs), 5))
    for at in np.ndindex(times.shape):
        start = time.perf_counter()
        jobs[at[1]]()
        times[at] = time.perf_counter() - start
    return times.min(axis=(0, 2))


def speed():
    report.print_header("Predicting, for each image", "sktexture", "LBP alone", "Times faster")
    task = tasks.kth_tips(options.data, 40)
    for side, n, n_train in (
        (200, 1, 400),
        (200, 10, 400),
        (64, 1, 400),
        (64, 10, 400),
        (64, 10, 50),
    ):
        train, test = task.splits[0]
        train, images = (
            train[:: len(train) // n_train],
            [image[:side, :side] for image in task.images],
        )
        model = sk.make_texture_classifier().fit([images[i] for i in train], task.labels[train])
        batch = [images[i] for i in test if images[i].shape == (side, side)][:n]
        jobs = partial(model.predict, batch), lambda batch=batch: list(map(peers.lbp, batch))
        ours, theirs = 1000 * fastest(jobs) / n
        cells = f"{ours:.2f} ms", f"{theirs:.2f} ms", f"{theirs / ours:.2f}"
        report.print_row(f"{side} x {side}, {n} a call, trained on {n_train}", *cells)


def measure_job(data, n_images, n_classes, shape=None):
    """Seconds to fit crops of 32 pixels, or else to classify an image; peak and model megabytes."""
    threadpool_limits(1)
    pages, labels = tasks.album(data), np.arange(n_images) % n_classes
    side, corners = 200 if shape else 32, np.random.default_rng(0).integers(440, size=(n_images, 2))
    images = [
        pages[k % 112][r : r + side, c : c + side]
        for k, (r, c) in zip(labels, corners, strict=True)
    ]
    images = [np.dstack([image] * 3) for image in images] if shape else images
    model = sk.make_texture_classifier().fit(images[:4], [0, 1] * 2)
    large = np.tile(pages[0][..., None], (7, 10, 3))[: shape[0], : shape[1]] if shape else None
    start = time.perf_counter()
    model.predict([large]) if shape else model.fit(images, labels)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"{seconds:.1f} s", peak // 1000, f"{len(pickle.dumps(model)) / 1e6:.1f}"


def growth():
    report.print_header("Job", "Time", "Peak MB of the process", "Model MB")
    sizes = [(300, 10), (500, 10), (5000, 10), (50_000, 10), (300, 100), (3000, 1000)]
    jobs = {f"Fit {n:,} images of 32 x 32, {k:,} classes": (n, k) for n, k in sizes}
    jobs["Classify one colour image of 4000 x 6000"] = (4, 2, (4000, 6000))
    for name, arguments in jobs.items():
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            report.print_row(name, *pool.submit(measure_job, options.data, *arguments).result())


if __name__ == "__main__":
    parts = {
        f.__name__: f for f in (speed, growth, accuracy, ideas, faults, descriptors, regression)
    }
    arguments = report.parser(__doc__)
    arguments.add_argument("--parts", nargs="+", default=list(parts), choices=parts)
    arguments.add_argument("--peers", nargs="*", default=["lbp"], choices=PEERS)
    arguments.add_argument("--cache", help="a folder in which to keep features between runs")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        options.cache = options.cache or scratch
        for part in options.parts:
            parts[part]()
