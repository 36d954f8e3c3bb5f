"""The inputs of the context network: smoothed probabilities, their derivatives, and pixel detail."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._utils import Geometry
from ..filters import (
    blur_gaussian,
    correlate_separable,
    iter_octaves,
    make_gaussian_kernel,
    smooth_within_edges,
    upsample_linear,
)
from ..images import interpolate_points
from ._context_tuning import ContextTuning

# The local standard deviation is computed on every fourth node.
_STD_STEP = 4
# The predictions of stored models depend on these, so a change needs a new model format.
_DETAIL_SIGMAS = (0.8, 2.0)


class Edges(NamedTuple):
    """The contrast-normalised brightness steps between adjacent nodes of a grid."""

    vertical: NDArray
    horizontal: NDArray
    stride: int

    @classmethod
    def from_brightness(cls, brightness: NDArray, tuning: ContextTuning) -> Self:
        """Measure the edges of a finite float32 plane."""
        smoothed = blur_gaussian(brightness, tuning.edge_sigma)
        guide = Geometry(smoothed.shape).sample_nodes(smoothed, tuning.stride)
        taps = make_gaussian_kernel(_STD_STEP / 2)
        sigma = tuning.edge_window / tuning.stride / _STD_STEP
        mean, mean_square = (
            blur_gaussian(correlate_separable(x, taps, step=_STD_STEP), sigma)
            for x in (guide, guide**2)
        )
        std = np.sqrt(np.maximum(mean_square - mean**2, 0) + tuning.min_local_std**2)
        gain = upsample_linear(1 / (tuning.edge_contrast * std), _STD_STEP, guide.shape)
        vertical, horizontal = (abs(np.diff(guide, axis=axis)) for axis in (0, 1))
        return cls(vertical * gain[1:], horizontal * gain[:, 1:], tuning.stride)

    def smooth(self, planes: NDArray, length: float) -> NDArray:
        """Smooth planes of shape (n, height, width) over `length` pixels, but not across edges."""
        return smooth_within_edges(planes, self.vertical, self.horizontal, length / self.stride)


def _compute_signed_root(values: NDArray) -> NDArray:
    return np.copysign(np.sqrt(abs(values)), values)


def compute_detail_maps(planes: Sequence[NDArray]) -> NDArray:
    """Return two differences of Gaussians of each float32 plane, at full resolution."""
    maps = []
    for plane in planes:
        fine, coarse = (blur_gaussian(plane, sigma) for sigma in _DETAIL_SIGMAS)
        maps += [plane - fine, fine - coarse]
    return _compute_signed_root(np.array(maps))


def _iter_derivative_maps(probability: NDArray) -> Iterator[tuple[int, NDArray]]:
    """Yield (step, map) for the level, gradient and Hessian invariants of a plane at five scales."""
    for index, (_, step, (value, x, xx, y, xy, yy)) in enumerate(iter_octaves(probability, 1.0, 5)):
        yield step, np.sqrt(abs(value))
        if index < 4:
            yield step, np.sqrt(np.sqrt(x * x + y * y))
            yield step, np.sqrt(np.sqrt((xx - yy) ** 2 + 4 * xy * xy))
        if index < 3:
            yield step, _compute_signed_root(xx + yy)


def compute_context_maps(
    scores: NDArray, edges: Edges, tuning: ContextTuning, regions: NDArray | None = None
) -> list[tuple[int, NDArray]]:
    """Describe the neighbourhood of each node in `scores`, of shape (height, width, n_classes).

    Returns (step, array of shape (n_maps, rows, columns)) for each step in nodes. `regions` are the
    region model's node labels, which only networks of model format 2 take.
    """
    probabilities = np.ascontiguousarray(np.moveaxis(scores, -1, 0), np.float32)
    logits = np.log(probabilities + tuning.probability_floor)
    logits -= logits.mean(axis=0)
    # With two classes, the first is redundant.
    classes = range(len(probabilities) == 2, len(probabilities))
    probabilities = probabilities[classes.start :]
    planes = [*logits[classes.start :], *probabilities]
    planes += [m for n in tuning.smoothing_lengths for m in edges.smooth(probabilities, n)]
    if regions is not None:
        indicators = [(regions == k).astype(np.float32) for k in classes]
        planes += indicators + [blur_gaussian(indicator, 2.0) for indicator in indicators]
    maps = [(1, plane) for plane in planes]
    if classes.stop <= tuning.max_derivative_classes:
        maps += [pair for plane in probabilities for pair in _iter_derivative_maps(plane)]
    groups = groupby(sorted(maps, key=lambda pair: pair[0]), lambda pair: pair[0])
    return [(step, np.array([m for _, m in group])) for step, group in groups]


def sample_maps_at(stacks: list[tuple[int, NDArray]], points: Sequence[NDArray]) -> NDArray:
    """Interpolate (stride, array of shape (n, rows, columns)) pairs at `points`, one row for each."""
    rows = np.arange(len(points[0]))
    table, first = np.empty((len(rows), sum(len(maps) for _, maps in stacks)), np.float32), 0
    points = [np.ascontiguousarray(axis, np.int32) for axis in points]
    for stride, maps in stacks:
        grid = np.ascontiguousarray(np.moveaxis(maps, 0, -1), np.float32)
        interpolate_points(grid, stride, points, rows, table, first)
        first += len(maps)
    return table
