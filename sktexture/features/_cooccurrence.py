"""Haralick's features of grey-level co-occurrence."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils import check_choices, check_number, check_numbers, register_storable
from ..banks import Band, Subbands
from ..exceptions import Argument, InputError
from ..metadata import FeatureInfo
from ..stats import (
    HARALICK,
    MAX_LEVELS,
    Windows,
    compute_haralick,
    compute_pair_offset,
    quantize_levels,
)
from ._bandwise import PerBandFeatures
from ._value_ranges import estimate_band_ranges

_MAX_DISTANCE = 512


def _pool_mean(by_angle: NDArray) -> NDArray:
    count = np.count_nonzero(by_angle == by_angle, axis=0)
    return np.nansum(by_angle, axis=0) / np.where(count, count, np.nan)


def _pool_range(by_angle: NDArray) -> NDArray:
    return np.fmax.reduce(by_angle) - np.fmin.reduce(by_angle)


# Both ignore the angles at which a thin region has no pairs.
_POOLS = {"mean": _pool_mean, "range": _pool_range}


@register_storable
class CooccurrenceFeatures(PerBandFeatures):
    """Haralick's thirteen statistics of each band's co-occurrence matrices, and dissimilarity.

    A matrix is symmetric, and counts the pairs whose pixels both have data and both lie in the
    image, window or region. Levels count from 0 and logarithms are natural. A constant area has a
    correlation of 1 and information correlations of 0. :doc:`/features` defines the statistics.

    Parameters
    ----------
    levels : int, default=32
        The number of grey levels, from 2 to 256.
    value_range : (float, float), optional
        The range that is quantised into equal levels; values outside it are clipped. By default
        `fit` learns each band's minimum and maximum, excluding far outliers.
    distances : sequence of float, default=(1,)
        Between the pixels of a pair, in entries of the band, from 1 to 512. Offsets are rounded to
        integers, as in scikit-image.
    angles : sequence of float, default=(0, 45, 90, 135)
        In degrees, from the column axis towards the row axis.
    pooling : {"mean", "range"} or a sequence of them, optional
        Give the mean or the range of each statistic over the angles, instead of one value per angle.
    statistics : sequence of str, optional
        By default all of ``ASM``, ``contrast``, ``correlation``, ``variance``, ``homogeneity``,
        ``sum_average``, ``sum_variance``, ``sum_entropy``, ``entropy``, ``difference_variance``,
        ``difference_entropy``, ``information_correlation1``, ``information_correlation2`` and
        ``dissimilarity``.
    n_jobs : int, optional
        The number of images to process in parallel.
    memory : str, optional
        A directory in which each image's features are cached. Folds that learn different ranges
        cannot share entries, so pass `value_range` as well.

    Attributes
    ----------
    value_ranges_ : ndarray of shape (n_bands, 2)
        The range of each band of each channel.

    Examples
    --------
    >>> stripes = np.tile([0, 255], (16, 8))
    >>> features = CooccurrenceFeatures(levels=4, angles=(0, 90), statistics="contrast")
    >>> features.fit_transform([stripes])
    array([[9., 0.]])
    >>> print(features.get_feature_names_out()[0])
    ch0_pixels_distance1_0deg_contrast
    """

    def __init__(
        self,
        *,
        levels: int = 32,
        value_range: tuple[float, float] | None = None,
        distances: Sequence[float] = (1,),
        angles: Sequence[float] = (0, 45, 90, 135),
        pooling: str | Sequence[str] | None = None,
        statistics: str | Sequence[str] | None = None,
        n_jobs: int | None = None,
        memory: Any = None,
    ):
        self.levels = levels
        self.value_range = value_range
        self.distances = distances
        self.angles = angles
        self.pooling = pooling
        self.statistics = statistics
        self.n_jobs = n_jobs
        self.memory = memory

    def learn(self, subbands: Subbands, y: Any) -> None:
        self.levels_ = check_number("levels", self.levels, 2, MAX_LEVELS, integer=True)
        self.distances_ = check_numbers("distances", self.distances, 1, _MAX_DISTANCE)
        self.angles_ = check_numbers("angles", self.angles, -360, 360)
        self.pooling_ = (
            [] if self.pooling is None else check_choices("pooling", self.pooling, _POOLS)
        )
        statistics = HARALICK if self.statistics is None else self.statistics
        self.statistics_ = check_choices("statistics", statistics, HARALICK)
        quarters = np.array(self.angles_) / (np.pi / 4)
        if quarters.any() and np.allclose(quarters, quarters.round(), rtol=0, atol=1e-6):
            raise ValueError(
                f"Got angles={self.angles!r}, which look like radians, but they must be in degrees."
            )
        if self.value_range is None:
            self.value_ranges_ = estimate_band_ranges(subbands, self.levels_)
        else:
            n_bands = len(subbands.bank.list_outputs())
            self.value_ranges_ = np.tile(self._check_value_range(), (n_bands, 1))

    def _check_window(self, size: int) -> None:
        offsets = [compute_pair_offset(max(self.distances_), angle) for angle in self.angles_]
        span = np.abs(offsets).max() * min(min(band.step) for band in self.bank_.bands_)
        if size <= span:
            raise InputError(
                t"Got {Argument('window', size)}, but with distances={self.distances!r} the pixels "
                t"of a pair are {span} apart. Use a larger window."
            )

    def _check_value_range(self) -> NDArray:
        bounds = np.asarray(self.value_range)
        if bounds.shape == (2,) and bounds.dtype.kind in "iuf":
            bounds = bounds.astype(float)
            if 0 < bounds[1] - bounds[0] < np.inf:
                return bounds
        raise ValueError(
            f"Got value_range={self.value_range!r}, but it must be None or a finite (low, high) with "
            "low < high, such as (0, 255)."
        )

    def _describe_band(self, band: Band, channel: int | None) -> Iterator[FeatureInfo]:
        for distance in self.distances_:
            base = band.describe(channel).add_statistic(f"distance{distance:g}")
            columns = [base.add_statistic(pooling) for pooling in self.pooling_] or [
                base._replace(name=f"{base.name}_{angle:g}deg", angle=angle)
                for angle in self.angles_
            ]
            yield from (info.add_statistic(name) for info in columns for name in self.statistics_)

    def _measure_band(self, index: int, values: NDArray, windows: Windows, band: Band) -> NDArray:
        # Zero may be a boundary between levels, and a constant image gives rounding noise around it.
        noise = 0 if band.lowpass else windows.resolution
        low, high = self.value_ranges_[index]
        grey = quantize_levels(values, low, high, self.levels_, noise)
        selected = [HARALICK.index(name) for name in self.statistics_]
        results = []
        for distance in self.distances_:
            offsets = (compute_pair_offset(distance, angle) for angle in self.angles_)
            by_angle = [
                compute_haralick(grey, windows, self.levels_, offset)[selected]
                for offset in offsets
            ]
            results += [_POOLS[name](np.array(by_angle)) for name in self.pooling_] or by_angle
        return np.concatenate(results)
