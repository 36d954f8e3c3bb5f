"""The detector's features, on a grid of every `STRIDE`-th pixel."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..banks import ScaleSpaceBank
from ._planes import Planes
from ._residual_features import STRIDE, ImageStatistics, iter_residual_maps, resample_to_grid
from ._tuning import DefectTuning

# Signed bands are both max-pooled and min-pooled.
_SIGNED_BAND_KINDS = ("level", "root_above", "root_blob")
# The last features are exp(-distance from a border / length), for these lengths in pixels.
_BORDER_DECAY_LENGTHS = (5, 20)
_N_MEDIAN_SAMPLES = 300


class FeatureGrid(NamedTuple):
    """Feature `maps` of shape (n_features, grid_height, grid_width)."""

    maps: NDArray
    valid: NDArray
    # Each feature's median over the full image.
    medians: NDArray
    # Each grid point's distance from a missing pixel, in pixels; None if no pixel is missing.
    gap_distance: NDArray | None

    @property
    def rows(self) -> NDArray:
        """A view of shape (n_grid_points, n_features)."""
        return self.maps.reshape(len(self.maps), -1).T


def _iter_bank_maps(
    planes: Planes, bank: ScaleSpaceBank, shape: tuple[int, ...]
) -> Iterator[NDArray]:
    for band, values in bank.filter_planes(planes.values):
        step = band.step[0]
        # The unsmoothed bands of the finest scale are mostly noise.
        if step >= STRIDE or band.scale != bank.finest:
            signs = (1, -1) if step < STRIDE and band.kind.startswith(_SIGNED_BAND_KINDS) else (1,)
            yield from (resample_to_grid(values, step, shape, sign) for sign in signs)


def compute_features(
    planes: Planes, statistics: ImageStatistics, bank: ScaleSpaceBank, tuning: DefectTuning
) -> FeatureGrid:
    """Compute the features of an image, and fill in the `statistics` that are not yet set."""
    valid = planes.get_valid_mask(STRIDE)
    border_maps = [
        np.broadcast_to(np.exp(-distance / length), valid.shape)
        for distance in planes.compute_border_distances(STRIDE)
        for length in _BORDER_DECAY_LENGTHS
    ]
    bank_maps = _iter_bank_maps(planes, bank, valid.shape)
    residual_maps = iter_residual_maps(planes, statistics, tuning)
    maps = np.array([*bank_maps, *residual_maps, *border_maps], np.float32)
    if statistics.feature_medians is None:
        indices = np.flatnonzero(valid) if valid.any() else np.zeros(1, int)
        sample = maps.reshape(len(maps), -1)[:, indices[:: (len(indices) // _N_MEDIAN_SAMPLES) | 1]]
        statistics.feature_medians = np.sort(sample, axis=1)[:, sample.shape[1] // 2]
        statistics.feature_medians[-len(border_maps) :] = 0
    gap_distance = None if planes.gap_distance is None else planes.gap_distance[::STRIDE, ::STRIDE]
    return FeatureGrid(maps, valid, statistics.feature_medians, gap_distance)
