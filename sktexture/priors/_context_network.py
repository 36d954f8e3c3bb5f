"""The network that classifies every pixel from the estimator's scores around it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from .._compile import compile_kernel
from .._compile.simd import LANES, load, maximum, reduce_add, store
from .._utils import Geometry, register_storable
from ..features import find_pixel_steps
from ..images import interpolate_region
from ..metadata import FeatureInfo, FeatureMetadata, FeatureTable
from ..models import PixelNetworkClassifier
from ._context_maps import compute_context_maps, sample_maps_at
from ._context_sample import ContextSample, ScoredTile
from ._context_tile import ContextTile

# The network takes the estimator's leading features up to this support in pixels.
_MAX_SUPPORT = 2
# `_finish_network` requires these widths. A wider network is no more accurate.
_N_HIDDEN, _NOISE = (2 * LANES, LANES), 0.25
# The first layer's sums for this many pixels fit in the L2 cache.
_PIXELS_PER_STRIP = 4096


@compile_kernel
def _finish_network(sums: NDArray, detail: NDArray, layers: tuple, out: NDArray) -> None:
    """Add the response to `detail` to the first layer's `sums`, and write the logits to `out`."""
    detail_weights, weights, biases, output_weights, output_biases = layers
    for i in range(len(sums)):
        start = 2 * LANES * i
        low, high = load(sums, start), load(sums, start + LANES)
        for k in range(len(detail)):
            low += detail[k, i] * load(detail_weights, 2 * LANES * k)
            high += detail[k, i] * load(detail_weights, 2 * LANES * k + LANES)
        store(sums, start, maximum(low, 0))
        store(sums, start + LANES, maximum(high, 0))
    for i in range(len(sums)):
        low, high = load(biases, 0), sums[i, 1] * load(weights, LANES)
        low += sums[i, 0] * load(weights, 0)
        for k in range(2, 2 * LANES, 2):
            low += sums[i, k] * load(weights, LANES * k)
            high += sums[i, k + 1] * load(weights, LANES * k + LANES)
        hidden = maximum(low + high, 0)
        for k in range(len(output_biases)):
            out[i, k] = output_biases[k] + reduce_add(hidden * load(output_weights, LANES * k))


def _sample_inputs(tile: ContextTile, scores: NDArray, n_features: int, points: tuple) -> NDArray:
    stacks = [(1, np.moveaxis(tile.grid.features[..., :n_features], -1, 0))]
    stacks += compute_context_maps(scores, tile.edges, tile.tuning)
    context = sample_maps_at([(tile.tuning.stride * step, maps) for step, maps in stacks], points)
    return np.hstack([tile.detail_maps[:, *points].T, context])


@register_storable
@dataclass(frozen=True)
class ContextNetwork:
    """A perceptron on pixel detail, the estimator's first `n_features`, and the context maps.

    Its first layer is linear, so the response to each map is computed at that map's own resolution
    and interpolated. Only the detail is at full resolution.
    """

    layers: list[NDArray]
    n_features: int

    @classmethod
    def fit(
        cls,
        sample: ContextSample,
        tiles: Iterable[ScoredTile],
        indices: NDArray,
        labels: NDArray,
        folds: NDArray,
        class_prior: NDArray,
    ) -> Self:
        """Train on the rows of `sample` at `indices`, each with the scores of its model in `folds`.

        The logits are those of classes whose frequencies are proportional to `class_prior`.
        """
        steps = find_pixel_steps(sample.estimator)
        declared = [info for step in steps for info in step.get_feature_metadata()]
        tables, targets = [], []
        for tile, fold_scores, rows, _ in tiles:
            metadata = FeatureMetadata.from_names(tile.grid.feature_names, declared)
            n_features = int(np.argmax([*(metadata.get_values("support", 0) > _MAX_SUPPORT), True]))
            for fold, scores in enumerate(fold_scores):
                selected = np.isin(indices, rows) & (folds == fold)
                points = tuple(sample.coordinates[indices[selected], 1:].T)
                tables.append(_sample_inputs(tile, scores, n_features, points))
                targets.append(labels[selected])
        columns = [FeatureInfo("detail", exposure="sqrt")] * len(tile.detail_maps)
        columns += metadata[:n_features]
        columns += [FeatureInfo("context")] * (tables[0].shape[1] - len(columns))
        network = PixelNetworkClassifier(n_hidden=_N_HIDDEN, noise=_NOISE)
        network.fit(FeatureTable(np.concatenate(tables), columns), np.concatenate(targets))
        network.layers_[-1] += np.log(class_prior / np.bincount(labels))
        return cls(network.layers_, n_features)

    def _compute_node_sums(self, tile: ContextTile, scores: NDArray) -> NDArray:
        """Return the first layer's response to all but the detail, at the grid nodes."""
        weights, features = self.layers[0], tile.grid.features
        end, sums = len(weights), None
        for _, maps in reversed(compute_context_maps(scores, tile.edges, tile.tuning)):
            response = np.tensordot(maps, weights[end - len(maps) : end], (0, 0))
            if sums is not None:  # Each group of maps has half the step of the previous one.
                response += interpolate_region(sums, 2, Geometry(maps.shape[1:]).region)
            end, sums = end - len(maps), response
        return response + features[..., : self.n_features] @ weights[end - self.n_features : end]

    def compute_logits(self, tile: ContextTile, scores: NDArray) -> NDArray:
        """Return logits of shape (height, width, n_classes), given class-balanced node `scores`."""
        n_maps, height, width = (detail := tile.detail_maps).shape
        node_sums = self._compute_node_sums(tile, scores)
        node_sums += self.layers[1]
        layers = tuple(map(np.ascontiguousarray, (self.layers[0][:n_maps], *self.layers[2:])))
        logits = np.empty((height, width, scores.shape[2]), np.float32)
        for rows in gen_batches(height, 2 * (_PIXELS_PER_STRIP // (2 * width) + 1)):
            sums = interpolate_region(node_sums, tile.tuning.stride, (rows, slice(0, width)))
            _finish_network(
                sums.reshape(-1, sums.shape[2]),
                np.ascontiguousarray(detail[:, rows]).reshape(n_maps, -1),
                layers,
                logits[rows].reshape(-1, scores.shape[2]),
            )
        return logits
