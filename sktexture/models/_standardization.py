"""Outlier-resistant standardization of a table that repeats its features at several scales."""

import numpy as np
from numpy.typing import NDArray

from ._samples import iter_row_batches

# Z-scores are compressed logarithmically beyond about this value.
KNEE = 2.0


def fit_standardization(
    table: NDArray, rows: NDArray, weights: NDArray, blocks: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Return the clipping limits, the mean and the std of each column of ``table[rows]``.

    The limits span three times the range. Range and variance are pooled over each feature's columns
    in `blocks`. A constant feature has infinite std.
    """
    weights, origin = weights / weights.sum(), table[rows[0]].astype(float)
    low, high, mean, mean_square = np.zeros((4, table.shape[1]))
    for batch in iter_row_batches(len(rows), table.shape[1]):
        values = table[rows[batch]] - origin
        low, high = np.minimum(low, values.min(axis=0)), np.maximum(high, values.max(axis=0))
        mean, mean_square = mean + weights[batch] @ values, mean_square + weights[batch] @ values**2
    varies = high - low > 4 * np.finfo(table.dtype).eps * abs(origin)
    variances = np.where(varies, np.maximum(mean_square - mean**2, 0), 0)
    variances[blocks] = variances[blocks].mean(axis=0)
    low, high = low + origin, high + origin
    low[blocks], high[blocks] = low[blocks].min(axis=0), high[blocks].max(axis=0)
    std = np.where(variances > 0, np.sqrt(variances), np.inf)
    limits = np.array([2 * low - high, 2 * high - low], table.dtype)
    return limits, (origin + mean).astype(table.dtype), std.astype(table.dtype)


def compress_z_scores(values: NDArray, mean: NDArray, std: NDArray, knee: float) -> NDArray:
    """Return z-scores that grow logarithmically beyond `knee`, so that no feature dominates."""
    return knee * np.arcsinh((values - mean) / (knee * std))
