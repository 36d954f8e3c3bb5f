"""Haralick's statistics of symmetric gray-level co-occurrence matrices.

A matrix is stored as its lower triangle: the levels ``low <= high`` have the code ``high * (high +
1) / 2 + low``.
"""

from functools import cache, lru_cache, partial
from math import copysign, cos, floor, radians, sin

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from .._compile import compile_kernel, compile_leaf
from ._windows import Windows

HARALICK = (
    "ASM",
    "contrast",
    "correlation",
    "variance",
    "homogeneity",
    "sum_average",
    "sum_variance",
    "sum_entropy",
    "entropy",
    "difference_variance",
    "difference_entropy",
    "information_correlation1",
    "information_correlation2",
    "dissimilarity",
)
_N_STATISTICS = len(HARALICK)
MAX_LEVELS = 256

# In levels. Added so that a value on a bin edge goes to the upper bin despite rounding.
_ROUNDING_MARGIN = 1e-9
# A smaller entropy is rounding error: one different pair in the largest image gives 1e-7.
_MIN_ENTROPY = 1e-12
_TABULATED_COUNTS = 2**16


@compile_kernel
def _quantize_values(
    values: NDArray, low: float, gain: float, max_level: float, noise: float, out: NDArray
) -> None:
    for i in range(len(values)):
        value = values[i] if abs(values[i]) > noise else 0.0
        level = (value - low) * gain + _ROUNDING_MARGIN
        level = level if level > 0 else 0.0
        level = level if level < max_level else max_level
        out[i] = np.int32(level if values[i] == values[i] else -1.0)


def quantize_levels(
    values: NDArray, low: float, high: float, levels: int, noise: float = 0
) -> NDArray:
    """Quantize the range from `low` to `high` into `levels` equal bins, as int16.

    Values outside the range are clipped, values within `noise` of 0 count as 0, and NaN gives -1.
    """
    out, gain = np.empty(values.shape, np.int16), levels / (high - low)
    _quantize_values(values.ravel(), low, gain, levels - 1.0, float(noise), out.ravel())
    return out


@lru_cache(maxsize=256)
def compute_pair_offset(distance: float, angle: float) -> tuple[int, int]:
    """Return the nearest integer (row, column) offset for a distance and an angle in degrees."""
    exact = distance * sin(radians(angle)), distance * cos(radians(angle))
    row, column = (int(copysign(floor(abs(shift) + 0.5), shift)) for shift in exact)
    return row, column


@compile_kernel
def _encode_pairs(quantized: NDArray, shift: int, out: NDArray) -> None:
    """Write the code of the pair ``(quantized[i], quantized[i + shift])`` for each ``i``."""
    shifted = quantized[shift:]
    for i in range(len(shifted)):
        low, high = min(quantized[i], shifted[i]), np.uint16(max(quantized[i], shifted[i]))
        code = np.uint16(np.uint16(high * (high + 1)) >> 1) + np.uint16(low)
        out[i] = np.uint16(code) if low >= 0 else np.uint16(0xFFFF)


@cache
def _tabulate_n_log_n() -> NDArray:
    return xlogy(*[np.arange(float(_TABULATED_COUNTS))] * 2)


# These take a row index, because creating a view costs more than processing a short row.
@compile_leaf
def _find_row_max(counts: NDArray, row: int) -> np.int32:
    max_count = np.int32(0)
    for k in range(counts.shape[1]):
        max_count = max(max_count, counts[row, k])
    return max_count


@compile_leaf
def _add_row(counts: NDArray, row: int, sums: NDArray, target: int) -> None:
    for k in range(counts.shape[1]):
        sums[target, k] += counts[row, k]


@compile_leaf
def _add_n_log_n(
    counts: NDArray, row: int, max_count: np.int32, table: NDArray, sums: NDArray
) -> None:
    if max_count < len(table):
        for k in range(counts.shape[1]):
            sums[k] += table[np.uint32(counts[row, k])]
    else:
        for k in range(counts.shape[1]):
            sums[k] += counts[row, k] * np.log(max(counts[row, k], 1.0))


@compile_kernel
def _summarize_histograms(histograms: NDArray, table: NDArray) -> NDArray:
    """Return the mean, variance and entropy of each column, a histogram of 0, 1, 2 and so on."""
    n = histograms.shape[1]
    out, total = np.zeros((4, n)), np.zeros((1, n), np.int32)
    mean, variance, entropy, total_n_log_n = out[0], out[1], out[2], out[3]
    for value in range(len(histograms)):
        max_count = _find_row_max(histograms, value)
        if max_count > 0:
            _add_row(histograms, value, total, 0)
            _add_n_log_n(histograms, value, max_count, table, entropy)
            for k in range(n):
                mean[k] += histograms[value, k] * float(value)
                variance[k] += histograms[value, k] * float(value * value)
    _add_n_log_n(total, 0, _find_row_max(total, 0), table, total_n_log_n)
    for k in range(n):
        mean[k] /= total[0, k]
        variance[k] = variance[k] / total[0, k] - mean[k] ** 2
        entropy[k] = (total_n_log_n[k] - entropy[k]) / total[0, k]
        if entropy[k] < _MIN_ENTROPY:
            variance[k] = entropy[k] = 0
    return out


@compile_kernel
def _compute_statistics(levels: int, table: NDArray, counts: NDArray) -> NDArray:
    n = counts.shape[1]
    marginals, differences = np.zeros((levels, n), np.int32), np.zeros((levels, n), np.int32)
    sums, n_pairs = np.zeros((2 * levels - 1, n), np.int32), np.zeros((1, n), np.int32)
    squares, homogeneity = np.zeros(n), np.zeros(n)
    n_log_n, total_n_log_n = np.zeros(n), np.zeros(n)
    for high in range(levels):
        for low in range(high + 1):
            cell = high * (high + 1) // 2 + low
            max_count = _find_row_max(counts, cell)
            if max_count > 0:
                _add_row(counts, cell, marginals, low)
                _add_row(counts, cell, marginals, high)
                _add_row(counts, cell, sums, high + low)
                _add_row(counts, cell, differences, high - low)
                _add_n_log_n(counts, cell, max_count, table, n_log_n)
                # An off-diagonal count is split between two entries of the symmetric matrix.
                weight = 1.0 if low == high else 0.5
                for k in range(n):
                    squares[k] += weight * float(counts[cell, k]) * float(counts[cell, k])
    for distance in range(levels):
        _add_row(differences, distance, n_pairs, 0)
        for k in range(n):
            homogeneity[k] += differences[distance, k] * (1 / (1 + distance * distance))
    _add_n_log_n(n_pairs, 0, _find_row_max(n_pairs, 0), table, total_n_log_n)
    marginal = _summarize_histograms(marginals, table)
    level_sum = _summarize_histograms(sums, table)
    difference = _summarize_histograms(differences, table)

    out = np.empty((_N_STATISTICS, n))
    for k in range(n):
        normalizer = 1 / n_pairs[0, k] if n_pairs[0, k] else np.nan
        is_constant = marginal[2, k] == 0
        contrast = difference[1, k] + difference[0, k] ** 2
        n_off_diagonal = n_pairs[0, k] - differences[0, k]
        entropy = (total_n_log_n[k] - n_log_n[k] + n_off_diagonal * np.log(2.0)) * normalizer
        # Haralick's HXY1 and HXY2 both equal twice the marginal entropy.
        information = 2 * marginal[2, k] - entropy
        information = 0.0 if information < _MIN_ENTROPY else information
        out[0, k] = 1.0 if is_constant else squares[k] * normalizer * normalizer
        out[1, k] = contrast
        out[2, k] = 1.0 if is_constant else 1 - contrast / (2 * marginal[1, k])
        out[3, k] = marginal[1, k]
        out[4, k] = 1.0 if is_constant else homogeneity[k] * normalizer
        out[5, k], out[6, k], out[7, k] = level_sum[0, k], level_sum[1, k], level_sum[2, k]
        out[8, k] = 0.0 if is_constant else entropy
        out[9, k], out[10, k] = difference[1, k], difference[2, k]
        out[11, k] = 0.0 if is_constant else -information / marginal[2, k]
        out[12, k] = np.sqrt(1 - np.exp(-2 * information))
        out[13, k] = difference[0, k]
    return out


def compute_haralick(
    quantized: NDArray, windows: Windows, levels: int, offset: tuple[int, ...]
) -> NDArray:
    """Return the `HARALICK` statistics of each window, with shape (14, *windows.shape).

    `quantized` comes from `quantize_levels`, and `offset` has one entry for each of its axes. A
    pair is counted if both elements are in the window. A window without pairs gives NaN.
    """
    offset = max(tuple(offset), tuple(-shift for shift in offset))  # The matrix is symmetric.
    flat_offset = 0
    for length, shift in zip(quantized.shape, offset, strict=True):
        flat_offset = flat_offset * length + shift
    # A pair that wraps around the end of an axis is in no window, so its code is never read.
    codes = np.empty(quantized.shape, np.uint16)
    _encode_pairs(quantized.ravel(), max(flat_offset, 0), codes.ravel())
    function = partial(_compute_statistics, levels, _tabulate_n_log_n())
    return windows.apply_to_counts(function, codes, levels * (levels + 1) // 2, offset)
