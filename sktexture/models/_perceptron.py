"""A one-hidden-layer perceptron that is trained for a fixed number of steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils import check_number, register_storable
from ._network import Batch, predict_probabilities, sample_indices, train_network
from ._samples import FLOAT_DTYPES
from ._scores import ArgmaxClassifierMixin


@register_storable
@dataclass(frozen=True)
class PerceptronTuning:
    """Training hyperparameters, stored with models that train a network during prediction."""

    # A larger batch or weight decay gives a smoother decision boundary, and underfits more.
    batch_size: int = 128
    weight_decay: float = 0.3
    # The std of the initial weights is this over the square root of the fan-in.
    init_scale: float = 0.5
    # The std of the input noise, relative to a feature's within-class and between-class std.
    noise_within: float = 0.3
    noise_between: float = 0.2


@register_storable
class NoisyMLPClassifier(ArgmaxClassifierMixin, BaseEstimator):
    """A perceptron with one hidden layer, trained for a fixed number of steps with input noise.

    Neighbouring pixels are strongly correlated, so a table of pixels underestimates the variance of
    new images. Uniform noise on each feature regularizes the network. Features are standardized,
    and batches are class-balanced.

    Parameters
    ----------
    n_hidden : int, default=128
        The number of ReLU units.
    n_steps : int, default=400
        The number of AdamW steps, each on 128 samples.
    learning_rate : float, default=0.004
        Constant for the first half of training, then decays linearly to 0.
    noise : float, default=1
        A factor on the noise amplitude; 0 disables the noise.
    emphasis : float, default=0.3
        Each feature is weighted by the ratio of its between-class to its total variance, to this
        power. Use 0 if the classes differ in variance rather than in mean.
    random_state : int, RandomState or None, default=0
        Seeds the initial weights, the batches and the noise.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    center_, scale_ : ndarray of shape (n_features,)
        The standardization. A constant feature has infinite scale, and so no effect.
    layers_ : list of ndarray
        Weights and biases of the hidden layer, then of the output layer.
    n_features_in_ : int

    Examples
    --------
    >>> corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> NoisyMLPClassifier().fit(corners, [0, 1, 1, 0]).predict(corners)
    array([0, 1, 1, 0])
    """

    def __init__(
        self,
        *,
        n_hidden: int = 128,
        n_steps: int = 400,
        learning_rate: float = 0.004,
        noise: float = 1.0,
        emphasis: float = 0.3,
        random_state: Any = 0,
    ):
        self.n_hidden = n_hidden
        self.n_steps = n_steps
        self.learning_rate = learning_rate
        self.noise = noise
        self.emphasis = emphasis
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, *, tuning: PerceptronTuning | None = None) -> Self:
        """Train the network.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        tuning : PerceptronTuning, optional
            Replaces the default training hyperparameters.

        Returns
        -------
        self
        """
        tuning = tuning or PerceptronTuning()
        n_hidden = check_number("n_hidden", self.n_hidden, 1, 4096, integer=True)
        n_steps = check_number("n_steps", self.n_steps, 1, 100_000, integer=True)
        rate = check_number("learning_rate", self.learning_rate, 1e-6, 1)
        noise = check_number("noise", self.noise, 0, 100)
        power = check_number("emphasis", self.emphasis, 0, 4)
        table, labels = validate_data(self, X, y, dtype=FLOAT_DTYPES)
        check_classification_targets(labels)
        self.classes_, targets, counts = np.unique(labels, return_inverse=True, return_counts=True)

        # Subtracting the first row makes a constant column exactly 0.
        groups = (table[targets == k] - table[0] for k in range(len(counts)))
        means, variances = np.stack([(g.mean(axis=0), g.var(axis=0)) for g in groups], axis=1)
        within, between = variances.mean(axis=0), means.var(axis=0)
        self.center_ = table[0] + means.mean(axis=0)
        total = np.where(within + between > 0, within + between, np.inf)
        emphasis = (between / total + 0.01) ** power
        self.scale_ = np.sqrt(total * np.mean(emphasis**2)) / emphasis
        noise_variance = tuning.noise_within**2 * within + tuning.noise_between**2 * between
        noise_range = noise * np.sqrt(12 * noise_variance) / self.scale_
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))

        def iter_batches() -> Iterator[Batch]:
            features = self._standardize_table(table).astype(np.float32)
            for indices in sample_indices(1 / counts[targets], (n_steps, tuning.batch_size), rng):
                batch = features[indices]
                if noise:
                    batch += (rng.random(batch.shape, np.float32) - 0.5) * noise_range
                yield batch, targets[indices]

        # Stored `PottsPrior` models depend on this initialization and this schedule.
        self.layers_ = []
        for shape, axis in ((table.shape[1], n_hidden), 0), ((len(counts), n_hidden), 1):
            weights = rng.normal(0, tuning.init_scale / shape[axis] ** 0.5, shape)
            self.layers_ += [weights.astype(np.float32), np.zeros(shape[1 - axis], np.float32)]
        rates = [rate * min(1, 2 - 2 * step / n_steps) for step in range(n_steps)]
        train_network(self.layers_, iter_batches(), rates, tuning.weight_decay)
        return self

    def _standardize_table(self, table: NDArray) -> NDArray:
        features = table - self.center_
        features /= self.scale_
        return features

    def predict_proba(self, X: ArrayLike) -> NDArray:
        """Predict class probabilities under a uniform class prior.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        check_is_fitted(self)
        table = validate_data(self, X, reset=False, dtype=FLOAT_DTYPES)
        return predict_probabilities(self.layers_, self._standardize_table(table))
