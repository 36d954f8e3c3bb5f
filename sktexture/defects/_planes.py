"""An image as brightness and colour planes, with missing pixels inpainted."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..filters import blur_planes
from ..images import ChannelModel, ImageRef, Region, fill_gaps

# Limits the gain of exposure normalization. In units of the training images' std.
_MIN_BRIGHTNESS = 0.02


class Planes(NamedTuple):
    """Float32 `values` of shape (n_planes, height, width). Plane 0 is the brightness."""

    values: NDArray
    # Each pixel's distance from the nearest missing pixel; None if no pixel is missing.
    gap_distance: NDArray | None = None

    @classmethod
    def from_image(cls, image: ImageRef, channels: ChannelModel) -> Self:
        filled = np.dstack([fill_gaps(image.plane(index)) for index in range(image.n_channels)])
        return cls._from_mask(
            channels.compute_planes(filled).astype(np.float32), image.get_missing_mask()
        )

    @classmethod
    def _from_mask(cls, values: NDArray, missing: NDArray) -> Self:
        if not missing.any():
            return cls(values)
        return cls(values, ndimage.distance_transform_edt(~missing).astype(np.float32))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[1:]

    def mask_pixels(self, missing: NDArray) -> Self:
        """Mark more pixels as missing, and inpaint them."""
        missing = missing | ~self.get_valid_mask(1)
        values = [fill_gaps(np.where(missing, np.nan, plane)) for plane in self.values]
        return self._from_mask(np.array(values), missing)

    def get_valid_mask(self, step: int) -> NDArray:
        """Return whether every `step`-th pixel has data."""
        if self.gap_distance is None:
            return np.ones([-(-side // step) for side in self.shape], bool)
        return self.gap_distance[::step, ::step] > 0

    def compute_brightness(self) -> float:
        pixels = self.values[0, ... if self.gap_distance is None else self.gap_distance > 0]
        return max(float(abs(pixels).mean()) if pixels.size else 0, _MIN_BRIGHTNESS)

    def normalize_exposure(self, exposure: float, brightness: float | None = None) -> Self:
        """Scale the mean brightness to `exposure`. For a tile, pass the full image's `brightness`."""
        gain = exposure / (brightness or self.compute_brightness())
        return self._replace(values=self.values * np.float32(gain))

    def crop(self, region: Region) -> Planes:
        gap_distance = None if self.gap_distance is None else self.gap_distance[region]
        return Planes(np.ascontiguousarray(self.values[:, *region]), gap_distance)

    def downsample(self, factor: int) -> Planes:
        if factor == 1:
            return self
        values = blur_planes(self.values, 0.4 * factor, factor)
        if self.gap_distance is None:
            return Planes(values)
        return Planes(values, self.gap_distance[::factor, ::factor] / factor)

    def compute_border_distances(self, step: int) -> list[NDArray]:
        """For each axis, return every `step`-th pixel's distance from the border or from a gap."""
        positions = np.ix_(*(np.arange(0, side, step, dtype=np.float32) for side in self.shape))
        distances = [np.minimum(x, n - 1 - x) for x, n in zip(positions, self.shape, strict=True)]
        if self.gap_distance is None:
            return distances
        return [np.minimum(d, self.gap_distance[::step, ::step] - 1) for d in distances]
