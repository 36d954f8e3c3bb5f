"""The spatial prior, mostly inside the default segmenter."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sktexture import (
    PottsPrior,
    SpatialBlockKFold,
    TextureSegmenter,
    labeled_pixels,
    make_texture_segmenter,
)
from sktexture.datasets import make_mosaic, make_textures
from sktexture.images import ImageRef
from sktexture.maps import ScoreGrid


def make_samples(n_classes, seed, size=128):
    return make_textures(n_classes=n_classes, n_per_class=1, size=size, random_state=seed)[0]


def fit_on_samples(samples):
    maps = [np.full(sample.shape[:2], k) for k, sample in enumerate(samples)]
    return make_texture_segmenter().fit(samples, maps)


def compute_error(segmenter, image, truth):
    return np.mean(segmenter.predict([image])[0] != truth)


@pytest.fixture
def recipe():
    return fit_on_samples(make_samples(4, seed=0))


@pytest.mark.parametrize("gain", [2.0**k for k in range(1, 8)])
def test_labels_are_invariant_to_gain(gain):
    # The contrasts differ, so a per-image threshold would affect only some of the samples.
    def predict_labels(gain):
        contrasts = gain * np.array([1, 1.5, 2.2, 3.3])[:, None, None]
        stripes = [np.tile(t[:1], (len(t), 1)) for t in make_samples(4, seed=0) * contrasts]
        image, _ = make_mosaic(stripes, size=128, random_state=0)
        return fit_on_samples(stripes).predict([image])[0]

    assert np.mean(predict_labels(gain) == predict_labels(1)) > 0.98


def test_the_prior_halves_the_error(recipe):
    image, truth = make_mosaic(make_samples(4, seed=1), size=256, random_state=0)
    image += np.random.default_rng(0).normal(0, 0.1, image.shape)
    (labels,), (probabilities,) = recipe.predict([image]), recipe.predict_proba([image])
    assert_array_equal(probabilities.argmax(axis=-1), labels)
    assert_allclose(probabilities.sum(axis=-1), 1, rtol=1e-5)
    assert_array_equal(fit_on_samples(make_samples(4, seed=0)).predict([image])[0], labels)
    assert np.mean(labels != truth) < min(
        0.02, compute_error(recipe.set_params(prior=None), image, truth) / 2
    )


def test_boundaries_are_not_biased_towards_the_lower_contrast(rng):
    def draw_samples():
        return rng.normal(size=(2, 128, 128)) * np.array([0.1, 1])[:, None, None]

    segmenter = fit_on_samples(draw_samples())
    truth = (np.hypot(*np.indices((128, 128)) - 64) < 40).astype(int)
    image = np.choose(truth, draw_samples())
    refined = compute_error(segmenter, image, truth)
    assert refined < 0.005
    assert compute_error(segmenter.set_params(prior__refine=False), image, truth) > 3 * refined


def test_the_default_tolerates_an_illumination_gradient(rng):
    truth = np.repeat([0, 1], 96) * np.ones((192, 1), int)
    segmenter = fit_on_samples(rng.normal(size=(2, 128, 128)) + np.array([0, 2])[:, None, None])
    # The gradient gives one corner the other class's mean, but the variances also differ.
    noise = rng.normal(size=truth.shape) * (1 + 0.3 * truth)
    image = noise + 2 * truth + np.linspace(0, 1.5, 192)[:, None]
    assert compute_error(segmenter, image, truth) < 0.02


def predict_node_labels(prior, scores, features):
    """Return the prior's labels at the nodes of a grid of scores and features."""
    crop = ImageRef.from_image(np.zeros(4 * np.array(scores.shape) - 3))
    probabilities = np.dstack([1 - scores, scores]).astype(np.float32)
    grid = ScoreGrid(
        crop, 4, probabilities, features.astype(np.float32), np.ones(scores.shape, bool)
    )
    prior.set_params(refine=False).fit()
    return prior.predict(grid, prior.adapt([grid]))[::4, ::4]


def test_class_models_adapt_to_the_scene(rng):
    truth = np.repeat([0, 1], 32) * np.ones((64, 1), int)
    features = rng.normal(size=(64, 64, 3)) + 3 * truth[..., None]
    scores = 0.1 + 0.8 * truth
    scores[44:, :32] = 0.65  # The estimator misclassifies this corner.
    assert np.mean(predict_node_labels(PottsPrior(), scores, features) != truth) < 0.005
    assert np.mean(predict_node_labels(PottsPrior(adaptation=0), scores, features) != truth) > 0.1


def test_a_small_region_is_preserved_only_if_the_scores_are_confident():
    disc = np.hypot(*np.indices((96, 96)) - 48) < 5
    for score, fraction in ((0.999, 1), (0.8, 0)):
        labels = predict_node_labels(
            PottsPrior(adaptation=0), np.where(disc, score, 0), disc[..., None]
        )
        assert labels.sum() / disc.sum() == pytest.approx(fraction, abs=0.15)


@pytest.mark.parametrize("size", [(8, 8), (9, 70), (128, 128)])
def test_a_scene_of_one_class_gains_no_others(recipe, size):
    assert compute_error(recipe, make_samples(4, seed=1)[2, : size[0], : size[1]], 2) == 0


@pytest.mark.parametrize("width", [600, 1500], ids=["entire image", "crops"])
def test_tiles_leave_no_seams(recipe, width):
    image, truth = make_mosaic(
        make_samples(4, seed=1), size=(330, width), layout="patchwork", random_state=0
    )
    image[100:170, 60:300] = np.nan
    (untiled,) = recipe.set_params(tile_size=2048).predict([image])
    (tiled,) = recipe.set_params(tile_size=200, n_jobs=2).predict([image])
    assert np.mean(tiled == untiled) > 0.995
    assert np.mean((tiled == truth)[tiled >= 0]) > 0.9
    assert_array_equal(tiled == -1, np.isnan(image))


def test_a_class_outside_the_sampled_crops_is_still_found(recipe):
    truth = np.repeat(np.arange(96)[:, None] // 48, 2400, axis=1)
    truth[:, 1120:1280] = 3
    image, _ = make_mosaic(make_samples(4, seed=1), layout=truth)
    assert np.mean(recipe.predict([image])[0][truth == 3] == 3) > 0.9


def test_pixels_without_data_are_ignored(recipe):
    image, truth = make_mosaic(make_samples(4, seed=1), random_state=0)
    mask = np.zeros(image.shape, bool)
    mask[30:90, :70] = True
    mask[61, 30:34] = False
    (labels,) = recipe.predict([np.ma.array(np.where(mask, 1e9, image), mask=mask)])
    assert_array_equal(labels, recipe.predict([np.where(mask, np.nan, image)])[0])
    assert_array_equal(labels == -1, mask)
    assert np.mean((labels == truth)[~mask]) > 0.95
    assert (recipe.predict([np.full((40, 1100), np.nan)])[0] == -1).all()


@pytest.mark.parametrize("n_channels", [3, 9, 200])
def test_colour_alone_separates_classes(rng, n_channels):
    truth = (np.indices((128, 96)).sum(axis=0) > 110).astype(int)
    tint = np.resize([1, -1], n_channels) - n_channels % 2 / n_channels
    train, test = rng.normal(size=(2, 128, 96, n_channels)) + truth[..., None] * tint
    assert compute_error(make_texture_segmenter().fit([train], [truth]), test, truth) < 0.03


def test_flat_colours_and_grey_as_colour(mosaic):
    image, truth = mosaic
    for scene in (np.dstack([image] * 3), truth * 50):
        assert compute_error(make_texture_segmenter().fit([scene], [truth]), scene, truth) < 0.03


@pytest.mark.parametrize("n_classes", [2, 16])
def test_one_scribble_for_each_class_is_enough(n_classes):
    truth = np.kron(np.arange(n_classes).reshape(-1, min(n_classes, 4)), np.ones((80, 80), int))
    image, _ = make_mosaic(make_samples(n_classes, seed=0), layout=truth)
    scribbles = np.full(truth.shape, -1)
    for column in range(30, 50):
        scribbles[40::80, column::80] = truth[40::80, column::80]
    assert compute_error(make_texture_segmenter().fit([image], [scribbles]), image, truth) < 0.05


def test_scribbles_grow_but_not_into_gaps_or_past_the_middle():
    image, scribbles = np.zeros((64, 100)), np.full((64, 100), -1)
    image[20:] = np.nan
    scribbles[5, 30:40], scribbles[5, 51:61] = 0, 1
    pixels, labels = labeled_pixels([image], [scribbles], grow=24)
    _, rows, columns = pixels.coordinates.T
    assert 20 < ndimage.distance_transform_edt(scribbles < 0)[rows, columns].max() < 23
    assert (rows.min(), rows.max()) == (0, 19)
    assert columns[labels == 0].max() <= 45 <= columns[labels == 1].min()
    assert len(labeled_pixels([image[:20]], [scribbles[:20] > 0], grow=24)[1]) == 2000


WRAPPERS = {
    "search": lambda p: GridSearchCV(
        p, {"local__window": [7]}, cv=SpatialBlockKFold(2, block_size=32, gap=4)
    ),
    "vote": lambda p: VotingClassifier([("only", p)]),
    "nested": lambda p: make_pipeline("passthrough", p[0], make_pipeline(p[1:])),
    "ridge": lambda p: p.set_params(clf=RidgeClassifier()),
    "pandas": lambda p: p.set_output(transform="pandas"),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_the_prior_works_with_any_estimator(segmenter, mosaic, name):
    image, truth = mosaic
    estimator = WRAPPERS[name](segmenter.estimator.set_params(local__window=7))
    wrapped = TextureSegmenter(estimator, prior=PottsPrior(), max_samples=2000).fit(
        [image], [truth]
    )
    assert (
        compute_error(wrapped, image, truth)
        < compute_error(wrapped.set_params(prior=None), image, truth) / 2
    )


@pytest.mark.parametrize(
    "name",
    ["grow", "prior", "prior__strength", "prior__adaptation", "prior__n_rounds", "prior__refine"],
)
def test_bad_parameters_are_named(mosaic, name):
    with pytest.raises((ValueError, TypeError), match=f"{name.split('__')[-1]}=-1"):
        make_texture_segmenter().set_params(**{name: -1}).fit(*zip(mosaic))


def test_the_prior_preserves_small_regions_in_the_training_maps():
    rows, columns = np.indices((192, 192))
    crack = (abs(columns - 96 - 30 * np.sin(rows / 30)) < 4).astype(int)
    textures = make_textures(n_classes=9, n_per_class=2, size=192, random_state=0)[0]
    train, test = (make_mosaic(textures[[k, 6 + k]], layout=crack)[0] for k in (0, 1))
    assert (
        make_texture_segmenter().fit([train], [crack]).predict([test])[0][crack == 1].mean() > 0.6
    )

    def fit_with_potts(image, truth, **settings):
        segmenter = make_texture_segmenter().set_params(prior=PottsPrior(**settings))
        return segmenter.fit([image], [truth])

    segmenter = fit_with_potts(train, crack)
    assert segmenter.small_regions_
    assert segmenter.predict([test])[0][crack == 1].mean() > 0.6
    assert segmenter.set_params(prior__keep_small=False).predict([test])[0][crack == 1].mean() < 0.3
    assert fit_with_potts(train, crack, strength=0.1).small_regions_
    halves = (columns > 96).astype(int)
    assert not fit_with_potts(
        make_mosaic(textures[[0, 6]], layout=halves)[0], halves
    ).small_regions_
