"""The feature space of a sample of nodes, and the description of clusters in it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from ..maps import ScoreGrid
from ..metadata import FeatureMetadata
from ..priors import ClassModels, compute_fisher_directions
from ._cluster_sample import Lattice

type ColumnGroup = Literal["all", "fine", "invariant", "level"]

# Features of a larger support, in pixels, would form clusters along region boundaries. The coarsest
# pooled statistics have no version within this limit, so their narrowest one is used.
_MAX_SUPPORT = 3
# Standardisation divides by at least this value.
_MIN_STD = 1e-2
# Nodes at this lag mostly belong to one texture, but their features are nearly independent.
_NOISE_LAG, _N_NOISE_PAIRS = 3, 8000
# Nodes at this lag, on either side of a boundary, are mostly outside its transition zone.
_BOUNDARY_LAG = 5
_N_SLOW_FEATURES, _MAX_DIRECTIONS = 24, 12
# Relative and absolute terms that are added to the diagonal of a covariance.
_SLOW_SHRINKAGE, _SHRINKAGE, _RIDGE = 0.2, 0.1, 0.003
# A pair with this multiple of the median squared difference may cross a boundary: its weight is 0.5.
_OUTLIER_RATIO = 1.5
# The weight of the pooled covariance in each cluster's Student's t model, and the model's tails.
_POOLING, _DEGREES_OF_FREEDOM = 0.5, 10.0


def _select_columns(metadata: FeatureMetadata) -> tuple[NDArray, dict[ColumnGroup, NDArray]]:
    """Return the mask of the columns to cluster, and the mask of each group among them."""
    scale, support = metadata.get_values("scale"), metadata.get_values("support")
    is_pooled, is_level = support > scale, metadata.get_mask(exposure="linear")
    is_coarsest = is_pooled & (scale == scale[is_pooled].max())
    is_narrow = (support <= _MAX_SUPPORT) | is_coarsest & (support == support[is_coarsest].min())
    used = is_narrow & metadata.get_mask(uses_surround=False)
    groups: dict[ColumnGroup, NDArray] = {
        "all": used,
        "fine": is_level | is_pooled & (scale == scale.min()),
        "invariant": ~is_level & ~metadata.get_mask(category="direction"),
        "level": is_level,
    }
    return used, {group: mask[used] for group, mask in groups.items()}


def _shrink_covariance(covariance: NDArray, shrinkage: float) -> NDArray:
    return covariance + np.diag(shrinkage * np.diag(covariance) + _RIDGE)


def _compute_second_moments(rows: NDArray) -> NDArray:
    return (rows.T @ rows).astype(float) / max(len(rows), 1)


class Clusters(NamedTuple):
    """A labelling of the nodes, with the nodes projected on its discriminant directions."""

    labels: NDArray
    sizes: NDArray
    # In the standardised columns.
    means: NDArray
    projection: NDArray
    points: NDArray

    def merge_labels(self, first: int, second: int) -> NDArray:
        """Return the labels with cluster `second` merged into `first`."""
        return np.where(self.labels == second, first, self.labels)

    def compute_covariances(self, points: NDArray) -> NDArray:
        """Return each cluster's covariance of `points`, which are `self.points` or a blurred copy."""
        centers = enumerate(self.means @ self.projection)
        return np.array([_compute_second_moments(points[self.labels == k] - c) for k, c in centers])

    def fit_models(self) -> ClassModels:
        """Fit a Student's t distribution to the `points` of each cluster."""
        covariances = self.compute_covariances(self.points)
        identity = np.eye(self.points.shape[1], dtype=np.float32)
        pooled = np.average(covariances, axis=0, weights=self.sizes)
        covariances += _POOLING * (pooled - covariances) + 1e-3 * identity
        whiteners = np.linalg.inv(np.linalg.cholesky(covariances)).astype(np.float32)
        origin, centers = np.zeros(len(identity), np.float32), self.means @ self.projection
        return ClassModels(origin, identity, centers, whiteners, _DEGREES_OF_FREEDOM)


class FeatureSpace:
    """The standardised small-support features of the valid nodes of several grids."""

    def __init__(self, grids: Sequence[ScoreGrid], metadata: FeatureMetadata):
        self.lattice = Lattice([grid.valid for grid in grids])
        self.used, groups = _select_columns(metadata)
        self.rows = np.concatenate([g.features[g.valid].compress(self.used, 1) for g in grids])
        self.origin = self.rows.mean(axis=0, dtype=float).astype(np.float32)
        self.rows -= self.origin
        variances = np.einsum("ij,ij->j", self.rows, self.rows) / len(self.rows)
        self.stds = np.maximum(np.sqrt(variances), _MIN_STD)
        self.rows /= self.stds
        self.smoothed_rows = self.lattice.blur(self.rows)
        self.total_covariance = _compute_second_moments(self.smoothed_rows)
        self.boundary_pairs = self.lattice.find_pairs(_BOUNDARY_LAG)
        pairs = self.lattice.find_pairs(_NOISE_LAG)
        self._noise_pairs = pairs[:, :: pairs.shape[1] // _N_NOISE_PAIRS | 1]
        noise = _compute_second_moments(self._sample_noise(self.smoothed_rows))
        noise = _shrink_covariance(noise, _SHRINKAGE)
        self._precisions = {
            group: (mask, np.linalg.inv(noise[np.ix_(mask, mask)]))
            for group, mask in groups.items()
        }

    def _sample_noise(self, rows: NDArray) -> NDArray:
        """Return differences between nearby nodes, scaled to the within-texture variance."""
        first, second = self._noise_pairs
        return (rows[first] - rows[second]) * np.float32(0.5**0.5)

    def compute_log_distances(self, differences: NDArray, group: ColumnGroup) -> NDArray:
        """Return log squared Mahalanobis norms in `group`, under the within-texture covariance."""
        mask, precision = self._precisions[group]
        return np.log(((differences[:, mask] @ precision) * differences[:, mask]).sum(axis=1) + 0.1)

    def compute_log_contrasts(self, differences: NDArray) -> NDArray:
        """Return the log mean magnitudes in the invariant columns, before standardisation."""
        mask, _ = self._precisions["invariant"]
        return np.log(abs(differences * self.stds)[:, mask].mean(axis=1) + 1e-3)

    def compute_slow_features(self) -> NDArray:
        """Project the nodes on the directions with the largest ratio of global to local variance.

        This is slow feature analysis (Wiskott and Sejnowski, 2002), with one reweighting step.
        """
        rows = self.lattice.blur(self.smoothed_rows)
        total, noise = _compute_second_moments(rows), self._sample_noise(rows)

        def find_directions(samples: NDArray) -> tuple[NDArray, NDArray]:
            local = _shrink_covariance(_compute_second_moments(samples), _SLOW_SHRINKAGE)
            ratios, axes = linalg.eigh(total, local)
            return ratios[-_N_SLOW_FEATURES:], axes[:, -_N_SLOW_FEATURES:].astype(np.float32)

        ratios, axes = find_directions(noise)
        energies = ((noise @ axes[:, _N_SLOW_FEATURES // 2 :]) ** 2).sum(axis=1)
        if len(energies) and (median := np.median(energies)) > 1e-6:
            weights = 1 / (1 + (energies / (_OUTLIER_RATIO * median)) ** 2)
            ratios, axes = find_directions(noise * np.sqrt(weights / weights.mean())[:, None])
        # A direction with a ratio of 1 contains only noise.
        gains = np.sqrt(np.maximum(1 - 1 / np.maximum(ratios, 1), 0.01))
        return rows @ (axes * gains.astype(np.float32))

    def make_clusters(self, labels: NDArray) -> Clusters:
        """Describe a labelling, with its labels renumbered consecutively."""
        labels = (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
        sizes, n_nodes = np.bincount(labels), len(labels)
        weights = (1 / sizes).astype(np.float32)[labels]
        averaging = sparse.csc_array((weights, labels, np.arange(n_nodes + 1)))
        means = (averaging @ self.smoothed_rows).astype(float)
        within = self.total_covariance - (means.T * sizes / n_nodes) @ means
        directions = compute_fisher_directions(means, _shrink_covariance(within, _SHRINKAGE))
        projection = directions[:, -_MAX_DIRECTIONS:]
        return Clusters(labels, sizes, averaging @ self.rows, projection, self.rows @ projection)

    def fit_models(self, clusters: Clusters) -> ClassModels:
        """Return the models of `clusters` as functions of all the unstandardised features."""
        origin = np.zeros(len(self.used), np.float32)
        projection = np.zeros((len(origin), clusters.projection.shape[1]), np.float32)
        origin[self.used] = self.origin
        projection[self.used] = clusters.projection / self.stds[:, None]
        return clusters.fit_models()._replace(origin=origin, projection=projection)
