"""Inpainting of missing pixels before filtering."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage


def fill_gaps(plane: NDArray) -> NDArray:
    """Replace each NaN by reflection across the nearest valid pixel, so that gaps create no edges."""
    is_missing = np.isnan(plane)
    if not is_missing.any():
        return plane
    if is_missing.all():
        return np.zeros_like(plane)
    gaps = np.array(np.nonzero(is_missing))
    nearest = ndimage.distance_transform_edt(
        is_missing, return_distances=False, return_indices=True
    )[:, is_missing]
    offsets = nearest - gaps
    distances = np.linalg.norm(offsets, axis=0)
    sources = nearest + offsets - np.round(offsets / distances).astype(int)
    reflected = plane[tuple(np.clip(sources, 0, np.array(plane.shape)[:, None] - 1))]
    values = np.where(np.isnan(reflected), plane[tuple(nearest)], reflected)
    # Next to valid pixels, average them: reflection would turn an isolated gap into an impulse.
    adjacent = gaps[:, distances == 1] + 1
    padded = np.pad(plane, 1, constant_values=np.nan)
    steps = (sign * unit[:, None] for unit in np.eye(plane.ndim, dtype=int) for sign in (-1, 1))
    values[distances == 1] = np.nanmean([padded[tuple(adjacent + s)] for s in steps], axis=0)
    filled = plane.copy()
    filled[is_missing] = values
    return filled
