"""Regularized whitening, stored as a low-rank update of the identity."""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg


def apply_whitening(points: NDArray, axes: NDArray) -> NDArray:
    return points - points @ axes.T @ axes if len(axes) else points


def fit_whitening_axes(residuals: NDArray, weight: float, max_axes: int = 0) -> NDArray:
    """Return ``A`` with ``I - A' A`` proportional to ``((1 - weight) I + weight C) ** -0.5``.

    ``C`` is the covariance of `residuals`, scaled to a mean variance of 1. Unless `max_axes` is 0,
    it is truncated to that many leading eigenvectors.
    """
    n_rows, n_features = residuals.shape
    is_wide = n_rows < n_features
    scatter = residuals @ residuals.T if is_wide else residuals.T @ residuals
    if 0 < 4 * max_axes < len(scatter):
        values, vectors = _approximate_eigenpairs(scatter, max_axes)
    else:
        values, vectors = linalg.eigh(scatter, driver="evd")
    values, vectors = values[-max_axes:], vectors[:, -max_axes:]
    is_nonzero = values > 1000 * np.finfo(values.dtype).eps * max(values[-1], 1e-3)
    values, axes = values[is_nonzero], vectors[:, is_nonzero].T
    if is_wide:
        axes = axes @ residuals / np.sqrt(values)[:, None]
    variances = n_features * values / np.trace(scatter)
    return np.sqrt(1 - (1 + weight / (1 - weight) * variances) ** -0.5)[:, None] * axes


def _approximate_eigenpairs(scatter: NDArray, count: int) -> tuple[NDArray, NDArray]:
    """Return at least `count` leading eigenpairs in ascending order, by subspace iteration.

    `randomized_svd` takes 1.4 to 3 times as long on these symmetric matrices, and moves the default
    classifier's probabilities by up to 0.03.
    """
    basis = np.random.default_rng(0).standard_normal((len(scatter), 3 * count // 2), scatter.dtype)
    for _ in range(3):
        basis = linalg.qr(scatter @ basis, mode="economic", check_finite=False)[0]
    values, vectors = linalg.eigh(basis.T @ scatter @ basis)
    return values, basis @ vectors
