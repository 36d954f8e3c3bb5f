"""Noise augmentation, which keeps a classifier from relying on the noise level."""

from dataclasses import replace
from math import prod

import numpy as np
from numpy.typing import NDArray

from .._utils import iter_groups
from ..images import ChannelModel, ImageRef, Pixels, Tiling
from ._sampling import TrainingSet

# Relative to a channel's standard deviation. A larger value increases noise tolerance, and masks
# fine texture.
_MAX_NOISE_STD = 0.6
# The noise level varies along the last axis with this period, so that one copy has every level.
_NOISE_PERIOD = 250
# The tiling of the noisy copies, and the limit on their total number of pixels.
_TILING, _MAX_PIXELS = Tiling(768, 64), 2**22


def _add_gaussian_noise(
    image: ImageRef, channels: ChannelModel, stds: NDArray, rng: np.random.Generator
) -> ImageRef:
    """Add one noise field to all channels of a loaded image, scaled by their `stds`."""
    data, phases = image.data, np.arange(image.shape[-1]) / _NOISE_PERIOD + rng.random()
    amplitude = (_MAX_NOISE_STD * abs(np.sin(np.pi * phases))).astype(np.float32)
    noise = rng.standard_normal(image.shape, np.float32) * amplitude
    # A nodata value stays constant, so that it is still recognised as an outlier.
    is_inlier = ~channels.find_outliers(data.reshape(*image.shape, -1))
    noisy = data + (noise[..., None] * stds * is_inlier).reshape(data.shape)
    if data.dtype.kind != "f":
        noisy = noisy.round().clip(data.min(), data.max())
    else:  # Negative values would look like an offset to `ChannelModel`.
        is_signed = np.ma.filled(data < 0, False).any(axis=tuple(range(image.ndim)))
        noisy = noisy.clip(np.where(is_signed, -np.inf, 0), np.inf)
    return replace(image, data=noisy.astype(data.dtype))


def add_noisy_copies(training: TrainingSet) -> TrainingSet:
    """Move a random half of the training pixels to noisy copies of their tiles."""
    images, coordinates = list(training.pixels.images), training.pixels.coordinates.copy()
    channels, rng = ChannelModel.fit(images), np.random.default_rng(0)
    # In a channel that spans orders of magnitude, additive noise would mask the dark classes.
    is_linear = (channels.gains > 0) & (channels.knees == 0)
    stds = np.divide(1, channels.gains, out=np.zeros(len(is_linear)), where=is_linear)
    selected, n_pixels = np.flatnonzero(rng.random(len(coordinates)) < 0.5), 0
    for index, indices in iter_groups(coordinates[selected, 0]) if is_linear.any() else ():
        image, indices = images[index], selected[indices]
        for tile, in_tile in _TILING.group_points(image.shape, coordinates[indices, 1:]):
            if (n_pixels := n_pixels + prod(tile.shape)) > _MAX_PIXELS:
                break
            coordinates[indices[in_tile]] -= [index - len(images), *tile.origin]
            images.append(_add_gaussian_noise(image.crop(tile.outer), channels, stds, rng))
    return training._replace(pixels=Pixels(images, coordinates))
