"""Per-class scores from any classifier, with the maximum at the class that it predicts."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import ClassifierTags, Tags, get_tags


@dataclass
class _ArgmaxTags(ClassifierTags):
    """A marker type. Pipelines and searches copy their estimator's classifier tags, type included."""


def mark_argmax_classifier(tags: Tags) -> Tags:
    """Declare that `predict` is the argmax of the scores, so that callers can skip `predict`."""
    tags.classifier_tags = _ArgmaxTags(**asdict(tags.classifier_tags))
    return tags


def _has_class_decision_function(estimator: Any) -> bool:
    """Whether `decision_function` scores classes. A one-versus-one SVM scores pairs of classes."""
    params = getattr(estimator, "best_estimator_", estimator).get_params().items()
    is_ovo = any(n.endswith("decision_function_shape") and v == "ovo" for n, v in params)
    return hasattr(estimator, "decision_function") and not (is_ovo and len(estimator.classes_) > 2)


def _predict_indicators(estimator: Any, X: Any) -> NDArray:
    return np.asarray(estimator.predict(X)).reshape(-1, 1) == estimator.classes_


def _align_with_prediction(estimator: Any, X: Any, scores: NDArray) -> NDArray:
    """Swap each row's maximum with the score of the predicted class, which a threshold may decide."""
    if isinstance(get_tags(estimator).classifier_tags, _ArgmaxTags):
        return scores
    rows, best = np.arange(len(scores)), scores.argmax(axis=1)
    predicted, aligned = _predict_indicators(estimator, X).argmax(axis=1), scores.copy()
    aligned[rows, best], aligned[rows, predicted] = scores[rows, predicted], scores[rows, best]
    return aligned


def predict_class_scores(estimator: Any, X: Any) -> NDArray:
    """Return decision values, or else probabilities, of shape (n_samples, n_classes)."""
    if not _has_class_decision_function(estimator):
        return predict_class_probabilities(estimator, X)
    scores = np.asarray(estimator.decision_function(X))
    scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    return _align_with_prediction(estimator, X, scores)


def predict_class_probabilities(estimator: Any, X: Any) -> NDArray:
    """Return `predict_proba`, or else the softmax of decision values, or else one-hot predictions."""
    if hasattr(estimator, "predict_proba"):
        return _align_with_prediction(estimator, X, np.asarray(estimator.predict_proba(X)))
    if _has_class_decision_function(estimator):
        return softmax(predict_class_scores(estimator, X), axis=1)
    return _predict_indicators(estimator, X).astype(float)


def reweight_probabilities(probabilities: NDArray, weights: NDArray) -> NDArray:
    """Multiply the class prior by `weights`, and renormalize along the last axis."""
    weighted = probabilities * weights.astype(np.float32)
    return weighted / np.einsum("...k->...", weighted)[..., None]


def to_decision_values(scores: NDArray) -> NDArray:
    """Apply scikit-learn's convention that a binary `decision_function` returns a 1-D array."""
    return (scores[:, 1] - scores[:, 0]) / 2 if scores.shape[1] == 2 else scores


class ArgmaxClassifierMixin(ClassifierMixin):
    """Defines `predict` as the argmax of `_compute_scores`, which defaults to `predict_proba`."""

    def _compute_scores(self, X: ArrayLike) -> NDArray:
        return self.predict_proba(X)

    def predict(self, X: ArrayLike) -> NDArray:
        """Predict the class with the highest score.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        class_indices = self._compute_scores(X).argmax(axis=1)
        return self.classes_[class_indices]

    def __sklearn_tags__(self) -> Tags:
        return mark_argmax_classifier(super().__sklearn_tags__())
