"""Offset removal, which preserves the precision of float32 arithmetic on an image."""

import numpy as np
from numpy.typing import NDArray

_MAX_SAMPLES_PER_AXIS = 16


def estimate_median(values: NDArray) -> np.float64:
    """Return the median of a regular subsample, ignoring NaN. It is 0 if all `values` are NaN."""
    lattice = [slice(None, None, n // _MAX_SAMPLES_PER_AXIS + 1) for n in values.shape]
    sample = values[*lattice].flatten()
    sample.sort()
    if n_valid := np.count_nonzero(sample == sample):
        return np.float64(sample[n_valid // 2])
    return np.float64(np.nan_to_num(np.fmax.reduce(values, None)))


def subtract_offset(image: NDArray) -> tuple[NDArray, np.float64]:
    """Return `image` minus its estimated median as float32, and that median."""
    offset, residuals = estimate_median(image), np.empty(image.shape, np.float32)
    return np.subtract(image, offset, out=residuals, casting="same_kind"), offset
