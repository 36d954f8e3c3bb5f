"""Fractal dimension as a feature."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from .._utils import check_numbers, register_storable
from ..banks import Band, Subbands
from ..stats import Windows, estimate_fractal_dimension
from ._bandwise import BandFeatures


@register_storable
class FractalFeatures(BandFeatures):
    """Fractal dimension of each band, seen as a surface.

    The estimate is ``3 - H``, where the mean squared difference between entries `lags` apart grows
    like ``lag ** (2 * H)``. It is 2 for a smooth or flat surface and 3 for white noise, independently of
    contrast. An oscillating band is not a fractal, and can give more than 3.

    Parameters
    ----------
    lags : sequence of int, default=(1, 2, 4)
        At least two distances, in entries of the band, up to 64.
    n_jobs : int, optional
        The number of images to process in parallel.
    memory : str, optional
        A directory in which each image's features are cached.

    Examples
    --------
    >>> import numpy as np
    >>> FractalFeatures().fit_transform(np.random.default_rng(0).random((1, 200, 200))).round(1)
    array([[3.]])
    """

    def __init__(
        self, *, lags: Sequence[int] = (1, 2, 4), n_jobs: int | None = None, memory: Any = None
    ):
        self.lags = lags
        self.n_jobs = n_jobs
        self.memory = memory

    def learn(self, subbands: Subbands, y: Any) -> None:
        if len(check_numbers("lags", self.lags, 1, 64, integer=True)) < 2:
            raise ValueError(f"Got lags={self.lags!r}, but a slope needs at least two.")

    def support_radius(self, bands: list[Band]) -> int:
        return (max(self.lags) + 1) // 2 * max(max(band.step) for band in bands)

    def values_needed(self, name: str) -> int:
        return max(self.lags) + 1

    def parameter_names(self, band: Band) -> Sequence[str]:
        return ("fractal_dimension",)

    def measure(self, values: NDArray, windows: Windows, band: Band) -> Sequence[NDArray]:
        return (estimate_fractal_dimension(values, windows, list(self.lags)),)
