"""Permutation importance of features, grouped by category and scale."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.validation import check_is_fitted

from .._utils import check_number, import_optional
from ..features import BaseFeatures, LocalFeatures
from ..images import check_images
from ..maps import sample_maps
from ..metadata import FeatureMetadata, FeatureTable, attach_frame_metadata, get_feature_metadata
from ..models import predict_class_scores
from ..segmentation import TextureSegmenter

if TYPE_CHECKING:
    from pandas import DataFrame

# An image has about a hundred times as many features as a pixel, with less variance.
_PIXEL_SAMPLE_COUNT, _IMAGE_SAMPLE_COUNT = 3000, 150
# Added before the logarithm, because a forest's probabilities are often 0.
_PROBABILITY_EPSILON = 1e-6


def feature_importance(model: Any, X: Any, y: Any, *, n_samples: int | None = None) -> DataFrame:
    """Measure how much a fitted model relies on each kind of feature at each scale.

    The margin of a sample is the score of its true class minus the mean score of all classes, in
    decision values or log probabilities. Each group of features is replaced with the values of
    another sample, once of the same class and once of a different class. The difference between the
    two mean margins is the group's contribution, so redundant groups split their importance. `X` may
    be the training data: the result describes the model, not its accuracy.

    Parameters
    ----------
    model : TextureSegmenter, Pipeline or a search over one
        A fitted model. For a segmenter, the pixel classifier is measured without the prior.
    X : batch of images
        The images to sample from.
    y : array-like of shape (n_images,), or sequence of label maps
        Class labels, or label maps for a segmenter.
    n_samples : int, optional
        The number of samples, drawn equally from each class. The default is 3000 pixels or 150
        images.

    Returns
    -------
    pandas.DataFrame
        One row per kind and one column per scale, which is the filter size in pixels. The values sum
        to 1, and are NaN where there is no such feature. The kinds of the default models are
        brightness, colour, contrast, relative contrast (divided by brightness), direction (the
        dominant orientation), elongation (the anisotropy), extremes and pattern (all others). Other
        models have one kind per filter and statistic.

    Examples
    --------
    >>> from sktexture import make_texture_classifier
    >>> noise = np.random.default_rng(0).normal(size=(8, 32, 32))
    >>> images, labels = [*noise[:4], *5 * noise[4:]], [0] * 4 + [1] * 4
    >>> model = make_texture_classifier().fit(images, labels)
    >>> feature_importance(model, images, labels).sum(axis=1).idxmax()
    'contrast'
    """
    pandas, model = import_optional("pandas", "tables"), getattr(model, "best_estimator_", model)
    check_is_fitted(model)
    is_segmenter = isinstance(model, TextureSegmenter)
    if n_samples is None:
        n_samples = _PIXEL_SAMPLE_COUNT if is_segmenter else _IMAGE_SAMPLE_COUNT
    check_number("n_samples", n_samples, 2, 10**6, integer=True)
    features, classifier = _split_pipeline(model.pixel_classifier_ if is_segmenter else model)
    if is_segmenter:
        training = sample_maps(X, y, model.unlabeled, n_samples, 0, fitted_classes=model.classes_)
        X, y, *_ = training.drop_incomplete_pixels()
    else:
        X = check_images(X)
    codes = _encode_labels(y, len(X), classifier.classes_)
    triplets = _sample_triplets(codes, n_samples)
    indices = np.unique(triplets)
    anchors, same_class, other_class = np.searchsorted(indices, triplets)
    output = features.transform(X[indices] if is_segmenter else [X[index] for index in indices])
    metadata, table = get_feature_metadata(output), np.asarray(output)
    if not all(metadata.names):  # A FeatureUnion has dropped the metadata.
        metadata = FeatureMetadata.from_names(features[-1].get_feature_names_out())

    def measure_margin(columns: list[int], donors: NDArray) -> float:
        rows: Any = table[anchors]
        rows[:, columns] = table[np.ix_(donors, columns)]
        if hasattr(output, "columns"):
            attach_frame_metadata(rows := pandas.DataFrame(rows, columns=output.columns), metadata)
        else:
            rows = FeatureTable(rows, metadata)
        return _compute_mean_margin(classifier, rows, codes[triplets[0]])

    groups = _group_columns(metadata)
    contributions = np.array(
        [measure_margin(c, same_class) - measure_margin(c, other_class) for c in groups.values()]
    ).clip(min=0)
    if not contributions.any() or measure_margin([], anchors) <= 0:
        raise ValueError("The model does no better than chance on X and y, so no feature helps it.")
    result = pandas.DataFrame(list(groups), columns=["kind", "scale"])
    result["fraction"] = contributions / contributions.sum()
    return result.pivot(index="kind", columns="scale", values="fraction")


def _group_columns(metadata: FeatureMetadata) -> dict[tuple[str, float], list[int]]:
    """Return the column indices of each (kind, scale). The scale is NaN if none is declared."""
    groups = defaultdict(list)
    for column, info in enumerate(metadata):
        if info.statistic != "scale":  # That constant column marks a block of `JointFeatures`.
            scale = np.nan if info.scale is None else float(f"{info.scale:.4g}")
            groups[info.category or info.family or info.name, scale].append(column)
    return groups


def _split_pipeline(model: Any) -> tuple[Pipeline, Pipeline]:
    """Return the steps up to and including the features step, and the remaining steps."""
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, Pipeline) and is_classifier(model):
        for index, (_, step) in enumerate(model.steps):
            if isinstance(step, BaseFeatures | LocalFeatures | FeatureUnion):
                return model[: index + 1], model[index + 1 :]
    raise TypeError(
        f"Got a {type(model).__name__}, but feature_importance needs a Pipeline that has a features "
        "step and ends in a classifier, or a segmenter with such a Pipeline."
    )


def _encode_labels(y: Any, sample_count: int, classes: NDArray) -> NDArray:
    labels = np.asarray(y)
    if labels.shape != (sample_count,):
        raise ValueError(
            f"Got y of shape {labels.shape}, but {sample_count} image(s) need one label each."
        )
    present = np.unique(labels).tolist()
    if len(present) < 2 or not set(present) <= set(classes.tolist()):
        raise ValueError(
            f"Got the labels {present}, but y needs two or more of the model's classes "
            f"{classes.tolist()}, and no others."
        )
    return np.searchsorted(classes, labels)


def _sample_triplets(codes: NDArray, sample_count: int) -> NDArray:
    """Return (3, n) indices: class-balanced anchors, same-class donors and other-class donors."""
    rng, order = np.random.default_rng(0), np.argsort(codes, kind="stable")
    _, starts, counts = np.unique(codes[order], return_index=True, return_counts=True)
    cycles, anchor = np.divmod(np.arange(max(sample_count, len(counts))), len(counts))
    classes = np.array([anchor, anchor, (anchor + 1 + cycles % (len(counts) - 1)) % len(counts)])
    ranks = rng.integers(counts[classes])
    # If an anchor were its own donor, features that the model has memorized would seem important.
    ranks[1] = (ranks[0] + 1 + rng.integers(np.maximum(counts[anchor] - 1, 1))) % counts[anchor]
    return order[starts[classes] + ranks]


def _compute_mean_margin(classifier: Any, table: Any, codes: NDArray) -> float:
    scores = predict_class_scores(classifier, table).astype(float)
    if not hasattr(classifier, "decision_function"):
        scores = np.log(scores + _PROBABILITY_EPSILON)
    return float(np.mean(scores[np.arange(len(codes)), codes] - scores.mean(axis=1)))
