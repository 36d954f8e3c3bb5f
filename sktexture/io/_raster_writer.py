"""Writing TIFF files by windows, with the georeferencing of another raster."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from math import prod
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ..images import Tiling, count_channels, iter_strips
from ._atomic import StrPath, wrap_write_errors, write_atomically
from ._gdal import open_dataset
from ._image_file import get_georeferencing
from ._legend import Legend
from ._sidecars import METADATA_SUFFIX, list_derived_sidecars
from ._tiff_damage import check_tiff_integrity

_TILE_SIZE = 256
# Each overview halves the image, until its longer side is at most this.
_MAX_OVERVIEW_SIZE = 512
# ImageJ cannot read tiles, so an image without georeferencing is stored in strips up to this size.
_MAX_STRIPPED_PIXELS = 2**26
_VALUES_PER_WRITE = 2**22
# GDAL's default block cache is 5% of the RAM.
_GDAL_OPTIONS = {"GDAL_CACHEMAX": 2**26, "GDAL_TIFF_INTERNAL_MASK": True}


def remove_stale_sidecars(path: StrPath) -> None:
    """Delete the overviews, masks and metadata of the file that `path` has replaced."""
    for name in {Path(path).resolve(), Path(path).absolute()}:
        for sidecar in list_derived_sidecars(name):
            # A sidecar's name may be too long for the file system, which `Path.is_file` tolerates.
            if sidecar.is_file():
                sidecar.unlink(missing_ok=True)
        # ERDAS overviews are named by the stem, which other rasters may share.
        if (erdas := name.with_suffix(".aux")) != name and erdas.is_file():
            with suppress(OSError):
                with open_dataset(erdas, "HFA") as dataset:
                    owner = dataset.tags(ns="HFA").get("HFA_DEPENDENT_FILE")
                if owner == name.name:
                    erdas.unlink()


def _add_category_names(metadata: Path, names: dict[int, str]) -> None:
    """Add the category names that QGIS shows in its legend. Only a sidecar can store them."""
    root = ElementTree.fromstring(metadata.read_bytes() if metadata.exists() else "<PAMDataset/>")
    band = ElementTree.SubElement(root, "PAMRasterBand", band="1")
    categories = ElementTree.SubElement(band, "CategoryNames")
    for value in range(max(names) + 1):
        ElementTree.SubElement(categories, "Category").text = names.get(value, "")
    metadata.write_bytes(ElementTree.tostring(root, "utf-8"))


def _write_blocks(dataset: Any, image: Any, has_mask: bool) -> None:
    """Write block-aligned windows, because a compressed block that is rewritten is stored twice."""
    from rasterio.windows import Window

    size, pixel_count = image.shape[:2], _VALUES_PER_WRITE // dataset.count
    if dataset.profile["tiled"]:
        regions = [
            tile.core for tile in Tiling(int(pixel_count**0.5), 0, _TILE_SIZE).make_tiles(size)
        ]
    else:
        block_size = prod(dataset.block_shapes[0])
        strips = iter_strips(size, block_size * (pixel_count // block_size + 1))
        regions = [(rows, slice(0, size[1])) for rows in strips]
    for region in regions:
        values, window = np.ma.atleast_3d(image[region]), Window.from_slices(*region)
        dataset.write(np.moveaxis(np.ma.getdata(values), 2, 0), window=window)
        if has_mask:
            dataset.write_mask(~np.ma.getmaskarray(values).any(axis=2), window=window)


def _is_complete(path: Path, page_count: int) -> bool:
    """Verify a written file, because GDAL only logs a failure to write the last blocks."""
    import tifffile

    try:
        with tifffile.TiffFile(path) as tiff:
            pages = [page.aspage() for page in tiff.pages]
            check_tiff_integrity(tiff, pages)
            return len(pages) == page_count and all(all(page.databytecounts) for page in pages)
    except Exception:  # Parsing a truncated file raises many exception types.
        return False


@contextmanager
def _open_for_writing(
    output: StrPath, temporary: Path, mode: str, page_count: int, **profile: Any
) -> Iterator[Any]:
    """Open `temporary`, and verify it on exit. GDAL's errors are re-raised to name `output`."""
    message = f"Cannot write '{output}' completely. Is the disk full?"
    try:
        with open_dataset(temporary, "GTiff", mode, **profile) as dataset:
            yield dataset
    except Exception as error:
        # rasterio does not export the base class of GDAL's errors.
        if not type(error).__module__.startswith("rasterio"):
            raise
        reason = str(error.__cause__ or error).replace(temporary.name, Path(output).name)
        raise OSError(f"{message} GDAL reports: {reason}") from error
    if not _is_complete(temporary, page_count):
        raise OSError(message)


def write_raster(
    path: StrPath,
    image: Any,
    *,
    overwrite: bool,
    like: Any = None,
    legend: Legend | None = None,
    band_names: Sequence[str] | None = None,
    has_mask: bool = False,
) -> None:
    """Write an array or lazy image with the georeferencing of `like`. Float nodata is NaN."""
    import rasterio
    from rasterio.enums import Resampling

    (height, width), band_count = image.shape[:2], count_channels(image)
    georeferencing, tags = get_georeferencing(like)
    is_tiled = bool(georeferencing) or height * width > _MAX_STRIPPED_PIXELS
    overview_count = ((max(height, width) - 1) // _MAX_OVERVIEW_SIZE).bit_length() * is_tiled
    palette, is_float = legend.palette if legend else None, image.dtype.kind == "f"
    is_rgb = band_count in (3, 4) and image.dtype in (np.uint8, np.uint16) and not band_names
    profile = georeferencing | {
        "height": height,
        "width": width,
        "count": band_count,
        "dtype": image.dtype,
        "nodata": legend.nodata if legend else np.nan if is_float else None,
        "photometric": "palette" if palette is not None else "rgb" if is_rgb else "minisblack",
        # Every channel is data. GDAL would tag the fourth band of a uint8 image as alpha.
        "alpha": "unspecified",
        "interleave": "pixel" if is_rgb else "band",
        "tiled": is_tiled,
        "compress": "deflate",
        # Higher levels barely reduce the size of float data.
        "zlevel": 1 if is_float else 6,
        "bigtiff": "if_safer",
    }
    with ExitStack() as cleanup, rasterio.Env(**_GDAL_OPTIONS):
        with write_atomically(path, overwrite=overwrite) as temporary:
            sidecar = Path(f"{temporary}{METADATA_SUFFIX}")
            cleanup.callback(sidecar.unlink, missing_ok=True)
            with _open_for_writing(path, temporary, "w", 1 + has_mask, **profile) as dataset:
                dataset.update_tags(**tags, **(legend.tags if legend else {}))
                if palette is not None:
                    dataset.write_colormap(1, dict(enumerate(map(tuple, palette.tolist()))))
                if band_names:
                    dataset.descriptions = tuple(band_names)
                _write_blocks(dataset, image, has_mask)
            # One level at a time, because GDAL can crash on reading blocks that it failed to write.
            resampling = Resampling.nearest if legend else Resampling.average
            for level in range(1, overview_count + 1):
                page_count = (1 + level) * (1 + has_mask)
                with _open_for_writing(path, temporary, "r+", page_count) as dataset:
                    dataset.build_overviews([2**level], resampling)
            if georeferencing and legend and legend.names and palette is not None:
                _add_category_names(sidecar, legend.names)
        # Of concurrent writers, only the one whose file was committed may change the sidecars.
        remove_stale_sidecars(path)
        if sidecar.exists():
            with wrap_write_errors(target := f"{Path(path).resolve()}{METADATA_SUFFIX}"):
                sidecar.replace(target)
