"""Writing PNG files."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ._atomic import StrPath, write_atomically
from ._legend import Legend
from ._raster_writer import remove_stale_sidecars


def _save_label_png(path: Path, values: NDArray, legend: Legend) -> None:
    from PIL import Image, PngImagePlugin

    image, chunks = Image.fromarray(values), PngImagePlugin.PngInfo()
    # PNG has no 16-bit palettes.
    if values.dtype == np.uint8:
        image.putpalette(np.asarray(legend.palette).tobytes())
    for key, value in legend.tags.items():
        chunks.add_text(key, value)
    options = {} if legend.nodata is None else {"transparency": legend.nodata}
    image.save(path, "PNG", pnginfo=chunks, **options)


def write_png(path: StrPath, pixels: NDArray, legend: Legend | None, *, overwrite: bool) -> None:
    """Write a uint8 or uint16 array. Masked pixels become transparent."""
    import imagecodecs

    values = np.ma.getdata(pixels)
    if np.ma.is_masked(pixels):
        is_valid = ~np.atleast_3d(np.ma.getmaskarray(pixels)).any(axis=2)
        values, opaque = np.atleast_3d(values), values.dtype.type(np.iinfo(values.dtype).max)
        alpha = values[..., 3] if values.shape[2] == 4 else opaque
        values = np.dstack([values[..., :3], alpha * is_valid])
    with write_atomically(path, overwrite=overwrite) as temporary:
        if legend:
            _save_label_png(temporary, values, legend)
        else:
            temporary.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(values)))
    remove_stale_sidecars(path)
