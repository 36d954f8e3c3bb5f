"""Kernels that reduce a sample, or each window of a band, to a few weighted points.

Likelihoods are summed over these points, so the cost of a solver does not grow with the sample. A
point is the mean of one histogram bin. Positions ``z`` are relative to the median, in units of half
the interquartile range, which makes fits equivariant to shifts and scaling. Bin indices are the
leading float32 bits of ``1 + gain * |z|``: linear near the median, logarithmic in the tails.

`points` has a row of positions and a row of weights, which sum to 1 for each sample. Sample ``k``
occupies the columns from ``ends[k]`` to ``ends[k + 1]``, a multiple of `LANES`, and is described
by ``metadata[k]``.
"""

from math import gcd

import numpy as np
from numpy.typing import NDArray

from .._compile import compile_inline, compile_kernel
from .._compile.simd import LANES

# Columns of `metadata`. A value is CENTER + UNIT * position, and UNIT is 0 for a constant sample.
# MEAN and HALF_STEP, the quantization error of a distance from the mean, are in position units.
CENTER, UNIT, MEAN, HALF_STEP, COUNT = range(5)
MAX_POINTS = 2048 + 2 * LANES

# Binnings: (log2 of the bins per octave, bins on each side of the median, gain).
_FINE, _MEDIUM, _COARSE = (5, 1024, 16.0), (3, 192, 8.0), (2, 64, 4.0)
# A code packs a bin index and a position in the bin. A histogram entry packs a count and a sum of
# such positions.
_POSITION_BITS, _SUM_BITS = 8, 35
_FLOAT_ONE_BITS = 127 << 23
_SUBSAMPLE_SIZE = 64
_N_TIE_POINTS = 8


@compile_inline
def _encode_bins(z: NDArray, binning: tuple, codes: NDArray) -> None:
    bits, n_half_bins, gain = binning
    middle = np.int32(n_half_bins << _POSITION_BITS)
    for i in range(len(z)):
        warped = np.float32(np.float32(1) + abs(z[i]) * np.float32(gain)).view(np.int32)
        shifted = np.int32(np.int32(warped - _FLOAT_ONE_BITS) >> (23 - bits - _POSITION_BITS))
        magnitude = min(shifted, np.int32(middle - 1))
        code = middle + magnitude if z[i] >= 0 else middle - 1 - magnitude
        codes[i] = code if z[i] == z[i] else 2 * middle  # NaN goes to an extra bin.


@compile_inline
def _make_bin_increment(code: int) -> int:
    return (1 << _SUM_BITS) + (code & (2**_POSITION_BITS - 1))


@compile_inline
def _decode_histogram(
    histogram: NDArray, binning: tuple, scratch: NDArray, points: NDArray, start: int
) -> int:
    """Write each non-empty bin's mean and count, and return the number of such bins."""
    bits, n_half_bins, gain = binning
    bins, entries, n = scratch[0], scratch[1], np.uint64(0)
    for index in range(2 * n_half_bins):
        bins[n], entries[n] = index - n_half_bins, histogram[index]
        n += np.uint64(histogram[index] != 0)
    positions, weights = points[0, start:], points[1, start:]
    for k in range(np.int64(n)):
        count = np.float32(entries[k] >> _SUM_BITS)
        position_in_bin = np.float32(entries[k] & (2**_SUM_BITS - 1)) / count + np.float32(0.5)
        code = np.float32(bins[k]) + position_in_bin * np.float32(2.0**-_POSITION_BITS)
        float_bits = np.int32(abs(code) * np.float32(1 << (23 - bits))) + _FLOAT_ONE_BITS
        warped = np.int32(float_bits).view(np.float32)
        magnitude = (warped - np.float32(1)) * np.float32(1 / gain)
        positions[k], weights[k] = (magnitude if code >= 0 else -magnitude), count
    return int(np.int64(n))


@compile_inline
def _finalize_points(points: NDArray, start: int, n: int) -> tuple:
    """Pad to full vectors and normalize; return the end index, count, mean and maximum weight."""
    padded = -(-n // LANES) * LANES
    positions, weights = points[0, start:], points[1, start:]
    for k in range(n, padded):
        positions[k], weights[k] = positions[0], 0
    count = moment = np.float32(0)
    max_weight = np.int32(0)
    for k in range(padded):
        count += weights[k]
        moment += weights[k] * positions[k]
        max_weight = max(max_weight, np.int32(weights[k]))
    for k in range(padded):
        weights[k] *= np.float32(1) / count
    return start + padded, count, moment / count, max_weight / count


@compile_kernel
def _sort_short(values: NDArray) -> None:
    # A rank sort vectorizes, and is faster than a branching sort at this size.
    n = len(values)
    ranks, copy = np.empty(n, np.int64), np.empty(n)
    for i in range(n):
        rank = 0
        for j in range(n):
            rank += values[j] < values[i]
        ranks[i], copy[i] = rank, values[i]
    for i in range(n):
        values[i] = -np.inf
    for i in range(n):
        values[ranks[i]] = copy[i]
    for i in range(1, n):
        values[i] = max(values[i], values[i - 1])


@compile_inline
def _draw_subsample(values: NDArray) -> NDArray:
    """Return a sorted subsample of finite values. A golden-ratio stride avoids image periods."""
    n = len(values)
    step = int(0.618 * n) + 1
    while gcd(step, n) != 1:
        step += 1
    subsample, n_finite, index = np.empty(_SUBSAMPLE_SIZE), 0, 0
    for _ in range(n):
        subsample[n_finite] = values[index]
        n_finite += np.isfinite(values[index])
        if n_finite == _SUBSAMPLE_SIZE:
            break
        index = index + step - n if index + step >= n else index + step
    _sort_short(subsample[:n_finite])
    return subsample[:n_finite]


@compile_inline
def _compute_median_and_half_iqr(subsample: NDArray) -> tuple[float, float]:
    n = len(subsample)
    median = (subsample[n // 2] + subsample[(n - 1) // 2]) / 2
    return median, (subsample[n - 1 - n // 4] - subsample[n // 4]) / 2


@compile_inline
def _find_ties(
    values: NDArray, subsample: NDArray, tolerance: float
) -> tuple[float, int, float, float]:
    """Return the modal value, its count, the half width of its interval, and half the data step.

    A likelihood is unbounded on tied values, so they are treated as uniform on an interval. That
    extends halfway to the nearest other value, and widens with the fraction of ties in case that
    value is very close. The count is 0 if ties are negligible.
    """
    longest, start, value = 1, 0, 0.0
    for i in range(len(subsample)):
        while subsample[i] - subsample[start] > tolerance:
            start += 1
        if i - start >= longest:
            longest, value = i - start + 1, subsample[(start + i) // 2]
    if longest == 1 and len(subsample) > 1:
        return value, 0, 0.0, 0.0
    value = value if longest > 1 else subsample[0]
    n_ties, n_others, min_distance, squares = 0, 0, np.inf, 0.0
    for i in range(len(values)):
        distance = abs(values[i] - value)
        is_distinct = tolerance < distance < np.inf
        n_ties += distance <= tolerance
        n_others += is_distinct
        squares += distance**2 if is_distinct else 0.0
        min_distance = distance if is_distinct and distance < min_distance else min_distance
    if n_others == 0:
        return value, n_ties, 0.0, 0.0
    if n_ties < max(3, n_others / 100):
        return value, 0, 0.0, 0.0
    distances = np.empty(len(subsample))
    for i in range(len(subsample)):
        distances[i] = abs(subsample[i] - value)
    _sort_short(distances)
    rank = (2 * len(subsample) + longest - 1) // 3
    typical_distance = distances[rank] if longest < len(subsample) else np.sqrt(squares / n_others)
    tie_fraction = n_ties / (n_ties + n_others)
    width = min_distance / 2 + tie_fraction * (typical_distance - min_distance)
    width = min(width, np.sqrt(squares / (n_ties + n_others)))
    return value, n_ties, width, min(min_distance / 2, width)


@compile_kernel
def _write_points(
    z: NDArray, binning: tuple, max_unbinned: int, points: NDArray, first: int
) -> int:
    """Write `z` as points, binned if it is longer than `max_unbinned`; return their number."""
    if len(z) <= max_unbinned:
        n = 0
        for i in range(len(z)):
            points[0, first + n], points[1, first + n] = z[i], 1
            n += z[i] == z[i]
        return n
    histogram, codes = np.zeros(2 * binning[1] + 1, np.int64), np.empty(1024, np.uint32)
    for start in range(0, len(z), len(codes)):
        chunk = z[start : start + len(codes)]
        _encode_bins(chunk, binning, codes)
        for i in range(len(chunk)):
            histogram[codes[i] >> _POSITION_BITS] += _make_bin_increment(codes[i])
    scratch = np.empty((2, len(histogram)), np.int64)
    return _decode_histogram(histogram, binning, scratch, points, first)


@compile_kernel
def reduce_sample(
    values: NDArray, resolution: float, exact: bool, points: NDArray, start: int, metadata: NDArray
) -> int:
    """Reduce the finite values of one sample, and return the end index of its points."""
    subsample = _draw_subsample(values)
    metadata[CENTER] = np.nan
    metadata[UNIT] = metadata[MEAN] = metadata[HALF_STEP] = metadata[COUNT] = 0
    if len(subsample) == 0:
        return start
    trim = len(subsample) // 16
    tolerance = max(resolution, 1e-7 * (subsample[len(subsample) - 1 - trim] - subsample[trim]))
    tied_value, n_ties, width, half_step = _find_ties(values, subsample, tolerance)
    center, unit = _compute_median_and_half_iqr(subsample)
    metadata[CENTER] = center
    if n_ties and width == 0:
        return start
    unit = max(unit, width)
    if unit == 0:
        unit = max(subsample[-1] - subsample[0], tolerance)
    z, offset = np.empty(len(values), np.float32), 0.0
    tie_radius = tolerance if n_ties else -1.0
    for i in range(len(values)):
        position = (values[i] - center) * (1 / unit)
        finite = abs(position) < np.inf
        offset += position if finite else 0.0
        kept = finite and abs(values[i] - tied_value) > tie_radius
        z[i] = min(max(position, -1e15), 1e15) if kept else np.nan
    binning, max_unbinned = (_FINE, 1024) if exact else (_MEDIUM, _SUBSAMPLE_SIZE)
    n = _write_points(z, binning, max_unbinned, points, start)
    for k in range(_N_TIE_POINTS if n_ties else 0):
        value = tied_value - center + width * ((2 * k + 1) / _N_TIE_POINTS - 1)
        points[0, start + n], points[1, start + n] = value / unit, n_ties / _N_TIE_POINTS
        n += 1
    end, count, _, _ = _finalize_points(points, start, n)
    if len(values) > max_unbinned:
        bits, _, gain = binning
        half_step = max(half_step, (unit / gain + abs(offset / count) * unit) / (2 << bits))
    metadata[UNIT], metadata[MEAN] = unit, offset / count
    metadata[HALF_STEP], metadata[COUNT] = half_step / unit, count
    return end


@compile_kernel
def reduce_segments(
    values: NDArray,
    bounds: NDArray,
    resolution: float,
    points: NDArray,
    ends: NDArray,
    metadata: NDArray,
) -> None:
    """Reduce each sample ``values[bounds[k] : bounds[k + 1]]``."""
    exact = np.bool_(len(bounds) > 0)  # A literal would compile a second specialization.
    for k in range(len(bounds) - 1):
        sample = values[bounds[k] : bounds[k + 1]]
        ends[k + 1] = reduce_sample(sample, resolution, exact, points, ends[k], metadata[k])


@compile_inline
def _copy_window(
    band: NDArray, top: int, bottom: int, left: int, right: int, out: NDArray
) -> NDArray:
    width = right - left
    for row in range(top, bottom):
        source, target = band[row, left:right], out[(row - top) * width :]
        for j in range(width):
            target[j] = source[j]
    return out[: (bottom - top) * width]


@compile_inline
def _add_rows(
    codes: NDArray, column_strips: NDArray, start: int, stop: int, sign: int, strips: NDArray
) -> None:
    for row in range(start, stop):
        line = codes[row * len(column_strips) :]
        for j in range(len(column_strips)):
            code = line[j]
            strips[column_strips[j], code >> _POSITION_BITS] += sign * _make_bin_increment(code)


@compile_inline
def _add_strips(strips: NDArray, start: int, stop: int, sign: int, histogram: NDArray) -> None:
    for strip in range(start, stop):
        for index in range(2 * _COARSE[1]):
            histogram[index] += sign * strips[strip, index]


@compile_kernel
def reduce_windows(
    band: NDArray,
    rows: NDArray,
    columns: NDArray,
    resolution: float,
    points: NDArray,
    ends: NDArray,
    metadata: NDArray,
) -> None:
    """Reduce a block of 2-D windows in row-major order, at a cost independent of their size.

    The block shares one set of bins. Each strip of columns between two window edges has a histogram
    that is updated as the windows move down, and the histogram of a window is a running sum of
    strips. A window that the shared bins do not resolve, such as one of low variance beside one of
    high variance, is reduced separately.
    """
    top, left, right = rows[0, 0], columns[0, 0], columns[-1, 1]
    z = np.empty((rows[-1, 1] - top) * (right - left), np.float32)
    subsample = _draw_subsample(_copy_window(band, top, rows[-1, 1], left, right, z))
    center, unit = _compute_median_and_half_iqr(subsample) if len(subsample) else (0.0, 0.0)
    for i in range(len(z)):
        z[i] = (z[i] - np.float32(center)) * np.float32(1 / unit)
    codes = np.empty(len(z), np.uint32)
    _encode_bins(z, _COARSE, codes)

    edges = np.zeros(right - left + 1, np.int64)
    for j in range(len(columns)):
        edges[columns[j, 0] - left] = edges[columns[j, 1] - left] = 1
    edges[0] = 0
    for j in range(1, len(edges)):
        edges[j] += edges[j - 1]
    strips = np.zeros((edges[-1], 2 * _COARSE[1] + 8), np.int64)
    histogram = np.empty(strips.shape[1], np.int64)
    scratch = np.empty((2, strips.shape[1]), np.int64)

    upper = lower = 0
    for i in range(len(rows)):
        _add_rows(codes, edges[:-1], lower, rows[i, 1] - top, 1, strips)
        _add_rows(codes, edges[:-1], upper, rows[i, 0] - top, -1, strips)
        upper, lower = rows[i, 0] - top, rows[i, 1] - top
        histogram[:] = 0
        first = last = 0
        for j in range(len(columns)):
            _add_strips(strips, last, edges[columns[j, 1] - left], 1, histogram)
            _add_strips(strips, first, edges[columns[j, 0] - left], -1, histogram)
            first, last = edges[columns[j, 0] - left], edges[columns[j, 1] - left]
            k = i * len(columns) + j
            n = _decode_histogram(histogram, _COARSE, scratch, points, ends[k])
            ends[k + 1], count, mean, max_weight = _finalize_points(points, ends[k], n)
            if unit > resolution and count > _SUBSAMPLE_SIZE and max_weight < 0.2:
                metadata[k, CENTER], metadata[k, UNIT], metadata[k, MEAN] = center, unit, mean
                metadata[k, HALF_STEP] = (1 / _COARSE[2] + abs(mean)) / (2 << _COARSE[0])
                metadata[k, COUNT] = count
            else:
                sample = _copy_window(band, rows[i, 0], rows[i, 1], columns[j, 0], columns[j, 1], z)
                ends[k + 1] = reduce_sample(sample, resolution, n < 0, points, ends[k], metadata[k])
