"""A multilayer perceptron for per-pixel features, trained with feature-space augmentation."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils import check_choice, check_number, limit_threads, register_storable
from ..metadata import FeatureMetadata, get_feature_metadata, warn_lost_metadata
from ._cue_selection import select_cues
from ._network import (
    initialize_layers,
    make_learning_rate_schedule,
    predict_probabilities,
    sample_indices,
    train_network,
)
from ._pixel_augmentation import BatchGenerator, ColumnKinds, randomize_lighting
from ._scores import ArgmaxClassifierMixin

# For n_steps="auto". Longer training overfits small image sets.
_BASE_STEPS, _STEPS_PER_CLASS, _ROWS_PER_STEP, _MAX_EXTRA_STEPS = 150, 15, 250, 400
# (weight_decay, muon_gain). Muon doubles the time per step, and helps only on large tables.
_ADAMW_SETTINGS, _MUON_SETTINGS, _MIN_MUON_ROWS = (0.1, 0.0), (0.5, 3.0), 50_000
# Classes are sampled by this power of their counts: 0 is balanced, and 1 is proportional.
_SAMPLING_POWER = 0.5
# The size of the class-balanced sample for cue selection and standardization.
_MIN_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLASS = 3000, 200
# A prediction batch's activations fit in the CPU cache.
_TRAINING_BATCH_SIZE, _PREDICTION_BATCH_SIZE = 256, 1024


@register_storable
class PixelNetworkClassifier(ArgmaxClassifierMixin, BaseEstimator):
    """A small multilayer perceptron for pixels, trained to be invariant to imaging conditions.

    Training rows get Gaussian noise. Rows from `ScaleSpaceBank` and `PixelFeatures` also get random
    lighting, and some take their wide-support columns from another row, like a pixel near a region
    boundary. Brightness, colour and orientation are used only if the labels require them.

    All of this but the noise needs the table's feature metadata, and `fit` warns if that is lost. Do
    not put a scaler before this step, which standardizes its input itself. For a table of your own,
    set `brightness`, `colour` and `orientation` to True.

    Parameters
    ----------
    n_hidden : int or sequence of int, default=(64, 32)
        The number of ReLU units in each hidden layer.
    n_steps : int or "auto", default="auto"
        The number of steps, each on 256 samples. "auto" grows with the classes and samples.
    learning_rate : float, default=0.01
        The peak of the schedule, which then decays linearly to 0.
    noise : float, default=0.4
        The std of the noise, relative to each column's std; 0 disables it.
    brightness, colour, orientation : bool or "auto", default="auto"
        Whether to use each cue. False gives invariance to half or double the exposure, to a colour
        cast, or to rotation. "auto" blends the two, by how much the cue lowers the held-out error
        rate of a linear discriminant for some class.
    max_scale : float, optional
        Ignore columns whose support, in pixels, is larger than this.
    random_state : int, RandomState or None, default=0
        Seeds the initial weights, the batches and the augmentation.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    brightness_, colour_, orientation_ : float
        The weight of each cue, from 0 (ignored) to 1.
    n_steps_ : int
    layers_ : list of ndarray
        The weights and biases of each layer.
    n_features_in_ : int

    Examples
    --------
    >>> corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> network = PixelNetworkClassifier(brightness=True, colour=True, orientation=True)
    >>> network.fit(corners, [0, 1, 1, 0]).predict(corners)
    array([0, 1, 1, 0])
    """

    def __init__(
        self,
        *,
        n_hidden: int | Sequence[int] = (64, 32),
        n_steps: int | str = "auto",
        learning_rate: float = 0.01,
        noise: float = 0.4,
        brightness: bool | str = "auto",
        colour: bool | str = "auto",
        orientation: bool | str = "auto",
        max_scale: float | None = None,
        random_state: Any = 0,
    ):
        self.n_hidden = n_hidden
        self.n_steps = n_steps
        self.learning_rate = learning_rate
        self.noise = noise
        self.brightness = brightness
        self.colour = colour
        self.orientation = orientation
        self.max_scale = max_scale
        self.random_state = random_state

    @limit_threads()
    def fit(self, X: ArrayLike, y: ArrayLike, *, anchors: ArrayLike | None = None) -> Self:
        """Select the cues, and train the network.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        anchors : array-like of int, optional
            Indices of rows that must be classified correctly, such as strokes among pseudo-labels.
            Every batch includes some without augmentation, mostly those that are still misclassified.

        Returns
        -------
        self
        """
        widths = [
            check_number("n_hidden", n, 1, 4096, integer=True)
            for n in np.ravel(self.n_hidden).tolist()
        ]
        rate = check_number("learning_rate", self.learning_rate, 1e-6, 1)
        noise = check_number("noise", self.noise, 0, 100)
        table, labels = validate_data(self, X, y, dtype=np.float32, order="C")
        check_classification_targets(labels)
        self.classes_, targets, counts = np.unique(labels, return_inverse=True, return_counts=True)
        self.n_steps_ = self._count_steps(counts)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        generator = self._fit_batch_generator(table, targets, get_feature_metadata(X), rng)

        layers = initialize_layers([table.shape[1], *widths, len(counts)], rng)
        sampling_prior = counts**_SAMPLING_POWER / np.sum(counts**_SAMPLING_POWER)
        shape = self.n_steps_, _TRAINING_BATCH_SIZE
        indices = sample_indices((sampling_prior / counts)[targets], shape, rng)
        batches = generator.iter_batches(indices, noise)
        if anchors is not None and np.size(anchors):
            batches = generator.append_anchors(batches, self.n_steps_, np.asarray(anchors), layers)
        settings = _MUON_SETTINGS if len(table) >= _MIN_MUON_ROWS else _ADAMW_SETTINGS
        train_network(layers, batches, make_learning_rate_schedule(rate, self.n_steps_), *settings)

        # Fold the standardization into the first layer, and the true class prior into the last.
        layers[0] *= generator.gain[:, None]
        layers[1] -= generator.center @ layers[0]
        layers[-1] += np.log(counts / counts.sum() / sampling_prior)
        self.layers_ = layers
        return self

    def _count_steps(self, counts: NDArray) -> int:
        if self.n_steps != "auto":
            return check_number("n_steps", self.n_steps, 1, 100_000, integer=True)
        extra_steps = min(int(counts.sum()) // _ROWS_PER_STEP, _MAX_EXTRA_STEPS)
        return _BASE_STEPS + _STEPS_PER_CLASS * len(counts) + extra_steps

    def _check_metadata(self, metadata: FeatureMetadata, settings: dict[str, Any]) -> None:
        states = {info.state for info in metadata}
        affected = [name for name, value in settings.items() if value in (False, "auto")]
        if "missing" not in states:
            # A transformed column keeps its orientation and support, but not its lighting response.
            affected = [n for n in affected if n != "orientation" and "transformed" in states]
        elif self.max_scale is not None:
            affected.append("max_scale")
        if affected:
            warn_lost_metadata(
                f"these parameters have no effect on some or all columns: {', '.join(affected)}",
                "Remove the transformer, or set brightness, colour and orientation to True.",
            )

    def _fit_batch_generator(
        self, table: NDArray, targets: NDArray, metadata: FeatureMetadata, rng: np.random.Generator
    ) -> BatchGenerator:
        names, counts = ("brightness", "colour", "orientation"), np.bincount(targets)
        settings = {n: check_choice(n, getattr(self, n), (True, False, "auto")) for n in names}
        self._check_metadata(metadata, settings)
        kinds = ColumnKinds.from_metadata(metadata)
        n_rows = max(_MIN_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLASS * len(counts))
        indices = np.sort(sample_indices(1 / counts[targets], n_rows, rng))
        sample = table[indices]
        cues = select_cues(sample, targets[indices], kinds, settings, rng)
        self.brightness_, self.colour_, self.orientation_ = cues.values()
        augmented = randomize_lighting(sample.copy(), kinds, self.brightness_, self.colour_, rng)
        center, std = augmented.mean(axis=0), augmented.std(axis=0)
        # Standardization would amplify a column that varies only by rounding.
        is_used = np.ptp(sample, axis=0) > 1e-5 * abs(center)
        is_used &= std > 0
        if self.max_scale is not None:
            is_used &= kinds.support <= check_number("max_scale", self.max_scale, 0, 1e6)
        gain = np.divide(1, std, out=np.zeros_like(std), where=is_used)
        gain[kinds.is_oriented] *= self.orientation_
        return BatchGenerator(
            table, targets, kinds, self.brightness_, self.colour_, center, gain, rng
        )

    def predict_proba(self, X: ArrayLike) -> NDArray:
        """Predict class probabilities under the class frequencies of the training set.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes), float32
        """
        check_is_fitted(self)
        table = validate_data(self, X, reset=False, dtype=np.float32, ensure_all_finite=False)
        probabilities = np.empty((len(table), len(self.classes_)), np.float32)
        with np.errstate(invalid="ignore"):
            for batch in gen_batches(len(table), _PREDICTION_BATCH_SIZE):
                probabilities[batch] = predict_probabilities(self.layers_, table[batch])
        # Validating the output is faster than validating the much wider input.
        if not np.isfinite(probabilities).all():
            raise ValueError("X contains NaN or inf, but the network requires finite values.")
        return probabilities
