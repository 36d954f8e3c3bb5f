"""Accuracy, calibration and invariances of the default segmenter."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage
from sklearn.model_selection import GridSearchCV, GroupKFold

from sktexture import TextureSegmenter, make_texture_segmenter
from sktexture.datasets import load_sample_textures, make_mosaic
from sktexture.io import load_model, save_model

SIDE = 192


def compute_error(model, image, truth):
    return np.mean(model.predict([image])[0] != truth)


def make_micrograph(seed):
    """A noisy matrix (0) with bright particles (1) and dark cracks three pixels wide (2)."""
    rng = np.random.default_rng(seed)
    blobs, lines = ndimage.gaussian_filter(rng.normal(size=(2, SIDE, SIDE)), (0, 5, 5))
    lines = ndimage.gaussian_filter(lines, 14)
    crack = abs(lines - np.median(lines)) < 1.5 * np.hypot(*np.gradient(lines))
    truth = np.where(crack, 2, blobs > 1.3 * blobs.std())
    image = ndimage.gaussian_filter(np.array([100.0, 125, 70])[truth], 0.8)
    return image + 22 * ndimage.gaussian_filter(rng.normal(size=truth.shape), 0.6), truth


def draw_strokes(truth):
    """Short strokes well inside each class."""
    strokes = np.full(truth.shape, -1)
    for label, depth in enumerate((4, 2, 1.1)):
        strokes[ndimage.distance_transform_edt(truth == label) > depth] = label
    strokes[(np.arange(SIDE) % 24 > 1)[:, None] & (strokes < 2)] = -1
    strokes[:, SIDE * 2 // 3 :] = -1
    return strokes


def compute_ious(predicted, truth):
    return np.array(
        [
            np.sum((predicted == k) & (truth == k)) / np.sum((predicted == k) | (truth == k))
            for k in range(3)
        ]
    )


@pytest.fixture(scope="module")
def map_segmenter():
    return (
        make_texture_segmenter()
        .set_params(unlabeled=None)
        .fit(*zip(make_micrograph(0), make_micrograph(1), strict=True))
    )


def test_thin_and_small_structures_keep_their_area_fractions(map_segmenter):
    image, truth = make_micrograph(2)
    (predicted,) = map_segmenter.predict([image])
    assert not map_segmenter.prior_.regions_
    assert compute_ious(predicted, truth).min() > 0.7
    assert_allclose(np.bincount(predicted.ravel()), np.bincount(truth.ravel()), rtol=0.25)


def test_probabilities_are_calibrated(map_segmenter):
    image, truth = make_micrograph(3)
    (probabilities,) = map_segmenter.predict_proba([image])
    confidence, is_correct = probabilities.max(axis=-1), probabilities.argmax(axis=-1) == truth
    assert abs(confidence.mean() - is_correct.mean()) < 0.015
    # The errors are where the confidence is low, and at the rate that it states.
    is_uncertain = confidence < 0.8
    assert is_uncertain[~is_correct].mean() > 0.5
    assert abs(confidence[is_uncertain].mean() - is_correct[is_uncertain].mean()) < 0.08


def test_probabilities_stream_and_match_the_labels(map_segmenter, tmp_path):
    image, _ = make_micrograph(3)
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", np.float32, (SIDE, SIDE, 3))
    map_segmenter.predict_proba([image], out=[out])
    assert_array_equal(out.argmax(axis=-1), map_segmenter.predict([image])[0])
    with pytest.raises(ValueError, match="array of floats"):
        map_segmenter.predict_proba([image], out=[np.zeros((SIDE, SIDE, 3), int)])


def compress_jpeg(image):
    Image.fromarray(image.round().astype(np.uint8)).save(file := io.BytesIO(), "JPEG", quality=90)
    return np.array(Image.open(file), float)


PERTURBATIONS = {
    "half the exposure": lambda x: x / 2,
    "double the exposure": lambda x: x * 2,
    "drifting light": lambda x: x * np.linspace(0.75, 1.25, SIDE),
    "JPEG": compress_jpeg,
}


@pytest.mark.parametrize("name", PERTURBATIONS)
def test_lighting_and_compression_barely_affect_the_error(map_segmenter, name):
    image, truth = make_micrograph(2)
    assert (
        compute_error(map_segmenter, PERTURBATIONS[name](image), truth)
        < compute_error(map_segmenter, image, truth) + 0.02
    )


def test_tiling_and_saving_preserve_predictions(map_segmenter, tmp_path):
    image = np.hstack([make_micrograph(seed)[0] for seed in (2, 3, 4)])
    save_model(map_segmenter, tmp_path / "model")
    loaded, (untiled,) = load_model(tmp_path / "model"), map_segmenter.predict([image])
    assert_array_equal(loaded.predict([image])[0], untiled)
    assert (
        np.mean(loaded.set_params(tile_size=128, n_jobs=2).predict([image])[0] == untiled) > 0.999
    )


def test_strength_smooths_and_class_weights_change_areas(map_segmenter):
    image, _ = make_micrograph(2)

    def predict_with(**settings):
        before = {name: map_segmenter.get_params()[name] for name in settings}
        (predicted,) = map_segmenter.set_params(**settings).predict([image])
        map_segmenter.set_params(**before)
        return predicted

    borders = [np.sum(np.diff(predict_with(prior__strength=s)) != 0) for s in (1, 2, 8)]
    assert borders[0] > borders[1] > borders[2]
    areas = [np.sum(predict_with(class_weight=w) == 2) for w in ({2: 0.2}, None, "balanced")]
    assert areas[0] < areas[1] < areas[2]


def test_strokes_are_learned_and_do_not_dilate_thin_classes():
    image, truth = make_micrograph(0)
    strokes = draw_strokes(truth)
    model = make_texture_segmenter().fit([image], [strokes])
    # A shifted, noisy copy shows that the strokes were not pasted in.
    noisy = image + np.random.default_rng(0).normal(0, 1, image.shape)
    assert np.mean((model.predict([noisy[3:]])[0] == strokes[3:])[strokes[3:] >= 0]) > 0.99
    image, truth = make_micrograph(2)
    (predicted,) = model.predict([image])
    assert compute_ious(predicted, truth).min() > 0.4
    assert np.sum(predicted == 2) < 2.5 * np.sum(truth == 2)


@pytest.fixture(scope="module")
def photographs():
    pages = load_sample_textures(tile_size=None)[0].astype(float)
    maps = [np.full((SIDE, SIDE), label) for label in range(3)]
    return pages[:, :SIDE, :SIDE], maps, *make_mosaic(pages[:, -SIDE:, -SIDE:], random_state=0)


def test_rotation_and_reflection_barely_affect_the_error(photographs):
    samples, maps, scene, truth = photographs
    model = make_texture_segmenter().fit(samples, maps)
    assert model.prior_.region_weight_ == 1 and model.estimator_["clf"].orientation_ == 0
    for transform in (np.rot90, np.fliplr):
        assert (
            compute_error(model, transform(scene), transform(truth))
            < compute_error(model, scene, truth) + 0.01
        )


def test_pure_samples_can_train_the_second_network(photographs):
    samples, maps, scene, truth = photographs
    model = make_texture_segmenter().set_params(prior__regions=False).fit(samples, maps)
    assert compute_error(model, scene, truth) < 0.1


def test_orientation_is_used_where_it_determines_the_class(photographs):
    samples, maps, _, truth = photographs
    brick = np.array([samples[0], samples[0].T])
    model = make_texture_segmenter().fit(brick, maps[:2])
    assert model.estimator_["clf"].orientation_ > 0.9
    assert compute_error(model, np.choose(truth % 2, brick[:, ::-1, ::-1]), truth % 2) < 0.1


def test_the_unit_of_a_channel_does_not_matter(photographs, rng):
    samples, maps, scene, _ = photographs
    heights = 5 + ndimage.gaussian_filter(rng.normal(size=(4, SIDE, SIDE)), (0, 6, 6)) * 20

    def predict_labels(unit):
        *train, test = np.stack([[*samples, scene], heights * unit], axis=-1)
        return make_texture_segmenter().fit(train, maps).predict([test])[0]

    assert np.mean(predict_labels(1e-3) == predict_labels(1e4)) > 0.99


def test_linear_radar_with_classes_60_db_apart(photographs):
    *_, scene, truth = photographs
    power = np.exp(scene / 64) * np.array([1, 1, 1e6])[truth]
    strokes = np.where(np.arange(SIDE) % 32 == 0, truth, -1)
    assert compute_error(make_texture_segmenter().fit([power], [strokes]), power, truth) < 0.03


def test_a_pixel_that_lacks_a_channel_is_neither_learned_nor_labelled(segmenter, mosaic):
    image, truth = np.dstack([mosaic[0], mosaic[0].T, np.full_like(mosaic[0], np.nan)]), mosaic[1]
    image[40:80, 40:80, 1] = np.nan
    (predicted,) = segmenter.fit([image], [truth]).predict([image])
    assert_array_equal(predicted == -1, np.isnan(image[..., 1]))
    image[truth == 2, 1] = np.nan
    with pytest.raises(ValueError, match=r"class \[2\] lacks a channel"):
        segmenter.fit([image], [truth])


def test_an_inner_search_gets_groups(segmenter, mosaic):
    X, y = zip(*[mosaic] * 3, strict=True)
    search = GridSearchCV(segmenter.estimator, {"local__window": [13]}, cv=GroupKFold(3))
    assert TextureSegmenter(search, max_samples=600).fit(X, y).score(X[:1], y[:1]) > 0.9
    with pytest.raises(ValueError, match="number of groups: 2"):
        TextureSegmenter(search).fit(X, y, groups=["a", "a", "b"])
