"""Detection of truncated TIFF files, which the decoders would read without an error."""

from typing import Any

import numpy as np

# A JPEG stream has its end-of-image marker within this many bytes of its end.
_JPEG_END_MARKER, _JPEG_TAIL_SIZE = b"\xff\xd9", 256


def get_codec_name(keyframe: Any) -> str | None:
    return getattr(keyframe.compression, "name", "NONE" if keyframe.compression == 1 else None)


def _is_truncated(page: Any) -> bool:
    """Return whether a strip or tile of `page` is shorter than its pixels require."""
    file, byte_counts, keyframe = page.parent.filehandle, page.databytecounts, page.keyframe
    ends, codec = np.add(page.dataoffsets, byte_counts), get_codec_name(keyframe)
    if ends.max() > file.size:
        return True
    # The tiles of an NDPI page share one JPEG header and one end marker.
    if codec == "JPEG" and keyframe.jpegheader is None:
        tails = zip(ends, np.minimum(byte_counts, _JPEG_TAIL_SIZE).tolist(), strict=True)
        return any(
            size and file.seek(end - size) and _JPEG_END_MARKER not in file.read(size)
            for end, size in tails
        )
    is_uncompressed = codec == "NONE" and not keyframe.is_subsampled and all(byte_counts)
    return is_uncompressed and 8 * sum(byte_counts) < page.size * np.min(keyframe.bitspersample)


def check_tiff_integrity(tiff: Any, pages: list[Any]) -> None:
    """Raise ValueError if the chain of pages, or the data of one of `pages`, is truncated."""
    file = tiff.filehandle
    file.seek(tiff.pages.next_page_offset)
    is_terminated = file.read(tiff.tiff.offsetsize) == bytes(tiff.tiff.offsetsize)
    # ImageJ may store a stack as one page followed by the other planes. If that file is truncated,
    # tifffile reports a single image.
    is_single_page = tiff.is_imagej and len(pages) == 1 and not tiff.series[0].is_truncated
    lacks_planes = (
        is_single_page
        and tiff.imagej_metadata.get("images", 1) > pages[0].samplesperpixel
        and pages[0].offset < pages[0].dataoffsets[0] < file.size - sum(pages[0].databytecounts) - 1
    )
    if not is_terminated or lacks_planes or any(map(_is_truncated, pages)):
        raise ValueError("it is truncated or damaged.")
