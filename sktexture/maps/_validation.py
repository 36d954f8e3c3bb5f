"""Validation of the label maps that callers pass."""

import os
from typing import Any

import numpy as np

from ..exceptions import ImageIndex, InputError, PythonHint
from ..images import as_array_like, load_pixels
from ._alignment import align_labels
from ._label_maps import is_color_map

# The one-hot test reads this many pixels from the top of a lazy map.
_ONEHOT_PROBE_SIZE = 2**20
# The shapes that may follow (height, width): scalar labels, RGB and RGBA.
_CHANNEL_SHAPES = ((), (1,), (3,), (4,))


def _convert_to_list(maps: Any, image_count: int) -> list[Any]:
    is_array = hasattr(maps, "shape")
    is_scalar = isinstance(maps, str | os.PathLike) or not (is_array or hasattr(maps, "__iter__"))
    if is_scalar or (is_array and len(maps.shape) < 3 and maps.dtype != object):
        description = f"y of shape {tuple(maps.shape)}" if is_array else f"y={maps!r}"
        raise ValueError(
            f"Got {description}, but y needs a label map for each image, as an array. For a single "
            "map, pass [y]; read files with sktexture.io.read_image or read_labels."
        )
    if len(maps := list(maps)) != image_count:
        raise ValueError(
            f"Got {image_count} image(s) and {len(maps)} label map(s); each image needs one."
        )
    return maps


def _check_shapes(maps: list[Any], images: list[Any]) -> list[Any]:
    for index, (image, labels) in enumerate(zip(images, maps, strict=True)):
        name, shape, size = ImageIndex(index), tuple(labels.shape), tuple(image.shape[:2])
        if shape[:2] != size or shape[2:] not in _CHANNEL_SHAPES:
            raise InputError(
                t"Label map {name} has shape {shape}, but image {name} needs a map of shape {size}, "
                t"with 3 or 4 channels if it is a color map."
            )
        if is_color_map(labels) != is_color_map(maps[0]):
            raise InputError(
                t"Only one of label maps {ImageIndex(0)} and {name} is a color map, but all maps "
                t"need the same encoding."
            )
        if is_color_map(labels) and labels.dtype.kind not in "ui":
            raise InputError(
                t"Label map {name} has colors of type {labels.dtype}, but they must be integers 0..255."
            )
    return maps


def check_maps(maps: Any, images: list[Any]) -> list[Any]:
    """Return output arrays or stores as a list, after checking their shapes against `images`."""
    maps = [
        m if hasattr(m, "shape") else np.asarray(m) for m in _convert_to_list(maps, len(images))
    ]
    return _check_shapes(maps, images)


def _find_onehot_axis(labels: Any, size: tuple[int, ...]) -> int | None:
    """Return the class axis of a one-hot map, or None for any other map."""
    shape = tuple(labels.shape)
    if len(shape) != 3 or shape == (*size, 1):
        return None
    if shape[:2] != size:
        return 0 if shape[1:] == size and shape[0] > 1 else None
    if shape[2] not in (3, 4):
        return -1
    in_memory = isinstance(labels := load_pixels(labels), np.ndarray)
    layers = np.asarray(labels if in_memory else labels[: max(_ONEHOT_PROBE_SIZE // shape[1], 1)])
    # Three channels of 0 and 255 are pure red, green and blue. As RGBA they would be transparent.
    if layers.dtype.kind not in "buif" or not (layers.max() == 1 or shape[2] == 4):
        return None
    is_set = layers != 0
    used_count = is_set.any(axis=(0, 1)).sum()
    return -1 if is_set.sum(axis=2).max() == 1 and (used_count > 1 or layers.max() == 1) else None


def convert_object_labels(labels: Any) -> Any:
    """Convert a map of objects or `StringDType` to str or numbers, masked where it is None or NaN."""
    if labels.dtype.kind not in "OT":
        return labels
    values = np.asanyarray(labels[:]).astype(object)
    is_missing = np.ma.getmaskarray(values) | np.equal(values, None) | (values != values)  # type: ignore[call-overload]
    valid_values = np.array(np.asarray(values)[~is_missing].tolist())
    labels = np.ma.array(np.zeros(values.shape, valid_values.dtype), mask=True)
    labels[~is_missing] = valid_values
    return labels


def _read_map(labels: Any, image: Any, name: ImageIndex) -> Any:
    if labels is None:
        raise InputError(
            t"Label map {name} is None. Omit image {name}, or give it a map without labels, such as "
            t"np.full(image.shape[:2], -1)."
        )
    if isinstance(labels, str | os.PathLike):
        raise InputError(
            t"Label map {name} is the path or name '{labels}', but it must be an array. Read a file "
            t"with sktexture.io.read_image or read_labels; for a pure sample of one class, "
            t"pass np.full(image.shape[:2], label)."
        )
    labels = align_labels(as_array_like(labels, indices=True), image, name, name)
    labels = convert_object_labels(labels)
    shape = tuple(labels.shape)
    if len(shape) == 3 and shape == tuple(image.shape) and shape[2:] not in _CHANNEL_SHAPES:
        hint = PythonHint(
            " Pass list(volume) and list(labels). If the last axis of the map is one-hot, pass "
            "labels.argmax(axis=-1)."
        )
        raise InputError(
            t"Image {name} and its label map both have shape {shape}, so they appear to be volumes. "
            t"Volumes are not supported; segment their 2-D slices.{hint}"
        )
    if (axis := _find_onehot_axis(labels, tuple(image.shape[:2]))) is not None:
        hint = PythonHint(f" Pass np.where(y.any(axis={axis}), y.argmax(axis={axis}), -1).")
        raise InputError(
            t"Label map {name} has shape {shape} and appears to be one-hot, but it needs one label "
            t"per pixel, or 3 or 4 channels on the last axis if it is a color map.{hint}"
        )
    return labels


def read_maps(maps: Any, images: list[Any]) -> list[Any]:
    """Return the validated label map of each image, on that image's grid. Lazy maps stay lazy."""
    pairs = enumerate(zip(_convert_to_list(maps, len(images)), images, strict=True))
    return _check_shapes([_read_map(*pair, ImageIndex(index)) for index, pair in pairs], images)
