"""Agglomerative clustering of a sample of nodes, with Potts relabelling between the merges."""

import warnings
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances_argmin

from ..priors import compute_bounded_costs
from ._cluster_merging import select_merge
from ._cluster_space import Clusters, FeatureSpace

# A search starts from `_N_INITIAL` clusters, or from `_N_EXTRA` more than the requested number.
_N_INITIAL, _N_EXTRA = 18, 6
# A small sample starts from fewer, because any clusters of fewer nodes than this look distinct.
_MIN_NODES_PER_CLUSTER = 100
_N_KMEANS_NODES = 4000
# The number of preliminary searches, and the number of their merges between two relabellings.
_N_RESTARTS, _RESTART_RELABEL_INTERVAL = 3, 3
# Their stronger smoothing keeps an uneven texture together. The final search restores the detail.
_RESTART_STRENGTH = 1.85
# The final search starts from their first levels above these log odds, and redoes ambiguous merges.
_RESTART_THRESHOLD = -2.0
# Log odds are clipped to this before averaging, which limits the effect of a single search.
_MAX_SPLIT_LOG_ODDS = 6.0
# More searches run, up to `_MAX_RESTARTS`, while the best count leads the next by less than this in
# log odds summed over all searches. One search's log odds have a standard deviation of about 1.
_MIN_COUNT_MARGIN, _MAX_RESTARTS = 4.0, 8
# The minimum node count of an intersection of their clusters that starts a cluster.
_MIN_INTERSECTION_SIZE = 20
# The Potts weight is `_POTTS_WEIGHT` at the reference density of boundaries, and falls by a power of
# the density, within limits. This preserves small patches and removes noise from large regions.
_POTTS_WEIGHT, _REFERENCE_DENSITY, _DENSITY_POWER, _WEIGHT_LIMITS = 0.45, 0.065, 0.85, (0.225, 1.5)
# Unary costs saturate at these log odds.
_MAX_LOG_ODDS = 3.5


class _Level(NamedTuple):
    """One level of a hierarchy, with the log odds that the next merge increases the error."""

    n_clusters: int
    labels: NDArray
    log_odds: float


class ClusterSearch(NamedTuple):
    """Merges clusters until `min_clusters` remain."""

    space: FeatureSpace
    min_clusters: int
    strength: float

    def relabel(self, clusters: Clusters) -> Clusters:
        """Reassign the nodes with a Potts model, unless that leaves fewer than `min_clusters`."""
        if len(clusters.sizes) == 1:
            return clusters
        lattice = self.space.lattice
        density = lattice.measure_boundaries(clusters.labels).sum() / (4 * lattice.size)
        weight = _POTTS_WEIGHT * (_REFERENCE_DENSITY / (density + 0.005)) ** _DENSITY_POWER
        probabilities = clusters.fit_models().predict_proba(clusters.points)
        costs = compute_bounded_costs(probabilities, _MAX_LOG_ODDS)
        labels = lattice.solve_potts(costs, self.strength * np.clip(weight, *_WEIGHT_LIMITS))
        relabeled = self.space.make_clusters(labels)
        return relabeled if len(relabeled.sizes) >= self.min_clusters else clusters

    def build_hierarchy(self, labels: NDArray, relabel_interval: int) -> list[_Level]:
        """Return the levels from the initial `labels` down to `min_clusters`."""
        clusters, levels = self.relabel(self.space.make_clusters(labels)), []
        while (n_clusters := len(clusters.sizes)) > self.min_clusters:
            pair, log_odds = select_merge(self.space, clusters)
            levels.append(_Level(n_clusters, clusters.labels, log_odds))
            clusters = self.space.make_clusters(clusters.merge_labels(*pair))
            if len(levels) % relabel_interval == 0:
                clusters = self.relabel(clusters)
        return [*levels, _Level(n_clusters, clusters.labels, np.inf)]


def run_kmeans(points: NDArray, min_clusters: int, seed: int) -> NDArray:
    """Return the initial labels of a search."""
    subsample = points[:: len(points) // _N_KMEANS_NODES | 1]
    n_clusters = min(_count_initial_clusters(len(points), min_clusters), len(subsample))
    # A constant image has fewer distinct points than clusters.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return KMeans(n_clusters, n_init=1, random_state=seed).fit(subsample).predict(points)


def _count_initial_clusters(n_nodes: int, min_clusters: int) -> int:
    count = min(max(_N_INITIAL, min_clusters + _N_EXTRA), n_nodes // _MIN_NODES_PER_CLUSTER)
    return max(count, min_clusters)


def _intersect_labelings(labelings: list[NDArray], points: NDArray, min_clusters: int) -> NDArray:
    """Label the largest intersections of the clusters. Other nodes join the nearest centroid."""
    codes = np.ravel_multi_index(labelings, [labels.max() + 1 for labels in labelings])
    sizes = np.bincount(codes)
    count = max(np.sum(sizes >= _MIN_INTERSECTION_SIZE), min_clusters)
    count = min(count, _count_initial_clusters(len(points), min_clusters), np.count_nonzero(sizes))
    members = codes == np.argsort(-sizes, kind="stable")[:count, None]
    nearest = pairwise_distances_argmin(points, [points[mask].mean(axis=0) for mask in members])
    return np.where(members.any(axis=0), members.argmax(axis=0), nearest)


def _select_cluster_count(hierarchies: list[list[_Level]]) -> tuple[int, float]:
    """Return the count whose splits have the largest sum of log odds, and its lead over the next."""
    # A count that a search skipped, because relabelling removed a cluster, gets the minimum.
    log_odds = np.full((len(hierarchies), _N_INITIAL + 1), -_MAX_SPLIT_LOG_ODDS)
    for row, levels in zip(log_odds, hierarchies, strict=True):
        row[[level.n_clusters for level in levels]] = [level.log_odds for level in levels]
    totals = log_odds.clip(-_MAX_SPLIT_LOG_ODDS, _MAX_SPLIT_LOG_ODDS).sum(axis=0)[1:].cumsum()
    return 1 + int(totals.argmax()), np.ptp(np.sort(totals)[-2:])


def _estimate_cluster_count(hierarchies: list[list[_Level]], extra: Iterator[list[_Level]]) -> int:
    """Select the count, adding the `extra` hierarchies one at a time while it is ambiguous."""
    count, margin = _select_cluster_count(hierarchies)
    if margin < _MIN_COUNT_MARGIN and (levels := next(extra, None)):
        return _estimate_cluster_count([*hierarchies, levels], extra)
    return count


def find_clusters(space: FeatureSpace, n_clusters: int | None, strength: float) -> Clusters:
    """Cluster the nodes into `n_clusters` textures, or estimate their number if it is None."""
    min_clusters, points = n_clusters or 1, space.compute_slow_features()
    search = ClusterSearch(space, min_clusters, _RESTART_STRENGTH * strength)
    restarts = (
        search.build_hierarchy(run_kmeans(points, min_clusters, seed), _RESTART_RELABEL_INTERVAL)
        for seed in range(_MAX_RESTARTS)
    )
    hierarchies = list(islice(restarts, _N_RESTARTS))
    # A wrong merge is never undone, but it rarely occurs in every restart.
    labelings = [
        next(level.labels for level in levels if level.log_odds > _RESTART_THRESHOLD)
        for levels in hierarchies
    ]
    labels = _intersect_labelings(labelings, points, min_clusters)
    levels = search._replace(strength=strength).build_hierarchy(labels, relabel_interval=1)
    count = n_clusters or _estimate_cluster_count([*hierarchies, levels], restarts)
    return space.make_clusters(next(level.labels for level in levels if level.n_clusters <= count))
