"""The pyramid and directional stages of the nonsubsampled contourlet (Cunha, Zhou and Do)."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from math import pi, sqrt

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import DTypeLike, NDArray
from scipy import fft

from .._compile import compile_kernel
from .._utils import limit_threads
from ._directional import LADDER_TAPS
from ._separable import combine_planes, correlate_separable

# The "maxflat" pyramid filters are polynomials in one separable filter, 2 P(u) P(w) - 1.
_HALF_BAND = np.array([-1, 0, 9, 16, 9, 0, -1]) / 32
_A = Polynomial([1, 1]) * Polynomial([sqrt(2), 1 - sqrt(2)]) / 2
_B = Polynomial([1, 1]) * Polynomial([sqrt(2), 4 - 3 * sqrt(2), 2 * sqrt(2) - 3]) / 2
_LOW, _HIGH = Polynomial([-1, 2]), Polynomial([1, -2])
_ANALYSIS, _SYNTHESIS = (_A(_LOW), _B(_HIGH)), (_B(_LOW), _A(_HIGH))
_MAX_CACHED_VALUES = 2**25


def _apply_polynomials(
    x: NDArray, scale: int, polynomials: tuple[Polynomial, ...]
) -> list[NDArray]:
    powers = np.empty((max(map(len, polynomials)), *x.shape), np.result_type(x, np.float32))
    powers[0] = x
    for k in range(1, len(powers)):
        powers[k] = correlate_separable(powers[k - 1], _HALF_BAND, dilation=2**scale)
    return [combine_planes(powers[: len(p)], p.coef) for p in polynomials]


def split_octave(x: NDArray, scale: int) -> list[NDArray]:
    """Return the lowpass and bandpass images at `scale`, where 0 is the finest."""
    return _apply_polynomials(x, scale, _ANALYSIS)


def merge_octave(low: NDArray, high: NDArray, scale: int) -> NDArray:
    (image,) = _apply_polynomials(low, scale, _SYNTHESIS[:1])
    return image + _apply_polynomials(high, scale, _SYNTHESIS[1:])[0]


def _get_fan_frequencies(level: int, parent: int) -> tuple[NDArray, NDArray]:
    """Return the two arguments of the diamond filter as coefficients of (u, w, pi)."""
    u, w, pi_shift = np.eye(3)
    if level == 1:
        return u, w + pi_shift
    if level == 2:
        return u - w, u + w + pi_shift
    n = 2 ** (level - 2)
    slope = 2 * (parent % n // 2) + 1 - n // 2
    # The authors' toolbox swaps u and w here. That is equivalent up to level 3, but beyond it the
    # passbands are not wedges.
    p, q = (n * u + 2 * slope * w, 2 * w) if parent < n else (n * w + 2 * slope * u, 2 * u)
    return (p + pi_shift, q - p) if parent % 2 == 0 else (p, q + p + pi_shift)


def _compute_ladder_response(shape: tuple[int, int], weights: NDArray, dtype: DTypeLike) -> NDArray:
    """Evaluate ``2 * sum(v[k] * cos((k + 1/2) * t))`` on the FFT grid as one matrix product."""
    orders = np.arange(len(LADDER_TAPS)) + 0.5
    row_phases = np.outer(2 * pi * weights[0] * fft.fftfreq(shape[0]) + pi * weights[2], orders)
    column_phases = np.outer(orders, 2 * pi * weights[1] * fft.rfftfreq(shape[1]))
    left = np.hstack([np.cos(row_phases), -np.sin(row_phases)]) * np.tile(2 * LADDER_TAPS, 2)
    right = np.vstack([np.cos(column_phases), np.sin(column_phases)])
    return left.astype(dtype) @ right.astype(dtype)


@compile_kernel
def _split_response(response: NDArray, first: NDArray, second: NDArray, inverse: bool) -> None:
    """Overwrite two ladder responses with the products of `response` and their two fan filters."""
    one = first.dtype.type(1)
    for i in range(first.shape[0]):
        for j in range(first.shape[1]):
            b = -first[i, j] * second[i, j] if inverse else first[i, j] * second[i, j]
            low = (one + b) / (one + one)
            high = one - b * low
            first[i, j] = response[i, j] * (high if inverse else low)
            second[i, j] = response[i, j] * (low if inverse else high)


def _iter_wedge_responses(
    shape: tuple[int, int], depth: int, dtype: DTypeLike, inverse: bool
) -> Iterator[NDArray]:
    # Depth-first traversal keeps only one response per level in memory.
    stack = [(0, 0, np.ones((shape[0], shape[1] // 2 + 1), dtype))]
    while stack:
        level, index, response = stack.pop()
        if level == depth:
            yield response
            continue
        p, q = _get_fan_frequencies(level + 1, index)
        pair = [_compute_ladder_response(shape, weights, dtype) for weights in (p + q, p - q)]
        _split_response(response, *pair, inverse)
        stack += [(level + 1, 2 * index + child, pair.pop()) for child in (1, 0)]


@lru_cache(maxsize=4)
@limit_threads()
def _get_cached_wedge_responses(
    shape: tuple[int, int], depth: int, dtype: DTypeLike
) -> list[NDArray]:
    return list(_iter_wedge_responses(shape, depth, dtype, False))


def split_directions(
    x: NDArray, depth: int, crop: tuple[slice, slice] = (slice(None), slice(None))
) -> Iterator[NDArray]:
    """Yield the region `crop` of each of the ``2**depth`` directional bands of a periodic image."""
    if depth == 0:
        yield x[crop]
        return
    wedges: Iterable[NDArray]
    if x.size * 2 ** (depth - 1) <= _MAX_CACHED_VALUES:
        wedges = _get_cached_wedge_responses(x.shape, depth, x.dtype)
    else:
        wedges = _iter_wedge_responses(x.shape, depth, x.dtype, False)
    spectrum, width = fft.rfft2(x), x.shape[1]
    del x
    product = np.empty_like(spectrum)
    for wedge in wedges:
        rows = fft.ifft(np.multiply(spectrum, wedge, out=product), axis=0, overwrite_x=True)
        yield fft.irfft(rows[crop[0]], width, axis=1)[:, crop[1]]


def merge_directions(bands: list[NDArray]) -> NDArray:
    if len(bands) == 1:
        return bands[0]
    shape = bands[0].shape
    wedges = _iter_wedge_responses(shape, len(bands).bit_length() - 1, bands[0].dtype, True)
    return fft.irfft2(sum(fft.rfft2(b) * w for b, w in zip(bands, wedges, strict=True)), shape)
