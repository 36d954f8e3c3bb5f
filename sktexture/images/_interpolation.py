"""Multilinear interpolation from a strided grid to pixels.

A grid has shape (*node_counts, n_values). Along each axis, node ``i`` is at pixel ``i * stride``,
and pixels beyond the last node take its values. A 2-D grid with equal strides uses compiled kernels.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._compile import compile_inline, compile_kernel
from .._compile.simd import LANES, load, store
from .._utils import PerAxis, Region, broadcast_to_axes, get_region_shape


# Without reassociation, so that the scalar and vector paths round identically.
@partial(compile_inline, fastmath={"contract", "nsz"})
def _blend_corners(a: Any, b: Any, c: Any, d: Any, row_weight: Any, column_weight: Any) -> Any:
    upper, lower = a + column_weight * (b - a), c + column_weight * (d - c)
    return upper + row_weight * (lower - upper)


@compile_inline
def _find_nodes(pixel: int, stride: int, n_nodes: int) -> tuple[Any, Any, Any]:
    """Return the nodes before and after `pixel`, and the weight of the second."""
    node = np.int32(np.uint32(pixel) // np.uint32(stride))
    return node, min(node + 1, n_nodes - 1), np.float32(pixel - node * stride) / np.float32(stride)


@compile_kernel
def _interpolate_pixels(
    grid: NDArray,
    stride: int,
    rows: NDArray,
    columns: NDArray,
    out_rows: NDArray,
    out: NDArray,
    first_column: int,
) -> None:
    """The 2-D kernel of `interpolate_points`."""
    height, width, n = grid.shape
    for k in range(len(out_rows)):
        i, next_i, row_weight = _find_nodes(rows[k], stride, height)
        j, next_j, column_weight = _find_nodes(columns[k], stride, width)
        if n < LANES:
            for m in range(n):
                a, b = grid[i, j, m], grid[i, next_j, m]
                c, d = grid[next_i, j, m], grid[next_i, next_j, m]
                value = _blend_corners(a, b, c, d, row_weight, column_weight)
                out[out_rows[k], first_column + m] = value
            continue
        # Corners with zero weight are not loaded.
        next_i, next_j = next_i if row_weight else i, next_j if column_weight else j
        upper, lower = i * width * n, next_i * width * n
        for start in range(0, n, LANES):
            m = min(start, n - LANES)
            left, right = j * n + m, next_j * n + m
            va, vb = load(grid, upper + left), load(grid, upper + right)
            vc, vd = load(grid, lower + left), load(grid, lower + right)
            vector = _blend_corners(va, vb, vc, vd, row_weight, column_weight)
            store(out, out_rows[k] * out.shape[1] + first_column + m, vector)


@compile_kernel
def _interpolate_rows(grid: NDArray, stride: int, top: int, left: int, out: NDArray) -> None:
    """The 2-D kernel of `interpolate_region`. It upsamples each pair of node rows once."""
    height, width, n = grid.shape
    upsampled = np.empty((2, out.shape[1] * n), np.float32)
    upper, lower, previous_i = upsampled[0], upsampled[1], -1
    for row in range(len(out)):
        i, next_i, row_weight = _find_nodes(top + row, stride, height)
        for column in range(out.shape[1] if i != previous_i else 0):
            j, next_j, weight = _find_nodes(left + column, stride, width)
            for m in range(n):
                a, c = grid[i, j, m], grid[next_i, j, m]
                upper[column * n + m] = a + weight * (grid[i, next_j, m] - a)
                lower[column * n + m] = c + weight * (grid[next_i, next_j, m] - c)
        out_row, previous_i = out[row].ravel(), i
        for m in range(len(out_row)):
            out_row[m] = upper[m] + row_weight * (lower[m] - upper[m])


def _interpolate_axes(
    grid: NDArray, strides: tuple[int, ...], coordinates: Sequence[NDArray], nodes: tuple = ()
) -> NDArray:
    """Interpolate at broadcastable `coordinates`, given the `nodes` chosen on the leading axes."""
    if (axis := len(nodes)) == len(strides):
        return grid[nodes]
    node, remainder = np.divmod(coordinates[axis], strides[axis])
    before = _interpolate_axes(grid, strides, coordinates, (*nodes, node))
    if not remainder.any():
        return before
    next_node = np.minimum(node + 1, grid.shape[axis] - 1)
    after = _interpolate_axes(grid, strides, coordinates, (*nodes, next_node))
    return before + (remainder / strides[axis]).astype(np.float32)[..., None] * (after - before)


def interpolate_points(
    grid: NDArray,
    stride: PerAxis,
    coordinates: Sequence[NDArray],
    out_rows: NDArray,
    out: NDArray,
    first_column: int = 0,
) -> None:
    """Interpolate `grid` at points, into ``out[out_rows, first_column:][:, :n_values]``.

    `coordinates` has one integer array for each axis. `grid` and `out` are C-contiguous float32.
    """
    strides = broadcast_to_axes(stride, len(coordinates))
    if strides == (strides[0],) * 2:
        _interpolate_pixels(grid, strides[0], *coordinates, out_rows, out, first_column)
    else:
        columns = slice(first_column, first_column + grid.shape[-1])
        out[out_rows, columns] = _interpolate_axes(grid, strides, coordinates)


def interpolate_region(grid: NDArray, stride: PerAxis, region: Region) -> NDArray:
    """Interpolate `grid` at every pixel of `region`, as float32 of shape (*shape, n_values)."""
    grid, strides = np.ascontiguousarray(grid, np.float32), broadcast_to_axes(stride, len(region))
    if strides != (strides[0],) * 2:
        return _interpolate_axes(grid, strides, np.ix_(*(range(s.start, s.stop) for s in region)))
    out = np.empty((*get_region_shape(region), grid.shape[2]), np.float32)
    _interpolate_rows(grid, strides[0], region[0].start, region[1].start, out)
    return out
