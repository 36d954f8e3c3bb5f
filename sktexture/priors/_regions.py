"""Potts labelling of a score grid, with class models that adapt to each image."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.special import softmax

from .._utils import check_choice, check_number
from ..maps import ScoreGrid
from ..models import NoisyMLPClassifier
from ._boundary_refinement import CoarseMap, fit_patch_model, refine_boundaries
from ._class_models import ClassModels
from ._potts_solver import compute_bounded_costs, solve_potts
from ._potts_tuning import PottsTuning


class AdaptationState(NamedTuple):
    """The state that all tiles of one image share."""

    # The class indices that `models` describes.
    classes: NDArray | None = None
    models: ClassModels | None = None
    patch_model: NoisyMLPClassifier | None = None
    weight_factor: float = 1.0
    # The cached labelling of an image that is a single tile.
    coarse_map: CoarseMap | None = None


def _smooth_masked(maps: NDArray, valid: NDArray, sigma: float) -> NDArray:
    """Return the Gaussian means of (height, width, n) `maps` over the valid nodes."""
    stack = np.dstack([maps, valid]).astype(np.float32) * valid[..., None]
    sums = ndimage.gaussian_filter(stack, (sigma, sigma, 0), truncate=3)
    return sums[..., :-1] / np.maximum(sums[..., -1:], 1e-9)


class _NodeSample:
    """About `n_nodes` valid nodes, evenly spaced over several grids."""

    def __init__(self, grids: Sequence[ScoreGrid], n_nodes: int):
        self.masks = [grid.valid for grid in grids]
        self.spacing = max(round((sum(mask.sum() for mask in self.masks) / n_nodes) ** 0.5), 1)
        # Unlike a square lattice, a step along the list of valid nodes cannot miss a thin strip.
        step = self.spacing**2 + (self.spacing > 1)
        self.nodes = [np.argwhere(mask)[::step] for mask in self.masks]

    def take_values(self, maps: Sequence[NDArray], offset: tuple[int, ...] = (0, 0)) -> NDArray:
        """Return the values of one map for each grid, at the nodes plus `offset`."""
        values = []
        for array, nodes in zip(maps, self.nodes, strict=True):
            rows, columns = np.clip(nodes + offset, 0, np.subtract(array.shape[:2], 1)).T
            values.append(array[rows, columns])
        return np.concatenate(values)

    def take_smoothed(self, maps: Sequence[NDArray], sigma: float) -> NDArray:
        pairs = zip(maps, self.masks, strict=True)
        return self.take_values([_smooth_masked(array, mask, sigma) for array, mask in pairs])

    def compute_class_weights(
        self,
        labels: NDArray,
        costs: NDArray,
        anchors: NDArray,
        quantile: float,
        tuning: PottsTuning,
    ) -> NDArray:
        """Return each node's weight in each class model. Each column sums to 1.

        The weights mix `anchors` with the labelled nodes whose `costs` are below their `quantile`.
        """
        members = labels[:, None] == np.arange(costs.shape[1])
        for label in np.unique(labels):
            threshold = np.quantile(costs[members[:, label], label], quantile)
            members[:, label] &= costs[:, label] <= threshold
        counts, half_count = members.sum(axis=0), tuning.half_weight_count / self.spacing**2
        label_weight = tuning.max_label_weight * counts / (counts + half_count)
        weights = label_weight * members / np.maximum(counts, 1)
        return (weights + (1 - label_weight) * anchors / anchors.sum(axis=0)).astype(np.float32)


class RegionFinder(NamedTuple):
    """The algorithm of `PottsPrior`, which documents the parameters."""

    strength: float
    adaptation: float
    n_rounds: int
    refine: bool
    tuning: PottsTuning

    @classmethod
    def from_parameters(
        cls, strength: float, adaptation: float, n_rounds: int, refine: bool, tuning: PottsTuning
    ) -> RegionFinder:
        return cls(
            check_number("strength", strength, 0, 1000),
            check_number("adaptation", adaptation, 0, 1),
            check_number("n_rounds", n_rounds, 0, 100, integer=True),
            check_choice("refine", refine, (True, False)),
            tuning,
        )

    def weaken_smoothing(self) -> RegionFinder:
        """Return a copy that preserves small regions."""
        strength = self.tuning.small_region_strength * self.strength
        return self._replace(strength=strength, refine=False)

    def adapt(self, grids: Sequence[ScoreGrid]) -> AdaptationState:
        """Estimate the state of an image from its crops."""
        tuning, masks = self.tuning, [grid.valid for grid in grids]
        n_nodes = sum(mask.sum() for mask in masks)
        if not n_nodes:
            return AdaptationState()
        state = self._fit_class_models(grids) if self.adaptation else AdaptationState()
        costs = [self._compute_costs(grid, state) for grid in grids]
        boundaries = list(map(self._find_initial_boundaries, costs, masks, strict=True))
        density = float(sum(b[m].sum() for b, m in zip(boundaries, masks, strict=True)) / n_nodes)
        factor = min(tuning.image_gain / (density + tuning.image_offset), tuning.max_image_factor)
        crops = zip(grids, costs, boundaries, strict=True)
        coarse_maps = [self._make_coarse_map(*crop, factor) for crop in crops]
        return state._replace(
            weight_factor=factor,
            patch_model=fit_patch_model(coarse_maps, tuning) if self.refine else None,
            coarse_map=coarse_maps[0] if grids[0].is_whole_image else None,
        )

    def predict_labels(self, grid: ScoreGrid, state: AdaptationState) -> NDArray:
        """Return the class index of each pixel of a tile."""
        if (coarse_map := state.coarse_map) is None:
            costs = self._compute_costs(grid, state)
            boundaries = self._find_initial_boundaries(costs, grid.valid)
            coarse_map = self._make_coarse_map(grid, costs, boundaries, state.weight_factor)
        return refine_boundaries(coarse_map, state.patch_model, self.tuning)

    def predict_proba(self, grid: ScoreGrid, state: AdaptationState) -> NDArray:
        """Return the class probabilities of each pixel of a tile."""
        return compute_label_probabilities(grid, self.predict_labels(grid, state), self.tuning)

    def _select_features(self, grid: ScoreGrid) -> NDArray:
        n_features, limit = grid.features.shape[2], self.tuning.max_features
        if n_features <= limit:
            return grid.features
        return grid.features[..., np.linspace(0, n_features - 1, limit, dtype=int)]

    def _compute_costs(self, grid: ScoreGrid, state: AdaptationState) -> NDArray:
        costs = compute_bounded_costs(grid.scores, self.tuning.max_log_odds)
        if state.models is not None:
            probabilities = state.models.predict_proba(self._select_features(grid))
            adapted = compute_bounded_costs(probabilities, self.tuning.max_log_odds)
            costs[..., state.classes] += self.adaptation * (adapted - costs[..., state.classes])
        return costs

    def _solve_grid(self, costs: NDArray, valid: NDArray, weights: NDArray | None) -> NDArray:
        """Return the labels of a Potts model. `weights` of None gives the initial labelling."""
        pairwise = self.tuning.initial_weight * self.strength if weights is None else weights
        labels = costs.argmin(axis=-1)
        labels[valid] = solve_potts(costs[valid], valid, pairwise, self.tuning.grid_iterations)
        return labels

    def _find_initial_boundaries(self, costs: NDArray, valid: NDArray) -> NDArray:
        """Return the fraction of each node's upper and left neighbours that have another label."""
        labels = self._solve_grid(costs, valid, None)
        counts = np.zeros(labels.shape, np.float32)
        counts[1:] += (labels[1:] != labels[:-1]) & valid[:-1]
        counts[:, 1:] += (labels[:, 1:] != labels[:, :-1]) & valid[:, :-1]
        return counts / 2

    def _compute_pairwise_weights(self, boundaries: NDArray, valid: NDArray) -> NDArray:
        """Return the weight of each valid node, which is low where `boundaries` are dense."""
        tuning = self.tuning
        density = _smooth_masked(boundaries, valid, tuning.local_sigma)[valid]
        return self.strength * np.sqrt(tuning.local_gain / (density + tuning.local_offset))

    def _fit_class_models(self, grids: Sequence[ScoreGrid]) -> AdaptationState:
        """Alternate between labelling the grids and fitting class models to the labels."""
        state, tuning = AdaptationState(), self.tuning
        sample, features = (
            _NodeSample(grids, tuning.n_nodes),
            list(map(self._select_features, grids)),
        )
        rows, offsets = sample.take_values(features), product((-1, 0, 1), repeat=2)
        smoothed_rows = np.mean([sample.take_values(features, shift) for shift in offsets], axis=0)
        costs = [self._compute_costs(grid, state) for grid in grids]
        anchor_costs = sample.take_smoothed(costs, tuning.anchor_sigma)
        anchors = softmax(-tuning.anchor_sharpness * anchor_costs, axis=1) ** 2
        for iteration in range(self.n_rounds):
            costs, label_grids = [self._compute_costs(grid, state) for grid in grids], []
            for grid_costs, valid in zip(costs, sample.masks, strict=True):
                pairwise = None
                if iteration:
                    boundaries = self._find_initial_boundaries(grid_costs, valid)
                    pairwise = self._compute_pairwise_weights(boundaries, valid)
                label_grids.append(self._solve_grid(grid_costs, valid, pairwise))
            labels = sample.take_values(label_grids)
            quantile = tuning.initial_quantile
            quantile += (1 - quantile) * iteration / self.n_rounds
            node_costs = sample.take_smoothed(costs, tuning.rank_sigma)
            weights = sample.compute_class_weights(labels, node_costs, anchors, quantile, tuning)
            sizes = np.bincount(labels, minlength=weights.shape[1])
            # An empty class keeps a model until the last round, so that it can reappear. If it is
            # still empty, it may lie outside the sample, so it keeps the estimator's scores.
            classes = np.flatnonzero(sizes + (iteration < self.n_rounds - 1))
            if len(classes) < 2:
                return AdaptationState()
            weights, sizes = weights[:, classes], sizes[classes] + 1
            state = AdaptationState(
                classes, ClassModels.fit(rows, smoothed_rows, weights, sizes, tuning)
            )
        return state

    def _make_coarse_map(
        self, grid: ScoreGrid, costs: NDArray, boundaries: NDArray, weight_factor: float
    ) -> CoarseMap:
        valid, tuning = grid.valid, self.tuning
        weights = weight_factor * self._compute_pairwise_weights(boundaries, valid)
        labels = self._solve_grid(costs, valid, weights)
        smoothed = _smooth_masked(costs, valid, tuning.restore_sigma)
        excess = np.take_along_axis(smoothed, labels[..., None], -1)[..., 0] - smoothed.min(axis=-1)
        if (is_erased := (excess > tuning.restore_threshold) & valid).any():
            mask = ndimage.maximum_filter(is_erased, tuning.restore_size)[valid]
            weights[mask] = np.minimum(weights[mask], self.strength * tuning.restore_weight)
            labels = self._solve_grid(costs, valid, weights)
        # The full sigma would erase the small regions that a low `strength` has preserved.
        sigma = tuning.boundary_sigma * min(self.strength, 1) ** 0.5
        return CoarseMap.from_labels(grid, labels, sigma)


def compute_label_probabilities(grid: ScoreGrid, labels: NDArray, tuning: PottsTuning) -> NDArray:
    """Return probabilities whose argmax is `labels`.

    Confidence is lower where the surrounding scores favour other classes, as near boundaries.
    """
    node_labels = labels[np.ix_(*grid.image.geometry.make_nodes(grid.stride))]
    indicators = node_labels[..., None] == np.arange(grid.scores.shape[2])
    label_logits, score_logits = (
        weight * np.log(_smooth_masked(maps, grid.valid, sigma) + tuning.probability_floor)
        for maps, (weight, sigma) in (
            (indicators, tuning.label_term),
            (grid.scores, tuning.score_term),
        )
    )
    logits = grid.interpolate(label_logits + score_logits)
    top_logits = logits.max(axis=-1, keepdims=True) + tuning.label_margin
    np.put_along_axis(logits, labels[..., None], top_logits, -1)
    return softmax(logits, axis=-1)
