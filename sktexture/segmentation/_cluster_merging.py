"""Linear models that select the next two clusters to merge, and decide when to stop.

Two clusters of one texture differ mainly at coarse scales, change gradually and have a long common
boundary. Two textures also differ at the finest scale, and change abruptly along a short boundary.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ._cluster_space import Clusters, FeatureSpace


class PairFeatures(NamedTuple):
    """The features of each pair of clusters. Separations and distances are log squared values."""

    # The difference of the means over the summed variances of blurred nodes along it.
    separation: Any
    # The Mahalanobis distance of the means: in all columns, in those of the finest scale and the
    # levels, and in those that are invariant to rotation and brightness.
    distance: Any
    fine_distance: Any
    invariant_distance: Any
    # The Mahalanobis norm of the mean difference across their common boundary: in all columns, in
    # the fine ones, and in the levels.
    step: Any
    fine_step: Any
    level_step: Any
    # The log of half the harmonic mean of their node counts, up to `_MAX_SIZE`.
    size: Any
    # Their common boundary, relative to the longer perimeter and to the square root of their size.
    boundary_fraction: Any
    boundary_length: Any
    # The log of the smaller fraction of nodes that are far from any boundary.
    interior: Any
    # The log of the mean absolute difference of the means, in the invariant columns' own units. In a
    # very regular pattern the variances are small, so the distances alone exaggerate a slight drift.
    contrast: Any


# examples/benchmarks/fit_cluster_merging.py fits and prints these three constants.
_RANK_WEIGHTS = PairFeatures(
    separation=2.81,
    distance=-11.44,
    fine_distance=8.08,
    invariant_distance=3.88,
    step=-3.43,
    fine_step=1.72,
    level_step=0.3,
    size=5.86,
    boundary_fraction=6.04,
    boundary_length=-9.52,
    interior=1.49,
    contrast=0.0,
)
_SPLIT_WEIGHTS = PairFeatures(
    separation=2.97,
    distance=-4.51,
    fine_distance=1.39,
    invariant_distance=0.96,
    step=-5.21,
    fine_step=5.61,
    level_step=-0.5,
    size=2.99,
    boundary_fraction=-4.93,
    boundary_length=-2.97,
    interior=1.8,
    contrast=1.22,
)
_SPLIT_INTERCEPT = -2.35

# Sizes are rescaled to at most this many nodes, so that a large sample does not force a split.
_MAX_NODES = 2**14
# Above this size, more nodes are no evidence of two textures, because focus and lighting drift.
_MAX_SIZE = 650
# A node's interior weight is exp(-_INTERIOR_DECAY * local density of boundary nodes).
_INTERIOR_DECAY = 12
# The step across a boundary is shrunk towards the difference of the means, by this many samples.
_STEP_PRIOR_COUNT = 10


def _compute_interior_fractions(space: FeatureSpace, clusters: Clusters) -> NDArray:
    lattice = space.lattice
    first, second = clusters.labels[lattice.neighbors]
    is_boundary = np.zeros(lattice.size, np.float32)
    is_boundary[lattice.neighbors[:, first != second]] = 1
    weights = np.exp(-_INTERIOR_DECAY * lattice.blur(lattice.blur(is_boundary)))
    return np.bincount(clusters.labels, weights) / clusters.sizes


def _compute_boundary_steps(space: FeatureSpace, clusters: Clusters) -> NDArray:
    """Return the mean feature difference across the boundary of each pair of clusters."""
    n, labels = len(clusters.sizes), clusters.labels[space.boundary_pairs]
    nodes = space.boundary_pairs[:, labels[0] != labels[1]]
    sides, opposite_sides = clusters.labels[nodes].ravel(), clusters.labels[nodes[::-1]].ravel()
    entries = np.ones(nodes.size, np.float32), (sides * n + opposite_sides, nodes.ravel())
    selection = sparse.csr_array(entries, shape=(n * n, space.lattice.size))
    sums = (selection @ space.smoothed_rows).reshape(n, n, -1)
    counts = selection.sum(axis=1).reshape(n, n, 1)
    means = (sums + _STEP_PRIOR_COUNT * clusters.means[:, None]) / (counts + _STEP_PRIOR_COUNT)
    return (means - means.swapaxes(0, 1))[np.triu_indices(n, 1)]


def compute_pair_features(space: FeatureSpace, clusters: Clusters) -> PairFeatures:
    """Return the features of all pairs, in the order of `numpy.triu_indices`."""
    pairs = first, second = np.triu_indices(len(clusters.sizes), 1)
    differences = clusters.means[first] - clusters.means[second]
    axes = differences @ clusters.projection
    squared_norms = (axes**2).sum(axis=1) + 1e-9
    covariances = clusters.compute_covariances(space.lattice.blur(clusters.points))
    variances = np.einsum("pi,pij,pj->p", axes, covariances[first] + covariances[second], axes)
    steps = _compute_boundary_steps(space, clusters)
    size = 1 / (1 / clusters.sizes[first] + 1 / clusters.sizes[second])
    size_scale = min(_MAX_NODES / space.lattice.size, 1)
    boundaries = space.lattice.measure_boundaries(clusters.labels)
    perimeters, interiors = boundaries.sum(axis=1) + 1, _compute_interior_fractions(space, clusters)
    return PairFeatures(
        separation=np.log(squared_norms / (variances / squared_norms + 2e-3) + 1e-3),
        distance=space.compute_log_distances(differences, "all"),
        fine_distance=space.compute_log_distances(differences, "fine"),
        invariant_distance=space.compute_log_distances(differences, "invariant"),
        step=space.compute_log_distances(steps, "all"),
        fine_step=space.compute_log_distances(steps, "fine"),
        level_step=space.compute_log_distances(steps, "level"),
        size=np.log(np.minimum(size * size_scale, _MAX_SIZE)),
        boundary_fraction=boundaries[pairs] / np.maximum(perimeters[first], perimeters[second]),
        boundary_length=np.log1p(boundaries[pairs] * np.sqrt(size_scale / size)),
        interior=np.log(np.minimum(interiors[first], interiors[second]) + 0.02),
        contrast=space.compute_log_contrasts(differences),
    )


def select_merge(space: FeatureSpace, clusters: Clusters) -> tuple[NDArray, float]:
    """Return the best pair to merge, and the log odds that merging it increases the error."""
    features = np.array(compute_pair_features(space, clusters))
    index = np.dot(_RANK_WEIGHTS, features).argmin()
    pair = np.transpose(np.triu_indices(len(clusters.sizes), 1))[index]
    return pair, np.dot(_SPLIT_WEIGHTS, features[:, index]) + _SPLIT_INTERCEPT
