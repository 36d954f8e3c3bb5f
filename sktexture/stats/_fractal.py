"""Fractal dimension from the variogram."""

import numpy as np
from numpy.typing import NDArray

from ._windows import Windows


def _compute_variogram(values: NDArray, windows: Windows, lag: int) -> NDArray:
    means = []
    for axis in range(values.ndim):
        # Each increment is stored at its midpoint, so that windows stay centered.
        increments = np.full(values.shape, np.nan, values.dtype)
        source, target = values.swapaxes(0, axis), increments.swapaxes(0, axis)
        inside = target[lag // 2 : lag // 2 + max(len(source) - lag, 0)]
        np.subtract(source[lag:], source[:-lag], out=inside)
        means.append(windows.mean(np.square(increments, out=increments)))
    n_axes = np.sum(~np.isnan(means), axis=0)  # An axis shorter than `lag` gives NaN.
    return np.nansum(means, axis=0) / np.where(n_axes, n_axes, np.nan)


def estimate_fractal_dimension(values: NDArray, windows: Windows, lags: list[int]) -> NDArray:
    """Return ``ndim + 1 - H`` for each window, where the variogram grows as ``lag ** (2 * H)``.

    A window that is constant, or too small for the `lags`, gives ``ndim``.
    """
    # In units of the resolution, the squares neither overflow nor underflow.
    scaled = values / windows.resolution
    variogram = np.array([_compute_variogram(scaled, windows, lag) for lag in lags])
    x = np.log(lags) - np.log(lags).mean()
    slope = np.tensordot(x / (x @ x), np.log(np.maximum(variogram, 1)), 1)
    dimension = np.where((variogram <= 1).all(axis=0), values.ndim, values.ndim + 1 - slope / 2)
    if np.isnan(dimension).any():
        dimension[np.isnan(dimension) & ~np.isnan(windows.mean(values))] = values.ndim
    return dimension
