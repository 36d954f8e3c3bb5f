"""The reader of TIFF, JPEG 2000 and VRT files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..images import Region, iter_strips, mask_missing
from ._colors import convert_color_space, is_lookup_table, is_transparency, unpremultiply_alpha
from ._decoding import LABELS_TAG, apply_orientation, decode_orientation, select_page
from ._sources import GdalSource, Layout
from ._tiff import read_tiff_layouts

# A raster that exceeds one strip is first sampled on a square grid of blocks.
_SAMPLE_GRID_SIZE, _SAMPLE_BLOCK_SIZE = 4, 32
_RGB_ROLES = ("red", "green", "blue")


def read_layouts(
    path: Path, driver: str, page: int | None, all_pages: bool = False
) -> list[Layout]:
    if driver == "GTiff":
        return read_tiff_layouts(path, page, all_pages)
    select_page(page, 1)
    return [Layout([GdalSource(path, driver)])]


class Raster:
    """One image of a file. Alpha and palette are interpreted once, so that all regions agree."""

    def __init__(self, layout: Layout, palette: str, alpha: str):
        self._layout, self._palette_mode = layout, palette
        metadata = [source.metadata for source in layout.sources]
        self.is_read_by_gdal = isinstance(layout.sources[0], GdalSource)
        self.tags, self._stored_size = metadata[0].tags or {}, metadata[0].size
        self.size = self._stored_size[:: -1 if decode_orientation(layout.orientation)[0] else 1]
        roles, names, scales, offsets = (
            [value for item in metadata for value in getattr(item, field)]
            for field in ("roles", "names", "scales", "offsets")
        )
        self._alpha_bands = [
            band
            for band, role in enumerate(roles)
            if role == "alpha" and len(roles) > 1 and self._is_alpha(band, len(roles), alpha)
        ]
        self._data_bands = [band for band in range(len(roles)) if band not in self._alpha_bands]
        self._scales, self._offsets = (
            np.array(values)[self._data_bands, None, None] for values in (scales, offsets)
        )
        self.has_mask = bool(self._alpha_bands) or any(item.has_mask for item in metadata)

        # GDAL synthesizes a palette for bilevel and white-is-zero TIFFs, so use the TIFF's own tag.
        colors = layout.palette if layout.photometric else metadata[0].palette
        is_label_map = LABELS_TAG in self.tags
        is_lut = colors is not None and (layout.is_microscopy or is_lookup_table(colors))
        self.palette = None if is_lut and not is_label_map else colors
        applies_colors = palette == "colors" or (palette == "auto" and not (is_label_map or is_lut))
        self._color_table = None
        if colors is not None and applies_colors:
            self._color_table = self._make_color_table(colors)

        if layout.channel_names and len(layout.channel_names) == len(roles):
            names = layout.channel_names
        self.band_names: tuple[str, ...] | None = None
        if all(names[band] for band in self._data_bands):
            self.band_names = tuple(names[band] for band in self._data_bands)
        elif set(_RGB_ROLES) <= set(roles):
            self.band_names = tuple(
                roles[band] if roles[band] in _RGB_ROLES else str(band + 1)
                for band in self._data_bands
            )

    def _is_alpha(self, band: int, band_count: int, alpha: str) -> bool:
        if alpha != "auto":
            return alpha == "mask"
        # Writers tag only a fourth band by default. It keeps the tag if the bands are reordered.
        is_explicit = self._layout.is_premultiplied or band + 1 == band_count != 4
        return is_explicit or is_transparency(self._iter_blocks(), band)

    def _make_color_table(self, colors: NDArray) -> NDArray:
        """Return the palette as (3, n), or as (1, n) if the image uses only gray entries."""
        is_colored = np.ptp(colors, axis=1) > 0
        uses_color = is_colored.any() and any(
            is_colored.take(block[0], mode="clip").any() for block in self._iter_blocks()
        )
        return colors.T if uses_color else colors.T[:1]

    def _read_samples(self, region: Region) -> tuple[NDArray, NDArray]:
        channels = [source.read_samples(region) for source in self._layout.sources]
        if len(channels) == 1:
            return channels[0]
        samples, missing = map(np.concatenate, zip(*channels, strict=True))
        return samples, missing

    def _iter_blocks(self) -> Iterator[NDArray]:
        """Yield stored samples: a sparse grid of blocks if the image is large, then every strip."""
        strips, side = iter_strips(self._stored_size), _SAMPLE_BLOCK_SIZE
        if len(strips) > 1 and min(self._stored_size) >= side:
            tops, lefts = (
                np.linspace(0, size - side, _SAMPLE_GRID_SIZE + 2, dtype=int)[1:-1].tolist()
                for size in self._stored_size
            )
            blocks = (np.s_[top : top + side, left : left + side] for top in tops for left in lefts)
            yield np.concatenate([self._read_samples(block)[0] for block in blocks], axis=1)
        for rows in strips:
            yield self._read_samples((rows, slice(0, self._stored_size[1])))[0]

    @property
    def orientation_matrix(self) -> NDArray:
        """The matrix that maps an oriented (column, row, 1) to the stored coordinates."""
        transposes, *flips = decode_orientation(self._layout.orientation)
        matrix = np.eye(3)
        for axis, is_flipped, size in zip((1, 0), flips, self.size, strict=True):
            if is_flipped:
                matrix[axis, [axis, 2]] = -1, size
        return matrix[[1, 0, 2]] if transposes else matrix

    def read_region(self, region: Region | None = None) -> NDArray:
        """Return a region of the oriented image, as a masked array if any value is missing."""
        rows, columns = region or (slice(0, size) for size in self.size)
        corners = [[columns.start, columns.stop], [rows.start, rows.stop], [1, 1]]
        x_bounds, y_bounds, _ = np.sort(self.orientation_matrix @ corners).astype(int).tolist()
        samples, missing = self._read_samples((slice(*y_bounds), slice(*x_bounds)))
        if self._alpha_bands:
            alpha, samples = samples[self._alpha_bands].min(axis=0), samples[self._data_bands]
            missing = missing[self._data_bands] | (alpha == 0)
            if self._layout.is_premultiplied:
                samples = unpremultiply_alpha(samples, alpha, self._layout)
        samples = self._convert_samples(samples)
        if len(missing) != len(samples):
            missing = np.logical_and.reduce(missing, keepdims=True)
        if samples.dtype.kind == "f":
            missing = missing | np.isnan(samples)
        # Avoid copying a full-size mask that is all False.
        missing = missing if missing.any() else missing[:1, :1, :1]
        return mask_missing(self._orient_samples(samples), self._orient_samples(missing))

    def _orient_samples(self, samples: NDArray) -> NDArray:
        return apply_orientation(np.moveaxis(samples, 0, 2), self._layout.orientation)

    def _convert_samples(self, samples: NDArray) -> NDArray:
        if self._color_table is not None:
            # The nodata value may lie beyond the end of the palette.
            return self._color_table.take(samples[0], axis=1, mode="clip")
        if (self._scales != 1).any() or self._offsets.any():
            dtype = np.result_type(samples.dtype, np.float32)
            # Nodata values at the limit of the dtype may overflow, but they are masked.
            with np.errstate(over="ignore"):
                samples = (samples * self._scales + self._offsets).astype(dtype)
        return convert_color_space(samples, self._layout, self._palette_mode)
