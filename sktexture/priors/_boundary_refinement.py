"""Upsampling of grid labels to pixel labels.

Filters and windows overlap region boundaries, which displaces a boundary on the grid by several
pixels, usually into the texture of lower contrast. A classifier of 3 x 3 patches, trained on the
interiors of the image's regions, does not have this bias.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..images import ImageRef, mix_channels
from ..maps import ScoreGrid
from ..models import NoisyMLPClassifier
from ._potts_solver import DIRECTIONS, compute_bounded_costs, solve_potts
from ._potts_tuning import PottsTuning

# Exceeds the unary cost of any candidate class.
_EXCLUDED_COST = 20


class CoarseMap(NamedTuple):
    """Smoothed one-hot grid labels, interpolated to shape (height, width, len(classes))."""

    image: ImageRef
    classes: NDArray
    fractions: NDArray

    @classmethod
    def from_labels(cls, grid: ScoreGrid, labels: NDArray, sigma: float) -> CoarseMap:
        classes = np.unique(labels)
        # The small weight of invalid nodes matters only for valid pixels with no valid node nearby.
        votes = (labels[..., None] == classes) * np.where(grid.valid, 1, 1e-6)[..., None]
        votes = ndimage.gaussian_filter(votes, (sigma, sigma, 0), truncate=3)
        votes /= votes.sum(axis=-1, keepdims=True)
        return cls(grid.image, classes, grid.interpolate(votes))

    def find_majority(self) -> tuple[NDArray, NDArray]:
        """Return each pixel's majority class and its fraction, which is NaN without data."""
        indices = self.fractions.argmax(axis=-1)
        fractions = np.take_along_axis(self.fractions, indices[..., None], axis=-1)[..., 0]
        return self.classes[indices], np.where(self.image.get_missing_mask(), np.nan, fractions)


def _make_padded_planes(image: ImageRef, tuning: PottsTuning) -> NDArray:
    """Return the scaled brightness and colour planes, padded by 1 pixel."""
    planes = mix_channels(image, 3) / (image.span.max() / tuning.patch_value_range)
    return np.pad(planes.astype(np.float32), ((0, 0), (1, 1), (1, 1)), "reflect")


def _compute_patch_features(planes: NDArray, rows: NDArray, columns: NDArray) -> NDArray:
    width, brightness = planes.shape[2], planes[0].ravel()
    centers = (rows + 1) * width + columns + 1
    features = list(np.nan_to_num(planes.reshape(len(planes), -1)[:, centers]))
    for down, right in DIRECTIONS:
        neighbors = centers + np.array([[1], [-1]]) * (down * width + right)
        differences = brightness[neighbors] - features[0]
        differences[np.isnan(differences)] = 0
        curvature = differences.sum(axis=0)
        features += [np.log1p(abs(differences).sum(axis=0)), np.log1p(abs(curvature)), curvature]
    return np.transpose(features)


def _compute_edge_weights(planes: NDArray, mask: NDArray, window: int) -> NDArray:
    """Return pairwise weights, which are low where the gradient exceeds its local mean."""
    height, width = mask.shape
    weights = []
    for down, right in DIRECTIONS:
        neighbors = planes[:, 1 + down :, 1 + right :][:, :height, :width]
        energy = ((neighbors - planes[:, 1:-1, 1:-1]) ** 2).sum(axis=0)
        energy[np.isnan(energy)] = 0
        mean_energy = np.maximum(ndimage.uniform_filter(energy, window)[mask], 1e-6)
        weights.append(mean_energy / (mean_energy + energy[mask]))
    return np.transpose(weights)


def fit_patch_model(
    coarse_maps: Sequence[CoarseMap], tuning: PottsTuning
) -> NoisyMLPClassifier | None:
    """Train a classifier on 3 x 3 patches of region interiors. Return None if there is one class."""
    rng, tables, targets = np.random.default_rng(0), [], []
    for coarse_map in coarse_maps:
        labels, fractions = coarse_map.find_majority()
        interior = np.flatnonzero(fractions > tuning.interior_fraction)
        n_patches = min(len(interior), tuning.n_patches // len(coarse_maps))
        rows, columns = np.divmod(rng.choice(interior, n_patches, replace=False), labels.shape[1])
        planes = _make_padded_planes(coarse_map.image, tuning)
        tables.append(_compute_patch_features(planes, rows, columns))
        targets.append(labels[rows, columns])
    if len(np.unique(y := np.concatenate(targets))) < 2:
        return None
    network = NoisyMLPClassifier(
        n_hidden=tuning.patch_units,
        n_steps=tuning.patch_training_steps,
        learning_rate=tuning.patch_learning_rate,
        noise=0,
        emphasis=0,
    )
    return network.fit(np.concatenate(tables), y, tuning=tuning.patch_training)


def refine_boundaries(
    coarse_map: CoarseMap, patch_model: NoisyMLPClassifier | None, tuning: PottsTuning
) -> NDArray:
    """Return the class of every pixel. A Potts model relabels the pixels near boundaries."""
    labels, majority_fractions = coarse_map.find_majority()
    mask = majority_fractions < 1 - tuning.candidate_fraction
    if patch_model is None or not mask.any():
        return labels
    planes, fractions = _make_padded_planes(coarse_map.image, tuning), coarse_map.fractions[mask]
    patch_scores = patch_model.predict_proba(_compute_patch_features(planes, *np.nonzero(mask)))
    # A class that the patch model was not trained on gets the uniform probability.
    scores = np.full(fractions.shape, 1 / patch_scores.shape[1], np.float32)
    _, map_columns, model_columns = np.intersect1d(
        coarse_map.classes, patch_model.classes_, return_indices=True
    )
    scores[:, map_columns] = patch_scores[:, model_columns]
    is_candidate = fractions > tuning.candidate_fraction
    scores *= is_candidate
    costs = compute_bounded_costs(scores / scores.sum(axis=1, keepdims=True), tuning.max_log_odds)
    costs -= tuning.grid_weight * np.log(fractions + 1e-4)
    costs[~is_candidate] = _EXCLUDED_COST
    weights = _compute_edge_weights(planes, mask, tuning.edge_window)
    labels[mask] = coarse_map.classes[solve_potts(costs, mask, weights, tuning.pixel_iterations)]
    return labels
