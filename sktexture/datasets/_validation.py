"""Input validation shared by the loaders and generators."""

from functools import partial
from math import prod
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_scalar

from ..images import convert_pixels, count_channels


def _repeat_channels(channel_shape: tuple[int, ...], gray: NDArray) -> NDArray:
    return gray.repeat(prod(channel_shape), axis=1).reshape(gray.shape[:2] + channel_shape)


def unify_channels(images: list[Any], names: list[str]) -> list[Any]:
    """Broadcast gray images to RGB if both occur. Reject other mixtures of channels or dtypes."""
    channel_counts = list(map(count_channels, images))
    max_index = int(np.argmax(channel_counts))
    for image, name, count in zip(images, names, channel_counts, strict=True):
        # The scale factor is unknown: a 16-bit file may contain 12-bit values.
        if image.dtype.name != images[0].dtype.name:
            raise ValueError(
                f"The images must have the same data type, but {names[0]} is {images[0].dtype} and "
                f"{name} is {image.dtype}. Convert them to one type and range of values."
            )
        if count != channel_counts[max_index] and (count, channel_counts[max_index]) != (1, 3):
            raise ValueError(
                f"The images must have the same channels, but {names[max_index]} has "
                f"{channel_counts[max_index]} and {name} has {count}. Only gray and RGB can be mixed."
            )
    channel_shape = images[max_index].shape[2:]
    return [
        image
        if image.shape[2:] == channel_shape
        else convert_pixels(image, partial(_repeat_channels, channel_shape))
        for image in images
    ]


def check_size(
    size: Any, name: str, *, min_side: int = 1, max_side: int | None = None
) -> tuple[int, int]:
    sides = (size, size) if np.ndim(size) == 0 else tuple(size)
    if len(sides) != 2:
        raise ValueError(f"{name} must be an integer or a pair (height, width), got {size!r}.")
    for side in sides:
        check_scalar(side, name, Integral, min_val=min_side, max_val=max_side)
    return int(sides[0]), int(sides[1])
