"""Writing label maps and images as PNG and TIFF files."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import inf, prod
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._utils import check_choice
from ..images import as_array_like, convert_pixels, count_channels, iter_strips, take_channels
from ..maps import LabelFormat, convert_object_labels, count_labels, is_label_image
from ._atomic import StrPath, check_output_directory
from ._colors import is_transparency
from ._image_file import get_georeferencing, open_image
from ._legend import Legend, PerClass, find_smallest_dtype
from ._outputs import check_outputs
from ._png_writer import write_png
from ._raster_writer import write_raster

_OUTPUT_SUFFIXES = (".png", ".tif", ".tiff", ".gtif", ".gtiff", ".btf")


def is_png(path: StrPath) -> bool:
    return Path(path).suffix.lower() == ".png"


def check_png_support(path: StrPath, dtype: np.dtype, channel_count: int, like: Any) -> None:
    """Raise ValueError if PNG cannot store this dtype, channel count or georeferencing."""
    if get_georeferencing(like)[0]:
        raise ValueError(f"Cannot write '{path}': PNG cannot store georeferencing. Name it .tif.")
    if dtype not in (np.uint8, np.uint16) or channel_count not in (1, 3, 4):
        raise ValueError(
            f"Cannot write '{path}': PNG stores 1, 3 or 4 channels of integers from 0 to 65535, but "
            f"this image has {channel_count} of {dtype}. Name it .tif."
        )


def write_pixels(path: StrPath, image: Any, like: Any, *, overwrite: bool, **options: Any) -> None:
    """Write encoded values as PNG if `path` ends in .png, and otherwise with `write_raster`."""
    if not is_png(path):
        write_raster(path, image, like=like, overwrite=overwrite, **options)
        return
    check_png_support(path, image.dtype, count_channels(image), like)
    pixels, names = image[:], options.get("band_names")
    # Four unnamed 8-bit channels are an RGBA picture. Others are usually multispectral bands.
    has_fourth_band = pixels.shape[2:] == (4,) and (pixels.dtype != np.uint8 or names)
    if has_fourth_band and not is_transparency([np.moveaxis(np.ma.getdata(pixels), 2, 0)], band=3):
        raise ValueError(
            f"Cannot write '{path}': PNG would store the fourth band as alpha. Name it .tif."
        )
    write_png(path, pixels, options.get("legend"), overwrite=overwrite)


def _read_strips(image: Any) -> Iterator[NDArray]:
    return (np.asanyarray(image[rows]) for rows in iter_strips(image.shape))


def _is_label_map(image: Any, path: StrPath) -> bool:
    if len(image.shape) == 3:
        return False
    if image.dtype.kind == "f":
        fractions = (np.ma.masked_invalid(strip).compressed() % 1 for strip in _read_strips(image))
        return is_png(path) and not any(map(np.any, fractions)) and is_label_image(image)
    return image.dtype.kind not in "iu" or image.dtype.itemsize > 2 or is_label_image(image)


def _encode_labels(
    labels: Any, unlabeled: Any, class_names: PerClass, colors: PerClass
) -> tuple[Any, Legend]:
    """Return the integers to store for a label map, and their legend."""
    if len(labels.shape) == 3:
        raise ValueError(
            f"Got labels of shape {labels.shape}, but class_names and colors require one label per "
            "pixel. Write an RGB label map without them."
        )
    counts = count_labels([labels], unlabeled, max_classes=inf)
    dtype = np.int64 if labels.dtype.kind == "f" else labels.dtype
    classes = np.array(sorted(label for (label,) in counts), dtype)
    is_nodata = isinstance(unlabeled, int | np.integer) and unlabeled >= 0
    nodata = int(unlabeled) if is_nodata and classes.dtype.kind != "U" else None
    legend = Legend.from_classes(
        classes,
        class_names,
        colors,
        has_unlabeled=counts.total() < prod(labels.shape),
        nodata=nodata,
    )
    table = np.array([*map(legend.values.get, classes.tolist()), legend.nodata or 0], legend.dtype)
    label_format = LabelFormat.from_maps([labels], unlabeled)
    return convert_pixels(labels, partial(label_format.map_classes, classes, table)), legend


def _cast_values(dtype: np.dtype, values: NDArray) -> NDArray:
    return np.ma.filled(values.astype(dtype), np.nan) if dtype.kind == "f" else values.astype(dtype)


def _encode_values(image: Any) -> tuple[Any, bool]:
    """Return the image in a dtype that viewers support, and whether it needs a mask band."""
    dtype, has_mask = image.dtype.newbyteorder("="), False
    if dtype.kind == "f":
        dtype = np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    elif dtype.kind in "biu":
        low, high = 0, 0
        for values in _read_strips(image):
            has_mask |= np.ma.is_masked(values)
            values = np.ma.filled(values, 0)
            low, high = min(low, int(values.min())), max(high, int(values.max()))
        if dtype not in (np.uint8, np.uint16, np.int16):
            dtype = find_smallest_dtype(low, high)
    else:
        raise ValueError(f"Got an image of dtype {dtype}, but it must hold real numbers.")
    return convert_pixels(image, partial(_cast_values, dtype)), has_mask


def write_image(
    path: StrPath,
    image: Any,
    *,
    like: Any = None,
    class_names: PerClass = None,
    colors: PerClass = None,
    unlabeled: Any = -1,
    band_names: Sequence[str] | None = None,
    kind: Literal["auto", "labels", "values"] = "auto",
    overwrite: bool = False,
) -> None:
    """Write a label map, an image or a heat map losslessly as a PNG or TIFF file.

    A label map is stored with a color table and its class names. Integer labels keep their values,
    in the smallest dtype that holds them, and string labels are stored as their index in
    `class_names`. Unlabeled pixels are transparent or nodata, with the value 255 unless that is a
    class. `read_labels` restores the labels.

    Parameters
    ----------
    path : str or path-like
        Ends in ``.png`` or ``.tif``. Floats, negative values and georeferencing require TIFF. The
        file appears only when it is complete.
    image : array or lazy image of shape (height, width) or (height, width, n_channels)
        A TIFF is written by windows. Masked values stay masked. A fourth channel is a data band in
        a TIFF, and alpha in a PNG.
    like : path, GeoTIFF, ImageFile or xarray, optional
        An image of the same size whose georeferencing is copied. The default is `image`.
    class_names : list or dict, optional
        The name of each stored value. For string labels, pass the segmenter's ``classes_``, so that
        a class has the same value and color in all files, even if some files lack other classes.
    colors : list or dict, optional
        Colors such as "navy", "#000080" or (0, 0, 128): a list by stored value, or a dict by label.
    unlabeled : label or None, default=-1
        The label of unlabeled pixels. Masked values, NaN and empty strings are always unlabeled.
    band_names : list of str, optional
        The band descriptions of a TIFF. The default is the band names of `image`.
    kind : {"auto", "labels", "values"}, default="auto"
        Whether `image` is a label map, which affects its display but not its values. "auto" treats
        a single channel as labels if it holds strings, booleans or 32- or 64-bit integers, or
        smaller integers with few distinct values or constant regions.
    overwrite : bool, default=False
        Whether an existing file may be replaced. The files of `image` and `like` never are.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sktexture.io import read_labels
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "phases.png")
    ...     write_image(path, np.array([[0, 1, -1]]), class_names=["matrix", "carbide"])
    ...     print(read_labels(path))
    [[0 1 --]]
    """
    if Path(path).suffix.lower() not in _OUTPUT_SUFFIXES:
        raise ValueError(f"Cannot write '{path}': its name must end in .png or .tif.")
    check_choice("kind", kind, ("auto", "labels", "values"))
    image = as_array_like(image)
    if len(image.shape) not in (2, 3) or 0 in image.shape:
        raise ValueError(f"Got shape {image.shape}, but an image is (H, W) or (H, W, C).")
    like = image if like is None else as_array_like(open_image(like))
    if tuple(like.shape[:2]) != tuple(image.shape[:2]):
        raise ValueError(f"The image has shape {image.shape}, but like has {like.shape}.")
    if count_channels(image) > 4 and image.shape[0] == 1 < image.shape[1] and like is image:
        raise ValueError(f"Got shape {image.shape}, which looks like a batch. Pass one image.")
    check_output_directory(path)
    check_outputs([path], [image, like], overwrite=overwrite)
    names = getattr(image, "band_names", None) if band_names is None else list(map(str, band_names))
    if names and len(names) != count_channels(image):
        raise ValueError(f"Got {len(names)} band names for {count_channels(image)} channel(s).")
    if tuple(image.shape[2:]) == (1,):
        image = take_channels(image, [0])
    image = image[:].astype(str) if image.dtype.kind == "S" else convert_object_labels(image)
    has_unlabeled_value = len(image.shape) == 2 and unlabeled not in (-1, None)
    has_label_options = class_names is not None or colors is not None or has_unlabeled_value
    if kind == "labels" or (kind == "auto" and (has_label_options or _is_label_map(image, path))):
        stored, legend = _encode_labels(image, unlabeled, class_names, colors)
        write_pixels(path, stored, like, overwrite=overwrite, legend=legend, band_names=names)
    else:
        stored, has_mask = _encode_values(image)
        write_pixels(path, stored, like, overwrite=overwrite, band_names=names, has_mask=has_mask)
