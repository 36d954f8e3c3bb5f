"""Conversion of Pillow images to arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..exceptions import InputError, PythonHint

_GREY_MODES = ("1", "L", "LA", "La")


def is_pillow(value: Any) -> bool:
    return hasattr(value, "getbands") and hasattr(value, "mode")


def mask_missing(pixels: NDArray, missing: NDArray) -> NDArray:
    """Mask `pixels` (H, W, C) if any are `missing`, and drop a channel axis of length 1."""
    if missing.any():
        pixels = np.ma.MaskedArray(pixels, np.broadcast_to(missing, pixels.shape).copy())
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def read_pillow_pixels(image: Any, indices: bool = False) -> tuple[NDArray, NDArray]:
    """Return grey levels, RGB or palette `indices` with shape (H, W, C), and the transparency mask."""
    if image.mode[0] in "IF":
        return np.atleast_3d(np.asarray(image)), np.zeros((1, 1, 1), bool)
    has_alpha = image.has_transparency_data
    mode = ("L" if image.mode in _GREY_MODES else "RGB") + "A" * has_alpha
    pixels = np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))
    missing = np.zeros((1, 1, 1), bool)
    if has_alpha:
        pixels, missing = pixels[..., :-1], pixels[..., -1:] == 0
    if image.mode[0] == "P":
        if indices:
            pixels = np.atleast_3d(np.asarray(image))[..., :1]
        elif ((pixels == pixels[..., :1]) | missing).all():
            pixels = pixels[..., :1]
    return pixels, missing


def convert_pillow_image(image: Any, indices: bool) -> NDArray:
    """Return a single-frame image as an array, masked where it is transparent."""
    if image.format != "MPO" and getattr(image, "n_frames", 1) > 1 and image.tell() == 0:
        raise InputError(
            t"Got a Pillow image of {image.n_frames} frames, which may be slices or channels.",
            PythonHint(
                " Read the file with sktexture.io.read_image or read_stack, or pass "
                "image.copy() for the first frame."
            ),
        )
    if image.mode == "1":  # A bilevel image stays boolean.
        return np.asarray(image)
    return mask_missing(*read_pillow_pixels(image, indices))
