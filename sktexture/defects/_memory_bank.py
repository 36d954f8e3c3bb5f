"""Nearest-neighbour distances to good patches, which reveal defects unlike the synthetic ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from sklearn.utils import gen_batches

from .._utils import register_storable
from ._features import FeatureGrid

# The spacing of patches in grid points, and the width in pixels of the zone around missing data in
# which features are replaced. Stored models depend on both.
PATCH_STEP, _GAP_MARGIN = 4, 8
# The bank keeps this many principal components, and treats its other components as 0.
_N_AXES = 48
_BATCH_SIZE = 512


def compute_patch_descriptors(grid: FeatureGrid, sigma: float) -> NDArray:
    """Return Gaussian-weighted feature means, of shape (n_patch_rows, n_patch_columns, n_features)."""
    vertical, horizontal = (
        ndimage.gaussian_filter1d(np.eye(side, dtype=np.float32), sigma, axis=0)[::PATCH_STEP]
        for side in grid.valid.shape
    )
    maps = grid.maps
    if grid.gap_distance is not None:
        # Inpainted pixels are anomalous, so features near them are blended into the image's medians.
        weight = np.clip(grid.gap_distance / _GAP_MARGIN - 1, 0, 1)
        maps = weight * maps + (1 - weight) * grid.medians[:, None, None]
    return np.moveaxis(vertical @ maps @ horizontal.T, 0, -1)


@register_storable
@dataclass(frozen=True, eq=False)
class PatchMemoryBank:
    """The principal components of good patches' descriptors, with the fold of each patch."""

    center: NDArray
    axes: NDArray
    embeddings: NDArray
    folds: NDArray

    @classmethod
    def fit(cls, descriptors: NDArray, folds: NDArray) -> Self:
        center, std = descriptors.mean(axis=0), descriptors.std(axis=0) + 0.01
        standardized = (descriptors - center) / std
        axes = np.linalg.eigh(standardized.T @ standardized)[1][:, ::-1] / std[:, None]
        return cls(center, axes, (descriptors - center) @ axes[:, :_N_AXES], folds)

    def compute_novelty(self, descriptors: NDArray, folds: NDArray | None = None) -> NDArray:
        """Return log(1 + squared distance) to the nearest patch outside each descriptor's fold."""
        points = (descriptors - self.center) @ self.axes
        bank_norms = (self.embeddings**2).sum(axis=1)
        squared_distances = np.einsum("ij,ij->i", points, points)
        for batch in gen_batches(len(points), _BATCH_SIZE):
            terms = (-2 * points[batch, : self.embeddings.shape[1]]) @ self.embeddings.T
            terms += bank_norms
            if folds is not None:
                # Patches of the same fold are replaced by the mean patch, which is the origin.
                terms[folds[batch, None] == self.folds] = 0
            squared_distances[batch] += terms.min(axis=1)
        return np.log(np.maximum(squared_distances, 0) + 1)
