"""Readers of the stored samples of a raster, before any interpretation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..images import Region
from ._gdal import open_dataset


class SourceMetadata(NamedTuple):
    """The (height, width) of a source, and its metadata. The lists have one item per band."""

    size: tuple[int, int]
    roles: list[str]
    names: list[str | None]
    scales: list[float]
    offsets: list[float]
    has_mask: bool
    palette: NDArray | None = None
    tags: dict[str, str] | None = None


@dataclass(frozen=True)
class GdalSource:
    """A file, or the TIFF page that the driver `prefix` selects, decoded by GDAL."""

    path: Path
    driver: str = "GTiff"
    prefix: str = ""
    mask: GdalSource | None = None

    def _open_dataset(self) -> Any:
        # Reopening for each read is safe in threads and processes, and frees GDAL's block cache.
        return open_dataset(self.path, self.driver, prefix=self.prefix)

    @property
    def metadata(self) -> SourceMetadata:
        with self._open_dataset() as dataset:
            roles, palette = [role.name for role in dataset.colorinterp], None
            if roles[0] == "palette":
                palette = np.array(list(dataset.colormap(1).values()), np.uint8)[:, :3]
            has_mask = any(flags[0].name != "all_valid" for flags in dataset.mask_flag_enums)
            return SourceMetadata(
                dataset.shape,
                roles,
                list(dataset.descriptions),
                list(dataset.scales),
                list(dataset.offsets),
                has_mask or self.mask is not None,
                palette,
                dataset.tags(),
            )

    def read_samples(self, region: Region) -> tuple[NDArray, NDArray]:
        """Return (C, H, W) samples, and where they are nodata or masked. Alpha is not applied."""
        from rasterio.enums import MaskFlags

        window = tuple((axis.start, axis.stop) for axis in region)
        with self._open_dataset() as dataset:
            if len(set(dataset.dtypes)) == 1:
                samples = dataset.read(window=window)
            else:
                samples = np.stack([dataset.read(band, window=window) for band in dataset.indexes])
            missing = np.zeros(samples.shape, bool)
            bands = zip(dataset.mask_flag_enums, dataset.nodatavals, strict=True)
            for index, (flags, nodata) in enumerate(bands):
                if not {MaskFlags.all_valid, MaskFlags.alpha} & set(flags):
                    missing[index] = dataset.read_masks(index + 1, window=window) == 0
                # GDAL ignores the nodata value of a band that also has a mask.
                if nodata is not None and MaskFlags.nodata not in flags:
                    missing[index] |= samples[index] == nodata
        if self.mask:
            missing |= self.mask.read_samples(region)[0] == 0
        return samples, missing


@dataclass(frozen=True)
class TifffileSource:
    """A TIFF plane that tifffile decodes, because GDAL does not support its codec or its axes."""

    path: Path
    read_region: Callable[[Region], NDArray]
    metadata: SourceMetadata
    nodata: float | None

    def read_samples(self, region: Region) -> tuple[NDArray, NDArray]:
        """Return (C, H, W) samples, and where they are nodata."""
        values = np.atleast_3d(self.read_region(region))
        dtype = np.uint8 if values.dtype == bool else values.dtype.newbyteorder("=")
        samples = np.array(np.moveaxis(values, 2, 0), dtype)
        missing = np.zeros(samples.shape, bool) if self.nodata is None else samples == self.nodata
        return samples, missing


def _get_page(tiff: Any, tree_index: tuple[int, ...]) -> Any:
    for index in tree_index:
        tiff = tiff.pages[index]
    return tiff


@dataclass(frozen=True)
class TiffArray:
    """A series or a page of a TIFF, memory-mapped or decoded on first use."""

    path: Path
    series_index: int = 0
    is_contiguous: bool = False
    tree_index: tuple[int, ...] | None = None

    @cached_property
    def _values(self) -> NDArray:
        import tifffile

        if self.is_contiguous:
            return tifffile.memmap(self.path, series=self.series_index, mode="r")
        # `tifffile.imread` would expand "*" and "?" in the path.
        with tifffile.TiffFile(self.path) as tiff:
            if self.tree_index:
                return _get_page(tiff, self.tree_index).asarray()
            return tiff.series[self.series_index].asarray()

    def read_plane(self, axes: tuple[int, ...], index: tuple[int, ...], region: Region) -> NDArray:
        """Return a region of plane `index`, after `axes` has moved Y, X and the samples last."""
        return self._values.transpose(axes)[index][region]


def read_tiles(path: Path, tree_index: tuple[int, ...], region: Region) -> NDArray:
    """Return an (H, W, C) region of a tiled page, decoding only the tiles that it overlaps."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        page, (rows, columns) = _get_page(tiff, tree_index), region
        plane_count, _, _, width, sample_count = page.shaped
        tile_height, tile_width = page.tilelength, page.tilewidth
        grid = np.arange(len(page.dataoffsets)).reshape(plane_count, -1, ceil(width / tile_width))
        grid = grid[
            :,
            rows.start // tile_height : ceil(rows.stop / tile_height),
            columns.start // tile_width : ceil(columns.stop / tile_width),
        ]
        shape = grid.shape[1] * tile_height, grid.shape[2] * tile_width, plane_count * sample_count
        mosaic = np.full(shape, page.nodata, page.dtype)
        tables = {"jpegtables": page.jpegtables, "jpegheader": page.jpegheader}
        for (plane, row, column), index in np.ndenumerate(grid):
            if byte_count := page.databytecounts[index]:
                tiff.filehandle.seek(page.dataoffsets[index])
                (tile,) = page.decode(tiff.filehandle.read(byte_count), int(index), **tables)[0]
                target = mosaic[row * tile_height :, column * tile_width :, plane:]
                target[tuple(map(slice, tile.shape))] = tile
    mosaic = mosaic[rows.start % tile_height :, columns.start % tile_width :]
    return mosaic[: rows.stop - rows.start, : columns.stop - columns.start]


class Layout(NamedTuple):
    """The sources of the channels of one image, and the TIFF tags that describe them."""

    sources: list[GdalSource | TifffileSource]
    # tifffile's name of the PhotometricInterpretation, or None if the file is not a TIFF.
    photometric: str | None = None
    bit_depth: int | None = None
    # Whether samples of under 8 bits are gray levels, to be scaled to 0..255.
    is_grayscale: bool = False
    is_premultiplied: bool = False
    is_fax: bool = False
    # Whether the format uses a palette only as a display lookup table.
    is_microscopy: bool = False
    orientation: Any = None
    palette: NDArray | None = None
    channel_names: list[str] | None = None
