"""Decoding label maps of any supported encoding, and encoding predictions in the same way."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils import register_storable
from ..exceptions import Argument, InputError
from ..images import iter_strips

MAX_CLASSES = 255
# The class index of pixels without data.
NO_CLASS = 255
# A label image has at most this many values, or this fraction of equal horizontal neighbors.
_MAX_LABEL_VALUES, _MIN_EQUAL_FRACTION = 16, 0.7


def is_color_map(labels: Any) -> bool:
    return len(labels.shape) == 3 and labels.shape[2] > 1


def is_label_image(image: Any) -> bool:
    """Return whether an image has few values or constant regions, judging by 64 of its rows."""
    tops = range(0, image.shape[0], image.shape[0] // 64 + 1)
    rows = np.concatenate([np.asarray(image[top : top + 1]) for top in tops])
    is_flat = rows.shape[1] > 1 and np.mean(rows[:, 1:] == rows[:, :-1]) >= _MIN_EQUAL_FRACTION
    return bool(is_flat or len(np.unique(rows)) <= _MAX_LABEL_VALUES)


def check_unicode_forms(labels: Iterable[Any]) -> None:
    """Raise if two class names differ only in their Unicode normalization form."""
    forms: dict[str, str] = {}
    for name in (str(label) for label in labels if isinstance(label, str)):
        if (other := forms.setdefault(unicodedata.normalize("NFC", name), name)) != name:
            raise ValueError(
                f"The class '{name}' occurs in two Unicode forms, {other!a} and {name!a}. Convert "
                "names with unicodedata.normalize('NFC', name), as the file readers do."
            )


def encode_runs(maps: list[NDArray], is_labeled: NDArray) -> tuple[list[NDArray], NDArray]:
    """Run-length encode flat `maps` jointly. Return the codes and lengths of the labeled runs."""
    is_start = np.ones(len(is_labeled), bool)
    is_start[1:] = is_labeled[1:] != is_labeled[:-1]
    for codes in maps:
        is_start[1:] |= (codes[1:] != codes[:-1]) & is_labeled[1:]
    starts = np.flatnonzero(is_start)
    lengths, is_counted = np.diff(starts, append=len(is_labeled)), is_labeled[starts]
    return [codes[starts[is_counted]] for codes in maps], lengths[is_counted]


def _pack_colors(colors: NDArray) -> NDArray:
    red, green, blue = (colors[..., channel].astype(np.int32) for channel in range(3))
    return red << 16 | green << 8 | blue


def unpack_colors(codes: NDArray) -> NDArray:
    """Return the RGB colors, in shape (n, 3), of codes of the form 0xRRGGBB."""
    return codes[:, None] >> np.array([16, 8, 0]) & 255


@register_storable
@dataclass(frozen=True)
class LabelFormat:
    """The encoding of a set of label maps.

    A pixel's code is its value or, in a color map, the integer 0xRRGGBB. The class of a color is
    the string ``"#rrggbb"``.

    Attributes
    ----------
    dtype : str
        The common data type of the maps.
    n_channels : int
        3 or 4 for color maps, and otherwise 0.
    unlabeled : label, tuple or None
        The value or color of unlabeled pixels.
    """

    dtype: str
    n_channels: int
    unlabeled: Any

    @classmethod
    def from_maps(cls, maps: list[Any], unlabeled: Any) -> LabelFormat:
        n_channels = maps[0].shape[2] if is_color_map(maps[0]) else 0
        if n_channels and isinstance(unlabeled, str) and unlabeled.startswith("#"):
            unlabeled = tuple(bytes.fromhex(unlabeled[1:]))
        if isinstance(unlabeled, list | tuple | np.ndarray):
            unlabeled = tuple(int(value) for value in unlabeled)
            if not n_channels or len(unlabeled) not in (3, 4):
                raise InputError(
                    t"Got {Argument('unlabeled', unlabeled)}, but it must be one label or, for "
                    t"color maps, an (r, g, b) color."
                )
        elif n_channels and unlabeled not in (-1, None):
            unlabeled = (int(unlabeled),) * 3
        dtype = np.result_type(*(labels.dtype for labels in maps))
        return cls(dtype.newbyteorder("=").str, n_channels, unlabeled)

    def get_codes(self, labels: NDArray) -> tuple[NDArray, NDArray]:
        """Return the code of each pixel of an array, and the mask of the labeled pixels."""
        labels = np.asanyarray(labels).reshape(*labels.shape[:2], -1)
        values = np.ma.getdata(labels)
        mask = np.asarray(np.ma.getmask(labels))
        is_labeled = ~mask.all(axis=2) if mask.ndim else np.ones(labels.shape[:2], bool)
        if self.n_channels:
            if values.dtype != np.uint8 and (np.ma.filled(labels, 0)[..., :3] >> 8).any():
                raise ValueError(
                    "A color label map has values outside 0..255. Convert it to 8 bits."
                )
            codes = _pack_colors(values)
            if values.shape[2] == 4:
                is_labeled &= values[..., 3] > 0
            if isinstance(self.unlabeled, tuple) and self.unlabeled[3:] != (0,):
                is_labeled &= codes != _pack_colors(np.array(self.unlabeled))
            return codes, is_labeled
        codes = values[..., 0]
        if codes.dtype.kind == "f":
            is_labeled &= np.isfinite(codes)
        elif codes.dtype.kind in "US":
            is_labeled &= codes != codes.dtype.type()
        if self.unlabeled is not None:
            is_labeled &= codes != self.unlabeled
        return codes, is_labeled

    def iter_codes(self, labels: Any) -> Iterator[tuple[int, NDArray, NDArray]]:
        """Yield the first row index and the result of `get_codes` for each strip of rows."""
        for rows in iter_strips(labels.shape):
            yield rows.start, *self.get_codes(labels[rows])

    def iter_labeled_codes(self, labels: Any) -> Iterator[tuple[int, NDArray, NDArray]]:
        """Yield each strip's flat offset, and the flat indices and codes of its labeled pixels."""
        dtype = np.int32 if self.n_channels else self.dtype
        for top, codes, is_labeled in self.iter_codes(labels):
            codes = codes[is_labeled].astype(dtype, copy=False)
            yield top * is_labeled.shape[1], np.flatnonzero(is_labeled), codes

    def get_classes(self, codes: NDArray) -> NDArray:
        """Return the class of each code."""
        if not self.n_channels:
            return codes
        colors, index = np.unique(codes, return_inverse=True)
        return np.array([f"#{color:06x}" for color in colors], str)[index]

    def map_classes(self, classes: NDArray, table: NDArray, labels: Any) -> NDArray:
        """Map each label ``classes[i]`` to ``table[i]``, and all other pixels to ``table[-1]``.

        `classes` is sorted, and one shorter than `table`.
        """
        result = np.full(labels.shape[:2], table[-1])
        for top, codes, is_labeled in self.iter_codes(labels) if len(classes) else ():
            (run_codes,), lengths = encode_runs([codes.ravel()], is_labeled.ravel())
            values = self.get_classes(run_codes)
            indices = np.searchsorted(classes, values).clip(max=len(classes) - 1)
            indices[classes[indices] != values] = -1
            result[top : top + len(codes)][is_labeled] = table[indices].repeat(lengths)
        return result

    def encode_indices(self, classes: NDArray, indices: NDArray, dtype: Any = None) -> NDArray:
        """Convert class indices to a label map. `dtype`, if given, must represent every label."""
        palette = self.make_palette(classes, has_nodata=bool(indices.max() == NO_CLASS))
        if dtype is not None and not np.array_equal(palette.astype(dtype), palette):
            raise ValueError(
                f"Got out of type {dtype}, which cannot hold the labels {np.unique(palette)}."
            )
        return palette[indices]

    def make_palette(self, classes: NDArray, has_nodata: bool) -> NDArray:
        """Return the label of each class index. With `has_nodata`, `NO_CLASS` maps to unlabeled."""
        if self.n_channels:
            table = np.zeros((NO_CLASS + 1, 4), self.dtype)
            table[: len(classes)] = [[*bytes.fromhex(name[1:]), 255] for name in classes]
            if isinstance(self.unlabeled, tuple):
                table[NO_CLASS] = (*self.unlabeled, 255)[:4]
            return table[:, : self.n_channels]
        dtype, fill_value = np.dtype(self.dtype), classes[0]
        if has_nodata:
            fill_value = -1 if self.unlabeled is None else self.unlabeled
            if dtype.kind in "US" and not isinstance(fill_value, str):
                fill_value = ""
            elif dtype.kind in "if" and fill_value in classes:
                fill_value = int(classes.min()) - 1
            # An unsigned or boolean map must widen to hold -1.
            dtype = np.promote_types(dtype, np.min_scalar_type(fill_value))
        table = np.full(NO_CLASS + 1, fill_value, dtype)
        table[: len(classes)] = classes
        return table
