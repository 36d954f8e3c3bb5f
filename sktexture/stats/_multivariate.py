"""Log-Euclidean covariance features, and measures of class separability."""

from math import log

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._compile import compile_kernel
from .._compile.simd import LANES, load, reduce_add, store


def _make_log_quadrature() -> tuple[NDArray, NDArray]:
    """Return quadrature nodes and weights for ``log x``, the integral of 1/(1+t) - 1/(x+t)."""
    nodes, weights = np.polynomial.legendre.leggauss(LANES)
    shifts = ((1 + nodes) / (1 - nodes)) ** 2
    return shifts.astype(np.float32), (4 * weights * shifts / (1 - nodes**2)).astype(np.float32)


_SHIFTS, _WEIGHTS = _make_log_quadrature()
_OFFSET = float(np.sum(_WEIGHTS / (1 + _SHIFTS.astype(float))))
# Up to this condition number the quadrature error is below 1e-5, and float32 adds little to it.
_MAX_CONDITION = 1e4
# The weight of the mean over all features in the estimate of a within-class variance.
_PRIOR_DOF = 5
# The minimum within-class variance, as a fraction of the feature's total variance.
_MIN_WITHIN_VARIANCE = 0.01
# Two classes overlap below the first threshold, and are separated above the second times the number
# of classes. With many classes, some pair is separated by chance and matters less.
_OVERLAP_THRESHOLD, _MIN_SEPARATION_PER_CLASS = 0.5, 1.5
_MIN_CLASS_SIZE = 3


@compile_kernel
def _integrate_inverses(
    matrix: NDArray, shifts: NDArray, weights: NDArray, offset: float
) -> NDArray:
    """Return the upper triangle of ``offset * I - sum(weights * inv(matrix + shifts * I))``.

    Each SIMD lane inverts one shifted matrix with the Gauss-Jordan sweep operator.
    """
    n = len(matrix)
    swept, pivots = np.empty((n, n, LANES), np.float32), np.empty((n, LANES), np.float32)
    t, w = load(shifts, 0), load(weights, 0)
    for i in range(n):
        for j in range(i, n):
            store(swept, (i * n + j) * LANES, t * np.float32(i == j) + matrix[i, j])
    for k in range(n):
        for j in range(n):
            store(pivots, j * LANES, load(swept, (min(j, k) * n + max(j, k)) * LANES))
        inverse = 1 / load(pivots, k * LANES)
        for i in range(n):
            factor = load(pivots, i * LANES) * inverse
            for j in range(i, n):
                index = (i * n + j) * LANES
                store(swept, index, load(swept, index) - factor * load(pivots, j * LANES))
        for j in range(n):
            store(swept, (min(j, k) * n + max(j, k)) * LANES, load(pivots, j * LANES) * inverse)
        store(swept, (k * n + k) * LANES, 0 - inverse)
    out, index = np.empty(n * (n + 1) // 2), 0
    for i in range(n):
        for j in range(i, n):  # The sweeps leave the negated inverse.
            out[index] = reduce_add(w * load(swept, (i * n + j) * LANES)) + (i == j) * offset
            index += 1
    return out


def compute_log_covariance(covariance: NDArray, ridge: float) -> NDArray:
    """Return the upper triangle of the matrix logarithm of ``covariance + ridge * I``.

    Euclidean distances between logarithms measure relative changes of variance, so directions of
    low and high variance count equally.
    """
    n, max_eigenvalue = len(covariance), float(np.vdot(covariance, covariance)) ** 0.5 + ridge
    if max_eigenvalue < _MAX_CONDITION * ridge:  # Several times faster than an eigendecomposition.
        geometric_mean = (max_eigenvalue * ridge) ** 0.5
        shifts, weights = geometric_mean * _SHIFTS + ridge, geometric_mean * _WEIGHTS
        offset = _OFFSET + log(geometric_mean)
        return _integrate_inverses(covariance.astype(np.float32), shifts, weights, offset)
    values, vectors = np.linalg.eigh(covariance.astype(np.float64))
    logarithm = (vectors * np.log(np.maximum(values, 0) + ridge)) @ vectors.T
    # Round noise to exact zeros, which a scaler would otherwise amplify.
    return logarithm[np.triu_indices(n)].round(9)


def compute_class_residuals(
    table: NDArray, codes: NDArray, weights: NDArray | None = None
) -> tuple[NDArray, NDArray]:
    """Return each row minus its class mean, and the class means. `codes` start at 0."""
    weights = np.ones(len(codes)) if weights is None else weights
    fractions = (weights / np.bincount(codes, weights)[codes]).astype(table.dtype)
    means = sparse.csr_array((fractions, (codes, np.arange(len(codes))))) @ table
    return table - means[codes], means


def compute_emphasis_weights(within_variances: NDArray, dof: float, power: float) -> NDArray:
    """Return ``(total std / within-class std) ** power`` for each standardized column.

    `within_variances` have `dof` degrees of freedom, and are shrunk towards their mean.
    """
    shrunk = (dof * within_variances + _PRIOR_DOF * within_variances.mean()) / (dof + _PRIOR_DOF)
    return np.maximum(shrunk, _MIN_WITHIN_VARIANCE) ** (-power / 2)


def _find_nearest_mean_errors(table: NDArray, codes: NDArray) -> NDArray:
    """Return a mask of the leave-one-out errors of a nearest-mean classifier."""
    residuals, means = compute_class_residuals(table, codes)
    sizes = np.bincount(codes)[codes]
    true_distances = (residuals**2).sum(axis=1) * (sizes / np.maximum(sizes - 1, 1)) ** 2
    distances = (table**2).sum(axis=1)[:, None] - 2 * table @ means.T + (means**2).sum(axis=1)
    distances[np.arange(len(codes)), codes] = np.inf
    return distances.min(axis=1) <= true_distances


def _compute_separations(table: NDArray, codes: NDArray) -> NDArray:
    """Return the squared distance between each pair of class means over their mean variance.

    The squared distances are corrected for the sampling variance of the means.
    """
    residuals, means = compute_class_residuals(table, codes)
    sizes = np.bincount(codes)
    variances = np.bincount(codes, (residuals**2).sum(axis=1)) / np.maximum(sizes - 1, 1)
    squared_norms = (means**2).sum(axis=1) - variances / sizes
    distances = squared_norms[:, None] + squared_norms - 2 * means @ means.T
    return distances / np.maximum((variances[:, None] + variances) / 2, 1e-9)


def _do_columns_reduce_errors(standardized: NDArray, codes: NDArray, columns: NDArray) -> bool:
    """Test whether `columns` remove over a third of the leave-one-out errors, significantly."""
    within_variances = np.mean(compute_class_residuals(standardized, codes)[0] ** 2, axis=0)
    dof = len(codes) - codes.max() - 1
    table = standardized * compute_emphasis_weights(within_variances, dof, 2)
    before, after = (_find_nearest_mean_errors(t, codes) for t in (table[:, ~columns], table))
    n_fixed, n_introduced = np.sum(before & ~after), np.sum(after & ~before)
    # The first bound is McNemar's test.
    return bool(n_fixed - n_introduced > max(2 * np.sqrt(n_fixed + n_introduced), before.sum() / 3))


def are_columns_informative(table: NDArray, codes: NDArray, columns: NDArray) -> bool:
    """Test whether the masked `columns` help to classify the rows of `table`.

    They do if they separate two classes that overlap in the other columns, which small training
    sets can show, or if they reduce the leave-one-out error. They must have a common unit, because
    they are not standardized for the first test: that would amplify columns of pure noise.
    """
    standardized = (table - table.mean(axis=0)) / np.maximum(table.std(axis=0), 1e-12)
    has_variance = np.bincount(codes) >= _MIN_CLASS_SIZE
    are_overlapping = _compute_separations(standardized[:, ~columns], codes) < _OVERLAP_THRESHOLD
    threshold = _MIN_SEPARATION_PER_CLASS * len(has_variance)
    are_separated = _compute_separations(table[:, columns], codes) > threshold
    pairs = (are_overlapping & are_separated)[np.ix_(has_variance, has_variance)]
    return bool(pairs.any()) or _do_columns_reduce_errors(standardized, codes, columns)
