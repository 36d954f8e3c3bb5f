"""Malformed and ambiguous label maps give the correct classes, or an error that names the cause."""

from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import ndimage

from sktexture import labeled_pixels
from sktexture.datasets import make_mosaic, make_textures

SIDE = 128
IMAGE = np.random.default_rng(0).integers(60, 140, (SIDE, SIDE), np.uint8)
COLORS = np.uint8([[200, 30, 30], [30, 200, 30], [30, 30, 200]])
ROWS, COLUMNS = np.indices(IMAGE.shape)


def make_regions(n_classes=3, seed=0, layout="voronoi"):
    return make_mosaic([IMAGE] * n_classes, layout=layout, random_state=seed)[1]


def list_classes(labels, **options):
    return np.unique(labeled_pixels([IMAGE], [labels], **options)[1]).tolist()


def compress_as_jpeg(labels, quality):
    Image.fromarray(labels).save(file := BytesIO(), "JPEG", quality=quality)
    return np.array(Image.open(file))


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "i8", "f4", "f8"])
@pytest.mark.parametrize(
    "marked", [ROWS % 20 == 5, COLUMNS % 32 < 6, (ROWS % 32 < 16) & (COLUMNS % 32 < 16)]
)
def test_strokes_on_zeros_are_rejected_in_every_dtype(dtype, marked):
    strokes = np.where(marked, make_regions() + 1, 0).astype(dtype)
    with pytest.raises(ValueError, match=r"Pass unlabeled=0 .*unlabeled=None"):
        list_classes(strokes)
    assert list_classes(strokes, unlabeled=0) == [1, 2, 3]
    assert list_classes(strokes, unlabeled=None) == [0, 1, 2, 3]


def test_a_nodata_border_does_not_make_zero_a_class():
    strokes = np.ma.array(np.where(ROWS % 20 == 5, make_regions() + 1, 0), mask=COLUMNS < 30)
    with pytest.raises(ValueError, match="Pass unlabeled=0"):
        list_classes(strokes)


@pytest.mark.parametrize("layout", ["voronoi", "patchwork"])
@pytest.mark.parametrize("n_classes", [2, 3, 5, 12])
def test_full_maps_are_accepted(layout, n_classes):
    for seed in range(4):
        ground_truth = make_regions(n_classes, seed, layout)
        assert list_classes(ground_truth) == np.unique(ground_truth).tolist()


@pytest.mark.parametrize("value", [True, np.uint8(1), np.uint8(255), np.int32(7), 1.0])
def test_zero_and_one_other_value_are_a_binary_mask(value):
    assert list_classes((ROWS == 40) * value) == [0, value]


def test_zero_is_a_class_beside_minus_one_and_in_pure_samples():
    lines = (ROWS == 40) + 2 * (ROWS == 80)
    for maps in (
        [lines, np.full_like(lines, -1)],
        [0 * lines] * 20 + [0 * lines + 1, 0 * lines + 2],
    ):
        assert set(labeled_pixels([IMAGE] * len(maps), maps, max_samples=99)[1]) == {0, 1, 2}


def test_zero_is_a_class_if_the_image_shows_the_outlines_of_all_others():
    spots = (np.hypot(ROWS % 32 - 16, COLUMNS % 32 - 16) < 6) * (1 + (ROWS > 64))
    assert set(labeled_pixels([IMAGE + np.uint8([0, 60, 110])[spots]], [spots])[1]) == {0, 1, 2}
    with pytest.raises(ValueError, match="Pass unlabeled=0"):
        labeled_pixels([IMAGE + np.uint8([0, 0, 110])[spots]], [spots])


def test_scoring_accepts_a_trained_class_as_background(segmenter, mosaic):
    image, ground_truth = mosaic
    lines = np.where(np.indices(ground_truth.shape)[0] % 20 == 5, ground_truth, 0)
    predicted = segmenter.fit([image], [ground_truth]).predict([image])[0]
    assert segmenter.score([image], [lines]) == np.mean(predicted == lines)


@pytest.mark.parametrize("quality", [50, 75, 95, 100])
@pytest.mark.parametrize("values", [np.uint8([0, 255, 0]), np.uint8([0, 128, 255]), COLORS])
@pytest.mark.parametrize("unlabeled", [-1, None])
def test_jpeg_masks_are_rejected(values, quality, unlabeled):
    with pytest.raises(ValueError, match="JPEG"):
        list_classes(compress_as_jpeg(values[make_regions()], quality), unlabeled=unlabeled)


@pytest.mark.parametrize("values", [np.uint8([0, 255, 0]), COLORS])
@pytest.mark.parametrize("width", [2, 3, 9])
@pytest.mark.parametrize(
    "ground_truth", [make_regions(), COLUMNS // 43], ids=["slanted", "upright"]
)
def test_soft_edges_are_rejected(values, width, ground_truth):
    soft = ndimage.uniform_filter(values[ground_truth].astype(float), width, axes=(0, 1))
    with pytest.raises(ValueError, match="soft brush"):
        list_classes(soft.round().astype(np.uint8))


def test_thin_classes_are_not_soft_edges():
    outlined = np.digitize(np.hypot(ROWS - 64, COLUMNS - 64), [30, 31])
    assert list_classes(outlined, unlabeled=None) == [0, 1, 2]
    hairlines = np.where(ROWS % 12 == 0, ROWS * 2, -1)
    assert len(list_classes(hairlines)) == 11


@pytest.mark.parametrize("is_color", [False, True])
def test_marks_painted_over_the_image_are_rejected(is_color):
    painted = np.dstack([IMAGE] * 3)
    painted[20:24], painted[90:94] = COLORS[:2]
    with pytest.raises(ValueError, match="painted over the image"):
        list_classes(painted if is_color else painted[..., 0])


@pytest.mark.parametrize("n_classes", [2, 3, 4, 6])
@pytest.mark.parametrize("dtype", [bool, np.uint8, float])
@pytest.mark.parametrize("axis", [0, -1])
def test_one_hot_stacks_are_rejected(n_classes, dtype, axis):
    layers = np.eye(n_classes, dtype=dtype)[make_regions(n_classes)]
    with pytest.raises(ValueError, match=rf"one-hot.*argmax\(axis={axis}\)"):
        list_classes(np.moveaxis(layers, -1, axis))


@pytest.mark.parametrize(
    "names",
    [
        np.array(["", "oak", "ash"]),
        np.array([None, "oak", "ash"]),
        np.array(["", "oak", "ash"], object),
    ],
)
def test_empty_names_are_unlabeled(names):
    assert list_classes(names[make_regions()]) == ["ash", "oak"]


@pytest.mark.parametrize(
    ("maps", "message"),
    [
        ([None], "Label map 0 is None"),
        (["marks.png"], "read_image"),
        ([Path("marks.png")], "read_image"),
        ("marks.png", "read_image"),
        (None, "y=None"),
    ],
)
def test_none_and_paths_are_rejected(maps, message):
    with pytest.raises(ValueError, match=message):
        labeled_pixels([IMAGE], maps)


def test_gaps_are_not_given_the_label_of_a_class(segmenter, mosaic):
    image, ground_truth = mosaic
    segmenter.set_params(unlabeled=None).fit([image], [ground_truth - 1])
    image[5, 5] = np.nan
    assert np.argwhere(segmenter.predict([image])[0] == -2).tolist() == [[5, 5]]


def test_labels_are_aligned_by_the_coordinates_of_an_xarray():
    xarray, ground_truth = pytest.importorskip("xarray"), make_regions()
    coordinates = {"y": 900 - 10.0 * np.arange(SIDE), "x": 10.0 * np.arange(SIDE)}
    image, labels = (xarray.DataArray(a, coordinates, ("y", "x")) for a in (IMAGE, ground_truth))
    for stored in (labels.sortby("y"), labels.T, labels[10:90, 20:]):
        X, y = labeled_pixels([image], [stored])
        assert len(y) == stored.size
        assert_array_equal(y, ground_truth[tuple(X.coordinates[:, 1:].T)])
    with pytest.raises(ValueError, match="another grid"):
        labeled_pixels([image], [labels.assign_coords(x=labels.x + 5000)])


def make_discs(count_per_side):
    """Return a grid of discs with the IDs 1, 2, ... on a background of 0."""
    pitch = SIDE // count_per_side
    is_disc = np.hypot(ROWS % pitch - pitch // 2, COLUMNS % pitch - pitch // 2) < 0.35 * pitch
    return is_disc * (1 + ROWS // pitch * count_per_side + COLUMNS // pitch)


@pytest.mark.parametrize("count_per_side", [2, 4, 8, 16])
@pytest.mark.parametrize("image_count", [1, 3])
def test_instance_ids_are_rejected(rng, count_per_side, image_count):
    ids = make_discs(count_per_side)
    brightness = np.append(0, rng.uniform(80, 120, ids.max()))
    maps = [np.uint16((ids > 0) * (ids + 1000 * index)) for index in range(image_count)]
    with pytest.raises(ValueError, match=r"instance IDs.*labels > 0"):
        labeled_pixels([IMAGE + brightness[ids]] * image_count, maps)


def test_instance_ids_are_rejected_on_an_unlabeled_background_and_accepted_on_request():
    ids = make_discs(4)
    image = IMAGE + 100.0 * (ids > 0)
    with pytest.raises(ValueError, match="instance IDs"):
        labeled_pixels([image], [ids], unlabeled=0)
    assert set(labeled_pixels([image], [ids], unlabeled=None)[1]) == set(range(17))


@pytest.mark.parametrize("count_per_side", [2, 4])
def test_one_region_per_class_is_not_an_instance_mask(count_per_side):
    labels, count = make_discs(count_per_side), count_per_side**2
    textures, _ = make_textures(n_classes=count + 1, n_per_class=1, size=SIDE, random_state=0)
    textured = make_mosaic(textures, layout=labels)[0] + 8 * (labels > 0)
    shaded = IMAGE + np.append(0, np.linspace(60, 600, count))[labels]
    for image in (textured, shaded):
        assert set(labeled_pixels([image], [labels])[1]) == set(range(count + 1))
    # The outlines of strokes are not edges of the image.
    assert list_classes(labels, unlabeled=0) == list(range(1, count + 1))


def test_a_band_of_zeros_between_classes_is_a_class_if_it_has_its_own_texture():
    labels = np.array([1, 0, 2])[np.digitize(np.hypot(ROWS - 64, COLUMNS - 64), [40, 50])]
    image = np.where(labels == 0, IMAGE / 4 + 75, IMAGE)
    assert set(labeled_pixels([image], [labels])[1]) == {0, 1, 2}
    with pytest.raises(ValueError, match="Pass unlabeled=0"):
        list_classes(labels)


def test_objects_that_differ_only_in_hue_make_zero_a_class():
    labels = (make_discs(4) > 0) * (1 + (ROWS > 64))
    image = IMAGE[..., None] + np.array([[0, 0, 0], [30, -30, 0], [0, 30, -30]])[labels]
    assert set(labeled_pixels([image], [labels])[1]) == {0, 1, 2}


def test_255_beside_a_binary_mask_gives_a_warning():
    labels = np.where(ROWS == 0, 255, make_discs(4) > 0)
    with pytest.warns(UserWarning, match="unlabeled=255"):
        labeled_pixels([IMAGE + 100.0 * (labels == 1)], [labels])


@pytest.mark.parametrize("shape", [(32, 32, 32), (50, 40, 20)])
def test_volumes_are_rejected(rng, shape):
    with pytest.raises(ValueError, match="volumes"):
        labeled_pixels([rng.normal(size=shape)], [rng.integers(0, 2, shape)])
