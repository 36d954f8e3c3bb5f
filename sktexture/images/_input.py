"""Recording an estimator's training input, and validating later images against it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from .._utils import iter_groups, register_storable
from ..exceptions import ImageIndex, InputError
from ._bands import as_grey, find_band_order, is_grey
from ._image import FLOAT64_TOLERANCE, ImageRef
from ._outliers import check_no_fill_values
from ._pixels import Pixels
from ._ranges import ValueRanges
from ._views import load_pixels, take_channels


@register_storable
@dataclass(frozen=True, eq=False)
class TrainingInput:
    """The channels and value ranges of the training images.

    Attributes
    ----------
    ranges : ValueRanges
    band_names : list of str or None
    has_grey : bool
        Whether any image was grey and stored as RGB.
    has_colour : bool
        False only if every image is known to have been grey and stored as RGB.
    """

    ranges: ValueRanges
    band_names: list[str] | None
    has_grey: bool
    has_colour: bool


def _collect_image_classes(samples: list[ImageRef] | Pixels, y: Any) -> list[set] | None:
    """Return the set of labels of each image, or None unless `y` has one label per sample."""
    if y is None or (y := np.asarray(y)).ndim != 1 or len(y) != len(samples):
        return None
    if not isinstance(samples, Pixels):
        return [{label} for label in y.tolist()]
    classes: list[set] = [set() for _ in samples.images]
    for index, indices in iter_groups(samples.image_index):
        classes[index] = set(y[indices].tolist())
    return classes


def _is_grey_rgb(image: ImageRef) -> bool:
    """Return whether `image` has three equal channels that are not constant."""
    low, high = image.percentiles[[0, -1], 0]
    if (
        image.n_channels != 3
        or (image.percentiles != image.percentiles[:, :1]).any()
        or low == high
    ):
        return False
    data = load_pixels(image.data)
    if not isinstance(data, np.ndarray):
        return True
    return not ((data > data[..., :1]) | (data < data[..., :1])).any()


def _estimate_zero_tolerance(percentiles: NDArray) -> NDArray:
    """Return each channel's rounding error around zero, from `percentiles` (n_images, 5, C).

    The magnitude of an image is its smallest non-zero percentile, and constant images are ignored,
    so that a nodata value such as 1e30 cannot turn all other values into rounding error.
    """
    is_usable = (percentiles != 0) & (percentiles[:, -1:] > percentiles[:, :1])
    magnitudes = np.fmin.reduce(np.where(is_usable, abs(percentiles), np.nan), axis=1)
    return FLOAT64_TOLERANCE * np.fmax.reduce(magnitudes, initial=0)


def _replace_images(samples: Any, images: list[ImageRef]) -> Any:
    if not isinstance(samples, Pixels):
        return images
    is_unchanged = all(new is old for new, old in zip(images, samples.images, strict=True))
    return samples if is_unchanged else replace(samples, images=images)


def record_input(estimator: BaseEstimator, samples: Any, y: Any = None) -> Any:
    """Set ``estimator.input_`` and ``n_channels_in_`` for `check_input`, and refuse a mix of units.

    `samples` is a list of `ImageRef` or a `Pixels`. It is returned with each channel that is zero up
    to rounding error marked as constant.
    """
    images = samples.images if isinstance(samples, Pixels) else samples
    tolerance = _estimate_zero_tolerance(np.array([image.percentiles for image in images]))
    images = [image.snap_to_zero(tolerance) for image in images]
    grey_flags = [_is_grey_rgb(image) for image in images]
    names = next((list(image.band_names) for image in images if image.band_names), None)
    ranges = ValueRanges.from_images(images, _collect_image_classes(samples, y))
    is_fully_read = all(
        isinstance(i.data, np.ndarray) or getattr(i.data, "needs_full_read", False) for i in images
    )
    has_colour = not (all(grey_flags) and is_fully_read)
    estimator.n_channels_in_ = images[0].n_channels
    estimator.input_ = TrainingInput(ranges, names, any(grey_flags), has_colour)
    return _replace_images(samples, images)


def _match_channels(estimator: BaseEstimator, image: ImageRef, index: int) -> ImageRef:
    training, n_expected = estimator.input_, estimator.n_channels_in_
    data = image.source
    if order := find_band_order(image.band_names, training.band_names):
        image = ImageRef.from_image(data := take_channels(data, order))
    if image.n_channels > n_expected == 1 and is_grey(data):
        return ImageRef.from_image(as_grey(data))
    if image.n_channels == 1 and training.has_grey:
        return ImageRef.from_image(take_channels(data, [0] * n_expected))
    name = type(estimator).__name__
    if image.n_channels != n_expected:
        raise InputError(
            t"Image {ImageIndex(index)} has {image.n_channels} channel(s), but {name} was fitted on "
            t"images with {n_expected}. Use grey for both or colour for both."
        )
    if not (training.has_colour or image.is_tile or is_grey(data)):
        raise InputError(
            t"Image {ImageIndex(index)} is in colour, but {name} was fitted on grey images stored "
            t"with 3 channels. Use grey for both or colour for both."
        )
    return image


def check_input(estimator: BaseEstimator, samples: Any) -> Any:
    """Return `samples` with the channels of training, and refuse images in another value range.

    `samples` is a list of `ImageRef` or a `Pixels`.
    """
    ranges, images = estimator.input_.ranges, []
    tolerance = _estimate_zero_tolerance(ranges.percentiles)
    for index, image in enumerate(samples.images if isinstance(samples, Pixels) else samples):
        image = _match_channels(estimator, image, index)
        if image.data.dtype.kind == "f":
            image = image.snap_to_zero(tolerance)
        if mismatch := ranges.find_mismatch(image):
            check_no_fill_values([(index, image)])
            channel, description = mismatch
            low, high = image.percentiles[[0, -1], channel]
            expected = ranges.percentiles[..., channel]
            location = f" in channel {channel}" if image.n_channels > 1 else ""
            raise InputError(
                t"The values of image {ImageIndex(index)} ({image.data.dtype.name}) seem "
                t"{description}{location}: they run from about {low:.3g} to {high:.3g}, but "
                t"{type(estimator).__name__} was fitted on values from about {np.nanmin(expected):.3g} "
                t"to {np.nanmax(expected):.3g} ({', '.join(ranges.dtypes)}). Scale all images to the "
                t"same range, such as 0..255 or 0..1, for training and prediction. If the units are "
                t"correct, add such an image to the training set."
            )
        images.append(image)
    return _replace_images(samples, images)
