"""Feature-space augmentation of pixel rows: lighting changes, context mixing and noise."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._compile import compile_kernel
from ..metadata import FeatureMetadata
from ._network import Batch, Layers, make_noise_sampler, predict_probabilities

# The largest log exposure change, and the std of the colour cast relative to a channel's std, for a
# cue's weight of 0 and of 1. Other weights interpolate geometrically.
_MAX_LOG_EXPOSURES, _CAST_STDS = (0.8, 0.03), (1.0, 0.1)
# Microscopes set contrast and offset per image. A smaller offset tolerates less uneven illumination.
_LOG_CONTRAST_STD, _OFFSET_STD = 0.2, 0.25
# The noise is proportional to (support / reference) ** power: wide columns have fewer independent
# samples.
_NOISE_POWER, _REFERENCE_SUPPORT = 0.2, 4.0
# In this fraction of rows, columns wider than a log-uniform cutoff are copied from another row.
_MIXED_FRACTION, _MIX_CUTOFF_RANGE = 0.3, (2.6, 26.0)
# Each batch gets this many random anchors, and at most this many whose true class has a probability
# under the minimum. More anchors reproduce more strokes, and overfit them.
_N_ANCHORS, _MAX_HARD_ANCHORS, _MIN_PROBABILITY = 32, 80, 0.92
_MINING_INTERVAL = 40


class ColumnKinds(NamedTuple):
    """The feature metadata that augmentation needs, as arrays with one entry for each column."""

    # Four 0/1 rows: linear, square-root and logarithmic response to exposure, and response to offset.
    responses: NDArray
    # The colour component whose cast shifts the column, or -1.
    colour: NDArray
    is_colour: NDArray
    is_oriented: NDArray
    # `FeatureInfo.support`, or 0 if it is not declared.
    support: NDArray

    @classmethod
    def from_metadata(cls, metadata: FeatureMetadata) -> Self:
        responses = [metadata.get_mask(exposure=kind) for kind in ("linear", "sqrt", "log")]
        is_linear, is_colour = responses[0], metadata.get_mask(category="colour")
        responses.append(is_linear & metadata.get_mask(category="brightness"))
        return cls(
            np.array(responses, np.float32),
            np.where(is_linear & is_colour, metadata.get_values("channel", -1), -1).astype(np.intp),
            is_colour,
            metadata.get_mask(category="direction"),
            metadata.get_values("support", 0).astype(np.float32),
        )


@compile_kernel
def apply_lighting(rows: NDArray, responses: NDArray, colour: NDArray, lighting: NDArray) -> None:
    """Apply each row's `lighting`, [log exposure, log contrast, offset, *colour casts], in place."""
    is_linear, is_sqrt, is_log, is_level = responses[0], responses[1], responses[2], responses[3]
    one, colour_columns = np.float32(1), np.flatnonzero(colour >= 0)
    for i in range(len(rows)):
        row, log_gain, offset = rows[i], lighting[i, 0] + lighting[i, 1], lighting[i, 2]
        linear_change = np.exp(lighting[i, 0]) - one
        sqrt_change = np.exp(np.float32(0.5) * log_gain) - one
        for j in range(len(row)):
            gain = one + is_linear[j] * linear_change + is_sqrt[j] * sqrt_change
            row[j] = row[j] * gain + is_log[j] * log_gain + is_level[j] * offset
        for column in colour_columns:
            row[column] += lighting[i, 3 + colour[column]]


def randomize_lighting(
    rows: NDArray,
    kinds: ColumnKinds,
    brightness: float,
    colour: float,
    rng: np.random.Generator,
    offset_std: float = _OFFSET_STD,
) -> NDArray:
    """Relight each row in place, less strongly for larger weights of `brightness` and `colour`."""
    max_log_exposure, cast_std = (
        ignored ** (1 - weight) * used**weight
        for (ignored, used), weight in ((_MAX_LOG_EXPOSURES, brightness), (_CAST_STDS, colour))
    )
    stds = [0, _LOG_CONTRAST_STD, offset_std, *[cast_std] * (kinds.colour.max() + 1)]
    lighting = rng.standard_normal((len(rows), len(stds)), np.float32) * np.array(stds, np.float32)
    lighting[:, 0] = rng.uniform(-max_log_exposure, max_log_exposure, len(rows))
    apply_lighting(rows, kinds.responses, kinds.colour, lighting)
    return rows


@compile_kernel
def _mix_context(rows: NDArray, supports: NDArray, cutoffs: NDArray) -> None:
    """Copy the columns wider than ``cutoffs[i]`` from row ``-1 - i`` to row ``i``.

    This imitates pixels near a region boundary, which strokes seldom include.
    """
    for i in range(len(cutoffs)):
        row, source, cutoff = rows[i], rows[len(rows) - 1 - i], cutoffs[i]
        for j in range(len(row)):
            row[j] = source[j] if supports[j] > cutoff else row[j]


@compile_kernel
def _standardize_with_noise(
    rows: NDArray, center: NDArray, gain: NDArray, noise_stds: NDArray, noise: NDArray
) -> None:
    for i in range(len(rows)):
        row, row_noise = rows[i], noise[i]
        for j in range(len(row)):
            row[j] = (row[j] - center[j]) * gain[j] + noise_stds[j] * row_noise[j]


class BatchGenerator(NamedTuple):
    """Makes augmented batches, standardized as ``(row - center) * gain``."""

    table: NDArray
    targets: NDArray
    kinds: ColumnKinds
    brightness: float
    colour: float
    center: NDArray
    gain: NDArray
    rng: np.random.Generator

    def iter_batches(self, indices: NDArray, noise: float) -> Iterator[Batch]:
        """Yield one batch for each row of `indices`."""
        supports, rng, batch_size = self.kinds.support, self.rng, indices.shape[1]
        growth = np.where(supports > 0, supports / _REFERENCE_SUPPORT, 1) ** _NOISE_POWER
        noise_stds = (noise * growth * (self.gain > 0)).astype(np.float32)
        sample_noise = make_noise_sampler((batch_size, len(supports)), rng)
        low, high = np.log(_MIX_CUTOFF_RANGE)
        for batch in indices:
            rows = self.table[batch]
            randomize_lighting(rows, self.kinds, self.brightness, self.colour, rng)
            cutoffs = np.exp(rng.uniform(low, high, int(_MIXED_FRACTION * batch_size)))
            _mix_context(rows, supports, cutoffs.astype(np.float32))
            _standardize_with_noise(rows, self.center, self.gain, noise_stds, sample_noise())
            yield rows, self.targets[batch]

    def append_anchors(
        self, batches: Iterator[Batch], n_steps: int, anchors: NDArray, layers: Layers
    ) -> Iterator[Batch]:
        """Add unaugmented `anchors` to each batch, favouring those that `layers` classify poorly."""
        features, labels = (self.table[anchors] - self.center) * self.gain, self.targets[anchors]
        positions, hard = np.arange(len(labels)), np.empty(0, np.intp)
        for step, (rows, targets) in enumerate(batches):
            if step % _MINING_INTERVAL == 0 and step > n_steps // 4:
                probabilities = predict_probabilities(layers, features)
                hard = np.flatnonzero(probabilities[positions, labels] < _MIN_PROBABILITY)
            n_hard = min(_MAX_HARD_ANCHORS, -(-len(hard) // 4))
            extra = self.rng.integers(len(labels), size=_N_ANCHORS)
            extra = np.r_[extra, self.rng.choice(hard, n_hard)]
            yield np.vstack([rows, features[extra]]), np.r_[targets, labels[extra]]
