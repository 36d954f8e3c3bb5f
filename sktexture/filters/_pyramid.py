"""Gaussian derivatives over a series of octaves, and linear upsampling."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._gaussian import make_derivative_taps
from ._separable import correlate_separable_bank

# Derivative orders (axis 0, axis 1), sorted so that equal passes along axis 0 are shared.
_JET_ORDERS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (2, 0))


class Octave(NamedTuple):
    """The blurred image and its derivatives x, xx, y, xy and yy (`jet`) at every `step`-th pixel.

    Derivatives of order ``n`` are multiplied by ``scale**n``, which makes octaves comparable.
    """

    scale: float
    step: int
    jet: NDArray


def iter_octaves(plane: NDArray, min_scale: float, n_octaves: int) -> Iterator[Octave]:
    """Yield octaves at the scales ``min_scale * 2**i``, with steps 1, 1, 2, 4 and so on."""
    current_sigma, step = 0.0, 1
    for index in range(n_octaves):
        scale = min_scale * 2**index
        sigma = (scale**2 - current_sigma**2) ** 0.5 / step
        taps = make_derivative_taps(sigma, 2) * (scale / step) ** np.arange(3)[:, None]
        jet = correlate_separable_bank(plane, [taps, taps], _JET_ORDERS)
        yield Octave(scale, step, jet)
        if index:
            plane, current_sigma, step = jet[0, ::2, ::2], scale, 2 * step


@lru_cache(maxsize=256)
def _get_interpolation_indices(side: int, factor: int) -> tuple[NDArray, NDArray]:
    indices, remainders = np.divmod(np.arange(side), factor)
    return indices, (remainders / factor).astype(np.float32)


def upsample_linear(values: NDArray, factor: int, shape: tuple[int, ...]) -> NDArray:
    """Upsample a float32 plane by `factor` to `shape`, replicating the last row and column."""
    for axis in (1, 0):
        indices, fractions = _get_interpolation_indices(shape[axis], factor)
        lower, difference = values.take(indices, axis), values.take(indices + 1, axis, mode="clip")
        difference -= lower
        difference *= fractions if axis else fractions[:, None]
        values = np.add(lower, difference, out=lower)
    return values
