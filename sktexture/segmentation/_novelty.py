"""Novelty: how far the local texture of an image lies from that of the training images.

The pixel features are averaged in windows, and one Gaussian is fitted to the training windows. A
window across a class boundary is close to a convex combination of known ones, so it is not novel.
"""

from dataclasses import dataclass
from math import ceil, lcm

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._utils import PerAxis, Region, broadcast_to_axes, map_axes, register_storable, round_up
from ..images import Tiling, interpolate_region
from ..maps import ScoreGrid


@register_storable
@dataclass(frozen=True)
class NoveltyTuning:
    """The constants of `NoveltyModel` that affect predictions. Lengths are in pixels."""

    # The windows are triangular, and `window_stride` apart. They sample the features at
    # `feature_stride`. A larger radius detects smaller global changes, and misses small regions.
    window_radius: int = 48
    window_stride: int = 16
    feature_stride: int = 8
    # The novelty of a window is reduced if less than this fraction of it has data.
    min_coverage: float = 0.5
    # Probabilities are unchanged up to a novelty of `cutoff`. Above `saturation` they fall no
    # further, so that rounding does not make them equal.
    cutoff: float = 1.5
    saturation: float = 15.0

    def get_feature_stride(self, stride: PerAxis) -> PerAxis:
        """Return the smallest multiple of a grid's `stride` that reaches `feature_stride`."""
        return map_axes(round_up, self.feature_stride, stride)

    def extend_tiling(self, tiling: Tiling, stride: PerAxis) -> Tiling:
        """Extend the features' `tiling`, so that windows do not depend on the tile boundaries."""
        step = self.get_feature_stride(stride)
        halo = map_axes(
            lambda h, s: h + max(self.window_radius, s) + self.window_stride, tiling.halo, step
        )
        return Tiling(tiling.size, halo, map_axes(lcm, tiling.alignment, step, self.window_stride))

    def average_windows(self, grid: ScoreGrid, columns: NDArray) -> tuple[NDArray, NDArray]:
        """Return each window's mean of the feature `columns`, and its fraction with data."""
        geometry = grid.image.geometry
        strides = broadcast_to_axes(grid.stride, geometry.ndim)
        steps = broadcast_to_axes(self.get_feature_stride(strides), geometry.ndim)
        axes = zip(geometry.shape, steps, strides, strict=True)
        nodes = tuple(slice(0, ceil(n / stride), step // stride) for n, step, stride in axes)
        features = grid.features[nodes][..., columns]
        is_valid = grid.valid[nodes][..., None] & np.isfinite(features).all(axis=-1, keepdims=True)
        sums = np.where(is_valid, np.concatenate([features, is_valid], axis=-1), 0)
        for axis, centers in enumerate(geometry.make_nodes(self.window_stride)):
            step, lines = steps[axis], sums.swapaxes(0, axis)
            radius = max(self.window_radius, step)
            distances = abs(centers[:, None] - step * np.arange(len(lines)))
            weights = sparse.csr_array(np.maximum(radius - distances, 0) * step / radius**2)
            lines = (weights @ lines.reshape(len(lines), -1)).reshape(-1, *lines.shape[1:])
            sums = lines.swapaxes(0, axis)
        coverage = sums[..., -1:]
        return sums[..., :-1] / np.where(coverage > 0, coverage, 1), coverage[..., 0]


@register_storable
@dataclass(frozen=True, eq=False)
class NoveltyModel:
    """Novelty is the larger of a whitened window's norm and its projection on `direction`.

    Downscaled images lie along `direction`. They resemble fine texture, so they differ in too few
    dimensions to change the norm much.
    """

    columns: NDArray
    center: NDArray
    whitener: NDArray
    direction: NDArray
    tuning: NoveltyTuning

    def compute_map(self, grid: ScoreGrid, region: Region) -> NDArray:
        """Return the float32 novelty of each pixel in a `region` of the grid's tile."""
        means, coverage = self.tuning.average_windows(grid, self.columns)
        whitened = (means - self.center) @ self.whitener
        novelty = np.maximum(np.linalg.norm(whitened, axis=-1), whitened @ self.direction)
        # The std of a mean of few pixels is inversely proportional to this factor.
        novelty *= np.sqrt(np.minimum(coverage / self.tuning.min_coverage, 1))
        return interpolate_region(novelty[..., None], self.tuning.window_stride, region)[..., 0]

    def flatten_probabilities(self, probabilities: NDArray, novelty: NDArray) -> None:
        """Blend `probabilities` in place with the uniform distribution, where `novelty` is high."""
        cutoff, uniform = self.tuning.cutoff, 1 / probabilities.shape[-1]
        is_novel = novelty > cutoff
        weights = (cutoff / np.minimum(novelty[is_novel, None], self.tuning.saturation)) ** 2
        probabilities[is_novel] = uniform + weights * (probabilities[is_novel] - uniform)
