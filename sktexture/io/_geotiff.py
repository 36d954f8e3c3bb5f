"""Georeferenced rasters that are read by windows."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..images import Georeference, as_region
from ._atomic import StrPath
from ._decoding import AlphaMode, PaletteMode, check_read_options, wrap_decoder_errors
from ._gdal import find_driver, open_dataset
from ._outputs import list_input_files
from ._raster import Raster, read_layouts


class GeoTIFF:
    """A TIFF, JPEG 2000 or VRT file as a lazy image that decodes only the requested slice.

    Its slices equal those of `read_image`, as masked arrays. Estimators match its bands by name,
    and align label maps with it by their georeferencing.

    Parameters
    ----------
    path : str or path-like
        A local file.
    page, palette, alpha
        See `read_image`. As a label map, the file always gives its stored values.

    Attributes
    ----------
    shape : tuple of int
        (height, width) or (height, width, n_channels).
    dtype : numpy.dtype
        The dtype of its slices.
    band_names : tuple of str or None
        The band descriptions or OME channel names.
    georeference : Georeference or None
        The affine ``transform`` and the ``crs``.
    files : list of str
        The file, its sidecars, and the sources of a VRT.
    """

    def __init__(
        self,
        path: StrPath,
        *,
        page: int | None = None,
        palette: PaletteMode = "auto",
        alpha: AlphaMode = "auto",
    ):
        check_read_options(page, palette, alpha)
        self.path, self.page, self.alpha = Path(path).absolute(), page, alpha
        driver = find_driver(self.path)
        with wrap_decoder_errors(self.path):
            if driver is None:
                raise ValueError("it is not a TIFF, JPEG 2000 or VRT file. Try read_image.")
            self._driver = driver
            self._raster = Raster(read_layouts(self.path, driver, page)[0], palette, alpha)
            pixel = self._raster.read_region((slice(0, 1), slice(0, 1)))
            self.georeference = self._read_georeference() if self._raster.is_read_by_gdal else None
        self.shape, self.dtype = (*self._raster.size, *pixel.shape[2:]), pixel.dtype
        names = self._raster.band_names
        self.band_names = names if len(names or ()) == pixel.size else None

    def _read_georeference(self) -> Georeference | None:
        with open_dataset(self.path, self._driver) as dataset:
            if dataset.transform.is_identity:
                return None
            matrix = np.reshape(tuple(dataset.transform), (3, 3)) @ self._raster.orientation_matrix
            return Georeference(matrix[:2], dataset.crs)

    @cached_property
    def files(self) -> list[str]:
        return [str(path) for path in list_input_files([self.path])]

    @property
    def may_have_nodata(self) -> bool:
        """Whether the file has a mask, an alpha band, a nodata value or a float dtype."""
        return self._raster.has_mask or self.dtype.kind == "f"

    def with_indices(self) -> GeoTIFF:
        """Return the same file with ``palette="indices"``, for use as a label map."""
        return GeoTIFF(self.path, page=self.page, palette="indices", alpha=self.alpha)

    def read_legend(self) -> tuple[dict[str, str], NDArray | None]:
        """Return the metadata tags, and the (n, 3) palette unless that is a lookup table."""
        return self._raster.tags, self._raster.palette

    def read_georeferencing(self) -> tuple[dict[str, Any], dict[str, str]]:
        """Return the rasterio options and tags that give a new raster the same georeferencing."""
        from rasterio import CRS, Affine
        from rasterio.control import GroundControlPoint

        if not self._raster.is_read_by_gdal:
            return {}, {}
        to_oriented = np.linalg.inv(self._raster.orientation_matrix)
        with open_dataset(self.path, self._driver) as dataset:
            (points, crs), options = dataset.gcps, {"crs": dataset.crs, "rpcs": dataset.rpcs}
            tags = {"AREA_OR_POINT": dataset.tags().get("AREA_OR_POINT", "Area")}
        if options["rpcs"] and (to_oriented != np.eye(3)).any():
            raise ValueError(
                f"'{self.path}' is stored rotated or flipped, so its RPCs cannot be copied."
            )
        if self.georeference:
            options["transform"] = Affine(*self.georeference.transform.ravel())
        elif points:
            # With AREA_OR_POINT=Point, GDAL shifts control points the wrong way when it writes them.
            tags, options["crs"], options["gcps"] = {}, crs or CRS(), []
            for p in points:
                column, row, _ = to_oriented @ (p.col, p.row, 1)
                options["gcps"].append(GroundControlPoint(row, column, p.x, p.y, p.z, p.id, p.info))
        return (options, tags) if any(options.values()) else ({}, {})

    def __getitem__(self, key: slice | tuple[slice, ...]) -> np.ma.MaskedArray:
        region = as_region(key, self.shape)
        with wrap_decoder_errors(self.path):
            return np.ma.asarray(self._raster.read_region(region))

    def __repr__(self) -> str:
        return f"GeoTIFF({str(self.path)!r})"
