"""How `JointFeatures` groups a bank's bands by scale, and splits an image into tiles."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..banks import Band, BankContract
from ..filters import MIN_SIGMA, blur_planes, get_kernel_radius
from ..images import Tiling

# The maps of each channel's difference from the mean channel, at each scale.
COLOUR_MAPS = ("tint", "tint_detail", "tint_detail_size")
# The approximate number of float32 values in a tile's maps: 130 MB.
_VALUES_PER_TILE = 2**25
# The memory of one channel's planes and their copies, in float32 values per pixel.
_VALUES_PER_CHANNEL = 8


@dataclass(frozen=True)
class ScaleBlock:
    """The bands of one scale, which are resampled to a common lattice with this `step`.

    Attributes
    ----------
    bank_indices : ndarray
        The index of each band in the bank.
    bands : list of Band
        The bands without their scale. The remaining attributes are indices into this list.
    joint : ndarray
        The bands that enter the covariance matrix: all but the `components`.
    linear : ndarray
        The bands in the image's units, which enter as log magnitudes.
    components : ndarray
        The signed components of orientation: unitless bands with an angle.
    contrasts : ndarray
        The log-contrast bands, as indices into `joint`.
    """

    scale: float
    step: int
    bank_indices: NDArray
    bands: list[Band]
    joint: NDArray
    linear: NDArray
    components: NDArray
    contrasts: NDArray

    def blur_planes(self, planes: NDArray, octaves: int = 0) -> NDArray:
        """Blur `planes` to `octaves` above the block's scale, and flatten each on its lattice."""
        sigma = max(self.scale, MIN_SIGMA) * 2**octaves
        return blur_planes(planes, sigma, self.step).reshape(len(planes), -1)


@lru_cache(maxsize=16)  # The folds of a search have equal bands.
def split_by_scale(bands: tuple[Band, ...]) -> list[ScaleBlock]:
    """Group the bands other than lowpass by scale, finest first. There is at least one block."""
    scales = np.array([0 if band.lowpass else band.scale or 1 for band in bands], float)
    blocks = []
    for scale in sorted(set(scales.tolist()) - {0}) or [1.0]:
        indices = np.flatnonzero(scales == scale)
        members = [replace(bands[i], scale=None) for i in indices]
        is_component = np.array([b.unitless and b.angle is not None for b in members], bool)
        is_linear = np.array([not band.unitless for band in members], bool)
        is_contrast = np.array([b.unitless and b.category == "contrast" for b in members], bool)
        step = min((min(band.step) for band in members), default=1)
        groups = map(
            np.flatnonzero, (~is_component, is_linear, is_component, is_contrast[~is_component])
        )
        blocks.append(ScaleBlock(scale, step, indices, members, *groups))
    return blocks


def compute_blur_radius(bands: list[Band]) -> int:
    """Return the support radius of the brightness and colour maps, including resampling."""
    coarsest = max((band.scale or 1 for band in bands if not band.lowpass), default=1)
    return get_kernel_radius(2 * max(coarsest, MIN_SIGMA)) + max(max(band.step) for band in bands)


class JointLayout(NamedTuple):
    """The blocks of a bank's bands, and a tiling whose maps fit in memory."""

    blocks: list[ScaleBlock]
    tiling: Tiling
    # The largest number of pixels that is processed without tiles.
    max_pixels: int


@lru_cache(maxsize=16)
def make_layout(bank: BankContract) -> JointLayout:
    """Return the layout for a step's private copy of its bank, which is cached by identity."""
    blocks, n_channels = split_by_scale(tuple(bank.bands_)), bank.n_channels_in_
    n_added_maps = 1 + len(COLOUR_MAPS) * n_channels
    n_values = sum((len(block.bands) + n_added_maps) / block.step**2 for block in blocks)
    halo = max(bank.radius_, compute_blur_radius(bank.bands_))
    side = max(int((_VALUES_PER_TILE / (n_values + _VALUES_PER_CHANNEL * n_channels)) ** 0.5), halo)
    return JointLayout(blocks, Tiling(side, halo, bank.alignment), side**2)
