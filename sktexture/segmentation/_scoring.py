"""Scorers that evaluate a segmenter on the labelled pixels of its label maps."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import check_scoring
from sklearn.pipeline import Pipeline

from .._utils import register_storable
from ..images import Pixels, check_images
from ..maps import NO_CLASS, assemble_tiles, sample_maps


def make_pixel_scorer(metric: Any, **options: Any) -> Callable[..., Any]:
    """Make a ``scoring`` for a search or cross-validation over a `TextureSegmenter`.

    scikit-learn's scorers need one label for each sample, so they give NaN on label maps. This
    scorer applies them to the labelled pixels that have data.

    Parameters
    ----------
    metric : str, scorer, list, dict or callable
        A scorer's name, such as ``"f1_macro"`` or ``"neg_log_loss"``; the result of
        `sklearn.metrics.make_scorer`; a list or dict of those, for multi-metric scoring; or a
        function ``metric(y_true, y_pred)`` for which greater is better.
    **options
        Keyword arguments for a `metric` that is a function.

    Returns
    -------
    callable
    """
    if not _is_metric_function(metric):
        check_scoring(scoring=metric)
        if options:
            raise TypeError(
                f"Got options {list(options)}, but metric={metric!r} is not a function."
            )
    return partial(_score_pixels, metric, options)


def _is_metric_function(metric: Any) -> bool:
    # scikit-learn's scorers have no public type, but they take part in metadata routing.
    return callable(metric) and not hasattr(metric, "get_metadata_routing")


@register_storable
def _score_pixels(metric: Any, options: dict[str, Any], estimator: Any, X: Any, y: Any) -> Any:
    segmenter, X = _unwrap_segmenter(estimator, X)
    images, refs, classes = check_images(X), segmenter._check_images(X), segmenter.classes_
    unlabeled, engine = getattr(segmenter, "unlabeled", -1), segmenter._make_engine()
    labeled = sample_maps(images, y, unlabeled, None, 0, fitted_classes=classes)
    indices = _sample_predictions(
        lambda batch: assemble_tiles(engine.iter_class_tiles(batch), batch), refs, labeled.pixels
    )
    has_data = indices != NO_CLASS
    y_true, y_pred = labeled.labels[has_data], classes[indices[has_data]]
    if _is_metric_function(metric):
        return metric(y_true, y_pred, **options)
    classifier = _PixelClassifierView(segmenter, images, y_pred)
    return check_scoring(scoring=metric)(classifier, labeled.pixels[has_data], y_true)


def _unwrap_segmenter(estimator: Any, X: Any) -> tuple[Any, Any]:
    """Return the segmenter in fitted pipelines or searches, and the input that it receives."""
    if hasattr(estimator, "best_estimator_"):
        return _unwrap_segmenter(estimator.best_estimator_, X)
    if not isinstance(estimator, Pipeline):
        return estimator, X
    for _, step in estimator.steps[:-1]:
        X = X if step in (None, "passthrough") else step.transform(X)
    return _unwrap_segmenter(estimator[-1], X)


def _sample_predictions(predict: Callable, images: list[Any], pixels: Pixels) -> NDArray:
    """Return the predictions at `pixels`, which are sorted by image. One map is held at a time."""
    values = []
    for index in np.unique(pixels.image_index):
        _, rows, columns = pixels.coordinates[pixels.image_index == index].T
        values.append(predict([images[index]])[0][rows, columns])
    return np.concatenate(values)


class _PixelClassifierView(ClassifierMixin, BaseEstimator):
    """A fitted segmenter, presented to a scorer as a classifier of the scored pixels."""

    def __init__(self, segmenter: Any, images: list[Any], y_pred: NDArray):
        self.segmenter, self.images, self.y_pred = segmenter, images, y_pred
        self.classes_ = segmenter.classes_

    def predict(self, X: Pixels) -> NDArray:
        return self.y_pred

    def predict_proba(self, X: Pixels) -> NDArray:
        return _sample_predictions(self.segmenter.predict_proba, self.images, X)
