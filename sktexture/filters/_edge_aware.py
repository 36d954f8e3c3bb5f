"""Edge-preserving smoothing by the recursive domain transform (Gastal and Oliveira, 2011)."""

import numpy as np
from numpy.typing import NDArray

from .._compile import compile_kernel


@compile_kernel
def _filter_recursively(values: NDArray, weights: NDArray) -> None:
    """Apply a first-order recursive filter along axis 0, forwards and then backwards, in place."""
    for i in range(1, len(values)):
        row, previous, weight = values[i], values[i - 1], weights[i - 1]
        for j in range(len(row)):
            row[j] += weight[j] * (previous[j] - row[j])
    for i in range(len(values) - 2, -1, -1):
        row, following, weight = values[i], values[i + 1], weights[i]
        for j in range(len(row)):
            row[j] += weight[j] * (following[j] - row[j])


def smooth_within_edges(
    planes: NDArray, row_distances: NDArray, column_distances: NDArray, length: float
) -> NDArray:
    """Smooth planes of shape (n, height, width) with a spatial scale of `length` elements.

    `row_distances`, of shape (height - 1, width), and `column_distances`, of shape (height, width -
    1), are added to the distances between adjacent elements, in units of `length`.
    """
    decay = -np.sqrt(2, dtype=np.float32)
    weights = [
        np.exp(decay * (np.ascontiguousarray(distances, np.float32) + 1 / length))
        for distances in (column_distances.T, row_distances)
    ]
    out = np.empty(planes.shape, np.float32)
    for index, plane in enumerate(planes):
        # Filtering along axis 0 vectorizes, so the plane is transposed before each pass.
        for weight in weights * 2:
            plane = np.array(plane.T, np.float32, order="C")
            _filter_recursively(plane, weight)
        out[index] = plane
    return out
