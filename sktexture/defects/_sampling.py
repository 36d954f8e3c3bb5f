"""Drawing training samples from a feature grid."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from ..filters import compute_block_extrema
from ._ensemble import EXTENDED_CLASS, GOOD_CLASS, SPOT_CLASS, Samples
from ._features import FeatureGrid
from ._memory_bank import PATCH_STEP, compute_patch_descriptors
from ._residual_features import STRIDE
from ._tuning import DefectTuning

# A defect gives at most about this many samples. Their total weight is their count to this power.
_SAMPLES_PER_DEFECT, _SIZE_POWER = 30, 0.3
# The expected number of background samples from a synthetic image.
_N_BACKGROUND_SAMPLES = 300
_MAX_HARD_FRACTION = 1 / 6


class GridSampler(NamedTuple):
    """The features of a training tile or of a copy, with the fold of each grid point."""

    grid: FeatureGrid
    folds: NDArray
    tuning: DefectTuning

    def _take_samples(
        self, indices: NDArray, weights: ArrayLike = 1.0, targets: ArrayLike = GOOD_CLASS
    ) -> Samples:
        features = self.grid.rows[indices] - self.tuning.median_centering * self.grid.medians
        n = len(indices)
        return Samples(features, self.folds.flat[indices], np.full(n, weights), np.full(n, targets))

    def sample_uniformly(self, count: int, rng: np.random.Generator) -> Samples:
        return self._take_samples(rng.permutation(np.flatnonzero(self.grid.valid))[:count])

    def select_hard_negatives(self, count: int, logits: NDArray) -> Samples:
        """Take the grid points with the highest any-defect logit, averaged over the networks."""
        valid = np.flatnonzero(self.grid.valid)
        ranked = valid[np.argsort(-logits[:, 0].mean(axis=0).flat[valid])]
        return self._take_samples(ranked[: min(count, int(_MAX_HARD_FRACTION * len(valid)) + 1)])

    def sample_patches(self, count: int, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
        """Return patch descriptors and their folds."""
        valid, folds = (x[::PATCH_STEP, ::PATCH_STEP] for x in (self.grid.valid, self.folds))
        valid = valid | (not valid.any())
        indices = rng.permutation(valid.sum())[:count]
        descriptors = compute_patch_descriptors(self.grid, self.tuning.patch_sigma)
        return descriptors[valid][indices], folds[valid][indices]

    def sample_defects(
        self, labels: NDArray, is_spot: NDArray, rng: np.random.Generator
    ) -> tuple[Samples, Samples]:
        """Sample inside the defects of `add_defects`, and in the background that adjoins none."""
        labels = compute_block_extrema(labels, STRIDE).astype(int)
        sizes = np.bincount(labels.ravel())[labels]
        uniform = np.where(self.grid.valid, rng.random(labels.shape), np.inf)
        inside = np.flatnonzero((labels > 0) & (uniform * sizes <= _SAMPLES_PER_DEFECT))
        weights = np.minimum(sizes.flat[inside], _SAMPLES_PER_DEFECT) ** (_SIZE_POWER - 1)
        is_background = ndimage.maximum_filter(labels, 3) == 0
        outside = np.flatnonzero(is_background & (uniform * uniform.size < _N_BACKGROUND_SAMPLES))
        targets = np.where(is_spot[labels.flat[inside]], SPOT_CLASS, EXTENDED_CLASS)
        return self._take_samples(inside, weights, targets), self._take_samples(outside)
