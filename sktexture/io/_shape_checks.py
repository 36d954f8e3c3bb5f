"""Validation of annotation shapes, and the warning that lists the invalid ones."""

import os
import warnings
from collections import defaultdict
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from ..exceptions import InputWarning

_MAX_LISTED = 5
# A shape in pixel coordinates is reported if less of it lies in the image.
MIN_INSIDE_FRACTION = 0.5
# Rasterizers overflow or exhaust memory on pixel coordinates far beyond this.
_MAX_COORDINATE = 2**21


class Problem(Enum):
    """What is wrong with a shape, and how it is handled."""

    NO_CLASS = "without a class were skipped"
    NO_IMAGE = "of images that were not found were skipped"
    NO_GEOMETRY = "without a polygon or mask were skipped"
    MALFORMED = "have malformed geometry or non-finite coordinates, which was skipped"
    DEGENERATE = "have degenerate geometry without area or length, which was skipped"
    OUTSIDE = "outside the image were skipped"
    CLIPPED = "lie mostly outside the image, and were clipped"
    INVALID = "have a self-intersecting or otherwise invalid outline, whose loops were filled"
    WRAPPED = "with vertices near both -180 and 180 were drawn across the antimeridian"
    OVERLAP = "of different classes overlap, and their intersection is unlabeled"


class ShapeReport:
    """The problems of one file's shapes. `noun` names a shape, and `key_name` its identifier."""

    def __init__(self, path: str | os.PathLike[str], noun: str, key_name: str = "index"):
        self.path, self.noun, self.key_name = path, noun, key_name
        self.keys: dict[Problem, dict[Any, None]] = defaultdict(dict)

    def add(self, problem: Problem, *keys: Any) -> None:
        self.keys[problem].update(dict.fromkeys(keys))

    def format_problems(self) -> str:
        descriptions = []
        for problem in Problem:
            if keys := list(self.keys[problem]):
                noun = "pair" if problem is Problem.OVERLAP else self.noun
                listed = ", ".join(map(str, keys[:_MAX_LISTED]))
                listed += ", ..." if len(keys) > _MAX_LISTED else ""
                descriptions.append(
                    f"{len(keys)} {noun}(s) {problem.value} ({self.key_name} {listed})"
                )
        return "; ".join(descriptions)

    def warn(self, stacklevel: int) -> None:
        if problems := self.format_problems():
            warnings.warn(InputWarning(f"In '{self.path}', {problems}."), stacklevel=stacklevel + 1)

    def check_extent(self, key: Any, points: NDArray, size: tuple[int, ...]) -> bool:
        """Report the bounding box of (x, y) `points` if needed, and return whether to draw it."""
        if not (abs(points) < _MAX_COORDINATE).all():
            self.add(Problem.MALFORMED, key)
            return False
        start, stop = points.min(axis=0), points.max(axis=0) + 1
        inside = np.minimum(stop, size[1::-1]) - np.maximum(start, 0)
        if inside.min() <= 0:
            self.add(Problem.OUTSIDE, key)
            return False
        if np.prod(inside / (stop - start)) < MIN_INSIDE_FRACTION:
            self.add(Problem.CLIPPED, key)
        return True

    def check_polygon(self, key: Any, points: NDArray, size: tuple[int, ...]) -> bool:
        """Report the problems of a polygon in pixel coordinates, and return whether to draw it."""
        if not self.check_extent(key, points, size):
            return False
        if np.linalg.matrix_rank(points - points[0], tol=1e-6) < 2:
            self.add(Problem.DEGENERATE, key)
            return False
        if _has_crossing_edges(points):
            self.add(Problem.INVALID, key)
        return True


def parse_points(coordinates: Any) -> NDArray:
    """Return nested or flat x and y values in shape (n, 2), or one NaN point if they are malformed."""
    try:
        points = np.array(coordinates, float)
        if points.size and points.shape[1:] in ((), (2,)):
            return points.reshape(-1, 2)
    except TypeError, ValueError:
        pass
    return np.full((1, 2), np.nan)


def _has_crossing_edges(points: NDArray) -> bool:
    """Return whether two edges cross. They may touch, as at the slit that leads to a hole."""
    starts = points @ [1, 1j]
    ends = np.roll(starts, -1)

    def is_straddled(first: Any, second: Any) -> NDArray:
        """Return whether the ends of the edges `second` are on both sides of the edges `first`."""
        direction = np.conj(ends[first] - starts[first])
        sides = [(direction * (vertex[second] - starts[first])).imag for vertex in (starts, ends)]
        return (np.minimum(*sides) < -1e-6) & (np.maximum(*sides) > 1e-6)

    for batch in gen_batches(len(starts), 256):
        rows, columns = np.nonzero(is_straddled((batch, None), np.s_[batch.start :]))
        if is_straddled(columns + batch.start, rows + batch.start).any():
            return True
    return False
