"""A log-linear blend of a classifier's probabilities at several degrees of smoothing.

Strokes are a case-control sample: they show what each class looks like, but not how common it is.
The blend is therefore fitted to the likelihood of the strokes given their classes, which unlabelled
pixels normalise (Lancaster and Imbens, 1996). It penalises a class that covers more of the image
than its held-out strokes require.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from ..filters import blur_gaussian
from ..models import reweight_probabilities
from ._context_maps import Edges

# The standard deviation in pixels of the member that ignores edges.
_GAUSSIAN_SIGMA = 10
# Added to each member's probabilities, which bounds the effect of a confident error.
_PROBABILITY_FLOOR = 1e-3
# The L2 penalty on the coefficients, and that on the log ratio of the blend's class frequencies to
# their EM estimate. Strokes lie inside regions, so the likelihood alone erodes thin classes.
_RIDGE, _FREQUENCY_PENALTY = 3e-3, 0.25
_EM_ITERATIONS, _MAX_ITERATIONS = 20, 40


def smooth_members(scores: NDArray, edges: Edges, lengths: tuple[float, ...]) -> NDArray:
    """Return smoothed copies of node `scores`, with shape (n_members * n_classes, rows, columns)."""
    planes = np.ascontiguousarray(np.moveaxis(scores, -1, 0))
    gaussian = [blur_gaussian(plane, _GAUSSIAN_SIGMA / edges.stride) for plane in planes]
    return np.concatenate([*(edges.smooth(planes, length) for length in lengths), gaussian])


def stack_members(probabilities: NDArray, smoothed: NDArray) -> NDArray:
    """Return the log probabilities of some pixels, with shape (n_pixels, n_classes, n_members)."""
    members = np.hstack([probabilities, smoothed], dtype=np.float32).clip(0) + _PROBABILITY_FLOOR
    return np.log(members.reshape(len(members), -1, probabilities.shape[1]).swapaxes(1, 2).copy())


def estimate_frequencies(probabilities: NDArray) -> NDArray:
    """Estimate class frequencies from probabilities under a uniform prior (Saerens et al., 2002)."""
    frequencies = np.ones(probabilities.shape[1])
    for _ in range(_EM_ITERATIONS):
        frequencies = reweight_probabilities(probabilities, frequencies).mean(axis=0) + 1e-5
    return frequencies


class ScoreBlend(NamedTuple):
    """The weight of each member, the bias of each class, and the resulting class frequencies."""

    weights: NDArray
    bias: NDArray
    frequencies: NDArray

    @classmethod
    def fit(cls, labelled: NDArray, labels: NDArray, uniform: NDArray, prior: NDArray) -> Self:
        """Fit to out-of-fold members of `labelled` pixels, and those of a `uniform` sample.

        `prior` is an estimate of the class frequencies. All classes have equal weight.
        """
        _, n_classes, n_members = labelled.shape
        rows, row_weights = np.arange(len(labels)), 1 / (n_classes * np.bincount(labels)[labels])

        def compute_logits(members: NDArray, theta: NDArray) -> NDArray:
            weights = theta[:n_members].astype(np.float32)
            return (members.reshape(-1, n_members) @ weights).reshape(-1, n_classes) + theta[
                n_members:
            ]

        def compute_loss(theta: NDArray) -> tuple[float, NDArray]:
            log_probabilities = log_softmax(compute_logits(labelled, theta), axis=1)
            residuals = np.exp(log_probabilities)
            residuals[rows, labels] -= 1
            residuals *= row_weights[:, None]
            probabilities = softmax(compute_logits(uniform, theta), axis=1)
            frequencies = probabilities.mean(axis=0) + 1e-9
            log_ratios = np.log(frequencies / prior)
            loss = np.mean(np.log(frequencies) + _FREQUENCY_PENALTY * log_ratios**2)
            loss += _RIDGE * theta @ theta - row_weights @ log_probabilities[rows, labels]
            slopes = (1 + 2 * _FREQUENCY_PENALTY * log_ratios) / (n_classes * frequencies)
            deltas = probabilities * (slopes - (probabilities @ slopes)[:, None]) / len(uniform)
            gradient = 2 * _RIDGE * theta
            for delta, members in ((residuals, labelled), (deltas, uniform)):
                gradient[:n_members] += delta.ravel().astype(np.float32) @ members.reshape(
                    -1, n_members
                )
                gradient[n_members:] += delta.sum(axis=0)
            return loss, gradient

        theta = minimize(
            compute_loss,
            np.r_[np.full(n_members, 1 / n_members), np.zeros(n_classes)],
            jac=True,
            method="L-BFGS-B",
            bounds=[(0, None)] * n_members + [(None, None)] * n_classes,
            options={"maxiter": _MAX_ITERATIONS},
        ).x
        frequencies = softmax(compute_logits(uniform, theta), axis=1).mean(axis=0) + 1e-9
        return cls(theta[:n_members], theta[n_members:], frequencies)

    def compute_logits(self, members: NDArray) -> NDArray:
        """Return class logits of shape (n_pixels, n_classes) for the output of `stack_members`."""
        return members @ self.weights + self.bias
