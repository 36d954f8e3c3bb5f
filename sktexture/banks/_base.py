"""The scikit-learn interface of filter banks."""

from collections.abc import Iterable
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._utils import register_storable
from ..exceptions import InputError, PythonHint
from ..images import (
    MIN_SIDE,
    ImageRef,
    Pixels,
    check_image_shape,
    check_images,
    check_input,
    estimate_value_range,
    record_input,
    set_image_tags,
)
from ._band import Band
from ._contract import BankContract
from ._subbands import Subbands

MAX_BANDS = 4096


def _check_samples(X: Any) -> list[ImageRef] | Pixels:
    if isinstance(X, Subbands):
        raise TypeError("Got Subbands, but a bank needs images. Two banks cannot be chained.")
    return X if isinstance(X, Pixels) else [ImageRef.from_image(image) for image in check_images(X)]


def _check_target(samples: list[ImageRef] | Pixels, y: Any) -> None:
    if y is None or isinstance(samples, Pixels):
        return
    first: Any = next(iter(y), None)
    if np.ndim(first) >= 2 or len(y) != len(samples):
        hint = PythonHint(
            " To train on label maps, use TextureSegmenter(pipeline).fit(images, maps) or "
            "pipeline.fit(*labeled_pixels(images, maps))."
        )
        raise InputError(
            t"Got {len(samples)} image(s) and {len(y)} entries of y with shape {np.shape(first)}, "
            t"but a Pipeline needs one label for each image.{hint}"
        )


class BaseBank(TransformerMixin, BankContract, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """The base class of filter banks.

    A subclass defines `describe_bands`, `support_radius`, and `filter` or `filter_batch`. See
    :doc:`/writing_stages`.

    Attributes
    ----------
    joins_channels : bool
        Set this to True in a subclass whose `filter` takes all channels at once.
    batch_size : int
        The most images or tiles that `filter_batch` gets at once. The default, 1, uses `filter`.
    bands_ : list of Band
        The bands of each channel or, with `joins_channels`, of the image.
    radius_ : int
        The result of `support_radius`.
    n_channels_in_ : int
    range_in_ : float
        The value range of the training images as a power of 16, such as 256 for 8-bit data.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        # Subbands must not be wrapped in a data frame, and this keyword is not inherited.
        super().__init_subclass__(auto_wrap_output_keys=None, **kwargs)

    def _make_subbands(self, samples: list[ImageRef] | Pixels) -> Subbands:
        # A later `set_params` or `fit` does not affect the copy.
        subbands = Subbands(copy(self), samples)
        if (min_side := self.smallest_side()) > MIN_SIDE:
            for index, image in enumerate(subbands.images):
                check_image_shape(image.data, index, min_side)
        return subbands

    def _check_radius(self, radius: int, limit: int, remedy: str) -> int:
        if radius > limit:
            raise ValueError(
                f"{self!r} has filters with a radius of {radius} pixels; the limit is {limit}. {remedy}"
            )
        return radius

    def fit(self, X: Any, y: Any = None) -> Self:
        """Validate the parameters, and record the images' channels and value range.

        Parameters
        ----------
        X : batch of images, or Pixels
            An array (n, H, W) or (n, H, W, C), or a list of images whose sizes may differ.
        y : array-like, optional
            Passed to `learn`.

        Returns
        -------
        self
        """
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Subbands:
        """`fit`, then `transform`."""
        samples = _check_samples(X)
        _check_target(samples, y)
        samples = record_input(self, samples, y)
        images = samples.images if isinstance(samples, Pixels) else samples
        self.range_in_ = estimate_value_range(images)
        self.learn(images, y)
        self.bands_ = list(self.describe_bands())
        if not 0 < len({band.name for band in self.bands_}) == len(self.bands_) <= MAX_BANDS:
            raise ValueError(
                f"{self!r} has {len(self.bands_)} bands, but a bank needs from 1 to {MAX_BANDS}, "
                "no two with the same kind, scale and angle."
            )
        self.radius_ = int(self.support_radius())
        return self._make_subbands(samples)

    def transform(self, X: Any) -> Subbands:
        """Attach the bank to the images; the next step does the filtering.

        Parameters
        ----------
        X : batch of images, or Pixels

        Returns
        -------
        Subbands
        """
        check_is_fitted(self, "radius_")
        return self._make_subbands(check_input(self, _check_samples(X)))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray:
        """Return the name of each band of each channel."""
        check_is_fitted(self, "radius_")
        return np.array([name for name, _ in self.named_bands()], object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Do nothing: `Subbands` are not a table. The features step follows the setting."""
        return self

    def __sklearn_tags__(self) -> Tags:
        return set_image_tags(super().__sklearn_tags__())


@register_storable
class PixelBank(BaseBank):
    """The identity bank, which a features step uses when it is given images."""

    def describe_bands(self) -> list[Band]:
        return [Band("pixels", lowpass=True)]

    def support_radius(self) -> int:
        return 0

    def filter(self, image: NDArray) -> Iterable[NDArray]:
        return [image]
