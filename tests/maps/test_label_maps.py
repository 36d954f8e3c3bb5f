import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from sktexture import labeled_pixels
from sktexture.images import Tiling
from sktexture.maps import sample_maps, select_labelled_tiles

COLORS = np.array([[255, 0, 0], [0, 200, 0], [10, 10, 255], [0, 0, 0]], np.uint8)


@pytest.fixture
def stroke_example(segmenter, mosaic):
    """An image, strokes with -1 between them, and the prediction from those."""
    image, truth = mosaic
    strokes = np.where(np.indices(truth.shape)[0] % 20 == 0, truth, -1)
    return image, strokes, segmenter.fit([image], [strokes]).predict([image])[0]


@pytest.mark.parametrize(
    ("values", "unlabeled"),
    [
        (np.array([1, 2, 3, 0], np.uint8), 0),
        (np.array([0, 1, 2, 255], np.uint8), 255),
        (np.array([7000, 3, 40, -1], ">i4"), -1),
        (np.array([5, 6, 7, np.nan]), -1),
        (np.array(["oak", "ash", "elm", ""]), ""),
        (COLORS, (0, 0, 0)),
        (np.column_stack([COLORS, [255, 255, 255, 0]]).astype(np.uint8), -1),
    ],
)
def test_predictions_use_the_training_encoding(segmenter, stroke_example, values, unlabeled):
    image, strokes, expected = stroke_example
    (predicted,) = (
        segmenter.set_params(unlabeled=unlabeled).fit([image], [values[strokes]]).predict([image])
    )
    assert_array_equal(predicted, values[expected])
    assert predicted.dtype.name == values.dtype.name


def test_masked_and_palette_maps(segmenter, stroke_example):
    image, strokes, expected = stroke_example
    assert_array_equal(
        segmenter.fit([image], [np.ma.masked_less(strokes, 0)]).predict([image])[0], expected
    )
    palette = Image.fromarray((strokes + 1).astype(np.uint8))
    palette.putpalette(COLORS.ravel().tolist())
    assert_array_equal(
        segmenter.set_params(unlabeled=0).fit([image], [palette]).predict([image])[0], expected + 1
    )


@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_a_full_unsigned_map_keeps_its_dtype_unless_there_is_nodata(segmenter, mosaic, dtype):
    image, truth = mosaic
    labels = (truth > 0).astype(dtype)
    (predicted,) = segmenter.fit([image], [labels]).predict([image])
    assert predicted.dtype == dtype
    assert np.mean(predicted == labels) > 0.9
    image[5, 5] = np.nan
    assert np.argwhere(segmenter.predict([image])[0] == -1).tolist() == [[5, 5]]


@pytest.mark.parametrize("values", [np.uint8([1, 2, 3, 0]), np.uint8([0, 1, 2, 255]), COLORS])
def test_strokes_on_a_fill_value_are_rejected(stroke_example, values):
    image, strokes, _ = stroke_example
    with pytest.raises(ValueError, match="Pass unlabeled="):
        labeled_pixels([image], [values[strokes]])
    assert len(labeled_pixels([image], [values[strokes]], unlabeled=None)[1]) == image.size


@pytest.mark.parametrize(
    ("maps", "message"),
    [
        (np.zeros((160, 160), int), r"pass \[y\]"),
        ([np.zeros((160, 160), int)] * 2, "1 image.* 2 label map"),
        ([np.zeros((80, 160), int)], r"Label map 0 has shape \(80, 160\)"),
        ([np.full((160, 160), -1)], "No pixel"),
        ([np.full((160, 160), 4)], "only class 4"),
        ([np.linspace(0, 1, 160 * 160).reshape(160, 160)], "integer classes"),
        ([np.resize(["for\u00eat", "fore\u0302t", "sea"], (160, 160))], "two Unicode forms"),
        ([np.resize(COLORS * np.uint16(257), (160, 160, 3))], r"outside 0\.\.255"),
    ],
)
def test_invalid_maps_are_rejected(segmenter, mosaic, maps, message):
    with pytest.raises(ValueError, match=message):
        segmenter.fit([mosaic[0]], maps)


def test_samples_match_their_maps_and_keep_rare_classes(rng):
    images = [rng.normal(size=shape) for shape in ((2100, 2100), (30, 40))]
    maps = [rng.integers(-1, 2, image.shape) for image in images]
    maps[1][3, :5] = 9
    images[1][3, 0] = np.nan
    X, y = labeled_pixels(images, maps, max_samples=500)
    assert 490 < len(X) == len(np.unique(X.coordinates, axis=0)) <= 500
    assert y.tolist() == [maps[index][row, column] for index, row, column in X.coordinates]
    assert np.sum(y == 9) == 4
    assert X.coordinates[:, 1].max() > 2000


def test_scoring_rejects_another_unicode_form_of_a_trained_class(segmenter, mosaic):
    image, truth = mosaic
    segmenter.fit([image], [np.where(truth, "sea", "fore\u0302t")])
    with pytest.raises(ValueError, match="two Unicode forms"):
        segmenter.score([image], [np.where(truth, "sea", "for\u00eat")])


@pytest.mark.parametrize(
    ("values", "unlabeled"),
    [([3, 5, 900, -1], -1), (["a", "b", "c", ""], -1), (COLORS[[1, 2, 0, 3]], 0)],
)
def test_labelled_tiles_hold_the_class_index_of_each_pixel(rng, values, unlabeled):
    indices = rng.integers(-1, 3, (5, 7)).repeat(10, axis=0).repeat(10, axis=1)
    training = sample_maps([rng.random((50, 70))], [np.array(values)[indices]], unlabeled, None, 0)
    result = np.full(indices.shape, -1)
    for _, _, tile, labels in select_labelled_tiles(training, Tiling(32, 4), 10**6):
        result[tile.core] = labels[tile.inner]
    assert_array_equal(result, indices)
