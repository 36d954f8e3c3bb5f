"""The bank of separable wavelet subbands."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pywt
from numpy.typing import NDArray

from .._utils import check_choice, check_number, register_storable, round_up, subtract_offset
from ._band import Band, crop_padding, wrap_origin
from ._base import BaseBank

_MAX_RADIUS = 2048


@cache
def _compute_centres(wavelet: str, level: int) -> tuple[int, int]:
    """Return the energy centroid, in pixels, of coefficient 0 of the lowpass and highpass bands."""
    n = 4 * pywt.Wavelet(wavelet).dec_len * 2**level
    responses = pywt.swt(np.arange(n) == n // 2, wavelet, level)[0]
    low, high = (n // 2 - np.average(np.arange(n), weights=r**2) for r in responses)
    return int(np.floor(low + 0.499)), int(np.floor(high + 0.499))


@register_storable
class WaveletBank(BaseBank):
    """Separable wavelet subbands, from PyWavelets.

    The image is mirrored at its borders, so any size works. The lowpass band comes first. Then
    each scale, coarsest first, has bands at 90 and 0 degrees, and one that mixes both diagonals.

    Parameters
    ----------
    wavelet : str, default="db4"
        A name from ``pywt.wavelist(kind="discrete")``.
    n_levels : int, default=3
        The number of scales, at most 8.
    subsampled : bool, default=False
        True is the decimated transform and False the stationary one.

    Attributes
    ----------
    bands_ : list of Band
    radius_ : int
    n_channels_in_ : int

    Examples
    --------
    >>> import numpy as np
    >>> subbands = WaveletBank(n_levels=1, subsampled=True).fit_transform([np.zeros((20, 30))])
    >>> subbands[0]["ch0_diagonal_scale1"].shape
    (10, 15)
    """

    def __init__(self, *, wavelet: str = "db4", n_levels: int = 3, subsampled: bool = False):
        self.wavelet = wavelet
        self.n_levels = n_levels
        self.subsampled = subsampled

    def _iter_layout(self) -> Iterator[tuple[Band, tuple[int, int]]]:
        """Yield each band, and the pixel on which its first coefficient is centred."""
        for level in range(self.n_levels, 0, -1):
            low, high = _compute_centres(self.wavelet, level)
            step, scale = (2**level if self.subsampled else 1,) * 2, 2 ** (level - 1)
            if level == self.n_levels:
                origin = wrap_origin((low, low), step)
                yield Band("lowpass", step=step, origin=origin, lowpass=True), (low, low)
            for kind, angle, first in (
                ("wavelet", 90.0, (high, low)),
                ("wavelet", 0.0, (low, high)),
                ("diagonal", None, (high, high)),
            ):
                yield Band(kind, scale, angle, step, wrap_origin(first, step)), first

    def describe_bands(self) -> list[Band]:
        if not isinstance(self.wavelet, str) or self.wavelet not in pywt.wavelist(kind="discrete"):
            raise ValueError(
                f"Got wavelet={self.wavelet!r}, but it must be a name from "
                "pywt.wavelist(kind='discrete'), such as 'db4' or 'haar'."
            )
        check_number("n_levels", self.n_levels, 1, 8, integer=True)
        check_choice("subsampled", self.subsampled, (True, False))
        remedy = "Use fewer levels or a shorter wavelet."
        self._check_radius(self.support_radius(), _MAX_RADIUS, remedy)
        return [band for band, _ in self._iter_layout()]

    def support_radius(self) -> int:
        return (pywt.Wavelet(self.wavelet).dec_len - 1) * (2**self.n_levels - 1)

    def filter(self, image: NDArray) -> Iterator[NDArray]:
        detail, offset = subtract_offset(image)
        multiple = 2**self.n_levels
        margin = round_up(self.radius_, multiple)
        padded = np.pad(
            detail, [(margin, margin + -n % multiple) for n in image.shape], "symmetric"
        )
        if self.subsampled:
            low, *scales = pywt.wavedec2(padded, self.wavelet, "periodization", self.n_levels)
        else:
            low, *scales = pywt.swt2(padded, self.wavelet, self.n_levels, trim_approx=True)
        arrays = [low / multiple + offset, *(band for scale in scales for band in scale)]
        for values, position in zip(arrays, self._iter_layout(), strict=True):
            yield crop_padding(values, *position, margin, image.shape)
