"""Gabor filters with an isotropic envelope, which makes them separable."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import log, pi, sqrt

import numpy as np
from numpy.typing import NDArray

from .._compile import compile_inline, compile_kernel
from .._compile.simd import LANES, load, store, zeros_like
from .._utils import round_up
from ._gaussian import get_kernel_radius, make_gaussian_kernel
from ._separable import correlate_separable, make_padded_indices

_BLOCK_WIDTH = 2 * LANES
# The maximum total size of the responses that are computed before they are yielded.
_MAX_PENDING_VALUES = 2**26


def compute_gabor_sigma(frequency: float, bandwidth: float) -> float:
    """Return the sigma of the envelope for a half-magnitude `bandwidth` in octaves."""
    return sqrt(log(2) / 2) / (pi * frequency) * (2**bandwidth + 1) / (2**bandwidth - 1)


@lru_cache(maxsize=512)
def _make_gabor_taps(frequency: float, sigma: float, angle: float) -> tuple[NDArray, float]:
    """Return taps of shape (axis, cosine or sine, distance from the center), and the DC gain."""
    envelope = make_gaussian_kernel(sigma)[get_kernel_radius(sigma) :].copy()
    envelope[0] /= 2  # The symmetric sum reads the center tap twice.
    direction = np.sin(np.radians(angle)), np.cos(np.radians(angle))
    phases = 2 * pi * frequency * np.outer(direction, np.arange(len(envelope)))
    taps = envelope * np.stack([np.cos(phases), np.sin(phases)], axis=1)
    return taps.astype(np.float32), float(4 * taps[0, 0].sum() * taps[1, 0].sum())


@compile_inline
def _correlate_quadrature_pair(
    source: NDArray, offsets: NDArray, taps: NDArray, cosine: NDArray, sine: NDArray, length: int
) -> None:
    """Apply an even and an odd filter with shared loads. Overruns `length` by up to one block."""
    center = len(offsets) // 2
    for j in range(0, length, _BLOCK_WIDTH):
        even0 = even1 = odd0 = odd1 = zeros_like(source)
        for k in range(center + 1):
            after, before = offsets[center + k] + j, offsets[center - k] + j
            a0, b0 = load(source, after), load(source, before)
            a1, b1 = load(source, after + LANES), load(source, before + LANES)
            even0 += taps[0, k] * (a0 + b0)
            even1 += taps[0, k] * (a1 + b1)
            odd0 += taps[1, k] * (a0 - b0)
            odd1 += taps[1, k] * (a1 - b1)
        store(cosine, j, even0)
        store(cosine, j + LANES, even1)
        store(sine, j, odd0)
        store(sine, j + LANES, odd1)


@compile_inline
def _write_magnitude(
    products: NDArray, blurred: NDArray, dc_gain: float, sign: float, out: NDArray
) -> None:
    for j in range(len(out)):
        # `sign` promotes these to float64, so the squares neither overflow nor underflow.
        real = products[0, j] - sign * products[3, j] - dc_gain * blurred[j]
        imaginary = products[2, j] + sign * products[1, j]
        out[j] = np.sqrt(real * real + imaginary * imaginary)


@compile_kernel
def _filter_angle_pair(
    source: NDArray,
    row_offsets: NDArray,
    columns: NDArray,
    taps: NDArray,
    dc_gain: float,
    blurred: NDArray,
    out: NDArray,
    mirror_out: NDArray,
) -> None:
    """Write the magnitude at an angle and, unless `mirror_out` is empty, at 180 minus that angle."""
    (height, width), radius = blurred.shape, taps.shape[2] - 1
    lines = np.zeros((2, len(columns) + _BLOCK_WIDTH), np.float32)
    # The four combinations of a cosine or sine along axis 0 with a cosine or sine along axis 1.
    products = np.zeros((4, width + _BLOCK_WIDTH), np.float32)
    column_offsets, interior = np.arange(2 * radius + 1), lines[:, radius:]
    n_lines = 2 if taps[0, 1, 1] else 1
    for i in range(height):
        tap_offsets = row_offsets[i : i + len(column_offsets)]
        _correlate_quadrature_pair(source, tap_offsets, taps[0], interior[0], interior[1], width)
        for k in range(n_lines):
            line, cosine, sine = lines[k], products[2 * k], products[2 * k + 1]
            for j in range(radius):
                line[j] = line[radius + columns[j]]
                line[radius + width + j] = line[radius + columns[radius + width + j]]
            _correlate_quadrature_pair(line, column_offsets, taps[1], cosine, sine, width)
        _write_magnitude(products, blurred[i], dc_gain, 1.0, out[i])
        if len(mirror_out):
            _write_magnitude(products, blurred[i], dc_gain, -1.0, mirror_out[i])


def _copy_aligned(image: NDArray) -> NDArray:
    """Copy an image into vector-aligned rows that are padded to a multiple of `_BLOCK_WIDTH`.

    The row pitch is an odd number of vectors, because a power of two causes cache set conflicts.
    """
    (height, width), vector_bytes = image.shape, 4 * LANES
    pitch = round_up(width, _BLOCK_WIDTH) + LANES
    buffer = np.zeros(height * pitch + LANES, np.float32)
    start = -buffer.ctypes.data % vector_bytes // 4
    copy = buffer[start : start + height * pitch].reshape(height, pitch)
    copy[:, :width] = image
    return copy


def compute_gabor_magnitudes(
    image: NDArray, frequency: float, sigma: float, angles: Sequence[float]
) -> Iterator[NDArray]:
    """Yield the float32 response magnitude at each of `angles`, in degrees in [0, 180).

    The envelope sums to 1. A multiple of it is subtracted from the filter so that the DC gain is 0.
    """
    image, radius = np.asarray(image, np.float32), get_kernel_radius(sigma)
    source, blurred = _copy_aligned(image), correlate_separable(image, make_gaussian_kernel(sigma))
    rows, columns = (make_padded_indices(side, radius, radius, False) for side in image.shape)
    row_offsets = rows * source.shape[1]
    # The filters at t and 180 - t degrees differ by a sign, so one pass computes both.
    obtuse_angles = {round(angle, 9) for angle in angles if angle > 90}
    pending: dict[float, NDArray] = {}
    for angle in (round(angle, 9) for angle in angles):
        if angle in pending:
            yield pending.pop(angle)
            continue
        out, mirror_out, mirror_angle = np.empty_like(blurred), blurred[:0], round(180 - angle, 9)
        if mirror_angle in obtuse_angles and len(pending) * image.size < _MAX_PENDING_VALUES:
            mirror_out = pending[mirror_angle] = np.empty_like(blurred)
        taps, dc_gain = _make_gabor_taps(frequency, sigma, angle)
        _filter_angle_pair(source, row_offsets, columns, taps, dc_gain, blurred, out, mirror_out)
        yield out
