"""Rasterizing the features of a vector file to label maps."""

import os
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..exceptions import InputWarning
from ..images import Region, View, as_array_like
from ._annotations import ClassTable, Features, detect_json_format, read_json
from ._coco import read_coco
from ._image_file import open_image
from ._projection import project_features, uses_pixel_coordinates
from ._shape_checks import MIN_INSIDE_FRACTION, Problem, ShapeReport
from ._vectors import read_features

# Lines are buffered by this many pixels, so that their rasterization is connected.
_LINE_RADIUS = 0.75


def _make_polygons(features: Features, image: Any, report: ShapeReport) -> tuple[NDArray, NDArray]:
    """Return the valid polygons that cover pixels of `image`, and the feature index of each."""
    import shapely

    shapes, indices = project_features(features, image, report)
    height, width = image.shape[:2]
    is_near = shapely.intersects(shapely.envelope(shapes), shapely.box(0, 0, width, height))
    shapes, indices = shapes[is_near], indices[is_near]
    report.add(Problem.INVALID, *indices[~shapely.is_valid(shapes)].tolist())
    is_line = shapely.get_dimensions(shapes) == 1
    shapes[is_line] = shapely.buffer(shapes[is_line], _LINE_RADIUS)
    # make_valid keeps every loop of a self-intersecting outline; a zero buffer removes its spikes.
    shapes = shapely.make_valid(shapes)
    interior_points, shapes = shapely.point_on_surface(shapes), shapely.buffer(shapes, 0)
    # A convex shape contains a pixel center if its area exceeds half its perimeter.
    is_thin = shapely.area(shapes) <= shapely.length(shapes) / 2
    corners = np.floor(shapely.get_coordinates(interior_points[is_thin])).T
    shapes[is_thin] = shapely.union(shapes[is_thin], shapely.box(*corners, *corners + 1))
    is_inside = shapely.intersects(shapes, shapely.box(0.5, 0.5, width - 0.5, height - 0.5))
    shapes, indices = shapes[is_inside], indices[is_inside]
    # A map feature may extend beyond a scene, but pixel coordinates should not.
    if uses_pixel_coordinates(features, image):
        inside_areas = shapely.area(shapely.clip_by_rect(shapes, 0, 0, width, height))
        is_clipped = inside_areas < MIN_INSIDE_FRACTION * shapely.area(shapes)
        report.add(Problem.CLIPPED, *indices[is_clipped].tolist())
    return shapes, indices


def _subtract_islands(shapes: NDArray, classes: NDArray) -> tuple[NDArray, NDArray]:
    """Subtract contained polygons of other classes. Also return the pairs that overlap partially."""
    import shapely

    first, second = shapely.STRtree(shapes).query(shapes, "intersects")
    areas = shapely.area(shapes)
    is_pair = (classes[first] != classes[second]) & (areas[first] >= areas[second])
    outer, inner = first[is_pair], second[is_pair]
    overlaps = shapely.area(shapely.intersection(shapes[outer], shapes[inner]))
    # Reprojection moves a common edge slightly, so an island may protrude by the area of a pixel.
    is_contained = overlaps > areas[inner] - np.minimum(1, areas[inner] / 2)
    is_island = is_contained & (areas[outer] > areas[inner] + 1)
    result = shapes.copy()
    for index in np.unique(outer[is_island]):
        islands = shapes[inner[is_island & (outer == index)]]
        result[index] = shapely.difference(shapes[index], shapely.union_all(islands))
    is_conflict = ~is_island & ((overlaps > 1) | is_contained)
    return result, np.column_stack([outer, inner])[is_conflict]


def _rasterize_region(tree: Any, table: ClassTable, region: Region) -> NDArray:
    """Return the labels of `region`. `table` has the class index of each polygon of `tree`."""
    import shapely
    from rasterio import Affine, features

    (top, bottom), (left, right) = ((axis.start, axis.stop) for axis in region)
    candidates = tree.query(shapely.box(left, top, right, bottom))
    indices = np.full((bottom - top, right - left), table.background_index, table.indices.dtype)
    if len(candidates) and indices.size:
        # Drawing in ascending and descending class order gives different results where classes overlap.
        pairs = [
            (tree.geometries[i].__geo_interface__, table.indices[i])
            for i in candidates[np.argsort(table.indices[candidates])]
        ]
        draw = partial(features.rasterize, transform=Affine.translation(left, top))
        descending = draw(pairs[::-1], out=indices.copy())
        indices[draw(pairs, out=indices) != descending] = 0
    return table.decode_indices(indices)


def _describe_mismatch(path: str | os.PathLike[str], features: Features, images: list[Any]) -> str:
    """Return the error message for features that all lie outside `images`."""
    import shapely

    swapped = features._replace(geometries=shapely.transform(features.geometries, np.fliplr))
    if any(len(_make_polygons(swapped, image, ShapeReport(path, ""))[0]) for image in images):
        advice = "They would with the axis order swapped: x or longitude must come first."
    else:
        advice = "Check the CRS of both files, and that the image is georeferenced."
    bounds = ", ".join(f"{value:.7g}" for value in shapely.total_bounds(features.geometries))
    units = "pixels" if features.is_qupath else features.crs or "an unknown CRS"
    return f"No polygon of '{path}' intersects the image. They span ({bounds}) in {units}. {advice}"


def _rasterize_features(
    features: Features, images: list[Any], background: Any, report: ShapeReport
) -> list[View]:
    import shapely

    if features.is_qupath and len(images) > 1:
        raise ValueError(
            f"'{report.path}' is a QuPath export, which belongs to one image, but there are "
            f"{len(images)}. Give its image, or a directory with one export per image."
        )
    if (count := sum(uses_pixel_coordinates(features, image) for image in images)) > 1:
        message = (
            f"'{report.path}' is drawn at the same pixels of {count} images without georeferencing."
        )
        warnings.warn(InputWarning(message), stacklevel=3)
    valid = features.feature_indices
    table = ClassTable.from_classes([features.classes[index] for index in valid], background)
    maps, drawn = [], set()
    for image in images:
        shapes, keys = _make_polygons(features, image, report)
        classes = table.indices[np.searchsorted(valid, keys)]
        shapes, conflicts = _subtract_islands(shapes, classes)
        drawn.update(keys.tolist())
        report.add(Problem.OVERLAP, *map(tuple, np.sort(keys[conflicts], axis=1).tolist()))
        # An image without any polygon was probably not annotated, so it gets no background.
        image_table = ClassTable(table.labels, classes, table.background_index * bool(len(keys)))
        read = partial(_rasterize_region, shapely.STRtree(shapes), image_table)
        georeference = getattr(image, "georeference", None)
        maps.append(View(read, image.shape[:2], table.labels.dtype, georeference=georeference))
    if not drawn:
        raise ValueError(_describe_mismatch(report.path, features, images))
    report.add(Problem.OUTSIDE, *sorted(set(valid.tolist()) - drawn))
    report.warn(stacklevel=3)
    return maps


def read_polygons(
    path: str | os.PathLike[str],
    image: Any,
    *,
    field: str | None = None,
    layer: str | None = None,
    background: Any = None,
) -> Any:
    """Rasterize a GeoJSON, QuPath, COCO, GeoPackage or shapefile annotation to an image's label map.

    A pixel gets the class of the polygon that contains its center. A polygon inside one of another
    class takes precedence; other overlaps of classes are unlabeled. Lines and points label the
    pixels under them. One warning lists the overlaps, and the shapes that are invalid, have no
    class or lie outside the image. Requires the ``polygons`` extra.

    Parameters
    ----------
    path : str or path-like
        A file in any coordinate reference system (CRS). Without one, the image's CRS is assumed.
        Coordinates are columns and rows for QuPath, COCO, and images without georeferencing.
    image : path, GeoTIFF, ImageFile, array, or a list of these
        The image to label. The entries of a COCO file are matched to images by file name.
    field : str, optional
        The attribute with the class, a name or an integer. Required if there are several, except
        for QuPath, where it defaults to ``"classification"``, and for COCO, where it is an attribute
        of the category and defaults to ``"name"``.
    layer : str, optional
        The layer of a GeoPackage. Required if there are several.
    background : str or int, optional
        The class of the pixels that no shape covers. By default they are unlabeled.

    Returns
    -------
    label map, or a list of them for a list of images
        A lazy map that is rasterized when it is sliced. ``labels[:]`` returns a masked array.
    """
    is_batch = isinstance(image, list | tuple)
    sources = [open_image(source) for source in (image if is_batch else [image])]
    images = list(map(as_array_like, sources))
    content: Any = read_json(path) if Path(path).suffix.lower() in (".json", ".geojson") else None
    json_format = detect_json_format(content)
    if json_format == "coco":
        paths = [getattr(source, "path", None) for source in sources]
        maps = read_coco(path, content, paths, [i.shape[:2] for i in images], field, background)
    elif json_format == "labelme":
        raise ValueError(f"'{path}' is a labelme file. Read it with read_labels.")
    else:
        report = ShapeReport(path, "feature")
        features = read_features(content, field, layer, report)
        maps = _rasterize_features(features, images, background, report)
    return maps if is_batch else maps[0]
