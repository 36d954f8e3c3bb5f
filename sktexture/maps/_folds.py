"""Spatial cross-validation of pixels."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from sklearn.model_selection import BaseCrossValidator, StratifiedGroupKFold

from .._utils import check_number, iter_groups, register_storable
from ..banks import Subbands
from ..images import Pixels


def _find_pixels_in_gap(train: Pixels, test: Pixels, gap: int) -> NDArray:
    """Return the mask of the `train` pixels within Chebyshev distance `gap` of a `test` pixel."""
    is_in_gap, test_groups = np.zeros(len(train), bool), dict(iter_groups(test.image_index))
    for index, indices in iter_groups(train.image_index):
        if index in test_groups:
            spacing = train.images[index].geometry.relative_spacing
            tree = KDTree(test.coordinates[test_groups[index], 1:] * spacing, balanced_tree=False)
            points = train.coordinates[indices, 1:] * spacing
            distances, _ = tree.query(points, p=np.inf, distance_upper_bound=gap + 0.5)
            is_in_gap[indices] = np.isfinite(distances)
    return is_in_gap


@register_storable
class SpatialBlockKFold(BaseCrossValidator):
    """K-fold splitter over square blocks of pixels, with a gap between training and test pixels.

    The windows of neighbouring pixels overlap, so a shuffled split overestimates accuracy. Each
    pixel is tested once. The assignment of blocks to folds is stratified by class.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds, at least 2.
    block_size : int, default=128
        The side of a block in pixels.
    gap : int
        Training pixels are more than this many rows or columns from every test pixel. Twice the
        ``radius_`` of the largest `SlidingWindowFeatures` that you try rules out any leak.
    random_state : int, RandomState or None, default=0
        Seeds the assignment of blocks to folds.

    Examples
    --------
    >>> from sktexture import labeled_pixels
    >>> X, y = labeled_pixels([np.zeros((64, 128))], [np.arange(64 * 128).reshape(64, 128) % 2])
    >>> folds = SpatialBlockKFold(2, block_size=64, gap=16)
    >>> [(len(train), len(test)) for train, test in folds.split(X, y)]
    [(3072, 4096), (3072, 4096)]
    """

    def __init__(
        self, n_splits: int = 5, *, block_size: int = 128, gap: int, random_state: Any = 0
    ):
        self.n_splits = n_splits
        self.block_size = block_size
        self.gap = gap
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds.

        Parameters
        ----------
        X, y, groups : ignored
        """
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[NDArray, NDArray]]:
        """Yield the training and test indices of each fold.

        Parameters
        ----------
        X : Pixels
            From `labeled_pixels`.
        y : array-like, optional
            The class of each pixel, for stratification.
        groups : ignored
        """
        pixels = X.samples if isinstance(X, Subbands) else X
        if not isinstance(pixels, Pixels):
            raise TypeError(
                f"Got X of type {type(X).__name__}, but SpatialBlockKFold needs the X of labeled_pixels. "
                "With TextureSegmenter, put the search inside: TextureSegmenter(GridSearchCV(...))."
            )
        check_number("n_splits", self.n_splits, 2, 1000, integer=True)
        size = check_number("block_size", self.block_size, 1, 2**20, integer=True)
        check_number("gap", self.gap, 0, 2**20, integer=True)
        block_shapes = np.array([(1, *i.geometry.scale_length(size)) for i in pixels.images])
        cells = (pixels.coordinates // block_shapes[pixels.image_index]).T
        block_ids, blocks = np.unique(
            np.ravel_multi_index(cells, cells.max(axis=1) + 1), return_inverse=True
        )
        if len(block_ids) < self.n_splits:
            raise ValueError(
                f"The labelled pixels lie in {len(block_ids)} block(s) of {size} pixels, but "
                f"{self.n_splits} folds need as many. Lower block_size or n_splits."
            )
        labels = np.zeros(len(blocks), int) if y is None else np.asarray(y)
        splitter = StratifiedGroupKFold(self.n_splits, shuffle=True, random_state=self.random_state)
        for fold, (train, test) in enumerate(splitter.split(blocks, labels, blocks)):
            train = train[~_find_pixels_in_gap(pixels[train], pixels[test], self.gap)]
            if len(train) == 0 or len(test) == 0:
                raise ValueError(
                    f"With block_size={size} and gap={self.gap}, fold {fold} has {len(train)} training "
                    f"and {len(test)} test pixels. Use larger blocks or a smaller gap."
                )
            if len(absent := np.setdiff1d(labels, labels[train])):
                warnings.warn(
                    f"Fold {fold} has no training pixel of class {absent.tolist()}.", stacklevel=2
                )
            yield train, test
