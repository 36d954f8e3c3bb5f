"""Reading and validating the features of a GeoJSON file, GeoPackage or shapefile."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils import import_optional
from ._annotations import Features, parse_classes, select_name
from ._decoding import wrap_decoder_errors
from ._geojson import parse_geojson
from ._shape_checks import Problem, ShapeReport


def _get_gdal_path(path: Path) -> str:
    """Return a name that pyogrio passes to GDAL unchanged. It parses other names as URIs."""
    name = str(path.absolute())
    if not re.search(r"[!;?\t\r\n]", name):
        return name
    # SQLite cannot read a write-ahead log through /vsisubfile/, so recent edits would be lost.
    if path.suffix.lower() == ".gpkg":
        return 'GPKG:"{}"'.format(name.replace("\\", "\\\\").replace('"', '\\"'))
    return f"/vsisubfile/0,{name}"


def _decode_utf8(value: Any) -> Any:
    """Return text that GDAL decoded as Latin-1 decoded as UTF-8 instead, if it is valid UTF-8."""
    try:
        return value.encode("latin-1").decode() if isinstance(value, str) else value
    except UnicodeError:
        return value


def _read_gdal_layer(path: Path, field: str | None, layer: str | None) -> Features:
    import shapely
    from rasterio import CRS

    pyogrio, name = import_optional("pyogrio", "polygons"), _get_gdal_path(path)
    layers = [layer_name for layer_name, geometry in pyogrio.list_layers(name) if geometry]
    layer = select_name("layer", layer, layers)
    metadata, _, wkb, columns = pyogrio.raw.read(name, layer=layer, force_2d=True)
    if len(wkb) == 0:
        raise ValueError("it contains no features.")
    fields = metadata["fields"].tolist()
    # Many programs write a shapefile in UTF-8 without the .cpg file that would declare it.
    declares_encoding = any(path.with_suffix(suffix).exists() for suffix in (".cpg", ".CPG"))
    if path.suffix.lower() == ".shp" and not declares_encoding:
        fields = list(map(_decode_utf8, fields))
        columns = [np.frompyfunc(_decode_utf8, 1, 1)(column) for column in columns]
    field = select_name("field", field, fields)
    with np.errstate(invalid="ignore"):
        geometries = shapely.from_wkb(wkb, on_invalid="fix")
    geometries[np.equal(wkb, None)] = shapely.Point()  # type: ignore[call-overload]
    crs = CRS.from_user_input(metadata["crs"]) if metadata["crs"] else None
    classes = parse_classes(columns[fields.index(field)].tolist(), field)
    return Features(geometries, np.arange(len(wkb)), classes, field, crs)


def _split_valid_geometries(features: Features, report: ShapeReport) -> Features:
    """Return the single-part geometries that can be drawn, and report the others."""
    import shapely

    geometries, indices, classes = features[:3]

    def drop_geometries(problem: Problem, is_dropped: NDArray) -> None:
        nonlocal geometries, indices
        report.add(problem, *indices[is_dropped].tolist())
        geometries, indices = geometries[~is_dropped], indices[~is_dropped]

    drop_geometries(Problem.NO_CLASS, np.array([label is None for label in classes]))
    drop_geometries(Problem.MALFORMED, shapely.is_missing(geometries))
    drop_geometries(Problem.NO_GEOMETRY, shapely.is_empty(geometries))
    while (shapely.get_type_id(geometries) >= shapely.GeometryType.MULTIPOINT).any():
        geometries, parents = shapely.get_parts(geometries, return_index=True)
        indices = indices[parents]
    points, parents = shapely.get_coordinates(geometries, return_index=True)
    non_finite = parents[~np.isfinite(points).all(axis=1)]
    drop_geometries(Problem.MALFORMED, np.isin(range(len(geometries)), non_finite))
    hulls = shapely.convex_hull(geometries)
    is_collapsed = shapely.get_dimensions(hulls) < shapely.get_dimensions(geometries)
    drop_geometries(Problem.DEGENERATE, is_collapsed | shapely.is_empty(geometries))
    if len(geometries) == 0:
        raise ValueError(
            f"it has no valid geometry with a class in the field '{features.field}': "
            f"{report.format_problems()}."
        )
    return features._replace(geometries=geometries, feature_indices=indices)


def read_features(
    content: Any, field: str | None, layer: str | None, report: ShapeReport
) -> Features:
    """Return the valid features of parsed GeoJSON `content`, or of `report.path` if that is None."""
    shapely, path = import_optional("shapely", "polygons"), Path(report.path)
    # GDAL would interpret a name that is not a file as a URL or as inline data.
    path.stat()
    with wrap_decoder_errors(report.path):
        if content is None:
            features = _read_gdal_layer(path, field, layer)
        else:
            features = parse_geojson(content, field)
        features = _split_valid_geometries(features, report)
    # GeoJSON defaults to degrees, but many programs write projected coordinates without a CRS.
    bounds, crs = np.median(abs(shapely.bounds(features.geometries)), axis=0), features.crs
    if crs and not (crs.is_projected or (crs.is_geographic and (bounds <= [361, 91] * 2).all())):
        return features._replace(crs=None)
    return features
