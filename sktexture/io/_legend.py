"""The encoding of labels as integers in a file, with a name and a color for each."""

from collections.abc import Mapping, Sequence
from colorsys import hsv_to_rgb
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..images import convert_pixels
from ._decoding import LABELS_TAG

# Matplotlib's "tab10". Further classes step around the hue circle by the golden ratio.
_DEFAULT_COLORS = "1f77b4 ff7f0e 2ca02c d62728 9467bd 8c564b e377c2 7f7f7f bcbd22 17becf".split()  # noqa: SIM905
_GOLDEN_RATIO = 0.618034
_CLASS_TAG_PREFIX = "CLASS_"

PerClass = Mapping[Any, Any] | Sequence[Any] | None


def find_smallest_dtype(low: int, high: int) -> np.dtype:
    """Return the first integer dtype, in order of viewer support, that holds `low` to `high`."""
    types = (np.uint8, np.uint16, np.int16, np.int32, np.uint32, np.int64, np.uint64)
    return next(np.dtype(t) for t in types if np.iinfo(t).min <= low and high <= np.iinfo(t).max)


def _make_default_color(value: int) -> tuple[int, ...]:
    if 0 <= value < len(_DEFAULT_COLORS):
        return tuple(bytes.fromhex(_DEFAULT_COLORS[value]))
    rgb = hsv_to_rgb(value * _GOLDEN_RATIO % 1, 0.45 + value % 3 / 4, 0.95 - value % 2 / 4)
    return tuple(round(255 * component) for component in rgb)


def _parse_color(color: Any) -> tuple[int, ...]:
    from PIL import ImageColor

    rgb = ImageColor.getrgb(color)[:3] if isinstance(color, str) else tuple(color)[:3]
    if len(rgb) < 3 or not all(isinstance(v, int | np.integer) and 0 <= v <= 255 for v in rgb):
        raise ValueError(
            f"Got the colour {color!r}, but it must be a name, '#rrggbb' or three integers 0..255."
        )
    return tuple(map(int, rgb))


def _key_by_value(items: PerClass, values: dict[Any, int]) -> dict[int, Any]:
    """Key `items` by stored value. A mapping is keyed by label, and a sequence by stored value."""
    if not isinstance(items, Mapping):
        return dict(enumerate(() if items is None else items))
    return {
        values[label] if label in values else int(label): item
        for label, item in items.items()
        if label in values or not isinstance(label, str)
    }


def _assign_values(names: list[str], class_names: PerClass) -> dict[str, int]:
    """Return the stored value of each string label."""
    if isinstance(class_names, Mapping):
        values = {str(name): int(value) for value, name in class_names.items()}
    elif class_names is not None:
        values = {str(name): value for value, name in enumerate(class_names)}
    # Classes named "1", "2" and "5" must not be stored as 0, 1 and 2.
    elif all(name.isdecimal() and len(name) < 5 and name == str(int(name)) for name in names):
        values = {name: int(name) for name in names}
    else:
        values = {name: value for value, name in enumerate(names)}
    if min(values.values(), default=0) < 0 or len(set(values.values())) < len(values):
        raise ValueError(
            f"Got class_names={class_names!r}, but its keys must be distinct and >= 0."
        )
    if unlisted := [name for name in names if name not in values]:
        raise ValueError(f"The map has the classes {unlisted}, which class_names does not list.")
    return values


@dataclass(frozen=True)
class Legend:
    """The mapping between labels and the integers in a label file.

    Attributes
    ----------
    label_type : {"numbers", "booleans", "names", "colors"}
    values : dict
        The stored value of each label.
    names, colors : dict
        The class name and the RGB color of each stored value.
    nodata : int or None
        The stored value of unlabeled pixels.
    """

    label_type: str
    values: dict[Any, int]
    names: dict[int, str]
    colors: dict[int, tuple[int, ...]]
    nodata: int | None

    @classmethod
    def from_classes(
        cls,
        classes: NDArray,
        class_names: PerClass = None,
        colors: PerClass = None,
        *,
        has_unlabeled: bool = False,
        nodata: int | None = None,
        is_rgb: bool = False,
    ) -> Legend:
        """Build a legend. `nodata` defaults to the highest 8- or 16-bit value that is no class."""
        labels = classes.tolist()
        if classes.dtype.kind == "U":
            label_type = "colors" if is_rgb else "names"
            values = _assign_values(labels, None if is_rgb else class_names)
            names = {value: name for name, value in values.items()}
            if is_rgb:
                names |= _key_by_value(class_names, values)
                colors = {name: name for name in labels} if colors is None else colors
        else:
            label_type = "booleans" if classes.dtype == bool else "numbers"
            values = {label: int(label) for label in labels}
            names = {value: str(name) for value, name in _key_by_value(class_names, values).items()}
        used = {*values.values(), *names}
        if nodata in values.values():
            raise ValueError(f"Got nodata={nodata}, but that is the value of a class.")
        if has_unlabeled and nodata is None:
            maximum = 255 if max(used, default=0) <= 255 and len(used) < 256 else 65535
            nodata = next(value for value in range(maximum, -2, -1) if value not in used)
        table = {value: _make_default_color(value) for value in used if value <= 65535}
        table |= {value: _parse_color(c) for value, c in _key_by_value(colors, values).items()}
        return cls(label_type, values, names, table, nodata)

    @property
    def dtype(self) -> np.dtype:
        stored = [*self.values.values(), *self.names, self.nodata or 0]
        return find_smallest_dtype(min(stored), max(stored))

    @property
    def palette(self) -> NDArray | None:
        """The color of each value of `dtype`, or None unless that is uint8 or uint16."""
        if self.dtype not in (np.uint8, np.uint16):
            return None
        table = np.zeros((np.iinfo(self.dtype).max + 1, 3), np.uint8)
        for value, color in self.colors.items():
            if 0 <= value < len(table):
                table[value] = color
        return table

    @property
    def tags(self) -> dict[str, str]:
        names = {f"{_CLASS_TAG_PREFIX}{value}": name for value, name in sorted(self.names.items())}
        return {LABELS_TAG: self.label_type, **names}


def _index_table(table: NDArray, values: NDArray) -> NDArray:
    labels, missing = table.take(np.ma.getdata(values), axis=0, mode="clip"), np.ma.getmask(values)
    if not missing.any():
        return labels
    labels[missing] = table.dtype.type()
    return np.ma.array(labels, mask=np.broadcast_to(missing.T, labels.T.shape).T.copy())


def map_values(values: Any, table: NDArray) -> Any:
    """Return ``table[values]`` with the mask of `values`. It is lazy if `values` is lazy."""
    return convert_pixels(values, partial(_index_table, table))


def _fill_unlabeled(values: NDArray) -> NDArray:
    """Convert `values` to a signed dtype, with -1 under the mask."""
    signed = values.astype(np.promote_types(values.dtype, np.int8))
    if np.ma.is_masked(signed):
        return np.ma.array(np.ma.filled(signed, -1), mask=np.ma.getmask(signed))
    return signed


def restore_labels(stored: Any, tags: Mapping[str, str], palette: NDArray | None) -> Any:
    """Decode stored values to labels, if `tags` are those of a `Legend`."""
    if len(stored.shape) != 2 or stored.dtype.kind not in "iu":
        return stored
    match tags.get(LABELS_TAG):
        case "names":
            entries = {key.removeprefix(_CLASS_TAG_PREFIX): name for key, name in tags.items()}
            names = {int(key): name for key, name in entries.items() if key.isdecimal()}
            # A value that was added in an image editor becomes a class named by its number.
            values = range(max(256, max(names, default=0) + 1))
            return map_values(stored, np.array([names.get(value, str(value)) for value in values]))
        case "colors" if palette is not None:
            return map_values(stored, palette)
        case "booleans":
            return map_values(stored, np.array([False, True]))
        case "numbers":
            return convert_pixels(stored, _fill_unlabeled)
    return stored
