"""Image files that are decoded on demand."""

import os
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from math import prod
from operator import call
from pathlib import Path
from threading import local
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..images import Region, as_region
from ._atomic import StrPath
from ._decoding import AlphaMode, PaletteMode
from ._gdal import find_driver
from ._geotiff import GeoTIFF
from ._images import read_image
from ._outputs import list_input_files
from ._pillow_reader import read_pillow_legend

# A raster with more values than this is read by windows.
_MAX_CACHED_VALUES = 2**24


class _DecodeCache(local):
    """Two decoded images per thread, because an image and its label map are sliced alternately."""

    def __init__(self) -> None:
        self.get_pixels: Callable[[Any], NDArray] = lru_cache(maxsize=2)(call)


_CACHE = _DecodeCache()


def read_cached_region(decode: Callable[[], NDArray], region: Region) -> NDArray:
    """Return a copy of a region of ``decode()``, whose result is kept in a small LRU cache."""
    return _CACHE.get_pixels(decode)[region].copy()


class ImageFile:
    """An image file of any format, as a lazy image that is decoded when an estimator needs it.

    A list of these uses almost no memory, and gives the same results as the arrays of `read_image`.
    The constructor decodes the file once, so that a damaged file fails early. The exception is a
    TIFF, JPEG 2000 or VRT of over 16 million values, which is read by windows like a `GeoTIFF`.

    Parameters
    ----------
    path : str or path-like
        A local file.
    page, palette, alpha
        See `read_image`.

    Attributes
    ----------
    path : pathlib.Path
        The absolute path.
    shape, dtype, band_names, georeference, files
        As in `GeoTIFF`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sktexture.io import write_image
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_image(path := pathlib.Path(directory, "a.png"), np.zeros((30, 40, 3), np.uint8))
    ...     image = ImageFile(path)
    ...     image.shape, image[:10, 5:].shape
    ((30, 40, 3), (10, 35, 3))
    """

    def __init__(
        self,
        path: StrPath,
        *,
        page: int | None = None,
        palette: PaletteMode = "auto",
        alpha: AlphaMode = "auto",
    ):
        self.path, self.page, self.alpha = Path(path).absolute(), page, alpha
        options: dict[str, Any] = {"page": page, "palette": palette, "alpha": alpha}
        raster = GeoTIFF(self.path, **options) if find_driver(self.path) else None
        self.band_names = raster.band_names if raster else None
        self.georeference = raster.georeference if raster else None
        self.may_have_nodata = raster is not None and raster.may_have_nodata
        self.needs_full_read = raster is None or prod(raster.shape) <= _MAX_CACHED_VALUES
        pixels: Any = raster
        if self.needs_full_read:
            decode = partial(read_image, self.path, **options)
            self._read_region = partial(read_cached_region, decode)
            pixels = _CACHE.get_pixels(decode)
        else:
            self._read_region = pixels.__getitem__
        self.shape, self.dtype = pixels.shape, pixels.dtype

    @cached_property
    def files(self) -> list[str]:
        return [str(path) for path in list_input_files([self.path])]

    def read_legend(self) -> tuple[dict[str, str], NDArray | None]:
        """Return the metadata tags, and the (n, 3) palette unless that is a lookup table."""
        if find_driver(self.path):
            return GeoTIFF(self.path, page=self.page).read_legend()
        return read_pillow_legend(self.path)

    def with_indices(self) -> ImageFile:
        """Return the same file with ``palette="indices"``, for use as a label map."""
        return ImageFile(self.path, page=self.page, palette="indices", alpha=self.alpha)

    def __getitem__(self, key: slice | tuple[slice, ...]) -> NDArray:
        return self._read_region(as_region(key, self.shape))

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray:
        return np.asarray(self[:], dtype)

    def __repr__(self) -> str:
        return f"ImageFile({str(self.path)!r})"


def open_image(source: Any) -> Any:
    """Open a path as a `GeoTIFF` or an `ImageFile`. Return any other image unchanged."""
    if not isinstance(source, str | os.PathLike):
        return source
    return GeoTIFF(source) if find_driver(Path(source)) else ImageFile(source)


def get_georeferencing(image: Any) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the rasterio options and tags that give a new raster the georeferencing of `image`."""
    from rasterio import Affine

    if isinstance(image, ImageFile) and find_driver(image.path):
        image = GeoTIFF(image.path, page=image.page)
    if isinstance(image, GeoTIFF):
        return image.read_georeferencing()
    if georeference := getattr(image, "georeference", None):
        return {"crs": georeference.crs, "transform": Affine(*georeference.transform.ravel())}, {}
    return {}, {}
