"""The bands themselves as the features of each pixel."""

from dataclasses import replace
from itertools import groupby
from math import lcm, prod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from .._compile import compile_kernel
from .._utils import check_number, limit_threads, register_storable, round_up
from ..banks import Band, Responses
from ..images import interpolate_points
from ..metadata import FeatureInfo
from ._local import LocalFeatures

# Larger tiles spend less on their halo, and take more memory.
_VALUES_PER_TILE = 2**26
_MAX_TILE_SIZE = 1280
# Output rows are written in chunks that fit in the L2 cache, and transposed in blocks that fit in L1.
_ROWS_PER_CHUNK, _ROWS_PER_BLOCK = 1024, 32


@compile_kernel
def _gather_columns(
    stack: NDArray, pixels: NDArray, out: NDArray, rows: NDArray, first: int
) -> None:
    """Set ``out[rows, first : first + len(stack)] = stack[:, pixels].T``."""
    for start in range(0, len(rows), _ROWS_PER_BLOCK):
        for band in range(len(stack)):
            for k in range(start, min(start + _ROWS_PER_BLOCK, len(rows))):
                out[rows[k], first + band] = stack[band, pixels[k]]


def _interleave_stacks(stacks: list[NDArray]) -> NDArray:
    """Concatenate stacks of shape (n_bands, *shape) into one array of shape (*shape, n_bands)."""
    shape, first = stacks[0].shape[1:], 0
    pixels = np.arange(prod(shape))
    if not len(pixels):
        raise ValueError(
            f"Got a band of shape {shape}: the image is smaller than the band's origin."
        )
    out = np.empty((len(pixels), sum(map(len, stacks))), np.float32)
    for stack in stacks:
        _gather_columns(stack.reshape(len(stack), -1), pixels, out, pixels, first)
        first += len(stack)
    return out.reshape(*shape, -1)


def _is_dense(band: Band) -> bool:
    return max(band.step) == 1 and not any(band.origin)


@register_storable
class PixelFeatures(LocalFeatures):
    """Describe each pixel by the value of every band there, with no window.

    Subsampled bands are interpolated linearly, and are constant beyond their first and last entries.
    This suits a bank whose bands are already features, such as `ScaleSpaceBank`.

    Parameters
    ----------
    stride : int, default=2
        A segmenter classifies every `stride`-th pixel and interpolates the scores. 1 classifies
        every pixel, at four times the cost.
    n_jobs : int, optional
        The number of tiles to process in parallel.
    memory : str, optional
        A directory in which each tile's bands are cached.

    Attributes
    ----------
    stride_ : int
    radius_ : int
        The largest distance in pixels at which the image affects a pixel's features. Twice this is
        a safe `gap` for `SpatialBlockKFold`.

    Examples
    --------
    >>> from sktexture import ScaleSpaceBank
    >>> bands = ScaleSpaceBank().fit_transform([np.eye(32)])
    >>> len(PixelFeatures().fit_transform(bands))
    1024
    """

    def __init__(self, *, stride: int = 2, n_jobs: int | None = None, memory: Any = None):
        self.stride = stride
        self.n_jobs = n_jobs
        self.memory = memory

    def fit(self, X: Any, y: Any = None) -> Self:
        """Name the features. Nothing is learned from the pixels.

        Parameters
        ----------
        X : Pixels, batch of images, or Subbands of either
        y : ignored

        Returns
        -------
        self
        """
        self.stride_ = check_number("stride", self.stride, 1, 64, integer=True)
        bank = self._fit_input(X, y).bank
        if coded := [band for band in bank.bands_ if band.n_codes]:
            raise ValueError(
                f"The band {coded[0].name} holds codes, which PixelFeatures cannot interpolate. Use "
                "SlidingWindowFeatures."
            )
        self._set_columns(self._describe_output())
        self.radius_ = bank.halo + self.stride_ - 1
        self.alignment_ = lcm(bank.alignment, self.stride_)
        side = int(self.stride_ * (_VALUES_PER_TILE / len(self.feature_names_)) ** 0.5)
        self.tile_size_ = round_up(
            max(min(side, _MAX_TILE_SIZE), 2 * self.radius_), self.alignment_
        )
        return self

    def _describe_output(self) -> list[FeatureInfo]:
        return [band.describe(channel) for band, channel in self.bank_.list_outputs()]

    @limit_threads()
    def _measure_tile(self, responses: Responses) -> list[NDArray]:
        """Return dense stacks as they are, and subsampled ones interleaved for interpolation."""
        maps: list[NDArray] = []
        stacks = replace(responses, marks_gaps=False).iter_stacks()
        for _, group in groupby(stacks, lambda stack: stack.bands[0].lattice):
            bands, arrays = zip(*group, strict=True)
            arrays = [np.ascontiguousarray(array, np.float32) for array in arrays]
            maps += arrays if _is_dense(bands[0][0]) else [_interleave_stacks(arrays)]
        return maps

    def _write_rows(
        self, maps: list[NDArray], out: NDArray, rows: NDArray, *coordinates: NDArray
    ) -> None:
        bands = self.bank_.bands_
        for chunk in gen_batches(len(rows), _ROWS_PER_CHUNK):
            points, pixels, first = [axis[chunk] for axis in coordinates], None, 0
            for values in maps:
                band = bands[first % len(bands)]
                if _is_dense(band):
                    pixels = (
                        np.ravel_multi_index(points, values.shape[1:]) if pixels is None else pixels
                    )
                    _gather_columns(
                        values.reshape(len(values), -1), pixels, out, rows[chunk], first
                    )
                    first += len(values)
                else:
                    axes = zip(points, band.origin, strict=True)
                    shifted = [
                        np.maximum(axis - origin, 0) if origin else axis for axis, origin in axes
                    ]
                    interpolate_points(values, band.step, shifted, rows[chunk], out, first)
                    first += values.shape[-1]
