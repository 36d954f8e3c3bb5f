"""The maps that `ContextPrior` derives from one tile, in training and in prediction."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..images import ChannelModel, fill_gaps
from ..maps import ScoreGrid
from ..metadata import FeatureMetadata
from ._context_maps import Edges, compute_detail_maps
from ._context_tuning import ContextTuning

# The range from a channel's 2nd to its 98th percentile, in standard deviations.
_STANDARDISED_SPAN = 4.0


@dataclass(frozen=True)
class ContextTile:
    """A `ScoreGrid` and the lazily computed maps of its image."""

    grid: ScoreGrid
    channels: ChannelModel
    tuning: ContextTuning

    @cached_property
    def _pixels(self) -> NDArray:
        image = self.grid.image
        planes = [image.plane(c) for c in range(image.n_channels)]
        return planes[0][..., None] if len(planes) == 1 else np.dstack(planes)

    @cached_property
    def _planes(self) -> list[NDArray]:
        """The brightness and colour planes, centred, with gaps filled."""
        pixels = np.where(self.channels.gains > 0, self._pixels, 0)
        planes = map(fill_gaps, self.channels.compute_planes(pixels))
        return [(plane - plane.mean()).astype(np.float32) for plane in planes]

    @cached_property
    def edges(self) -> Edges:
        return Edges.from_brightness(self._planes[0], self.tuning)

    @cached_property
    def detail_maps(self) -> NDArray:
        return compute_detail_maps(self._planes)

    def make_region_grid(self, scores: NDArray) -> ScoreGrid:
        """Return the input of a `RegionFinder`: its stride, standardised pixels, narrow features."""
        grid, stride = self.grid, self.tuning.regions.stride
        positions = grid.image.geometry.make_nodes(stride)
        nodes = np.ix_(*(-(-axis // grid.stride) for axis in positions))
        features = grid.features if stride == grid.stride else grid.features[nodes]
        supports = FeatureMetadata.from_names(grid.feature_names).get_values("support", 0)
        if (is_narrow := supports <= self.tuning.max_region_support).any():
            features = features.compress(is_narrow, axis=2)
        is_missing = grid.image.get_missing_mask()[..., None]
        data = np.where(is_missing, np.nan, self.channels.standardise(self._pixels))
        span = np.full(grid.image.n_channels, _STANDARDISED_SPAN)
        image = replace(grid.image, data=data, span=span, rounding_error=0 * span)
        return ScoreGrid(
            image, stride, scores[nodes], features, grid.valid[nodes], (), grid.is_whole_image
        )
