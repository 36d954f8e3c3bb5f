"""The defect detector on real parts: errors, false alarms, changed batches, and speed on one core."""

import io
import warnings
from typing import NamedTuple

import numpy as np
import peers
import report
from PIL import Image
from scene_tasks import read_all
from scipy import ndimage
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from sktexture import make_defect_detector

SETS = ("fabric_a", "fabric_b", "magnetic_tile")
warnings.filterwarnings("ignore", ".*(too few for false_alarm_rate|look defective)")


class Task(NamedTuple):
    training: list
    good: list
    bad: list
    masks: list


def load(name):
    folders = "train/good", "test/good", "test/defect", "ground_truth/defect"
    return Task(*(read_all(options.data / "inspections" / name / folder) for folder in folders))


def errors(task, scores, maps):
    """100 less the AUROC, and the percent of bad parts whose map peaks over 8 pixels off the defect."""
    ranking = roc_auc_score([0] * len(task.good) + [1] * len(task.bad), scores)
    pairs = zip(task.masks, maps[len(task.good) :], strict=True)
    missed = [ndimage.distance_transform_edt(m == 0).flat[heat.argmax()] > 8 for m, heat in pairs]
    return 100 - 100 * ranking, 100 * np.mean(missed)


def dinov2_patches(image):
    grid = [max(round(side / 14), 16) for side in image.shape[:2]]
    tokens = peers.dinov2_tokens(image, [14 * n for n in grid])[1:].reshape(*grid, -1)
    return tokens / np.linalg.norm(tokens, axis=-1, keepdims=True)


def nearest_patches(describe, training):
    """Each patch's distance from the nearest of 15,000 good ones, as in PatchCore and AnomalyDINO."""
    import torch

    known = np.concatenate([grid.reshape(-1, grid.shape[2]) for grid in map(describe, training)])
    known = torch.tensor(np.random.default_rng(0).permutation(known)[:15_000])

    def distances(image):
        grid = describe(image)
        gaps = torch.cdist(torch.tensor(grid.reshape(-1, grid.shape[2])), known)
        return gaps.min(1).values.numpy().reshape(grid.shape[:2])

    return distances


def peer_errors(describe, task):
    """Scored by the highest distance or by the mean of the top hundredth, whichever is better."""
    images = task.good + task.bad
    grids = list(map(nearest_patches(describe, task.training), images))
    maps = [
        ndimage.gaussian_filter(
            np.array(Image.fromarray(grid).resize(image.shape[1::-1], Image.BILINEAR)), 4
        )
        for grid, image in zip(grids, images, strict=True)
    ]
    tops = [np.sort(grid, axis=None)[-max(grid.size // 100, 1) :].mean() for grid in grids]
    return min(errors(task, scores, maps) for scores in ([grid.max() for grid in grids], tops))


def accuracy():
    report.print_header("Task", "sktexture", "Range over five seeds", *options.peers)
    for name in SETS:
        task, found = load(name), []
        for seed in range(5):
            detector = make_defect_detector().set_params(random_state=seed).fit(task.training)
            maps = detector.anomaly_maps(task.good + task.bad)
            found.append(errors(task, [heat.max() for heat in maps], maps))
        spans = ", ".join(
            f"{min(column):.1f} to {max(column):.1f}" for column in np.transpose(found)
        )
        ours, *theirs = (
            f"{parts:.1f}, {peaks:.1f}"
            for parts, peaks in [
                found[0],
                *(peer_errors(PEERS[peer], task) for peer in options.peers),
            ]
        )
        report.print_row(f"`{name}`", ours, spans, *theirs)


def jpeg(image):
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=80)
    return np.array(Image.open(file))


CHANGES = {
    "Exposure x 0.6": lambda x: 0.6 * x,
    "Gamma 0.8": lambda x: 255 * (x / 255) ** 0.8,
    "Blur of 0.5 pixels": lambda x: ndimage.gaussian_filter(1.0 * x, 0.5),
    "Noise of 2 levels": lambda x: x + np.random.default_rng(0).normal(0, 2, x.shape),
    "JPEG, quality 80": jpeg,
}


def verdicts():
    """Each cell has the percent of good parts that fail, and of bad parts that do."""
    rows = {}
    for task in map(load, SETS):

        def note(row, detector, change=lambda x: x, bad=task.bad, good=task.good):
            groups = (
                [np.clip(change(x), 0, 255).round().astype(np.uint8) for x in g]
                for g in (good, bad)
            )
            shares = (f"{100 * np.mean(detector.predict(group) < 0):.0f}" for group in groups)
            rows.setdefault(row, []).append(", ".join(shares))

        note("Rate 0.01", make_defect_detector().fit(task.training))
        note("Rate 0.1", detector := make_defect_detector(false_alarm_rate=0.1).fit(task.training))
        for name, change in CHANGES.items():
            note(f"Rate 0.1; {name}", detector, change)
        hidden = np.linspace(0, len(task.bad) - 1, 3, dtype=int)
        others = [part for index, part in enumerate(task.bad) if index not in hidden]
        detector.fit(task.training + [task.bad[index] for index in hidden])
        note("Rate 0.1; three bad parts in training", detector, bad=others)
        note("Rate 0.1; one training part", detector.fit(task.training[:1]))
    report.print_header("Setting", *(f"`{name}`" for name in SETS))
    for row, cells in rows.items():
        report.print_row(row, *cells)


def speed():
    task = load("fabric_a")
    training, large = (task.training + task.good)[:40], np.block([task.good[:4]] * 4)
    detector = make_defect_detector()
    jobs = {
        "Fit 40 parts of 256²": (lambda: detector.fit(training), None),
        "Judge a part of 256²": (lambda: detector.predict(task.bad[:1]), task.bad[0]),
        "Judge a part of 1024²": (lambda: detector.predict([large]), large),
    }
    report.print_race_header()
    has_peer = "dinov2" in options.peers
    peer = nearest_patches(dinov2_patches, training) if has_peer else None
    for job, (work, image) in jobs.items():
        theirs = (
            (lambda: nearest_patches(dinov2_patches, training))
            if image is None
            else (lambda x=image: peer(x))
        )
        ours, peak = report.seconds(work), report.megabytes(work)
        report.print_race(job, ours, peak, "DINOv2" * has_peer, has_peer and report.seconds(theirs))


def resnet_patches(image):
    import torch
    from torch.nn import functional

    x = torch.tensor(np.atleast_3d(peers.unit(image))).permute(2, 0, 1).expand(3, -1, -1)[None]
    with torch.no_grad():
        layers = peers.resnet_network()((x - 0.45) / 0.226).feature_maps
    fine, coarse = (functional.avg_pool2d(layer, 3, 1, 1) for layer in layers)
    both = torch.cat([fine, functional.interpolate(coarse, fine.shape[2:], mode="bilinear")], 1)
    return both[0].permute(1, 2, 0).numpy()


PEERS = {"patchcore": resnet_patches, "dinov2": dinov2_patches}
PARTS = {part.__name__: part for part in (accuracy, verdicts, speed)}
arguments = report.parser(__doc__)
arguments.add_argument("--parts", nargs="+", default=["accuracy"], choices=PARTS)
arguments.add_argument("--peers", nargs="*", default=[], choices=PEERS)
options = arguments.parse_args()
with threadpool_limits(1):
    for part in options.parts:
        PARTS[part]()
