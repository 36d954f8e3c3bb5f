"""Statistics across the bands of each scale."""

from collections.abc import Iterator
from itertools import compress, islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from .._utils import check_choice, check_number, iter_groups, register_storable
from ..banks import Band, Responses, Subbands
from ..images import estimate_channel_gains
from ..metadata import FeatureInfo, FeatureTable
from ..stats import Windows, are_columns_informative
from ._base import BaseFeatures, Columns
from ._joint_cleaning import Cleaner, find_max_magnitude
from ._joint_layout import ScaleBlock, compute_blur_radius, make_layout
from ._joint_maps import ImageMaps, MapStack
from ._joint_measuring import measure_image, measure_window
from ._joint_statistics import BlockStatistics, FeatureGroup, describe_block
from ._joint_tuning import JointTuning
from ._map_moments import MapMoments

_MAX_BANDS_PER_SCALE = 256
# The sample on which orientation="auto" is decided, which bounds the cost in a large set.
_ORIENTATION_IMAGES, _ORIENTATION_CLASSES = 1500, 300


def _is_orientation_needed(table: NDArray, y: Any, oriented: NDArray) -> bool:
    if y is None or type_of_target(y) not in ("binary", "multiclass"):
        return False
    codes = np.unique(np.ravel(y), return_inverse=True)[1]
    classes = [members for _, members in islice(iter_groups(codes), _ORIENTATION_CLASSES)]
    sample = np.concatenate([members[: _ORIENTATION_IMAGES // len(classes)] for members in classes])
    return are_columns_informative(table[sample].astype(float), codes[sample], oriented)


def _compress_columns(table: NDArray, mask: NDArray) -> NDArray:
    """Select columns in place, because a copy of a large table may not fit in memory."""
    out = table.reshape(-1)[: len(table) * np.count_nonzero(mask)].reshape(len(table), -1)
    for start in range(0, len(table), 256):
        out[start : start + 256] = table[start : start + 256].compress(mask, axis=1)
    return out


@register_storable
class JointFeatures(BaseFeatures):
    """A multivariate normal distribution of all the bands of each scale.

    The features are its mean and the matrix logarithm of its covariance, so they capture the
    correlations between bands. The bank filters the mean of the channels. Bands enter as log
    magnitudes, except unitless ones such as those of `InvariantBank`, which enter unchanged. The
    image blurred to the scale, ``brightness``, is added to them and replaces any lowpass band.

    Each channel's difference from the mean channel gives three more maps: its ``tint``, that tint's
    bandpass detail, and the detail's magnitude. Only their correlations with the bands are features,
    so the cost is linear in the number of channels.

    The columns form one block for each scale, finest first, and a block starts with a constant column
    that holds its scale. `ScaleVotingClassifier` reads this layout from the feature metadata. A large
    image is processed in tiles. In windows this step is much slower than the others, because each
    window needs a matrix logarithm.

    Parameters
    ----------
    ridge : float, default=0.01
        Added to the variances, so that the logarithm does not amplify noise.
    tone : bool, default=True
        Include the mean and log standard deviation of the brightness.
    color : bool, default=True
        Include the colour features, if there are several channels.
    orientation : bool or "auto", default=True
        Include the means of `InvariantBank`'s orientation maps. "auto" keeps them only if the labels
        passed to `fit` need them: if they alone separate two classes of three or more images, or
        correct a third of the leave-one-out errors of a nearest-mean classifier. In windows, "auto"
        keeps them.
    clean : bool, default=True
        In whole images, exclude a uniform frame or bar, isolated hot pixels, and rare values far
        above the training range. Also rescale a channel in other units to the range of the rest.
    extras : bool, default=False
        Also include each band's extremes, which reveal small defects; the amount that `clean`
        removed; the anisotropy; and, with `tone`, contrasts and tints relative to the brightness.
    n_jobs : int, optional
        The number of images to process in parallel.
    memory : str, optional
        A directory in which each image's features are cached.

    Attributes
    ----------
    columns_ : ndarray of bool
        The mask of the measured features that are output.
    gains_ : ndarray of shape (n_channels,)
        The factor by which `clean` multiplies each channel.
    limit_ : float
        Larger magnitudes count as missing, if an image has few of them.

    Examples
    --------
    >>> from sktexture import OGDFBank
    >>> bank = OGDFBank(scales=(2,), n_orientations=2, filters="edge1")
    >>> features = JointFeatures().fit(bank.fit_transform([np.eye(32)]))
    >>> print(*features.get_feature_names_out()[[0, 1, 4]])
    scale2 scale2_edge1_0deg_mean scale2_edge1_0deg_with_edge1_90deg
    """

    _excluded_from_key = (*BaseFeatures._excluded_from_key, "columns_")

    def __init__(
        self,
        *,
        ridge: float = 0.01,
        tone: bool = True,
        color: bool = True,
        orientation: bool | str = True,
        clean: bool = True,
        extras: bool = False,
        n_jobs: int | None = None,
        memory: Any = None,
    ):
        self.ridge = ridge
        self.tone = tone
        self.color = color
        self.orientation = orientation
        self.clean = clean
        self.extras = extras
        self.n_jobs = n_jobs
        self.memory = memory

    def fit(self, X: Any, y: Any = None) -> Self:
        """Name the features and, if `orientation` is "auto", decide whether to keep it.

        Parameters
        ----------
        X : Subbands or batch of images
        y : array-like of shape (n_images,), optional
            Without class labels, "auto" drops the orientation.

        Returns
        -------
        self
        """
        if self.orientation == "auto":
            self.fit_transform(X, y)
            return self
        return super().fit(X, y)

    def fit_transform(self, X: Any, y: Any = None) -> NDArray:
        """`fit`, then `transform`, measuring each image once."""
        super().fit(X, y)
        table = self._measure_table(X, self.tuning_.dtype)
        if self.orientation == "auto":
            metadata = self.get_feature_metadata()
            oriented = metadata.get_mask(statistic="component")
            if not _is_orientation_needed(table, y, oriented):
                self.columns_, self._metadata = ~oriented, metadata.select(~oriented)
        return FeatureTable(_compress_columns(table, self.columns_), self.get_feature_metadata())

    def _compute_table(self, X: Any) -> NDArray:
        check_is_fitted(self, "feature_names_")
        return _compress_columns(self._measure_table(X, self.tuning_.dtype), self.columns_)

    def _describe_output(self) -> Iterator[FeatureInfo]:
        return compress(super()._describe_output(), self.columns_)

    def learn(self, subbands: Subbands, y: Any) -> None:
        check_number("ridge", self.ridge, 1e-6, 1e6)
        for name in ("tone", "color", "clean", "extras"):
            check_choice(name, getattr(self, name), (True, False))
        check_choice("orientation", self.orientation, (True, False, "auto"))
        self.tuning_ = JointTuning()
        for block in make_layout(subbands.bank).blocks:
            check_number("bands per scale", len(block.joint), 0, _MAX_BANDS_PER_SCALE)
        self.gains_, self.limit_ = np.ones(self.n_channels_in_), np.inf
        if self.clean and isinstance(subbands.samples, list):
            self.gains_ = estimate_channel_gains(subbands.images)
            largest = max(map(find_max_magnitude, subbands.images)) or np.inf
            # Coarse quantisation gives the folds of a search the same limit and cache key.
            self.limit_ = float(2 * 4 ** np.ceil(np.log2(largest) / 2))

    def _fit_subbands(self, subbands: Subbands, y: Any) -> Self:
        super()._fit_subbands(subbands, y)
        self.columns_ = np.ones(len(self.feature_names_), bool)
        return self

    def values_needed(self, name: str) -> int:
        return 3 if name in ("covariance", "log_variance", "log_deviation") else 1

    def support_radius(self, bands: list[Band]) -> int:
        return compute_blur_radius(bands)

    def measure_columns(self, responses: Responses, grids: list[Windows]) -> Iterator[Columns]:
        is_single_window = isinstance(grids[0], Windows) and grids[0].shape == (1, 1)
        is_cleaned = self.clean and is_single_window
        cleaner = Cleaner(self.gains_, self.limit_, self.tuning_) if is_cleaned else None
        maps = ImageMaps(
            responses, make_layout(self.bank_), self.tuning_, cleaner, self.color, is_single_window
        )
        if is_single_window:
            for block, moments in zip(maps.blocks, measure_image(maps), strict=True):
                metadata, values = self._compute_features(maps, block, moments)
                yield Columns(metadata, values.reshape(-1, 1, 1, 1))
        else:
            for block, stack in zip(maps.blocks, maps.iter_stacks(maps.tiles[0]), strict=True):
                by_grid = [self._measure_windows(maps, block, stack, grid) for grid in grids]
                yield Columns((), np.moveaxis(np.array(by_grid), -1, 0))

    def _measure_windows(
        self, maps: ImageMaps, block: ScaleBlock, stack: MapStack, grid: Windows
    ) -> NDArray:
        def compute_values(window: NDArray) -> NDArray:
            moments = measure_window(maps, block, np.moveaxis(window, -1, 0))
            return self._compute_features(maps, block, moments)[1]

        windows = grid.on_lattice(stack.shape, (block.step,) * 2, (0, 0))
        return windows.apply(compute_values, np.moveaxis(stack.planes, 0, -1))

    def _compute_features(
        self, maps: ImageMaps, block: ScaleBlock, moments: MapMoments
    ) -> tuple[Iterator[FeatureInfo], NDArray]:
        groups = list(self._iter_groups(maps, block, moments))
        values = np.concatenate([[block.scale], *(group.values for group in groups)])
        return describe_block(block.scale, groups), values if moments.n_pixels else values * np.nan

    def _iter_groups(
        self, maps: ImageMaps, block: ScaleBlock, moments: MapMoments
    ) -> Iterator[FeatureGroup]:
        statistics = BlockStatistics(block, moments, maps.normalisation)
        yield from statistics.measure_gaussian(self.ridge, self.tuning_.rounding)
        if self.tone:
            yield from statistics.measure_tone()
        if maps.n_tints:
            yield from statistics.measure_colour(self.ridge)
        if self.orientation:
            yield from statistics.measure_orientation()
        if self.extras:
            yield from statistics.measure_anisotropy()
            yield from statistics.measure_ratios() if self.tone else ()
            yield from statistics.measure_extremes(maps.frame_fraction, maps.n_spikes)
