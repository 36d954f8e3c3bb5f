"""Maximum likelihood for alpha-stable distributions, by Newton's method on a derivative table.

A table entry is one SIMD vector: the log density with its 4 first and 10 second derivatives. A few
vector operations per point therefore give the likelihood, its gradient and its Hessian. The
optimized parameters are alpha, beta, the log scale and the approximate mode, which, unlike the
location, is nearly independent of the other three.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import make_interp_spline

from .._compile import compile_inline, compile_kernel, simd
from .._compile.simd import LANES, load, store
from .._utils import limit_threads
from . import _stable_table
from ._fitting import fit_samples, fit_windows
from ._points import CENTER, COUNT, MAX_POINTS, MEAN, UNIT
from ._stable_table import MAX_ALPHA, MAX_BETA, MIN_ALPHA
from ._windows import Windows

# On each side of the mode there are 8 nodes per octave of 1 + _POSITION_GAIN * |y| for 12 octaves,
# and then one per octave.
_POSITION_GAIN, _OCTAVE_NODES, _DENSE_OCTAVES, _N_HALF_NODES = 8.0, 8, 12, 120
_ROW_LENGTH = (2 * _N_HALF_NODES + 1) * LANES
# Iteration stops when a step gains less log-likelihood than this. One standard error corresponds to
# 0.5, and the error after a Newton step is much smaller than the step.
_SAMPLE_TOLERANCE, _WINDOW_TOLERANCE = 1e-2, 0.5
# The decrease of the mean log density that interpolation error alone can cause.
_TABLE_NOISE = 2e-3

_estimate_mode = compile_inline(_stable_table.estimate_mode)


class StableParameters(NamedTuple):
    """The result of `fit_stable`: S0 parameters, as arrays with one entry for each sample."""

    alpha: NDArray
    beta: NDArray
    scale: NDArray
    loc: NDArray


@cache
@limit_threads()
def _build_derivative_table() -> tuple[NDArray, NDArray, NDArray]:
    """Return the flat entries in (alpha, beta, node) order, the alphas and the betas."""
    alphas, betas, warped = _stable_table.get_axes()
    node = np.arange(-_N_HALF_NODES, _N_HALF_NODES + 1)
    octaves = np.maximum(
        abs(node) / _OCTAVE_NODES, abs(node) - (_OCTAVE_NODES - 1) * _DENSE_OCTAVES
    )
    y = np.sign(node) * ((1 + octaves % 1) * 2 ** np.floor(octaves) - 1) / _POSITION_GAIN

    basis = make_interp_spline(warped, np.eye(len(warped)), k=3)
    by_y = np.empty((3, len(alphas), len(betas), len(y)))
    for i, alpha in enumerate(alphas):
        spline = basis.construct_fast(basis.t, basis.c @ _stable_table.load_table()[0, i].T, 3)
        width = _stable_table.estimate_peak_width(alpha)
        radius = np.hypot(y, width)
        value, slope, curvature = (spline(np.arcsinh(y / width), n).T for n in range(3))
        by_y[:, i] = value, slope / radius, (curvature - slope * y / radius) / radius**2

    def make_difference_matrices(nodes: NDArray) -> list[NDArray]:
        spline = make_interp_spline(nodes, np.eye(len(nodes)), k=5)
        return [spline(nodes, n) for n in range(3)]

    by_alpha, by_beta = make_difference_matrices(alphas), make_difference_matrices(betas)

    def differentiate_table(in_alpha: int, in_beta: int, in_y: int) -> NDArray:
        values = by_beta[in_beta] @ by_y[in_y] if in_beta else by_y[in_y]
        return np.tensordot(by_alpha[in_alpha], values, 1) if in_alpha else values

    value, slope, curvature = by_y
    alpha_y, beta_y = differentiate_table(1, 0, 1), differentiate_table(0, 1, 1)
    # The value; the gradient in (a)lpha, (b)eta, log (s)cale and (m)ode in units of the scale; and
    # minus the Hessian in the order aa, ab, bb, as, am, bs, bm, ss, sm, mm.
    lanes = np.zeros((LANES, *value.shape), np.float32)
    lanes[0], lanes[3], lanes[4] = value, -y * slope - 1, -slope
    lanes[1:3] = differentiate_table(1, 0, 0), differentiate_table(0, 1, 0)
    lanes[5:8] = [-differentiate_table(2 - n, n, 0) for n in range(3)]
    lanes[8:12] = y * alpha_y, alpha_y, y * beta_y, beta_y
    lanes[12:15] = -y * (slope + y * curvature), -(slope + y * curvature), -curvature
    # Align to 64 bytes: an entry that spans two cache lines takes twice as long to load.
    buffer = np.empty(lanes.size + LANES, np.float32)
    entries = buffer[-buffer.ctypes.data % 64 // 4 :][: lanes.size]
    entries.reshape(-1, LANES)[:] = lanes.reshape(LANES, -1).T
    return entries, alphas, betas


@compile_inline
def _clip_scalar(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@compile_inline
def _locate_interval(nodes: NDArray, value: float) -> tuple[int, float]:
    below = 0
    for i in range(1, len(nodes) - 1):
        below += nodes[i] <= value
    return below, (value - nodes[below]) / (nodes[below + 1] - nodes[below])


@compile_inline
def _sum_entries(
    table: tuple, positions: NDArray, weights: NDArray, params: tuple, work: NDArray, sums: NDArray
) -> None:
    """Write the weighted mean of the entries at `positions`, which are mirrored if beta < 0."""
    entries, alphas, betas = table
    alpha, beta, log_scale, mode = params
    gain = (-_POSITION_GAIN if beta < 0 else _POSITION_GAIN) * np.exp(-log_scale)
    for i in range(0, len(positions), LANES):
        y = (load(positions, i) - mode) * gain
        octaves = simd.float_bits(simd.absolute(y) + 1) * 2.0**-23
        nodes = simd.minimum(
            octaves * _OCTAVE_NODES, octaves + (_OCTAVE_NODES - 1) * _DENSE_OCTAVES
        )
        nodes = simd.copysign(simd.minimum(nodes, _N_HALF_NODES - 0.01), y) + _N_HALF_NODES
        upper = (nodes - simd.floor(nodes)) * load(weights, i)
        store(work, i, simd.floor(nodes) * LANES)
        store(work, MAX_POINTS + i, load(weights, i) - upper)
        store(work, 2 * MAX_POINTS + i, upper)
    a, alpha_fraction = _locate_interval(alphas, alpha)
    b, beta_fraction = _locate_interval(betas, abs(beta))
    corner, next_alpha = (a * len(betas) + b) * _ROW_LENGTH, len(betas) * _ROW_LENGTH
    s00 = s01 = s10 = s11 = t00 = t01 = t10 = t11 = simd.zeros_like(entries)
    for i in range(len(positions)):
        index, low, high = corner + int(work[0, i]), work[1, i], work[2, i]
        s00 += low * load(entries, index)
        t00 += high * load(entries, index + LANES)
        s01 += low * load(entries, index + _ROW_LENGTH)
        t01 += high * load(entries, index + _ROW_LENGTH + LANES)
        s10 += low * load(entries, index + next_alpha)
        t10 += high * load(entries, index + next_alpha + LANES)
        s11 += low * load(entries, index + next_alpha + _ROW_LENGTH)
        t11 += high * load(entries, index + next_alpha + _ROW_LENGTH + LANES)
    lower_alpha = (1 - beta_fraction) * (s00 + t00) + beta_fraction * (s01 + t01)
    upper_alpha = (1 - beta_fraction) * (s10 + t10) + beta_fraction * (s11 + t11)
    store(sums, 0, (1 - alpha_fraction) * lower_alpha + alpha_fraction * upper_alpha)


@compile_inline
def _compute_newton_step(sums: NDArray, alpha: float, beta: float) -> tuple[tuple, float]:
    """Return a bounded ascent step, even for an indefinite Hessian, and its predicted gain.

    Eliminating the scale and the mode leaves a box-constrained problem in alpha and beta.
    """
    ga, gb, gs, gm = sums[1], sums[2], sums[3], sums[4]
    a_s, a_m, b_s, b_m, sm = sums[8], sums[9], sums[10], sums[11], sums[13]
    beta_sensitivity, damping = (2 - alpha) ** 2, 0.0
    for _ in range(20):  # Damp the diagonal until the matrix is positive definite.
        ss, mm = sums[12] + damping, sums[14] + damping
        inverse = 1 / (ss * mm - sm * sm)
        sa, ma = (mm * a_s - sm * a_m) * inverse, (ss * a_m - sm * a_s) * inverse
        sb, mb = (mm * b_s - sm * b_m) * inverse, (ss * b_m - sm * b_s) * inverse
        aa = sums[5] + 2 * damping - a_s * sa - a_m * ma
        if ss > 0.05 and mm > 0.05 and 0 < inverse < 100 and aa > 0.02:
            break
        damping = max(2 * damping, 0.1)
    # Near alpha = 2 the curvature in beta vanishes, so beta has its own floor and scaled damping.
    ab = sums[6] - a_s * sb - a_m * mb
    bb = max(sums[7] + beta_sensitivity * damping - b_s * sb - b_m * mb, 0.02 * beta_sensitivity)
    ab = _clip_scalar(ab, -0.9 * np.sqrt(aa * bb), 0.9 * np.sqrt(aa * bb))
    s0, m0 = (mm * gs - sm * gm) * inverse, (ss * gm - sm * gs) * inverse
    ra, rb = ga - a_s * s0 - a_m * m0, gb - b_s * s0 - b_m * m0

    a_low, a_high = max(MIN_ALPHA - alpha, -0.3 * alpha), min(MAX_ALPHA - alpha, 0.3 * alpha)
    # Beta approaches its bound gradually, or points end up beyond the steep flank of the density.
    b_low, b_high = -0.6, min(MAX_BETA - beta, (1 - beta) * (0.3 + alpha**2 / 3), 0.6)
    da = _clip_scalar((bb * ra - ab * rb) / (aa * bb - ab * ab), a_low, a_high)
    db = _clip_scalar((rb - ab * da) / bb, b_low, b_high)
    da = _clip_scalar((ra - ab * db) / aa, a_low, a_high)
    db = _clip_scalar((rb - ab * da) / bb, b_low, b_high)
    ds, dm = s0 - sa * da - sb * db, m0 - ma * da - mb * db
    # A damped step underestimates the remaining improvement.
    improvement = abs(ga * da + gb * db + gs * ds + gm * dm) * (5 if damping else 0.5)
    step_size = 1 / max(1, abs(ds), abs(dm) / alpha * 2)
    return (step_size * da, step_size * db, step_size * ds, step_size * dm), improvement


@compile_inline
def _maximize_likelihood(
    table: tuple,
    positions: NDArray,
    weights: NDArray,
    params: tuple,
    tolerance: float,
    work: NDArray,
    sums: NDArray,
) -> tuple:
    best, best_value, step, step_size = params, -np.inf, (0.0, 0.0, 0.0, 0.0), 1.0
    for iteration in range(60):
        _sum_entries(table, positions, weights, params, work, sums)
        value, improvement = sums[0] - params[2], np.inf
        # After 12 iterations no decrease is tolerated, which prevents cycles.
        if value < best_value - _TABLE_NOISE * (iteration < 12):
            step_size /= 2
            if step_size < 0.01:
                return best
        else:
            best, best_value, step_size = params, value, min(2 * step_size, 1.0)
            (da, db, ds, dm), improvement = _compute_newton_step(sums, params[0], abs(params[1]))
            sign = -1.0 if params[1] < 0 else 1.0
            step = (da, sign * db, ds, sign * dm * np.exp(params[2]))
        params = (
            best[0] + step_size * step[0],
            best[1] + step_size * step[1],
            best[2] + step_size * step[2],
            best[3] + step_size * step[3],
        )
        if improvement < tolerance:
            return params
    return best


@compile_inline
def _has_light_tail(
    table: tuple, positions: NDArray, params: tuple, work: NDArray, sums: NDArray
) -> bool:
    """Test that no point lies in the power-law tail that vanishes as ``abs(beta)`` reaches 1."""
    outermost, weights = np.empty(LANES, np.float32), np.empty(LANES, np.float32)
    end = positions[0]
    for position in positions:
        end = position if (position - end) * params[1] < 0 else end
    for i in range(LANES):
        outermost[i], weights[i] = end, 1 / LANES
    _sum_entries(table, outermost, weights, params, work, sums)
    return sums[2] > -0.5 / (1 - MAX_BETA)


@compile_kernel
def _solve_with_table(
    table: tuple, points: NDArray, ends: NDArray, metadata: NDArray, grid_width: int, out: NDArray
) -> None:
    work, sums = np.empty((3, MAX_POINTS), np.float32), np.empty(LANES, np.float32)
    for k in range(len(out)):
        center, unit = metadata[k, CENTER], metadata[k, UNIT]
        if unit == 0:
            zero = 0 * center  # NaN for a sample without data.
            out[k, 0], out[k, 1], out[k, 2], out[k, 3] = 2 + zero, zero, zero, center
            continue
        params = (1.5, 0.0, 0.0, 0.0)
        neighbor = -1 if grid_width == 0 else k - 1 if k % grid_width else k - grid_width
        if neighbor >= 0 and out[neighbor, 2] > 0:
            # Warm start below alpha = 2, where the likelihood does not depend on beta.
            alpha, beta = min(out[neighbor, 0], 1.98), out[neighbor, 1]
            scale = out[neighbor, 2] / unit
            mode = (out[neighbor, 3] - center) / unit + scale * _estimate_mode(alpha, beta)
            if 0.02 < scale < 50 and abs(mode - metadata[k, MEAN]) < 4 * scale:
                params = (alpha, beta, np.log(scale), mode)
        tolerance = (_WINDOW_TOLERANCE if grid_width else _SAMPLE_TOLERANCE) / metadata[k, COUNT]
        positions, weights = (points[0, ends[k] : ends[k + 1]], points[1, ends[k] : ends[k + 1]])
        params = _maximize_likelihood(table, positions, weights, params, tolerance, work, sums)
        alpha, beta, log_scale, mode = params
        is_at_bound = grid_width == 0 and abs(beta) > MAX_BETA - 1e-6
        if is_at_bound and _has_light_tail(table, positions, params, work, sums):
            beta = np.sign(beta)
        scale = unit * np.exp(log_scale)
        out[k, 0], out[k, 1] = (alpha, beta) if alpha < MAX_ALPHA - 1e-6 else (2.0, 0.0)
        out[k, 2], out[k, 3] = scale, center + unit * mode - scale * _estimate_mode(alpha, beta)


def _solve_stable(*arguments: object) -> None:
    _solve_with_table(_build_derivative_table(), *arguments)


def fit_stable(x: ArrayLike, axis: int = -1) -> StableParameters:
    """Fit all four parameters of an alpha-stable distribution by maximum likelihood.

    Tied values are treated as rounded, so they do not drive the scale to zero.

    Parameters
    ----------
    x : array-like
        Samples. Masked and non-finite values are ignored.
    axis : int, default=-1
        The axis along which the values of a sample lie.

    Returns
    -------
    StableParameters
        `alpha` (from 0.4 to 2), `beta` (0 where alpha is 2), `scale` and `loc`, in the S0
        parameterization. A constant sample has alpha 2 and scale 0; one without data has NaN.

    Examples
    --------
    >>> fit = fit_stable(3 * np.random.default_rng(0).standard_cauchy(100_000))
    >>> print(f"{fit.alpha:.1f} {fit.scale:.1f}")
    1.0 3.0
    """
    return StableParameters(*fit_samples(_solve_stable, 4, x, axis))


def fit_stable_windows(band: NDArray, windows: Windows) -> StableParameters:
    return StableParameters(*fit_windows(_solve_stable, 4, band, windows))
