"""Statistics that describe each band on its own."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._utils import map_parallel
from ..banks import Band, BankContract, Responses
from ..images import RESOLUTION
from ..metadata import FeatureInfo
from ..stats import Regions, Windows
from ._base import BaseFeatures, Columns


def list_band_resolutions(responses: Responses) -> list[float]:
    """Return the magnitude of the rounding noise in each band of each channel."""
    by_channel = responses.image.resolution
    if responses.bank.joins_channels:
        by_channel = by_channel.max(keepdims=True)
    return [RESOLUTION if b.unitless else r for r in by_channel.tolist() for b in responses.bands]


class PerBandFeatures(BaseFeatures):
    """Measures each band of each channel separately, in parallel if the image has several workers."""

    @abstractmethod
    def _describe_band(self, band: Band, channel: int | None) -> Iterator[FeatureInfo]:
        """Yield the metadata of a band's features. `transform` never starts the generator."""

    @abstractmethod
    def _measure_band(self, index: int, values: NDArray, windows: Windows, band: Band) -> NDArray:
        """Return shape (n_features, *windows.shape) for entry `index` of ``bank.list_outputs()``."""

    def describe_columns(self, bank: BankContract) -> list[FeatureInfo]:
        return [info for output in bank.list_outputs() for info in self._describe_band(*output)]

    def measure_columns(self, responses: Responses, grids: list[Windows]) -> Iterator[Columns]:
        outputs, resolutions = responses.bank.list_outputs(), list_band_resolutions(responses)
        band_grids: dict[tuple, list[Windows]] = {}

        def measure_grids(index: int, response: tuple[Band, NDArray]) -> Columns:
            (band, values), resolution = response, resolutions[index]
            if (key := (resolution, band.step, band.origin)) not in band_grids:
                lattices = (g.on_lattice(values.shape, band.step, band.origin) for g in grids)
                band_grids[key] = [windows._replace(resolution=resolution) for windows in lattices]
            results = [self._measure_band(index, values, grid, band) for grid in band_grids[key]]
            stacked = np.stack(results, axis=1) if len(results) > 1 else results[0][:, None]
            return Columns(self._describe_band(*outputs[index]), stacked)

        return map_parallel(measure_grids, enumerate(responses), len(outputs), responses.n_jobs)


class BandFeatures(PerBandFeatures):
    """The base class of statistics that describe each band on its own.

    A subclass defines the two abstract methods, and then works after any bank, on whole images,
    inside `SlidingWindowFeatures` and in `region_features`. See :doc:`/writing_stages`.

    Parameters
    ----------
    n_jobs : int, optional
        The number of images to process in parallel. None is 1, except in a `joblib.parallel_config`.
    memory : str, optional
        A directory in which each image's features are cached.
    """

    @abstractmethod
    def parameter_names(self, band: Band) -> Sequence[str]:
        """Name the values that `measure` gives for a band."""

    @abstractmethod
    def measure(
        self, values: NDArray, windows: Windows, band: Band
    ) -> Sequence[ArrayLike] | NDArray:
        """Return, for each parameter, an array with an entry for each of the `windows` over `values`.

        `values` are NaN where the image has no data. A whole image is a single window.
        """

    def _describe_band(self, band: Band, channel: int | None) -> Iterator[FeatureInfo]:
        yield from map(band.describe(channel).add_statistic, self.parameter_names(band))

    def _measure_band(self, index: int, values: NDArray, windows: Windows, band: Band) -> NDArray:
        results = np.asarray(self.measure(values, windows, band))
        if isinstance(windows, Regions):  # A subsampled band has fewer entries than pixels.
            min_sizes = np.array([self.values_needed(name) for name in self.parameter_names(band)])
            sizes = windows.count_values(
                np.where(values < 0, np.nan, 0) if band.n_codes else values
            )
            return np.where(sizes < min_sizes.reshape(-1, 1, 1), np.nan, results)
        return results
