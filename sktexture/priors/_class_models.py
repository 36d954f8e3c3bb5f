"""Student's t models of the classes, fitted to the features of one image."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from .._utils import register_storable
from ._potts_tuning import PottsTuning


def compute_fisher_directions(means: NDArray, within_covariance: NDArray) -> NDArray:
    """Return the ``len(means) - 1`` discriminant directions as columns, the most separating last.

    Each has unit variance under `within_covariance`.
    """
    contrasts = means - means.mean(axis=0)
    directions = cho_solve(cho_factor(within_covariance), contrasts.T)
    variances, axes = np.linalg.eigh(contrasts @ directions)
    return (directions @ axes[:, 1:] / np.sqrt(np.maximum(variances[1:], 1e-6))).astype(np.float32)


def _fit_projection(rows: NDArray, weights: NDArray, priors: NDArray, shrinkage: float) -> NDArray:
    means = weights.T @ rows
    weighted_rows = rows * np.sqrt(weights @ priors)[:, None]
    total = (weighted_rows.T @ weighted_rows).astype(float)
    within = total - (means.T * priors) @ means
    # The second term exceeds the rounding error where a feature is constant within each class.
    ridge = shrinkage * np.diag(within) + 1e-3 * np.diag(total)
    within += np.diag(np.where(ridge > 0, ridge, 1))
    return compute_fisher_directions(means, within)


@register_storable
class ClassModels(NamedTuple):
    """A multivariate Student's t distribution of ``(rows - origin) @ projection`` for each class."""

    origin: NDArray
    projection: NDArray
    means: NDArray
    # The inverse Cholesky factors of the scale matrices.
    whiteners: NDArray
    degrees_of_freedom: float

    @classmethod
    def fit(
        cls,
        rows: NDArray,
        smoothed_rows: NDArray,
        weights: NDArray,
        class_sizes: NDArray,
        tuning: PottsTuning,
    ) -> ClassModels:
        """Fit to `rows`, with a column of `weights` for each class that sums to 1.

        The projection is fitted to `smoothed_rows`: the Potts model already averages out
        high-frequency variation, so only low-frequency variation needs to be suppressed.
        """
        origin = np.median(smoothed_rows[::8], axis=0)
        priors = (class_sizes / class_sizes.sum()).astype(np.float32)
        projection = _fit_projection(smoothed_rows - origin, weights, priors, tuning.shrinkage)
        points = (rows - origin) @ projection
        means = weights.T @ points
        covariances = np.array([np.cov(points.T, aweights=w, bias=True) for w in weights.T])
        covariances = covariances.reshape(len(means), points.shape[1], -1)
        covariances = (covariances + covariances.mean(axis=0)) / 2 + 1e-3 * np.eye(points.shape[1])
        whiteners = np.linalg.inv(np.linalg.cholesky(covariances)).astype(np.float32)
        return cls(origin, projection, means, whiteners, tuning.degrees_of_freedom)

    def predict_proba(self, rows: NDArray) -> NDArray:
        """Return the posterior under equal class priors, with the classes on the last axis."""
        points = ((rows.reshape(-1, len(self.origin)) - self.origin) @ self.projection).T
        dof, log_densities = self.degrees_of_freedom, []
        for mean, whitener in zip(self.means, self.whiteners, strict=True):
            distances = ((whitener @ (points - mean[:, None])) ** 2).sum(axis=0)
            decay = (dof + len(mean)) / 2 * np.log1p(distances / dof)
            log_densities.append(np.log(np.diag(whitener)).sum() - decay)
        return softmax(log_densities, axis=0).T.reshape(*rows.shape[:-1], -1)
