"""The bank of the default segmenter."""

from collections.abc import Iterator
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils import check_number, register_storable, subtract_offset
from ..images import MIN_SIDE, ChannelModel, ImageRef
from ._band import Band
from ._base import BaseBank
from ._responses import BandStack
from ._scale_space_maps import ScaleSpaceTuning, iter_brightness_stacks, iter_colour_stacks


@register_storable
class ScaleSpaceBank(BaseBank):
    """Gaussian derivatives and local texture statistics at a series of octaves.

    Each channel is divided by its standard deviation in training, after a logarithm if its values
    span orders of magnitude, so its unit does not matter. The brightness is the mean of the channels,
    in which those that are mostly white noise have little weight. At each octave the bank gives its
    gradient magnitude and curvatures; at the four finest it adds the blurred brightness, and texture
    statistics in Gaussian windows of two sizes. Colour gives a few smooth maps, which JPEG
    compression preserves. All bands are rotation invariant except those of category "direction",
    which have ``deg`` in their name.

    Parameters
    ----------
    finest : float, default=0.5
        The sigma of the first Gaussian in pixels, from 0.5 to 16.
    n_octaves : int, default=6
        From 5 to 8.
    n_colours : int, default=6
        The maximum number of principal components of the channels' differences to describe.

    Attributes
    ----------
    channels_ : ChannelModel
    bands_ : list of Band
    radius_ : int
    n_channels_in_ : int

    Examples
    --------
    >>> bands = ScaleSpaceBank().fit_transform([np.eye(32)])[0]
    >>> bands["root_slope_scale1"].shape, bands["coherence_octave0_scale3"].shape
    ((32, 32), (8, 8))
    """

    joins_channels = True

    def __init__(self, *, finest: float = 0.5, n_octaves: int = 6, n_colours: int = 6):
        self.finest = finest
        self.n_octaves = n_octaves
        self.n_colours = n_colours

    def learn(self, images: list[ImageRef], y: Any) -> None:
        check_number("finest", self.finest, 0.5, 16)
        check_number("n_octaves", self.n_octaves, 5, 8, integer=True)
        n_colours = check_number("n_colours", self.n_colours, 0, 64, integer=True)
        self.channels_ = ChannelModel.fit(images, n_colours)
        self.tuning_ = ScaleSpaceTuning()

    def _compute_stacks(self, planes: NDArray) -> list[BandStack]:
        (brightness, *colours), finest, tuning = planes, self.finest, self.tuning_
        stacks = [
            *iter_brightness_stacks(*subtract_offset(brightness), finest, self.n_octaves, tuning)
        ]
        for channel, colour in enumerate(colours):
            stacks += iter_colour_stacks(colour.astype(np.float32), channel, finest, tuning)
        return sorted(stacks, key=lambda stack: stack.bands[0].step)

    def filter_planes(self, planes: NDArray) -> list[tuple[Band, NDArray]]:
        """Return each band and its values, for the planes that ``channels_`` mixes."""
        return [pair for stack in self._compute_stacks(planes) for pair in zip(*stack, strict=True)]

    def filter(self, image: NDArray) -> Iterator[NDArray]:
        return (
            stack.values for stack in self._compute_stacks(self.channels_.compute_planes(image))
        )

    def describe_bands(self) -> list[Band]:
        # Each band is declared where it is computed, so filter a single pixel.
        planes = np.zeros((len(self.channels_.mixtures), 1, 1))
        return [band for band, _ in self.filter_planes(planes)]

    def support_radius(self) -> int:
        # Pixels beyond three sigmas change a band by less than 1%.
        return ceil(max(3 * (band.scale or 0) + band.step[0] for band in self.bands_))

    @property
    def halo(self) -> int:
        return self.radius_  # It already includes each band's step.

    @property
    def alignment(self) -> int:
        # The coarsest colour level, which is only used as a surround, has a step of 32.
        return max(super().alignment, 32)

    def smallest_side(self) -> int:
        return MIN_SIDE
