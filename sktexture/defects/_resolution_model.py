"""The anomaly score at one resolution, from the network ensemble and the memory bank."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from .._utils import register_storable
from ..filters import blur_planes, upsample_linear
from ._ensemble import NetworkEnsemble
from ._features import FeatureGrid
from ._memory_bank import PATCH_STEP, PatchMemoryBank, compute_patch_descriptors
from ._tuning import DefectTuning

_BATCH_SIZE = 1024


class ScoreComponents(NamedTuple):
    """The maps from which the anomaly score is computed, on the feature grid."""

    # Of any defect, and of an extended one. The second stays informative on a speckled surface.
    logits: NDArray
    novelty: NDArray
    valid: NDArray


def compute_logit_maps(
    ensemble: NetworkEnsemble, grid: FeatureGrid, tuning: DefectTuning
) -> NDArray:
    """Return each network's logits, of shape (n_folds, 2, grid_height, grid_width)."""
    rows, offset = grid.rows, tuning.median_centering * grid.medians
    logits = [
        ensemble.compute_logits(ensemble.make_inputs(rows[batch], offset))
        for batch in gen_batches(len(rows), _BATCH_SIZE)
    ]
    return np.dstack(logits).reshape(-1, 2, *grid.valid.shape)


def merge_logit_maps(logits: NDArray, folds: NDArray | None, tuning: DefectTuning) -> NDArray:
    """Smooth the networks' mean logits or, given `folds`, their out-of-fold logits."""
    merged = logits.mean(axis=0) if folds is None else np.choose(folds, logits)
    return blur_planes(merged, tuning.logit_sigma)


@register_storable
@dataclass(frozen=True, eq=False)
class ResolutionModel:
    """The fitted model for images that are downsampled by `reduction`."""

    reduction: int
    min_contrasts: dict[str, NDArray]
    ensemble: NetworkEnsemble
    memory_bank: PatchMemoryBank
    # The typical maxima of the components over a held-out good image.
    baseline_logits: tuple[float, ...] = (0.0, 0.0)
    baseline_novelty: float = 0.0
    novelty_std: float = 1.0

    def compute_components(
        self, grid: FeatureGrid, tuning: DefectTuning, folds: NDArray | None = None
    ) -> ScoreComponents:
        """Compute the components; out of fold if `folds`, a training tile's fold map, is given."""
        patches = compute_patch_descriptors(grid, tuning.patch_sigma)
        patch_folds = None if folds is None else folds[::PATCH_STEP, ::PATCH_STEP].ravel()
        novelty = self.memory_bank.compute_novelty(
            patches.reshape(-1, patches.shape[2]), patch_folds
        )
        return ScoreComponents(
            merge_logit_maps(compute_logit_maps(self.ensemble, grid, tuning), folds, tuning),
            upsample_linear(novelty.reshape(patches.shape[:2]), PATCH_STEP, grid.valid.shape),
            grid.valid,
        )

    def combine_components(self, components: ScoreComponents, tuning: DefectTuning) -> NDArray:
        """Combine the softplus of each component's excess over its baseline."""
        novelty_gain = tuning.novelty_gain / self.novelty_std
        excesses = [*map(np.subtract, components.logits, self.baseline_logits, strict=True)]
        excesses.append((components.novelty - self.baseline_novelty) * novelty_gain)
        any_defect, extended, novelty = (
            np.logaddexp(0, x + tuning.softplus_margin) for x in excesses
        )
        novelty = tuning.novelty_limit * np.tanh(novelty / tuning.novelty_limit)
        # The two are correlated on harmless marks, where their sum would cause false alarms.
        return np.hypot(any_defect + tuning.extended_gain * extended, novelty)
