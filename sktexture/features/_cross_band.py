"""The `MomentFeatures` that combine the bands of one scale at each pixel.

Per-band statistics barely distinguish dark lines from bright lines, or steps from spots. Ratios
between bands, computed at each pixel before averaging, do.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import starmap
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._compile import compile_kernel
from .._utils import estimate_median
from ..banks import Band, resample_band
from ..metadata import FeatureInfo
from ..stats import Windows
from ._base import Columns

_BRIGHTNESS = Band("mix0")


class _ScalePlan(NamedTuple):
    """The filter kinds of one scale, its maps (energy first), and the pairs of maps to correlate."""

    scale: float | None
    kinds: list[str]
    maps: list[Band]
    pairs: list[tuple[Band, Band]]


def describe_statistics(band: Band, mixture: int, *statistics: str) -> Iterator[FeatureInfo]:
    """Lazily describe statistics of a band of the channel mixture with index `mixture`."""
    name, family = f"mix{mixture}_{band.name}", f"mix{mixture}_{band.kind}"
    info = FeatureInfo(name, family, scale=band.scale, angle=band.angle, channel=mixture)
    yield from map(info.add_statistic, statistics)


def _describe_correlation(first: Band, second: Band) -> FeatureInfo:
    name, family = f"mix0_{first.name}_with_{second.name}", f"mix0_{first.kind}_with_{second.kind}"
    return FeatureInfo(name, family, "correlation", scale=first.scale, channel=0)


def _plan_scales(bands: list[Band]) -> Iterator[_ScalePlan]:
    """Pair each map with brightness, the same map of the previous scale, and adjacent energies."""
    bands = [band for band in bands if not band.lowpass]
    previous: dict[str, Band] = {}
    for scale in dict.fromkeys(band.scale for band in bands):
        kinds = list(dict.fromkeys(band.kind for band in bands if band.scale == scale))
        roles = ["energy", *(f"{kind}_polarity" for kind in kinds)]
        roles += [f"{kind}_share" for kind in kinds[1:]]
        maps = {role: Band(role, scale) for role in roles}
        pairs = [(band, _BRIGHTNESS) for band in maps.values()]
        pairs += [(maps[role], maps["energy"]) for role in roles[1:]]
        pairs += [(maps[role], previous[role]) for role in roles if role in previous]
        pairs += [(maps[role], previous["energy"]) for role in roles[1:] if previous]
        pairs += [(band, maps["energy"]) for band in list(previous.values())[1:]]
        yield _ScalePlan(scale, kinds, list(maps.values()), pairs)
        previous = maps


def compute_means(values: NDArray, grids: list[Windows]) -> NDArray:
    return np.array([grid.mean(values) for grid in grids])


class _WindowedMap(NamedTuple):
    """A map with its mean and regularised standard deviation in each window."""

    values: NDArray
    mean: NDArray
    deviation: NDArray

    @classmethod
    def from_values(cls, values: NDArray, grids: list[Windows], min_std: float) -> _WindowedMap:
        mean = compute_means(values, grids)
        variance = np.maximum(compute_means(values * values, grids) - mean**2, 0)
        return cls(values, mean, np.sqrt(variance + min_std**2))

    def correlate(self, other: _WindowedMap, grids: list[Windows]) -> NDArray:
        covariance = compute_means(self.values * other.values, grids) - self.mean * other.mean
        return np.clip(covariance / (self.deviation * other.deviation), -1, 1)


def _fit_two_levels(plane: NDArray, grids: list[Windows], min_std: float) -> Iterator[Columns]:
    """Yield the bounded skew, and the levels of the two-point distribution with equal moments."""
    # Without smoothing, noise would widen the gap between the levels.
    smooth = Windows.sliding(plane.shape, 3, 1).mean(plane)
    smooth[np.isnan(plane)] = np.nan
    level = estimate_median(smooth)
    values, mean, deviation = _WindowedMap.from_values(smooth - level, grids, min_std)
    third = compute_means(values * values * values, grids)
    third -= mean * (3 * (deviation**2 - min_std**2) + mean**2)
    half_skew = third / deviation**3 / 2
    yield Columns("mix0_skew", np.tanh(half_skew))
    for name, side in (("mix0_dark_level", -1), ("mix0_bright_level", 1)):
        yield Columns(name, level + mean + deviation * (half_skew + side * np.hypot(half_skew, 1)))


@compile_kernel
def _add_moments(values: NDArray, gain: float, sums: NDArray) -> None:
    for index in range(len(values)):
        value = np.float32(values[index] * gain)
        sums[0, index] += value
        sums[1, index] += abs(value)
        sums[2, index] += value * value


class CrossBandStatistics:
    """Accumulates the bands of ``mixtures[0]``, in any order, and then measures them.

    `floor` and `ratio_floor` regularise the standard deviations of mixtures and of ratios.
    """

    def __init__(self, mixtures: NDArray, floor: float, ratio_floor: float):
        self.mixtures, self.floor, self.ratio_floor = mixtures, floor, ratio_floor
        self.bands: list[Band] = []
        self.sums: dict[tuple[float | None, str], NDArray] = {}

    def add_band(self, band: Band, values: NDArray, floor: float) -> None:
        """Add a band, in units of its floor, to the sums of its scale and kind."""
        shape, key = self.mixtures.shape[1:], (band.scale, band.kind)
        if key not in self.sums:
            self.sums[key] = np.zeros((3, *shape), np.float32)
        _add_moments(
            resample_band(values, band, shape).ravel(), 1 / floor, self.sums[key].reshape(3, -1)
        )
        self.bands.append(band)

    def measure_columns(self, grids: list[Windows]) -> Iterator[Columns]:
        first, *colours = (plane - estimate_median(plane) for plane in self.mixtures)
        brightness = _WindowedMap.from_values(first, grids, self.floor)
        yield Columns("mix0_log_deviation", np.log(brightness.deviation))
        yield from _fit_two_levels(self.mixtures[0], grids, self.floor)
        for index, plane in enumerate(colours, 1):
            colour = _WindowedMap.from_values(plane, grids, self.floor)
            yield Columns(f"mix{index}_log_deviation", np.log(colour.deviation))
            yield Columns(f"mix{index}_with_mix0", colour.correlate(brightness, grids))
        previous: dict[Band, _WindowedMap] = {}
        for scale, kinds, map_bands, pairs in _plan_scales(self.bands):
            moments = [self._pop_moments(scale, kind) for kind in kinds]
            energy = reduce(np.add, (size for _, size, _ in moments)) / len(moments) + 1
            for kind, (mean, _, square) in zip(kinds, moments, strict=True):
                anisotropy = np.sqrt(np.maximum(square - mean * mean, 0)) / energy
                info = describe_statistics(Band(kind, scale), 0, "anisotropy")
                yield Columns(info, [compute_means(anisotropy, grids)])
            planes = [np.log(energy), *(mean / energy for mean, _, _ in moments)]
            planes += [size / energy for _, size, _ in moments[1:]]
            maps = {
                band: _WindowedMap.from_values(plane, grids, self.ratio_floor)
                for band, plane in zip(map_bands, planes, strict=True)
            }
            for index, (band, (_, mean, deviation)) in enumerate(maps.items()):
                # The bands' `log_scale` features already give the mean energy, so subtract it.
                level = 0 if index else np.log(compute_means(energy, grids))
                info = describe_statistics(band, 0, "mean", "deviation")
                yield Columns(info, [mean - level, deviation])
            by_band = {_BRIGHTNESS: brightness, **previous, **maps}
            correlations = [by_band[a].correlate(by_band[b], grids) for a, b in pairs]
            yield Columns(starmap(_describe_correlation, pairs), correlations)
            previous = maps

    def _pop_moments(self, scale: float | None, kind: str) -> NDArray:
        """Return the per-pixel mean, mean magnitude and mean square over the angles."""
        sums = self.sums.pop((scale, kind))
        sums /= sum((band.scale, band.kind) == (scale, kind) for band in self.bands)
        return sums
