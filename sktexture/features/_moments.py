"""Moment statistics, which have low variance in small windows, with colour at a bounded cost."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from typing import Any

import numpy as np

from .._utils import check_choice, check_number, register_storable
from ..banks import Band, Responses, Subbands
from ..images import mix_channels
from ..metadata import FeatureInfo
from ..stats import Windows
from ._base import BaseFeatures, Columns
from ._cross_band import CrossBandStatistics, compute_means, describe_statistics


@register_storable
@dataclass(frozen=True)
class MomentTuning:
    """The tuned constants of `MomentFeatures`. Lower floors resolve fainter texture and noise."""

    # The noise floor as a fraction of the training range: 1/64 of a grey level of 8-bit data. A floor
    # relative to each image would make constant bands identify the image.
    floor: float = 2.0**-14
    unitless_floor: float = 1e-3
    # The floor on the standard deviation of a ratio, which regularises its correlations.
    ratio_floor: float = 0.01


@register_storable
class MomentFeatures(BaseFeatures):
    """Scale, skew and shape of each band from its moments, and the mean colour.

    These need no iteration and are stable in windows too small for `SWDMFeatures`. The channels are
    mixed by a cosine transform before they are filtered: ``mix0`` is brightness, and the later
    mixtures are colour. For a band ``x`` the features are:

    - ``log_scale``: the log of ``mean(|x|)``, the maximum-likelihood scale of a Laplace distribution.
    - ``skew``: ``mean(x) / mean(|x|)``, which distinguishes bright lines from dark ones.
    - ``flatness``: ``mean(|x|) / rms(x)``, the moment ratio that fixes the shape of a symmetrical
      Weibull model: 0.80 for normal values, 0.71 for Laplace and 1 on a constant image.
    - ``relative_scale``: ``log_scale`` minus its mean over the bands of the same scale, which is
      invariant to exposure and contrast.

    Colour mixtures give only the first, and lowpass bands only their ``mean``. Mean brightness and
    each channel's ``tint``, its mean minus brightness, come first. Channels should share one unit.

    With `joint`, the bands of brightness are also combined over their angles at each pixel. For each
    scale this gives maps of the log ``energy``, which is the mean of ``|x|``, and for each kind of
    filter its ``polarity`` (mean of ``x``), ``share`` (mean of ``|x|``) and ``anisotropy``
    (deviation of ``x``), all divided by the energy. The features are the maps' means and deviations,
    and their correlations ``with`` brightness, energy and the neighbouring scales. Brightness also
    gives the ``dark_level`` and ``bright_level`` of a moment-fitted two-point distribution.

    Parameters
    ----------
    n_mixtures : int, default=9
        Filter at most this many mixtures; 1 takes texture from brightness alone.
    joint : bool, default=True
        Whether to add the statistics across bands.
    n_jobs : int, optional
        The number of images to process in parallel.
    memory : str, optional
        A directory in which each image's features are cached.

    Examples
    --------
    >>> from sktexture import OGDFBank
    >>> noise = np.random.default_rng(0).normal(size=(1, 300, 300))
    >>> bands = OGDFBank(scales=(1,), n_orientations=1, filters="edge1").fit_transform(noise)
    >>> features = MomentFeatures().fit(bands)
    >>> print(features.get_feature_names_out()[3], features.transform(bands)[0, 3].round(1))
    mix0_edge1_scale1_0deg_flatness 0.8
    """

    def __init__(
        self,
        *,
        n_mixtures: int = 9,
        joint: bool = True,
        n_jobs: int | None = None,
        memory: Any = None,
    ):
        self.n_mixtures = n_mixtures
        self.joint = joint
        self.n_jobs = n_jobs
        self.memory = memory

    def learn(self, subbands: Subbands, y: Any) -> None:
        check_number("n_mixtures", self.n_mixtures, 1, 1024, integer=True)
        check_choice("joint", self.joint, (True, False))
        self.tuning_ = MomentTuning()

    def support_radius(self, bands: list[Band]) -> int:
        return max(max(band.step) for band in bands) if self.joint else 0

    def values_needed(self, name: str) -> int:
        # Statistics other than the mean of a map use moments up to the third.
        return 1 if name.endswith(("mean", "tint", "scale", "anisotropy")) else 3

    def measure_columns(self, responses: Responses, grids: list[Windows]) -> Iterator[Columns]:
        image, log_scales = responses.image, []
        mixtures = mix_channels(image, self.n_mixtures)
        min_std = self.tuning_.floor * responses.bank.range_in_
        cross_band = CrossBandStatistics(mixtures, min_std, self.tuning_.ratio_floor)
        yield Columns("mix0_mean", compute_means(mixtures[0], grids))
        for c in range(image.n_channels if image.n_channels > 1 else 0):
            yield Columns(
                FeatureInfo(f"ch{c}_tint", "tint", channel=c),
                compute_means(image.plane(c) - mixtures[0], grids),
            )
        for index, mixture in enumerate(mixtures):
            for band, values in responses.filter(mixture):
                describe = partial(describe_statistics, band, index)
                windows = [grid.on_lattice(values.shape, band.step, band.origin) for grid in grids]
                if band.lowpass:
                    yield Columns(describe("mean"), [compute_means(values, windows)])
                    continue
                floor = self.tuning_.unitless_floor if band.unitless else min_std
                scale = compute_means(np.abs(values), windows) + floor
                yield Columns(describe("log_scale"), [log_scale := np.log(scale)])
                if index == 0:
                    log_scales.append((band.scale, describe("relative_scale"), log_scale))
                    if self.joint:
                        cross_band.add_band(band, values, floor)
                    skew = compute_means(values, windows) / scale
                    flatness = scale / (np.sqrt(compute_means(values * values, windows)) + floor)
                    yield Columns(describe("skew", "flatness"), [skew, flatness])
        for _, group in groupby(log_scales, lambda entry: entry[0]):
            _, names, maps = zip(*group, strict=True)
            yield Columns(chain(*names), maps - np.mean(maps, axis=0))
        if self.joint:
            yield from cross_band.measure_columns(grids)
