"""Validation of a batch of images."""

from collections.abc import Iterable
from math import log
from typing import Any

import numpy as np
from sklearn.utils import Tags

from ..exceptions import ImageIndex, InputError, PythonHint
from ._bands import as_grey, find_band_order, is_grey
from ._pillow import convert_pillow_image, is_pillow
from ._views import count_channels, get_geometry, take_channels
from ._xarray import is_xarray, split_xarray, view_xarray

MIN_SIDE = 8
_BATCH_FORMS = "an array (n, H, W) or (n, H, W, C), or a list of arrays (H, W) or (H, W, C)"
_SINGLE_IMAGE_HINT = PythonHint(" If X is a single image, pass [X].")
# A last axis of at most this length is always a channel axis.
_MAX_UNAMBIGUOUS_CHANNELS = 4


def as_array_like(image: Any, *, indices: bool = False) -> Any:
    """Convert `image` to an array or a sliceable store with channels last, without loading a store.

    A palette image yields its colours, or its palette indices if `indices` is true.
    """
    if isinstance(image, np.ndarray):
        return image
    if is_xarray(image):
        return view_xarray(image)
    if is_pillow(image):
        return convert_pillow_image(image, indices)
    if indices and hasattr(image, "with_indices"):
        return image.with_indices()
    is_sliceable = hasattr(image, "shape") and hasattr(image, "__getitem__")
    has_dtype = isinstance(getattr(image, "dtype", None), np.dtype)
    return image if is_sliceable and has_dtype else np.asarray(image)


def _may_be_single_image(shape: tuple[int, ...]) -> bool:
    """Return whether a 3-D `shape` is more plausible as (H, W, C) than as (n, H, W)."""
    n, height, width = shape
    is_narrow = height >= 3 * width and n >= 2 * width
    is_square = n == height and max(height, width) >= 2 * min(height, width)
    return width > 0 and (width <= _MAX_UNAMBIGUOUS_CHANNELS or is_narrow or is_square)


def _may_be_channels_first(image: Any) -> bool:
    """Return whether an image with undeclared axes is more plausible as (C, H, W) than (H, W, C)."""
    if count_channels(image) <= _MAX_UNAMBIGUOUS_CHANNELS or hasattr(image, "band_names"):
        return False
    first, second, last = image.shape
    last_axes_are_squarer = abs(log(second / last)) < abs(log(first / second))
    return last_axes_are_squarer and (first < last or second == last)


def _split_batch(X: Any) -> Iterable[Any]:
    X = split_xarray(X) if is_xarray(X) else X
    if hasattr(X, "shape") and getattr(X, "dtype", None) != np.dtype(object):
        shape = tuple(X.shape)
        if len(shape) not in (3, 4) or hasattr(X, "band_names"):
            raise InputError(
                t"Got X of shape {shape}, but X must be a batch of images: {_BATCH_FORMS}.",
                _SINGLE_IMAGE_HINT,
            )
        if len(shape) == 3 and _may_be_single_image(shape):
            raise InputError(
                t"Got X of shape {shape}, which may be a single image with {shape[2]} channels.",
                PythonHint(
                    f" If so, pass [X]; if it is a batch of {shape[0]} grey images, pass list(X)."
                ),
            )
        return (X[index] for index in range(shape[0]))
    if isinstance(X, str | bytes) or not isinstance(X, Iterable):
        raise TypeError(
            f"Got X of type {type(X).__name__}, but X must be a batch of images: {_BATCH_FORMS}."
        )
    return X


def check_image_shape(image: Any, index: int, min_side: int = MIN_SIDE) -> None:
    """Raise unless `image` has spatial axes of at least `min_side`, and at most one other axis."""
    shape, geometry = tuple(image.shape), get_geometry(image)
    has_valid_axes = 2 <= len(shape) <= geometry.ndim + 1 and 0 not in shape
    if not has_valid_axes or min(geometry.shape) < min_side:
        volume_note = " Volumes are not supported." if len(shape) > 3 else ""
        raise InputError(
            t"Image {ImageIndex(index)} has shape {shape}, but it needs shape (H, W) or (H, W, C), "
            t"channels last, with H and W at least {min_side}.{volume_note}{_SINGLE_IMAGE_HINT}"
        )


def match_band_names(images: list[Any]) -> list[Any]:
    """Reorder the named bands of each image to match the first image that names its bands."""
    names = [getattr(image, "band_names", None) for image in images]
    expected_names = next(filter(None, names), None)
    orders = [find_band_order(image_names, expected_names) for image_names in names]
    return [
        take_channels(i, order) if order else i for i, order in zip(images, orders, strict=True)
    ]


def _unify_channels(images: list[Any]) -> list[Any]:
    """Match band names, and reduce a mix of grey and grey-as-RGB images to one channel."""
    images = match_band_names(images)
    counts = [count_channels(image) for image in images]
    if len(set(counts)) == 1:
        return images
    if 1 in counts and all(map(is_grey, images)):
        return [as_grey(image) for image in images]
    index = next(index for index, count in enumerate(counts) if count != counts[0])
    raise InputError(
        t"Image {ImageIndex(index)} has shape {tuple(images[index].shape)} and image "
        t"{ImageIndex(0)} has {tuple(images[0].shape)}, but all need the same number of channels."
    )


def check_images(X: Any) -> list[Any]:
    """Validate the shapes and dtypes of a batch, and return its images without copying them."""
    images = [as_array_like(image) for image in _split_batch(X)]
    if not images:
        raise ValueError(f"Got an empty batch, but X needs at least one image: {_BATCH_FORMS}.")
    for index, image in enumerate(images):
        if image.dtype.kind not in "buif":
            raise InputError(
                t"Image {ImageIndex(index)} has type {image.dtype}, but images need real numbers.",
                PythonHint(
                    " Read files with sktexture.io.read_image, and take the magnitude of complex data."
                ),
            )
        check_image_shape(image, index)
        if _may_be_channels_first(image):
            raise InputError(
                t"Image {ImageIndex(index)} has shape {tuple(image.shape)}, so its first axis may "
                t"hold bands or the slices of a volume. Images need their channels last, and volumes "
                t"are not supported.",
                PythonHint(
                    " For bands, pass np.moveaxis(image, 0, -1); for a stack, pass it as the batch X "
                    "itself. If the shape is correct, declare its axes with "
                    "xarray.DataArray(image, dims=('y', 'x', 'band'))."
                ),
            )
    return _unify_channels(images)


def set_image_tags(tags: Tags) -> Tags:
    """Declare in `tags` that an estimator takes images, which may contain NaN."""
    tags.input_tags.two_d_array = False
    tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
    if tags.transformer_tags:
        tags.transformer_tags.preserves_dtype = []
    return tags
