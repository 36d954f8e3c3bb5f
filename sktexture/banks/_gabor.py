"""The bank of Gabor magnitudes."""

from collections.abc import Iterator, Sequence

from numpy.typing import NDArray

from .._utils import check_number, check_numbers, register_storable, subtract_offset
from ..filters import compute_gabor_magnitudes, compute_gabor_sigma, get_kernel_radius
from ._band import Band, make_angles
from ._base import BaseBank

# In cycles per pixel. A one-octave band around a higher frequency would exceed the Nyquist limit.
_FINEST_OCTAVE = 0.4
_MIN_FREQUENCY = 1 / 512
_MAX_RADIUS = 1024


@register_storable
class GaborBank(BaseBank):
    """Magnitudes of complex Gabor filters with isotropic envelopes.

    The filters are those of `skimage.filters.gabor`, minus their response to a constant. A grating of
    amplitude 1 at a filter's frequency and angle gives 0.5. A band's scale is its wavelength in
    pixels. ``DistributionFeatures()`` then gives the mean and standard deviation of each band.

    Parameters
    ----------
    frequencies : sequence of float, optional
        In cycles per pixel, up to 0.5. The default is `n_octaves` of them: 0.4, 0.2, 0.1 and so on.
    n_octaves : int, default=4
        At most 7. Not used if `frequencies` are given.
    n_orientations : int, default=6
        Angles evenly spaced over 180 degrees, at most 180. See `Band` for the convention.
    bandwidth : float, default=1
        The full width at half maximum of the frequency response in octaves, from 0.25 to 3.

    Attributes
    ----------
    frequencies_ : list of float
    bands_ : list of Band
    radius_ : int
    n_channels_in_ : int

    Examples
    --------
    >>> import numpy as np
    >>> stripes = np.tile(np.cos(2 * np.pi * np.arange(64) / 8), (64, 1))
    >>> bands = GaborBank(frequencies=(1 / 8,), n_orientations=2).fit_transform([stripes])[0]
    >>> {name: round(float(band[32, 32]), 2) for name, band in bands.items()}
    {'ch0_gabor_scale8_0deg': 0.5, 'ch0_gabor_scale8_90deg': 0.0}
    """

    def __init__(
        self,
        *,
        frequencies: Sequence[float] | None = None,
        n_octaves: int = 4,
        n_orientations: int = 6,
        bandwidth: float = 1.0,
    ):
        self.frequencies = frequencies
        self.n_octaves = n_octaves
        self.n_orientations = n_orientations
        self.bandwidth = bandwidth

    def learn(self, images: list, y: object) -> None:
        n_octaves = check_number("n_octaves", self.n_octaves, 1, 7, integer=True)
        octaves = [_FINEST_OCTAVE / 2**octave for octave in range(n_octaves)]
        frequencies = octaves if self.frequencies is None else self.frequencies
        self.frequencies_ = check_numbers("frequencies", frequencies, _MIN_FREQUENCY, 0.5)

    def describe_bands(self) -> list[Band]:
        angles = make_angles(self.n_orientations)
        return [Band("gabor", 1 / f, angle) for f in self.frequencies_ for angle in angles]

    def support_radius(self) -> int:
        check_number("bandwidth", self.bandwidth, 0.25, 3)
        radius = get_kernel_radius(compute_gabor_sigma(min(self.frequencies_), self.bandwidth))
        remedy = "Use higher frequencies or a larger bandwidth."
        return self._check_radius(radius, _MAX_RADIUS, remedy)

    def filter(self, image: NDArray) -> Iterator[NDArray]:
        detail, _ = subtract_offset(image)
        angles = make_angles(self.n_orientations)
        for frequency in self.frequencies_:
            sigma = compute_gabor_sigma(frequency, self.bandwidth)
            yield from compute_gabor_magnitudes(detail, frequency, sigma, angles)
