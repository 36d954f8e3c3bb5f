"""The bank of oriented Gaussian derivative filters."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import floor, log2

from numpy.typing import NDArray

from .._utils import (
    check_choice,
    check_choices,
    check_number,
    check_numbers,
    register_storable,
    subtract_offset,
)
from ..filters import (
    ANISOTROPIC,
    MIN_SIGMA,
    STEERABLE,
    blur_gaussian,
    build_pyramid,
    compute_anisotropic_responses,
    compute_steerable_responses,
    get_kernel_radius,
)
from ._band import Band, make_angles
from ._base import BaseBank

_FAMILIES = {"steerable": ("edge1", "ridge2"), "anisotropic": tuple(ANISOTROPIC)}
_KINDS = (*STEERABLE, *ANISOTROPIC, "lowpass")


@register_storable
class OGDFBank(BaseBank):
    """Oriented Gaussian derivative filters, steerable and anisotropic.

    Parameters
    ----------
    scales : sequence of float, default=(1, 2, 4)
        Sigmas of the Gaussian in pixels, from 0.5 to 128.
    n_orientations : int, default=8
        Angles evenly spaced over 180 degrees, at most 180. See `Band` for the convention.
    filters : str or sequence of str, default=("steerable", "anisotropic")
        Any of:

        - ``"edge1"``, ``"ridge2"``, ``"edge3"``, ``"ridge4"``, ``"edge5"``: the steerable templates
          of Jacob and Unser, of that order. ``"edge1"`` is the derivative in grey levels per pixel, and
          the others have the same energy.
        - ``"long_edge"``, ``"long_ridge"``: derivatives across an elongated Gaussian.
        - ``"lowpass"``: the blurred image, with no angle.
        - ``"steerable"`` for the first two templates; ``"anisotropic"`` for both long filters.
    elongation : float, default=3
        Length over width of the anisotropic filters, from 1 to 8.
    subsampled : bool, default=False
        Compute scales from ``2**n`` upwards on every ``2**n``-th pixel, which is much faster.

    Attributes
    ----------
    bands_ : list of Band
    radius_ : int
    n_channels_in_ : int

    Examples
    --------
    >>> import numpy as np
    >>> bank = OGDFBank(scales=(2,), n_orientations=2, filters="edge1")
    >>> list(bank.fit_transform([np.zeros((32, 32))])[0])
    ['ch0_edge1_scale2_0deg', 'ch0_edge1_scale2_90deg']
    """

    def __init__(
        self,
        *,
        scales: Sequence[float] = (1.0, 2.0, 4.0),
        n_orientations: int = 8,
        filters: str | Sequence[str] = ("steerable", "anisotropic"),
        elongation: float = 3.0,
        subsampled: bool = False,
    ):
        self.scales = scales
        self.n_orientations = n_orientations
        self.filters = filters
        self.elongation = elongation
        self.subsampled = subsampled

    def describe_bands(self) -> list[Band]:
        angles = make_angles(self.n_orientations)
        check_number("elongation", self.elongation, 1, 8)
        check_choice("subsampled", self.subsampled, (True, False))
        names = check_choices("filters", self.filters, (*_FAMILIES, *_KINDS))
        bands = []
        for scale in check_numbers("scales", self.scales, MIN_SIGMA, 128):
            step = (2 ** max(floor(log2(scale) + 1e-9), 0) if self.subsampled else 1,) * 2
            for kind in dict.fromkeys(k for name in names for k in _FAMILIES.get(name, (name,))):
                if kind == "lowpass":
                    bands.append(Band(kind, scale, step=step, lowpass=True))
                else:
                    bands += [Band(kind, scale, angle, step) for angle in angles]
        return bands

    def support_radius(self) -> int:
        def compute_radius(band: Band) -> int:
            length = self.elongation if band.kind in ANISOTROPIC else 1
            order = max(STEERABLE.get(band.kind, [(0, 0)]))[0]
            return get_kernel_radius(length * (band.scale or 0), order) + band.step[0] - 1

        return max(map(compute_radius, self.bands_))

    def filter(self, image: NDArray) -> Iterator[NDArray]:
        detail, offset = subtract_offset(image)
        levels = build_pyramid(detail, max(band.step[0] for band in self.bands_).bit_length())
        for (kind, scale, step), bands in groupby(
            self.bands_, lambda b: (b.kind, b.scale or 0, b.step)
        ):
            level, angles = step[0].bit_length() - 1, [band.angle or 0 for band in bands]
            if kind == "lowpass":
                yield blur_gaussian(levels[level], scale, level) + offset
            elif kind in STEERABLE:
                yield from compute_steerable_responses(levels[level], kind, scale, angles, level)
            else:
                yield from compute_anisotropic_responses(
                    levels[level], kind, scale, angles, self.elongation, level
                )
