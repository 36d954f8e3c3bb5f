"""Estimating how much the labels require brightness, colour and orientation."""

import numpy as np
from numpy.typing import NDArray

from ._pixel_augmentation import ColumnKinds, randomize_lighting

# A cue's weight rises from 0 to 1 over this range of the largest reduction of a class's error rate.
# Lower values gain little on images like the training set, and lose much on others.
_REDUCTION_RANGE = (0.05, 0.35)
# Columns of a wider support are excluded, because they can identify positions in an image.
_MAX_SUPPORT = 6.0
# Smaller than in training, where the offset would hide a faint brightness difference.
_OFFSET_STD = 0.1
# Added to the covariance of the standardized columns, many of which are nearly collinear.
_RIDGE = 0.05


def _estimate_class_errors(rows: NDArray, targets: NDArray) -> NDArray:
    """Fit LDA to the first half of each class's rows, and return its error rates on the second half.

    The rows are in table order, so the halves come from different image regions.
    """
    rows = rows - rows.mean(axis=0)
    rows /= np.maximum(rows.std(axis=0), 1e-6)
    indicators = (targets[:, None] == np.arange(targets.max() + 1)).astype(np.float32)
    ranks = indicators.cumsum(axis=0)[np.arange(len(targets)), targets]
    test = 2 * ranks > indicators.sum(axis=0)[targets] + 1
    train = ~test
    means = (
        indicators[train].T @ rows[train] / np.maximum(indicators[train].sum(axis=0), 1)[:, None]
    )
    residuals = rows[train] - means[targets[train]]
    covariance = residuals.T @ residuals / len(residuals) + _RIDGE * np.eye(rows.shape[1])
    weights = np.linalg.solve(covariance, means.T).astype(np.float32)
    predicted = (rows[test] @ weights - 0.5 * (means.T * weights).sum(axis=0)).argmax(axis=1)
    return (
        (predicted != targets[test])
        @ indicators[test]
        / np.maximum(indicators[test].sum(axis=0), 1)
    )


def select_cues(
    rows: NDArray,
    targets: NDArray,
    kinds: ColumnKinds,
    settings: dict[str, bool | str],
    rng: np.random.Generator,
) -> dict[str, float]:
    """Return the weight from 0 to 1 of brightness, colour and orientation, resolving "auto" in turn."""
    is_narrow = (kinds.support > 0) & (kinds.support <= _MAX_SUPPORT)

    def estimate_errors(brightness: float, colour: float, orientation: float) -> NDArray:
        augmented = randomize_lighting(rows.copy(), kinds, brightness, colour, rng, _OFFSET_STD)
        columns = is_narrow & ((orientation > 0) | ~kinds.is_oriented)
        columns &= (colour > 0) | ~kinds.is_colour
        return _estimate_class_errors(augmented[:, columns], targets)

    cues = {name: 0.0 if value == "auto" else float(value) for name, value in settings.items()}
    masks = {
        "brightness": kinds.responses,
        "colour": kinds.colour >= 0,
        "orientation": kinds.is_oriented,
    }
    candidates = [name for name, mask in masks.items() if settings[name] == "auto" and mask.any()]
    if candidates and is_narrow.any():
        for name in candidates:
            reduction = np.max(estimate_errors(**cues) - estimate_errors(**cues | {name: 1.0}))
            cues[name] = float(np.interp(reduction, _REDUCTION_RANGE, (0, 1)))
    return cues
