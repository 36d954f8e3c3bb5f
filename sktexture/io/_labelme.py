"""Reading the JSON files of the annotation tool labelme."""

import math
import os
from base64 import b64decode
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..images import View
from ._annotations import ClassTable, normalize_name
from ._decoding import wrap_decoder_errors
from ._image_file import ImageFile
from ._shape_checks import Problem, ShapeReport, parse_points

# The sizes in pixels that labelme's own export uses.
_LINE_WIDTH, _POINT_RADIUS = 10, 5

# The name of an ImageDraw method, and its arguments.
_Command = tuple[str, dict[str, Any]]


def _decode_image(text: str) -> Any:
    from PIL import Image

    return Image.open(BytesIO(b64decode(text)), formats=("PNG", "JPEG", "TIFF"))


def _get_image_size(content: dict[str, Any], directory: Path) -> tuple[int, int]:
    if content.get("imageHeight") and content.get("imageWidth"):
        return int(content["imageHeight"]), int(content["imageWidth"])
    # Early versions of labelme do not store the size.
    if content.get("imageData"):
        return _decode_image(content["imageData"]).size[::-1]
    if content.get("imagePath"):
        return ImageFile(directory / content["imagePath"].replace("\\", "/")).shape[:2]
    raise ValueError("it has no 'imageHeight' and 'imageWidth', 'imageData' or 'imagePath'.")


def _parse_shape(
    shape: dict[str, Any], index: int, size: tuple[int, int], report: ShapeReport
) -> list[_Command]:
    """Return the commands that draw a shape. Its problems are added to `report`."""
    from PIL import Image

    shape_type, points = shape.get("shape_type") or "polygon", parse_points(shape.get("points"))
    vertices, extent = list(map(tuple, points.tolist())), points
    corners = [*points.min(axis=0), *points.max(axis=0)]
    commands: list[_Command] = []
    match shape_type:
        case "polygon" | "oriented_rectangle":
            return [("polygon", {"xy": vertices})] * report.check_polygon(index, points, size)
        case "rectangle":
            if np.ptp(points, axis=0).all():
                commands = [("rectangle", {"xy": corners})]
        case "circle":
            if len(points) == 2 and (radius := math.dist(*vertices)):
                commands = [("circle", {"xy": vertices[0], "radius": radius})]
                extent = points[0] + [[-radius], [radius]]
        case "line" | "linestrip":
            if np.ptp(points, axis=0).any():
                commands = [("line", {"xy": vertices, "width": _LINE_WIDTH, "joint": "curve"})]
        case "point" | "points":
            # A point label of 0 is a negative prompt for a segmentation model.
            prompts = zip(vertices, shape.get("point_labels") or vertices, strict=True)
            commands = [("circle", {"xy": xy, "radius": _POINT_RADIUS}) for xy, on in prompts if on]
        case "mask":
            if shape.get("mask") and (mask := np.asarray(_decode_image(shape["mask"])) > 0).any():
                origin = np.round(corners[:2]).tolist()
                commands = [("bitmap", {"xy": origin, "bitmap": Image.fromarray(mask)})]
        case _:
            raise ValueError(f"its shape {index} has the unknown type '{shape_type}'.")
    if not report.check_extent(index, extent, size):
        return []
    if not commands:
        report.add(Problem.DEGENERATE, index)
    return commands


def _draw_shapes(size: tuple[int, int], shapes: list[list[_Command]], table: ClassTable) -> NDArray:
    from PIL import Image, ImageDraw

    canvas = Image.new("I", size[::-1], table.background_index)
    draw = ImageDraw.Draw(canvas)
    for commands, class_index in zip(shapes, table.indices.tolist(), strict=True):
        for method, arguments in commands:
            getattr(draw, method)(**arguments, fill=class_index)
    return np.asarray(canvas).astype(table.indices.dtype)


def read_labelme(path: str | os.PathLike[str], content: dict[str, Any], background: Any) -> View:
    """Return the lazy label map of the parsed labelme file `content`."""
    report, names, shapes = ShapeReport(path, "shape"), [], []
    with wrap_decoder_errors(path):
        size = _get_image_size(content, Path(path).parent)
        for index, shape in enumerate(content["shapes"]):
            if isinstance(shape, dict) and (name := normalize_name(shape.get("label"))):
                names.append(name)
                shapes.append(_parse_shape(shape, index, size, report))
            else:
                report.add(Problem.NO_CLASS, index)
    report.warn(stacklevel=3)
    table = ClassTable.from_classes(names, background)
    return table.make_lazy_map(partial(_draw_shapes, size, shapes, table), size)
