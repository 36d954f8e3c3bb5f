"""Counting the labels of label maps in any encoding, one strip at a time."""

from collections import Counter
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._label_maps import MAX_CLASSES, LabelFormat, encode_runs


def count_labels(maps: list[Any], unlabeled: Any, max_classes: float = MAX_CLASSES) -> Counter:
    """Count the pixels of each tuple of labels in `maps`, which have the same size.

    A pixel that is unlabeled in any map is not counted.
    """
    formats = [LabelFormat.from_maps([labels], unlabeled) for labels in maps]
    counts = Counter[tuple]()
    for strips in zip(*map(LabelFormat.iter_codes, formats, maps, strict=True), strict=True):
        is_labeled = reduce(np.logical_and, [mask for _, _, mask in strips]).ravel()
        run_codes, lengths = encode_runs([codes.ravel() for _, codes, _ in strips], is_labeled)
        classes = [_check_classes(np.unique(codes), max_classes) for codes in run_codes]
        shape = tuple(map(len, classes))
        if len(lengths):
            indices = tuple(map(np.searchsorted, classes, run_codes, strict=True))
            totals = np.bincount(np.ravel_multi_index(indices, shape), lengths).astype(np.int64)
            cells = np.unravel_index(np.flatnonzero(totals), shape)
            labels = [
                label_format.get_classes(codes)[cell].tolist()
                for label_format, codes, cell in zip(formats, classes, cells, strict=True)
            ]
            keys = zip(*labels, strict=True)
            counts.update(dict(zip(keys, totals[totals > 0].tolist(), strict=True)))
    return counts


def _check_classes(values: NDArray, max_classes: float) -> NDArray:
    if values.dtype.kind == "f" and (values % 1 != 0).any():
        raise ValueError(
            f"A label map has fractions such as {values[values % 1 != 0][0]:.3g}, but classes must be "
            "names or integers. Pass labels, not probabilities or images."
        )
    if len(values) > max_classes:
        raise ValueError(
            f"A label map has {len(values)} or more distinct values, but there can be at most "
            f"{max_classes} classes. Pass labels, not images, and do not save them as JPEG."
        )
    return values.astype(np.int64) if values.dtype.kind == "f" else values
