"""The range of each band in the training images, estimated from a bounded sample."""

import numpy as np
from numpy.typing import NDArray

from .._utils import limit_threads
from ..banks import Responses, Subbands
from ..images import ImageRef, Tiling
from ._bandwise import list_band_resolutions
from ._local import iter_tile_jobs

# More pixels find rarer values, and make `fit` slower.
_TILE_SIZE, _MAX_PIXELS, _MAX_TILES = 512, 2**22, 256
_VALUES_PER_BAND = 2**14
# The range is that between the `_TAIL` quantiles, widened by at most `_MAX_EXTENSION` of its length
# at each end. A larger extension resolves rare values, and lets a hot pixel waste more levels.
_TAIL, _MAX_EXTENSION = 0.001, 0.5
_GOLDEN = (5**0.5 - 1) / 2


def _sample_indices(n_items: int, n_samples: int) -> NDArray:
    """Return at most `n_samples` indices from a golden-ratio sequence, which does not alias."""
    if n_items <= n_samples:
        return np.arange(n_items)
    return (np.arange(n_samples) * _GOLDEN % 1 * n_items).astype(np.intp)


def _sample_tiles(subbands: Subbands) -> list[ImageRef]:
    """Return evenly distributed tiles with data, up to `_MAX_PIXELS` and `_MAX_TILES`."""
    tiling = Tiling(_TILE_SIZE, subbands.bank.radius_, subbands.bank.alignment)
    tiles, n_pixels = list(iter_tile_jobs(subbands, [tiling] * len(subbands.images))), 0
    sample: list[ImageRef] = []
    for index in np.argsort(np.arange(len(tiles)) * _GOLDEN % 1):
        image_index, tile, _ = tiles[index]
        crop = subbands.images[image_index].crop(tile.outer)
        if not (missing := crop.get_missing_mask()[tile.inner]).all():
            sample.append(crop)
            n_pixels += missing.size
        if n_pixels >= _MAX_PIXELS or len(sample) == _MAX_TILES:
            break
    return sample


def _compute_fences(sample: NDArray) -> tuple[float, float]:
    """Return the bounds outside which values are far outliers."""
    sample = sample[~np.isnan(sample)]
    low, high = np.quantile(sample, [_TAIL, 1 - _TAIL], method="nearest") if len(sample) else (0, 0)
    extension = _MAX_EXTENSION * (high - low) if high > low else np.inf
    return low - extension, high + extension


@limit_threads()
def estimate_band_ranges(subbands: Subbands, levels: int) -> NDArray:
    """Return the minimum and maximum of each band of each channel, excluding far outliers.

    A range is widened until each of its `levels` is wider than the rounding noise.
    """
    tiles, n_bands = _sample_tiles(subbands), len(subbands.bank.list_outputs())
    if not tiles:
        raise ValueError(
            "The training images have no data to learn grey levels from: all their pixels are NaN "
            "or masked."
        )
    samples: list[list[NDArray]] = [[] for _ in range(n_bands)]
    minima, maxima, noise = np.full((3, n_bands), np.nan)
    for tile in tiles:
        responses = Responses(subbands.bank, tile)
        # The minimum, because a blank image has no scale and may overestimate the noise.
        noise = np.fmin(noise, list_band_resolutions(responses))
        for k, (_, band) in enumerate(responses):
            minima[k] = np.fmin(minima[k], np.fmin.reduce(band, None))
            maxima[k] = np.fmax(maxima[k], np.fmax.reduce(band, None))
            samples[k].append(band.flat[_sample_indices(band.size, _VALUES_PER_BAND // len(tiles))])
    fences = np.array(
        [_compute_fences(np.concatenate(sample, dtype=float)) for sample in samples]
    ).T
    low, high = np.clip(np.nan_to_num([minima, maxima]), *fences)
    min_length = 2 * levels * np.maximum(noise, np.spacing(abs(low)))
    return np.column_stack([low, np.maximum(high, low + min_length)])
