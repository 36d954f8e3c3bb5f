"""Grids of windows. A whole image is a grid of one window, so each statistic is written once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._compile import compile_inline, compile_kernel
from .._utils import PerAxis, broadcast_to_axes, make_grid_nodes
from ._counts import HistogramFunction, apply_to_histograms, check_codes, iter_boxes


@compile_inline
def _add_rows(values: NDArray, start: int, stop: int, sums: NDArray) -> None:
    """Add the rows from `start` to `stop` to `sums`, five at a time to save loads and stores."""
    remainder_start = stop - (stop - start) % 5
    for row in range(start, remainder_start, 5):
        for j in range(values.shape[1]):
            total = sums[j]
            for k in range(5):
                total += values[row + k, j]
            sums[j] = total
    for row in range(remainder_start, stop):
        for j in range(values.shape[1]):
            sums[j] += values[row, j]


@compile_inline
def _accumulate_sums(sums: NDArray) -> None:
    """Compute prefix sums in place. The two halves are interleaved to hide addition latency."""
    half = len(sums) // 2
    first, second = sums[:half], sums[half:]
    left = right = 0.0
    for j in range(half):
        left += first[j]
        right += second[j]
        first[j], second[j] = left, right
    for j in range(half):
        second[j] += left


@compile_kernel
def _write_window_means(values: NDArray, rows: NDArray, columns: NDArray, out: NDArray) -> None:
    width = values.shape[1]
    length = width // 2 * 2 + 2
    sums, nan_counts = np.empty(length), np.empty(length)
    column_sums, column_nan_counts = sums[1:], nan_counts[1:]
    for i in range(len(rows)):
        start, stop = rows[i, 0], rows[i, 1]
        # A running sum down the rows would carry the rounding error of one huge value onwards.
        for j in range(length):
            sums[j] = nan_counts[j] = 0
        _add_rows(values, start, stop, column_sums)
        _accumulate_sums(sums)
        if np.isnan(sums[-1]):
            for j in range(length):
                sums[j] = 0
            for row in range(start, stop):
                for j in range(width):
                    value = values[row, j]
                    column_sums[j] += value if value == value else 0
                    column_nan_counts[j] += value != value
            _accumulate_sums(sums)
            _accumulate_sums(nan_counts)
        for j in range(len(columns)):
            left, right = np.uintp(columns[j, 0]), np.uintp(columns[j, 1])
            area = (stop - start) * (columns[j, 1] - columns[j, 0])
            count = area - (nan_counts[right] - nan_counts[left])
            out[i, j] = (sums[right] - sums[left]) / count if count else np.nan


@compile_kernel
def _shrink_spans(spans: NDArray, shift: int, length: int) -> NDArray:
    """Restrict each span to the indices ``i`` for which ``i + shift`` is also in the span."""
    out = np.empty((len(spans), 2), np.intp)
    for k in range(len(spans)):
        # Empty spans stay in ascending order with the others.
        out[k, 0] = min(spans[k, 0] - min(shift, 0), length)
        out[k, 1] = max(spans[k, 1] - max(shift, 0), out[k, 0])
    return out


def _subsample_spans(spans: NDArray, length: int, step: int, origin: int) -> NDArray:
    inside = np.clip(-((origin - spans) // step), 0, length)
    center = (spans.mean(axis=1) - 0.5 - origin) / step
    nearest = np.clip(center.round(), 0, length - 1).astype(np.intp)
    return np.where(inside[:, :1] < inside[:, 1:], inside, nearest[:, None] + [0, 1])


class Windows(NamedTuple):
    """A grid of axis-aligned windows over an array of two or more dimensions.

    The grid is the Cartesian product of one sorted list of (start, stop) spans for each axis.

    Attributes
    ----------
    rows, columns : ndarray of shape (n, 2)
        The spans of the last two axes. In 2-D, window ``(i, j)`` covers ``rows[i]`` and
        ``columns[j]``.
    resolution : float
        Differences up to this magnitude are rounding noise.
    leading_spans : tuple of ndarray of shape (n, 2)
        The spans of the axes before the last two; empty in 2-D.
    """

    rows: NDArray
    columns: NDArray
    resolution: float = 0.0
    leading_spans: tuple[NDArray, ...] = ()

    @classmethod
    def from_spans(cls, spans: Sequence[NDArray], resolution: float = 0.0) -> Windows:
        """Build a grid from one array of (start, stop) pairs for each axis."""
        return cls(spans[-2], spans[-1], resolution, tuple(spans[:-2]))

    @classmethod
    def whole(cls, shape: tuple[int, ...], resolution: float = 0.0) -> Windows:
        """Return a single window that covers an array of `shape`."""
        return cls.from_spans([np.array([[0, length]]) for length in shape], resolution)

    @classmethod
    def sliding(
        cls, shape: tuple[int, ...], size: PerAxis, stride: PerAxis, resolution: float = 0.0
    ) -> Windows:
        """Return windows centered on every `stride`-th element and the last, clipped to the array.

        Parameters
        ----------
        shape : tuple of int
            The shape of the array.
        size, stride : int or tuple of int
            The window length and the distance between centers, for all axes or for each.
        resolution : float, default=0
            See the attribute of this name.

        Returns
        -------
        Windows
        """
        sizes, strides = (broadcast_to_axes(value, len(shape)) for value in (size, stride))
        spans = []
        for length, axis_size, axis_stride in zip(shape, sizes, strides, strict=True):
            starts = make_grid_nodes(length, axis_stride) - axis_size // 2
            spans.append(np.clip(np.column_stack([starts, starts + axis_size]), 0, length))
        return cls.from_spans(spans, resolution)

    @property
    def spans(self) -> tuple[NDArray, ...]:
        """The (start, stop) pairs of each axis."""
        return *self.leading_spans, self.rows, self.columns

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of windows along each axis."""
        planar = len(self.rows), len(self.columns)
        return (*map(len, self.leading_spans), *planar) if self.leading_spans else planar

    def on_lattice(
        self, shape: tuple[int, ...], step: tuple[int, ...], origin: tuple[int, ...]
    ) -> Windows:
        """Return the same windows in the coordinates of a subsampled band.

        The band has shape `shape`, and its element ``i`` lies on pixel ``origin + i * step``. A
        window that contains no element gets the nearest one.
        """
        if max(step) == 1 and not any(origin):
            return self
        if max(self.shape) == 1:
            return self.whole(shape, self.resolution)
        spans = list(map(_subsample_spans, self.spans, shape, step, origin, strict=True))
        return self.from_spans(spans, self.resolution)

    def _check_shape(self, values: NDArray) -> None:
        shape = values.shape
        extent: tuple[int, ...] = self.rows.item(-1), self.columns.item(-1)
        if self.leading_spans:
            extent = *(spans.item(-1) for spans in self.leading_spans), *extent
        if shape != extent and (len(shape) != len(extent) or np.less(shape, extent).any()):
            raise ValueError(f"Got values of shape {shape}, but the windows cover {extent}.")

    def mean(self, values: NDArray) -> NDArray:
        """Return the mean of `values` in each window, ignoring NaN; NaN if no value is left."""
        self._check_shape(values)
        out = np.empty(self.shape)
        if not self.leading_spans:
            dtype = np.float32 if values.dtype == np.float32 else np.float64
            _write_window_means(np.ascontiguousarray(values, dtype), self.rows, self.columns, out)
            return out
        # Sum the values and their counts over the leading axes, then use the 2-D kernel on both.
        planar, axes = self._replace(leading_spans=()), tuple(range(values.ndim - 2))
        is_valid = values == values
        values, planes = np.where(is_valid, values, 0), out.reshape(-1, *planar.shape)
        for target, box in zip(planes, iter_boxes(self.leading_spans), strict=True):
            sums, counts = (planar.mean(x[box].sum(axes, float)) for x in (values, is_valid))
            target[:] = sums / np.where(counts > 0, counts, np.nan)
        return out

    def apply(self, function: Callable[[NDArray], ArrayLike], values: NDArray) -> NDArray:
        """Call `function` on each window's slice of `values`, in a Python loop.

        The result has the axes of the grid, followed by those of the function's result.
        """
        results = np.array([function(values[box]) for box in iter_boxes(self.spans)])
        return results.reshape(self.shape + results.shape[1:])

    def apply_to_counts(
        self,
        function: HistogramFunction,
        codes: NDArray,
        n_codes: int,
        offset: tuple[int, ...] | None = None,
    ) -> NDArray:
        """Call a function on the histograms of integer codes, for many windows at a time.

        Parameters
        ----------
        function : callable
            Maps counts of shape (n_codes, n_windows), which it must not modify, to values of shape
            (n_values, n_windows).
        codes : ndarray of int
            From 0 to ``n_codes - 1``, and -1 where data is missing.
        n_codes : int
            The number of histogram bins, at most 65,535.
        offset : tuple of int, optional
            If given, element ``i`` is counted only in windows that also contain ``i + offset``.

        Returns
        -------
        ndarray
            Of shape ``(n_values, *self.shape)``.
        """
        self._check_shape(codes)
        spans = self.spans
        if offset is not None:
            spans = tuple(map(_shrink_spans, spans, offset, codes.shape, strict=True))
        return apply_to_histograms(function, check_codes(codes, n_codes), n_codes, spans)
