"""The multilayer perceptron and the trainer that every network in the package uses.

`layers` is a list of float32 arrays, ``[weights, biases, weights, biases, ...]``. Hidden weights
have shape (n_inputs, n_units), and the output weights have shape (n_classes, n_inputs). A caller
supplies only its batches: an iterable of (features, class indices).
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from .._compile import compile_kernel

type Layers = list[NDArray]
type Batch = tuple[NDArray, NDArray]

_WARMUP_FRACTION = 0.05
# Relative to the largest logit. Lower logits would give subnormal floats, which are slow.
_MIN_LOGIT = -30


def initialize_layers(widths: Sequence[int], rng: np.random.Generator) -> Layers:
    """Return LeCun-normal weights and zero biases for widths [n_inputs, *n_hidden, n_classes]."""
    layers = []
    for n_inputs, n_units in pairwise(widths):
        weights = rng.standard_normal((n_inputs, n_units), np.float32) / n_inputs**0.5
        layers += [weights, np.zeros(n_units, np.float32)]
    layers[-2] = layers[-2].T.copy()
    return layers


def make_learning_rate_schedule(learning_rate: float, n_steps: int) -> list[float]:
    """Return each step's rate: a linear warmup to about `learning_rate`, then a linear decay to 0."""
    progress = (np.arange(n_steps) + 0.5) / n_steps
    return (learning_rate * np.minimum(progress / _WARMUP_FRACTION, 1 - progress)).tolist()


def sample_indices(
    weights: NDArray, shape: int | tuple[int, ...], rng: np.random.Generator
) -> NDArray:
    """Draw row indices with replacement, in proportion to `weights`."""
    return rng.choice(len(weights), shape, p=weights / weights.sum())


def make_noise_sampler(
    shape: tuple[int, int], rng: np.random.Generator, std: float = 1.0
) -> Callable[[], NDArray]:
    """Return a function that gives float32 Gaussian noise of `shape`.

    Each call returns a view of one pool at a random offset, because generating new noise would cost
    more than a training step.
    """
    size = shape[0] * shape[1]
    pool = std * rng.standard_normal(3 * size, np.float32)
    return lambda: pool[rng.integers(2 * size) :][:size].reshape(shape)


@compile_kernel
def _apply_bias_and_relu(sums: NDArray, biases: NDArray) -> None:
    for i in range(len(sums)):
        for j in range(len(biases)):
            value = sums[i, j] + biases[j]
            sums[i, j] = 0 if value < 0 else value


def compute_activations(layers: Layers, features: NDArray) -> list[NDArray]:
    """Return `features`, each hidden layer's output, and logits of shape (n_classes, n_samples)."""
    activations = [features]
    for weights, biases in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        activations.append(activations[-1] @ weights)
        _apply_bias_and_relu(activations[-1], biases)
    return [*activations, layers[-2] @ activations[-1].T + layers[-1][:, None]]


def _compute_softmax(logits: NDArray) -> NDArray:
    exponentials = np.exp(np.maximum(logits - logits.max(axis=0), _MIN_LOGIT))
    return exponentials / exponentials.sum(axis=0)


def predict_probabilities(layers: Layers, features: NDArray) -> NDArray:
    """Return class probabilities of shape (n_samples, n_classes)."""
    return _compute_softmax(compute_activations(layers, features)[-1]).T


def compute_gradients(layers: Layers, features: NDArray, targets: NDArray) -> Layers:
    """Return the gradient of the summed cross-entropy with respect to each array in `layers`."""
    *activations, logits = compute_activations(layers, features)
    error = _compute_softmax(logits)
    error[targets, np.arange(len(targets))] -= 1
    gradients, delta = [error @ activations[-1], error.sum(axis=1)], error.T @ layers[-2]
    for index in reversed(range(len(activations) - 1)):
        delta *= activations[index + 1] > 0
        gradients[:0] = activations[index].T @ delta, delta.sum(axis=0)
        if index:
            delta = delta @ layers[2 * index].T
    return gradients


def _orthogonalize_matrix(matrix: NDArray) -> NDArray:
    """Bring the singular values near 1 by Newton-Schulz iterations with Muon's coefficients."""
    if len(matrix) < matrix.shape[1]:
        return _orthogonalize_matrix(matrix.T).T
    matrix = matrix / (np.linalg.norm(matrix) + np.float32(1e-12))
    for _ in range(4):
        gram = matrix.T @ matrix
        matrix = 3.4445 * matrix + matrix @ (2.0315 * (gram @ gram) - 4.775 * gram)
    return matrix


def train_network(
    layers: Layers,
    batches: Iterable[Batch],
    learning_rates: Sequence[float],
    weight_decay: float,
    muon_gain: float = 0,
) -> None:
    """Minimize the cross-entropy in place, with one AdamW step for each batch and learning rate.

    AdamW is that of Loshchilov and Hutter (2019), with betas 0.9 and 0.99. If `muon_gain` is not 0,
    hidden weights use Muon (Jordan et al., 2024) at `muon_gain` times the learning rate, which
    converges in fewer steps. `batches` is consumed lazily, so a generator may read the current
    `layers` to mine hard examples. `PottsPrior` trains during prediction, so a change to this
    arithmetic changes the output of stored models.
    """
    moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
    for step, (batch, rate) in enumerate(zip(batches, learning_rates, strict=True), 1):
        bias_correction = (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        gradients = compute_gradients(layers, *batch)
        for layer, gradient, (mean, mean_square) in zip(layers, gradients, moments, strict=True):
            mean += 0.1 * (gradient - mean)
            layer *= 1 - rate * weight_decay
            if muon_gain and layer.ndim == 2 and layer is not layers[-2]:
                layer -= muon_gain * rate * _orthogonalize_matrix(gradient + 9 * mean)
            else:
                mean_square += 0.01 * (gradient * gradient - mean_square)
                layer -= rate * bias_correction * mean / (np.sqrt(mean_square) + 1e-6)
