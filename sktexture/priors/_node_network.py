"""Prediction with the context network of model format 2, which `fit` no longer creates."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._utils import register_storable
from ..models import PixelNetworkClassifier
from ._context_maps import compute_context_maps, sample_maps_at
from ._context_tile import ContextTile


@register_storable
@dataclass(frozen=True)
class NodeNetwork:
    """A classifier of grid nodes, on the estimator's first `n_features` and the context maps."""

    classifier: PixelNetworkClassifier
    n_features: int
    bias: NDArray
    temperature: float

    def compute_logits(self, tile: ContextTile, regions: NDArray | None) -> NDArray:
        """Return the logits of every node. `regions` are the region model's labels, if it is used."""
        grid, tuning = tile.grid, tile.tuning
        if regions is not None:
            regions = grid.image.geometry.sample_nodes(regions, grid.stride)
        stacks = [(1, np.moveaxis(grid.features[..., : self.n_features], -1, 0))]
        stacks += compute_context_maps(grid.scores, tile.edges, tuning, regions)
        table = sample_maps_at(stacks, list(np.indices(grid.valid.shape).reshape(2, -1)))
        logits = np.log(self.classifier.predict_proba(table) + tuning.probability_floor) + self.bias
        return logits.reshape(grid.scores.shape) / self.temperature
