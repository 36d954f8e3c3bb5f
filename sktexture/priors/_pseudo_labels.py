"""Pseudo-labels for the unlabelled pixels around strokes, and a classifier retrained on them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.special import softmax

from ._context_maps import sample_maps_at
from ._context_sample import ContextSample, RefittedModel, draw_rows
from ._region_weight import RegionTrial, label_regions
from ._regions import RegionFinder
from ._score_blend import ScoreBlend, estimate_frequencies, smooth_members, stack_members

# The blend is fitted to at most about this many labelled pixels, and as many of the uniform sample.
_N_BLEND_ROWS = 8000
# The class prior is raised to this power. At 1, the most probable class under-covers rare classes.
PRIOR_POWER = 0.7
# The classifier is retrained on this many pixels, with labels drawn at this temperature.
_N_STUDENT_ROWS, _STUDENT_TEMPERATURE = 30_000, 0.5
# True labels, in equal numbers for each class, are added as this fraction of the rows.
_LABELLED_FRACTION = 0.35
# The region model extends the strokes of a class as if to a disc of this radius, in pixels. It
# trusts the extension with this weight, and relabels the tiles at most this many times.
_GROWTH_RADIUS, _GROWTH_WEIGHT, _MAX_REGION_ROUNDS = 28, 0.8, 3


class SelfTraining(NamedTuple):
    """The retrained model, a label drawn from each sampled pixel's posterior, and the region weight."""

    model: RefittedModel
    pseudo_labels: NDArray
    region_weight: float


def _draw_labels(logits: NDArray, rng: np.random.Generator) -> NDArray:
    cumulative = softmax(logits, axis=1).cumsum(axis=1)
    return (cumulative[:, :-1] < rng.random((len(logits), 1))).sum(axis=1)


def draw_training_rows(
    sample: ContextSample, pseudo_labels: NDArray, count: int, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """Return the indices and labels of about `count` rows, and of some labelled rows of each class.

    Labelled rows also fill in where `pseudo_labels` has too few entries other than -1.
    """
    is_labelled, n_classes = sample.labels >= 0, len(sample.classes)
    index_groups = [draw_rows(np.where(is_labelled, -1, pseudo_labels), count, rng)]
    index_groups.append(draw_rows(sample.labels, max(count - len(index_groups[0]), 0), rng))
    class_count = int(_LABELLED_FRACTION * count / n_classes) + 1
    index_groups += [
        rng.choice(np.flatnonzero(sample.labels == k), class_count) for k in range(n_classes)
    ]
    indices = np.sort(np.concatenate(index_groups))
    return indices, np.where(is_labelled, sample.labels, pseudo_labels)[indices]


def _estimate_prior(sample: ContextSample, held_out: NDArray, rng: np.random.Generator) -> NDArray:
    """Estimate the class frequencies, given the out-of-fold probabilities of the labelled rows.

    Strokes that correct a map are atypical of their class, and inflate its estimated frequency. The
    classifier for this estimate therefore gets each row with the probability of its true class.
    """
    labels = sample.labels[sample.labelled]
    is_typical = rng.random(len(labels)) < held_out[np.arange(len(labels)), labels]
    is_typical[np.unique(labels, return_index=True)[1]] = True
    model = sample.refit(sample.labelled[is_typical], labels[is_typical])
    return estimate_frequencies(sample.predict_rows(model)[sample.labels < 0])


def _compute_blend_logits(
    sample: ContextSample, trial: RegionTrial, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """Return each sampled pixel's logits by a `ScoreBlend`, and its class without smoothing.

    The blend is fitted to out-of-fold scores, and applied to the mean scores of all models.
    """
    labelled, n_rows, lengths = sample.labelled, len(sample.labels), sample.tuning.smoothing_lengths
    folds = rng.integers(2, size=n_rows)
    models, folds[labelled] = sample.refit_folds()
    models.append(sample.refit(labelled, sample.labels[labelled]))
    exact = np.array([sample.predict_rows(model) for model in models])
    smoothed = np.empty((len(models), n_rows, (len(lengths) + 1) * exact.shape[2]), np.float32)
    for scored in sample.iter_tiles(models):
        edges = scored.tile.edges
        for index, scores in enumerate(scored.scores):
            maps = smooth_members(scores, edges, lengths)
            smoothed[index, scored.rows] = sample_maps_at([(edges.stride, maps)], scored.points)
        trial.add_tile(scored, scored.scores[-1])

    cases = draw_rows(sample.labels, _N_BLEND_ROWS, rng)
    controls = draw_rows(np.where(sample.labels < 0, 0, -1), _N_BLEND_ROWS, rng)
    case_members, control_members = (
        stack_members(exact[folds[rows], rows], smoothed[folds[rows], rows])
        for rows in (cases, controls)
    )
    prior = _estimate_prior(sample, exact[folds[labelled], labelled], rng)
    blend = ScoreBlend.fit(case_members, sample.labels[cases], control_members, prior)
    logits = blend.compute_logits(stack_members(exact.mean(axis=0), smoothed.mean(axis=0)))
    return logits - (1 - PRIOR_POWER) * np.log(blend.frequencies), exact[-1].argmax(axis=1)


def _find_nearest_strokes(
    sample: ContextSample, radii: NDArray, coordinates: NDArray
) -> tuple[NDArray, NDArray]:
    """Return the distance to the nearest labelled pixel, in its class's `radii`, and that class."""
    scales = np.array([2.0**32, 1, 1])  # Separates the tiles.
    tree = KDTree(sample.coordinates[sample.labelled] * scales)
    distances, nearest = tree.query(coordinates * scales, distance_upper_bound=3 * radii.max() + 1)
    labels = np.r_[sample.labels[sample.labelled], 0][nearest]
    return distances / np.maximum(radii[labels], 1), labels


def _label_by_regions(
    sample: ContextSample, model: RefittedModel, finder: RegionFinder, radii: NDArray
) -> NDArray:
    """Return the region model's label of each sampled pixel, with strokes as soft constraints."""
    labels = np.empty(len(sample.labels), int)
    for index, scored in enumerate(sample.iter_tiles([model])):
        grid, (scores,) = scored.tile.grid, scored.scores
        nodes = np.meshgrid(index, *grid.image.geometry.make_nodes(grid.stride), indexing="ij")
        distances, nearest = _find_nearest_strokes(sample, radii, np.stack(nodes, axis=-1)[0])
        weights = _GROWTH_WEIGHT * np.exp(-0.5 * distances**2)[..., None]
        scores += weights * (np.eye(len(radii))[nearest] - scores)
        labels[scored.rows] = label_regions(finder, scored, scores)
    return labels


def self_train(sample: ContextSample, finder: RegionFinder, trial: RegionTrial) -> SelfTraining:
    """Retrain the classifier on pseudo-labels from the blend and the region model.

    The region model labels a random fraction of the pixels, equal to its weight. It first extends
    the strokes, and then labels the entire tiles only while the strokes are small.
    """
    rng = np.random.default_rng(0)
    logits, predicted = _compute_blend_logits(sample, trial, rng)
    radii = np.maximum(_GROWTH_RADIUS - np.sqrt(sample.class_counts / np.pi), 0)
    distances, nearest = _find_nearest_strokes(sample, radii, sample.coordinates)
    grown_labels = np.where(distances <= 1, nearest, -1)
    is_grown, votes = (grown_labels >= 0) & (sample.labels < 0), np.zeros((len(radii),) * 2)
    np.add.at(votes, (grown_labels[is_grown], predicted[is_grown]), 1)
    weight = trial.compute_weight(votes)
    sharp_labels, labels = (_draw_labels(logits / t, rng) for t in (_STUDENT_TEMPERATURE, 1))
    uses_regions = rng.random(len(logits)) < weight

    def retrain(region_labels: NDArray) -> RefittedModel:
        pseudo_labels = np.where(uses_regions, region_labels, sharp_labels)
        return sample.refit(*draw_training_rows(sample, pseudo_labels, _N_STUDENT_ROWS, rng))

    model = retrain(grown_labels)
    n_rounds = round(_MAX_REGION_ROUNDS * weight * radii.mean() / _GROWTH_RADIUS)
    for _ in range(n_rounds):
        region_labels = _label_by_regions(sample, model, finder, radii)
        model, labels = retrain(region_labels), np.where(uses_regions, region_labels, labels)
    if weight and not n_rounds:
        # Adaptation can erase a stroke that the quick trial kept, so test the complete model too.
        trial = RegionTrial(finder, sample.labels, trial.fixed_weight)
        for scored in sample.iter_tiles([model]):
            trial.add_tile(scored, scored.scores[0])
        weight = min(weight, trial.compute_weight())
    return SelfTraining(model, labels, weight)
