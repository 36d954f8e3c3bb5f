"""The `TileModel` that maps an image tile to anomaly scores."""

from dataclasses import dataclass, replace
from itertools import groupby
from math import lcm
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .._utils import PerAxis, limit_threads, register_storable
from ..banks import ScaleSpaceBank
from ..filters import upsample_linear
from ..images import ImageRef, Region, Tiling
from ..maps import ScoreGrid
from ._features import FeatureGrid, compute_features
from ._planes import Planes
from ._residual_features import STRIDE, ImageStatistics
from ._resolution_model import ResolutionModel, ScoreComponents
from ._tuning import DefectTuning

# The halo is multiplied by the largest reduction. Pixels beyond it barely affect the score.
_TILE_SIZE, _HALO = 1536, 128


def _make_montage(image: ImageRef, regions: list[Region]) -> ImageRef:
    """Join a grid of crops, listed in row-major order, into one image."""
    rows = groupby(regions, lambda region: region[0].start)
    strips = [np.ma.hstack([image.crop(region).data for region in row]) for _, row in rows]
    return replace(image, data=np.ma.vstack(strips))


@register_storable
@dataclass(frozen=True, eq=False)
class AnomalyScoreModel:
    """Sums the scores of `levels`, of which the first has full resolution."""

    bank: ScaleSpaceBank
    tuning: DefectTuning
    levels: list[ResolutionModel]
    # Set by `adapt_to_image`, so that all tiles of a large image are normalized identically.
    brightness: float | None = None
    statistics: list[ImageStatistics] | None = None

    def get_layout(self, image: ImageRef) -> tuple[int, Tiling]:
        reductions = [level.reduction for level in self.levels]
        alignment = self.bank.alignment * lcm(*reductions)
        return STRIDE, Tiling(_TILE_SIZE, _HALO * max(reductions), alignment)

    def count_scores(self, image: ImageRef) -> int:
        return 1

    def adapt_to_image(self, image: ImageRef, regions: list[Region]) -> Self:
        montage = _make_montage(image, regions)
        if montage.get_missing_mask().all():  # Each tile then uses its own statistics.
            return self
        planes = Planes.from_image(montage, self.bank.channels_)
        statistics = self._compute_features(planes)[1]
        return replace(self, brightness=planes.compute_brightness(), statistics=statistics)

    def _compute_features(self, planes: Planes) -> tuple[list[FeatureGrid], list[ImageStatistics]]:
        planes = planes.normalize_exposure(self.tuning.exposure, self.brightness)
        statistics = self.statistics or [ImageStatistics(m.min_contrasts) for m in self.levels]
        grids = [
            compute_features(planes.downsample(level.reduction), s, self.bank, self.tuning)
            for level, s in zip(self.levels, statistics, strict=True)
        ]
        return grids, statistics

    def combine_levels(self, components: list[ScoreComponents]) -> NDArray:
        """Return the anomaly score on the full-resolution feature grid."""
        total = self.levels[0].combine_components(components[0], self.tuning)
        for level, level_components in zip(self.levels[1:], components[1:], strict=True):
            scores = level.combine_components(level_components, self.tuning)
            total += self.tuning.coarse_gain * upsample_linear(scores, level.reduction, total.shape)
        return total

    @limit_threads()
    def score_tile(self, tile: ImageRef, stride: PerAxis) -> ScoreGrid:
        grids = self._compute_features(Planes.from_image(tile, self.bank.channels_))[0]
        pairs = zip(self.levels, grids, strict=True)
        components = [level.compute_components(grid, self.tuning) for level, grid in pairs]
        scores = self.combine_levels(components)[..., None]
        return ScoreGrid(tile, stride, scores, scores[..., :0], grids[0].valid)
