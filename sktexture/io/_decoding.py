"""Options, errors, page selection and orientation, shared by the readers of all formats."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..exceptions import Argument, InputError, PythonHint, StructuredMessage
from ._atomic import StrPath

PaletteMode = Literal["auto", "colors", "indices"]
AlphaMode = Literal["auto", "mask", "band"]

ORIENTATION_TAG = 274
# The metadata key that marks a file as a label map. Its value is `Legend.label_type`.
LABELS_TAG = "LABEL_MAP"


def check_read_options(page: Any, palette: Any, alpha: Any) -> None:
    if palette not in ("auto", "colors", "indices"):
        raise ValueError(f"palette must be 'auto', 'colors' or 'indices', got {palette!r}.")
    if alpha not in ("auto", "mask", "band"):
        raise ValueError(f"alpha must be 'auto', 'mask' or 'band', got {alpha!r}.")
    if page is not None and not isinstance(page, Integral):
        raise TypeError(f"page must be an integer or None, got {page!r}.")


@contextmanager
def wrap_decoder_errors(path: StrPath) -> Iterator[None]:
    """Re-raise any decoder exception as an `InputError` that names `path`."""
    try:
        yield
    except ImportError, MemoryError:
        raise
    except Exception as error:  # Decoders raise many exception types on corrupt data.
        # rasterio keeps GDAL's message in the cause.
        reason = error if isinstance(error, StructuredMessage) else error.__cause__ or error
        raise InputError(t"Cannot read '{os.fspath(path)}': {reason}") from error


def select_page(page: int | None, page_count: int, hint: str = "") -> int:
    """Validate `page` and return it, or 0 if it is None and the file has a single page."""
    if page_count == 0:
        raise InputError("it contains no full-resolution image.")
    last = page_count - 1
    if page is None and page_count > 1:
        raise InputError(
            t"it is a stack of {page_count} pages. Choose one with {Argument('page', 0)} to "
            t"{Argument('page', last)}.",
            PythonHint(f" Use read_stack to read all pages as a batch.{hint}"),
        )
    if page is not None and not 0 <= page <= last:
        raise InputError(t"got {Argument('page', int(page))}, but its pages are 0 to {last}.")
    return int(page or 0)


def decode_orientation(orientation: Any) -> tuple[bool, bool, bool]:
    """Return whether an EXIF orientation transposes, then flips the rows, then the columns."""
    return orientation in (5, 6, 7, 8), orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)


def apply_orientation(array: NDArray, orientation: Any) -> NDArray:
    """Apply an EXIF orientation. The result is writable, C-contiguous and in native byte order."""
    transposes, flips_rows, flips_columns = decode_orientation(orientation)
    array = array.swapaxes(0, 1) if transposes else array
    array = array[:: -1 if flips_rows else 1, :: -1 if flips_columns else 1]
    return np.require(array, array.dtype.newbyteorder("="), ["C", "W", "E"])
