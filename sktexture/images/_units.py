"""Detection of training images that mix units or bit depths."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..exceptions import ImageIndex, InputError
from ._extents import Extent
from ._image import ImageRef
from ._outliers import check_no_fill_values

UINT8_MAX = 255
# The largest ratio between the magnitudes of two channels that colour alone explains.
MAX_COLOUR_RATIO = 48
# The fraction of a range by which drift or ringing may take values across zero.
MAX_OVERSHOOT = 0.1
# Non-integer values up to this are on the scale 0..1, allowing for overshoot.
_MAX_UNIT_SCALE = 3
# A larger ratio between consecutive sorted image peaks suggests two units.
_MAX_PEAK_RATIO = 6
# The maximum of each common scale, and the smallest peak that suggests that scale.
_FULL_SCALES = {1: 0.1, 255: 64, 4095: 1024}


def is_integer_valued(values: NDArray) -> bool:
    return not (values % 1 > 0).any()


def is_zero_centred(percentiles: NDArray) -> bool:
    """Return whether a channel of `percentiles` (n_images, 5, C) has values on both sides of zero.

    Magnitude then measures contrast, not bit depth, as it does in standardised images.
    """
    low, high = np.fmin.reduce(percentiles[:, 0]), np.fmax.reduce(percentiles[:, -1])
    is_signed = np.minimum(-low, high) > MAX_OVERSHOOT * (high - low)
    return bool(is_signed.any() or ((percentiles[:, 1] < 0) & (percentiles[:, 3] > 0)).any())


def estimate_quantisation_step(values: NDArray) -> float:
    """Return the smallest difference between distinct finite `values`, or 0 if there is none."""
    steps = np.diff(np.unique(values[np.isfinite(values)]))
    return steps.min() if len(steps) else 0.0


def _split_by_dtype(images: list[ImageRef], peaks: NDArray) -> list[NDArray]:
    """Return the indices of dark and bright images, if dtype or integrality separates their peaks."""
    is_8_bit = np.array([image.data.dtype.itemsize == 1 for image in images])
    is_fractional = np.array([not is_integer_valued(image.percentiles) for image in images])
    for criterion in (is_8_bit, is_fractional):
        groups = [np.flatnonzero((criterion == value) & (peaks > 0)) for value in (True, False)]
        if all(map(len, groups)):
            dark, bright = sorted(groups, key=lambda group: np.median(peaks[group]))
            full_scale = _MAX_UNIT_SCALE if is_fractional[dark].any() else UINT8_MAX
            is_separated = np.median(peaks[bright]) > _MAX_PEAK_RATIO * np.median(peaks[dark])
            is_boolean = images[dark[0]].data.dtype == bool
            if is_separated and (
                peaks[dark].max() <= full_scale < peaks[bright].max() or is_boolean
            ):
                return [dark, bright]
    return []


def _split_by_ratio(
    peaks: NDArray, min_block_peaks: NDArray, classes: Sequence[set] | None, max_ratio: float
) -> list[NDArray]:
    """Return the indices of dark and bright images, if a jump over `max_ratio` separates their peaks.

    The jump counts only if the dark images fill a common scale, or share a class with the others.
    """
    order = np.argsort(peaks)[np.sum(peaks == 0) :]
    for split in np.flatnonzero(peaks[order[1:]] > max_ratio * peaks[order[:-1]]) + 1:
        dark, bright = order[:split], order[split:]
        dark_peak = peaks[dark[-1]]
        if np.median(min_block_peaks[bright]) < dark_peak:
            continue  # The bright images contain equally dark blocks.
        fills_scale = any(low <= dark_peak <= high for high, low in _FULL_SCALES.items())
        dark_classes, bright_classes = (
            set().union(*(classes[i] for i in group if classes)) for group in (dark, bright)
        )
        if fills_scale or dark_classes & bright_classes:
            return [dark, bright]
    return []


def check_single_unit(
    images: list[ImageRef], extents: list[Extent], classes: Sequence[set] | None
) -> None:
    """Raise if `images` mix units. `classes` holds the set of classes in each image."""
    percentiles = np.array([image.percentiles for image in images])
    # A constant image is ignored, since it may be a blank with any value.
    is_varying = percentiles[:, -1] - percentiles[:, 0] > [image.rounding_error for image in images]
    peaks = np.where(is_varying, abs(percentiles).max(axis=1), 0)
    min_peaks = np.array([extent.min_block_peaks[1] for extent in extents])
    if any(extent.margin_factor > 1 for extent in extents):
        min_peaks = abs(percentiles).min(axis=1)
    image_peaks = peaks.max(axis=1)
    max_ratio = MAX_COLOUR_RATIO if is_zero_centred(percentiles) else _MAX_PEAK_RATIO
    splits = [
        (image_peaks, _split_by_dtype(images, image_peaks), ""),
        (image_peaks, _split_by_ratio(image_peaks, min_peaks.max(axis=1), classes, max_ratio), ""),
    ]
    splits += [
        (p, _split_by_ratio(p, min_peaks[:, c], classes, MAX_COLOUR_RATIO), f" in channel {c}")
        for c, p in enumerate(peaks.T)
    ]
    for split_peaks, groups, location in splits:
        if groups:
            check_no_fill_values((int(i), images[i]) for i in groups[1])
            dark, bright = (
                t"image {ImageIndex(i)} ({images[i].data.dtype.name}) reaches about {split_peaks[i]:.3g}"
                for i in (int(group[split_peaks[group].argmax()]) for group in groups)
            )
            raise InputError(
                t"The training images seem to mix units or bit depths{location}: {dark}, but {bright}. "
                t"Scale all their values to the same range, such as 0..255 or 0..1. If the classes "
                t"do differ this much in brightness, take logarithms."
            )
