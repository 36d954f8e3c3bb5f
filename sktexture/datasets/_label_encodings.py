"""Converting label files with different encodings to a common one."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..images import count_channels, iter_strips, take_channels
from ..io import ImageFile

# Nonzero values below this are class numbers, not gray levels.
_MIN_GRAY_LEVEL = 16


def _read_strips(labels: Any) -> Iterator[NDArray]:
    return (np.ma.filled(labels[rows], 0) for rows in iter_strips(labels.shape))


def _has_gray_levels(labels: Any) -> bool:
    """Return whether a one-channel file may contain gray colors instead of class numbers."""
    has_numbers = (((s > 0) & (s < _MIN_GRAY_LEVEL)).any() for s in _read_strips(labels))
    return labels.dtype == np.uint8 and not any(has_numbers)


def _is_gray(labels: Any) -> bool:
    if count_channels(labels) != 3:
        return count_channels(labels) == 1
    return all((strip == strip[..., :1]).all() for strip in _read_strips(labels))


def _find_used_colors(labels: Any, palette: NDArray) -> set[tuple[int, ...]]:
    """Return the palette entries (index, red, green, blue) that occur in a map."""
    strips = (np.ma.compressed(labels[rows]) for rows in iter_strips(labels.shape))
    used = {index for strip in strips for index in np.flatnonzero(np.bincount(strip)).tolist()}
    return {(index, *palette[index].tolist()) for index in used if index < len(palette)}


def _should_use_colors(files: dict[Path, ImageFile], palettes: dict[Path, NDArray]) -> bool:
    """Return whether colors, not palette indices, identify the classes across the files.

    Editors and optimizers renumber the palette of each file, and save some files without one.
    """
    unpaletted = [labels for path, labels in files.items() if path not in palettes]
    if not unpaletted and len({palette.tobytes() for palette in palettes.values()}) == 1:
        return False
    used = set().union(
        *(_find_used_colors(files[path], colors) for path, colors in palettes.items())
    )
    if len({row[0] for row in used}) < len(used) or len({row[1:] for row in used}) < len(used):
        return True
    is_gray = all(len(set(row[1:])) == 1 for row in used)
    return bool(unpaletted) and (is_gray or not all(map(_is_gray, unpaletted)))


def _get_encoding(labels: Any) -> str:
    if count_channels(labels) > 1:
        return "colors"
    return "names" if labels.dtype.kind == "U" else "numbers"


def unify_label_encodings(maps: dict[Path, Any]) -> dict[Path, Any]:
    """Return lazy maps in which a class has the same label in every file."""
    files = {path: labels for path, labels in maps.items() if isinstance(labels, ImageFile)}
    legends = {path: file.read_legend() for path, file in files.items()}
    palettes = {path: colors for path, (_, colors) in legends.items() if colors is not None}
    if palettes and _should_use_colors(files, palettes):
        files |= {
            path: ImageFile(path, page=files[path].page, palette="colors") for path in palettes
        }
    maps = maps | files
    has_colors = not all(map(_is_gray, maps.values()))
    for path, labels in files.items():
        if count_channels(labels) == 3 and not has_colors:
            maps[path] = take_channels(labels, [0])
        elif count_channels(labels) == 1 and has_colors and _has_gray_levels(labels):
            maps[path] = take_channels(labels, [0, 0, 0])
    examples = {_get_encoding(labels): path for path, labels in maps.items()}
    if len(examples) > 1:
        description = " and ".join(
            f"'{path}' contains {encoding}" for encoding, path in examples.items()
        )
        raise ValueError(f"The label files must all have the same encoding, but {description}.")
    return maps
