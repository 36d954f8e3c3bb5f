"""Assembling the pages of a TIFF into images. tifffile parses them, and GDAL decodes most."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from ..images import Region
from ._decoding import ORIENTATION_TAG, select_page
from ._sources import GdalSource, Layout, SourceMetadata, TiffArray, TifffileSource, read_tiles
from ._tiff_damage import check_tiff_integrity, get_codec_name
from ._tiff_pages import SLIDE_FORMATS, find_primary_images, has_format

# Without the GTIFF_RAW prefix, GDAL converts these color spaces to 8-bit RGBA.
_RAW_PHOTOMETRICS = ("SEPARATED", "CIELAB")
_FAX_CODECS = {"CCITTRLE", "CCITTFAX3", "CCITTFAX4"}
_GDAL_CODECS = _FAX_CODECS | {"NONE", "LZW", "OJPEG", "JPEG", "PACKBITS", "ADOBE_DEFLATE"}
_GDAL_CODECS |= {"DEFLATE", "LERC", "LZMA", "ZSTD", "WEBP"}
# tifffile's codes for the sample axis, the channel axis and an unknown axis.
_SAMPLE_AXES = "SCQ"
# tifffile's names of formats whose metadata declares the axes.
_MICROSCOPY_FORMATS = f"imagej ome lsm stk fluoview sis mmstack scanimage scn {SLIDE_FORMATS}"

# The planes of one stack page, one per channel. None is a plane that is missing from the file.
type _Channels = list[Layout | None]


@contextmanager
def _suppress_nodata_warnings() -> Iterator[None]:
    """Suppress tifffile's warning about nodata values such as -3.4e38, which GDAL parses."""

    def is_relevant(record: logging.LogRecord) -> bool:
        return "GDAL_NODATA" not in record.getMessage()

    logger = logging.getLogger("tifffile")
    logger.addFilter(is_relevant)
    try:
        yield
    finally:
        logger.removeFilter(is_relevant)


def _get_photometric(keyframe: Any) -> str | None:
    return getattr(keyframe.tags.valueof("PhotometricInterpretation"), "name", None)


def _get_path(page: Any) -> Path:
    return Path(page.parent.filehandle.path)


def _make_layout(keyframe: Any, source: GdalSource | TifffileSource) -> Layout:
    photometric, palette = _get_photometric(keyframe), None
    if photometric == "PALETTE" and keyframe.colormap is not None:
        # The standard requires 16-bit entries, but some programs write 8-bit entries.
        shift = 8 if keyframe.colormap.max() > 255 else 0
        palette = (keyframe.colormap.T >> shift).astype(np.uint8)
    return Layout(
        [source],
        photometric,
        keyframe.bitspersample if isinstance(keyframe.bitspersample, int) else None,
        is_grayscale=not keyframe.is_geotiff and photometric != "PALETTE",
        is_premultiplied=1 in keyframe.extrasamples,
        is_fax=get_codec_name(keyframe) in _FAX_CODECS and not keyframe.parent.is_shaped,
        is_microscopy=palette is not None and has_format(keyframe.parent, _MICROSCOPY_FORMATS),
        orientation=keyframe.tags.valueof(ORIENTATION_TAG),
        palette=palette,
    )


def _make_tifffile_layout(
    keyframe: Any, read_region: Callable[[Region], NDArray], axes: str, shape: tuple[int, ...]
) -> Layout:
    height, width, count = (shape[axes.index(axis)] if axis in axes else 1 for axis in "YXS")
    extras = ["alpha" if kind else "undefined" for kind in keyframe.extrasamples if count > 1]
    roles = ["undefined"] * (count - len(extras)) + extras
    nodata = keyframe.nodata if "GDAL_NODATA" in keyframe.tags else None
    metadata = SourceMetadata(
        (height, width), roles, [None] * count, [1] * count, [0] * count, nodata is not None
    )
    return _make_layout(
        keyframe, TifffileSource(_get_path(keyframe), read_region, metadata, nodata)
    )


def _list_array_planes(
    array: TiffArray, keyframe: Any, axes: str, shape: tuple[int, ...]
) -> list[Layout]:
    inner = [axes.index(axis) for axis in "YXS" if axis in axes]
    outer = [axis for axis in range(len(axes)) if axis not in inner]
    return [
        _make_tifffile_layout(
            keyframe, partial(array.read_plane, (*outer, *inner), index), axes, shape
        )
        for index in np.ndindex(*(shape[axis] for axis in outer))
    ]


def _make_gdal_source(page: Any, mask: Any = None) -> GdalSource:
    prefix = "GTIFF_RAW:" if _get_photometric(page.keyframe) in _RAW_PHOTOMETRICS else ""
    # GDAL finds sidecars and the mask of the first page only without a GTIFF_DIR prefix.
    if page.offset == page.parent.pages.first.offset:
        return GdalSource(_get_path(page), prefix=prefix)
    prefix += f"GTIFF_DIR:off:{page.offset}:"
    return GdalSource(_get_path(page), prefix=prefix, mask=mask and _make_gdal_source(mask))


def _list_page_planes(page: Any, mask: Any = None) -> list[Layout]:
    keyframe, codec = page.keyframe, get_codec_name(page.keyframe)
    is_flat = keyframe.imagedepth == 1
    has_gdal_codec = codec in _GDAL_CODECS and (codec != "JPEG" or keyframe.bitspersample == 8)
    # LSM and NDPI files have nonstandard strip offsets and byte counts, which tifffile corrects.
    if is_flat and has_gdal_codec and not has_format(page.parent, "lsm ndpi"):
        return [_make_layout(keyframe, _make_gdal_source(page, mask))]
    if is_flat and keyframe.is_tiled:
        read_region = partial(read_tiles, _get_path(page), page.treeindex)
        return [_make_tifffile_layout(keyframe, read_region, keyframe.axes, keyframe.shape)]
    array = TiffArray(_get_path(page), tree_index=page.treeindex)
    return _list_array_planes(array, keyframe, keyframe.axes, keyframe.shape)


def _split_series(series: Any, series_index: int) -> list[_Channels]:
    """Return the channels of each slice or time point of a series."""
    keyframe, axes, shape = series.keyframe, series.axes, series.shape
    outer_count = len(axes) - keyframe.ndim
    has_page_axes = all(
        declared in (_SAMPLE_AXES if stored == "S" else stored)
        for declared, stored in zip(axes[outer_count:], keyframe.axes, strict=False)
    )
    is_contiguous = series.dataoffset is not None
    # Memory-mapping a stack is much faster than opening each page with GDAL.
    is_mapped = is_contiguous and outer_count > 0 and not keyframe.is_geotiff
    is_mapped &= _get_photometric(keyframe) in ("MINISBLACK", "PALETTE", "RGB")
    if has_page_axes:
        axes = axes[:outer_count] + keyframe.axes
    planes: _Channels = []
    if has_page_axes and not (is_mapped or series.is_truncated):
        for page in series:
            planes += [None] if page is None else _list_page_planes(page)
    else:
        array = TiffArray(_get_path(series), series_index, is_contiguous)
        planes += _list_array_planes(array, keyframe, axes, shape)
    outer_axes = [(axis, size) for axis, size in zip(axes, shape, strict=True) if axis not in "YXS"]
    indices = np.arange(len(planes)).reshape([size for _, size in outer_axes])
    # RGB planes are never channels, although tifffile labels their axis "C" by default.
    if "C" in axes and "S" not in axes:
        indices = np.moveaxis(indices, [axis for axis, _ in outer_axes].index("C"), -1)
    else:
        indices = indices[..., None]
    return [[planes[index] for index in row] for row in indices.reshape(-1, indices.shape[-1])]


def _read_channel_names(tiff: Any) -> list[str] | None:
    if not tiff.is_ome:
        return None
    channels = ElementTree.fromstring(tiff.ome_metadata).findall("./{*}Image[1]//{*}Channel")
    names = [channel.get("Name", "") for channel in channels]
    return names if all(names) else None


def _merge_channels(channels: _Channels, names: list[str] | None) -> Layout:
    layouts = [channel for channel in channels if channel]
    if len(layouts) < len(channels):
        raise ValueError("some of the pages that its metadata declares are missing.")
    if len(layouts) == 1:
        return layouts[0]
    return layouts[0]._replace(
        sources=[layout.sources[0] for layout in layouts],
        photometric="MINISBLACK",
        palette=None,
        is_grayscale=False,
        channel_names=names,
    )


def _declares_axes(tiff: Any, pages: list[Any]) -> bool:
    """Return whether the file's metadata reliably describes how its pages form arrays."""
    if tiff.is_imagej and not tiff.series[0].is_truncated:
        # A slice that another program has saved often keeps the description of its stack.
        return len(pages) * pages[0].size >= tiff.series[0].size
    return (
        has_format(tiff, f"shaped {_MICROSCOPY_FORMATS}")
        and not any(page.keyframe.is_mask or page.keyframe.is_subifd for page in pages)
        and all({"Y", "X"} <= set(series.axes) for series in tiff.series)
    )


def _list_stack_pages(tiff: Any) -> tuple[list[_Channels], str]:
    """Return the channels of each full-resolution image, and a hint if the axes are unknown."""
    pages = [page if tiff.is_lsm else page.aspage() for page in tiff.pages]
    # In TIFF/EP files, the first page is a thumbnail and the image is in a SubIFD.
    if pages and pages[0].is_reduced and pages[0].subifds:
        pages += [page.aspage() for page in pages[0].pages]
    check_tiff_integrity(tiff, pages)
    pages = [page for page in pages if not page.keyframe.is_reduced]
    stack: list[_Channels] = []
    hint = ""
    if pages and _declares_axes(tiff, pages):
        keyframes, names = [s.keyframe for s in tiff.series], [s.name for s in tiff.series]
        for index in find_primary_images(tiff, keyframes, names):
            stack += _split_series(series := tiff.series[index], index)
            if "Q" in series.axes:
                hint = (
                    f" The file does not name the axes of its array {series.shape}. If one is a "
                    "channel axis, read the file with tifffile.imread and move that axis last."
                )
    else:
        for index in find_primary_images(tiff, [p.keyframe for p in pages], [""] * len(pages)):
            mask = next((p for p in pages[index + 1 : index + 2] if p.keyframe.is_mask), None)
            stack += [[plane] for plane in _list_page_planes(pages[index], mask)]
    return stack, hint


def read_tiff_layouts(path: Path, page: int | None, all_pages: bool) -> list[Layout]:
    """Return the layout of `page`, or of all pages. Each includes all the page's channels."""
    import tifffile

    with _suppress_nodata_warnings(), tifffile.TiffFile(path) as tiff:
        (stack, hint), names = _list_stack_pages(tiff), _read_channel_names(tiff)
        if not (all_pages and stack):
            # In a multi-file OME-TIFF, `page` counts only the pages with a plane in this file.
            stored_path = Path(tiff.filehandle.path)
            stack = [s for s in stack if any(c and c.sources[0].path == stored_path for c in s)]
            stack = [stack[select_page(page, len(stack), hint)]]
    return [_merge_channels(channels, names) for channels in stack]
