"""The density and CDF of alpha-stable distributions, in Nolan's S0 parameterization."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import CubicSpline
from scipy.special import expit, ndtr

from . import _stable_table as table
from ._stable_integral import integrate_stable

_MIN_ALPHA = 0.1
_N_INITIAL_KNOTS, _KNOT_TOLERANCE = 32, 1e-4


def _integrate_each(z: NDArray, alpha: float, beta: float, cumulative: bool) -> NDArray:
    out = np.empty((3, len(z)))
    integrate_stable(z, alpha, beta, out)
    return out[int(cumulative)]


def _integrate_adaptively(z: NDArray, alpha: float, beta: float, cumulative: bool) -> NDArray:
    """Integrate at adaptively chosen knots, and interpolate the logarithm between them."""
    if len(z) < 4 * _N_INITIAL_KNOTS or not np.isfinite(z).all():
        return _integrate_each(z, alpha, beta, cumulative)
    width, mode = table.estimate_peak_width(alpha), table.estimate_mode(alpha, beta)
    warped = np.arcsinh((z - mode) / width)
    warped, first, inverse = np.unique(warped, return_index=True, return_inverse=True)
    logs, is_inaccurate = np.full(len(warped), np.nan), np.ones(len(warped), bool)
    predicted = logs.copy()
    new = np.unique(np.searchsorted(warped, np.linspace(warped[0], warped[-1], _N_INITIAL_KNOTS)))
    while len(new):
        with np.errstate(divide="ignore", invalid="ignore"):
            logs[new] = np.log(_integrate_each(z[first[new]], alpha, beta, cumulative))
            is_inaccurate[new] = ~(abs(logs[new] - predicted[new]) < _KNOT_TOLERANCE)
        knots, positive = np.flatnonzero(logs == logs), np.flatnonzero(logs > -np.inf)
        if len(positive) < 2:
            return _integrate_each(z, alpha, beta, cumulative)
        spline = CubicSpline(warped[positive], logs[positive], extrapolate=False)
        predicted = np.nan_to_num(spline(warped), nan=-np.inf)
        # An interval has converged if the spline predicted its newest knot, or both ends are zero.
        left, right = knots[:-1], knots[1:]
        zero = (logs[left] == -np.inf) & (logs[right] == -np.inf)
        needs_split = (right - left > 1) & ~zero & (is_inaccurate[left] | is_inaccurate[right])
        left, right = left[needs_split], right[needs_split]
        is_inaccurate[knots] = False
        midpoints = (warped[left] + warped[right]) / 2
        new = np.clip(np.searchsorted(warped, midpoints), left + 1, right - 1)
        # An off-center knot is easy to predict, so it is not accepted as evidence of convergence.
        fraction = (warped[new] - warped[left]) / (warped[right] - warped[left])
        predicted[new[abs(fraction - 0.5) > 0.3]] = np.nan
    return np.exp(np.where(logs == logs, logs, predicted))[inverse]


def _interpolate_table(z: NDArray, alpha: float, beta: float, cumulative: bool) -> NDArray:
    sign = -1.0 if beta < 0 else 1.0
    width, mode = table.estimate_peak_width(alpha), table.estimate_mode(alpha, beta)
    warped = np.arcsinh((z - mode) * (sign / width))
    clipped = np.minimum(np.maximum(warped, -table.MAX_WARPED_POSITION), table.MAX_WARPED_POSITION)
    values = table.get_position_index(clipped)
    indices = table.get_alpha_index(alpha), table.get_beta_index(abs(beta))
    table.interpolate_table(table.load_table()[int(cumulative)], *indices, values)
    if cumulative:
        values = expit(sign * (values + alpha * (warped - clipped)))
    else:
        values = np.exp(values - (alpha + 1) * np.abs(warped - clipped))
    # The table does not resolve the knee between a steep flank and a low power-law tail.
    sharp_peak = alpha < 0.55 and abs(beta) > 3 * (alpha - 0.36)
    if sharp_peak or abs(beta) > 0.87 or alpha > 1.96:
        knee = (warped > -2.8) & (warped < (1.8 if sharp_peak else -1.1))
        values[knee] = _integrate_adaptively(z[knee], alpha, beta, cumulative)
    return values


def _evaluate_standard(z: NDArray, alpha: float, beta: float, cumulative: bool) -> NDArray:
    if not (_MIN_ALPHA <= alpha <= 2 and -1 <= beta <= 1):
        raise ValueError(
            f"Got alpha={alpha} and beta={beta}, but alpha must be from {_MIN_ALPHA} to 2 and "
            "beta from -1 to 1."
        )
    if alpha == 2:
        if cumulative:
            return ndtr(z / 2**0.5)
        return np.exp(-(np.clip(z, -99, 99) ** 2) / 4) / (2 * np.pi**0.5)
    if table.MIN_ALPHA <= alpha <= table.MAX_ALPHA and abs(beta) <= table.MAX_BETA:
        return _interpolate_table(z, alpha, beta, cumulative)
    return _integrate_adaptively(z, alpha, beta, cumulative)


def _evaluate_stable(
    x: ArrayLike,
    alpha: ArrayLike,
    beta: ArrayLike,
    scale: ArrayLike,
    loc: ArrayLike,
    cumulative: bool,
) -> NDArray:
    alpha, beta, scale = np.asarray(alpha, float), np.asarray(beta, float), np.asarray(scale, float)
    if not (scale > 0).all():
        raise ValueError(f"Got scale={scale.min()}, but it must be positive.")
    z = np.subtract(x, loc, dtype=float) / scale
    if alpha.ndim == beta.ndim == 0:
        values = _evaluate_standard(z.ravel(), float(alpha), float(beta), cumulative)
        values = values.reshape(z.shape)
    else:
        z, shapes = np.broadcast_arrays(z, alpha + 1j * beta)
        order, values = np.argsort(shapes, axis=None), np.empty(z.shape)
        distinct, starts = np.unique(shapes.flat[order], return_index=True)
        for shape, members in zip(distinct, np.split(order, starts[1:]), strict=False):
            arguments = z.flat[members], shape.real, shape.imag
            values.flat[members] = _evaluate_standard(*arguments, cumulative)
    return values[()] if cumulative else values / scale


def stable_pdf(
    x: ArrayLike, alpha: ArrayLike, beta: ArrayLike, scale: ArrayLike = 1, loc: ArrayLike = 0
) -> NDArray:
    """Evaluate the density of an alpha-stable distribution in the S0 parameterization.

    SciPy's `~scipy.stats.levy_stable` agrees if its ``parameterization`` is ``"S0"``. Relative
    errors are below 1e-3, in the far tails too. Most values come from a table. For alpha below 0.55
    or above 1.96, or ``abs(beta)`` above 0.87, some or all are integrated, which is slower.

    Parameters
    ----------
    x : array-like
        The points at which to evaluate the density.
    alpha : array-like
        Tail exponent, from 0.1 to 2. 2 is the normal distribution with variance ``2 * scale**2``.
    beta : array-like
        Skewness, from -1 to 1.
    scale : array-like, default=1
        The scale parameter, which must be positive.
    loc : array-like, default=0
        The location parameter.

    Returns
    -------
    ndarray
        With the shape that all arguments broadcast to.

    Examples
    --------
    >>> print(f"{stable_pdf(0, alpha=1, beta=0):.4f} {1 / np.pi:.4f}")
    0.3183 0.3183
    """
    return _evaluate_stable(x, alpha, beta, scale, loc, cumulative=False)


def stable_cdf(
    x: ArrayLike, alpha: ArrayLike, beta: ArrayLike, scale: ArrayLike = 1, loc: ArrayLike = 0
) -> NDArray:
    """Evaluate the CDF of an alpha-stable distribution in the S0 parameterization.

    The accuracy is that of `stable_pdf`. For a small upper tail probability, call
    ``stable_cdf(-x, alpha, -beta, scale, -loc)``.

    Parameters
    ----------
    x, alpha, beta, scale, loc : array-like
        As in `stable_pdf`.

    Returns
    -------
    ndarray

    Examples
    --------
    >>> print(f"{stable_cdf(1, alpha=1, beta=0):.4f}")
    0.7500
    """
    return _evaluate_stable(x, alpha, beta, scale, loc, cumulative=True)
