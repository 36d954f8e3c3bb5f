"""Local binary patterns: the signs of the differences between a ring of points and its center.

Point ``p`` sets bit ``p``. As in scikit-image, point 0 is to the right of the center and the others
follow counterclockwise on screen. Points are interpolated bilinearly, and images are padded
symmetrically.
"""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from math import ceil

import numpy as np
from numpy.typing import NDArray

from .._compile import compile_inline, compile_kernel

PATTERN_METHODS = ("uniform", "nri_uniform", "ror")
MAX_RING_POINTS = 32
MAX_ROR_POINTS = 16
# The number of differences per strip, sized for the CPU cache.
_VALUES_PER_STRIP = 2**16


@lru_cache(maxsize=64)
def _compute_ring_offsets(n_points: int, radius: float) -> tuple[NDArray, NDArray]:
    """Return the integer and fractional (row, column) offsets of each point."""
    angles = 2 * np.pi * np.arange(n_points) / n_points
    points = (radius * np.column_stack([-np.sin(angles), np.cos(angles)])).round(12)
    return np.floor(points).astype(np.intp), points - np.floor(points)


@compile_kernel
def _write_ring_differences(
    padded: NDArray, margin: int, top: int, corners: NDArray, fractions: NDArray, out: NDArray
) -> None:
    for i in range(out.shape[1]):
        row = top + margin + i
        center = padded[row, margin:]
        for p in range(len(corners)):
            above, left, line = row + corners[p, 0], margin + corners[p, 1], out[p, i]
            a, b = padded[above, left:], padded[above, left + 1 :]
            c, d = padded[above + 1, left:], padded[above + 1, left + 1 :]
            row_fraction, column_fraction = fractions[p, 0], fractions[p, 1]
            if row_fraction == column_fraction == 0:
                for j in range(len(line)):
                    line[j] = a[j] - center[j]
                continue
            for j in range(len(line)):
                upper = a[j] + column_fraction * (b[j] - a[j])
                lower = c[j] + column_fraction * (d[j] - c[j])
                line[j] = upper + row_fraction * (lower - upper) - center[j]


def iter_ring_differences(
    image: NDArray, n_points: int, radius: float
) -> Iterator[tuple[slice, NDArray]]:
    """Yield row slices with float32 point-minus-center values of shape (n_points, rows, width)."""
    (height, width), margin = image.shape, ceil(radius) + 1
    padded = np.pad(np.ascontiguousarray(image, np.float64), margin, "symmetric")
    step = max(_VALUES_PER_STRIP // (n_points * width), 1)
    ring = _compute_ring_offsets(n_points, radius)
    for top in range(0, height, step):
        out = np.empty((n_points, min(step, height - top), width), np.float32)
        _write_ring_differences(padded, margin, top, *ring, out)
        yield slice(top, top + step), out


@compile_kernel
def _pack_signs(differences: NDArray, tolerance: float, bits: NDArray) -> None:
    """Set bit ``p`` where ``differences[p] >= -tolerance``."""
    flat, planes = bits.ravel(), differences.reshape(-1, bits.size)
    threshold = np.float32(-tolerance)
    for i in range(len(flat)):
        flat[i] = 0
    for p in range(len(planes)):
        bit = np.uint32(1 << p)
        for i in range(len(flat)):
            flat[i] |= bit if planes[p, i] >= threshold else np.uint32(0)


@compile_inline
def _count_ones(x: np.uint32) -> np.uint32:
    x = np.uint32(x - ((x >> 1) & 0x55555555))
    x = np.uint32((x & 0x33333333) + ((x >> 2) & 0x33333333))
    return np.uint32(np.uint32(((x + (x >> 4)) & 0x0F0F0F0F) * 0x01010101) >> 24)


@compile_kernel
def _encode_uniform(bits: NDArray, n_points: int, is_oriented: bool, out: NDArray) -> None:
    last = np.uint32(n_points - 1)
    for i in range(len(bits)):
        x = bits[i]
        # A pattern is uniform if it has at most one circular run of ones.
        run_starts = np.uint32(x & ~np.uint32(np.uint32(x << 1) | (x >> last)))
        is_uniform, n_ones = np.uint32(run_starts & (run_starts - 1)) == 0, np.int32(_count_ones(x))
        if not is_oriented:
            out[i] = n_ones if is_uniform else np.int32(n_points + 1)
        elif not is_uniform:
            out[i] = n_points * (n_points - 1) + 2
        elif run_starts == 0:
            out[i] = n_points * (n_points - 1) + 1 if n_ones else 0
        else:
            first = np.int32(_count_ones(np.uint32(run_starts - 1)))
            out[i] = 1 + (n_ones - 1) * n_points + (n_points - first if first else 0)


@cache
def _tabulate_min_rotations(n_points: int) -> tuple[NDArray, NDArray]:
    """Return the distinct minima over bit rotations, and the index of the minimum by pattern."""
    x = np.arange(2**n_points)
    rotations = [(x >> k | x << (n_points - k)) % 2**n_points for k in range(n_points)]
    minima, codes = np.unique(np.min(rotations, axis=0), return_inverse=True)
    return minima, codes.astype(np.uint16)


def list_pattern_names(n_points: int, method: str) -> list[int]:
    """Return the value that `skimage.feature.local_binary_pattern` uses for each code."""
    if method == "ror":
        return _tabulate_min_rotations(n_points)[0].tolist()
    return list(range(n_points + 2 if method == "uniform" else n_points * (n_points - 1) + 3))


def compute_pattern_codes(
    image: NDArray,
    n_points: int,
    radius: float,
    method: str,
    tolerance: float,
    transform: Callable[[slice, NDArray], NDArray] = lambda rows, differences: differences,
) -> NDArray:
    """Return each pixel's code, an index into `list_pattern_names`.

    `transform` maps each item of `iter_ring_differences` to the values to threshold.
    """
    bits = np.empty(image.shape, np.uint32)
    for rows, differences in iter_ring_differences(image, n_points, radius):
        _pack_signs(np.asarray(transform(rows, differences), np.float32), tolerance, bits[rows])
    if method == "ror":
        return _tabulate_min_rotations(n_points)[1].take(bits)
    codes = np.empty(image.shape, np.uint16)
    _encode_uniform(bits.ravel(), n_points, method == "nri_uniform", codes.ravel())
    return codes
