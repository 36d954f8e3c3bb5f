"""Matching the channels of two images: by band name, and between grey and RGB."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..exceptions import InputError, PythonHint
from ._image import sample_values
from ._views import count_channels, take_channels

# File formats assign these names, or numbers, by default, so they conflict with no other names.
_DEFAULT_NAMES = {"red", "green", "blue"}
# The largest difference between the channels of a grey pixel after lossy compression, relative to
# the image's range.
_GREY_TOLERANCE = 0.01
# The fraction of a grey image that may be coloured annotation, such as a scale bar.
_MAX_COLOURED_FRACTION = 0.02


def is_grey(image: Any) -> bool:
    """Return whether `image` has one channel, or is a grey image stored as RGB or opaque RGBA."""
    if count_channels(image) not in (3, 4):
        return count_channels(image) == 1
    values = sample_values(image)
    values = values[~np.isnan(values).any(axis=1)]
    if len(values) == 0:
        return True
    rgb, alpha = values[:, :3], values[:, 3:]
    is_coloured = np.ptp(rgb, axis=1) > _GREY_TOLERANCE * np.ptp(rgb)
    is_opaque = np.isin(alpha, (1, 255, 65535)).all()
    return bool(is_coloured.mean() <= _MAX_COLOURED_FRACTION and is_opaque)


def as_grey(image: Any) -> Any:
    """Reduce a grey image to its green channel, which lossy formats preserve best."""
    return image if count_channels(image) == 1 else take_channels(image, [1])


def find_band_order(
    names: Sequence[str] | None, expected_names: Sequence[str] | None
) -> list[int] | None:
    """Return the index in `names` of each expected band, or None to match bands by position."""
    if not names or not expected_names or list(names) == list(expected_names):
        return None
    actual, expected = ([name.casefold() for name in group] for group in (names, expected_names))
    if len(set(actual)) < len(actual) or len(set(expected)) < len(expected):
        return None
    is_default = any(
        all(name.isdigit() or name in _DEFAULT_NAMES for name in group)
        for group in (actual, expected)
    )
    if set(expected) <= set(actual) and (len(expected) == len(actual) or not is_default):
        return [actual.index(name) for name in expected]
    # The description of a single band is often the title of its scene.
    if is_default or len(expected) == 1:
        return None
    hint = PythonHint(" To match bands by position, pass a plain array.")
    raise InputError(
        t"Got an image with the bands {list(names)}, but the first training image has the bands "
        t"{list(expected_names)}. Rename them.{hint}"
    )
