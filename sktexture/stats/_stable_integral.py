"""The stable density and CDF from Zolotarev's integrals (Nolan, 1997).

Both integrate a function of ``g(theta)``, which is monotonic and can cross 1 arbitrarily close to
either end of its interval. Theta is therefore a logistic function of the integration variable
``t``, its distances to both ends are computed without cancellation, and adaptive Gauss-Legendre
panels extend outwards from ``g = 1``. The relative error stays small in the far tails.
"""

import numpy as np
from numpy.typing import NDArray

from .._compile import compile_inline, compile_kernel

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
_MAX_T = 600.0
# The distribution is smooth in alpha, but the formulas divide by alpha - 1.
_MIN_DISTANCE_FROM_ONE = 2e-6


@compile_kernel
def _evaluate_log_g(t: float, constants: tuple) -> tuple[float, float, float]:
    """Return log g and the distances from theta to the lower and upper ends of its interval."""
    alpha, length, remainder, alpha_remainder, constant = constants
    small = np.exp(-abs(t))
    near, far = length * small / (1 + small), length / (1 + small)
    a, b = (near, far) if t < 0 else (far, near)
    # Each sine takes the smaller of its angle and the supplement, which has the lower error.
    cos_theta = np.sin(min(b, remainder + a))
    sin_alpha = np.sin(min(alpha * a, alpha_remainder + alpha * b))
    supplement = remainder + (1 - alpha) * a if alpha < 1 else alpha_remainder + (alpha - 1) * b
    mixed = np.sin(min(alpha * a + b, supplement))
    log_g = (constant + alpha * np.log(cos_theta / sin_alpha)) / (alpha - 1)
    return log_g + np.log(mixed / cos_theta), a, b


@compile_inline
def _find_peak(constants: tuple) -> float:
    """Bisect for the ``t`` at which g is its minimum plus 1. The minimum is 0 in a heavy tail."""
    slope_sign = 1.0 if constants[0] < 1 else -1.0
    min_log_g = _evaluate_log_g(-slope_sign * _MAX_T, constants)[0]
    level = np.log1p(np.exp(min(min_log_g, 7.0)))
    low, high = -_MAX_T, _MAX_T
    for _ in range(64):
        middle = (low + high) / 2
        excess = _evaluate_log_g(middle, constants)[0] - level
        if abs(excess) < 0.1 * np.exp(-level):
            break
        low, high = (low, middle) if slope_sign * excess > 0 else (middle, high)
    return middle


@compile_inline
def _integrate_panels(constants: tuple) -> tuple[float, float, float]:
    """Return the integrals over theta of g exp(-g), exp(-g) and 1 - exp(-g)."""
    start, peak, below, above = _find_peak(constants), 0.0, 0.0, 0.0
    for direction in (-1.0, 1.0):
        t, width = start, min(1.0, abs(constants[0] - 1))
        log_g_start, a, b = _evaluate_log_g(t, constants)
        g = np.exp(min(log_g_start, 7.0))
        for _ in range(2000):
            log_g_end, next_a, next_b = _evaluate_log_g(t + direction * width, constants)
            next_g = np.exp(min(log_g_end, 7.0))
            if width > 1e-12 and (abs(log_g_end - log_g_start) > 1.5 or abs(next_g - g) > 3):
                width /= 2
                continue
            for node in range(len(_NODES)):
                node_t = t + direction * width * (1 + _NODES[node]) / 2
                log_g, a, b = _evaluate_log_g(node_t, constants)
                weight = _WEIGHTS[node] * width / 2 * a * b / constants[1]
                value = np.exp(min(log_g, 7.0))
                peak += weight * value * np.exp(-value)
                below += weight * np.exp(-value)
                above -= weight * np.expm1(-value)
            t, log_g_start, g, a, b = t + direction * width, log_g_end, next_g, next_a, next_b
            width = min(1.6 * width, 2.0)
            remaining = a if direction < 0 else b
            if remaining * g * np.exp(-g) <= 1e-10 * peak or abs(t) > _MAX_T:
                break
        remaining = a if direction < 0 else b
        below, above = below + remaining * np.exp(-g), above - remaining * np.expm1(-g)
    return peak, below, above


@compile_kernel
def integrate_stable(z: NDArray, alpha: float, beta: float, out: NDArray) -> None:
    """Write the standard S0 density, CDF and survival function at `z` to the rows of `out`."""
    if abs(alpha - 1) < _MIN_DISTANCE_FROM_ONE:
        alpha = 1 + _MIN_DISTANCE_FROM_ONE
    tangent = beta * np.tan(np.pi * alpha / 2) if alpha < 2 else 0.0
    for i in range(len(z)):
        shifted = z[i] + tangent
        sign = 1.0 if shifted >= 0 else -1.0
        distance = min(max(abs(shifted), 1e-30), 1e150)
        length = np.pi / 2 + np.arctan(sign * tangent) / alpha
        if alpha < 1 and abs(beta) == 1:
            length = np.pi * (sign == beta)
        remainder = max(np.pi - length, 0.0)
        is_light_tail = alpha == 2 or (alpha > 1 and sign * beta == -1)
        alpha_remainder = 0.0 if is_light_tail else max(np.pi - alpha * length, 0.0)
        density = outer = inside = 0.0
        if length > 0:
            constant = alpha * np.log(distance) - np.log1p(tangent**2) / 2
            constants = alpha, length, remainder, alpha_remainder, constant
            peak, below, above = _integrate_panels(constants)
            density = alpha * peak / (np.pi * abs(alpha - 1) * distance)
            outer, inside = (below, above) if alpha > 1 else (above, below)
        outer, inside = outer / np.pi, min((remainder + inside) / np.pi, 1.0)
        if np.isinf(shifted):
            density, outer, inside = 0.0, 0.0, 1.0
        elif shifted != shifted:
            density = outer = inside = np.nan
        out[0, i] = density
        out[1, i], out[2, i] = (inside, outer) if sign > 0 else (outer, inside)
