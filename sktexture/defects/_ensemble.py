"""Networks that separate synthetic defects from good samples, one for each held-out fold."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._utils import register_storable
from ..models import (
    Batch,
    Layers,
    compute_activations,
    initialize_layers,
    make_learning_rate_schedule,
    make_noise_sampler,
    sample_indices,
    train_network,
)

N_FOLDS = 3
# An extended defect is a line, a blob or an edge.
GOOD_CLASS, SPOT_CLASS, EXTENDED_CLASS = range(3)
_HIDDEN_WIDTHS = (64, 32)
_LEARNING_RATE, _WEIGHT_DECAY, _NOISE_STD = 0.01, 0.1, 0.25
# Added to each feature's std, so that standardization does not amplify a nearly constant feature.
_STD_EPSILON = 0.02
# The Mahalanobis distance uses this many principal axes, with this ridge on their variances.
_N_AXES, _RIDGE = 64, 0.05
# Samples per batch: synthetic defects, their background, random good samples and hard negatives.
_BATCH_SIZES = (96, 24, 88, 48)
# An image's score is a maximum, so false alarms come from the highest-scoring good samples. At this
# interval in steps, this fraction of the candidates is selected as hard negatives.
_MINING_INTERVAL, _HARD_FRACTION = 100, 0.2


class Samples(NamedTuple):
    """Training rows, with the fold, sampling weight and class of each."""

    features: NDArray
    folds: NDArray
    weights: NDArray
    targets: NDArray

    @classmethod
    def concatenate(cls, groups: Iterable[Samples]) -> Self:
        return cls(*map(np.concatenate, zip(*groups, strict=True)))


def _compute_defect_logits(layers: Layers, inputs: NDArray) -> NDArray:
    """Return the logit of any defect and that of an extended defect, of shape (2, n_samples)."""
    good, spot, extended = compute_activations(layers, inputs)[-1]
    return np.array([np.logaddexp(spot, extended) - good, extended - np.logaddexp(good, spot)])


@register_storable
@dataclass(frozen=True, eq=False)
class NetworkEnsemble:
    """The networks, whose inputs are standardized features and their log Mahalanobis distance."""

    center: NDArray
    gain: NDArray
    axes: NDArray
    # The inverse variance along each of `axes`, then the one shared by all other directions.
    precisions: NDArray
    members: list[Layers]
    # For each member, the largest distance input among its good training samples.
    max_distances: NDArray
    # The factor on the distance input.
    distance_gain: float = 3.0
    # Networks extrapolate arbitrarily, so the any-defect logit has the lower bound
    # outlier_gain * (distance - max_distance - outlier_margin).
    outlier_margin: float = 2.0
    outlier_gain: float = 3.0

    @classmethod
    def initialize(cls, good_features: NDArray, rng: np.random.Generator) -> Self:
        center, gain = good_features.mean(axis=0), 1 / (good_features.std(axis=0) + _STD_EPSILON)
        standardized = (good_features - center) * gain
        variances, axes = np.linalg.eigh(standardized.T @ standardized / len(standardized))
        precisions = 1 / (np.r_[variances[-_N_AXES:], variances[:-_N_AXES].mean()] + _RIDGE)
        widths = [len(center) + 1, *_HIDDEN_WIDTHS, 3]
        members = [initialize_layers(widths, rng) for _ in range(N_FOLDS)]
        max_distances = np.zeros(N_FOLDS, np.float32)
        return cls(center, gain, axes[:, -_N_AXES:].copy(), precisions, members, max_distances)

    def make_inputs(self, features: NDArray, offset: NDArray | float = 0) -> NDArray:
        """Standardize ``features - offset``, and append the distance as the last column."""
        # Keeps the memory order of `features`: a transposition would cost as much as a network.
        inputs = np.empty_like(features, shape=(len(features), features.shape[1] + 1))
        standardized = np.subtract(features, self.center + offset, out=inputs[:, :-1])
        standardized *= self.gain
        isotropic = self.precisions[-1]
        squared_distances = np.square(standardized @ self.axes) @ (self.precisions[:-1] - isotropic)
        squared_distances += isotropic * np.einsum("ij,ij->i", standardized, standardized)
        mean_squares = abs(squared_distances) / len(self.center)
        inputs[:, -1] = self.distance_gain * np.log(mean_squares + 0.01)
        return inputs

    def compute_logits(self, inputs: NDArray) -> NDArray:
        """Return each member's two defect logits, of shape (n_folds, 2, n_samples)."""
        logits = np.array([_compute_defect_logits(layers, inputs) for layers in self.members])
        excess = inputs[:, -1] - self.max_distances[:, None] - self.outlier_margin
        logits[:, 0] = np.maximum(logits[:, 0], self.outlier_gain * excess)
        return logits

    def train(
        self,
        defects: Samples,
        background: Samples,
        good: Samples,
        candidates: Samples | None,
        n_steps: int,
        rng: np.random.Generator,
    ) -> None:
        """Continue training in place on `make_inputs` rows, with hard negatives from `candidates`."""
        fraction, candidates = (1, good) if candidates is None else (_HARD_FRACTION, candidates)
        sources = (defects, background, good)
        batch_shape = sum(_BATCH_SIZES), good.features.shape[1]
        sample_noise = make_noise_sampler(batch_shape, rng, _NOISE_STD)

        def iter_batches(fold: int) -> Iterator[Batch]:
            # The epsilon admits the held-out fold if a source has no other samples.
            indices = [
                sample_indices(s.weights * (s.folds != fold) + 1e-12, (n_steps, size), rng)
                for s, size in zip(sources, _BATCH_SIZES[:-1], strict=True)
            ]
            is_held_out = candidates.folds == fold
            n_hard = int(fraction * np.sum(~is_held_out)) + 1
            for step in range(n_steps):
                if step % _MINING_INTERVAL == 0:
                    logits = _compute_defect_logits(self.members[fold], candidates.features)[0]
                    hard = np.argsort(1e6 * is_held_out - logits)[:n_hard]
                rows = [s.features[i[step]] for s, i in zip(sources, indices, strict=True)]
                hard_indices = hard[rng.integers(len(hard), size=_BATCH_SIZES[-1])]
                batch = np.vstack([*rows, candidates.features[hard_indices]])
                batch += sample_noise()
                yield batch, np.pad(defects.targets[indices[0][step]], (0, sum(_BATCH_SIZES[1:])))

        learning_rates = make_learning_rate_schedule(_LEARNING_RATE, n_steps)
        for fold, layers in enumerate(self.members):
            distances = (s.features[s.folds != fold, -1].max(initial=0) for s in (good, candidates))
            self.max_distances[fold] = max(distances)
            train_network(layers, iter_batches(fold), learning_rates, _WEIGHT_DECAY)
