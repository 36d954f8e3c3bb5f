"""A precomputed table of stable distributions, on warped axes along which it varies slowly.

`rebuild_table` writes the file. Only beta >= 0 is stored; negating beta mirrors the density.
"""

from functools import cache
from math import log
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from .._compile import compile_inline, compile_kernel
from ._stable_integral import integrate_stable

MIN_ALPHA, MAX_ALPHA, MAX_BETA = 0.4, 1.998, 0.995
N_ALPHAS, N_BETAS, N_POSITIONS = 56, 28, 321
# Beyond this value of asinh((z - mode) / peak_width), the tails follow power laws.
MAX_WARPED_POSITION = 28.0
_MAX_AXIS_VALUE = float(np.arcsinh(MAX_WARPED_POSITION / 2))
_TABLE_PATH = Path(__file__).with_name("stable_table.npy")
_N_NODES = 6


def estimate_mode(alpha: Any, beta: Any) -> Any:
    """Return a smooth approximation of the mode, most accurate where the peak is narrowest."""
    return -beta * 1.85 * alpha / (1 + (alpha / 0.9) ** 5)


def estimate_peak_width(alpha: Any) -> Any:
    return 0.04 * (alpha / MIN_ALPHA) ** 2.5


def get_alpha_index(alpha: float) -> float:
    # Nodes are denser at small alpha, where the peak narrows, and near 2, where the tails vanish.
    def warp_alpha(value: float) -> float:
        return 6.5 * log(value / MIN_ALPHA) - log((2 - value) / (2 - MIN_ALPHA))

    return (N_ALPHAS - 1) * warp_alpha(alpha) / warp_alpha(MAX_ALPHA)


def get_beta_index(beta: float) -> float:
    return (N_BETAS - 1) * log((1 + beta) / (1 - beta)) / log((1 + MAX_BETA) / (1 - MAX_BETA))


def get_position_index(warped: NDArray) -> NDArray:
    """Return the fractional index for ``warped = asinh((z - mode) / peak_width)``."""
    return (np.arcsinh(warped / 2) + _MAX_AXIS_VALUE) * ((N_POSITIONS - 1) / (2 * _MAX_AXIS_VALUE))


@cache
def get_axes() -> tuple[NDArray, NDArray, NDArray]:
    """Return the table's alphas, betas and warped positions."""
    alphas = [brentq(lambda a, n=n: get_alpha_index(a) - n, 0.3, 1.9999) for n in range(N_ALPHAS)]
    betas = np.tanh(np.linspace(0, np.arctanh(MAX_BETA), N_BETAS))
    warped = 2 * np.sinh(np.linspace(-_MAX_AXIS_VALUE, _MAX_AXIS_VALUE, N_POSITIONS))
    return np.array(alphas), betas, warped


def integrate_row(alpha: float, beta: float) -> NDArray:
    """Return the log density and the logit of the CDF at each position of the table."""
    out = np.empty((3, N_POSITIONS))
    z = estimate_mode(alpha, beta) + estimate_peak_width(alpha) * np.sinh(get_axes()[2])
    integrate_stable(z, alpha, beta, out)
    return np.log([out[0], out[1] / out[2]])


@cache
def load_table() -> NDArray:
    """Return the log density and the logit of the CDF: (2, N_ALPHAS, N_BETAS, N_POSITIONS)."""
    return np.load(_TABLE_PATH)


@compile_inline
def _compute_lagrange_weights(index: float, n: int) -> tuple[int, tuple]:
    """Return the first of the six nodes around a fractional `index`, and their weights."""
    first = min(max(int(index) - 2, 0), n - _N_NODES)
    a = index - first
    b, c, d, e, f = a - 1, a - 2, a - 3, a - 4, a - 5
    ab, cd, ef = a * b, c * d, e * f
    left, middle, right = cd * ef, ab * ef, ab * cd
    return first, (
        b * left * (-1 / 120),
        a * left * (1 / 24),
        d * middle * (-1 / 12),
        c * middle * (1 / 12),
        f * right * (-1 / 24),
        e * right * (1 / 120),
    )


@compile_kernel
def interpolate_table(
    values: NDArray, alpha_index: float, beta_index: float, indices: NDArray
) -> None:
    """Overwrite the fractional position `indices` with the values interpolated at them."""
    first_alpha, alpha_weights = _compute_lagrange_weights(alpha_index, N_ALPHAS)
    first_beta, beta_weights = _compute_lagrange_weights(beta_index, N_BETAS)
    line = np.zeros(N_POSITIONS)
    for a in range(_N_NODES):
        for b in range(_N_NODES):
            weight = alpha_weights[a] * beta_weights[b]
            row = values[first_alpha + a, first_beta + b]
            for j in range(N_POSITIONS):
                line[j] += weight * row[j]
    for i in range(len(indices)):
        if indices[i] == indices[i]:
            first, w = _compute_lagrange_weights(indices[i], N_POSITIONS)
            v = line[first:]
            indices[i] = (
                w[0] * v[0] + w[1] * v[1] + w[2] * v[2] + w[3] * v[3] + w[4] * v[4] + w[5] * v[5]
            )


def rebuild_table() -> None:
    rows = [[integrate_row(alpha, beta) for beta in get_axes()[1]] for alpha in get_axes()[0]]
    np.save(_TABLE_PATH, np.ascontiguousarray(np.moveaxis(np.array(rows), 2, 0), np.float32))
