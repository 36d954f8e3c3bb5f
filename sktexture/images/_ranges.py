"""The value ranges of the training images, and detection of later images in another unit.

Illumination and exposure scale an image by a small factor. Another bit depth or unit scales it by a
large factor, and other preprocessing adds an offset. Only the last two are refused, and only if no
region of a training image has such values.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._utils import register_storable
from ._extents import BLOCK_SIDES, Extent, measure_extent, merge_extents
from ._image import ImageRef, sample_values
from ._units import (
    MAX_COLOUR_RATIO,
    MAX_OVERSHOOT,
    UINT8_MAX,
    check_single_unit,
    estimate_quantisation_step,
    is_integer_valued,
    is_zero_centred,
)

# The factors by which an image's quartiles, and its percentiles 2 and 98, may exceed the training
# extent. Double exposure passes, and four more bits do not.
_MAX_QUARTILE_GAIN, _MAX_PEAK_GAIN = 3, 8
# The factor by which an image may be darker than the darkest training block of its size.
_MAX_ATTENUATION = 4
# An offset is refused only if it exceeds these fractions of the training magnitude and range.
_MIN_OFFSET_TO_MAGNITUDE, _MIN_OFFSET_TO_RANGE = 0.2, 0.3
# The same fraction of the range for an offset in only one channel, which colour may explain.
_MIN_CHANNEL_OFFSET_TO_RANGE = 0.75
# The same for standardised images, in which an offset is more probably a change of brightness.
_MIN_STANDARDISED_OFFSET_TO_RANGE = 1
# The distance, in quantisation steps, within which a value counts as a quantisation level.
_LEVEL_TOLERANCE = 0.02
# The residual of an offset must be below this fraction of the offset, of the deviation of the
# percentiles, and of the residual of the best gain.
_MAX_OFFSET_RESIDUAL = 0.4
# The number of training images whose percentiles are stored to detect offsets.
_MAX_STORED_IMAGES = 256


def estimate_value_range(images: list[ImageRef]) -> float:
    """Return the images' median range as a power of 16, such as 256 for 8-bit data and 1 for 0..1.

    The coarse rounding lets the folds of a search agree, and so share cached features.
    """
    spans = [image.span.max() for image in images if image.peak > 0] or [1.0]
    return float(16 ** np.ceil((np.log2(np.median(spans)) - 0.5) / 4))


@register_storable
@dataclass(frozen=True, eq=False)
class ValueRanges:
    """Statistics of the values of the training images.

    Attributes
    ----------
    extent : Extent
    percentiles : ndarray of shape (n_images, 5, C)
        `ImageRef.percentiles` of a subset of the images.
    dtypes : list of str
    is_integer : bool
        Whether the percentiles of all images are integers.
    """

    extent: Extent
    percentiles: NDArray
    dtypes: list[str]
    is_integer: bool

    @classmethod
    def from_images(cls, images: list[ImageRef], classes: Sequence[set] | None) -> ValueRanges:
        """Measure `images`, and refuse a mix of units. `classes` holds the classes in each image."""
        percentiles = np.array([image.percentiles for image in images])
        dtypes = sorted({image.data.dtype.name for image in images})
        if dtypes == ["uint8"]:  # The dtype determines the range, however dark the images are.
            high = np.full(images[0].n_channels, float(UINT8_MAX))
            extent = Extent(0 * high, high, high, np.ones((len(BLOCK_SIDES), len(high))), 1)
        else:
            extents = [measure_extent(image) for image in images]
            check_single_unit(images, extents, classes)
            extent = merge_extents(extents)
        step = -(-len(images) // _MAX_STORED_IMAGES)
        return cls(extent, percentiles[::step], dtypes, is_integer_valued(percentiles))

    @property
    def magnitude(self) -> NDArray:
        """The largest magnitude within the extent of each channel."""
        return np.maximum(self.extent.highest, -self.extent.lowest)

    def find_mismatch(self, image: ImageRef) -> tuple[int, str] | None:
        """Return a channel of `image` that does not match training and a description, or None."""
        if image.data.dtype == np.uint8 and "uint8" in self.dtypes:
            return None
        for find_channels, description in (
            (self._find_too_large, "too large"),
            (self._find_too_small, "too small"),
            (self._find_shifted, "shifted by an offset"),
        ):
            if (is_mismatched := find_channels(image)).any():
                channels = np.flatnonzero(is_mismatched).tolist()
                if channels := [c for c in channels if not self._is_same_8_bit_scale(image, c)]:
                    return channels[0], description
        return None

    def _is_same_8_bit_scale(self, image: ImageRef, channel: int) -> bool:
        """Return whether a channel of `image` and of training are 8-bit data under one affine map.

        Such images are accepted, as their uint8 originals would be.
        """
        step = estimate_quantisation_step(sample_values(image.source)[:, channel])
        training = self.percentiles[..., channel]
        training = training[np.isfinite(training)]
        # Training values within a step or two of each other would lie on any levels.
        if not len(training) or not 0 < 2 * step < np.ptp(training):
            return False
        values = np.r_[training, image.percentiles[:, channel]]
        levels = (values - values.min()) / step
        is_on_levels = abs(levels - levels.round()).max() < _LEVEL_TOLERANCE
        return bool(is_on_levels and levels.max() < UINT8_MAX + 1)

    def _find_too_large(self, image: ImageRef) -> NDArray:
        extent, percentiles, magnitude = self.extent, image.percentiles, self.magnitude
        if not ((percentiles[-1] > extent.highest) | (percentiles[0] < extent.lowest)).any():
            return np.zeros(1, bool)
        factor = extent.margin_factor if image.data.dtype.name in self.dtypes else 1
        # A channel may reach the magnitude of any other channel that could have the same unit.
        is_same_unit = magnitude <= MAX_COLOUR_RATIO * magnitude[:, None]
        unit_magnitude = np.where(is_same_unit, magnitude, 0).max(axis=1)
        gain = factor * _MAX_QUARTILE_GAIN
        overshoot = MAX_OVERSHOOT * (extent.highest - extent.lowest)
        high = np.maximum(gain * np.maximum(extent.highest, 0) + overshoot, unit_magnitude)
        low = gain * np.minimum(extent.lowest, 0) - overshoot
        peak_gain = _MAX_QUARTILE_GAIN if self.dtypes == ["uint8"] else _MAX_PEAK_GAIN * factor
        max_peak = np.maximum.reduce(
            [peak_gain * magnitude, unit_magnitude, _MAX_QUARTILE_GAIN * extent.max_magnitude]
        )
        is_too_large = (percentiles[3] > high) | (percentiles[1] < low)
        # A channel that was zero in training has no unit.
        return (is_too_large | (abs(percentiles).max(axis=0) > max_peak)) & (magnitude > 0)

    def _find_too_small(self, image: ImageRef) -> NDArray:
        peaks = abs(image.percentiles).max(axis=0)
        if not (peaks * _MAX_ATTENUATION < self.magnitude).any():
            return np.zeros(1, bool)
        training_peaks, is_nonzero = np.fmax.reduce(abs(self.percentiles), axis=(0, 1)), peaks > 0
        # Another dtype, or fractions after integers, rules out a dark crop of a training image.
        exceeds_8_bits = training_peaks > _MAX_QUARTILE_GAIN * UINT8_MAX
        if image.data.dtype == np.uint8 and exceeds_8_bits.any():
            return exceeds_8_bits & is_nonzero
        if self.is_integer:
            is_rescaled = (peaks <= 1) | (image.peak <= _MAX_QUARTILE_GAIN)
            is_rescaled &= (image.percentiles % 1 > 0).any(axis=0) & (
                peaks * MAX_COLOUR_RATIO < training_peaks
            )
            if is_rescaled.any():
                return is_rescaled
        # Any crop contains a complete block of half its side.
        block_index = sum(2 * side <= image.min_side for side in BLOCK_SIDES[1:])
        min_peaks = self.extent.min_block_peaks[block_index]
        is_dark = (peaks * _MAX_ATTENUATION < min_peaks)[is_nonzero].all()
        is_dark &= not is_zero_centred(self.percentiles)
        return is_nonzero & (is_dark | (peaks * MAX_COLOUR_RATIO < min_peaks))

    def _find_shifted(self, image: ImageRef) -> NDArray:
        """Return the channels that match a training image plus an offset, but none times a gain."""
        extent, percentiles = self.extent, image.percentiles
        is_outside = (percentiles[3] > extent.highest) | (percentiles[1] < extent.lowest)
        if not is_outside.any() or self._is_within_full_scale(image):
            return np.zeros(1, bool)
        is_comparable = ~np.isnan(percentiles[0]) & (extent.highest > extent.lowest)
        candidates = is_comparable & is_outside
        if candidates.any() and self._has_offset(percentiles, is_comparable, _MIN_OFFSET_TO_RANGE):
            return candidates
        return np.array(
            [
                channel.any()
                and self._has_offset(percentiles, channel, _MIN_CHANNEL_OFFSET_TO_RANGE)
                for channel in np.diag(candidates)
            ]
        )

    def _is_within_full_scale(self, image: ImageRef) -> bool:
        """Return whether `image` and training are grey or RGB on the same scale, 0..1 or 0..255."""
        high, low = self.magnitude.max(), np.fmin.reduce(image.percentiles[0])
        return image.n_channels <= 3 and any(
            scale / 3 < high <= scale and -MAX_OVERSHOOT * scale < low and image.peak <= 2 * scale
            for scale in (1, UINT8_MAX)
        )

    def _has_offset(self, percentiles: NDArray, channels: NDArray, min_fraction: float) -> bool:
        """Return whether an offset over `min_fraction` of the range explains the masked `channels`."""
        actual, training = percentiles[:, channels], self.percentiles[..., channels]
        training = training[(training[:, -1] > training[:, 0]).all(axis=1)]
        if len(training) == 0:
            return False
        # Illumination may give each channel its own gain, but an offset is common to all.
        offsets = (actual - training).mean(axis=(1, 2), keepdims=True)
        gains = (actual * training).sum(1, keepdims=True) / (training**2).sum(1, keepdims=True)
        offset_residuals, gain_residuals = (
            np.sqrt(((actual - predicted) ** 2).mean(axis=(1, 2)))
            for predicted in (training + offsets, training * np.maximum(gains, 0))
        )
        best = offset_residuals.argmin()
        offset, deviation = abs(offsets[best].item()), training[best].std(axis=0).mean()
        span = (self.extent.highest - self.extent.lowest)[channels].min()
        magnitude = abs(training[best]).max(axis=0).min()
        max_residual = _MAX_OFFSET_RESIDUAL * min(offset, deviation, gain_residuals.min())
        if is_zero_centred(self.percentiles) and not self.is_integer:
            min_fraction = _MIN_STANDARDISED_OFFSET_TO_RANGE
        is_large = offset > max(_MIN_OFFSET_TO_MAGNITUDE * magnitude, min_fraction * span)
        return bool(is_large and offset_residuals[best] < max_residual)
