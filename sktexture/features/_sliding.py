"""Features of the window around each pixel."""

from collections.abc import Iterator, Sequence
from math import lcm
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from sklearn.base import clone

from .._utils import check_number, check_numbers, register_storable, round_up
from ..banks import Responses
from ..images import interpolate_points
from ..metadata import FeatureInfo
from ..stats import Windows
from ._base import BaseFeatures
from ._local import LocalFeatures

MAX_WINDOW = 1023
# Larger tiles spend less on their halo, and take more memory.
_VALUES_PER_TILE = 2**25
_MIN_TILE_SIZE, _MAX_TILE_SIZE = 256, 1024
# Sets the default stride. More nodes locate borders more precisely, at quadratic cost.
_NODES_PER_WINDOW = 6


def _fill_empty_windows(maps: NDArray) -> None:
    """Copy the nearest value to windows without data, so that interpolation gives no NaN."""
    previous = nearest = None
    for index in np.flatnonzero(np.isnan(maps).reshape(len(maps), -1).any(axis=1)):
        is_empty = np.isnan(maps[index])
        if previous is None or not np.array_equal(is_empty, previous):
            previous = is_empty
            nearest = ndimage.distance_transform_edt(
                is_empty, return_distances=False, return_indices=True
            )
        maps[index] = 0 if is_empty.all() else maps[index][tuple(nearest)]  # type: ignore[arg-type]


@register_storable
class SlidingWindowFeatures(LocalFeatures):
    """Describe each pixel by a statistic of the window around it.

    The statistic is measured on a grid and interpolated between its nodes. Large images are
    processed in tiles, skipping those without requested pixels. Windows are clipped at the borders.

    Parameters
    ----------
    features : features step
        Such as `AlphaStableFeatures`.
    window : int or sequence of int, default=25
        The side of the window in pixels, from 3 to 1023. Several give the features of each.
    stride : int, optional
        Pixels between nodes; 1 measures every window. The default is a sixth of the smallest window.
    n_jobs : int, optional
        The number of tiles, or of bands of a single tile, to process in parallel. The default is
        that of `features`.
    memory : str, optional
        A directory in which each tile's features are cached. The default is that of `features`.

    Attributes
    ----------
    features_ : features step
        A fitted clone of `features`.
    stride_ : int
    radius_ : int
        The largest distance in pixels at which the image affects a pixel's features, filters
        included. Twice this is a safe `gap` for `SpatialBlockKFold`.

    Examples
    --------
    >>> from sktexture import DistributionFeatures
    >>> images = [np.random.default_rng(0).normal(size=(40, 60))]
    >>> local = SlidingWindowFeatures(DistributionFeatures(), window=9).fit(images)
    >>> local.feature_maps(images)[0].shape
    (40, 60, 2)
    """

    def __init__(
        self,
        features: BaseFeatures,
        *,
        window: int | Sequence[int] = 25,
        stride: int | None = None,
        n_jobs: int | None = None,
        memory: Any = None,
    ):
        self.features = features
        self.window = window
        self.stride = stride
        self.n_jobs = n_jobs
        self.memory = memory

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the statistic, and name the features.

        Parameters
        ----------
        X : Pixels, batch of images, or Subbands of either
        y : array-like of shape (n_pixels,), optional

        Returns
        -------
        self
        """
        if not isinstance(self.features, BaseFeatures):
            raise TypeError(
                f"Got features={self.features!r}, but it must be one features step, such as "
                "AlphaStableFeatures(). To combine several, use a FeatureUnion of SlidingWindowFeatures."
            )
        self.windows_ = check_numbers("window", self.window, 3, MAX_WINDOW, integer=True)
        min_size = min(self.windows_)
        stride = max(min_size // _NODES_PER_WINDOW, 1) if self.stride is None else self.stride
        self.stride_ = check_number("stride", stride, 1, min_size, integer=True)
        subbands = self._fit_input(X, y)
        self.features_ = clone(self.features)._fit_subbands(subbands, y)
        self.features_._check_window(min_size)
        self._set_columns(self._describe_output())
        filter_radius = self.bank_.radius_ + self.features_.support_radius(subbands.bands)
        self.radius_ = filter_radius + max(self.windows_) // 2 + self.stride_ - 1
        self.alignment_ = lcm(self.bank_.alignment, self.stride_ * self.features_.window_alignment)
        side = self.stride_ * (_VALUES_PER_TILE / len(self.feature_names_)) ** 0.5
        self.tile_size_ = round_up(
            max(min(int(side), _MAX_TILE_SIZE), _MIN_TILE_SIZE, 2 * self.radius_), self.alignment_
        )
        return self

    def _describe_output(self) -> Iterator[FeatureInfo]:
        for size in self.windows_:
            for info in self.features_.get_feature_metadata():
                family = f"{info.family or info.name}_window{size}"
                yield info._replace(name=f"{info.name}_window{size}", family=family)

    def _measure_tile(self, responses: Responses) -> list[NDArray]:
        """Return one array of shape (*grid_shape, n_features)."""
        grids = [
            Windows.sliding(responses.image.shape, size, self.stride_) for size in self.windows_
        ]
        maps = self.features_._measure_grids(responses, grids, np.float32).reshape(
            -1, *grids[0].shape
        )
        _fill_empty_windows(maps)
        return [np.ascontiguousarray(np.moveaxis(maps, 0, -1), np.float32)]

    def _write_rows(
        self, maps: list[NDArray], out: NDArray, rows: NDArray, *coordinates: NDArray
    ) -> None:
        interpolate_points(maps[0], self.stride_, coordinates, rows, out)

    def _get_option(self, name: str) -> Any:
        value = getattr(self, name)
        return getattr(self.features, name, None) if value is None else value
