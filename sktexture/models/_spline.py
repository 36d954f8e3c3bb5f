"""Classification by spline regression on class indicators."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse, special
from sklearn.base import clone
from sklearn.utils.validation import validate_data

from .._utils import check_choice, check_number, register_storable
from ..stats import compute_class_residuals, compute_emphasis_weights
from ._calibration import DEFAULT_TEMPERATURE, fit_calibration
from ._samples import FLOAT_DTYPES, ClassSamples, LazyRows, make_class_samples, rank_in_class
from ._scores import ArgmaxClassifierMixin, to_decision_values
from ._spline_base import MAX_LOO_ROWS, BaseSpline
from ._whitening import fit_whitening_axes

# The whitening rank with `compact`. Further axes have little effect, and each is as large as a centre.
_COMPACT_AXES = 64


def _round_to_float16(values: NDArray) -> NDArray:
    """Return float32 values that float16 represents exactly, so that storage is lossless."""
    limit = np.finfo(np.float16).max
    return np.clip(values, -limit, limit).astype(np.float16).astype(np.float32)


def _cast_state(state: dict[str, Any], source: type, target: type) -> dict[str, Any]:
    names = (n for n in ("centers_", "whitening_axes_") if n in state and state[n].dtype == source)
    return state | {name: state[name].astype(target) for name in names}


@register_storable
class SplineRegressionClassifier(ArgmaxClassifierMixin, BaseSpline):
    """Fit a smoothing spline to each class's indicator, and predict the argmax.

    Features are standardized first. Targets are +1 for a sample's class and -1 for the others.

    Parameters
    ----------
    kernel : {"auto", "linear", "manhattan", "thin_plate"}, default="auto"
        "thin_plate" is ``r**2 log(r)`` plus an unpenalized affine term, so it needs many more samples
        than features. "linear" is ``-r`` plus a constant, and suits any sample count. "manhattan" is
        the same with the L1 distance, which is less sensitive to one outlying feature. "auto" selects
        the thin plate from 20 centres per feature, and "linear" otherwise.
    smoothing : float or "auto", default="auto"
        The positive weight of the roughness penalty, as in `scipy.interpolate.RBFInterpolator` on
        the standardized features. "auto" minimizes the leave-one-out squared error.
    emphasis : float, default=0.0
        From 0 to 4. Each feature is weighted by the ratio of its total to its within-class std, to
        this power, so that many uninformative features do not dominate the distance.
    whitening : float, default=0.0
        From 0 to 0.999. Distances are Mahalanobis distances for a mixture of the identity and, with
        this weight, the within-class covariance.
    n_landmarks : int or "auto", default="auto"
        The maximum number of centres, which are a class-balanced subset of the samples. All samples
        enter the loss. "auto" uses every sample up to 4,000 samples, and 1,000 centres beyond.
    class_weight : dict or "balanced", optional
        A factor on the weights of each class's samples. "balanced" gives the classes equal totals.
    compact : bool, default=False
        Whiten at most 64 directions, compute in float32, and store the centres as float16, which
        makes the model about six times smaller.
    random_state : int, RandomState or None, default=0
        Seeds the choice of landmarks, and of the 500 samples on which larger sets are validated.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    kernel_ : str
    smoothing_ : float
    mean_, scale_ : ndarray of shape (n_features,)
        The standardization, with emphasis. A constant feature has infinite scale and is ignored.
    whitening_axes_ : ndarray of shape (n_axes, n_features)
        Whitening subtracts ``x @ whitening_axes_.T @ whitening_axes_`` from a standardized row.
    centers_ : ndarray of shape (n_centers, n_features)
        The spline's centres, standardized and whitened.
    dual_coef_ : ndarray of shape (n_centers, n_classes)
        The coefficient of each centre.
    polynomial_coef_ : ndarray of shape (1, n_classes) or (1 + n_features, n_classes)
        The intercept, then the thin plate's linear coefficients.
    offsets_ : ndarray of shape (n_classes,)
        Added to the spline values, to account for class and sample weights.
    temperature_ : float
        The softmax temperature, fitted on held-out scores.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Defined only if `X` has column names.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sktexture import SplineRegressionClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> SplineRegressionClassifier().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.95
    True
    """

    def __init__(
        self,
        *,
        kernel: str = "auto",
        smoothing: float | str = "auto",
        emphasis: float = 0.0,
        whitening: float = 0.0,
        n_landmarks: int | str = "auto",
        class_weight: dict | str | None = None,
        compact: bool = False,
        random_state: int | np.random.RandomState | None = 0,
    ):
        self.kernel = kernel
        self.smoothing = smoothing
        self.emphasis = emphasis
        self.whitening = whitening
        self.n_landmarks = n_landmarks
        self.class_weight = class_weight
        self.compact = compact
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the splines and calibrate their probabilities.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            Labels of at least two classes.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 is equivalent to repeating the sample.

        Returns
        -------
        self
        """
        self._check_parameters()
        table, labels = validate_data(self, X, y, dtype=FLOAT_DTYPES)
        self.classes_, samples = make_class_samples(
            table, labels, sample_weight, self.class_weight, self.random_state
        )
        # The metric is fitted on all labels, which biases leave-one-out scores unless rows are many.
        if (self.emphasis or self.whitening) and len(samples) < 10 * table.shape[1]:
            self._fit_samples(table, samples, 0)
            scores, is_held_out = self._score_holdout_split(table, samples)
        else:
            scores = self._fit_samples(table, samples, MAX_LOO_ROWS)
            is_scored = np.arange(len(samples)) >= len(samples) - len(scores)
            # The only sample of a class is always misclassified when it is left out.
            is_held_out = is_scored & (np.bincount(samples.targets)[samples.targets] > 1)
            scores = scores[is_held_out[is_scored]]
        calibration = fit_calibration(scores[None], np.ones(1), samples, is_held_out, samples)
        _, self.offsets_, self.temperature_ = calibration
        return self

    def decision_function(self, X: ArrayLike) -> NDArray:
        """Evaluate the splines, which are near +1 for a sample's class and -1 for the others.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            With two classes, half the difference of the scores, of shape (n_samples,).
        """
        return to_decision_values(self._compute_scores(X))

    def predict_proba(self, X: ArrayLike) -> NDArray:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Probabilities, in the order of `classes_`.
        """
        return special.softmax(self._compute_scores(X) / self.temperature_, axis=1)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("whitening", self.whitening, 0, 0.999)
        check_choice("compact", self.compact, (True, False))

    def _compute_scores(self, X: ArrayLike) -> NDArray:
        return self._evaluate_splines(self._validate_table(X))[0] + self.offsets_

    def _fit_samples(self, table: NDArray, samples: ClassSamples, n_loo: int) -> NDArray:
        rows = LazyRows(lambda index: table[samples.rows[index]], len(samples))
        return self._fit_splines(rows, samples.targets, samples.weights, len(samples), n_loo)

    def _fit_voter(
        self, rows: LazyRows, samples: ClassSamples, classes: NDArray, n_images: int
    ) -> Self:
        """Fit inside a `ScaleVotingClassifier`, which validates and calibrates for its members."""
        self._check_parameters()
        if self.class_weight is not None:
            raise ValueError("Set class_weight on the ScaleVotingClassifier, not on its splines.")
        self._fit_splines(rows, samples.targets, samples.weights, n_images, 0)
        self.classes_, self.n_features_in_ = classes, len(self.mean_)
        self.offsets_, self.temperature_ = np.zeros(len(classes)), DEFAULT_TEMPERATURE
        return self

    def _fit_splines(
        self, rows: LazyRows, labels: NDArray, weights: NDArray, n_independent: int, n_loo: int
    ) -> NDArray:
        """Fit without calibration, and return the leave-one-out values of the last `n_loo` rows.

        The rows are shuffled, and come from `n_independent` samples.
        """
        n_classes, subset = labels.max() + 1, self._select_metric_rows(rows, labels)
        self._fit_metric(rows[subset], labels[subset], weights[subset], n_independent - n_classes)
        # Targets of 0 and 2 are sparse; the intercept then shifts them to -1 and 1.
        targets = sparse.csr_array((np.full(len(labels), 2.0), (np.arange(len(labels)), labels)))
        # With one sample per class, the leave-one-out error would select a flat spline.
        smoothing = 1e-3 if self.smoothing == "auto" and len(rows) == n_classes else self.smoothing
        loo_values = self._solve_splines(rows, targets, weights, labels, smoothing, n_loo)
        self.polynomial_coef_[0] -= 1
        self.dual_coef_ = self.dual_coef_.astype(self.centers_.dtype, copy=False)
        return loo_values - 1

    def _fit_metric(self, rows: NDArray, labels: NDArray, weights: NDArray, dof: int) -> None:
        points = self._fit_standardization(rows, weights, np.float32 if self.compact else float)
        if not (self.emphasis or self.whitening):
            return
        residuals = compute_class_residuals(points, labels, weights)[0]
        residuals *= np.sqrt(weights / weights.sum())[:, None]
        if self.emphasis and (varies := np.isfinite(self.scale_)).any():
            within = np.einsum("ij,ij->j", residuals, residuals)[varies]
            gains = compute_emphasis_weights(within, dof, self.emphasis)
            residuals[:, varies] *= gains
            self.scale_[varies] /= gains
        if self.whitening:
            max_axes = _COMPACT_AXES if self.compact else 0
            axes = fit_whitening_axes(residuals, self.whitening, max_axes)
            self.whitening_axes_ = _round_to_float16(axes) if self.compact else axes

    def _make_centers(self, rows: NDArray) -> NDArray:
        centers = self._transform_rows(rows)
        return _round_to_float16(centers) if self.compact else centers

    def _score_holdout_split(
        self, table: NDArray, samples: ClassSamples
    ) -> tuple[NDArray, NDArray]:
        """Refit without every fourth sample of each class, and return their scores and a mask."""
        is_held_out = rank_in_class(samples.targets) % 4 == 1
        if not is_held_out.any():
            return np.empty(0), is_held_out
        is_singular = self.kernel_ == "thin_plate" and np.sum(~is_held_out) <= table.shape[1] + 1
        kernel = "linear" if is_singular else self.kernel_
        model = clone(self).set_params(kernel=kernel, smoothing=self.smoothing_)
        model._fit_samples(table, samples[~is_held_out], 0)
        return model._evaluate_splines(table[samples.rows[is_held_out]])[0], is_held_out

    def __getstate__(self) -> dict[str, Any]:
        return _cast_state(super().__getstate__(), np.float32, np.float16)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(_cast_state(state, np.float16, np.float32))
