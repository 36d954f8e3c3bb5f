"""The default recipes on unusual value ranges and channel counts."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sktexture import make_texture_classifier, make_texture_segmenter
from sktexture.datasets import load_sample_textures, make_mosaic, make_textures

INPUT_TRANSFORMS = {
    "tiny": lambda x: x * 1e-9,
    "huge": lambda x: x * 1e9,
    "offset": lambda x: x.astype(float) + 1e4,
    "grey as colour": lambda x: np.stack([x] * 3, axis=-1),
    "nine channels": lambda x: (
        x[..., None] + np.random.default_rng(0).normal(0, 0.1, (*x.shape, 9))
    ),
}
parametrize_transform = pytest.mark.parametrize(
    "transform", INPUT_TRANSFORMS.values(), ids=INPUT_TRANSFORMS
)


@pytest.fixture(scope="module")
def collection():
    return make_textures(n_per_class=4, size=72, random_state=0)


@parametrize_transform
def test_the_classifier_handles_unusual_input(collection, transform):
    images, labels = transform(collection[0]), collection[1]
    assert (
        make_texture_classifier().fit(images[::2], labels[::2]).score(images[1::2], labels[1::2])
        == 1
    )


@parametrize_transform
def test_the_segmenter_handles_unusual_input(mosaic, transform):
    image, label_map = transform(mosaic[0]), mosaic[1]
    assert make_texture_segmenter().fit([image], [label_map]).score([image], [label_map]) > 0.98


def test_features_that_were_constant_in_training_do_not_dominate(collection):
    images, labels = collection
    model = make_texture_classifier().set_output(transform="pandas").fit(images[::2], labels[::2])
    masked = images[1::2].copy()
    masked[:, :30, :40] = np.nan
    assert model.score(masked, labels[1::2]) == 1
    assert model.score(images[1::2] + 1, labels[1::2]) == 1


def test_the_segmenter_is_deterministic_on_photographs():
    photographs, _ = load_sample_textures(tile_size=None)
    scene, label_map = make_mosaic(photographs[:, 256:, 256:], random_state=0)
    maps = [np.full((256, 256), label) for label in range(3)]
    first, second = (
        make_texture_segmenter().fit(photographs[:, :256, :256], maps).predict([scene])[0]
        for _ in "ab"
    )
    assert_array_equal(first, second)
    assert np.mean(first == label_map) > 0.95
