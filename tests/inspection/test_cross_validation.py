import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from sktexture import (
    DistributionFeatures,
    SlidingWindowFeatures,
    TextureSegmenter,
    make_texture_segmenter,
)
from sktexture.inspection import cross_val_maps, segmentation_report

ROWS, COLUMNS = np.indices((96, 96))
TRUTH = (COLUMNS >= 48).astype(int)
STROKES = np.where((ROWS % 24 == 10) & (abs(COLUMNS % 48 - 24) < 14), TRUTH, -1)


def make_image(rng, truth=TRUTH):
    return rng.normal(size=truth.shape) + 4.0 * truth


def make_pixel_pipeline(classifier=None, window=3):
    local = SlidingWindowFeatures(DistributionFeatures(), window=window)
    return make_pipeline(local, classifier or LinearDiscriminantAnalysis())


@pytest.fixture
def fit_calls(monkeypatch):
    """Record the images and label maps of each call of `fit`."""
    calls, fit = [], TextureSegmenter.fit

    def record_fit(self, X, y, groups=None):
        calls.append((X, [labels[:, :] for labels in y]))
        return fit(self, X, y, groups)

    monkeypatch.setattr(TextureSegmenter, "fit", record_fit)
    return calls


def compute_accuracy(y, maps, **options):
    return segmentation_report(y, maps, **options).attrs["accuracy"]


def test_images_are_predicted_by_a_fit_on_the_other_groups(rng):
    X, y = [make_image(rng) + k / 2 for k in range(4)], [TRUTH, STROKES, TRUTH, TRUTH * 0 - 1]
    model = TextureSegmenter(make_pixel_pipeline())
    maps = cross_val_maps(model, X, y, groups=list("abab"), n_jobs=2)
    assert_array_equal(maps[::2], model.fit(X[1::2], y[1::2]).predict(X[::2]))
    assert_array_equal(maps[1::2], model.fit(X[::2], y[::2]).predict(X[1::2]))


def test_nested_search_receives_the_groups(rng, monkeypatch):
    calls, fit = [], GridSearchCV.fit

    def record_fit(self, X, y, groups):
        calls.append(set(groups))
        return fit(self, X, y, groups=groups)

    monkeypatch.setattr(GridSearchCV, "fit", record_fit)
    model = TextureSegmenter(GridSearchCV(make_pixel_pipeline(), {}, cv=GroupKFold(2)))
    cross_val_maps(model, [make_image(rng)] * 4, [STROKES] * 4, groups=list("aabc"))
    assert sorted(map(sorted, calls)) == [["a", "b"], ["a", "c"], ["b", "c"]]


def test_entire_strokes_are_held_out_once_and_erased(rng, fit_calls):
    strokes = np.where(STROKES < 0, 255, STROKES + 1).astype(np.uint8)
    model = TextureSegmenter(make_pixel_pipeline(), unlabeled=255)
    (predicted,) = cross_val_maps(model, [make_image(rng)], [strokes], n_splits=4, gap=0)
    assert_array_equal(predicted, strokes, strict=True)
    components, stroke_count = ndimage.label(STROKES >= 0)
    masks = np.array([labels.mask for _, (labels,) in fit_calls])
    for component in range(1, stroke_count + 1):
        assert sorted(masks[:, components == component].mean(axis=1)) == [0, 0, 0, 1]
    for _, (labels,) in fit_calls:
        assert not labels.data[labels.mask].any()
        assert np.bincount(labels.compressed()).tolist() == [0, 81, 81]


def test_gap_dilates_the_held_out_blocks(rng, fit_calls):
    model = TextureSegmenter(make_pixel_pipeline())
    for gap in (0, 5):
        (predicted,) = cross_val_maps(
            model, [make_image(rng)], [TRUTH], n_splits=3, block_size=32, gap=gap
        )
    masks = np.array([labels.mask for _, (labels,) in fit_calls])
    assert (masks[:3].sum(axis=0) == 1).all()
    assert_array_equal(masks[:3], masks[:3, ::32, ::32].repeat(32, axis=1).repeat(32, axis=2))
    for held_out, dilated in zip(masks[:3], masks[3:], strict=True):
        assert_array_equal(dilated, ndimage.distance_transform_cdt(~held_out) <= 5)
    assert compute_accuracy([TRUTH], [predicted]) > 0.97


def test_random_labels_score_at_chance_level(rng):
    noise, labels = (
        rng.normal(size=(192, 192)),
        np.kron(rng.integers(0, 2, (16, 16)), np.ones((12, 12), int)),
    )
    model = TextureSegmenter(
        make_pixel_pipeline(KNeighborsClassifier(1), window=7), max_samples=None
    )
    assert model.fit([noise], [labels]).score([noise], [labels]) > 0.95
    assert (
        abs(compute_accuracy([labels], cross_val_maps(model, [noise], [labels], n_splits=2)) - 0.5)
        < 0.05
    )


def test_the_default_segmenter_is_scored_on_rgb_strokes_with_nan_pixels(rng):
    rgb_labels = np.array([[255, 0, 0, 255], [0, 0, 255, 255], [0] * 4], np.uint8)[STROKES]
    image = make_image(rng)
    image[10, 11:14] = np.nan
    (predicted,) = cross_val_maps(make_texture_segmenter(), [image], [rgb_labels], n_splits=2)
    report = segmentation_report([rgb_labels], [predicted])
    assert report["pixels"].to_dict() == {"#0000ff": 108, "#ff0000": 105}
    assert report.attrs["accuracy"] > 0.95


def test_class_with_one_stroke_warns_and_has_zero_recall(rng):
    truth, strokes = TRUTH + 1, np.where(STROKES < 0, -1, STROKES + 1)
    truth[90:, :20], strokes[93, 4:14] = 0, 0
    with pytest.warns(UserWarning, match=r"no label of class\(es\) \[0\]"):
        maps = cross_val_maps(
            TextureSegmenter(make_pixel_pipeline()), [make_image(rng, truth)], [strokes], gap=2
        )
    assert segmentation_report([strokes], maps)["recall"].round(1).tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([TRUTH * 0, TRUTH * 0 + 1], {}, "one image only.*hold_out='blocks'"),
        ([TRUTH], {"hold_out": "strokes"}, "one stroke only"),
        ([TRUTH], {"gap": 100}, "left to train on"),
        ([TRUTH] * 2, {"groups": [0]}, "need one each"),
        ([TRUTH] * 2, {"groups": [0, 1], "hold_out": "blocks"}, "groups hold out images"),
        ([STROKES + 1], {}, "unlabeled=0"),
    ],
)
def test_invalid_splits_raise(rng, y, options, message):
    with pytest.raises(ValueError, match=message):
        cross_val_maps(
            TextureSegmenter(make_pixel_pipeline()), [rng.random((96, 96))] * len(y), y, **options
        )
