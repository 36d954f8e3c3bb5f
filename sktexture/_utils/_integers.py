"""Rounding and grouping integers."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def iter_groups(labels: NDArray) -> Iterator[tuple[int, NDArray]]:
    """Yield each distinct integer in `labels` in ascending order, with the indices where it occurs."""
    order = np.argsort(labels, kind="stable")
    for indices in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        if len(indices):
            yield int(labels[indices[0]]), indices
