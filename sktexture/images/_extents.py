"""Bounds on the values of an image, measured in blocks of several sizes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._utils import register_storable
from ._image import ImageRef, as_nan_filled
from ._views import load_pixels

# The side lengths of the blocks. A block is represented by a lattice of 2 x 2 of its pixels.
BLOCK_SIDES = (4, 16, 64, 256)
# A block size that would need more values than this is not measured.
_MAX_VALUES = 2**22
# A store with at most this many pixels is loaded, as training would load it as one tile anyway.
_MAX_LOADED_PIXELS = 1024**2
# The factors by which blocks that were not measured may be brighter or darker than the estimates.
_UNMEASURED_BRIGHTER, _UNMEASURED_DARKER = 4, 256


@register_storable
@dataclass(frozen=True, eq=False)
class Extent:
    """Bounds for each channel. Isolated outliers, such as hot pixels, affect only `max_magnitude`.

    Attributes
    ----------
    lowest, highest : ndarray of shape (C,)
        The extreme values that occur in both sampled rows of a block.
    max_magnitude : ndarray of shape (C,)
        The largest magnitude of a sampled pixel.
    min_block_peaks : ndarray of shape (len(BLOCK_SIDES), C)
        For each block size, the minimum over non-zero blocks of their largest magnitude.
    margin_factor : float
        The factor by which blocks that were not measured may be brighter.
    """

    lowest: NDArray
    highest: NDArray
    max_magnitude: NDArray
    min_block_peaks: NDArray
    margin_factor: float


def _sample_blocks(data: NDArray, side: int) -> list[NDArray]:
    """Return four pixels of each block of `data` (C, ..., H, W), as arrays (C, n_blocks)."""
    height, width = (length - length % side for length in data.shape[-2:])
    offsets = (0, side // 2)
    lattices = (data[..., i:height:side, j:width:side] for i in offsets for j in offsets)
    return [as_nan_filled(lattice).reshape(len(data), -1) for lattice in lattices]


def measure_extent(image: ImageRef) -> Extent:
    """Measure the blocks of an array. A large store gets wider bounds, from its percentiles alone."""
    lowest, highest = image.percentiles[0], image.percentiles[-1]
    max_magnitude = abs(image.percentiles).max(axis=0)
    min_peaks = np.tile(np.where(max_magnitude > 0, max_magnitude, np.nan), (len(BLOCK_SIDES), 1))
    is_small = image.geometry.n_pixels <= _MAX_LOADED_PIXELS
    data = image.crop().data if is_small else load_pixels(image.data)
    is_array = isinstance(data, np.ndarray)
    is_skipped = [not is_array or 4 * data.size > _MAX_VALUES * side**2 for side in BLOCK_SIDES]
    for index, side in enumerate(BLOCK_SIDES):
        if is_skipped[index] or side > min(image.shape[-2:]):
            continue
        planes = np.moveaxis(data, -1, 0) if data.ndim > image.ndim else data[None]
        a, b, c, d = _sample_blocks(planes, side)
        row_minima, row_maxima = (np.fmin(a, b), np.fmin(c, d)), (np.fmax(a, b), np.fmax(c, d))
        lowest = np.fmin(lowest, np.fmin.reduce(np.fmax(*row_minima), axis=1))
        highest = np.fmax(highest, np.fmax.reduce(np.fmin(*row_maxima), axis=1))
        peaks = np.fmax(np.fmax(*row_maxima), -np.fmin(*row_minima))
        max_magnitude = np.fmax(max_magnitude, np.fmax.reduce(peaks, axis=1))
        peaks[peaks == 0] = np.nan
        min_peaks[index] = np.fmin(min_peaks[index], np.fmin.reduce(peaks, axis=1))
    min_peaks[is_skipped] /= _UNMEASURED_DARKER
    margin_factor = _UNMEASURED_BRIGHTER if is_skipped[0] else 1
    return Extent(lowest, highest, max_magnitude, min_peaks, margin_factor)


def merge_extents(extents: list[Extent]) -> Extent:
    """Return the extent that contains all `extents`."""
    return Extent(
        np.fmin.reduce([extent.lowest for extent in extents]),
        np.fmax.reduce([extent.highest for extent in extents]),
        np.fmax.reduce([extent.max_magnitude for extent in extents]),
        np.fmin.reduce([extent.min_block_peaks for extent in extents]),
        max(extent.margin_factor for extent in extents),
    )
