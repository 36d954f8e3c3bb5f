"""Histograms of local binary patterns."""

from collections.abc import Sequence
from itertools import product
from math import ceil, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from .._utils import check_choice, check_number, check_numbers, estimate_median, register_storable
from ..banks import Band, Subbands
from ..filters import (
    MAX_RING_POINTS,
    MAX_ROR_POINTS,
    PATTERN_METHODS,
    compute_pattern_codes,
    iter_ring_differences,
    list_pattern_names,
)
from ..images import fill_gaps
from ..stats import Windows, normalize_counts
from ._bandwise import BandFeatures
from ._sliding import MAX_WINDOW

# The patterns of each form. All but the first form add one bit, for the centre.
_PATTERNS = {
    "plain": ("pattern",),
    "completed": ("sign", "magnitude"),
    "median_robust": ("neighbour", "radial"),
}
_MAX_RADIUS = 64
_MAX_BINS = 8192
# The sides of the medians in Liu et al. (2016) run from 3 to 9.
_CENTRE_MEDIAN, _MAX_MEDIAN = 3, 9
# The relative rounding error of double precision after some arithmetic.
_DOUBLE_NOISE = 2.0**-44


class _Ring(NamedTuple):
    """A ring, and the radius of the next one inside it; 0 for the centre."""

    n_points: int
    radius: float
    inner: float


def _get_median_side(radius: float) -> int:
    return min(max(2 * int(radius / 2) + 1, _CENTRE_MEDIAN), _MAX_MEDIAN)


@register_storable
class LBPFeatures(BandFeatures):
    """The frequency of each local binary pattern in each band, at one or more radii.

    A point that is equal to the centre, to within rounding noise, counts as brighter. Bands are
    reflected at their borders and into gaps, so every pixel with data has a pattern.

    Parameters
    ----------
    n_points : int or sequence of int, default=8
        Points on each ring, from 4 to 32. A sequence gives a number for each radius.
    radii : sequence of float, default=(1,)
        In entries of the band, from 0.5 to 64.
    method : {"uniform", "nri_uniform", "ror"}, default="uniform"
        Which patterns share a bin. Names and numbers are those of
        `skimage.feature.local_binary_pattern`.

        - ``"uniform"``: a bin for each length of a single run of ones, and one for all other
          patterns. It is rotation invariant.
        - ``"nri_uniform"``: a bin for each length and direction of that run.
        - ``"ror"``: a bin for each pattern and its rotations. At most 16 points.
    form : {"plain", "completed", "median_robust"}, default="plain"
        What is compared.

        - ``"plain"``: each point with the centre.
        - ``"completed"`` (Guo, Zhang and Zhang, 2010): that, as ``sign``; the magnitude of each difference
          with the mean magnitude, as ``magnitude``; and the ``centre`` with the mean brightness.
        - ``"median_robust"`` (Liu et al., 2016), on medians of 3 to 9 pixels a side, which are
          robust to noise: each point with the mean of its ring, as ``neighbour``; with the same point of
          the next smaller ring or the centre, as ``radial``; and the ``centre`` as above.
    joint : bool, default=False
        Give one joint histogram of a form's three codes, instead of a histogram of each.
    mean_window : int, default=31
        The side of the square around each pixel over which the mean magnitude and brightness are
        taken, up to 1023. The papers take them over the whole image, which a side of twice the
        image's gives.
    n_jobs : int, optional
        The number of images to process in parallel.
    memory : str, optional
        A directory in which each image's features are cached.

    Examples
    --------
    >>> features = LBPFeatures().fit([np.zeros((16, 16))])
    >>> print(features.get_feature_names_out()[8], features.transform([np.zeros((16, 16))])[0, 8])
    ch0_pixels_radius1_pattern8 1.0
    """

    def __init__(
        self,
        *,
        n_points: int | Sequence[int] = 8,
        radii: Sequence[float] = (1,),
        method: str = "uniform",
        form: str = "plain",
        joint: bool = False,
        mean_window: int = 31,
        n_jobs: int | None = None,
        memory: Any = None,
    ):
        self.n_points = n_points
        self.radii = radii
        self.method = method
        self.form = form
        self.joint = joint
        self.mean_window = mean_window
        self.n_jobs = n_jobs
        self.memory = memory

    def learn(self, subbands: Subbands, y: Any) -> None:
        check_choice("method", self.method, PATTERN_METHODS)
        check_choice("form", self.form, _PATTERNS)
        check_choice("joint", self.joint, (True, False))
        check_number("mean_window", self.mean_window, 3, MAX_WINDOW, integer=True)
        for ring in self._list_rings():
            if self.joint and (n := prod(map(len, self._list_bins(ring)))) > _MAX_BINS:
                raise ValueError(
                    f"{self!r} has a joint histogram of {n:,} bins; the limit is {_MAX_BINS:,}. Use "
                    "method='uniform', fewer points or joint=False."
                )

    def _list_rings(self) -> list[_Ring]:
        radii = check_numbers("radii", self.radii, 0.5, _MAX_RADIUS)
        points: Any = self.n_points if np.ndim(self.n_points) else [self.n_points] * len(radii)
        if len(points) != len(radii):
            raise ValueError(
                f"Got n_points={self.n_points!r} and radii={self.radii!r}, but n_points must be one "
                "number, or one for each radius."
            )
        max_points = MAX_ROR_POINTS if self.method == "ror" else MAX_RING_POINTS
        return [
            _Ring(
                check_number("n_points", n, 4, max_points, integer=True),
                radius,
                max((other for other in radii if other < radius), default=0.0),
            )
            for n, radius in zip(points, radii, strict=True)
        ]

    def _list_bins(self, ring: _Ring) -> list[list[str]]:
        """Return the bin names of each of the form's codes."""
        numbers = list_pattern_names(ring.n_points, self.method)
        bins = [[f"{kind}{number}" for number in numbers] for kind in _PATTERNS[self.form]]
        return bins if self.form == "plain" else [*bins, ["centre0", "centre1"]]

    def support_radius(self, bands: list[Band]) -> int:
        radius = max(ring.radius for ring in self._list_rings())
        extent = ceil(radius) + (
            _get_median_side(radius) // 2 if self.form == "median_robust" else 0
        )
        # A point in a gap reflects data from up to twice as far again.
        extent = 3 * extent + (0 if self.form == "plain" else self.mean_window // 2)
        return extent * max(max(band.step) for band in bands)

    def parameter_names(self, band: Band) -> Sequence[str]:
        names = []
        for ring in self._list_rings():
            bins = self._list_bins(ring)
            groups = [map("_".join, product(*bins))] if self.joint else bins
            names += [f"radius{ring.radius:g}_{name}" for group in groups for name in group]
        return names

    def measure(self, values: NDArray, windows: Windows, band: Band) -> NDArray:
        gaps = np.isnan(values)
        has_gaps, frequencies = gaps.any(), []
        tolerance = windows.resolution + _DOUBLE_NOISE * abs(estimate_median(values))
        patterns = _PatternEncoder(fill_gaps(values) if has_gaps else values, gaps, self, tolerance)
        for ring in self._list_rings():
            codes = getattr(patterns, f"encode_{self.form}")(ring)
            sizes = list(map(len, self._list_bins(ring)))
            if self.joint:
                codes, sizes = [np.ravel_multi_index(codes, sizes)], [prod(sizes)]
            for code, size in zip(codes, sizes, strict=True):
                code = np.where(gaps, size, code) if has_gaps else code
                frequencies.append(windows.apply_to_counts(normalize_counts, code, size))
        return np.concatenate(frequencies)


class _PatternEncoder:
    """Computes the code maps of each form for one band whose gaps are filled."""

    def __init__(self, image: NDArray, gaps: NDArray, step: LBPFeatures, tolerance: float):
        self.image, self.gaps, self.tolerance = image, gaps, tolerance
        self.method, self.mean_window = step.method, step.mean_window
        self.medians: dict[int, NDArray] = {}

    def _compute_codes(self, image: NDArray, ring: _Ring, *compare: Any) -> NDArray:
        return compute_pattern_codes(
            image, ring.n_points, ring.radius, self.method, self.tolerance, *compare
        )

    def _compute_local_mean(self, values: NDArray) -> NDArray:
        windows = Windows.sliding(values.shape, self.mean_window, 1)
        return windows.mean(np.where(self.gaps, np.nan, values))

    def _encode_centre(self, image: NDArray) -> NDArray:
        deviations = image - estimate_median(image)
        deviations -= self._compute_local_mean(deviations)
        return (deviations >= -self.tolerance).astype(np.uint16)

    def _filter_median(self, radius: float) -> NDArray:
        if (side := _get_median_side(radius)) not in self.medians:
            self.medians[side] = ndimage.median_filter(self.image, side)
        return self.medians[side]

    def encode_plain(self, ring: _Ring) -> list[NDArray]:
        return [self._compute_codes(self.image, ring)]

    def encode_completed(self, ring: _Ring) -> list[NDArray]:
        strips = iter_ring_differences(self.image, ring.n_points, ring.radius)
        ring_means = np.vstack([abs(d).mean(axis=0) for _, d in strips])
        threshold = self._compute_local_mean(ring_means).astype(np.float32)
        magnitudes = self._compute_codes(self.image, ring, lambda rows, d: abs(d) - threshold[rows])
        return [*self.encode_plain(ring), magnitudes, self._encode_centre(self.image)]

    def encode_median_robust(self, ring: _Ring) -> list[NDArray]:
        outer, inner = self._filter_median(ring.radius), self._filter_median(ring.inner)
        offset = (outer - inner).astype(np.float32)
        strips = iter_ring_differences(inner, ring.n_points, ring.inner)
        return [
            self._compute_codes(outer, ring, lambda rows, d: d - d.mean(axis=0)),
            self._compute_codes(outer, ring, lambda rows, d: d - next(strips)[1] + offset[rows]),
            self._encode_centre(self._filter_median(0)),
        ]
