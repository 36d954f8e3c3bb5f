"""Fitting an `AnomalyScoreModel`, and scoring its training images out of fold."""

import numpy as np
from numpy.typing import NDArray

from .._utils import map_parallel
from ..banks import ScaleSpaceBank
from ..images import ImageRef
from ._residual_features import STRIDE
from ._score_model import AnomalyScoreModel
from ._training import train_resolution_model
from ._training_set import TrainingSet
from ._training_tiles import TrainingTile, assign_folds, split_into_tiles
from ._tuning import DefectTuning

# Tiles beyond these limits are used only for the threshold.
_MAX_TILES, _MAX_PIXELS = 150, 2**25
# From this median tile area, a second level is trained on images downsampled by this factor.
_MIN_COARSE_AREA, _COARSE_REDUCTION = 384**2, 3


def fit_score_model(
    images: list[ImageRef], bank: ScaleSpaceBank, seed: int, n_jobs: int | None, verbose: bool
) -> tuple[AnomalyScoreModel, NDArray]:
    """Return the model and each image's held-out maximum score, which is NaN if it has no data."""
    tiles, tuning, rng = split_into_tiles(images), DefectTuning(), np.random.default_rng(seed)
    order = rng.permutation(len(tiles))[:_MAX_TILES]
    selected = np.sort(order[np.cumsum([tiles[index].area for index in order]) <= _MAX_PIXELS])
    training = assign_folds([tiles[index] for index in selected])
    is_large = np.median([tile.area for tile in training]) >= _MIN_COARSE_AREA
    results = [
        train_resolution_model(TrainingSet(training, reduction, bank, tuning), rng, n_jobs)
        for reduction in ((1, _COARSE_REDUCTION) if is_large else (1,))
    ]
    model = AnomalyScoreModel(bank, tuning, [level for level, _ in results])
    held_out = {index: [c[i] for _, c in results] for i, index in enumerate(selected)}

    def compute_max_score(index: int, tile: TrainingTile) -> float:
        if components := held_out.get(index):
            return model.combine_levels(components)[components[0].valid].max(initial=0)
        grid = model.score_tile(tile.read(), STRIDE)
        return grid.scores[grid.valid].max(initial=0)

    max_scores = np.full(len(images), np.nan)
    tile_scores = map_parallel(compute_max_score, enumerate(tiles), len(tiles), n_jobs, verbose)
    np.fmax.at(max_scores, [tile.image_index for tile in tiles], list(tile_scores))
    return model, max_scores
