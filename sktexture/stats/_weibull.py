"""The symmetrical Weibull distribution model (SWDM), and the one-sided Weibull distribution.

The SWDM density is proportional to ``exp(-|(x - loc) / scale|**shape / shape)``. It is normal with
standard deviation `scale` at shape 2, and Laplace at shape 1.
"""

from math import lgamma
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import gammaincc, gammaln

from .._compile import compile_inline, compile_kernel, simd
from .._compile.simd import LANES, load, reduce_add, store
from .._utils import register_storable
from ._fitting import fit_samples, fit_windows
from ._points import CENTER, HALF_STEP, MAX_POINTS, MEAN, UNIT
from ._windows import Windows

MIN_SHAPE, MAX_SHAPE = 0.1, 20.0


class SWDMParameters(NamedTuple):
    """The result of `fit_swdm`: arrays with one entry for each sample."""

    shape: NDArray
    scale: NDArray
    loc: NDArray


@compile_inline
def _compute_digamma_and_trigamma(x: float) -> tuple[float, float]:
    # Four steps of the recurrence, then the asymptotic series.
    a, b, c, d, r = 1 / x, 1 / (x + 1), 1 / (x + 2), 1 / (x + 3), 1 / (x + 4)
    s = r * r
    digamma = -np.log(r) - r / 2 - s * (1 / 12 - s * (1 / 120 - s / 252)) - (a + b + c + d)
    trigamma = r + s / 2 + r * s * (1 / 6 - s * (1 / 30 - s / 42)) + (a * a + b * b + c * c + d * d)
    return digamma, trigamma


@compile_inline
def _solve_power(
    logs: NDArray, weights: NDArray, power: float, symmetric: bool
) -> tuple[float, float]:
    """Return the shape that maximizes the profile likelihood, and the log of the power mean.

    `logs` are the logarithms of the magnitudes. The solver is a bracketed Newton's method.
    """
    max_log, mean = logs[0], np.float32(0)
    for i in range(len(logs)):
        max_log = max(max_log, logs[i])
        mean += weights[i] * logs[i]
    min_power, max_power = (MIN_SHAPE, MAX_SHAPE) if symmetric else (1e-9, 1e9)
    power, low, high = min(max(power, min_power), max_power), 0.0, np.inf
    for _ in range(60):
        sum0 = sum1 = sum2 = simd.zeros_like(logs)
        for i in range(0, len(logs), LANES):
            t = load(logs, i) - max_log
            term = load(weights, i) * simd.exp(t * power)
            sum0, sum1, sum2 = sum0 + term, sum1 + term * t, sum2 + term * t * t
        moment = np.float64(reduce_add(sum0))
        first = reduce_add(sum1) / moment
        variance, log_moment = reduce_add(sum2) / moment - first**2, np.log(moment)
        if symmetric:
            digamma, trigamma = _compute_digamma_and_trigamma(1 / power)
            bracket = (np.log(power) + digamma + log_moment) / power
            value = 1 + bracket - first
            slope = (1 / power - trigamma / power**2 + first - bracket) / power - variance
        else:
            value, slope = 1 / power + mean - max_log - first, -1 / power**2 - variance
        low, high = (power, high) if value > 0 else (low, power)
        target = power - value / slope if slope < 0 else power * (2 if value > 0 else 0.5)
        target = min(max(target, power / 2, min_power), power * 2, max_power)
        if not low <= target <= high:
            target = np.sqrt(low * high)
        step, power = target - power, target
        if abs(step) < 2e-3 * power:  # Convergence is quadratic.
            break
    return power, max_log + (log_moment + step * first + step**2 * variance / 2) / power


@compile_kernel
def _solve_weibull(
    points: NDArray, ends: NDArray, metadata: NDArray, grid_width: int, out: NDArray
) -> None:
    """Write the SWDM (shape, scale, loc) or, if `out` has 2 columns, Weibull (shape, log scale)."""
    logs, symmetric = np.empty(MAX_POINTS, np.float32), out.shape[1] == 3
    for k in range(len(out)):
        center, unit, mean = metadata[k, CENTER], metadata[k, UNIT], metadata[k, MEAN]
        if unit == 0:
            out[k, 0], out[k, 1] = (2.0 if symmetric else np.inf) + 0 * center, 0 * center
            out[k, -1] = center
            continue
        positions, weights = (points[0, ends[k] : ends[k + 1]], points[1, ends[k] : ends[k + 1]])
        # The geometric mean distance of a value that is uniform within the quantization step.
        min_distance = max(metadata[k, HALF_STEP] / np.e, 1e-7)
        sum1 = sum2 = simd.zeros_like(logs)
        for i in range(0, len(positions), LANES):
            distance = simd.maximum(simd.absolute(load(positions, i) - mean), min_distance)
            sum1 += load(weights, i) * distance
            sum2 += load(weights, i) * distance * distance
            store(logs, i, simd.log(distance) if symmetric else load(positions, i))
        ratio = reduce_add(sum1) ** 2 / reduce_add(sum2)
        if symmetric:  # The inverse of the moment ratio, within a few percent.
            start = 0.64 * (ratio / max(0.75 - ratio, 1e-3)) ** 0.66
        else:
            start = np.pi / np.sqrt(6 * reduce_add(sum2))
        power, log_scale = _solve_power(logs[: len(positions)], weights, start, symmetric)
        if symmetric:
            out[k, 0], out[k, 1], out[k, 2] = power, unit * np.exp(log_scale), center + unit * mean
        else:
            out[k, 0], out[k, 1] = power / unit, center + unit * log_scale


def fit_swdm(x: ArrayLike, axis: int = -1) -> SWDMParameters:
    """Fit the symmetrical Weibull distribution model by maximum likelihood.

    The density is proportional to ``exp(-abs((x - loc) / scale)**shape / shape)``, which is
    ``scipy.stats.gennorm(shape, loc, scale * shape**(1 / shape))``. As in Liu et al., `loc` is the
    mean. Tied values are treated as rounded, so they do not drive the scale to zero.

    Parameters
    ----------
    x : array-like
        Samples. Masked and non-finite values are ignored.
    axis : int, default=-1
        The axis along which the values of a sample lie.

    Returns
    -------
    SWDMParameters
        `shape` (from 0.1 to 20), `scale` and `loc`. A constant sample has shape 2 and scale 0;
        a sample without data has NaN.

    Examples
    --------
    >>> fit = fit_swdm(np.random.default_rng(0).laplace(scale=3, size=100_000))
    >>> print(f"{fit.shape:.1f} {fit.scale:.1f}")
    1.0 3.0
    """
    return SWDMParameters(*fit_samples(_solve_weibull, 3, x, axis))


def fit_swdm_windows(band: NDArray, windows: Windows) -> SWDMParameters:
    return SWDMParameters(*fit_windows(_solve_weibull, 3, band, windows))


def fit_weibull_windows(log_magnitudes: NDArray, windows: Windows) -> NDArray:
    """Return the one-sided Weibull shape and log scale, by a location-scale fit to the logs."""
    return fit_windows(_solve_weibull, 2, log_magnitudes, windows._replace(resolution=1e-6))


def swdm_cdf(x: NDArray, shape: float, scale: float, loc: float) -> NDArray:
    tail = gammaincc(1 / shape, np.abs((x - loc) / scale) ** shape / shape) / 2
    return np.where(x < loc, tail, 1 - tail)


def swdm_pdf(x: NDArray, shape: float, scale: float, loc: float) -> NDArray:
    log_norm = np.log(2 * scale) + np.log(shape) / shape + gammaln(1 + 1 / shape)
    return np.exp(-(np.abs((x - loc) / scale) ** shape) / shape - log_norm)


@compile_kernel
def _sum_divergences(first: NDArray, second: NDArray) -> float:
    divergence = 0.0
    for i in range(0, len(first), 2):
        a, b, log_ratio = first[i], second[i], first[i + 1] - second[i + 1]
        if not (min(a, b) > 0.99 * MIN_SHAPE and max(a, b) < 1.01 * MAX_SHAPE):
            return np.nan
        # The normalizing constants of the two directions cancel.
        for p, q, shift in ((a, b, log_ratio), (b, a, -log_ratio)):
            log_moment = q * (shift + np.log(p) / p) + lgamma((q + 1) / p) - lgamma(1 / p)
            divergence += np.exp(min(log_moment, 600.0)) / q - 1 / p
    return max(divergence, 0.0)


@register_storable
def swdm_divergence(first: Any, second: Any) -> float:
    """Compute the symmetrized Kullback-Leibler divergence between SWDMs, summed over bands.

    Pass it as the ``metric`` of `~sklearn.neighbors.KNeighborsClassifier` or
    `~sklearn.neighbors.NearestNeighbors`, with ``algorithm="brute"``: a divergence does not obey
    the triangle inequality that the tree searches assume.

    Parameters
    ----------
    first, second : array-like of shape (2 * n_bands,)
        (shape, log scale) of each band in turn: unscaled rows of `~sktexture.SWDMFeatures`, with
        ``location=False`` if the bank has a lowpass band. Locations are ignored.

    Returns
    -------
    float
        KL(first, second) + KL(second, first), in nats.

    Examples
    --------
    >>> round(swdm_divergence([2, np.log(1)], [2, np.log(2)]), 6)
    1.125
    """
    first, second = np.array(first, float), np.array(second, float)
    divergence = np.nan
    if first.ndim == 1 and first.shape == second.shape and len(first) % 2 == 0:
        divergence = _sum_divergences(first, second)
    if divergence != divergence:
        raise ValueError(
            f"Got rows of shapes {first.shape} and {second.shape} that are not matching (shape, log "
            f"scale) pairs with shapes from {MIN_SHAPE} to {MAX_SHAPE}. Use the unscaled output of "
            "SWDMFeatures(location=False), without rotation invariance."
        )
    return divergence
