from pathlib import Path

import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from sktexture import PottsPrior, make_texture_segmenter
from sktexture.datasets import make_mosaic, make_textures
from sktexture.io import load_model, save_model


@pytest.fixture(scope="module")
def textures():
    """Three training classes, and one foreign texture."""
    return make_textures(n_classes=4, n_per_class=1, size=512, random_state=0)[0]


@pytest.fixture(scope="module")
def model(textures):
    samples = [texture[:192, :192] for texture in textures[:3]]
    maps = [np.full((192, 192), label) for label in range(3)]
    return make_texture_segmenter().set_params(prior=None).fit(samples, maps)


@pytest.fixture(scope="module")
def scene(textures):
    return make_mosaic([texture[256:, 256:] for texture in textures[:3]], random_state=0)[0]


@pytest.fixture(scope="module")
def patched_scene(scene, textures):
    image = scene.astype(float)
    image[32:128, 32:128] = textures[3][:96, :96]
    return image


def predict_without_novelty(segmenter, image, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(segmenter, "novelty_model_", None)
        return segmenter.predict_proba([image])[0]


def test_tolerated_changes_are_not_novel(model, scene, rng, monkeypatch):
    noisy = scene + rng.normal(0, 0.2 * scene.std(), scene.shape)
    for image in (scene, scene / 2, scene * 2, np.rot90(scene), noisy):
        assert model.score_samples([image]) > -1
        before = predict_without_novelty(model, image, monkeypatch)
        assert abs(model.predict_proba([image])[0] - before).mean() < 0.01


def test_other_magnifications_blur_and_materials_are_novel(model, scene, textures):
    downscaled = scene.reshape(128, 2, 128, 2).mean(axis=(1, 3))
    magnified, blurred = ndimage.zoom(scene[:128, :128], 2), ndimage.gaussian_filter(scene, 3)
    images = [downscaled, magnified, blurred, textures[3][:128, :128]]
    scores = model.score_samples(images)
    assert (scores < -1.5).all()
    assert_allclose(-scores, [novelty.mean() for novelty in model.novelty_maps(images)], rtol=1e-5)


@pytest.mark.parametrize("prior", [None, PottsPrior()])
def test_probabilities_fall_only_on_a_foreign_patch(model, patched_scene, prior, monkeypatch):
    monkeypatch.setattr(model, "prior", prior)
    before = predict_without_novelty(model, patched_scene, monkeypatch)
    (after,) = model.predict_proba([patched_scene])
    assert before[64:96, 64:96].max(axis=-1).mean() > 0.7 > after[64:96, 64:96].max()
    assert_array_equal(after[176:], before[176:])
    assert_array_equal(after.argmax(axis=-1), model.predict([patched_scene])[0])
    assert_allclose(after.sum(axis=-1), 1, rtol=1e-5)


def test_gaps_are_nan_and_their_surroundings_are_not_novel(model, scene):
    image = scene.astype(float)
    image[60:200, 70:190] = np.nan
    image[131, 131] = scene[131, 131]
    (novelty,) = model.novelty_maps([image])
    assert_array_equal(np.isnan(novelty), np.isnan(image))
    assert np.nanmax(novelty) < 1.5
    assert_allclose(
        model.score_samples([image, image * np.nan]), [-np.nanmean(novelty), np.nan], 1e-5
    )


def test_unlabelled_parts_of_training_images_are_known(segmenter, textures):
    image = np.block([[textures[k][:384, :64] for k in (0, 1, 3, 3, 3, 0, 1, 3, 3, 3)]])
    strokes = np.full(image.shape, -1)
    strokes[10:40, 30], strokes[10:40, 95] = 0, 1
    new_image = textures[3][384:, 384:]
    assert segmenter.fit([image], [strokes]).score_samples([new_image]) > -1.5
    assert segmenter.fit([image[:, :128]], [strokes[:, :128]]).score_samples([new_image]) < -1.5


@pytest.mark.parametrize(("prior", "stride"), [(None, 3), (PottsPrior(), 4)])
def test_tiles_and_the_single_pass_give_the_same_map(segmenter, mosaic, prior, stride):
    image, truth = mosaic
    segmenter.set_params(prior=prior, estimator__local__stride=stride).fit([image], [truth])
    image = np.tile(image, (1, 4))[:, :-7].astype(float)
    image[:, 190:310] = np.nan
    (expected,), (labels,) = segmenter.novelty_maps([image]), segmenter.predict([image])
    store = zarr.zeros(image.shape, dtype="f4")
    segmenter.set_params(tile_size=96).novelty_maps([image], out=[store])
    assert_allclose(store[:], expected, atol=1e-3)
    for _, region, (indices, novelty) in segmenter.predict_tiles_with_novelty([image]):
        assert_allclose(novelty, expected[region], atol=1e-3)
        assert_array_equal(indices, labels[region].astype(np.uint8))


def test_the_novelty_model_is_stored(model, patched_scene, tmp_path):
    save_model(model, tmp_path / "model")
    (actual,) = load_model(tmp_path / "model").novelty_maps([patched_scene])
    assert_array_equal(actual, model.novelty_maps([patched_scene])[0])


def test_a_segmenter_of_format_1_must_be_fitted_again():
    directory = Path(__file__).parents[1] / "io" / "stored" / "format1"
    segmenter = load_model(directory / "texture_segmenter.skops")
    blurred = ndimage.gaussian_filter(np.load(directory / "expected.npz")["scene"], 3)
    assert segmenter.predict_proba([blurred])[0].max() > 0.9
    for method in (segmenter.novelty_maps, segmenter.score_samples):
        with pytest.raises(ValueError, match="Fit it again"):
            method([blurred])


@pytest.mark.parametrize("side", [16, 40])
@pytest.mark.parametrize("kind", ["constant", "masked", "sparse"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_degenerate_training_images(rng, side, kind):
    labels = (np.indices((side, side))[1] >= side // 2).astype(int)
    image = 50.0 + 100 * labels + (0 if kind == "constant" else rng.normal(0, 5, labels.shape))
    if kind == "masked":
        image = np.ma.masked_array(image.astype(np.uint8), rng.random(labels.shape) < 0.3)
    if kind == "sparse":  # No node of the feature grid has data.
        image[::2] = np.nan
    segmenter = make_texture_segmenter().set_params(prior=None, estimator__clf__n_steps=5)
    (novelty,) = segmenter.fit([image], [labels]).novelty_maps([image])
    assert_array_equal(novelty <= 1, np.isfinite(np.ma.filled(image.astype(float), np.nan)))


def test_training_images_with_a_missing_corner(segmenter, mosaic):
    image, truth = (np.tile(array, (2, 2)) for array in mosaic)
    image[:170, :170] = np.nan
    for model in (segmenter, make_texture_segmenter().set_params(prior=None, max_samples=2000)):
        clean, blurred = model.fit([image], [truth]).score_samples(
            [mosaic[0], ndimage.gaussian_filter(mosaic[0], 3)]
        )
        assert clean > -1 > -1.5 > blurred
