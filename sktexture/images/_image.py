"""A reference to an image, with the global statistics that its tiles need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils import Geometry, Region
from ._views import attach_spacing, count_channels, get_geometry, load_pixels

# Filters accumulate in float32, whose maximum is 3e38.
MAX_VALUE = 1e32
# The rounding error of those sums, relative to the range of the values.
RESOLUTION = 2.0**-19
# The relative rounding error that resampling leaves in float64, and in narrower floats.
FLOAT64_TOLERANCE, _FLOAT32_TOLERANCE = 2.0**-38, 2.0**-21
# Statistics are estimated from a lattice, or from patches, with this many pixels along each axis.
_SAMPLE_SIDE = 32
# The ranks of `ImageRef.percentiles` in fiftieths of the sample. The last two are rounded up.
_RANKS, _RANK_ROUNDING = np.array([[1, 12, 25, 38, 49], [0, 0, 0, 49, 49]])[..., None]


@dataclass(frozen=True)
class ImageRef:
    """A reference to an image or tile, with statistics of the full image.

    Attributes
    ----------
    data : array, masked array or sliceable store, of shape (H, W) or (H, W, C)
    span : ndarray of shape (C,)
        The 2nd to 98th percentile range of each channel. For a constant channel it is the
        magnitude, or 1 if that is 0.
    percentiles : ndarray of shape (5, C)
        Estimates of the percentiles 2, 25, 50, 75 and 98 of each channel; NaN if it has no data.
    rounding_error : ndarray of shape (C,)
        The rounding error around the median of a constant channel; 0 for other channels.
    min_side : int
        The smaller of the full image's height and width.
    band_names : tuple of str, optional
    is_tile : bool
        Whether this is a tile with its halo, which must not be tiled again.
    required_channels : ndarray of bool, of shape (C,), optional
        A pixel is missing if it lacks any of these channels; by default, if it lacks all channels.
    spacing : tuple of float, optional
        The pixel size along each spatial axis of `data`. Without it there are two spatial axes.
    """

    data: Any
    span: NDArray
    percentiles: NDArray
    rounding_error: NDArray
    min_side: int
    band_names: tuple[str, ...] | None = None
    is_tile: bool = False
    required_channels: NDArray | None = None
    spacing: tuple[float, ...] | None = None

    @classmethod
    def from_image(cls, image: Any, points: Sequence[Sequence[int]] = ()) -> ImageRef:
        """Estimate the statistics of `image`. A store is sampled around `points`, if any."""
        geometry, band_names = get_geometry(image), getattr(image, "band_names", None)
        image = image[geometry.region] if getattr(image, "in_memory", False) else image
        values = np.sort(sample_values(attach_spacing(image, geometry.spacing), points), axis=0)
        last_valid = np.maximum((values == values).sum(axis=0) - 1, 0)
        ranks = (last_valid * _RANKS + _RANK_ROUNDING) // 50
        percentiles = values[ranks, np.arange(values.shape[1])]
        low, high = percentiles[0], percentiles[-1]
        peak = np.fmax(np.fmax(-low, high), 0)
        tolerance = FLOAT64_TOLERANCE if image.dtype.itemsize > 4 else _FLOAT32_TOLERANCE
        error = peak * (tolerance if image.dtype.kind == "f" else 0)
        is_varying = high - low > error
        span = np.where(is_varying, high - low, np.where(peak > 0, peak, 1))
        error, min_side = error * ~is_varying, min(geometry.shape[-2:])
        return cls(image, span, percentiles, error, min_side, band_names, spacing=geometry.spacing)

    def snap_to_zero(self, tolerance: NDArray) -> ImageRef:
        """Treat each channel whose percentiles are within its `tolerance` of zero as constant zero."""
        is_zero = abs(self.percentiles).max(axis=0) < tolerance
        if not is_zero.any():
            return self
        return replace(
            self,
            span=np.where(is_zero, 1, self.span),
            percentiles=np.where(is_zero, 0, self.percentiles),
            rounding_error=np.where(is_zero, tolerance, self.rounding_error),
        )

    @property
    def ndim(self) -> int:
        """The number of spatial axes."""
        return len(self.spacing) if self.spacing else 2

    @property
    def shape(self) -> tuple[int, ...]:
        """The lengths of the spatial axes."""
        return tuple(self.data.shape[: self.ndim])

    @property
    def geometry(self) -> Geometry:
        return Geometry(self.shape, self.spacing)

    @property
    def source(self) -> Any:
        """`data` with its `spacing`, for functions that take an array or store."""
        return attach_spacing(self.data, self.spacing)

    @property
    def n_channels(self) -> int:
        return len(self.span)

    @property
    def peak(self) -> float:
        """The largest magnitude among `percentiles`, or 0 without data."""
        return float(np.fmax(abs(self.percentiles), 0).max())

    @property
    def resolution(self) -> NDArray:
        """The rounding error of filtered values in each channel."""
        # Rounding to a power of 256 gives all images of one bit depth the same resolution.
        return RESOLUTION * 256 ** np.ceil((np.log2(self.span) - 2.5) / 8)

    def crop(self, region: Region | None = None) -> ImageRef:
        """Load `region`, or the full image, into memory."""
        if region is None and isinstance(self.data, np.ndarray):
            return self
        return replace(self, data=np.asanyarray(self.data[region or self.geometry.region]))

    def read_tile(self, region: Region) -> ImageRef:
        """Load `region` into memory, and mark it as a tile."""
        return replace(self.crop(region), is_tile=True)

    def require_channels(self, channels: NDArray | None) -> ImageRef:
        """Return a copy whose `required_channels` is `channels`."""
        return replace(self, required_channels=channels)

    def plane(self, channel: int) -> NDArray:
        """Return one channel of a loaded image as float64, with NaN for missing values."""
        plane = as_nan_filled(self.data[..., channel] if self.data.ndim > self.ndim else self.data)
        if error := self.rounding_error[channel]:
            median = self.percentiles[2, channel]
            plane[abs(plane - median) <= 2 * error] = median
        return plane

    def get_missing_mask(self) -> NDArray:
        """Return the mask of the missing pixels of a loaded image. See `required_channels`."""
        mask = np.ma.getmask(self.data)
        if self.data.dtype.kind == "f":
            mask = mask | ~np.isfinite(np.ma.getdata(self.data))
        if not mask.any():
            return np.zeros(self.shape, bool)
        if mask.ndim == self.ndim:
            return mask
        if self.required_channels is None:
            return mask.all(axis=-1)
        return mask[..., self.required_channels].any(axis=-1)


def as_nan_filled(values: NDArray) -> NDArray:
    """Return a float64 copy of `values`, with NaN for masked and infinite entries."""
    out = np.array(np.ma.getdata(values), np.float64, order="C")
    if np.ma.is_masked(values):
        out[np.ma.getmask(values)] = np.nan
    if values.dtype.kind == "f" and (is_too_large := abs(out) > MAX_VALUE).any():
        if len(finite := out[is_too_large & np.isfinite(out)]):
            raise ValueError(
                f"An image holds the value {finite[0]:.4g}, but magnitudes must stay below "
                f"{MAX_VALUE:g}. If that value marks missing data, mask it or replace it by NaN."
            )
        out[is_too_large] = np.nan
    return out


def sample_values(image: Any, points: Sequence[Sequence[int]] = ()) -> NDArray:
    """Return a sample of shape (n_pixels, n_channels), as float64 with NaN for missing values.

    An image in memory is sampled on a lattice. A store is sampled in the patches that contain
    `points`, or else in four evenly spaced patches along each axis.
    """
    geometry, n_channels = get_geometry(image), count_channels(image)
    data = image[geometry.region] if getattr(image, "in_memory", False) else load_pixels(image)
    if isinstance(data, np.ndarray):
        lattice = tuple(slice(None, None, -(-length // _SAMPLE_SIDE)) for length in geometry.shape)
        return as_nan_filled(data[lattice]).reshape(-1, n_channels)
    centers: Iterable[Sequence[int]] = points or product(
        *([length * eighths // 8 for eighths in (1, 3, 5, 7)] for length in geometry.shape)
    )
    corners = {tuple(index - index % _SAMPLE_SIDE for index in point) for point in centers}
    regions = (tuple(slice(start, start + _SAMPLE_SIDE) for start in c) for c in corners)
    patches = (as_nan_filled(np.asanyarray(data[region])) for region in regions)
    return np.vstack([patch.reshape(-1, n_channels) for patch in patches])
