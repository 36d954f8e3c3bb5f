"""Transforming vector features to the pixel coordinates of an image."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._annotations import Features
from ._image_file import get_georeferencing
from ._shape_checks import Problem, ShapeReport

# Features that are all smaller than this many pixels are suspected of being in degrees.
_MIN_PIXEL_EXTENT = 2
# A geometry crosses the antimeridian if it spans fewer degrees than this on that assumption.
_MAX_CROSSING_WIDTH = 90


def _reproject_points(source_crs: Any, target_crs: Any, points: NDArray) -> NDArray:
    """Return `points` in `target_crs`, with NaN for those outside its domain."""
    from rasterio import warp

    try:
        return np.transpose(warp.transform(source_crs, target_crs, *points.T))
    except Exception:  # rasterio has no public class for GDAL's errors.
        if len(points) <= 1:
            return np.full_like(points, np.nan)
        halves = np.array_split(points, 2)
        return np.vstack([_reproject_points(source_crs, target_crs, half) for half in halves])


def _transform_geometries(geometries: NDArray, transform: Any) -> NDArray:
    """Apply `transform` to all vertices. A geometry with a non-finite result becomes None."""
    import shapely

    points, parents = shapely.get_coordinates(geometries, return_index=True)
    with np.errstate(invalid="ignore"):
        points = transform(points)
    is_finite = np.isfinite(points).all(axis=1)
    result = shapely.set_coordinates(geometries.copy(), np.where(is_finite[:, None], points, 0))
    result[parents[~is_finite]] = None
    return result


def _unwrap_longitudes(geometries: NDArray) -> tuple[NDArray, NDArray]:
    """Make longitudes continuous in geometries that cross the antimeridian, and return a mask of those."""
    import shapely

    geometries, is_crossing = geometries.copy(), np.zeros(len(geometries), bool)
    west, _, east, _ = shapely.bounds(geometries).T
    for index in np.flatnonzero(east - west > 360 - _MAX_CROSSING_WIDTH):
        points = shapely.get_coordinates(geometries[index])
        points[points[:, 0] < (west[index] + east[index]) / 2, 0] += 360
        if 0 < np.ptp(points[:, 0]) < _MAX_CROSSING_WIDTH:
            geometries[index] = shapely.set_coordinates(geometries[index], points)
            is_crossing[index] = True
    return geometries, is_crossing


def _repeat_longitudes(geometries: NDArray) -> NDArray:
    """Return copies shifted by -360, 0 and 360 degrees, in shape (3, n)."""
    import shapely

    return np.array(
        [shapely.transform(geometries, partial(np.add, [x, 0])) for x in (-360, 0, 360)]
    )


def _split_at_antimeridian(geometries: NDArray, indices: NDArray) -> tuple[NDArray, NDArray]:
    """Return geometries without antimeridian crossings, and the entry of `indices` of each."""
    import shapely

    geometries, _ = _unwrap_longitudes(geometries)
    west, _, east, _ = shapely.bounds(geometries).T
    is_split = ((west < 180) & (east > 180)) | ((west < -180) & (east > -180))
    is_split &= east - west < 180  # A wider one may enclose a pole.
    copies = _repeat_longitudes(geometries[is_split]).ravel()
    clipped = shapely.clip_by_rect(copies, -180, -91, 180, 91)
    fragments, parents = shapely.get_parts(clipped, return_index=True)
    indices = np.append(indices[~is_split], np.tile(indices[is_split], 3)[parents])
    return np.append(geometries[~is_split], fragments), indices


def uses_pixel_coordinates(features: Features, image: Any) -> bool:
    """Return whether the features' coordinates are the columns and rows of `image`."""
    georeferencing, _ = get_georeferencing(image)
    return features.is_qupath or not ("transform" in georeferencing or "gcps" in georeferencing)


def _orient_pixel_coordinates(features: Features, image: Any) -> NDArray:
    """Return the geometries with rows that increase downward. Reject apparent degrees."""
    import shapely

    if features.is_qupath:
        return features.geometries
    points = shapely.get_coordinates(features.geometries)
    bounds = shapely.bounds(features.geometries)
    extent = (bounds[:, 2:] - bounds[:, :2]).max() or np.ptp(points, axis=0).max()
    is_tiny = extent < _MIN_PIXEL_EXTENT and (points % 0.5).any()
    if is_tiny or get_georeferencing(image)[0].get("rpcs"):
        raise ValueError(
            f"The image '{getattr(image, 'path', 'array')}' has no geotransform or control points, so "
            "the features must be in pixel coordinates, but they appear to be in degrees. "
            "Georeference the image, or warp it to a map projection."
        )
    # QGIS draws an image without georeferencing below the x axis.
    sign = -1 if np.median(points[:, 1]) < 0 else 1
    return shapely.transform(features.geometries, partial(np.multiply, [1, sign]))


def _convert_to_pixels(georeferencing: dict[str, Any], points: NDArray) -> NDArray:
    """Return (x, y) points in the image's CRS as (column, row)."""
    from rasterio.transform import GCPTransformer

    if "gcps" in georeferencing:
        with GCPTransformer(georeferencing["gcps"]) as transformer:
            return np.transpose(transformer.rowcol(*points.T, op=np.positive))[:, ::-1]
    matrix = np.reshape(tuple(~georeferencing["transform"]), (3, 3))
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def project_features(
    features: Features, image: Any, report: ShapeReport
) -> tuple[NDArray, NDArray]:
    """Return geometries in the pixel coordinates of `image`, and the feature index of each.

    A geometry may occur several times, split or shifted at the antimeridian, or be None.
    """
    import shapely
    from rasterio import CRS

    geometries, indices = features.geometries, features.feature_indices
    if uses_pixel_coordinates(features, image):
        return _orient_pixel_coordinates(features, image), indices
    georeferencing, _ = get_georeferencing(image)
    crs = CRS.from_user_input(georeferencing["crs"]) if georeferencing["crs"] else CRS()
    if features.crs and (crs.is_geographic or crs.is_projected) and features.crs != crs:
        if features.crs.is_geographic and crs.is_projected:
            geometries, indices = _split_at_antimeridian(geometries, indices)
        reproject = partial(_reproject_points, features.crs, crs)
        geometries = _transform_geometries(geometries, reproject)
    if crs.is_geographic:
        geometries, is_crossing = _unwrap_longitudes(geometries)
        if "gcps" in georeferencing:
            longitudes = [point.x for point in georeferencing["gcps"]]
        else:
            transform = georeferencing["transform"]
            longitudes = [transform.c, transform.c + transform.a * image.shape[1]]
        # On a near-global image, the geometry could also span the long way around.
        if np.ptp(longitudes) > 360 - _MAX_CROSSING_WIDTH:
            report.add(Problem.WRAPPED, *indices[is_crossing].tolist())
        copies = _repeat_longitudes(geometries)
        bounds = shapely.bounds(copies)
        # Keep each copy that is within half a turn of the image's center.
        center = np.mean(longitudes)
        is_near = (bounds[..., 2] > center - 180) & (bounds[..., 0] <= center + 180)
        geometries, indices = copies[is_near], indices[np.nonzero(is_near)[1]]
    return _transform_geometries(geometries, partial(_convert_to_pixels, georeferencing)), indices
