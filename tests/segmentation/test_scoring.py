import numpy as np
import pytest
from sklearn import metrics
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sktexture import make_pixel_scorer


@pytest.fixture
def batch(mosaic):
    """Two images of different sizes, with unlabelled pixels and pixels without data."""
    image, truth = mosaic
    image, labels = image.copy(), truth.copy()
    image[60:70, :90], labels[::2] = np.nan, -1
    return [image, image[:150]], [labels, labels[:150]]


@pytest.mark.parametrize("is_binary", [False, True])
def test_every_form_of_metric_scores_the_labelled_pixels_with_data(segmenter, batch, is_binary):
    images, maps = batch
    maps = [np.minimum(labels, 1) for labels in maps] if is_binary else maps
    segmenter.fit(images[:1], maps[:1])
    masks = [(labels >= 0) & ~np.isnan(image) for image, labels in zip(images, maps, strict=True)]
    y_true, y_pred, y_proba = (
        np.concatenate([array[mask] for array, mask in zip(arrays, masks, strict=True)])
        for arrays in (maps, segmenter.predict(images), segmenter.predict_proba(images))
    )
    f1 = metrics.f1_score(y_true, y_pred, average="macro")
    for scorer in (
        make_pixel_scorer("f1_macro"),
        make_pixel_scorer(metrics.f1_score, average="macro"),
        make_pixel_scorer(metrics.make_scorer(metrics.f1_score, average="macro")),
    ):
        assert scorer(segmenter, images, maps) == pytest.approx(f1)
    scores = make_pixel_scorer(["accuracy", "neg_log_loss"])(segmenter, images, maps)
    assert scores["accuracy"] == np.mean(y_true == y_pred)
    # The probabilities are float32, and a binary scorer reads only the second column.
    assert scores["neg_log_loss"] == pytest.approx(-metrics.log_loss(y_true, y_proba), rel=1e-5)


@pytest.mark.parametrize(
    ("search_class", "options"),
    [(GridSearchCV, {"n_jobs": 2}), (RandomizedSearchCV, {"n_iter": 2})],
)
def test_a_search_selects_the_better_candidate(segmenter, batch, search_class, options):
    scoring = make_pixel_scorer({"f1": "f1_macro", "iou": "jaccard_macro"})
    grid = {"estimator__local__window": [3, 13]}
    search = search_class(segmenter, grid, scoring=scoring, refit="iou", cv=2, **options)
    assert search.fit(*batch).best_params_ == {"estimator__local__window": 13}
    assert make_pixel_scorer("f1_macro")(search, *batch) > 0.9


def test_a_pipeline_transforms_the_images_before_scoring(segmenter, batch):
    scale = FunctionTransformer(lambda images: [1000 * image for image in images])
    pipeline = make_pipeline(scale, "passthrough", segmenter)
    results = cross_validate(pipeline, *batch, scoring=make_pixel_scorer("f1_macro"), cv=2)
    assert results["test_score"].min() > 0.9


def test_invalid_metrics_raise_before_any_fit():
    with pytest.raises(ValueError, match="f1_mcaro"):
        make_pixel_scorer("f1_mcaro")
    with pytest.raises(TypeError, match="average"):
        make_pixel_scorer("f1", average="macro")
