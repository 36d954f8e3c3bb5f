"""Resampling a georeferenced label map to the grid of its image."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..exceptions import InputError, PythonHint
from ..images import Georeference, Region, View

# Grids that agree within this fraction of a pixel over the entire image are identical.
_PIXEL_TOLERANCE = 0.01


def _is_equivalent_crs(crs: Any, grid: Georeference, shape: tuple[int, ...]) -> bool:
    """Return whether converting from the CRS of `grid` to `crs` leaves the image's corners fixed.

    CRS equality also compares names, axis order and vertical datums, which move no pixel.
    """
    from rasterio import CRS, warp

    source, target = CRS.from_user_input(grid.crs), CRS.from_user_input(crs)
    if source == target:
        return True
    corners = grid.transform @ [[0, 0, shape[1], shape[1]], [0, shape[0], 0, shape[0]], [1] * 4]
    try:
        offsets = np.array(warp.transform(source, target, *corners)) - corners
    except Exception:  # rasterio has no public class for GDAL's errors.
        return False
    if source.is_geographic:
        offsets[0] = (offsets[0] + 180) % 360 - 180
    return bool(abs(np.linalg.solve(grid.transform[:, :2], offsets)).max() <= _PIXEL_TOLERANCE)


def _read_resampled(labels: Any, rows: NDArray, columns: NDArray, region: Region) -> NDArray:
    """Return `labels` at a region of the indices `rows` and `columns`, masked where those are -1."""
    rows, columns = rows[region[0]], columns[region[1]]
    result = np.ma.array(
        np.zeros((len(rows), len(columns), *labels.shape[2:]), labels.dtype), mask=True
    )
    inside = np.ix_(rows >= 0, columns >= 0)
    rows, columns = rows[rows >= 0], columns[columns >= 0]
    if len(rows) and len(columns):
        window = labels[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
        result[inside] = window[np.ix_(rows - rows.min(), columns - columns.min())]
    return result


def align_labels(labels: Any, image: Any, name: Any, image_name: Any) -> Any:
    """Return `labels` sampled at the pixel centers of `image`, if both are georeferenced.

    `name` and `image_name` identify the two in error messages.
    """
    source, target = (getattr(raster, "georeference", None) for raster in (labels, image))
    if source is None or target is None:
        return labels
    from rasterio import CRS

    def make_error(reason: str) -> InputError:
        return InputError(
            t"Label map {name} is georeferenced on another grid than image {image_name}: {reason}. "
            t"Warp it to the image's grid and extent with nearest-neighbor resampling."
            t"{PythonHint(' If its pixels do match, pass a plain array.')}"
        )

    if source.crs and target.crs and not _is_equivalent_crs(source.crs, target, image.shape):
        raise make_error("its coordinate reference system (CRS) differs")
    # Maps the image's (column, row, 1) to the label map's.
    matrix = np.linalg.solve(*(np.vstack([g.transform, [0, 0, 1]]) for g in (source, target)))
    height, width = image.shape[:2]
    if max(abs(matrix[0, 1]) * height, abs(matrix[1, 0]) * width) > _PIXEL_TOLERANCE:
        raise make_error("it is rotated against the image")
    y, x = (
        matrix[axis, axis] * (np.arange(length) + 0.5) + matrix[axis, 2] + _PIXEL_TOLERANCE
        for axis, length in ((1, height), (0, width))
    )
    if (crs := source.crs or target.crs) and CRS.from_user_input(crs).is_geographic:
        # Longitudes are periodic: take the column that is nearest to the label map's center.
        period = 360 / np.hypot(*source.transform[:, 0])
        turns = np.round((x - labels.shape[1] / 2) / period)
        is_global = max(labels.shape[1], np.ptp(x) + abs(matrix[0, 0])) > period - 1
        x -= period * (turns if is_global else turns[width // 2])
    rows, columns = np.floor(y).astype(int), np.floor(x).astype(int)
    if labels.shape[:2] == (height, width) and all(
        (indices == range(len(indices))).all() for indices in (rows, columns)
    ):
        return labels
    for axis, indices, length in zip((1, 0), (rows, columns), labels.shape[:2], strict=True):
        margin = max(abs(matrix[axis, axis]), 1)
        contains_image = indices.min() >= -margin and indices.max() < length + margin
        is_within_image = indices.min() <= margin and indices.max() >= length - 1 - margin
        # A partial overlap usually indicates a wrong origin.
        if not (contains_image or is_within_image):
            raise make_error("neither extent contains the other")
        indices[(indices < 0) | (indices >= length)] = -1
    read = partial(_read_resampled, labels, rows, columns)
    shape, files = (height, width, *labels.shape[2:]), tuple(getattr(labels, "files", ()))
    return View(read, shape, labels.dtype, georeference=target, files=files)
