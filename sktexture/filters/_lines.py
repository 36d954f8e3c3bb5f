"""Oriented line filters and block extrema, which preserve thin and small structures."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .._compile import compile_kernel
from .._compile.simd import LANES
from ._separable import make_padded_indices, store_weighted_sum

# The short-axis sigma of a line in pixels, and the relative weight below which taps are dropped.
_LINE_SIGMA, _MIN_TAP_WEIGHT = 0.6, 0.15


@lru_cache(maxsize=16)
def _make_line_taps(length: int, n_angles: int) -> tuple[NDArray, ...]:
    """Return the row, column and weight of each nonzero tap, and the tap index bounds by angle."""
    y, x = np.mgrid[-2 * length : 2 * length + 1, -2 * length : 2 * length + 1]
    angles = (np.arange(n_angles) * np.pi / n_angles)[:, None, None]
    u, v = x * np.cos(angles) + y * np.sin(angles), y * np.cos(angles) - x * np.sin(angles)
    weights = np.exp(-0.5 * ((u / length) ** 2 + (v / _LINE_SIGMA) ** 2))
    weights[weights < _MIN_TAP_WEIGHT] = 0
    weights /= weights.sum(axis=(1, 2), keepdims=True)
    angle, rows, columns = np.nonzero(weights)
    bounds = np.searchsorted(angle, np.arange(n_angles + 1))
    return rows, columns, weights[weights > 0].astype(np.float32), bounds


@compile_kernel
def _correlate_sparse(
    padded: NDArray, offsets: NDArray, weights: NDArray, bounds: NDArray, out: NDArray
) -> None:
    _, height, width = out.shape
    for i in range(height):
        for k in range(len(out)):
            taps, start = slice(bounds[k], bounds[k + 1]), (k * height + i) * width
            store_weighted_sum(padded[i:], offsets[taps], weights[taps], out, start, width)


def compute_line_means(plane: NDArray, length: int, n_angles: int) -> NDArray:
    """Correlate a float32 plane with thin Gaussian lines whose long-axis sigma is `length`.

    The `n_angles` angles are evenly spaced over 180 degrees, starting from horizontal. The plane is
    padded symmetrically. The result has shape (n_angles, height, width).
    """
    (height, width), radius = plane.shape, 2 * length
    out_width = max(width, LANES)
    rows = make_padded_indices(height, radius, radius, False)
    columns = make_padded_indices(width, radius, radius + out_width - width, False)
    padded = plane.take(rows, axis=0).take(columns, axis=1)
    rows, columns, weights, bounds = _make_line_taps(length, n_angles)
    out = np.empty((n_angles, height, out_width), np.float32)
    _correlate_sparse(padded, rows * padded.shape[1] + columns, weights, bounds, out)
    return out[..., :width]


@compile_kernel
def _write_block_maxima(plane: NDArray, step: int, sign: float, out: NDArray) -> None:
    height, width = plane.shape
    line, radius, factor = np.empty(width, np.float32), step // 2, np.float32(sign)
    for i in range(len(out)):
        line[:] = -np.inf
        bottom = height if i == len(out) - 1 else i * step + radius + 1
        for row in range(max(i * step - radius, 0), bottom):
            values = plane[row]
            for j in range(width):
                value = factor * values[j]
                line[j] = value if value > line[j] else line[j]
        for j in range(out.shape[1]):
            maximum = line[j * step]
            right = width if j == out.shape[1] - 1 else j * step + radius + 1
            for column in range(max(j * step - radius, 0), right):
                maximum = line[column] if line[column] > maximum else maximum
            out[i, j] = factor * maximum


def compute_block_extrema(plane: NDArray, step: int, sign: int = 1) -> NDArray:
    """Return the maximum (`sign` 1) or minimum (`sign` -1) around every `step`-th pixel.

    A block has radius ``step // 2``. The last block of each axis extends to the border.
    """
    out = np.empty([-(-side // step) for side in plane.shape], np.float32)
    _write_block_maxima(np.ascontiguousarray(plane, np.float32), step, float(sign), out)
    return out
