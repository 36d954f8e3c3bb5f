"""The members of a `ScaleVotingClassifier`, and how each is fitted and scored."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import has_fit_parameter

from .._utils import register_storable
from ._columns import ColumnSelector
from ._samples import ClassSamples, LazyRows
from ._scores import predict_class_scores
from ._spline import SplineRegressionClassifier


@register_storable
class Voter(BaseEstimator):
    """An additional member of a `ScaleVotingClassifier`, fitted on a subset of the columns.

    Parameters
    ----------
    estimator : classifier
        Has `decision_function` or `predict_proba`.
    columns : str or ColumnSelector
        The columns to use. A string is a regular expression that is searched for in their names.
    weight : float, default=1.0
        The prior on its weight in the vote, which cross-validation then adjusts.
    same_scale : bool, default=False
        Whether an image's scales are concatenated into one sample, or are separate samples.
    judges : bool, default=False
        Whether `score_samples` uses this voter's distances instead of the main classifier's.
    """

    def __init__(
        self,
        estimator: Any,
        columns: ColumnSelector | str,
        *,
        weight: float = 1.0,
        same_scale: bool = False,
        judges: bool = False,
    ):
        self.estimator = estimator
        self.columns = columns
        self.weight = weight
        self.same_scale = same_scale
        self.judges = judges


def provides_distances(estimator: Any) -> bool:
    is_spline = type(estimator) is SplineRegressionClassifier
    return is_spline and estimator.kernel in ("linear", "manhattan")


def fit_member(
    estimator: Any,
    blocks: NDArray,
    table: NDArray,
    samples: ClassSamples,
    classes: NDArray,
    normalize: Callable[[NDArray, NDArray], NDArray],
) -> Any:
    """Fit on one row for each sample and block. `normalize` takes values and their column indices."""
    # Shuffled, so that a spline's landmarks come from every scale.
    order = np.random.default_rng(0).permutation(len(samples) * len(blocks))
    repeated, block_indices = samples[order // len(blocks)], order % len(blocks)

    def read_rows(indices: NDArray) -> NDArray:
        values = np.empty((len(indices), blocks.shape[1]), table.dtype)
        for block_index, columns in enumerate(blocks):
            mask = block_indices[indices] == block_index
            values[mask] = normalize(table[np.ix_(repeated.rows[indices[mask]], columns)], columns)
        return values

    rows = LazyRows(read_rows, len(repeated))
    if type(estimator) is SplineRegressionClassifier:
        return estimator._fit_voter(rows, repeated, classes, len(samples))
    is_weighted = (repeated.weights != 1).any() and has_fit_parameter(estimator, "sample_weight")
    fit_params = {"sample_weight": repeated.weights} if is_weighted else {}
    with warnings.catch_warnings():
        # A fold may have one sample per class, which scikit-learn mistakes for a regression target.
        warnings.filterwarnings("ignore", "The number of unique classes")
        return estimator.fit(rows[:], classes[repeated.targets], **fit_params)


def score_member(
    estimator: Any, blocks: NDArray, table: NDArray, sharpness: float, return_distances: bool
) -> tuple[NDArray, NDArray | None]:
    """Return the log-mean-exp of the class scores over `blocks`, and a spline's mean distances."""
    rows, distances = table.take(blocks, axis=1).reshape(-1, blocks.shape[1]), None
    if type(estimator) is SplineRegressionClassifier:
        # Skips input validation, which takes longer than scoring one image.
        scores, nearest = estimator._evaluate_splines(rows)
        if return_distances:
            # Each fit scales the features differently, so the unit is the centres' RMS norm.
            unit = float(estimator.center_squares_.mean()) ** 0.5 or 1
            distances = nearest.reshape(len(table), -1).mean(axis=1) / unit
    else:
        scores = predict_class_scores(estimator, rows)
    if len(blocks) > 1:
        by_scale = sharpness * scores.reshape(len(table), len(blocks), -1)
        scores = (np.logaddexp.reduce(by_scale, axis=1) - np.log(len(blocks))) / sharpness
    return scores, distances
