"""The default recipes for whole images, at their default settings."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from sktexture import make_texture_classifier, make_texture_descriptor, make_texture_regressor
from sktexture.datasets import load_sample_textures
from sktexture.io import load_model, save_model

TILES, LABELS = load_sample_textures(tile_size=64)


def make_blurred_noise(sizes, seed=0, side=56):
    rng = np.random.default_rng(seed)
    images = [ndimage.gaussian_filter(rng.normal(size=(side, side)), size) for size in sizes]
    return np.array([100 + 10 * image / image.std() for image in images])


@pytest.fixture(scope="module")
def model():
    return make_texture_classifier().fit(TILES[::4], LABELS[::4])


def set_pixels(image, region, value):
    image = image.astype(np.float32)
    image[region] = value
    return image


ARTIFACTS = {
    "frame": lambda x: np.pad(x, 1),
    "bar": lambda x: set_pixels(x, np.s_[-6:], 0),
    "hot pixel": lambda x: set_pixels(x, (20, 20), 4095),
    "missing values": lambda x: set_pixels(x, np.s_[20:23, 20:23], -9999),
}


@pytest.mark.parametrize("add_artifact", ARTIFACTS.values(), ids=ARTIFACTS)
def test_small_artifacts_do_not_change_predictions(model, add_artifact):
    clean, actual = (
        model.predict_proba(X) for X in (TILES[1::4], list(map(add_artifact, TILES[1::4])))
    )
    assert_array_equal(actual.argmax(axis=1), clean.argmax(axis=1))
    assert abs(actual - clean).mean() < 0.02


@pytest.mark.parametrize("defect", [np.s_[20, 30], np.s_[20:23, 30:33], np.s_[:2]], ids=str)
def test_small_artifacts_are_used_if_they_predict_the_labels(defect):
    images, labels = make_blurred_noise([1] * 60), np.arange(60) % 2
    for image in images[1::2]:
        image[defect] = 220
    assert (
        make_texture_classifier().fit(images[:20], labels[:20]).score(images[20:], labels[20:]) == 1
    )


def test_a_rare_class_has_high_recall():
    sizes = np.repeat([1, 1.15, 1, 1.15], [70, 5, 40, 40]) + np.random.default_rng(0).normal(
        0, 0.03, 155
    )
    images, labels = make_blurred_noise(sizes), np.repeat([0, 1, 0, 1], [70, 5, 40, 40])
    actual = make_texture_classifier().fit(images[:75], labels[:75]).predict(images[75:])
    assert actual[:40].mean() < 0.15
    assert actual[40:].mean() > 0.8


def test_an_image_of_zero_weight_is_ignored(model):
    labels, weights = (
        np.r_[LABELS[::4], LABELS[::-16]],
        np.repeat([1, 0], [len(TILES[::4]), len(TILES[1::16])]),
    )
    other = make_texture_classifier().fit(
        [*TILES[::4], *TILES[1::16]], labels, clf__sample_weight=weights
    )
    assert_allclose(other.predict_proba(TILES[2::8]), model.predict_proba(TILES[2::8]), atol=1e-4)


def test_white_noise_is_an_outlier(model, rng):
    noise = rng.integers(0, 256, (5, 64, 64), np.uint8)
    assert model.score_samples(noise).max() < 0.8
    assert model.predict_proba(noise).max() < 0.6
    assert np.mean(model.score_samples(TILES[1::4]) > 0.8) > 0.9


def test_two_images_per_class_suffice_to_reject_a_blank_image():
    model = make_texture_classifier().fit(TILES[::32], LABELS[::32])
    blank, *inlier_scores = model.score_samples([np.full((64, 64), 100, np.uint8), *TILES[1::8]])
    assert blank < 1 < np.median(inlier_scores) < 5


def test_a_channel_in_other_units_does_not_matter():
    heights = 1e4 * make_blurred_noise([5] * len(TILES), side=64)
    images = np.stack([TILES / 255, TILES / 255, heights], axis=-1)
    assert (
        make_texture_classifier().fit(images[::8], LABELS[::8]).score(images[1::4], LABELS[1::4])
        > 0.9
    )


def test_classes_sixty_decibels_below_the_others_are_separated():
    labels = np.arange(60) % 5
    images = (
        np.exp(make_blurred_noise(1 + labels % 2) / 20)
        * np.where(labels < 2, 1e-6, 1)[:, None, None]
    )
    labels = np.where(labels == 4, 2, labels)
    assert (
        make_texture_classifier().fit(images[:20], labels[:20]).score(images[20:], labels[20:]) == 1
    )


def test_descriptors_cluster_photographs_and_the_regressor_predicts_grain_size():
    rows = make_texture_descriptor().fit(TILES[::2]).transform(TILES[1::2])
    assert (
        adjusted_rand_score(LABELS[1::2], KMeans(3, n_init=5, random_state=0).fit_predict(rows))
        > 0.9
    )
    sizes = np.random.default_rng(0).uniform(1, 3, 60)
    images = make_blurred_noise(sizes)
    assert (
        make_texture_regressor().fit(images[:40], sizes[:40]).score(images[40:], sizes[40:]) > 0.95
    )


@pytest.mark.parametrize(
    ("make_model", "method"),
    [
        (make_texture_classifier, "predict_proba"),
        (make_texture_descriptor, "transform"),
        (make_texture_regressor, "predict"),
    ],
)
def test_outputs_survive_saving_and_loading(tmp_path, make_model, method):
    model = make_model().fit(TILES[::16], np.unique(LABELS[::16], return_inverse=True)[1])
    save_model(model, tmp_path / "model")
    before, after = (
        getattr(m, method)(TILES[1::32]) for m in (model, load_model(tmp_path / "model"))
    )
    assert_array_equal(before, after)


def test_column_selectors_match_the_columns_that_their_names_describe():
    model = make_texture_classifier().set_params(features__orientation=True)
    metadata = model[:-1].fit([np.dstack(TILES[:3])])[-1].get_feature_metadata()
    patterns = [
        "(?<!_dip)(?<!_peak)(?<!_share)(?<!_count)$",
        "_(mean|deviation|rms|ratio|anisotropy|variance|component)$",
        "_(mean|deviation|rms|ratio|anisotropy)$",
        "(brightness|contrast|chroma|tint(_detail(_size)?)?)_(log_)?(mean|deviation|rms|ratio)$",
        "_(dip|peak|share|count)$",
        "_component$",
    ]
    for member, pattern in zip([model[-1], *model[-1].voters], patterns, strict=True):
        expected = [bool(re.search(pattern, name)) for name in metadata.names]
        assert_array_equal(member.columns.get_mask(metadata), expected)
