"""Histograms of integer codes in a grid of windows.

A counts array has one row per code and one column per window, so that inner loops run along the
windows. An extra last row collects the codes of missing data.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import product, starmap

import numpy as np
from numpy.typing import NDArray

from .._compile import compile_inline, compile_kernel
from .._utils import round_up

type HistogramFunction = Callable[[NDArray], NDArray]

MAX_CODES = 2**16 - 1
# The size of a counts array: large enough to amortize Python calls, small enough for the CPU cache.
_COUNTS_PER_BLOCK = 2**17
# Windows per block. Multiples of the minimum leave no remainder in vectorized loops.
_MIN_BLOCK, _MAX_BLOCK = 64, 2048


def check_codes(codes: NDArray, n_codes: int) -> NDArray:
    """Validate codes and convert them to uint16, in which -1 is greater than every code."""
    if codes.dtype.kind not in "biu" or not 0 < n_codes <= MAX_CODES:
        raise ValueError(
            f"Got n_codes={n_codes} and codes of dtype {codes.dtype}, but the codes must be "
            f"integers and n_codes from 1 to {MAX_CODES:,}."
        )
    return np.ascontiguousarray(codes, np.uint16)


def iter_boxes(spans: Sequence[NDArray]) -> Iterator[tuple[slice, ...]]:
    """Yield the slices of each window in the product of per-axis `spans`, in C order."""
    return product(*[starmap(slice, axis_spans.tolist()) for axis_spans in spans])


def iter_count_blocks(n_windows: int, n_codes: int) -> Iterator[tuple[slice, NDArray]]:
    """Split a row of windows into blocks, and yield each block's slice with zeroed counts."""
    size = min(round_up(_COUNTS_PER_BLOCK // n_codes, _MIN_BLOCK), _MAX_BLOCK)
    for start in range(0, n_windows, size):
        stop = min(start + size, n_windows)
        yield slice(start, stop), np.zeros((n_codes + 1, stop - start), np.int32)


@compile_kernel
def _count_window(planes: NDArray, rows: NDArray, columns: NDArray, out: NDArray) -> None:
    # Adjacent codes are often equal; four counters per code break the chain of dependent stores.
    counts, missing_code = np.zeros((len(out), 4), np.int32), np.uint16(len(out) - 1)
    line = np.empty(columns[0, 1] - columns[0, 0], np.uint16)
    for plane in range(len(planes)):
        for row in range(rows[0, 0], rows[0, 1]):
            source = planes[plane, row, columns[0, 0] :]
            for j in range(len(line)):
                line[j] = min(source[j], missing_code)
            for j in range(len(line) // 4):
                for k in range(4):
                    counts[line[4 * j + k], k] += 1
            for j in range(len(line) // 4 * 4, len(line)):
                counts[line[j], 0] += 1
    for code in range(len(out)):
        out[code, 0] = counts[code, 0] + counts[code, 1] + counts[code, 2] + counts[code, 3]


@compile_inline
def _add_rows(
    codes: NDArray, start: int, stop: int, sign: int, left: int, windows: NDArray, counts: NDArray
) -> None:
    missing_code = np.uint16(len(counts) - 1)
    for row in range(start, stop):
        line = codes[row, left:]
        for j in range(len(windows)):
            code = min(line[j], missing_code)
            for window in range(windows[j, 0], windows[j, 1]):
                counts[code, window] += np.int32(sign)


@compile_kernel
def _slide_windows(
    planes: NDArray, old: NDArray, new: NDArray, left: int, windows: NDArray, counts: NDArray
) -> None:
    """Update the `counts` of a row of windows as it moves from the row span `old` to `new`.

    Column ``left + j`` is in the windows ``range(*windows[j])``.
    """
    for plane in range(len(planes)):
        _add_rows(planes[plane], old[0], min(old[1], new[0]), -1, left, windows, counts)
        _add_rows(planes[plane], max(old[1], new[0]), new[1], 1, left, windows, counts)


def apply_to_histograms(
    function: HistogramFunction, codes: NDArray, n_codes: int, spans: Sequence[NDArray]
) -> NDArray:
    """Return `function` of the histogram of each window, with shape (n_values, *grid shape)."""
    *leading_spans, rows, columns = spans
    grid_shape = tuple(map(len, spans))

    def stack_planes(box: tuple[slice, ...]) -> NDArray:
        return np.ascontiguousarray(codes[box]).reshape(-1, *codes.shape[-2:])

    if max(grid_shape) == 1:
        counts = np.empty((n_codes + 1, 1), np.int32)
        planes = stack_planes(next(iter_boxes(leading_spans))) if leading_spans else codes[None]
        _count_window(planes, rows, columns, counts)
        return function(counts[:-1]).reshape(-1, *grid_shape)
    n_values = len(function(np.zeros((n_codes, 1), np.int32)))
    out = np.empty((n_values, *grid_shape), np.float32)
    for index, planes in enumerate(map(stack_planes, iter_boxes(leading_spans))):
        target = out.reshape(n_values, -1, len(rows), len(columns))[:, index]
        for block, counts in iter_count_blocks(len(columns), n_codes):
            starts, stops = columns[block].T
            covered = np.arange(starts[0], stops[-1])
            bounds = [np.searchsorted(edges, covered, "right") for edges in (stops, starts)]
            windows, previous = np.column_stack(bounds).astype(np.uint32), np.zeros(2, rows.dtype)
            for i, span in enumerate(rows):
                _slide_windows(planes, previous, span, starts[0], windows, counts)
                target[:, i, block], previous = function(counts[:-1]), span
    return out


def normalize_counts(counts: NDArray) -> NDArray:
    """Divide each window's counts by their sum; NaN for a window without counts."""
    totals = counts.sum(axis=0)
    return counts / np.where(totals, totals, np.nan)
