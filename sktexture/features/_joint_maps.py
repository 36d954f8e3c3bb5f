"""The stack of maps of each scale that `JointFeatures` describes: bands, brightness and colour."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._utils import estimate_median
from ..banks import InvariantBank, Responses, resample_band
from ..images import RESOLUTION, Tile, fill_gaps, impute_and_average
from ._joint_cleaning import Cleaner
from ._joint_layout import COLOUR_MAPS, JointLayout, ScaleBlock
from ._joint_tuning import JointTuning

# The relative rounding errors of float32 and float64 below which an image counts as constant.
_SINGLE_NOISE, _DOUBLE_NOISE = 2.0**-22, 2.0**-40


class Normalisation(NamedTuple):
    """The brightness and tint maps hold ``(value - offset) / unit``."""

    unit: float
    # Of the grey plane, and then of each tint.
    offsets: NDArray
    # The noise floor, in the image's units.
    resolution: float


class MapStack(NamedTuple):
    """Rows of float32, each of which starts with a flattened map of this `shape`."""

    rows: NDArray
    shape: tuple[int, ...]
    has_gaps: bool

    @property
    def planes(self) -> NDArray:
        return self.rows[:, : prod(self.shape)].reshape(-1, *self.shape)


class ImageMaps:
    """Computes the maps of one image, tile by tile and with a common normalisation.

    Attributes
    ----------
    tiles : list of Tile
        Several only if `may_split` and the image is large.
    normalisation : Normalisation
    frame_fraction : float
        The fraction of the pixels that `cleaner` cropped as a frame.
    n_spikes : int
        The number of spikes that `cleaner` replaced.
    """

    def __init__(
        self,
        responses: Responses,
        layout: JointLayout,
        tuning: JointTuning,
        cleaner: Cleaner | None,
        has_colour: bool,
        may_split: bool,
    ):
        self.responses, self.blocks = responses, layout.blocks
        self.tuning, self.cleaner = tuning, cleaner
        image = self.image = responses.image
        if cleaner:
            self.image = cleaner.crop_frame(image, responses.bank.alignment)
        self.n_tints = image.n_channels if has_colour and image.n_channels > 1 else 0
        geometry = self.image.geometry
        self.frame_fraction, self.n_spikes = 1 - geometry.n_pixels / prod(image.shape), 0
        self.tiles = [Tile(geometry.region, geometry.region)]
        if may_split and geometry.n_pixels > layout.max_pixels:
            self.tiles = layout.tiling.make_tiles(geometry.shape)
        self.is_tiled = len(self.tiles) > 1
        self._untiled_planes: tuple[NDArray, list[NDArray]] | None = None
        self.normalisation = self._estimate_normalisation()

    def _read_planes(self, tile: Tile) -> tuple[NDArray, list[NDArray], int]:
        """Return a tile's grey plane, that plane and the tints with gaps filled, and its spike count."""
        crop = self.image.crop(tile.outer)
        channels = [crop.plane(channel) for channel in range(crop.n_channels)]
        n_spikes = self.cleaner.clean_channels(channels, crop) if self.cleaner else 0
        channels, grey = impute_and_average(channels)
        tints = (plane - grey for plane in channels[: self.n_tints])
        return grey, list(map(fill_gaps, (grey, *tints))), n_spikes

    def _estimate_normalisation(self) -> Normalisation:
        offsets, count, total, squares = None, 0, 0.0, 0.0
        for tile in self.tiles:
            grey, filled, n_spikes = self._read_planes(tile)
            self.n_spikes += n_spikes
            if not self.is_tiled:
                self._untiled_planes = grey, filled
            elif np.isnan(grey).all():
                continue
            offsets = np.array([estimate_median(p) for p in filled]) if offsets is None else offsets
            core = (filled[0][tile.inner] - offsets[0]).ravel()
            count, total, squares = count + len(core), total + core.sum(), squares + core @ core
        offsets = np.zeros(1 + self.n_tints) if offsets is None else offsets
        std = max(squares / max(count, 1) - (total / max(count, 1)) ** 2, 0) ** 0.5
        level, training_range = abs(offsets[0]), self.responses.bank.range_in_
        (small, large), resolution = sorted((level, training_range)), RESOLUTION * training_range
        self.is_constant = std <= max(_SINGLE_NOISE * small, _DOUBLE_NOISE * large)
        if self.is_constant:
            return Normalisation(
                level if level > _DOUBLE_NOISE * large else 1.0, offsets, resolution
            )
        return Normalisation(
            std, offsets, min(resolution, self.tuning.max_relative_resolution * std)
        )

    def iter_stacks(self, tile: Tile) -> Iterator[MapStack]:
        """Yield, for each block, its bands, the brightness and the colour maps. Gaps are NaN."""
        grey, filled = self._untiled_planes or self._read_planes(tile)[:2]
        (unit, offsets, _), gaps, bank = self.normalisation, np.isnan(grey), self.responses.bank
        normalised = np.empty((len(filled), *grey.shape), np.float32)
        for plane, offset, out in zip(filled, offsets, normalised, strict=True):
            np.multiply(plane - offset, 1 / unit, out=out)
        detail, tints = normalised[0], normalised[1:]
        if self.is_constant:
            detail[:], grey = 0, np.where(gaps, np.nan, offsets[0])
        # InvariantBank has a faster path, which would bypass a subclass's `filter`.
        bands = [] if type(bank) is InvariantBank else list(self.responses.filter(grey))
        n_colour_maps, has_gaps = len(COLOUR_MAPS) * len(tints), bool(gaps.any())

        def make_stack(block: ScaleBlock) -> MapStack:
            block_gaps, n_bands = gaps[:: block.step, :: block.step], len(block.bands)
            if type(bank) is InvariantBank:
                rows = bank._compute_scale_maps(
                    detail, unit, block.scale, block.step, n_colour_maps
                )
            else:
                rows = np.empty((n_bands + 1 + n_colour_maps, block_gaps.size), np.float32)
                for row, (band, values) in enumerate(bands[index] for index in block.bank_indices):
                    rows[row] = resample_band(values, band, grey.shape, block.step).ravel()
                rows[n_bands] = block.blur_planes(detail[None])
            added = rows[n_bands:, : block_gaps.size]
            if len(tints):  # The `COLOUR_MAPS` of each channel in turn.
                added[1::3] = blurred = block.blur_planes(tints)
                added[2::3] = difference = blurred - block.blur_planes(tints, octaves=1)
                added[3::3] = abs(difference)
            if has_gaps:
                added[0, block_gaps.ravel()] = np.nan
            return MapStack(rows, block_gaps.shape, has_gaps)

        # No reference to a stack is kept, so that the next one can reuse its memory.
        return map(make_stack, self.blocks)
