"""The geometry of an image with any number of spatial axes: shape, spacing and sampling grids."""

from collections.abc import Callable
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# One slice for each spatial axis.
Region = tuple[slice, ...]
# A stride, halo or size in pixels: one integer for each spatial axis, or one for all of them.
PerAxis = int | tuple[int, ...]


def broadcast_to_axes(value: PerAxis, ndim: int) -> tuple[int, ...]:
    """Return `value` as a tuple with one entry for each of `ndim` axes."""
    if not isinstance(value, tuple):
        return (value,) * ndim
    if len(value) != ndim:
        raise ValueError(f"Got {value} for {ndim} spatial axes, but each axis needs one value.")
    return value


def map_axes(function: Callable[..., int], *values: PerAxis) -> PerAxis:
    """Apply `function` to `values` axis by axis. The result is a scalar if all `values` are."""
    ndim = max((len(value) for value in values if isinstance(value, tuple)), default=0)
    if ndim == 0:
        return function(*values)
    return tuple(map(function, *(broadcast_to_axes(value, ndim) for value in values), strict=True))


def get_region_shape(region: Region) -> tuple[int, ...]:
    """Return the shape of a region whose slices have explicit bounds and no step."""
    return tuple(span.stop - span.start for span in region)


def make_grid_nodes(length: int, stride: int) -> NDArray:
    """Return every `stride`-th index of an axis, and the last index."""
    return np.minimum(np.arange(0, length + stride - 1, stride), length - 1)


class Geometry(NamedTuple):
    """The spatial axes of an image.

    Attributes
    ----------
    shape : tuple of int
        The length of each spatial axis. The channel axis is not included.
    spacing : tuple of float, optional
        The physical size of a pixel along each axis. By default pixels are isotropic.
    """

    shape: tuple[int, ...]
    spacing: tuple[float, ...] | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def n_pixels(self) -> int:
        return prod(self.shape)

    @property
    def region(self) -> Region:
        """The region that covers the image."""
        return tuple(slice(0, length) for length in self.shape)

    @property
    def relative_spacing(self) -> NDArray:
        """The spacing of each axis divided by the finest spacing."""
        if self.spacing is None:
            return np.ones(self.ndim)
        return np.divide(self.spacing, min(self.spacing))

    def scale_length(self, length: int) -> tuple[int, ...]:
        """Convert a length in pixels of the finest axis to pixels of each axis, rounding up."""
        # Rounding first keeps a quotient such as 6 / (0.3 / 0.1) from exceeding an integer.
        return tuple(np.ceil((length / self.relative_spacing).round(6)).astype(int).tolist())

    def make_nodes(self, stride: PerAxis) -> list[NDArray]:
        """Return the pixel indices of a grid along each axis. See `make_grid_nodes`."""
        return list(
            map(make_grid_nodes, self.shape, broadcast_to_axes(stride, self.ndim), strict=True)
        )

    def sample_nodes(self, values: NDArray, stride: PerAxis) -> NDArray:
        """Return the entries of `values`, whose leading axes are spatial, at the nodes of a grid."""
        return values[np.ix_(*self.make_nodes(stride))]
