"""Fixed tasks on real scenes: a few labelled images, and others of the same kind to segment.

Each set is used twice: with full label maps, and with strokes along the middle of their regions.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tasks import UNLABELED

SETS = ("alloy", "cracks", "membranes", "steel", "aerial", "drive", "glas", "cwfid")
MARKS = {"maps": "labels", "strokes": "strokes"}
NAMES = [f"{name}_{marks}" for name in SETS for marks in MARKS]


class Task(NamedTuple):
    train_images: list[NDArray]
    train_maps: list[NDArray]
    images: list[NDArray]
    truths: list[NDArray]


def read_all(folder: Path) -> list[NDArray]:
    return [np.array(Image.open(path)) for path in sorted(folder.iterdir())]


def read_maps(folder: Path) -> list[NDArray]:
    return [np.where(labels == 255, UNLABELED, labels.astype(int)) for labels in read_all(folder)]


def load(data: Path, name: str, part: str = "test") -> Task:
    """Report on the part "test". The first five sets also have a "spare" part for tuning."""
    folder, marks = name.split("_")
    root = data / "surveys" / folder
    train = read_all(root / "train" / "images"), read_maps(root / "train" / MARKS[marks])
    return Task(*train, read_all(root / part / "images"), read_maps(root / part / "labels"))


def overlap_error(truths: Sequence[NDArray], maps: Iterable[NDArray]) -> float:
    """100 less the mean intersection over union of the classes, over all scored pixels at once."""
    classes = np.setdiff1d(np.concatenate([np.unique(truth) for truth in truths]), UNLABELED)
    both, either = np.zeros((2, len(classes)))
    for truth, found in zip(truths, maps, strict=True):
        for index, label in enumerate(classes):
            real, said = truth == label, (found == label) & (truth != UNLABELED)
            both[index] += np.sum(real & said)
            either[index] += np.sum(real | said)
    return 100 - 100 * float(np.mean(both / either))
