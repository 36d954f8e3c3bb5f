"""Training a `ResolutionModel` in three passes: sampling, hard-negative mining and calibration."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import compress, cycle

import numpy as np
from scipy.special import expit

from .._utils import map_parallel
from ._ensemble import NetworkEnsemble, Samples
from ._memory_bank import PatchMemoryBank
from ._resolution_model import (
    ResolutionModel,
    ScoreComponents,
    compute_logit_maps,
    merge_logit_maps,
)
from ._sampling import GridSampler
from ._threshold import find_outliers
from ._training_set import CROP_SIZE, TrainingSet

# Totals over the original tiles: random good samples, hard-negative candidates and bank patches.
_N_GOOD, _N_HARD, _N_PATCHES = 30_000, 12_000, 2000
# The number of synthetic images follows from their total area, within these bounds.
_SYNTHETIC_AREA, _MIN_SYNTHETIC, _MAX_SYNTHETIC = 80 * 256**2, 60, 200
# Every third augmented image is also masked. Together they add 50% to each total above.
_N_AUGMENTED = 24
_N_INITIAL_STEPS, _N_FINAL_STEPS = 120, 480
# The relative weight of a defect sample that the initial networks miss. Most such samples are noise.
_MISSED_DEFECT_WEIGHT = 0.1
# An exactly periodic image has a novelty std near 0, which would amplify rounding errors.
_MIN_NOVELTY_STD = 0.1


def _calibrate_baselines(
    model: ResolutionModel, held_out: list[ScoreComponents]
) -> ResolutionModel:
    max_logits = [components.logits[:, components.valid].max(axis=1) for components in held_out]
    novelty = [components.novelty[components.valid] for components in held_out]
    low, high = np.quantile(np.concatenate([values[::16] for values in novelty]), [0.16, 0.84])
    return replace(
        model,
        baseline_logits=tuple(np.median(max_logits, axis=0).tolist()),
        # Halfway from the median to the maximum, so that atypical good images raise the baseline.
        baseline_novelty=float(np.quantile([values.max() for values in novelty], [0.5, 1]).mean()),
        novelty_std=max(float(high - low) / 2, _MIN_NOVELTY_STD),
    )


def train_resolution_model(
    data: TrainingSet, rng: np.random.Generator, n_jobs: int | None
) -> tuple[ResolutionModel, list[ScoreComponents]]:
    """Return the model and each tile's out-of-fold score components."""
    n_tiles, tuning = len(data.tiles), data.tuning

    def run_tasks[T](function: Callable[[int, np.random.Generator], T], count: int) -> list[T]:
        # Each task has its own generator, so the result does not depend on `n_jobs`.
        return list(map_parallel(function, enumerate(rng.spawn(count)), count, n_jobs))

    def make_inputs(groups: Iterable[Samples]) -> Samples:
        samples = Samples.concatenate(groups)
        return samples._replace(features=ensemble.make_inputs(samples.features))

    def mine_tile(sampler: GridSampler, divisor: int, rng: np.random.Generator) -> tuple:
        logits = compute_logit_maps(ensemble, sampler.grid, tuning)
        held_out = merge_logit_maps(logits, sampler.folds, tuning)[0][sampler.grid.valid]
        hard = sampler.select_hard_negatives(_N_HARD // divisor, logits)
        patches = sampler.sample_patches(_N_PATCHES // divisor, rng)
        return hard, patches, held_out.max(initial=-np.inf)

    def mine_augmented(index: int, rng: np.random.Generator) -> tuple:
        sampler = data.make_augmented(sources[index], index % 3 == 0, rng)
        divisor = 2 * _N_AUGMENTED
        return sampler.sample_uniformly(_N_GOOD // divisor, rng), *mine_tile(sampler, divisor, rng)

    def score_held_out(index: int, _: np.random.Generator) -> ScoreComponents:
        sampler = data.load_original(index)
        return model.compute_components(sampler.grid, tuning, sampler.folds)

    n_good = _N_GOOD // n_tiles
    good = run_tasks(lambda i, rng: data.load_original(i).sample_uniformly(n_good, rng), n_tiles)
    area = min(np.mean([tile.area for tile in data.tiles]) / data.reduction**2, CROP_SIZE**2)
    n_synthetic = int(np.clip(_SYNTHETIC_AREA / area, _MIN_SYNTHETIC, _MAX_SYNTHETIC))
    synthetic = run_tasks(lambda i, rng: data.sample_synthetic(i % n_tiles, rng), n_synthetic)
    ensemble = NetworkEnsemble.initialize(Samples.concatenate(good).features, rng)

    # Mining would learn a real defect in a training image as normal. So the initial steps do not
    # mine, and the final steps exclude the tiles that are outliers after them.
    defects, background = map(make_inputs, zip(*synthetic, strict=True))
    ensemble.train(defects, background, make_inputs(good), None, _N_INITIAL_STEPS, rng)
    mined = run_tasks(lambda i, rng: mine_tile(data.load_original(i), n_tiles, rng), n_tiles)
    hard, patches, max_logits = zip(*mined, strict=True)
    is_inlier = ~find_outliers(np.array(max_logits))
    sources = np.resize(rng.permutation(np.flatnonzero(is_inlier)), _N_AUGMENTED)
    augmented = run_tasks(mine_augmented, _N_AUGMENTED)
    augmented_good, augmented_hard, augmented_patches, _ = zip(*augmented, strict=True)

    probabilities = expit(ensemble.compute_logits(defects.features)[:, 0].mean(axis=0))
    ensemble.train(
        defects._replace(weights=defects.weights * (_MISSED_DEFECT_WEIGHT + probabilities)),
        make_inputs(samples for _, samples in compress(synthetic, cycle(is_inlier))),
        make_inputs([*compress(good, is_inlier), *augmented_good]),
        make_inputs([*compress(hard, is_inlier), *augmented_hard]),
        _N_FINAL_STEPS,
        rng,
    )
    descriptors, folds = map(np.concatenate, zip(*patches, *augmented_patches, strict=True))
    memory_bank = PatchMemoryBank.fit(descriptors, folds)
    model = ResolutionModel(data.reduction, data.min_contrasts, ensemble, memory_bank)
    held_out = run_tasks(score_held_out, n_tiles)
    return _calibrate_baselines(model, held_out), held_out
