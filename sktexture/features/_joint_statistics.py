"""The features that `JointFeatures` derives from the moments of one scale's maps."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from math import log1p
from typing import Any, NamedTuple

import numpy as np

from ..banks import Band
from ..metadata import Category, FeatureInfo
from ..stats import compute_log_covariance
from ._joint_layout import COLOUR_MAPS, ScaleBlock
from ._joint_maps import Normalisation
from ._map_moments import MapMoments

_BRIGHTNESS = Band("brightness", category="brightness")
_FRAME, _SPIKES = Band("frame", category="extremes"), Band("spikes", category="extremes")


class FeatureGroup(NamedTuple):
    """The `values` of one statistic for each of some maps.

    `category` defaults to the map's, and `suffix`, which ends the names, to `statistic`. With
    `paired_maps` there is a value for each pair; for the upper triangle if `paired_maps` is `maps`.
    """

    maps: Iterable[Band]
    statistic: str
    values: Any
    category: Category | None = None
    suffix: str | None = None
    paired_maps: Sequence[Band] = ()


def _describe_group(scale: float, group: FeatureGroup) -> Iterator[FeatureInfo]:
    is_triangle, suffix = group.paired_maps is group.maps, group.suffix or group.statistic
    paired_maps = [(f"with_{b.name}", f"with_{b.kind}", b.category) for b in group.paired_maps]
    for index, source in enumerate(group.maps):
        channel = "" if source.channel is None else f"ch{source.channel}_"
        name, family = f"scale{scale:.4g}_{channel}{source.name}_", f"{source.kind}_"
        fields: Any = {"angle": source.angle, "channel": source.channel, "scale_block": scale}
        # The fields from `scale` onwards. Positional arguments are faster, and there are many pairs.
        common = FeatureInfo("", scale=scale, **fields)[4:]
        is_colour = source.category == "colour"
        pair_category: Category | None = "colour" if is_colour else source.category and "pattern"
        if is_triangle:
            statistic = "log_variance"
            category = source.category if source.category == "elongation" else pair_category
            yield FeatureInfo(name + statistic, family + statistic, statistic, category, *common)
        elif not paired_maps:
            category = group.category or source.category
            yield FeatureInfo(name + suffix, family + suffix, group.statistic, category, *common)
        for ending, family_ending, other_category in paired_maps[index + 1 if is_triangle else 0 :]:
            category = pair_category if other_category or is_colour else None
            yield FeatureInfo(
                name + ending, family + family_ending, "covariance", category, *common
            )


def describe_block(scale: float, groups: Iterable[FeatureGroup]) -> Iterator[FeatureInfo]:
    """Yield the metadata of a block: its constant first column, and then the `groups`."""
    yield FeatureInfo(f"scale{scale:.4g}", statistic="scale", scale=scale, scale_block=scale)
    for group in groups:
        yield from _describe_group(scale, group)


@cache
def _list_colour_maps(n_tints: int, *kinds: str) -> list[Band]:
    return [Band(kind, category="colour", channel=c) for c in range(n_tints) for kind in kinds]


class BlockStatistics:
    """The features of one block in one window."""

    def __init__(self, block: ScaleBlock, moments: MapMoments, normalisation: Normalisation):
        (unit, offsets, resolution), self.block, self.moments = normalisation, block, moments
        self.bands = [block.bands[index] for index in block.joint.tolist()]
        self.n_bands, self.n_tints = len(self.bands), len(offsets) - 1
        self.colour_maps = _list_colour_maps(self.n_tints, *COLOUR_MAPS)
        added = slice(self.n_bands, len(moments.covariances))  # The brightness and the colour maps.
        means, self.component_means = moments.means[added], moments.means[added.stop :]
        stds = np.maximum(np.sqrt(moments.variances[added]), resolution / unit)
        self.log_stds = np.log(unit * stds)
        # The mean brightness and tints, in the image's units.
        self.levels = offsets + unit * np.concatenate([means[:1], means[1 :: len(COLOUR_MAPS)]])
        # The added maps are standardised in the covariance matrix.
        self.covariances = moments.covariances.copy()
        self.covariances[added] /= stds[:, None]
        self.covariances[:, -1] /= stds[0]

    def measure_gaussian(self, ridge: float, rounding: float) -> Iterator[FeatureGroup]:
        """Yield the band means, and the upper triangle of the logarithm of the covariance matrix."""
        means, covariance = self.moments.means[: self.n_bands], self.covariances[: self.n_bands + 1]
        yield FeatureGroup(self.bands, "mean", means * (abs(means) >= rounding))
        maps, logarithm = [*self.bands, _BRIGHTNESS], compute_log_covariance(covariance, ridge)
        yield FeatureGroup(maps, "covariance", logarithm, paired_maps=maps)

    def measure_tone(self) -> Iterator[FeatureGroup]:
        """Yield the mean and the log standard deviation of the brightness."""
        yield FeatureGroup([_BRIGHTNESS], "mean", self.levels[:1])
        yield FeatureGroup([_BRIGHTNESS], "log_deviation", self.log_stds[:1], "contrast")

    def measure_colour(self, ridge: float) -> Iterator[FeatureGroup]:
        """Yield the moments of the colour maps, and their correlations with the other maps."""
        yield FeatureGroup(_list_colour_maps(self.n_tints, "tint"), "mean", self.levels[1:])
        yield FeatureGroup(self.colour_maps, "log_deviation", self.log_stds[1:])
        cross = self.covariances[self.n_bands + 1 :] / np.sqrt(self.covariances.diagonal() + ridge)
        paired_maps = [*self.bands, _BRIGHTNESS]
        yield FeatureGroup(self.colour_maps, "covariance", cross.ravel(), paired_maps=paired_maps)

    def measure_orientation(self) -> Iterator[FeatureGroup]:
        """Yield the mean of each orientation component."""
        components = (self.block.bands[index] for index in self.block.components)
        yield FeatureGroup(components, "component", self.component_means, "direction")

    def measure_anisotropy(self) -> Iterator[FeatureGroup]:
        """Yield the square root of the norm of each pair of mean orientation components."""
        firsts = (self.block.bands[index] for index in self.block.components[:-1:2])
        maps = (replace(band, angle=band.angle or None) for band in firsts)
        norms = np.hypot(self.component_means[:-1:2], self.component_means[1::2])
        yield FeatureGroup(maps, "anisotropy", np.sqrt(norms), "elongation")

    def measure_ratios(self) -> Iterator[FeatureGroup]:
        """Yield the RMS brightness, and exposure-invariant ratios of contrasts and tints."""
        log_std, contrasts = self.log_stds[0], self.moments.means[self.block.contrasts]
        rms = np.hypot(self.levels[0], np.exp(log_std))
        log_rms, bands = np.log(rms), [self.bands[index] for index in self.block.contrasts]
        yield FeatureGroup([_BRIGHTNESS], "log_rms", [log_rms])
        yield FeatureGroup([_BRIGHTNESS], "ratio", [log_std - log_rms], "relative contrast")
        yield FeatureGroup(bands, "ratio", contrasts - log_rms, "relative contrast")
        yield FeatureGroup(
            bands, "deviation_ratio", contrasts - log_std, None, "to_deviation_ratio"
        )
        yield FeatureGroup(
            _list_colour_maps(self.n_tints, "chroma"), "ratio", self.levels[1:] / rms
        )
        finest = contrasts[0] if len(contrasts) else log_std
        yield FeatureGroup(self.colour_maps, "ratio", self.log_stds[1:] - finest)

    def measure_extremes(self, frame_fraction: float, n_spikes: int) -> Iterator[FeatureGroup]:
        """Yield each band's distance from mean to minimum and maximum, and what cleaning removed."""
        means, minima, maxima = self.moments.means, self.moments.minima, self.moments.maxima
        yield FeatureGroup(self.bands, "dip", (means - minima)[: self.n_bands], "extremes")
        yield FeatureGroup(self.bands, "peak", (maxima - means)[: self.n_bands], "extremes")
        yield FeatureGroup([_FRAME], "frame_share", [frame_fraction], suffix="share")
        yield FeatureGroup([_SPIKES], "spike_count", [log1p(n_spikes)], suffix="log_count")
