"""Reading image files into arrays."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ._atomic import StrPath
from ._decoding import AlphaMode, PaletteMode, check_read_options, wrap_decoder_errors
from ._gdal import find_driver
from ._pillow_reader import read_pillow_pages
from ._raster import Raster, read_layouts

IMAGE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".tif", ".tiff", ".gtif", ".gtiff", ".btf"}
    | {".jp2", ".j2k", ".vrt", ".bmp", ".gif", ".webp", ".pbm", ".pgm", ".ppm", ".pnm"}
    | {".svs", ".ndpi", ".qptiff", ".scn", ".bif", ".ptif", ".lsm", ".stk", ".tf2", ".tf8"}
)


def _read_pages(
    path: StrPath, page: int | None, palette: str, alpha: str, all_pages: bool
) -> list[NDArray]:
    check_read_options(page, palette, alpha)
    driver = find_driver(file := Path(path).absolute())
    with wrap_decoder_errors(path):
        if driver is None:
            return read_pillow_pages(file, page, palette, all_pages)
        layouts = read_layouts(file, driver, page, all_pages)
        return [Raster(layout, palette, alpha).read_region() for layout in layouts]


def read_image(
    path: StrPath,
    *,
    page: int | None = None,
    palette: PaletteMode = "auto",
    alpha: AlphaMode = "auto",
) -> NDArray[Any]:
    """Read a PNG, JPEG, TIFF, GeoTIFF, JPEG 2000, VRT, BMP, GIF, WebP or Netpbm file.

    TIFF includes the ImageJ, OME, LSM and whole-slide variants.

    Parameters
    ----------
    path : str or path-like
        A local file. Its content determines the format, except that a VRT must end in ``.vrt``.
    page : int, optional
        The index of a slice, time point or frame, which is read with all its channels. It is
        required for a stack; see also `read_stack`. Channels, pyramid levels, thumbnails, masks and
        a slide's label and macro images are not pages.
    palette : {"auto", "colors", "indices"}, default="auto"
        "indices" returns the stored values, as a label map requires. "colors" returns the image as
        a viewer displays it, with its palette, lookup table or white-is-zero setting applied. "auto"
        applies a palette, unless it is a display lookup table or this package wrote the file as a
        label map, and applies white-is-zero only to a fax-compressed scan. GIF frames after the
        first always give colors.
    alpha : {"auto", "mask", "band"}, default="auto"
        Whether a band of a TIFF, JPEG 2000 or VRT that is tagged as alpha is a transparency mask or
        a data band, such as infrared. Many programs tag any fourth band as alpha, so "auto" treats
        it as a mask only if most of its nonzero values are fully opaque.

    Returns
    -------
    ndarray or masked array of shape (height, width) or (height, width, n_channels)
        The image, with its EXIF orientation applied. It is a masked array if any value is fully
        transparent, NaN, nodata or masked in the file. Nodata and NaN are masked per channel.

    Raises
    ------
    OSError
        If the file cannot be opened.
    ValueError
        If the file is damaged, is not an image, or is a stack and `page` is None.

    Notes
    -----
    The result has the file's dtype, except that a declared scale and offset are applied and complex
    values give their magnitude. Gray levels of 1, 2 or 4 bits are scaled to 0..255, except in a
    GeoTIFF. A palette image whose pixels are all gray has no channel axis. CMYK, YCbCr and Lab are
    converted to RGB. Color profiles and gamma are ignored.

    ``PIL.Image.MAX_IMAGE_PIXELS`` limits the size of the formats that `GeoTIFF` does not open: by
    default Pillow warns above 89 megapixels and raises above 178.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from PIL import Image
    >>> from sktexture.io import read_image
    >>> strokes = Image.new("P", (3, 2))
    >>> strokes.putpalette([0, 0, 0, 255, 0, 0])
    >>> strokes.putpixel((2, 0), 1)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "strokes.png")
    ...     strokes.save(path, transparency=0)
    ...     rgb, labels = read_image(path), read_image(path, palette="indices")
    >>> rgb.shape
    (2, 3, 3)
    >>> print(labels)
    [[-- -- 1]
     [-- -- --]]
    """
    return _read_pages(path, page, palette, alpha, all_pages=False)[0]


def read_stack(
    path: StrPath, *, palette: PaletteMode = "auto", alpha: AlphaMode = "auto"
) -> list[NDArray[Any]]:
    """Read the slices, time points or frames of a file as a batch of images.

    Parameters
    ----------
    path : str or path-like
        A local file. For a multi-file OME-TIFF, the pages of all its files are read.
    palette, alpha : str, default="auto"
        See `read_image`.

    Returns
    -------
    list of arrays of shape (height, width) or (height, width, n_channels)
        The pages in file order, each with all its channels.
    """
    return _read_pages(path, None, palette, alpha, all_pages=True)
