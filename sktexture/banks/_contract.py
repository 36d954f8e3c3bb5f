"""The members through which a fitted bank is used, whatever its filters."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from math import lcm
from typing import Any

from numpy.typing import NDArray

from ..images import MIN_SIDE, ImageRef
from ._band import Band
from ._stage import Stage


class BankContract(Stage, ABC):
    """The part of `BaseBank` that `Subbands` and features steps depend on."""

    joins_channels = False
    batch_size = 1

    bands_: list[Band]
    radius_: int
    n_channels_in_: int
    range_in_: float

    @abstractmethod
    def describe_bands(self) -> list[Band]:
        """Validate the parameters and list the bands."""

    @abstractmethod
    def support_radius(self) -> int:
        """Return the largest distance in pixels at which the image affects an entry of a band."""

    def filter(self, image: NDArray) -> Iterable[NDArray]:
        """Yield the bands of a finite float64 grey image, in the order of `describe_bands`.

        With `joins_channels`, `image` has shape (height, width, n_channels). Each item is one band,
        or a stack of shape (n_bands, rows, columns) of consecutive bands on the same lattice.
        """
        return (stacks[0] for stacks in self.filter_batch(image[None]))

    def filter_batch(self, images: NDArray) -> Iterable[NDArray]:
        """Like `filter`, with a leading axis of images on the input and on each item."""
        raise NotImplementedError(
            f"{type(self).__name__} must define filter_batch, or define filter and keep batch_size=1."
        )

    def learn(self, images: list[ImageRef], y: Any) -> None:
        """Set fitted attributes from the training images. It runs before `describe_bands`.

        `y` has a label for each image or for each sampled pixel, or is None.
        """

    def smallest_side(self) -> int:
        """Return the minimum side of an image: by default the largest step of a band."""
        return max(MIN_SIDE, self._get_max_step())

    def _get_max_step(self) -> int:
        return max(max(band.step) for band in self.bands_)

    @property
    def alignment(self) -> int:
        """The least common multiple of the bands' steps. Tiles start on a multiple of it."""
        return lcm(*{step for band in self.bands_ for step in band.step})

    @property
    def halo(self) -> int:
        """The margin in pixels that a tile needs for the bands to be interpolated at its pixels."""
        return self.radius_ + self._get_max_step() - 1

    def list_outputs(self) -> list[tuple[Band, int | None]]:
        """Return each band of each channel with that channel, which is None if they are joined."""
        channels: Iterable = [None] if self.joins_channels else range(self.n_channels_in_)
        return [(band, channel) for channel in channels for band in self.bands_]

    def named_bands(self) -> list[tuple[str, Band]]:
        """Return each band of each channel with its full name."""
        return [(band.describe(channel).name, band) for band, channel in self.list_outputs()]
