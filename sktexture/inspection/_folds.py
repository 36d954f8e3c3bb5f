"""Assignment of images, strokes or blocks to cross-validation folds.

A unit is a set of pixels that is held out together: an image, a group of images, a stroke or a
block. A unit map gives each pixel's unit, numbered from 0 in each image, or -1 if it has none.
"""

from collections.abc import Iterator
from math import ceil, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..exceptions import InputError, PythonHint
from ..maps import NO_CLASS

# The fold of pixels that are never held out.
NO_FOLD = 255
# Fewer blocks balance the classes poorly, and more lose too many labels to the gaps between them.
_BLOCKS_PER_FOLD, _MIN_BLOCK_SIZE = 4, 16


def label_strokes(indices: NDArray) -> NDArray:
    """Return the unit map of the 8-connected components of each class."""
    units, unit_count = np.full(indices.shape, -1, np.int32), 0
    for index, box in enumerate(ndimage.find_objects(indices + np.uint8(1))):
        if box is not None:
            components, count = ndimage.label(indices[box] == index, np.ones((3, 3)))
            np.copyto(units[box], components + (unit_count - 1), where=components > 0)
            unit_count += count
    return units


def label_blocks(indices: NDArray, size: int) -> NDArray:
    """Return the unit map of a grid of squares with sides of `size` pixels."""
    rows, columns = (np.arange(side, dtype=np.int32) // size for side in indices.shape)
    return rows[:, None] * (columns[-1] + 1) + columns


def choose_block_size(maps: list[NDArray], n_splits: int) -> int:
    """Return a block size for the largest bounding box of the labeled pixels of a map."""
    boxes = (ndimage.find_objects((indices != NO_CLASS).view(np.uint8)) for indices in maps)
    area = max(indices[box[0]].size for indices, box in zip(maps, boxes, strict=True) if box)
    return max(ceil(sqrt(area / (_BLOCKS_PER_FOLD * n_splits))), _MIN_BLOCK_SIZE)


def count_unit_classes(units: NDArray, indices: NDArray, class_count: int) -> NDArray:
    """Return the pixel counts, of shape (unit_count, class_count)."""
    is_labeled, unit_count = indices != NO_CLASS, units.max() + 1
    cells = units[is_labeled].astype(np.intp) * class_count + indices[is_labeled]
    return np.bincount(cells, minlength=unit_count * class_count).reshape(unit_count, class_count)


def assign_folds(counts: NDArray, n_splits: int, unit_name: str) -> NDArray:
    """Assign units greedily, largest first, to the fold with the fewest pixels of their classes.

    scikit-learn's `StratifiedGroupKFold` is similar, but needs one row per pixel.
    """
    if np.count_nonzero(counts, axis=0).max() < 2:
        remedy = "lower block_size" if unit_name == "block" else "pass hold_out='blocks'"
        raise InputError(
            t"Each class occurs in one {unit_name} only, so it cannot be predicted when that is "
            t"held out. Add labels{PythonHint(f', or {remedy}')}."
        )
    fractions = counts / counts.sum(axis=0)
    totals = np.zeros((min(n_splits, int(counts.any(axis=1).sum())), counts.shape[1]))
    folds = np.empty(len(counts), np.uint8)
    for unit in np.argsort(-fractions.max(axis=1), kind="stable"):
        folds[unit] = np.lexsort([totals.sum(axis=1), totals @ fractions[unit]])[0]
        totals[folds[unit]] += fractions[unit]
    return folds


def iter_fold_maps(unit_maps: Iterator[NDArray], folds: NDArray) -> Iterator[NDArray]:
    """Yield each pixel's fold. `folds` concatenates the folds of the units of all maps."""
    start = 0
    for units in unit_maps:
        stop = start + units.max() + 1
        yield np.append(folds[start:stop], np.uint8(NO_FOLD))[units]
        start = stop
