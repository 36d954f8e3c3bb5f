"""The reader of PNG, JPEG and the other formats that Pillow decodes."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..images import mask_missing, read_pillow_pixels
from ._colors import is_lookup_table
from ._decoding import LABELS_TAG, ORIENTATION_TAG, apply_orientation, select_page

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "PPM")
_EIGHT_BIT_MODES = ("L", "LA", "RGB", "RGBA")


def read_pillow_pages(path: Path, page: int | None, palette: str, all_pages: bool) -> list[NDArray]:
    """Return the frame `page` of a file, or all its frames."""
    from PIL import Image, UnidentifiedImageError

    try:
        image = Image.open(path, formats=_FORMATS)
    except UnidentifiedImageError:
        formats = ", ".join(("TIFF", "JPEG 2000", "VRT", *_FORMATS))
        raise ValueError(f"it is damaged, or its format is not one of {formats}.") from None
    with image:
        # The additional frames of a camera's JPEG are previews and depth maps.
        page_count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        stores_values = LABELS_TAG in image.info or _has_lookup_table(image)
        as_indices = palette == "indices" or (palette == "auto" and stores_values)
        pages = []
        for index in range(page_count) if all_pages else [select_page(page, page_count)]:
            image.seek(index)
            arrays, orientation = _decode_frame(image, path, as_indices), _read_orientation(image)
            pages.append(mask_missing(*(apply_orientation(a, orientation) for a in arrays)))
    return pages


def read_pillow_legend(path: Path) -> tuple[dict[Any, Any], NDArray | None]:
    """Return a file's text chunks, and its (n, 3) palette unless that is a lookup table."""
    from PIL import Image

    with Image.open(path, formats=_FORMATS) as image:
        tags = {key: str(value) for key, value in image.info.items() if isinstance(value, str)}
        return tags, None if _has_lookup_table(image) else _get_palette(image)


def _get_palette(image: Any) -> NDArray | None:
    colors = image.getpalette() if image.mode[0] == "P" else None
    return np.array(colors, np.uint8).reshape(-1, 3) if colors else None


def _has_lookup_table(image: Any) -> bool:
    # Pillow gives no indices for the later frames of a GIF.
    is_animated_gif = image.format == "GIF" and image.is_animated
    if LABELS_TAG in image.info or is_animated_gif or (palette := _get_palette(image)) is None:
        return False
    # A color quantizer may sort its palette from bright to dark, which resembles an inverted table.
    return is_lookup_table(palette) and palette[0].sum() <= palette[-1].sum()


def _read_orientation(image: Any) -> Any:
    try:
        return image.getexif().get(ORIENTATION_TAG)
    except Exception:  # The pixels are already decoded, so only the EXIF block can be corrupt.
        return None


def _decode_frame(image: Any, path: Path, as_indices: bool) -> tuple[NDArray, NDArray]:
    """Return the current frame as (H, W, C), and a broadcastable mask of its missing values."""
    codec, _, offset, arguments = image.tile[0] if image.tile else ("", None, 0, (0,))
    # Pillow truncates 16-bit color to 8 bits, and ignores the transparent value of 1- to 4-bit gray.
    if image.format == "PNG" and image.mode != "P" and arguments not in _EIGHT_BIT_MODES:
        import imagecodecs

        pixels = np.atleast_3d(imagecodecs.apng_decode(path.read_bytes(), index=image.tell()))
        if pixels.shape[2] in (2, 4):
            return pixels[..., :-1], pixels[..., -1:] == 0
        return pixels, np.zeros((1, 1, 1), bool)
    # Pillow also rescales Netpbm values from the file's maximum to the maximum of the mode.
    max_value = arguments[-1] if codec in ("ppm", "ppm_plain") and image.mode != "1" else 0
    if codec == "ppm" and max_value > 255:
        shape = image.height, image.width, len(image.getbands())
        pixels = np.fromfile(path, ">u2", np.prod(shape), offset=offset)
        return pixels.reshape(shape), np.zeros((1, 1, 1), bool)
    pixels, missing = read_pillow_pixels(image, as_indices)
    if image.mode == "I":
        pixels = np.rint(pixels * ((max_value or 65535) / 65535)).astype(np.uint16)
    elif image.mode == "F":
        missing = np.isnan(pixels)
    elif image.format == "GIF" and ((pixels == pixels[..., :1]) | missing).all():
        pixels = pixels[..., :1]  # Pillow converts the later frames to RGB.
    return pixels, missing
