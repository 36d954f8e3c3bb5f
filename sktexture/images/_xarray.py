"""Conversion of xarrays, using their dimension names, coordinates, fill value and scale."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils import Region
from ..exceptions import InputError, PythonHint
from ._views import Georeference, View

_ROWS = {"y", "row", "rows", "lat", "latitude", "northing", "height", "line"}
_COLUMNS = {"x", "col", "cols", "column", "columns", "lon", "longitude", "easting", "width"}
_CHANNELS = {"band", "bands", "c", "channel", "channels", "rgb", "wavelength", "variable"}
_SLICES = {"z", "t", "time", "depth", "slice", "spatial_dims", "pln", "frame", "image", "batch"}
# A larger array may be backed by a file, and is read lazily.
_MAX_LOADED_VALUES = 2**24
# The deviation from uniform spacing, in pixels, that float32 coordinates may have.
_COORDINATE_TOLERANCE = 0.25


def is_xarray(value: Any) -> bool:
    return hasattr(value, "dims") and hasattr(value, "coords") and hasattr(value, "dtype")


def _find_dims(array: Any, names: set[str]) -> list[Any]:
    return [dim for dim in array.dims if str(dim).lower() in names]


def _find_spatial_dims(array: Any) -> list[Any]:
    """Return the row and column dimensions, or an empty list if the names do not identify them."""
    spatial_dims = _find_dims(array, _ROWS) + _find_dims(array, _COLUMNS)
    if len(spatial_dims) != 2 and (other_dims := _find_dims(array, _CHANNELS | _SLICES)):
        spatial_dims = [dim for dim in array.dims if dim not in other_dims]
    return spatial_dims if len(spatial_dims) == 2 else []


def split_xarray(array: Any) -> Any:
    """Split a batch along a dimension that is neither spatial nor the channel dimension."""
    if not (spatial_dims := _find_spatial_dims(array)):
        return array
    other_dims = [
        dim for dim in array.dims if dim not in spatial_dims + _find_dims(array, _CHANNELS)
    ]
    if not other_dims:
        raise InputError(
            t"Got X with dimensions {array.dims}, which is a single image, but X must be a batch.",
            PythonHint(" Pass [X]."),
        )
    batch_dim = (_find_dims(array, _SLICES) or other_dims)[0]
    return [array.isel({batch_dim: index}) for index in range(array.sizes[batch_dim])]


def _get_band_names(array: Any) -> tuple[str, ...] | None:
    if array.ndim == 2 or array.dims[2] not in array.coords:
        return None
    names, descriptions = array[array.dims[2]].values, array.attrs.get("long_name")
    # rioxarray numbers the bands from 1, and keeps all their descriptions when some are selected.
    is_numbered = names.dtype.kind in "iu" and isinstance(descriptions, tuple | list)
    if is_numbered and names.min() >= 1 and names.max() <= len(descriptions):
        names = [descriptions[number - 1] for number in names]
    return tuple(map(str, names))


def _get_georeference(array: Any) -> Georeference | None:
    transform = np.zeros((2, 3))
    for axis, dim in enumerate(array.dims[1::-1]):
        if dim not in array.coords or array[dim].dtype.kind not in "iuf" or array.sizes[dim] < 2:
            return None
        centres = array[dim].values.astype(float)
        uniform, step = np.linspace(centres[0], centres[-1], len(centres), retstep=True)
        if not abs(centres - uniform).max() < _COORDINATE_TOLERANCE * abs(step):
            return None
        transform[axis, [axis, 2]] = step, centres[0] - step / 2
    crs_candidates = (coordinate.attrs.get("crs_wkt") for coordinate in array.coords.values())
    return Georeference(transform, next(filter(None, crs_candidates), None))


def _read_region(variable: Any, region: Region) -> NDArray:
    values, attrs = np.asarray(variable[region]), variable.attrs
    if (fill := attrs.get("_FillValue", attrs.get("nodata"))) is not None:
        values = np.ma.masked_equal(values, fill, copy=False)
    scale, offset = attrs.get("scale_factor", 1), attrs.get("add_offset", 0)
    return values if (scale, offset) == (1, 0) else values * np.float64(scale) + offset


def view_xarray(array: Any) -> Any:
    """Return a `View` with axes (H, W) or (H, W, C). Unrecognised dimensions keep their order."""
    if not (spatial_dims := _find_spatial_dims(array)):
        return np.asarray(array) if array.size <= _MAX_LOADED_VALUES else array.variable
    array = array.squeeze([d for d in array.dims if d not in spatial_dims and array.sizes[d] == 1])
    if array.ndim > 3 or _find_dims(array, _SLICES):
        raise InputError(
            t"Got an image with dimensions {array.dims}, which is a stack of images.",
            PythonHint(" Pass it as the batch X itself, or rename a channel dimension to 'band'."),
        )
    array = array.transpose(*spatial_dims, ...)
    read = partial(_read_region, array.variable)
    dtype = read((slice(0, 1), slice(0, 1))).dtype
    return View(
        read,
        array.shape,
        dtype,
        _get_band_names(array),
        _get_georeference(array),
        array.size <= _MAX_LOADED_VALUES,
        files=(array.encoding["source"],) if "source" in array.encoding else (),
    )
