"""Calibration on held-out samples: class probabilities and novelty thresholds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from ._samples import ClassSamples

# For scores from -1 to 1, when no sample can be held out.
DEFAULT_TEMPERATURE = 0.12
# The L2 penalty that pulls the voters' log weights towards their prior.
_WEIGHT_PENALTY = 2.0
# That prior is the given weight over (error count + pseudocount) to this power.
_ERROR_POWER, _ERROR_PSEUDOCOUNT = 2, 2
# The width of the sigmoid that counts errors, relative to the std of the margins.
_MARGIN_WIDTH = 0.25
# The prior on the offset of a very rare class, which trades precision for recall. Its few held-out
# samples underestimate the offset, so the L2 penalty is strong.
_RARITY_GAIN, _RARITY_PENALTY = 1.6, 70.0
# The L2 penalty that pulls the factor on the log prior towards 1, as in Bayes' rule. It may be lower
# because a smooth spline already includes a fraction of the prior.
_LOG_PRIOR_PENALTY = 4.0
# Label smoothing as in Platt scaling, which keeps the temperature positive on separable scores.
_SMOOTHING_PSEUDOCOUNT = 0.5
# A class's distance threshold is this quantile, shrunk towards all classes' by this pseudocount.
_DISTANCE_QUANTILE, _DISTANCE_PSEUDOCOUNT = 0.95, 2


class Calibration(NamedTuple):
    """Probabilities are ``softmax((weights @ scores + offsets) / temperature)``."""

    weights: NDArray
    offsets: NDArray
    temperature: float


def fit_calibration(
    scores: NDArray,
    prior_weights: NDArray,
    subset: ClassSamples,
    is_held_out: NDArray,
    samples: ClassSamples,
) -> Calibration:
    """Minimize the penalized cross-entropy of `scores`, of shape (n_voters, n_samples, n_classes).

    `scores` belong to ``subset[is_held_out]``, and the result applies to a model fitted on `samples`.
    The weights have the same sum as `prior_weights`. A spline nearly interpolates, so it barely
    responds to sample weights and scores rare classes too low; the offsets correct both.
    """
    total = prior_weights.sum()
    parameters = prior_weights / total, 1 / DEFAULT_TEMPERATURE, _RARITY_GAIN, 1.0
    if is_held_out.any():
        class_terms = subset.decompose_class_weights()
        parameters = _minimize_loss(scores, prior_weights, subset[is_held_out], *class_terms)
    weights, gain, rarity_gain, prior_gain = parameters
    rarity, log_prior = samples.decompose_class_weights()
    offsets = rarity_gain * rarity + prior_gain * log_prior / gain
    return Calibration(total * weights, total * offsets, float(total / gain))


def _count_soft_errors(scores: NDArray, is_target: NDArray, sample_weight: NDArray) -> NDArray:
    """Count each voter's errors through a sigmoid of the margin, which reduces the variance."""
    margins = scores[:, is_target] - np.where(is_target, -np.inf, scores).max(axis=2)
    widths = _MARGIN_WIDTH * margins.std(axis=1, keepdims=True) + 1e-9
    return special.expit(-margins / widths) @ sample_weight


def _minimize_loss(
    scores: NDArray,
    prior_weights: NDArray,
    samples: ClassSamples,
    rarity: NDArray,
    log_prior: NDArray,
) -> tuple[NDArray, float, float, float]:
    """Return the voters' weights, the gain on the scores, and the gains on `rarity` and `log_prior`."""
    n_voters, n_samples, n_classes = scores.shape
    sample_weight = (samples.weights / samples.weights.mean())[:, None]
    is_target = samples.targets[:, None] == np.arange(n_classes)
    epsilon = _SMOOTHING_PSEUDOCOUNT / (n_samples + 2)
    targets = (1 - epsilon) * is_target + epsilon / n_classes
    errors = _count_soft_errors(scores, is_target, sample_weight[:, 0]) + _ERROR_PSEUDOCOUNT
    prior = np.r_[1, _RARITY_GAIN, 1, np.log(prior_weights) - _ERROR_POWER * np.log(errors)]
    penalties = np.r_[0, _RARITY_PENALTY, _LOG_PRIOR_PENALTY, [_WEIGHT_PENALTY] * n_voters]

    def unpack_parameters(x: NDArray) -> tuple[NDArray, float, float, float]:
        return special.softmax(x[3:]), np.exp(x[0]), x[1], x[2]

    def compute_loss_and_gradient(x: NDArray) -> tuple[float, NDArray]:
        weights, gain, rarity_gain, prior_gain = unpack_parameters(x)
        logits = gain * (np.tensordot(weights, scores, 1) + rarity_gain * rarity)
        log_proba = special.log_softmax(logits + prior_gain * log_prior, axis=1)
        d_logits, d_penalty = sample_weight * (np.exp(log_proba) - targets), penalties * (x - prior)
        d_weights, d_offsets = gain * np.tensordot(scores, d_logits, 2), d_logits.sum(axis=0)
        d_gains = np.sum(d_logits * logits), gain * d_offsets @ rarity, d_offsets @ log_prior
        gradient = np.r_[d_gains, weights * (d_weights - weights @ d_weights)] + d_penalty
        return d_penalty @ (x - prior) / 2 - np.sum(sample_weight * targets * log_proba), gradient

    bounds = [(-3, 6), (0, None), (0, None), *[(None, None)] * n_voters]
    result = optimize.minimize(compute_loss_and_gradient, prior, jac=True, bounds=bounds, tol=1e-12)
    return unpack_parameters(result.x)


def fit_distance_thresholds(distances: NDArray, targets: NDArray, n_classes: int) -> NDArray:
    """Estimate each class's `_DISTANCE_QUANTILE` of held-out nearest-neighbour `distances`."""
    logs = np.log(np.maximum(distances, 1e-9))
    sums = np.bincount(targets, logs - logs.mean(), n_classes)
    counts = np.bincount(targets, minlength=n_classes) + _DISTANCE_PSEUDOCOUNT
    leave_one_out_means = (sums[targets] - logs + logs.mean()) / (counts[targets] - 1)
    return np.exp(np.quantile(logs - leave_one_out_means, _DISTANCE_QUANTILE) + sums / counts)
