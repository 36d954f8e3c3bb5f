"""The bank of contourlet subbands."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy.fft import next_fast_len

from .._utils import check_choice, register_storable, round_up, subtract_offset
from ..filters import (
    check_levels,
    contourlet,
    get_side_multiple,
    get_wedge_angles,
    get_wedge_lattices,
    split_directions,
    split_octave,
)
from ._band import Band, crop_padding, wrap_origin
from ._base import BaseBank

# At depth 0 a scale has three wavelet bands: the angle of each, and its step and first pixel.
_WAVELET_ANGLES = (90.0, 0.0, 45.0)
_WAVELET_LATTICES = [((2, 2), first) for first in ((-1, 0), (0, -1), (-1, -1))]
_MAX_RADIUS = 1024


@register_storable
class ContourletBank(BaseBank):
    """Contourlet subbands: a pyramid of octaves, each split into wedges of direction.

    The image is mirrored at its borders, so any size works and nothing wraps around.

    Parameters
    ----------
    levels : sequence of int, default=(5,)
        For each scale, coarsest first, a depth ``n`` up to 7 that gives ``2**n`` directions. Wedges
        are uniform in slope, so their angles are not evenly spaced. A lowpass band comes first.
    subsampled : bool, default=False
        True is the original, decimated transform. It is faster, but a small window has few
        coefficients: about 20 in 25 x 25 pixels at depth 5. With False, bands have the image's size.

    Attributes
    ----------
    bands_ : list of Band
    radius_ : int
        About 0.1% of a directional filter's energy lies beyond it.
    n_channels_in_ : int

    Examples
    --------
    >>> import numpy as np
    >>> bank = ContourletBank(levels=(2,)).fit([np.zeros((29, 29))])
    >>> [band.name for band in bank.bands_[:3]]
    ['lowpass', 'contourlet_scale1_26.6deg', 'contourlet_scale1_153.4deg']
    """

    def __init__(self, *, levels: Sequence[int] = (5,), subsampled: bool = False):
        self.levels = levels
        self.subsampled = subsampled

    def _iter_layout(self) -> Iterator[tuple[Band, tuple[int, ...]]]:
        """Yield each band, and the pixel on which its first coefficient is centred."""
        levels = check_levels(self.levels)
        coarsest = (2 ** len(levels) if self.subsampled else 1,) * 2
        yield Band("lowpass", step=coarsest, lowpass=True), (0, 0)
        for octave, depth in zip(reversed(range(len(levels))), levels, strict=True):
            scale = 2**octave
            angles: list[float | None] = [*get_wedge_angles(depth)] if depth else [None]
            if not self.subsampled:
                half = len(angles) // 2
                angles = angles[:half][::-1] + angles[half:]
                yield from ((Band("contourlet", scale, angle), (0, 0)) for angle in angles)
                continue
            lattices = get_wedge_lattices(depth) if depth else _WAVELET_LATTICES
            wedges = zip(angles if depth else _WAVELET_ANGLES, lattices, strict=True)
            for angle, ((row_step, column_step), (row, column)) in wedges:
                step, first = (row_step * scale, column_step * scale), (row * scale, column * scale)
                yield Band("contourlet", scale, angle, step, wrap_origin(first, step)), first

    def describe_bands(self) -> list[Band]:
        check_choice("subsampled", self.subsampled, (True, False))
        return [band for band, _ in self._iter_layout()]

    def support_radius(self) -> int:
        radius = max(
            2**octave * (12 + 3 * 2**depth // 2) for octave, depth in enumerate(self.levels[::-1])
        )
        remedy = "Use fewer levels, or fewer directions at the coarse ones."
        return self._check_radius(radius, _MAX_RADIUS, remedy)

    def filter(self, image: NDArray) -> Iterator[NDArray]:
        detail, offset = subtract_offset(image)
        decompose = self._filter_subsampled if self.subsampled else self._filter_nonsubsampled
        bands = decompose(detail)
        yield next(bands) / (2 ** len(self.levels) if self.subsampled else 1) + offset
        yield from bands

    def _filter_nonsubsampled(self, low: NDArray) -> Iterator[NDArray]:
        octaves = []
        for octave in range(len(self.levels)):
            low, *high = split_octave(low, octave)
            octaves.append(high.pop())
        yield low
        margin = self.radius_
        interior = slice(margin, margin + low.shape[0]), slice(margin, margin + low.shape[1])
        padding = [
            (margin, next_fast_len(n + 2 * margin, real=True) - n - margin) for n in low.shape
        ]
        for depth in self.levels:
            yield from split_directions(
                np.pad(octaves.pop(), padding, "symmetric"), depth, interior
            )

    def _filter_subsampled(self, image: NDArray) -> Iterator[NDArray]:
        # The periodic transform is seamless only on a square, so split the image into squares.
        multiple = get_side_multiple(self.levels)
        margin, axis = round_up(self.radius_, multiple), int(image.shape[1] > image.shape[0])
        length, width = image.shape[axis], image.shape[1 - axis]
        n_squares = max(1, length // max(width, 4 * margin))
        side = round_up(max(width, -(-length // n_squares)), multiple)
        padding = [(margin, margin + round_up(n, side) - n) for n in image.shape]
        padded = np.pad(image, padding, "symmetric")
        layout, by_square = list(self._iter_layout()), []
        for start in range(0, length, side):
            square = padded.take(np.arange(start, start + side + 2 * margin), axis)
            coefficients = contourlet(square, self.levels)
            arrays = chain([coefficients.lowpass], *coefficients.details)
            shape = (width, min(side, length - start))[:: 1 if axis else -1]
            pairs = zip(arrays, layout, strict=True)
            by_square.append([crop_padding(x, *position, margin, shape) for x, position in pairs])
        return (np.concatenate(chunks, axis) for chunks in zip(*by_square, strict=True))
