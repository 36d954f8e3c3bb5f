"""Regression by a smoothing spline."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import validate_data

from .._utils import register_storable
from ..stats import compute_emphasis_weights
from ._samples import FLOAT_DTYPES, LazyRows, merge_duplicates
from ._spline_base import BaseSpline


@register_storable
class SplineRegressor(MultiOutputMixin, RegressorMixin, BaseSpline):
    """Fit a smoothing spline to one or more targets, on standardized features.

    Parameters
    ----------
    kernel, smoothing, n_landmarks, random_state
        As in `SplineRegressionClassifier`.
    emphasis : float, default=0.0
        From 0 to 4. Each feature is weighted by the ratio of its std to the std of its residuals
        after linear regression on the targets, to this power.

    Attributes
    ----------
    kernel_, smoothing_, mean_, scale_, centers_, dual_coef_, polynomial_coef_, n_features_in_
        As in `SplineRegressionClassifier`, with a column for each target.
    target_shape_ : tuple
        The shape of one sample's target.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.linspace(0, 6, 50)[:, None]
    >>> SplineRegressor().fit(x, np.sin(x[:, 0])).predict([[np.pi / 2]]).round(2)
    array([1.])
    """

    def __init__(
        self,
        *,
        kernel: str = "auto",
        smoothing: float | str = "auto",
        emphasis: float = 0.0,
        n_landmarks: int | str = "auto",
        random_state: int | np.random.RandomState | None = 0,
    ):
        self.kernel, self.smoothing, self.emphasis = kernel, smoothing, emphasis
        self.n_landmarks, self.random_state = n_landmarks, random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the spline.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 is equivalent to repeating the sample.

        Returns
        -------
        self
        """
        self._check_parameters()
        table, values = validate_data(
            self, X, y, dtype=FLOAT_DTYPES, multi_output=True, y_numeric=True
        )
        self.target_shape_, targets = values.shape[1:], values.reshape(len(table), -1).astype(float)
        order, weights = merge_duplicates(table, targets, sample_weight, self.random_state)
        if len(order) < 2:
            raise ValueError("Got 1 sample that is distinct and has weight, but 2 are required.")
        rows, labels = LazyRows(lambda i: table[order[i]], len(order)), np.zeros_like(order)
        # Standardized targets contribute equally to the choice of smoothing.
        fractions = weights / weights.sum()
        target_mean = fractions @ targets[order]
        target_std = np.sqrt(fractions @ (targets[order] - target_mean) ** 2)
        targets = (targets[order] - target_mean) / np.where(target_std > 0, target_std, 1)
        subset = self._select_metric_rows(rows, labels)
        points = self._fit_standardization(rows[subset], weights[subset])
        if self.emphasis and (varies := np.isfinite(self.scale_)).any():
            sqrt_weights = np.sqrt(weights[subset] / weights[subset].sum())[:, None]
            design, points = sqrt_weights * targets[subset], sqrt_weights * points[:, varies]
            residuals = points - design @ np.linalg.lstsq(design, points)[0]
            residual_variance = np.sum(residuals**2, axis=0)
            dof = max(len(order) - targets.shape[1] - 1, 0)
            self.scale_[varies] /= compute_emphasis_weights(residual_variance, dof, self.emphasis)
        self._solve_splines(rows, targets, weights, labels, self.smoothing, 0)
        self.dual_coef_ *= target_std
        self.polynomial_coef_ *= target_std
        self.polynomial_coef_[0] += target_mean
        return self

    def predict(self, X: ArrayLike) -> NDArray:
        """Evaluate the spline.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
        """
        return self._evaluate_splines(self._validate_table(X))[0].reshape(-1, *self.target_shape_)
