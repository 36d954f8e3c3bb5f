"""Separable correlation of N-dimensional arrays.

One SIMD kernel, `correlate_planes`, filters the last two axes of a stack of planes. Each leading
axis is filtered by the same kernel, with the array reshaped so that this axis is a plane's first.
"""

from collections.abc import Sequence
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._compile import compile_inline, compile_kernel, compile_leaf
from .._compile.simd import LANES, load, store, store_first, zeros_like
from .._utils import PerAxis, broadcast_to_axes

Border = Literal["symmetric", "wrap"]


def as_float_array(values: ArrayLike) -> NDArray:
    """Return a writable C-contiguous array: float32 if the input is, otherwise float64."""
    array = np.asarray(values)
    is_float32 = array.dtype.kind == "f" and array.dtype.itemsize == 4
    array = np.ascontiguousarray(array, np.float32 if is_float32 else np.float64)
    return array if array.flags.writeable else array.copy()


def as_float_image(image: ArrayLike) -> NDArray:
    """Validate a grayscale image and convert it with `as_float_array`."""
    array = np.asarray(image)
    if array.ndim != 2 or array.size == 0 or array.dtype.kind not in "buif":
        raise ValueError(
            f"Got an image of shape {array.shape} and dtype {array.dtype}, but it must be a "
            "non-empty 2-D array of real numbers. Filter each channel separately."
        )
    return as_float_array(array)


@compile_inline
def store_weighted_sum(
    source: NDArray, offsets: NDArray, weights: NDArray, out: NDArray, start: int, length: int
) -> None:
    """Set ``out[start + j]`` to the sum of ``weights[k] * source[offsets[k] + j]`` (flat indices).

    Requires ``length >= LANES``. The last vectors overlap, so there is no scalar remainder loop.
    """
    for block in range(0, length, 4 * LANES):
        last = length - LANES
        j0, j1 = min(block, last), min(block + LANES, last)
        j2, j3 = min(block + 2 * LANES, last), min(block + 3 * LANES, last)
        sum0 = sum1 = sum2 = sum3 = zeros_like(out)
        for k in range(len(weights)):
            offset, weight = offsets[k], weights[k]
            sum0 += weight * load(source, offset + j0)
            sum1 += weight * load(source, offset + j1)
            sum2 += weight * load(source, offset + j2)
            sum3 += weight * load(source, offset + j3)
        store(out, start + j0, sum0)
        store(out, start + j1, sum1)
        store(out, start + j2, sum2)
        store(out, start + j3, sum3)


@compile_kernel
def _combine_planes(planes: NDArray, weights: NDArray, out: NDArray) -> None:
    offsets = np.empty(len(planes), np.intp)
    for k in range(len(planes)):
        offsets[k] = k * out.size
    store_weighted_sum(planes, offsets, weights, out, 0, out.size)


def combine_planes(planes: NDArray, weights: NDArray) -> NDArray:
    """Return the weighted sum of a stack of planes, without starting BLAS threads."""
    if planes[0].size < LANES:
        return np.tensordot(weights.astype(planes.dtype), planes, 1)
    out = np.empty(planes.shape[1:], planes.dtype)
    _combine_planes(planes, weights.astype(planes.dtype), out)
    return out


@compile_kernel
def make_padded_indices(length: int, before: int, after: int, wrap: bool) -> NDArray:
    """Return ``np.pad(np.arange(length), (before, after), "wrap" if wrap else "symmetric")``."""
    indices, period = np.empty(before + length + after, np.intp), length if wrap else 2 * length
    index = -before % period
    for k in range(len(indices)):
        indices[k] = min(index, 2 * length - 1 - index)
        index = index + 1 if index + 1 < period else 0
    return indices


@compile_leaf
def _correlate_vertically(
    plane: NDArray, offsets: NDArray, weights: NDArray, step: int, width: int, lines: NDArray
) -> None:
    """Write four `lines`. Line ``i`` is a weighted sum of the rows at ``offsets[i * step :]``."""
    pitch = lines.strides[0] // lines.itemsize
    for block in range(0, width, LANES):
        j = max(min(block, width - LANES), 0)
        sum0 = sum1 = sum2 = sum3 = zeros_like(lines)
        for k in range(len(weights)):
            sum0 += weights[k] * load(plane, offsets[k] + j)
            sum1 += weights[k] * load(plane, offsets[np.uintp(k + step)] + j)
            sum2 += weights[k] * load(plane, offsets[np.uintp(k + 2 * step)] + j)
            sum3 += weights[k] * load(plane, offsets[np.uintp(k + 3 * step)] + j)
        store(lines, j, sum0)
        store(lines, pitch + j, sum1)
        store(lines, 2 * pitch + j, sum2)
        store(lines, 3 * pitch + j, sum3)


@compile_leaf
def _deinterleave_lines(lines: NDArray, step: int, out: NDArray) -> None:
    """Group the columns by their index modulo `step`, so that strided reads become contiguous."""
    length = lines.shape[1] // step
    for row in range(4):
        for phase in range(step):
            source, target = lines[row, phase:], out[row, phase * length :]
            for j in range(length):
                target[j] = source[np.uintp(j * step)]


@compile_leaf
def _correlate_horizontally(first: tuple, second: tuple, source: tuple, target: tuple) -> None:
    """Compute two pairs of output rows, each given as (kernel index, index of its first line).

    Once inlined, pairs that read the same lines share their loads. A negative entry of
    `row_starts` marks a row beyond the output, which is not stored.
    """
    (lines, offsets, taps, kernels), (out, row_starts, width) = source, target
    first_filter, second_filter = np.uintp(kernels[first[0], 1]), np.uintp(kernels[second[0], 1])
    pitch = lines.shape[1]
    for block in range(0, width, LANES):
        j = max(min(block, width - LANES), 0)
        sum0 = sum1 = sum2 = sum3 = zeros_like(lines)
        for k in range(len(offsets)):
            offset = offsets[k] + j
            sum0 += taps[first_filter, k] * load(lines, offset + first[1] * pitch)
            sum1 += taps[first_filter, k] * load(lines, offset + (first[1] + 1) * pitch)
            sum2 += taps[second_filter, k] * load(lines, offset + second[1] * pitch)
            sum3 += taps[second_filter, k] * load(lines, offset + (second[1] + 1) * pitch)
        sums = sum0, sum1, sum2, sum3
        for k in range(4):
            kernel, line = first if k < 2 else second
            start = row_starts[line + k % 2]
            if start >= 0 and width >= LANES:
                store(out, kernel * out.shape[1] + start + j, sums[k])
            elif start >= 0:
                store_first(out, kernel * out.shape[1] + start, sums[k], width)


@compile_kernel
def correlate_planes(
    planes: NDArray,
    shape: tuple[int, int],
    taps: tuple[NDArray, NDArray],
    kernels: NDArray,
    steps: tuple[int, int],
    dilation: int,
    wrap: bool,
    out: NDArray,
) -> None:
    """The unchecked 2-D kernel of `correlate_separable_bank`, which describes the parameters.

    Each row of `planes` and `out` starts with a flattened plane, and may be longer. Row
    ``plane * len(kernels) + kernel`` of `out` receives a response. `planes`, `taps` and `out` must
    be C-contiguous and of one dtype. Only the pixels that `steps` keeps are computed.
    """
    (height, width), (row_taps, column_taps), (row_step, column_step) = shape, taps, steps
    out_height, out_width = -(-height // row_step), -(-width // column_step)
    row_span, margin = (row_taps.shape[1] - 1) * dilation, (column_taps.shape[1] - 1) * dilation
    left, line_length = margin // 2, max(out_width, LANES) + margin // column_step + 1
    rows = make_padded_indices(height, row_span // 2, row_span + 3 * row_step * dilation, wrap)
    columns = make_padded_indices(width, left, margin - left, wrap)
    lines = np.zeros((4, column_step * line_length), planes.dtype)
    interior = lines[:, left:]
    phases = np.empty(lines.shape, planes.dtype) if column_step > 1 else lines
    row_offsets = np.empty(row_taps.shape[1] + 3 * row_step, np.intp)
    column_offsets = np.empty(column_taps.shape[1], np.intp)
    for k in range(len(column_offsets)):
        column_offsets[k] = k * dilation % column_step * line_length + k * dilation // column_step
    source = phases, column_offsets, column_taps, kernels
    row_starts = np.empty(4, np.intp)
    for index in range(len(planes)):
        plane, target = planes[index], (out[index * len(kernels) :], row_starts, out_width)
        if width < LANES:  # A vector load would read past the end of the plane.
            plane = np.zeros(height * width + LANES, planes.dtype)
            for j in range(height * width):
                plane[j] = planes[index, j]
        for i in range(out_height):
            # A block is the output rows i, i + dilation, i + 2 * dilation and i + 3 * dilation.
            if i % (4 * dilation) >= dilation:
                continue
            for k in range(len(row_offsets)):
                row_offsets[k] = rows[i * row_step + k * dilation] * width
            for k in range(4):
                row = i + k * dilation
                row_starts[k] = row * out_width if row < out_height else -1
            kernel = 0
            while kernel < len(kernels):
                row_filter = kernels[kernel, 0]
                if kernel == 0 or row_filter != kernels[kernel - 1, 0]:
                    weights = row_taps[row_filter]
                    _correlate_vertically(plane, row_offsets, weights, row_step, width, interior)
                    for k in range(margin):
                        padded = np.uintp(k if k < left else width + k)
                        column = np.uintp(columns[padded])
                        for line in range(4):
                            lines[line, padded] = interior[line, column]
                    if column_step == 2:  # A constant stride vectorizes.
                        _deinterleave_lines(lines, 2, phases)
                    elif column_step > 1:
                        _deinterleave_lines(lines, column_step, phases)
                if kernel + 1 < len(kernels) and kernels[kernel + 1, 0] == row_filter:
                    for line in (0, 2):
                        _correlate_horizontally((kernel, line), (kernel + 1, line), source, target)
                    kernel += 2
                else:
                    _correlate_horizontally((kernel, 0), (kernel, 2), source, target)
                    kernel += 1


def _correlate_last_axes(
    array: NDArray, taps: list[NDArray], kernels: NDArray, steps: tuple[int, ...], *options: Any
) -> NDArray:
    """Filter the last ``len(taps) >= 2`` axes. The result has shape (n_kernels, ...)."""
    batch_shape, shape = array.shape[: -len(taps)], array.shape[-len(taps) :]
    out_shape = [-(-shape[axis] // step) for axis, step in enumerate(steps)]
    planes: NDArray = array.reshape(prod(batch_shape), -1)
    if len(taps) == 2:
        out = np.empty((len(planes) * len(kernels), prod(out_shape)), array.dtype)
        correlate_planes(planes, shape, tuple(taps), kernels, steps, *options, out)
        if batch_shape and len(kernels) > 1:
            out = out.reshape(len(planes), len(kernels), -1).swapaxes(0, 1)
        return out.reshape(-1, *batch_shape, *out_shape)
    out = np.empty((len(kernels), *batch_shape, *out_shape), array.dtype)
    planes, identity = planes.reshape(len(planes), shape[0], -1), np.ones((1, 1), array.dtype)
    for index in np.unique(kernels[:, 0]):
        kernel, plane_taps = np.array([[index, 0]]), [taps[0], identity]
        filtered = _correlate_last_axes(planes, plane_taps, kernel, (steps[0], 1), *options)
        filtered = filtered.reshape(*batch_shape, out_shape[0], *shape[1:])
        selected = kernels[:, 0] == index
        remaining = np.ascontiguousarray(kernels[selected, 1:])
        out[selected] = _correlate_last_axes(filtered, taps[1:], remaining, steps[1:], *options)
    return out


def correlate_separable_bank(
    array: NDArray,
    taps: Sequence[ArrayLike],
    kernels: ArrayLike,
    *,
    step: PerAxis = 1,
    dilation: int = 1,
    border: Border = "symmetric",
) -> NDArray:
    """Correlate an array with several separable kernels.

    Parameters
    ----------
    array : ndarray
        Non-empty. float32 stays float32; other dtypes are converted to float64.
    taps : sequence of array-like of shape (n_filters, n_taps)
        The 1-D filters of each of the last ``len(taps) >= 2`` axes; earlier axes are batch axes.
        `n_taps` is odd, and the middle tap is centered on the output element.
    kernels : array-like of shape (n_kernels, len(taps))
        For each kernel, the index of its filter along each axis. Consecutive kernels with equal
        leading indices share those passes.
    step : int or tuple of int, default=1
        The subsampling factor of each filtered axis, starting from element 0.
    dilation : int, default=1
        The distance between taps, in elements.
    border : {"symmetric", "wrap"}, default="symmetric"
        The padding mode, as in `numpy.pad`.

    Returns
    -------
    ndarray of shape (n_kernels, ...)
        A filtered axis has length ``ceil(length / step)``.
    """
    array, indices = as_float_array(array), np.ascontiguousarray(kernels, np.intp)
    filters = [np.ascontiguousarray(axis_taps, array.dtype) for axis_taps in taps]
    steps = tuple(map(int, broadcast_to_axes(step, len(taps))))
    if not 2 <= len(taps) == indices.shape[1] <= array.ndim or array.size == 0:
        raise ValueError(
            f"Got taps for {len(taps)} axes and kernels of shape {indices.shape}, which do not "
            f"match the last two or more axes of a non-empty array of shape {array.shape}."
        )
    return _correlate_last_axes(array, filters, indices, steps, dilation, border == "wrap")


def correlate_separable(array: NDArray, taps: Any, **options: Any) -> NDArray:
    """Correlate an array with one separable kernel; see `correlate_separable_bank` for `options`.

    `taps` is one 1-D filter for every axis, or a list with a filter for each of the last axes.
    """
    filters = [np.asarray(f)[None] for f in ([taps] * array.ndim if np.isscalar(taps[0]) else taps)]
    return correlate_separable_bank(array, filters, np.zeros((1, len(filters)), int), **options)[0]
