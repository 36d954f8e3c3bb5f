"""The critically sampled directional filter bank of Do and Vetterli, in ladder form."""

from functools import cache
from itertools import cycle
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from .._compile import compile_kernel, compile_leaf
from .._compile.simd import LANES
from ._separable import store_weighted_sum

# The ladder filter of Phoong, Kim, Vaidyanathan and Ansari (1995), from the center outwards.
LADDER_TAPS = np.array([0.6300, -0.1930, 0.0972, -0.0526, 0.0272, -0.0144])
_FAN_TAPS = (np.r_[LADDER_TAPS[::-1], LADDER_TAPS] * (-1.0) ** np.arange(1, 13))[::-1].copy()
_N_TAPS = len(_FAN_TAPS)
# Lifting steps from an (odd, even) pair of phases to (highpass, lowpass), and their inverse.
_FORWARD_STEPS = np.array([(1, sqrt(0.5), -sqrt(0.5)), (0, -sqrt(2), -1)])
_INVERSE_STEPS = np.array([(0, -sqrt(0.5), -sqrt(0.5)), (1, sqrt(2), 1)])
# Values per filtering chunk and rows per transposed block, sized for the L1 cache.
_CHUNK_SIZE, _BLOCK_SIDE = 1024, 64
# Polyphase splits: (subsampled axis, shear slope of both phases, shift of the odd phase).
_SPLITS = ((0, 1, 1), (0, -1, 0), (1, 1, 1), (1, -1, 0))

Pair = tuple[NDArray, NDArray]


@compile_leaf
def _copy_periodic(row: NDArray, shift: int, out: NDArray) -> None:
    """Fill `out`, of any length, with the periodic extension of `row` from index `shift`."""
    start, n_copied = shift % len(row), 0
    while n_copied < len(out):
        source, target = row[start:], out[n_copied:]
        n = min(len(source), len(target))
        for j in range(n):
            target[j] = source[j]
        start, n_copied = 0, n_copied + n


@compile_kernel
def _shear_into(x: NDArray, axis: int, slope: int, shift: int, out: NDArray) -> None:
    height, width = x.shape
    if axis == 0:
        for i in range(height):
            _copy_periodic(x[i], slope * i + shift, out[i])
    else:
        offsets = np.empty(width, np.intp)
        for j in range(width):
            offsets[j] = (slope * j + shift) % height - height
        # Strips of 32 columns keep the source rows in cache.
        for left in range(0, width, 32):
            for i in range(height):
                for j in range(left, min(left + 32, width)):
                    out[i, j] = x[i + offsets[j], j]


def _shear_array(x: NDArray, axis: int, slope: int, shift: int = 0) -> NDArray:
    """Roll row (axis 0) or column (axis 1) ``i`` by ``-(slope * i + shift)``."""
    out = np.empty(x.shape, x.dtype)
    _shear_into(np.ascontiguousarray(x), axis, slope, shift, out)
    return out


@compile_kernel
def _split_rows(bands: NDArray, buffer: NDArray) -> NDArray:
    """Split band ``k`` into its odd and even phases by ``_SPLITS[k % 2]``, writing to `buffer`."""
    n_bands, height, width = bands.shape
    out = buffer.reshape(2 * n_bands, height // 2, width)
    for k in range(n_bands):
        _, slope, shift = _SPLITS[k % 2]
        for i in range(height // 2):
            _copy_periodic(bands[k, 2 * i + 1], slope * i + shift, out[2 * k, i])
            _copy_periodic(bands[k, 2 * i], slope * i, out[2 * k + 1, i])
    return out


def _merge_phases(even: NDArray, odd: NDArray, split_type: int) -> NDArray:
    axis, slope, shift = _SPLITS[split_type]
    halves = _shear_array(even, axis, -slope), _shear_array(odd, axis, -slope, -shift)
    phases = np.stack(halves, axis + 1)
    return phases.reshape(-1, even.shape[1]) if axis == 0 else phases.reshape(len(even), -1)


@compile_kernel
def _apply_lifting(bands: NDArray, steps: NDArray, is_quincunx: bool) -> None:
    """Apply lifting steps in place to each consecutive pair in a stack of periodic bands.

    A step (member, target_weight, source_weight) replaces that member of the pair by a weighted sum
    of itself and the fan-filtered other member. With `is_quincunx`, a row index that wraps around
    also shifts the column index by half the width.
    """
    _, height, width = bands.shape
    size, padding_size = height * width, (_N_TAPS - 1) * width
    # Vector stores may overrun a short row or band, into entries that are overwritten or unused.
    line = np.zeros(width + _N_TAPS + LANES, bands.dtype)
    rows = np.zeros(size + padding_size + LANES, bands.dtype)
    filtered, taps = np.empty(_CHUNK_SIZE, bands.dtype), _FAN_TAPS.astype(bands.dtype)
    column_offsets, row_offsets = np.arange(_N_TAPS), np.empty(_N_TAPS, np.intp)
    for pair in range(0, len(bands), 2):
        for step in steps:
            member = int(step[0])
            target_weight, source_weight = taps.dtype.type(step[1]), taps.dtype.type(step[2])
            source, target = bands[pair + 1 - member], bands[pair + member].ravel()
            before = _N_TAPS // 2 - 1 + member
            for i in range(height):
                _copy_periodic(source[i], -before, line[: width + _N_TAPS - 1])
                start = (before + i) * width
                store_weighted_sum(line, column_offsets, taps, rows, start, max(width, LANES))
            for k in range(_N_TAPS - 1):
                padded_row = k if k < before else height + k
                n_wraps, i = divmod(padded_row - before, height)
                row = rows[(before + i) * width : (before + i + 1) * width]
                padding = rows[padded_row * width : (padded_row + 1) * width]
                _copy_periodic(row, n_wraps * is_quincunx * (width // 2), padding)
            for start in range(0, size, _CHUNK_SIZE):
                chunk = target[start : start + _CHUNK_SIZE]
                for k in range(_N_TAPS):
                    row_offsets[k] = start + k * width
                store_weighted_sum(rows, row_offsets, taps, filtered, 0, max(len(chunk), LANES))
                for j in range(len(chunk)):
                    chunk[j] = target_weight * chunk[j] + source_weight * filtered[j]


def _invert_lifting(low: NDArray, high: NDArray, is_quincunx: bool = False) -> Pair:
    pair = np.array([high, low], np.result_type(high, low, np.float32))
    _apply_lifting(pair, _INVERSE_STEPS, is_quincunx)
    return pair[1], pair[0]


@compile_kernel
def _unshear_bands(bands: NDArray, sign: int, buffer: NDArray) -> NDArray:
    """Remove (`sign` 1) or restore (`sign` -1) the shear that `_split_rows` leaves in a stack."""
    out = buffer.reshape(bands.shape)
    for k in range(len(bands)):
        slope = sign * (2 * (k // 2) + 1 - len(bands) // 2)
        for i in range(bands.shape[1]):
            _copy_periodic(bands[k, i], slope * i, out[k, i])
    return out


@compile_kernel
def _transpose_bands(bands: NDArray, buffer: NDArray) -> NDArray:
    """Transpose each band into `buffer`, in blocks that fit the L1 cache."""
    n_bands, height, width = bands.shape
    out = buffer.reshape(n_bands, width, height)
    block = np.empty((_BLOCK_SIDE, _BLOCK_SIDE), bands.dtype)
    for k in range(n_bands):
        for top in range(0, height, _BLOCK_SIDE):
            for left in range(0, width, _BLOCK_SIDE):
                n_rows, n_columns = min(_BLOCK_SIDE, height - top), min(_BLOCK_SIDE, width - left)
                for i in range(n_rows):
                    for j in range(n_columns):
                        block[i, j] = bands[k, top + i, np.uintp(left + j)]
                for j in range(n_columns):
                    for i in range(n_rows):
                        out[k, left + j, np.uintp(top + i)] = block[i, j]
    return out


def _shear_column_pairs(x: NDArray, slope: int) -> NDArray:
    even, odd = (_shear_array(x[:, phase::2], 1, slope - 1) for phase in (0, 1))
    return _merge_phases(even, odd, 3)


def _decompose_half(half: NDArray, depth: int, steps: NDArray, is_wide: bool) -> NDArray:
    """Decompose one output of the first quincunx split into wedges. Overwrites `half`.

    Column splits run as row splits of the transpose, in which shears are contiguous copies.
    """
    bands = _shear_array(half, 0, -1)[None]
    # Two buffers alternate, because allocating a new one costs more than a step.
    buffer = cycle([half.ravel(), bands.ravel()])
    bands = _transpose_bands(bands, next(buffer))
    for level in range(depth - 1):
        bands = _split_rows(bands, next(buffer))
        _apply_lifting(bands, steps, False)
        if is_wide and level == 0:
            bands = _transpose_bands(bands, next(buffer))
    bands = _unshear_bands(bands, 1, next(buffer))
    return bands if is_wide else _transpose_bands(bands, next(buffer))


def decompose_directions(x: NDArray, depth: int, steps: NDArray = _FORWARD_STEPS) -> list[NDArray]:
    """Decompose an image into ``2**depth`` wedge-shaped frequency bands."""
    halves = _split_rows(_shear_array(x, 1, -1)[None], np.empty(x.size, x.dtype))
    _apply_lifting(halves, steps, True)
    if depth == 1:
        return [_shear_column_pairs(_shear_array(half, 0, -1), 1) for half in halves[::-1]]
    wide, tall = (_decompose_half(halves[k], depth, steps, is_wide=k == 1) for k in (1, 0))
    return [*wide, *tall[::-1]]


def reconstruct_directions(bands: list[NDArray]) -> NDArray:
    """Invert `decompose_directions`."""
    half = len(bands) // 2
    if half == 1:
        bands = [_shear_column_pairs(band, -1) for band in bands]
    else:
        stacks = bands[:half], [band.T for band in bands[: half - 1 : -1]]
        wide, tall = (_unshear_bands(s, -1, s.flatten()) for s in map(np.ascontiguousarray, stacks))
        bands = [*wide, *tall.swapaxes(1, 2)]
    while len(bands) > 2:
        n = len(bands) // 2
        pairs = (_invert_lifting(bands[2 * k + 1], bands[2 * k]) for k in range(n))
        split_types = (k % 2 + 2 * (k >= n // 2) if n > 2 else 2 for k in range(n))
        bands = [_merge_phases(*pair, t) for pair, t in zip(pairs, split_types, strict=True)]
    low, high = (_shear_array(band, 0, 1) for band in bands)
    return _shear_array(_merge_phases(*_invert_lifting(low, high, True), 0), 1, 1)


@cache
def get_wedge_lattices(depth: int) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    """Return each wedge's (step, origin): coefficient ``i`` lies on pixel ``origin + i * step``."""
    side = 2 ** (depth + 2)
    # A coefficient is centered on the sample that it replaces, so decompose the pixel indices.
    pixel_indices = np.arange(side**2, dtype=np.float32).reshape(side, side)
    lattices = []
    for band in decompose_directions(pixel_indices, depth, _FORWARD_STEPS[:0]):
        row, column = ((n + side // 2) % side - side // 2 for n in divmod(int(band[0, 0]), side))
        lattices.append(((side // band.shape[0], side // band.shape[1]), (row, column)))
    return lattices


def get_wedge_angles(depth: int) -> list[float]:
    """Return the angle in degrees of the wave vector at the center of each wedge."""
    half = 2 ** (depth - 1)
    angles = np.degrees(np.arctan((2 * np.arange(half) + 1) / half - 1))
    return [float(angle) for angle in np.r_[angles, 90 + angles] % 180]
