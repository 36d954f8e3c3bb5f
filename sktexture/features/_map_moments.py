"""The means, covariances and extremes of a stack of maps, which can be merged across tiles."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._compile import compile_inline, compile_kernel
from .._compile.simd import LANES, load, maximum, minimum, reduce_add, reduce_min, zeros_like

# Products are accumulated over chunks of this many pixels, which fit in the CPU cache.
_CHUNK_SIZE = 1024


@compile_inline
def _summarise_row(maps: NDArray, row: int, n: int) -> tuple[float, float, float]:
    """Return the mean, minimum and maximum of the first `n` entries of a row."""
    values, start, n_vectorised = maps[row], row * maps.shape[1], n - n % LANES
    # Sums start from a value of the row, so that a constant row has exactly that mean.
    sums = zeros_like(maps)
    minima = maxima = sums + values[0]
    for index in range(start, start + n_vectorised, LANES):
        vector = load(maps, index)
        sums += vector - values[0]
        minima, maxima = minimum(vector, minima), maximum(vector, maxima)
    excess, low, high = reduce_add(sums), reduce_min(minima), -reduce_min(0 - maxima)
    for j in range(n_vectorised, n):
        excess += values[j] - values[0]
        low, high = min(low, values[j]), max(high, values[j])
    return values[0] + excess / n, low, high


@compile_inline
def _load_four_rows(chunk: NDArray, row: int, j: int) -> Any:
    index, pitch = row * chunk.shape[1] + j, chunk.shape[1]
    return (
        load(chunk, index),
        load(chunk, index + pitch),
        load(chunk, index + 2 * pitch),
        load(chunk, index + 3 * pitch),
    )


@compile_inline
def _multiply_add(sums: Any, x: Any, y: Any) -> Any:
    return sums[0] + x * y[0], sums[1] + x * y[1], sums[2] + x * y[2], sums[3] + x * y[3]


@compile_inline
def _add_products(chunk: NDArray, length: int, row: int, column: int, out: NDArray) -> None:
    """Add the inner products of four rows with four others. All sixteen sums stay in registers."""
    zero = zeros_like(chunk)
    a = b = c = d = zero, zero, zero, zero
    for j in range(0, length, LANES):
        x, y = _load_four_rows(chunk, row, j), _load_four_rows(chunk, column, j)
        a, b, c, d = (
            _multiply_add(a, x[0], y),
            _multiply_add(b, x[1], y),
            _multiply_add(c, x[2], y),
            _multiply_add(d, x[3], y),
        )
    for k in range(4):
        out[row, column + k] += reduce_add(a[k])
        out[row + 1, column + k] += reduce_add(b[k])
        out[row + 2, column + k] += reduce_add(c[k])
        out[row + 3, column + k] += reduce_add(d[k])


@compile_kernel
def _write_moments(
    maps: NDArray, n: int, order: NDArray, marginals: NDArray, covariances: NDArray
) -> None:
    """Write each row's mean, variance and extremes, and the covariances of the first rows."""
    n_rows, n_columns = covariances.shape
    for k in range(len(order)):
        marginals[0, k], marginals[2, k], marginals[3, k] = _summarise_row(maps, order[k], n)
    chunk = np.zeros(
        (n_rows + 3, min(_CHUNK_SIZE, n + LANES - 1) // LANES * LANES + LANES), np.float32
    )
    products = np.zeros((n_rows + 3, n_rows + 3))
    for start in range(0, n, _CHUNK_SIZE):
        length = min(_CHUNK_SIZE, n - start)
        for k in range(n_rows):
            values, centred, mean = maps[order[k], start:], chunk[k], np.float32(marginals[0, k])
            for j in range(length):
                centred[j] = values[j] - mean
            for j in range(LANES):
                centred[length + j] = 0
        for row in range(0, n_rows, 4):
            for column in range(0, row + 1, 4):
                if column < n_columns or column == row:
                    _add_products(chunk, length, row, column, products)
    for i in range(n_rows):
        marginals[1, i] = products[i, i] / n
        for j in range(n_columns):
            covariances[i, j] = products[max(i, j), min(i, j)] / n


class MapMoments(NamedTuple):
    """Statistics of several maps over `n_pixels`. Only the leading maps have (co)variances."""

    n_pixels: int
    means: NDArray
    variances: NDArray
    minima: NDArray
    maxima: NDArray
    covariances: NDArray

    def merge(self, other: MapMoments) -> MapMoments:
        """Return the statistics of the union of both sets of pixels."""
        if not (self.n_pixels and other.n_pixels):
            return self if self.n_pixels else other
        n_pixels, shift = self.n_pixels + other.n_pixels, other.means - self.means
        other_weight = other.n_pixels / n_pixels
        weight, (n_rows, n_columns) = 1 - other_weight, self.covariances.shape
        between = weight * other_weight * np.outer(shift[:n_rows], shift[:n_columns])
        return MapMoments(
            n_pixels,
            self.means + other_weight * shift,
            weight * self.variances
            + other_weight * other.variances
            + weight * other_weight * shift**2,
            np.minimum(self.minima, other.minima),
            np.maximum(self.maxima, other.maxima),
            weight * self.covariances + other_weight * other.covariances + between,
        )


def compute_map_moments(
    maps: NDArray, n_pixels: int, order: NDArray, covariance_shape: tuple[int, int]
) -> MapMoments:
    """Return the moments of the first `n_pixels` entries of the float32 rows ``maps[order]``."""
    marginals, covariances = np.zeros((4, len(order))), np.zeros(covariance_shape)
    if n_pixels:
        _write_moments(maps, n_pixels, order, marginals, covariances)
    means, variances, minima, maxima = marginals
    return MapMoments(n_pixels, means, variances, minima, maxima, covariances)
