"""Cross-validation folds for calibration, with near duplicates grouped."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import euclidean_distances

from .._utils import iter_groups
from ._samples import ClassSamples, rank_in_class

# Larger limits calibrate slightly better, and slow the fit.
_MAX_SAMPLES, _MAX_CLASSES, _MIN_SAMPLES_PER_CLASS = 500, 125, 15
# Sets up to this size get more folds, so that each fit keeps more samples.
_SMALL_SET_SIZE, _N_FOLDS_SMALL, _N_FOLDS_LARGE = 150, 5, 3
# A sample's k nearest neighbours are near duplicates if distance k / distance k + 1 is at most this.
_DUPLICATE_DISTANCE_RATIO, _MAX_DUPLICATES = 0.65, 16


def _group_near_duplicates(features: NDArray, targets: NDArray) -> NDArray:
    """Return, for each row, the index of the first row of its group."""
    groups = np.arange(len(targets))
    for _, members in iter_groups(targets):
        distances = euclidean_distances(features[members])
        nearest = np.sort(distances)[:, : _MAX_DUPLICATES + 1]
        radii = nearest[:, :-1] * (nearest[:, :-1] <= _DUPLICATE_DISTANCE_RATIO * nearest[:, 1:])
        is_duplicate = distances <= radii.max(axis=1, initial=0, keepdims=True)
        # The relation is not made transitive, which would merge a dense class into one group.
        for index, row in enumerate(members):
            if groups[row] == row:
                duplicates = members[index:][is_duplicate[index, index:]]
                groups[duplicates] = np.minimum(groups[duplicates], row)
    return groups


def make_calibration_folds(
    samples: ClassSamples, read_features: Callable[[NDArray], NDArray]
) -> tuple[ClassSamples, NDArray, NDArray]:
    """Return a subset with renumbered classes, their original indices, and each sample's fold.

    `read_features` maps row indices to standardized rows. A class with one group gets fold -1.
    """
    by_size = np.argsort(np.bincount(samples.targets), kind="stable")
    classes = np.unique(by_size[np.linspace(0, len(by_size) - 1, _MAX_CLASSES).round().astype(int)])
    subset = samples[np.isin(samples.targets, classes)]
    # Stratified sampling, with a minimum for rare classes.
    min_quota = min(_MAX_SAMPLES // len(classes), _MIN_SAMPLES_PER_CLASS)
    quotas = np.maximum(np.bincount(subset.targets) * _MAX_SAMPLES / len(subset), min_quota)
    subset = subset[rank_in_class(subset.targets) < quotas[subset.targets]]
    # Each class keeps its fraction of the total weight.
    targets = np.searchsorted(classes, subset.targets)
    totals = np.bincount(samples.targets, samples.weights)[subset.targets]
    weights = subset.weights * totals / np.bincount(targets, subset.weights)[targets]
    subset = ClassSamples(subset.rows, targets, weights * (subset.weights.sum() / weights.sum()))

    groups = _group_near_duplicates(read_features(subset.rows), targets)
    first_rows, groups = np.unique(groups, return_inverse=True)
    n_folds = _N_FOLDS_SMALL if len(subset) <= _SMALL_SET_SIZE else _N_FOLDS_LARGE
    folds = rank_in_class(targets[first_rows])[groups] % n_folds
    return subset, classes, np.where(np.bincount(targets[first_rows])[targets] > 1, folds, -1)
