"""The base class of the spline classifier and regressor."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils import check_choice, check_number
from ._samples import FLOAT_DTYPES, LazyRows, iter_row_batches, select_balanced
from ._spline_solver import (
    compute_squared_norms,
    evaluate_spline,
    fit_exact,
    fit_landmarks,
    to_dense,
)
from ._whitening import apply_whitening

# The number of leave-one-out values on which smoothing and calibration are fitted.
MAX_LOO_ROWS = 500
_KERNELS = ("auto", "linear", "manhattan", "thin_plate")
_MAX_EXACT_ROWS, _DEFAULT_LANDMARKS, _MAX_LANDMARKS = 4000, 1000, 20_000
# The metric is fitted on at most this many table entries, but on at least this many rows.
_MAX_METRIC_ENTRIES, _MIN_METRIC_ROWS = 2**22, 2000


class BaseSpline(BaseEstimator):
    """Fits and evaluates smoothing splines on standardized, optionally whitened, features."""

    kernel: str
    smoothing: float | str
    emphasis: float
    n_landmarks: int | str

    def _check_parameters(self) -> None:
        check_choice("kernel", self.kernel, _KERNELS)
        check_number("emphasis", self.emphasis, 0, 4)
        if self.smoothing != "auto":
            check_number("smoothing", self.smoothing, 1e-9, 1e12)
        if self.n_landmarks != "auto":
            check_number("n_landmarks", self.n_landmarks, 2, _MAX_LANDMARKS, integer=True)

    def _validate_table(self, X: ArrayLike) -> NDArray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=FLOAT_DTYPES, reset=False)

    def _select_metric_rows(self, rows: LazyRows, labels: NDArray) -> NDArray:
        n_rows = max(_MAX_METRIC_ENTRIES // rows[:1].size, _MIN_METRIC_ROWS)
        # Limits the number of classes, so that each has enough rows for a within-class variance.
        eligible = np.flatnonzero(labels < n_rows // 4)
        return eligible[select_balanced(labels[eligible], n_rows)]

    def _fit_standardization(self, rows: NDArray, weights: NDArray, dtype: Any = float) -> NDArray:
        """Set `mean_` and `scale_`, and return the standardized rows."""
        fractions = weights / weights.sum()
        self.mean_ = fractions @ rows
        points = rows - self.mean_
        std = np.sqrt(np.einsum("i,ij,ij->j", fractions, points, points))
        varies = np.ptp(rows, axis=0) > 4 * np.finfo(rows.dtype).eps * np.abs(self.mean_)
        self.scale_ = np.where(varies, std, np.inf)
        self.whitening_axes_ = np.empty((0, rows.shape[1]), dtype)
        return (points / self.scale_).astype(dtype, copy=False)

    def _transform_rows(self, rows: NDArray) -> NDArray:
        points = ((rows - self.mean_) / self.scale_).astype(self.whitening_axes_.dtype, copy=False)
        return apply_whitening(points, self.whitening_axes_)

    def _make_centers(self, rows: NDArray) -> NDArray:
        return self._transform_rows(rows)

    def _solve_splines(
        self,
        rows: LazyRows,
        targets: Any,
        weights: NDArray,
        labels: NDArray,
        smoothing: float | str,
        n_loo: int,
    ) -> NDArray:
        """Fit shuffled rows, and return the leave-one-out values of the last `n_loo`."""
        n_rows, n_features = len(rows), len(self.mean_)
        if self.n_landmarks == "auto":
            n_centers = n_rows if n_rows <= _MAX_EXACT_ROWS else _DEFAULT_LANDMARKS
        else:
            n_centers = min(int(self.n_landmarks), n_rows)
        self.kernel_ = self.kernel
        if self.kernel == "auto":
            self.kernel_ = "thin_plate" if n_centers >= 20 * n_features else "linear"
        elif self.kernel == "thin_plate" and n_centers <= n_features + 1:
            raise ValueError(
                f"The thin plate needs over {n_features + 1} centres for {n_features} features, "
                f"but has {n_centers}. Use kernel='linear' or 'auto'."
            )
        fixed_smoothing = None if smoothing == "auto" else float(smoothing)
        n_loo = min(n_rows, MAX_LOO_ROWS if fixed_smoothing is None else n_loo)
        settings = self.kernel_, fixed_smoothing, n_loo
        self.centers_ = self._make_centers(rows[select_balanced(labels, n_centers)])
        self.center_squares_ = compute_squared_norms(self.centers_)
        if n_centers == n_rows:
            spline = fit_exact(self.centers_, to_dense(targets), weights, *settings)
        else:
            points = LazyRows(lambda index: self._transform_rows(rows[index]), n_rows)
            spline = fit_landmarks(points, targets, weights, self.centers_, *settings)
        self.dual_coef_, self.polynomial_coef_, self.smoothing_, loo_values = spline
        return loo_values

    def _evaluate_splines(self, rows: NDArray) -> tuple[NDArray, NDArray]:
        """Return the two results of `evaluate_spline` for untransformed `rows`."""
        values, nearest = np.empty((len(rows), self.dual_coef_.shape[1])), np.empty(len(rows))
        spline = self.centers_, self.center_squares_, self.dual_coef_, self.polynomial_coef_
        for batch in iter_row_batches(*rows.shape):
            points = self._transform_rows(rows[batch])
            values[batch], nearest[batch] = evaluate_spline(points, *spline, self.kernel_)
        return values, nearest
