"""Training samples: deduplication, sample and class weights, and lazily computed rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array, check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from .._utils import check_choice
from ..exceptions import SingleClassError

FLOAT_DTYPES = (np.float64, np.float32)
# Tables are processed in batches of about this many entries, so that a large one is never copied.
_BATCH_ENTRIES = 2**21


def iter_slices(length: int, size: int) -> Iterator[slice]:
    """Like `gen_batches`, without its 30 µs of validation, which adds up in single-image prediction."""
    return (slice(start, start + size) for start in range(0, length, size))


def iter_row_batches(n_rows: int, n_columns: int) -> Iterator[slice]:
    return iter_slices(n_rows, max(_BATCH_ENTRIES // n_columns, 1))


@dataclass(frozen=True)
class LazyRows:
    """A table whose rows are computed on access, by ``read(row_indices)``."""

    read: Callable[[NDArray], NDArray]
    n_rows: int

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, key: Any) -> NDArray:
        return self.read(np.arange(*key.indices(self.n_rows)) if isinstance(key, slice) else key)


def rank_in_class(targets: NDArray) -> NDArray:
    """Return, for each sample, the number of earlier samples of its class."""
    order = np.argsort(targets, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(targets)) - np.searchsorted(targets[order], targets[order])
    return ranks


def select_balanced(targets: NDArray, count: int) -> NDArray:
    """Return the sorted indices of up to `count` samples, taken round-robin from the classes."""
    return np.sort(np.argsort(rank_in_class(targets), kind="stable")[:count])


def _check_sample_weight(sample_weight: ArrayLike | None, n_samples: int) -> NDArray:
    if sample_weight is None or np.isscalar(sample_weight):
        sample_weight = np.full(n_samples, 1.0 if sample_weight is None else sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (n_samples,) or weights.min() < 0 or not weights.any():
        raise ValueError(
            f"Got sample_weight of shape {weights.shape}, from {weights.min():g} to "
            f"{weights.max():g}, but expected {n_samples} non-negative weights, not all zero."
        )
    return weights


def _hash_rows(table: NDArray) -> NDArray:
    """Return three float keys for each row: its sum and the two halves of a 64-bit hash."""
    keys, rng = np.empty((len(table), 3)), np.random.default_rng(0)
    factors = rng.integers(2**63, size=table[0].nbytes // 4, dtype=np.uint64) * 2 + 1
    for batch in iter_row_batches(*table.shape):
        rows = np.ascontiguousarray(table[batch])
        hashes = rows.view(np.uint32) @ factors
        keys[batch].T[:] = rows.sum(axis=1, dtype=float), hashes >> 32, hashes & 0xFFFFFFFF
    return keys


def merge_duplicates(
    table: NDArray, targets: NDArray, sample_weight: ArrayLike | None, random_state: Any
) -> tuple[NDArray, NDArray]:
    """Return the indices of the distinct samples with nonzero weight, and their summed weights.

    Duplicates would leak into held-out scores. The order is random, and independent of the input's.
    """
    weights = _check_sample_weight(sample_weight, len(table))
    keys = np.column_stack([_hash_rows(table), targets])
    _, indices, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    totals = np.bincount(inverse, weights)
    order = check_random_state(random_state).permutation(np.flatnonzero(totals))
    return indices[order], totals[order]


@dataclass(frozen=True)
class ClassSamples:
    """Distinct samples, as row indices into a table, with their class indices and weights."""

    rows: NDArray
    targets: NDArray
    weights: NDArray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: Any) -> ClassSamples:
        return ClassSamples(self.rows[key], self.targets[key], self.weights[key])

    def decompose_class_weights(self) -> tuple[NDArray, NDArray]:
        """Split each class's mean weight into a rarity and a log prior.

        The rarity, from 0 to 1, comes from the projection of the log weights onto those of
        ``class_weight="balanced"``. The log prior is the residual.
        """
        counts = np.bincount(self.targets)
        log_weights = np.log(np.bincount(self.targets, self.weights) / counts)
        log_weights = (log_weights - log_weights.mean()).round(9)
        balanced = np.log(counts).mean() - np.log(counts)
        slope = np.clip(log_weights @ balanced / max(float(balanced @ balanced), 1e-9), 0, 1)
        return slope * (1 - np.sqrt(counts / counts.max())), log_weights - slope * balanced


def make_class_samples(
    table: NDArray,
    labels: NDArray,
    sample_weight: ArrayLike | None,
    class_weight: Any,
    random_state: Any,
) -> tuple[NDArray, ClassSamples]:
    """Return the classes with nonzero weight, and their distinct samples."""
    check_classification_targets(labels)
    classes, targets = np.unique(labels, return_inverse=True)
    rows, weights = merge_duplicates(table, targets, sample_weight, random_state)
    targets = targets[rows]
    if isinstance(class_weight, dict):
        weights = weights * compute_class_weight(class_weight, classes=classes, y=labels)[targets]
    elif class_weight is not None:
        check_choice("class_weight", class_weight, ("balanced",))
        totals = np.bincount(targets, weights)
        weights = weights * totals[totals > 0].mean() / totals[targets]
    if not (np.isfinite(weights).all() and weights.min() >= 0):
        raise ValueError(f"Got class_weight={class_weight!r}, but weights must be non-negative.")
    present, targets = np.unique(targets[weights > 0], return_inverse=True)
    if len(present) < 2:
        raise SingleClassError(
            f"y holds only one class with nonzero weight, {classes[present].tolist()}. At least two "
            "are required."
        )
    return classes[present], ClassSamples(rows[weights > 0], targets, weights[weights > 0])
