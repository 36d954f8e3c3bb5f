"""Reading the polygons and run-length encoded (RLE) masks of a COCO JSON file."""

import os
import re
import warnings
from collections import defaultdict
from functools import partial
from itertools import takewhile
from operator import eq
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils import import_optional
from ..exceptions import Argument, InputError, InputWarning
from ..images import View
from ._annotations import ClassTable, normalize_name, parse_classes, select_name
from ._decoding import wrap_decoder_errors
from ._shape_checks import Problem, ShapeReport, parse_points

# A mask is an island in a larger one that contains this fraction of it. Outlines are approximate.
_MIN_ISLAND_FRACTION = 0.99


def _parse_runs(counts: Any) -> NDArray:
    """Return the lengths of the alternating runs of 0 and 1 in compressed or plain RLE `counts`.

    pycocotools does not check that the runs cover the mask: for a truncated string, its `decode`
    returns uninitialized memory. So every mask passes through here first.
    """
    if isinstance(counts, list):
        return np.array(counts, np.int64)
    text = counts.decode() if isinstance(counts, bytes) else counts
    if not re.fullmatch(r"(?:[P-o]{0,6}[0-O])+", text):
        raise ValueError("The RLE string is malformed.")
    # A number is a little-endian sequence of 5-bit digits. Bit 5 marks that another digit follows,
    # and bit 4 of the last digit is the sign.
    digits = np.frombuffer(text.encode(), np.uint8).astype(np.int64) - ord("0")
    ends = np.flatnonzero(digits < 32)
    starts = np.append(0, ends[:-1] + 1)
    shifts = 5 * (np.arange(len(digits)) - np.repeat(starts, ends - starts + 1))
    runs = np.add.reduceat((digits & 31) << shifts, starts)
    runs -= (digits[ends] & 16) << shifts[ends] + 1
    # From the fourth on, a number is the difference from the previous run of the same value.
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs


def _encode_annotation(annotation: dict, size: tuple[int, ...], report: ShapeReport) -> dict | None:
    """Return an annotation's segmentation as a valid compressed RLE, or report why it has no pixel."""
    coco_mask = import_optional("pycocotools.mask", "polygons")
    key, segmentation = annotation["id"], annotation.get("segmentation")
    if not segmentation:
        report.add(Problem.NO_GEOMETRY, key)
        return None
    if isinstance(segmentation, list):
        rings = segmentation if isinstance(segmentation[0], list) else [segmentation]
        polygons = [p for p in map(parse_points, rings) if report.check_polygon(key, p, size)]
        if not polygons:
            return None
        rle = coco_mask.merge(coco_mask.frPyObjects([p.ravel().tolist() for p in polygons], *size))
    else:
        try:
            runs, mask_size = _parse_runs(segmentation["counts"]), tuple(segmentation["size"])
            is_valid = mask_size == size and runs.min() >= 0 and runs.sum() == size[0] * size[1]
        except KeyError, TypeError, ValueError:
            is_valid = False
        if not is_valid:
            report.add(Problem.MALFORMED, key)
            return None
        rle = coco_mask.frPyObjects({"size": size, "counts": runs}, *size)
    if not coco_mask.area(rle):
        report.add(Problem.DEGENERATE, key)
        return None
    return rle


def _draw_masks(
    size: tuple[int, ...], masks: list[dict], conflicts: NDArray, class_indices: NDArray
) -> NDArray:
    """Return the class index of each pixel. The last of `class_indices` is the background's.

    Masks are drawn in order. A row (i, j) of `conflicts` makes mask i unlabeled on top of mask j.
    """
    owners = np.full(size[0] * size[1], -1, np.int32)
    is_conflict = np.zeros(len(owners), bool)
    for index, mask in enumerate(masks):
        runs = _parse_runs(mask["counts"])
        # A foreground pixel's flat index is its rank plus the number of background pixels before it.
        pixels = np.repeat(runs[:-1:2].cumsum(), runs[1::2]) + np.arange(runs[1::2].sum())
        is_conflict[pixels] |= np.isin(owners[pixels], conflicts[conflicts[:, 0] == index, 1])
        owners[pixels] = index
    indices = np.where(is_conflict, 0, class_indices[owners])
    return np.ascontiguousarray(indices.reshape(size, order="F"))


def _sort_masks(masks: list[dict], class_indices: NDArray) -> tuple[NDArray, NDArray]:
    """Return the order of decreasing area, and the pairs in that order that overlap in conflict."""
    if not masks:
        return np.zeros(0, int), np.zeros((0, 2), int)
    coco_mask = import_optional("pycocotools.mask", "polygons")
    areas = np.array([coco_mask.area(mask) for mask in masks], np.int64)
    order = np.argsort(-areas, kind="stable")
    masks, areas, classes = [masks[i] for i in order], areas[order], class_indices[order]
    # With the crowd flag, `iou` divides the intersection by the area of the first mask.
    fractions = coco_mask.iou(masks, masks, [1] * len(masks))
    inner, outer = np.nonzero(np.tril(fractions > 0, -1))
    is_island = (fractions[inner, outer] >= _MIN_ISLAND_FRACTION) & (areas[inner] < areas[outer])
    return order, np.column_stack([inner, outer])[~is_island & (classes[inner] != classes[outer])]


def _get_id(item: dict, key: str = "id") -> str:
    """Return an ID as a string. One file may write it as 1, 1.0 and "1"."""
    return str(item.get(key)).removesuffix(".0")


def _split_path(path: Any) -> tuple[str, str, tuple[str, ...]]:
    """Return the case-folded stem, the file name, and the directories from the innermost outward."""
    posix_path = PurePosixPath(normalize_name(path).replace("\\", "/"))
    return posix_path.stem.casefold(), posix_path.name, posix_path.parts[-2::-1]


def _match_entries(entries: list[dict], image_paths: list[Any]) -> dict[int, dict]:
    """Return the entry of `images` for each index of `image_paths` that has one.

    Stems must match. Among those, the longest common suffix of the paths decides.
    """
    if image_paths == [None] and len(entries) == 1:
        return {0: entries[0]}
    if None in image_paths:
        raise InputError(
            t"it describes {len(entries)} images, so {Argument('image')} must be the path of one, such "
            t"as '{entries[0].get('file_name')}'."
        )
    entry_paths = [_split_path(entry.get("file_name")) for entry in entries]
    entry_parents = {directories[:1] for _, _, directories in entry_paths}
    entries_by_stem, candidates = defaultdict(list), []
    for entry_index, (stem, name, directories) in enumerate(entry_paths):
        entries_by_stem[stem].append((entry_index, name, directories))
    for image_index, (stem, name, directories) in enumerate(map(_split_path, image_paths)):
        for entry_index, entry_name, entry_directories in entries_by_stem[stem]:
            depth = sum(takewhile(bool, map(eq, directories, entry_directories, strict=False)))
            # "train/a.png" is not the image "val/a.png" if the file has other entries in "val".
            if not depth and entry_directories and directories and directories[:1] in entry_parents:
                continue
            # The last term prefers "a.png" to "other/a.png" for an image outside "other".
            score = (depth, name == entry_name, depth == len(entry_directories))
            candidates.append((score, image_index, entry_index))
    matches: dict[int, dict] = {}
    winners: dict[tuple[str, int], tuple] = {}
    for score, image_index, entry_index in sorted(candidates, reverse=True):
        keys = ("image", image_index), ("entry", entry_index)
        rivals = [winners[key] for key in keys if key in winners]
        if not rivals:
            matches[image_index] = entries[entry_index]
            winners |= dict.fromkeys(keys, score)
        elif max(rivals) == score:
            raise ValueError(
                f"the file name '{entries[entry_index]['file_name']}' is ambiguous: several images "
                f"or several entries match, including '{image_paths[image_index]}'."
            )
    if not matches:
        raise ValueError(
            f"none of its file names, such as '{entries[0].get('file_name')}', matches an image, such "
            f"as '{image_paths[0]}'."
        )
    return matches


def _get_image_size(entry: dict, size: tuple[int, ...] | None) -> tuple[int, ...]:
    """Return the (height, width) of an entry, after checking it against the image's `size`."""
    name, declared = entry.get("file_name"), (entry.get("height"), entry.get("width"))
    declared_size = tuple(map(int, declared)) if all(declared) else size  # type: ignore[arg-type]
    if declared_size is None:
        raise ValueError(f"its image '{name}' has no 'height' and 'width'.")
    if size not in (None, declared_size):
        raise ValueError(f"it gives '{name}' the shape {declared_size}, but the image has {size}.")
    return declared_size


def read_coco(
    path: str | os.PathLike[str],
    content: dict[str, Any],
    image_paths: list[Any],
    sizes: list[Any],
    field: str | None,
    background: Any,
) -> list[View]:
    """Return a lazy label map for each image. Its path or its (height, width) may be None."""
    report, maps, mask_count = ShapeReport(path, "annotation", "id"), [], 0
    with wrap_decoder_errors(path):
        categories, entries = content.get("categories"), content["images"]
        if not categories or not entries:
            raise ValueError("its 'categories' or 'images' are empty or missing.")
        field = select_name("field", field or "name", {k: None for c in categories for k in c})
        classes = parse_classes([category.get(field) for category in categories], field)
        table = ClassTable.from_classes(classes, background)
        class_indices = {
            _get_id(category): index
            for category, label, index in zip(categories, classes, table.indices, strict=True)
            if label is not None
        }
        for name, items in (("categories", categories), ("images", entries)):
            if len({_get_id(item) for item in items}) < len(items):
                raise ValueError(f"the IDs of its '{name}' are not unique.")
        annotations = defaultdict(list)
        for index, annotation in enumerate(content["annotations"]):
            annotations[_get_id(annotation, "image_id")].append({"id": index} | annotation)

        matches = _match_entries(entries, image_paths)
        for image_index, size in enumerate(sizes):
            entry = matches.get(image_index)
            size = _get_image_size(entry or {}, size)
            keys, masks, indices = [], [], []
            for annotation in annotations.pop(_get_id(entry), []) if entry else ():
                key, category = annotation["id"], _get_id(annotation, "category_id")
                if category not in class_indices:
                    report.add(Problem.NO_CLASS, key)
                elif mask := _encode_annotation(annotation, size, report):
                    keys.append(key)
                    masks.append(mask)
                    indices.append(class_indices[category])
            # Only an image that the file lists is known to be background elsewhere.
            indices.append(table.background_index if entry else 0)
            lookup = np.array(indices, table.indices.dtype)
            order, conflicts = _sort_masks(masks, lookup)
            report.add(Problem.OVERLAP, *((keys[j], keys[i]) for i, j in order[conflicts]))
            masks, lookup = [masks[i] for i in order], lookup[[*order, -1]]
            draw = partial(_draw_masks, size, masks, conflicts, lookup)
            maps.append(table.make_lazy_map(draw, size))
            mask_count += len(masks)
        if not mask_count and (problems := report.format_problems()):
            raise ValueError(f"none of its annotations can be drawn: {problems}.")
    # A single image is a deliberate selection from the file.
    ignored_ids = {_get_id(entry) for entry in entries} if len(sizes) == 1 else set()
    for image_id in sorted(annotations.keys() - ignored_ids):
        report.add(Problem.NO_IMAGE, *(annotation["id"] for annotation in annotations[image_id]))
    report.warn(stacklevel=3)
    if unlisted := [name for index, name in enumerate(image_paths) if index not in matches]:
        message = f"No labels were found in '{path}' for {len(unlisted)} image(s), such as '{unlisted[0]}'."
        warnings.warn(InputWarning(message), stacklevel=3)
    return maps
