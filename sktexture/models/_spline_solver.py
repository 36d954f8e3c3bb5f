"""Smoothing splines in many dimensions, with closed-form leave-one-out values.

A spline is ``f(x) = sum_i c_i phi(|x - x_i|) + p(x)``, where the polynomial ``p`` has degree 0
for the linear and Manhattan kernels and 1 for the thin plate. It minimises the weighted
``|Y - f(X)|^2 + smoothing c' K c`` subject to ``P' c = 0``, with ``K`` the kernel matrix of
the centres and ``P`` their monomials.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.linalg import blas

from .._compile import compile_kernel
from ._samples import iter_slices

# Candidate smoothings, in units of the penalised problem's mean eigenvalue.
_SMOOTHING_GRID = np.logspace(-4, 2, 19)
_CACHE_ENTRIES = 2**16
# Up to this many points, BLAS spends longer packing the centres than multiplying.
_SMALL_BATCH = 4
# Added to the diagonal of the normal equations, relative to their trace, for coincident landmarks.
_JITTER = 1e-12


class Spline(NamedTuple):
    """A fitted spline, and its leave-one-out (LOO) predictions for the last `n_loo` rows."""

    weights: NDArray
    polynomial: NDArray
    smoothing: float
    loo_values: NDArray


def make_monomials(points: NDArray, kernel: str) -> NDArray:
    """Return the columns of the unpenalised polynomial."""
    ones = np.ones((len(points), 1))
    return np.hstack([ones, points]) if kernel == "thin_plate" else ones


def compute_squared_norms(points: NDArray) -> NDArray:
    return np.einsum("ij,ij->i", points, points)


@compile_kernel
def _subtract_l1_distances(points: NDArray, centers: NDArray, out: NDArray) -> None:
    for i in range(len(points)):
        for j in range(len(centers)):
            total = out[i, j]
            for k in range(points.shape[1]):
                total -= abs(points[i, k] - centers[j, k])
            out[i, j] = total


@compile_kernel
def _multiply_four_points(points: NDArray, centers: NDArray, out: NDArray) -> None:
    """Compute ``points @ centers.T`` for one image's four scales, in one pass over `centers`."""
    for j in range(len(centers)):
        a = b = c = d = out[0, j]
        for k in range(centers.shape[1]):
            value = centers[j, k]
            a, b = a + value * points[0, k], b + value * points[1, k]
            c, d = c + value * points[2, k], d + value * points[3, k]
        out[0, j], out[1, j], out[2, j], out[3, j] = a, b, c, d


def _compute_kernel(
    points: NDArray, centers: NDArray, center_squares: NDArray, kernel: str
) -> NDArray:
    if kernel == "manhattan":
        block = np.zeros((len(points), len(centers)), centers.dtype)
        _subtract_l1_distances(np.ascontiguousarray(points), np.ascontiguousarray(centers), block)
        return block
    if 1 < len(points) <= _SMALL_BATCH and centers.dtype == np.float32:
        block = np.zeros((_SMALL_BATCH, len(centers)), centers.dtype)
        _multiply_four_points(
            np.resize(-2 * points, (_SMALL_BATCH, points.shape[1])), centers, block
        )
        block = block[: len(points)]
    else:
        block = (-2 * points) @ centers.T
    point_squares = compute_squared_norms(points)
    for rows in iter_slices(len(block), _CACHE_ENTRIES // len(centers) + 1):
        squared = block[rows]
        squared += center_squares
        squared += point_squares[rows, None]
        np.maximum(squared, 1e-30, out=squared)
        if kernel == "thin_plate":
            squared *= np.log(squared)
            squared *= 0.5
        else:
            np.negative(np.sqrt(squared, out=squared), out=squared)
    return block


def evaluate_spline(
    points: NDArray,
    centers: NDArray,
    squares: NDArray,
    weights: NDArray,
    polynomial: NDArray,
    kernel: str,
) -> tuple[NDArray, NDArray]:
    """Return a spline's values, of shape (n_points, n_outputs), and each point's negated maximum kernel.

    For the linear and Manhattan kernels, the latter is the distance to the nearest centre. `squares`
    holds the squared norms of `centers`.
    """
    values, nearest = make_monomials(points, kernel) @ polynomial, np.empty(len(points))
    for rows in iter_slices(len(points), 256):
        block = _compute_kernel(points[rows], centers, squares, kernel)
        values[rows] += block @ weights
        nearest[rows] = -block.max(axis=1)
    return values, nearest


class _ProjectedKernel(NamedTuple):
    """The kernel matrix on the subspace ``P' c = 0``, and ``shift`` times the identity off it."""

    lower: NDArray
    shift: float
    basis: NDArray
    kernel_basis: NDArray
    basis_to_polynomial: NDArray


def _project_kernel(
    centers: NDArray, kernel: str, shift_sign: int, sqrt_weights: NDArray | None = None
) -> _ProjectedKernel:
    """Project ``K``, after scaling its rows and columns and the rows of ``P`` by `sqrt_weights`."""
    n, centers = len(centers), centers.astype(float, copy=False)
    sqrt_weights = np.ones(n) if sqrt_weights is None else sqrt_weights
    design = sqrt_weights[:, None] * make_monomials(centers, kernel)
    left, singular, right = linalg.svd(design, full_matrices=False)
    rank = int(np.sum(singular > 1e-7 * singular[0]))
    basis = left[:, :rank]

    # LAPACK reads only one triangle, so the other is never computed.
    lower, squares = np.zeros((n, n), order="F"), compute_squared_norms(centers)
    for rows in iter_slices(n, 128):
        trailing = slice(rows.start, None)
        block = _compute_kernel(centers[rows], centers[trailing], squares[trailing], kernel)
        block *= sqrt_weights[trailing]
        np.multiply(block, sqrt_weights[rows, None], out=lower.T[rows, trailing])
    np.fill_diagonal(lower, 0)

    kernel_basis = blas.dsymm(1.0, lower, basis, lower=True)
    inner = basis.T @ kernel_basis
    shift = shift_sign * (1 + abs(np.trace(inner)) / n)
    half = kernel_basis - basis @ (inner + shift * np.eye(rank)) / 2
    lower = blas.dsyr2k(-1.0, basis, half, beta=1.0, c=lower, lower=True, overwrite_c=True)
    return _ProjectedKernel(lower, shift, basis, kernel_basis, right[:rank].T / singular[:rank])


def _diagonalize_kernel(projected: _ProjectedKernel) -> tuple[NDArray, NDArray]:
    """Diagonalise on the subspace; a negative shift sorts the other directions first."""
    values, vectors = linalg.eigh(projected.lower, overwrite_a=True, driver="evd")
    rank = projected.basis.shape[1]
    return np.maximum(values[rank:], 0), vectors[:, rank:]


def _make_smoothing_grid(eigenvalues: NDArray) -> NDArray:
    return _SMOOTHING_GRID * max(eigenvalues.sum() / max(len(eigenvalues), 1), 1e-6)


def _select_smoothing(candidates: NDArray, residuals: list[NDArray]) -> tuple[float, NDArray]:
    best = np.argmin([np.sum(residual**2) for residual in residuals])
    return float(candidates[best]), residuals[best]


def _to_loo_residuals(residuals: NDArray, denominators: NDArray) -> NDArray:
    """Divide by `denominators`, which are 0 for rows that the polynomial alone interpolates."""
    return residuals / np.maximum(denominators, 1e-14)[:, None]


def fit_exact(
    points: NDArray,
    targets: NDArray,
    sample_weight: NDArray,
    kernel: str,
    smoothing: float | None,
    n_loo: int,
) -> Spline:
    """Fit with a centre on every point, and compute LOO values for the last `n_loo` points.

    With ``Q`` the inverse of ``K + smoothing I`` on the subspace, the weights are ``Q Y`` and
    leave-one-out residual ``i`` is ``c_i / Q_ii``. A `smoothing` of None minimises those.
    """
    loo_rows = slice(len(points) - n_loo, None)
    # Scaling by the square roots of the weights gives an unweighted problem.
    sqrt_weights = np.sqrt(sample_weight)[:, None]
    projected = _project_kernel(points, kernel, -1 if smoothing is None else 1, sqrt_weights[:, 0])
    basis, targets = projected.basis, sqrt_weights * targets
    if smoothing is None:
        values, vectors = _diagonalize_kernel(projected)
        rotated, squares = vectors.T @ targets, vectors[loo_rows] ** 2
        candidates = _make_smoothing_grid(values)
        gains = 1 / (values + candidates[:, None])
        loo_residuals = [
            _to_loo_residuals(vectors[loo_rows] @ (g[:, None] * rotated), squares @ g)
            for g in gains
        ]
        smoothing, residuals = _select_smoothing(candidates, loo_residuals)
        weights = vectors @ (rotated / (values + smoothing)[:, None])
    else:
        np.fill_diagonal(projected.lower, projected.lower.diagonal() + smoothing)
        factor = linalg.cho_factor(projected.lower, True, overwrite_a=True, check_finite=False)
        projected_targets = targets - basis @ (basis.T @ targets)
        weights = linalg.cho_solve(factor, projected_targets, check_finite=False)
        # The last block of an inverse needs only the last block of the Cholesky factor.
        corner = linalg.solve_triangular(factor[0][loo_rows, loo_rows], np.eye(n_loo), lower=True)
        off_subspace = (basis[loo_rows] ** 2).sum(axis=1) / (projected.shift + smoothing)
        residuals = _to_loo_residuals(weights[loo_rows], (corner**2).sum(axis=0) - off_subspace)
    in_basis = basis.T @ targets - projected.kernel_basis.T @ weights
    polynomial = projected.basis_to_polynomial @ in_basis
    loo_values = (targets[loo_rows] - residuals) / sqrt_weights[loo_rows]
    return Spline(sqrt_weights * weights, polynomial, smoothing, loo_values)


def _solve_penalized(
    centers: NDArray, kernel: str, gram: NDArray, cross: NDArray, smoothing: float
) -> NDArray:
    """Minimise ``c' G c - 2 c' b + smoothing c' K c`` on the subspace, by one Cholesky factor."""
    projected = _project_kernel(centers, kernel, 1)
    basis = projected.basis
    gram = gram - basis @ (basis.T @ gram)
    gram -= gram @ basis @ basis.T
    gram += smoothing * projected.lower
    np.fill_diagonal(gram, gram.diagonal() + _JITTER * (np.trace(gram) + 1))
    factor = linalg.cho_factor(gram, lower=True, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, cross - basis @ (basis.T @ cross), check_finite=False)


def fit_landmarks(
    points: Any,
    targets: Any,
    sample_weight: NDArray,
    centers: NDArray,
    kernel: str,
    smoothing: float | None,
    n_loo: int,
) -> Spline:
    """Fit to all points with a subset of centres, in memory proportional to ``len(centers) ** 2``.

    `points` only has to support slicing, and `targets` may be sparse. In coordinates where the
    penalty is a plain sum of squares this is ridge regression, whose leave-one-out residual is the
    residual over one minus the leverage.
    """
    squares, sqrt_weights = compute_squared_norms(centers), np.sqrt(sample_weight)[:, None]

    def make_design_matrix(rows: slice) -> NDArray:
        batch = points[rows]
        block = np.hstack(
            [make_monomials(batch, kernel), _compute_kernel(batch, centers, squares, kernel)]
        )
        block *= sqrt_weights[rows]
        return block

    n_monomials = make_monomials(centers[:1], kernel).shape[1]
    targets = sparse.diags_array(sqrt_weights[:, 0]) @ targets
    poly, radial = slice(n_monomials), slice(n_monomials, None)
    gram = np.zeros((n_monomials + len(centers),) * 2)
    cross = np.zeros((len(gram), targets.shape[1]))
    for rows in iter_slices(len(points), 2048):
        block = make_design_matrix(rows)
        gram += block.T @ block
        cross += (targets[rows].T @ block).T

    # The polynomial is not penalised, so it is regressed out of the kernels and the targets.
    poly_inverse = linalg.pinvh(gram[poly, poly], rtol=1e-12)
    trend, target_trend = poly_inverse @ gram[poly, radial], poly_inverse @ cross[poly]
    cross = cross[radial] - gram[radial, poly] @ target_trend
    gram = gram[radial, radial] - gram[radial, poly] @ trend
    if smoothing is not None and not n_loo:
        weights = _solve_penalized(centers, kernel, gram, cross, smoothing)
        return Spline(weights, target_trend - trend @ weights, smoothing, cross[:0])

    values, vectors = _diagonalize_kernel(_project_kernel(centers, kernel, -1))
    is_nonzero = values > 1e-8 * max(values.max(initial=0), 1)
    to_weights = vectors[:, is_nonzero] / np.sqrt(values[is_nonzero])
    values, vectors = linalg.eigh(to_weights.T @ gram @ to_weights, driver="evd")
    values, to_weights = np.maximum(values, 0), to_weights @ vectors
    rotated = to_weights.T @ cross

    loo_rows = slice(len(points) - n_loo, len(points))
    design, kernels = np.hsplit(make_design_matrix(loo_rows), [n_monomials])
    features, loo_targets = (kernels - design @ trend) @ to_weights, to_dense(targets[loo_rows])
    detrended = loo_targets - design @ target_trend
    denominators = 1 - ((design @ poly_inverse) * design).sum(axis=1)
    candidates = _make_smoothing_grid(values) / 100 if smoothing is None else np.array([smoothing])
    loo_residuals = [
        _to_loo_residuals(
            detrended - features @ (gain[:, None] * rotated), denominators - features**2 @ gain
        )
        for gain in 1 / (values + candidates[:, None])
    ]
    smoothing, residuals = _select_smoothing(candidates, loo_residuals)
    weights = to_weights @ (rotated / (values + smoothing)[:, None])
    loo_values = (loo_targets - residuals) / sqrt_weights[loo_rows]
    return Spline(weights, target_trend - trend @ weights, smoothing, loo_values)


def to_dense(targets: Any) -> NDArray:
    return targets.toarray() if sparse.issparse(targets) else targets
