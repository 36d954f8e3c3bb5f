"""Format detection and class tables, shared by the readers of vector annotations."""

import json
import os
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..exceptions import Argument, InputError
from ..images import Region, View
from ._decoding import wrap_decoder_errors
from ._image_file import read_cached_region

POLYGON_SUFFIXES = frozenset({".geojson", ".gpkg", ".shp"})
# Names that labelme reserves. Its converters copy them into other formats.
_IGNORE_NAME, _BACKGROUND_NAME = "__ignore__", "_background_"


def read_json(path: str | os.PathLike[str]) -> Any:
    content = Path(path).read_bytes()
    with wrap_decoder_errors(path):
        return json.loads(content)


def detect_json_format(content: Any) -> Literal["labelme", "coco", "geojson"] | None:
    """Return the annotation format of parsed JSON, or None if it is not annotations."""
    if isinstance(content, list):
        return "geojson" if "geojson" in map(detect_json_format, content) else None
    if not isinstance(content, dict):
        return None
    if content.get("type") in ("FeatureCollection", "Feature"):
        return "geojson"
    if "shapes" in content:
        return "labelme"
    return "coco" if content.keys() >= {"images", "annotations"} else None


def detect_label_format(path: str | os.PathLike[str]) -> str | None:
    """Return "labelme", "coco", "geojson" or "gis" for a vector annotation file, and otherwise None.

    Parameters
    ----------
    path : str or path-like
        A ``.json`` file is identified by its content, and any other by its extension.
    """
    suffix = Path(path).suffix.lower()
    if suffix == ".json":
        return detect_json_format(read_json(path))
    return "geojson" if suffix == ".geojson" else "gis" if suffix in POLYGON_SUFFIXES else None


def normalize_name(name: Any) -> str:
    """Return a name in Unicode NFC without surrounding whitespace, or "" for None."""
    return "" if name is None else unicodedata.normalize("NFC", str(name)).strip()


def select_name(parameter: str, requested: str | None, names: Iterable[str]) -> str:
    """Return the field or layer name that matches `requested`, or the only one if that is None."""
    names, key = list(names), normalize_name(requested).casefold()
    matches = [n for n in names if requested is None or normalize_name(n).casefold() == key]
    if requested is not None and requested in names:
        return requested
    if len(matches) == 1:
        return matches[0]
    if not names:
        raise ValueError(f"it has no {parameter}.")
    problem = f"several {parameter}s" if requested is None else f"no {parameter} '{requested}'"
    raise InputError(t"it has {problem}. Set {Argument(parameter)} to one of {names}.")


def parse_classes(values: Sequence[Any], field: str) -> list[Any]:
    """Convert the values of `field` to all names or all integers, with None for missing ones."""

    def parse_value(value: Any) -> Any:
        if value is None or value != value:
            return None
        if isinstance(value, list | dict) or (isinstance(value, float) and not value.is_integer()):
            raise ValueError(f"its field '{field}' has {value}, but classes are names or integers.")
        return int(value) if isinstance(value, int | float) else normalize_name(value) or None

    classes = list(map(parse_value, values))
    if any(isinstance(label, str) for label in classes):
        return [None if label is None else str(label) for label in classes]
    return classes


class Features(NamedTuple):
    """The features of a GeoJSON file, GeoPackage or shapefile."""

    # Shapely geometries. Before validation, a malformed one is None and an absent one is empty.
    geometries: NDArray
    # The index in the file of each geometry's feature.
    feature_indices: NDArray
    # The class of each feature of the file, from its attribute `field`.
    classes: list[Any]
    field: str
    crs: Any
    # QuPath's coordinates are pixels, even if the image is georeferenced.
    is_qupath: bool = False


class ClassTable(NamedTuple):
    """The classes of an annotation file. Index 0 stands for unlabeled pixels.

    Attributes
    ----------
    labels : ndarray
        The label of each index.
    indices : ndarray
        The index of each shape's class.
    background_index : int
        The index of the pixels that no shape covers.
    """

    labels: NDArray
    indices: NDArray
    background_index: int

    @classmethod
    def from_classes(cls, classes: Sequence[Any], background: Any) -> ClassTable:
        """Build the table from the class of each shape, as `parse_classes` returns them."""
        background = normalize_name(background) or None
        has_names = not classes or any(isinstance(label, str) for label in classes)
        is_named = has_names or not (background or "0").removeprefix("-").isdecimal()
        aliases = {_IGNORE_NAME: None, _BACKGROUND_NAME: background or _BACKGROUND_NAME}
        values = [aliases.get(label, label) for label in (*classes, background)]
        values = [None if v is None else str(v) if is_named else int(v) for v in values]
        unique = sorted({value for value in values if value is not None})
        labels = np.array(["" if is_named else -1, *unique])
        if not is_named:
            labels = labels.astype(np.min_scalar_type(-abs(labels).max() - 1))
        lookup = {label: index for index, label in enumerate([None, *unique])}
        indices = np.array([lookup[value] for value in values], np.min_scalar_type(len(labels)))
        return cls(labels, indices[:-1], int(indices[-1]))

    def decode_indices(self, indices: NDArray) -> NDArray:
        """Return the label of each index, masked where the index is 0."""
        is_labeled = indices > 0
        # On a sparse map, zeros leaves most of a large string array unallocated.
        labels = np.zeros(indices.shape, self.labels.dtype)
        if labels.dtype.kind != "U":
            labels.fill(self.labels[0])
        labels[is_labeled] = self.labels[indices[is_labeled]]
        return np.ma.array(labels, mask=~is_labeled)

    def _read_region(self, draw: Callable[[], NDArray], region: Region) -> NDArray:
        return self.decode_indices(read_cached_region(draw, region))

    def make_lazy_map(self, draw: Callable[[], NDArray], size: tuple[int, ...]) -> View:
        """Return a label map that calls `draw` for the indices of the entire image when sliced."""
        return View(partial(self._read_region, draw), size, self.labels.dtype, needs_full_read=True)
