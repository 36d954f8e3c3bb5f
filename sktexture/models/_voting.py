"""An ensemble classifier that pools class scores over the scales of an image."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils import check_choice, check_number, register_storable
from ..metadata import FeatureMetadata, FeatureTable, get_feature_metadata
from ._calibration import fit_calibration, fit_distance_thresholds
from ._columns import ColumnSelector, find_scale_blocks, select_columns
from ._folds import make_calibration_folds
from ._samples import FLOAT_DTYPES, ClassSamples, iter_row_batches, make_class_samples
from ._scores import ArgmaxClassifierMixin, to_decision_values
from ._standardization import KNEE, compress_z_scores, fit_standardization
from ._voters import Voter, fit_member, provides_distances, score_member

# Keeps the argmax of the probabilities equal to the prediction for extreme outliers.
_MIN_LOGIT_GAIN = 1e-3


@register_storable
@dataclass(frozen=True)
class VoteTuning:
    """The constants that a fitted `ScaleVotingClassifier` stores."""

    # Of the log-mean-exp over scales, which tends to the mean near 0 and to the maximum when large.
    sharpness: float = 2.5
    knee: float = KNEE
    # Where `score_samples` is below the cutoff, logits are multiplied by (score / cutoff) ** power.
    # Larger values also lower the confidence on atypical images of the training classes.
    outlier_cutoff: float = 0.8
    outlier_power: float = 6.0


def _supports_score_samples(vote: ScaleVotingClassifier) -> bool:
    estimators = [vote.estimator, *(voter.estimator for voter in vote.voters if voter.judges)]
    return all(map(provides_distances, estimators))


@register_storable
class ScaleVotingClassifier(ArgmaxClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Train one classifier on every scale of every image, and pool its scores over the scales.

    Halving the magnification shifts a texture's features by one octave. Treating each scale as a
    sample therefore generalizes to unseen magnifications, and multiplies the training set.

    The feature metadata of `JointFeatures` gives each column's scale; a column without one is
    appended to every scale. A scikit-learn transformer before this step drops the metadata, and `fit`
    warns, unless the pipeline has ``set_output(transform="pandas")``.

    Cross-validation within `fit` adjusts the voters' weights and calibrates the probabilities.
    Duplicate images are merged into weights, and near duplicates are assigned to the same fold.

    Parameters
    ----------
    estimator : classifier
        Has `decision_function` or `predict_proba`. Scores are pooled by a log-mean-exp.
    n_scales : int, optional
        For a table without metadata: the number of equal-width blocks, finest first, each starting
        with a column that holds its scale. 1 uses all columns as one block. If neither this nor the
        metadata gives a layout, `fit` warns and uses 1.
    same_scale : float, default=1.0
        The weight of a clone of `estimator` that is fitted on the concatenated scales, and so is not
        scale invariant. Increase it if the magnification is fixed; 0 omits the clone.
    columns : str or ColumnSelector, optional
        The columns for `estimator`; all by default. A string is a regular expression for their names.
    voters : sequence of Voter, default=()
        Additional classifiers on column subsets. A voter that matches no column is omitted.
    normalize : bool, default=False
        Centre each column, divide each feature by its std over all scales, and compress large values,
        before every classifier.
    class_weight : dict or "balanced", optional
        A factor on the weights of each class's images. "balanced" gives the classes equal total
        weight, so that probabilities assume a uniform class prior.

    Attributes
    ----------
    estimators_ : list of classifiers
        The per-scale `estimator`, then its `same_scale` clone if any, then those of `voters`.
    columns_ : list of ndarray of shape (n_samples_per_image, n_columns)
        The column indices of each estimator's samples.
    weights_ : ndarray of shape (n_estimators,)
    offsets_ : ndarray of shape (n_classes,)
        Added to the scores, to account for class and sample weights.
    n_scales_ : int
    blocks_ : ndarray of shape (n_scales, n_columns)
        The column indices of each scale.
    judge_ : int
        The index of the estimator whose distances `score_samples` uses.
    reach_ : ndarray of shape (n_classes,)
        Each class's 95th percentile of the held-out distance to the nearest training image.
    limits_ : ndarray of shape (2, n_features)
        Features are clipped to three times their training range, so that a nearly constant feature
        cannot dominate.
    classes_ : ndarray of shape (n_classes,)
    temperature_ : float
        The softmax temperature, fitted on held-out images.
    n_features_in_ : int

    Examples
    --------
    >>> from sktexture import SplineRegressionClassifier
    >>> table = [[1, 0.1, 2, 0.2], [1, 0.8, 2, 0.9]]  # Scale 1, its feature, scale 2, its feature.
    >>> vote = ScaleVotingClassifier(SplineRegressionClassifier(), n_scales=2)
    >>> vote.fit(table, ["a", "b"]).blocks_.tolist()
    [[1], [3]]
    """

    def __init__(
        self,
        estimator: Any,
        *,
        n_scales: int | None = None,
        same_scale: float = 1.0,
        columns: ColumnSelector | str | None = None,
        voters: Sequence[Voter] = (),
        normalize: bool = False,
        class_weight: dict | str | None = None,
    ):
        self.estimator = estimator
        self.n_scales = n_scales
        self.same_scale = same_scale
        self.columns = columns
        self.voters = voters
        self.normalize = normalize
        self.class_weight = class_weight

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the classifier and calibrate the vote.

        Parameters
        ----------
        X : array-like of shape (n_images, n_scales * (1 + n_features))
        y : array-like of shape (n_images,)
        sample_weight : array-like of shape (n_images,), optional
            A weight of 2 is equivalent to repeating the image. If a classifier does not accept
            weights, they affect only the calibration.

        Returns
        -------
        self
        """
        check_number("same_scale", self.same_scale, 0, 1000)
        check_choice("normalize", self.normalize, (True, False))
        table, labels = validate_data(self, X, y, dtype=FLOAT_DTYPES)
        self.classes_, samples = make_class_samples(
            table, labels, sample_weight, self.class_weight, 0
        )
        metadata = get_feature_metadata(X)
        self.blocks_ = find_scale_blocks(metadata, self.n_scales, required=True)
        self.n_scales_, self.tuning_ = len(self.blocks_), VoteTuning()
        self.limits_, self.mean_, self.scale_ = fit_standardization(
            table, samples.rows, samples.weights, self.blocks_
        )
        estimators, prior_weights = self._select_members(metadata)
        self._calibrate_scores(estimators, table, samples, np.array(prior_weights))
        self.estimators_ = self._fit_clones(estimators, table, samples, self.classes_)
        return self

    def decision_function(self, X: ArrayLike) -> NDArray:
        """Compute the weighted sum of the estimators' class scores.

        Parameters
        ----------
        X : array-like of shape (n_images, n_features)

        Returns
        -------
        ndarray of shape (n_images, n_classes)
            With two classes, half the difference of the scores, of shape (n_images,).
        """
        return to_decision_values(self._compute_scores(X))

    def predict_proba(self, X: ArrayLike) -> NDArray:
        """Predict class probabilities, which tend to uniform as `score_samples` falls below 0.8.

        Parameters
        ----------
        X : array-like of shape (n_images, n_features)

        Returns
        -------
        ndarray of shape (n_images, n_classes)
        """
        scores, inlier_scores = self._evaluate_ensemble(X)
        cutoff, power = self.tuning_.outlier_cutoff, self.tuning_.outlier_power
        gains = np.minimum(inlier_scores / cutoff, 1) ** power / self.temperature_
        return special.softmax(scores * np.maximum(gains, _MIN_LOGIT_GAIN)[:, None], axis=1)

    @available_if(_supports_score_samples)
    def score_samples(self, X: ArrayLike) -> NDArray:
        """Compute an inlier score; lower values mean less similar to the training images.

        The score is the predicted class's `reach_` over the distance to the nearest training image.
        About 5% of new images of the training classes score below 1, and far fewer below 0.8. It
        requires a spline with the linear or Manhattan kernel, and is infinite if no class had two
        images.

        Parameters
        ----------
        X : array-like of shape (n_images, n_features)

        Returns
        -------
        ndarray of shape (n_images,)
        """
        return self._evaluate_ensemble(X)[1]

    def _select_members(self, metadata: FeatureMetadata) -> tuple[list[Any], list[float]]:
        """Set `columns_` and `judge_`, and return the unfitted estimators and their prior weights."""
        blocks = select_columns(self.blocks_, metadata, self.columns, required=True)
        members, self.judge_ = [(self.estimator, blocks, 1.0)], 0
        if self.same_scale and self.n_scales_ > 1:
            members.append((self.estimator, np.unique(blocks)[None], self.same_scale))
        for voter in self.voters:
            blocks = select_columns(self.blocks_, metadata, voter.columns, required=False)
            if check_number("weight", voter.weight, 0, 1000) and blocks.size:
                self.judge_ = len(members) if voter.judges else self.judge_
                blocks = np.unique(blocks)[None] if voter.same_scale else blocks
                members.append((voter.estimator, blocks, voter.weight))
        estimators, self.columns_, weights = map(list, zip(*members, strict=True))
        return estimators, weights

    def _compress_values(self, values: NDArray, columns: Any = slice(None)) -> NDArray:
        mean, std = self.mean_[columns], self.scale_[columns]
        return compress_z_scores(values, mean, std, self.tuning_.knee)

    def _prepare_values(self, values: NDArray, columns: Any = slice(None)) -> NDArray:
        return self._compress_values(values, columns) if self.normalize else values

    def _fit_clones(
        self, estimators: list[Any], table: NDArray, samples: ClassSamples, classes: NDArray
    ) -> list[Any]:
        pairs = zip(map(clone, estimators), self.columns_, strict=True)
        return [fit_member(*pair, table, samples, classes, self._prepare_values) for pair in pairs]

    def _calibrate_scores(
        self, estimators: list[Any], table: NDArray, samples: ClassSamples, prior_weights: NDArray
    ) -> None:
        subset, classes, folds = make_calibration_folds(
            samples, lambda i: self._compress_values(table[i])
        )
        scores = np.empty((len(estimators), len(subset), len(classes)))
        distances = np.empty(len(subset))
        for fold in range(folds.max() + 1):
            test = folds == fold
            fitted = self._fit_clones(estimators, table, subset[~test], self.classes_[classes])
            scores[:, test], distances[test] = self._score_members(fitted, table[subset.rows[test]])
        is_held_out = folds >= 0
        self.weights_, self.offsets_, self.temperature_ = fit_calibration(
            scores[:, is_held_out], prior_weights, subset, is_held_out, samples
        )
        self.reach_ = np.full(len(self.classes_), np.inf)
        if is_held_out.any() and _supports_score_samples(self):
            targets = classes[subset.targets[is_held_out]]
            self.reach_ = fit_distance_thresholds(
                distances[is_held_out], targets, len(self.classes_)
            )

    def _score_members(self, estimators: list[Any], table: NDArray) -> tuple[NDArray, NDArray]:
        """Return each estimator's class scores, and the distances of estimator `judge_`."""
        table = self._prepare_values(np.clip(table, *self.limits_))
        results = [
            score_member(estimator, blocks, table, self.tuning_.sharpness, index == self.judge_)
            for index, (estimator, blocks) in enumerate(zip(estimators, self.columns_, strict=True))
        ]
        scores, distances = np.array([s for s, _ in results]), results[self.judge_][1]
        return scores, np.ones(len(table)) if distances is None else distances

    def _validate_table(self, X: Any) -> NDArray:
        check_is_fitted(self)
        # `validate_data` would take a tenth of the time to classify one image.
        is_table = isinstance(X, FeatureTable) and not hasattr(self, "feature_names_in_")
        is_table = is_table and X.dtype in FLOAT_DTYPES and X.shape[1:] == (self.n_features_in_,)
        if is_table and X.size and np.isfinite(X.sum()):
            return np.asarray(X)
        return validate_data(self, X, dtype=FLOAT_DTYPES, reset=False)

    def _evaluate_ensemble(self, X: ArrayLike) -> tuple[NDArray, NDArray]:
        """Return the class scores and the inlier scores."""
        table = self._validate_table(X)
        scores, distances = np.empty((len(table), len(self.classes_))), np.empty(len(table))
        for rows in iter_row_batches(*table.shape):
            member_scores, distances[rows] = self._score_members(self.estimators_, table[rows])
            scores[rows] = np.einsum("i,ijk->jk", self.weights_, member_scores) + self.offsets_
        return scores, self.reach_[scores.argmax(axis=1)] / np.maximum(distances, 1e-15)

    def _compute_scores(self, X: ArrayLike) -> NDArray:
        return self._evaluate_ensemble(X)[0]
