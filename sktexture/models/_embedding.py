"""An unsupervised low-dimensional embedding of multi-scale features."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils import check_number, register_storable
from ..metadata import get_feature_metadata
from ._columns import ColumnSelector, find_scale_blocks, select_columns
from ._samples import FLOAT_DTYPES, iter_row_batches, merge_duplicates
from ._standardization import KNEE, compress_z_scores, fit_standardization
from ._whitening import apply_whitening, fit_whitening_axes

# The whitening strengths for differences between an image's scales, and between nearest neighbours.
# Larger values add invariance, and merge materials that differ only in those directions.
_SCALE_ENERGY, _NEIGHBOUR_ENERGY = 2.0, 15.0
# A small collection uses fewer neighbours, because the further ones are other materials.
_MAX_NEIGHBOURS, _IMAGES_PER_NEIGHBOUR = 5, 12
# Components are divided by their singular value to this power; 1 would whiten them fully.
_SINGULAR_VALUE_POWER = 0.15
# `fit` uses at most about `_MAX_ENTRIES` entries per scale, within these bounds on the images.
_MIN_IMAGES, _MAX_IMAGES, _MAX_ENTRIES = 300, 2000, 2**21


def _normalize_energy(differences: NDArray, energy: float) -> NDArray:
    rows = differences.reshape(-1, differences.shape[-1])
    return rows * (energy**0.5 / max(float(np.linalg.norm(rows)), 1e-3))


def _fit_components(centered: NDArray, nuisance: NDArray, n_components: int) -> NDArray:
    """Return the principal axes of `centered`, after whitening by the scatter of `nuisance`."""
    energy = float(np.vdot(nuisance, nuisance))
    axes = fit_whitening_axes(nuisance, energy / (1 + energy))
    whitened = apply_whitening(centered, axes)
    _, values, vectors = randomized_svd(whitened, n_components, random_state=0)
    rank = np.count_nonzero(values > max(1e-4 * values[0], 1e-6))
    components = np.zeros((n_components, centered.shape[1]))
    divisors = values[:rank, None] ** _SINGULAR_VALUE_POWER
    components[:rank] = apply_whitening(vectors[:rank], axes) / divisors
    return components


@register_storable
class ScaleEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Reduce the table of `JointFeatures` to a few coordinates in which similar textures are close.

    Differences between an image's scales, and between nearest neighbours, are treated as nuisance
    variation and whitened. PCA follows. Each output row is scaled to a mean square of 1, so Euclidean
    and cosine distances give the same ranking.

    Parameters
    ----------
    n_components : int, default=32
        The number of coordinates. Those beyond the number of training images minus one are 0.
    columns : str or ColumnSelector, optional
        The columns to use; all by default. A string is a regular expression for their names.
    n_scales : int, optional
        The layout of a table without feature metadata, as in `ScaleVotingClassifier`. If both are
        absent, `fit` warns and treats the table as one scale.

    Attributes
    ----------
    blocks_ : ndarray of shape (n_scales, n_columns)
        The column indices of each scale.
    mean_, scale_ : ndarray of shape (n_features,)
    limits_ : ndarray of shape (2, n_features)
    knee_ : float
        Z-scores are compressed logarithmically beyond this value.
    center_ : ndarray of shape (n_columns,)
    components_ : ndarray of shape (n_components, n_columns)
    n_features_in_ : int
    """

    def __init__(
        self,
        *,
        n_components: int = 32,
        columns: ColumnSelector | str | None = None,
        n_scales: int | None = None,
    ):
        self.n_components = n_components
        self.columns = columns
        self.n_scales = n_scales

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Fit the standardization and the components.

        Parameters
        ----------
        X : array-like of shape (n_images, n_features)
        y : ignored

        Returns
        -------
        self
        """
        n_components = check_number("n_components", self.n_components, 1, 4096, integer=True)
        table, metadata = validate_data(self, X, dtype=FLOAT_DTYPES), get_feature_metadata(X)
        blocks = find_scale_blocks(metadata, self.n_scales, required=False)
        self.blocks_ = select_columns(blocks, metadata, self.columns, required=True)
        self.knee_ = KNEE
        # A duplicate would be its original's nearest neighbour, with a difference of 0.
        rows = merge_duplicates(table, np.zeros(len(table)), None, 0)[0]
        rows = rows[: np.clip(_MAX_ENTRIES // self.blocks_.shape[1], _MIN_IMAGES, _MAX_IMAGES)]
        self.limits_, self.mean_, self.scale_ = fit_standardization(
            table, rows, np.ones(len(rows)), self.blocks_
        )
        by_scale = self._standardize_blocks(table[rows])
        means = by_scale.mean(axis=1)
        self.center_ = means.mean(axis=0)
        nuisance = _normalize_energy(by_scale - means[:, None], _SCALE_ENERGY)
        means -= self.center_
        self.components_ = _fit_components(means, nuisance, n_components)
        if n_neighbours := min(len(rows) // _IMAGES_PER_NEIGHBOUR, _MAX_NEIGHBOURS):
            index = NearestNeighbors(n_neighbors=n_neighbours)
            nearest = index.fit(normalize(means @ self.components_.T)).kneighbors()[1]
            differences = _normalize_energy(means[nearest] - means[:, None], _NEIGHBOUR_ENERGY)
            nuisance = np.vstack([nuisance, differences])
            self.components_ = _fit_components(means, nuisance, n_components)
        return self

    def transform(self, X: ArrayLike) -> NDArray:
        """Compute the coordinates of each image.

        Parameters
        ----------
        X : array-like of shape (n_images, n_features)

        Returns
        -------
        ndarray of shape (n_images, n_components)
        """
        check_is_fitted(self)
        table = validate_data(self, X, dtype=FLOAT_DTYPES, reset=False)
        batches = iter_row_batches(*table.shape)
        means = (self._standardize_blocks(table[rows]).mean(axis=1) for rows in batches)
        coordinates = [(batch - self.center_) @ self.components_.T for batch in means]
        return normalize(np.vstack(coordinates)) * np.sqrt(len(self.components_))

    def _standardize_blocks(self, table: NDArray) -> NDArray:
        clipped = np.clip(table, *self.limits_)
        z_scores = compress_z_scores(clipped, self.mean_, self.scale_, self.knee_)
        return z_scores.take(self.blocks_, axis=1)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)
