"""Lazy images, which read and convert only the regions that are sliced."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._utils import Geometry, Region


class Georeference(NamedTuple):
    """The mapping from an image's pixels to world coordinates.

    Attributes
    ----------
    transform : ndarray of shape (2, 3)
        Maps (column, row, 1), measured from the image's corner, to (x, y).
    crs : rasterio.crs.CRS, str or None
    """

    transform: NDArray
    crs: Any


def as_region(key: Any, shape: tuple[int, ...], ndim: int = 2) -> Region:
    """Convert an index to one slice with explicit bounds for each of the first `ndim` axes."""
    slices = key if isinstance(key, tuple) else (key,)
    if len(slices) > ndim or not all(isinstance(s, slice) and s.step in (None, 1) for s in slices):
        raise IndexError(
            f"Got index {key!r}, but this image takes only slices with step 1 of its {ndim} "
            "spatial axes."
        )
    slices += (slice(None),) * (ndim - len(slices))
    ranges = (range(length)[s] for s, length in zip(slices, shape[:ndim], strict=True))
    return tuple(slice(indices.start, indices.start + len(indices)) for indices in ranges)


@dataclass(frozen=True, eq=False)
class View:
    """A sliceable image with declared axes: the spatial axes, and then any channel axis.

    Attributes
    ----------
    read : callable
        Returns the pixels of a `Region`.
    shape : tuple of int
    dtype : dtype
    band_names : tuple of str, optional
    georeference : Georeference, optional
    in_memory : bool
        Whether the image is small enough to be loaded and kept as an array.
    needs_full_read : bool
        Whether reading any region costs as much as reading the image, as for a PNG file.
    spacing : tuple of float, optional
        The pixel size along each spatial axis. Its length is the number of spatial axes, which is
        otherwise 2.
    files : tuple of str
        The paths of the files that `read` reads, which writers must not replace.
    """

    read: Callable[[Region], NDArray]
    shape: tuple[int, ...]
    dtype: np.dtype
    band_names: tuple[str, ...] | None = None
    georeference: Georeference | None = None
    in_memory: bool = False
    needs_full_read: bool = False
    spacing: tuple[float, ...] | None = None
    files: tuple[str, ...] = ()

    def __getitem__(self, key: Any) -> NDArray:
        return self.read(as_region(key, self.shape, get_geometry(self).ndim))

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray:
        return np.asarray(self[:], dtype)

    def __repr__(self) -> str:
        return f"<Lazy image of shape {self.shape} and dtype {self.dtype}>"


def get_geometry(image: Any) -> Geometry:
    """Return the spatial axes of an array or store. It has two, unless it is a `View` with spacing."""
    spacing = image.spacing if isinstance(image, View) else None
    return Geometry(tuple(image.shape[: len(spacing) if spacing else 2]), spacing)


def attach_spacing(image: Any, spacing: tuple[float, ...] | None) -> Any:
    """Wrap an array in a `View` with `spacing`. Stores, and arrays without spacing, are unchanged."""
    if spacing is None or not isinstance(image, np.ndarray):
        return image
    return View(image.__getitem__, image.shape, image.dtype, in_memory=True, spacing=spacing)


def count_channels(image: Any) -> int:
    return (*image.shape, 1)[get_geometry(image).ndim]


def load_pixels(image: Any) -> Any:
    """Load a store with `needs_full_read`, so that it is decoded once. Other images are unchanged."""
    return image[get_geometry(image).region] if getattr(image, "needs_full_read", False) else image


def _read_converted(image: Any, convert: Callable[[NDArray], NDArray], region: Region) -> NDArray:
    return convert(np.asanyarray(image[region]))


def convert_pixels(
    image: Any, convert: Callable[[NDArray], NDArray], band_names: tuple[str, ...] | None = None
) -> Any:
    """Apply a pixelwise function: eagerly to an array, and lazily to a store."""
    if type(image) in (np.ndarray, np.ma.MaskedArray):
        return convert(image)
    geometry = get_geometry(image)
    pixel = convert(
        np.zeros((1,) * geometry.ndim + tuple(image.shape[geometry.ndim :]), image.dtype)
    )
    return View(
        partial(_read_converted, image, convert),
        geometry.shape + pixel.shape[geometry.ndim :],
        pixel.dtype,
        band_names,
        getattr(image, "georeference", None),
        getattr(image, "in_memory", False),
        getattr(image, "needs_full_read", False),
        geometry.spacing,
        tuple(getattr(image, "files", ())),
    )


def iter_strips(shape: tuple[int, ...], n_pixels: int = 2**22, ndim: int = 2) -> list[slice]:
    """Split the first of `ndim` spatial axes into slices that each cover about `n_pixels`."""
    step = max(n_pixels // prod(shape[1:ndim]), 1)
    return [slice(start, min(start + step, shape[0])) for start in range(0, shape[0], step)]


def _index_channels(channels: int | list[int], ndim: int, values: NDArray) -> NDArray:
    return values.reshape(*values.shape[:ndim], -1)[..., channels]


def take_channels(image: Any, channels: Sequence[int]) -> Any:
    """Select `channels` of an array or store, in order. A single channel loses its axis."""
    is_single = len(channels) == 1
    key = channels[0] if is_single else list(channels)
    select = partial(_index_channels, key, get_geometry(image).ndim)
    if isinstance(image, np.ndarray) and (is_single or not isinstance(image, np.memmap)):
        return select(image)
    names = getattr(image, "band_names", None)
    return convert_pixels(image, select, names and tuple(names[channel] for channel in channels))
