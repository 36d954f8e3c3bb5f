"""Telling the full-resolution images of a TIFF from pyramid levels and auxiliary images."""

from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

# tifffile's names of the whole-slide formats that contain one scanned region.
SLIDE_FORMATS = "svs ndpi qpi bif philips avs huron mikroscan motic trestle indica"
# Bio-Formats gives these names to the auxiliary images of a slide that it converts to OME-TIFF.
_AUXILIARY_NAMES = {"label", "macro", "thumbnail", "overview"}
# A page without the reduced-resolution flag is a pyramid level or thumbnail of another page if it
# has the same aspect ratio, is smaller by this factor, and correlates with it this strongly.
_MIN_DOWNSAMPLING, _MIN_CORRELATION = 1.5, 0.8
# A page with more pixels is not decoded for that test: the geometry alone decides.
_MAX_COMPARED_PIXELS = 2**24


def has_format(tiff: Any, formats: str) -> bool:
    """Return whether a TiffFile has one of the space-separated `formats`."""
    return any(getattr(tiff, f"is_{name}") for name in formats.split())


def _count_pixels(page: Any) -> int:
    return page.imagelength * page.imagewidth


def _read_intensity(page: Any) -> NDArray:
    return page.asarray(squeeze=False).mean(axis=(0, 1, 4), dtype=np.float32)


def _is_downsampled(page: Any, original: Any) -> bool:
    from PIL import Image

    height, width = page.imagelength, page.imagewidth
    full_height, full_width = original.imagelength, original.imagewidth
    has_same_aspect = abs(height * full_width - width * full_height) <= max(full_height, full_width)
    if not has_same_aspect or _MIN_DOWNSAMPLING * width > full_width:
        return False
    if _count_pixels(original) > _MAX_COMPARED_PIXELS:
        return True
    reduced, full = _read_intensity(page), _read_intensity(original)
    step = round(full_width / width)
    # Writers either average or subsample.
    averaged = np.asarray(Image.fromarray(full).resize((width, height), Image.Resampling.BOX))
    for expected in (averaged, full[::step, ::step][:height, :width]):
        if expected.shape == reduced.shape:
            is_valid = np.isfinite(expected) & np.isfinite(reduced)
            pair = np.array([expected[is_valid], reduced[is_valid]])
            is_varying = is_valid.any() and np.ptp(pair, axis=1).all()
            if is_varying and np.corrcoef(pair)[0, 1] >= _MIN_CORRELATION:
                return True
    return False


def _list_scn_macro_pages(tiff: Any) -> set[int]:
    """Return the page indices of the Leica SCN images whose view covers the entire slide."""
    return {
        int(dimension.attrib["ifd"])
        for collection in ElementTree.fromstring(tiff.scn_metadata).iterfind("{*}collection")
        for image in collection.iterfind("{*}image")
        for view in image.iterfind("{*}view")
        if all(view.get(size) == collection.get(size) for size in ("sizeX", "sizeY"))
        for dimension in image.iterfind(".//{*}dimension")
    }


def find_primary_images(tiff: Any, pages: list[Any], names: list[str]) -> list[int]:
    """Return the indices of the `pages` that are not levels, thumbnails, masks or slide labels.

    `names` has the series name of each page, or an empty string.
    """
    macro_pages = _list_scn_macro_pages(tiff) if tiff.is_scn else set()
    candidates = [i for i, page in enumerate(pages) if not (page.is_reduced or page.is_mask)]
    candidates = [i for i in candidates if pages[i].index not in macro_pages] or candidates
    if len(candidates) < 2:
        return candidates
    largest = max((pages[index] for index in candidates), key=_count_pixels)
    # `TiffFile.is_svs` is False for a slide that is stored in strips.
    is_slide = has_format(tiff, SLIDE_FORMATS) or tiff.pages.first.is_svs
    primary: list[int] = []
    for index in candidates:
        page, originals = pages[index], [largest, *(pages[i] for i in primary[-1:])]
        is_auxiliary = _count_pixels(page) < _count_pixels(largest) and (
            is_slide
            or names[index].lower().removesuffix(" image") in _AUXILIARY_NAMES
            or any(_is_downsampled(page, original) for original in originals)
        )
        if not is_auxiliary:
            primary.append(index)
    return primary
