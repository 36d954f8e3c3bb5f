"""Parsing GeoJSON, including QuPath's exports.

GDAL's driver is not used: it converts strings that resemble dates, skips malformed entries
without an error, and rejects a bare list of features.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._annotations import Features, parse_classes, select_name

# The authority and code in "EPSG:4326", "urn:ogc:def:crs:OGC:1.3:CRS84" or an opengis.net URL.
_CRS_NAME = re.compile(
    r"\b(EPSG|ESRI|IGNF|OGC(?!:def)|IAU_\d+)[:/](?:[\d.]*[:/])?(\w+)", re.IGNORECASE
)
_QUPATH_OBJECT_TYPES = ("annotation", "detection", "cell", "tile", "tmaCore")


def _iter_features(entries: Any) -> Iterator[tuple[dict[str, Any], Any]]:
    """Yield the properties and geometry of each feature, including QuPath's nested objects."""
    for entry in entries if isinstance(entries, list) else [entries]:
        entry = entry if isinstance(entry, dict) else {}
        if "features" in entry:
            yield from _iter_features(entry["features"])
            continue
        properties = dict(entry.get("properties") or {})
        children = properties.pop("childObjects", [])
        yield properties, entry.get("geometry")
        yield from _iter_features(children)


def _parse_geometry(geometry: Any) -> Any:
    import shapely

    try:
        with np.errstate(invalid="ignore"):
            return (
                shapely.force_2d(shapely.geometry.shape(geometry)) if geometry else shapely.Point()
            )
    except AttributeError, LookupError, TypeError, ValueError, shapely.errors.ShapelyError:
        return None


def _parse_crs(content: Any) -> Any:
    from rasterio import CRS

    if not isinstance(content, dict) or not (member := content.get("crs")):
        return CRS.from_epsg(4326)
    properties = member.get("properties", {}) if isinstance(member, dict) else {"name": member}
    name = properties.get("name") or f"EPSG:{properties.get('code', '')}"
    # GDAL would open any other string as a path or URL.
    if not (match := _CRS_NAME.search(name)):
        raise ValueError(f"its 'crs' is {member}, but it must name a code, such as EPSG:32610.")
    return CRS.from_user_input(f"{match[1].upper()}:{match[2]}")


def _get_class_value(value: Any) -> Any:
    """Return the name of a QuPath classification, or any other value unchanged."""
    if isinstance(value, dict) and "names" in value:
        return ": ".join(value["names"])
    return value.get("name", value or None) if isinstance(value, dict) else value


def parse_geojson(content: Any, field: str | None) -> Features:
    """Return the features of a parsed FeatureCollection, Feature or list of features."""
    features = list(_iter_features(content))
    if not features:
        raise ValueError("it contains no features.")
    names = {name: None for properties, _ in features for name in properties}
    is_qupath = any(
        isinstance(properties.get("classification"), dict)
        or properties.get("objectType", properties.get("object_type")) in _QUPATH_OBJECT_TYPES
        for properties, _ in features
    )
    field = select_name("field", field or ("classification" if is_qupath else None), names)
    planes = [g.get("plane") or {} for _, g in features if isinstance(g, dict)]
    if len({(plane.get("z", 0), plane.get("t", 0)) for plane in planes}) > 1:
        raise ValueError("its objects lie on several z or t planes. Export one plane per file.")
    geometries = np.array([_parse_geometry(geometry) for _, geometry in features], object)
    values = [_get_class_value(properties.get(field)) for properties, _ in features]
    is_qupath = is_qupath and "crs" not in content
    crs = None if is_qupath else _parse_crs(content)
    return Features(
        geometries, np.arange(len(values)), parse_classes(values, field), field, crs, is_qupath
    )
