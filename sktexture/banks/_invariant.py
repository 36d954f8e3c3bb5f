"""A filter bank of rotation-invariant local shape maps."""

from collections.abc import Iterator, Sequence
from math import floor, log, log2, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils import check_choice, check_choices, check_numbers, register_storable, subtract_offset
from ..images import ImageRef
from ..metadata import Category
from ._band import Band
from ._base import BaseBank
from ._invariant_maps import (
    COARSE_MAPS,
    MAPS,
    InvariantTuning,
    compute_invariant_maps,
    compute_support_radius,
)

# With subsampled="auto", images up to these sizes get a fixed step. The regular steps would leave
# too few samples to estimate a covariance.
_MAX_PIXELS_STEP_2 = 64 * 64
_MAX_PIXELS_STEP_1 = 48 * 48
_GROUPS = tuple(dict.fromkeys(group for group, _, _ in MAPS))


def _get_category(group: str, name: str) -> Category:
    categories: dict[str, Category] = {"coherence": "elongation", "orientation": "direction"}
    return "contrast" if name == "contrast" else categories.get(group, "pattern")


@register_storable
class InvariantBank(BaseBank):
    """Rotation-invariant maps of local shape, computed from Gaussian derivatives.

    Each scale yields maps of the derivatives at that scale and, with the prefix ``coarse_``, at
    twice that scale. They are normalized by the local energy, so only the two ``contrast`` maps
    depend on the image's contrast, and none depends on its brightness.

    Parameters
    ----------
    scales : sequence of float, default=(0.7, 1, 1.4, 2.8)
        Standard deviations of the Gaussian in pixels, from 0.5 to 64.
    maps : str or sequence of str, default="all"
        Any of these groups:

        - ``"contrast"``: the log of the local RMS amplitude, and the pixel's amplitude relative to it.
        - ``"shape"``: the signed Laplacian, and the magnitudes of the Laplacian, the gradient, the
          saddle part of the Hessian and the third circular harmonic of the third derivatives.
        - ``"alignment"``: derivatives parallel and normal to the directions at the coarse scale.
        - ``"coherence"``: the strength of one dominant local orientation (stripes) or of two
          perpendicular ones (grid), and the pixel's alignment with them.
        - ``"modulation"``: derivatives of the log energy, which respond to the texel spacing.
        - ``"orientation"``: the components of the stripes and the grid at fixed angles. Only these
          are not rotation invariant.
    subsampled : bool or "auto", default="auto"
        Keep every second pixel at scales below 1.4, every fourth below 2.8, and so on. "auto" does
        so for large training images. It keeps every second pixel at all scales if none has more
        than 64 x 64 pixels, and every pixel up to 48 x 48.

    Attributes
    ----------
    bands_ : list of Band
        The bands of each channel.
    radius_ : int
        The support radius of the maps in pixels.
    steps_ : list of int
        The subsampling factor of each scale.
    n_channels_in_ : int
        The number of channels of the training images.

    Examples
    --------
    >>> bank = InvariantBank(scales=(1,), maps="contrast")
    >>> list(bank.fit_transform([np.zeros((32, 32))])[0])[:3]
    ['ch0_contrast_scale1', 'ch0_salience_scale1', 'ch0_coarse_contrast_scale1']
    """

    def __init__(
        self,
        *,
        scales: Sequence[float] = (0.7, 1.0, 1.4, 2.8),
        maps: str | Sequence[str] = "all",
        subsampled: bool | str = "auto",
    ):
        self.scales = scales
        self.maps = maps
        self.subsampled = subsampled

    def learn(self, images: list[ImageRef], y: Any) -> None:
        subsampled = check_choice("subsampled", self.subsampled, (True, False, "auto"))
        # The step doubles just below scales 1.4, 2.8 and so on, so those values get the larger one.
        steps = [
            2 ** max(floor(log2(s / 0.349)), 1) if subsampled else 1 for s in self._check_scales()
        ]
        n_pixels = max(prod(image.shape) for image in images)
        if subsampled == "auto" and n_pixels <= _MAX_PIXELS_STEP_2:
            steps = [2 if n_pixels > _MAX_PIXELS_STEP_1 else 1] * len(steps)
        self.steps_, self.tuning_ = steps, InvariantTuning()

    def _check_scales(self) -> list[float]:
        return check_numbers("scales", self.scales, 0.5, 64)

    def _check_groups(self) -> Sequence[str]:
        names = check_choices("maps", self.maps, ("all", *_GROUPS))
        return _GROUPS if "all" in names else names

    def _list_scale_steps(self) -> list[tuple[float, int]]:
        return list(zip(self._check_scales(), self.steps_, strict=True))

    def describe_bands(self) -> list[Band]:
        groups = self._check_groups()
        return [
            Band(
                prefix + name,
                scale,
                angle,
                (step, step),
                unitless=True,
                category=_get_category(group, name),
            )
            for scale, step in self._list_scale_steps()
            for prefix, maps in (("", MAPS), ("coarse_", COARSE_MAPS))
            for group, name, angle in maps
            if group in groups
        ]

    def support_radius(self) -> int:
        radii = (compute_support_radius(*item, self.tuning_) for item in self._list_scale_steps())
        return max(radii)

    def filter(self, image: NDArray) -> Iterator[NDArray]:
        normalized, offset = subtract_offset(image)
        std = float(normalized.std(dtype=np.float64)) or abs(offset) or 1.0
        normalized /= np.float32(std)
        for scale, step in self._list_scale_steps():
            sampled = image[::step, ::step]
            planes = self._compute_scale_maps(normalized, std, scale, step)
            yield from planes[:-1, : sampled.size].reshape(-1, *sampled.shape)

    def _compute_scale_maps(
        self, normalized: NDArray, std: float, scale: float, step: int, n_extra_planes: int = 0
    ) -> NDArray:
        """Return `compute_invariant_maps` for the selected groups, with contrast in image units.

        `normalized` is a float32 image minus its offset, divided by the untiled image's `std`.
        """
        normalized = np.ascontiguousarray(normalized)
        planes = compute_invariant_maps(normalized, scale, step, self.tuning_, n_extra_planes)
        # Undo the normalization in the two log contrast maps.
        planes[: len(MAPS) + 1 : len(MAPS), : normalized[::step, ::step].size] += log(std)
        if isinstance(self.maps, str) and self.maps == "all":
            return planes
        groups = self._check_groups()
        is_selected = [group in groups for group, _, _ in MAPS + COARSE_MAPS]
        return planes[is_selected + [True] * (1 + n_extra_planes)]
