"""Co-occurrence features against scikit-image, mahotas and crops of each window."""

import numpy as np
import pytest
from mahotas.features import haralick
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage.feature import graycomatrix, graycoprops
from sklearn.pipeline import make_pipeline

from sktexture import CooccurrenceFeatures, OGDFBank, SlidingWindowFeatures, labeled_pixels
from sktexture.stats import HARALICK

SKIMAGE_STATISTICS = ("ASM", "contrast", "correlation", "homogeneity", "dissimilarity")


@pytest.fixture
def image(rng):
    smooth = ndimage.gaussian_filter(rng.normal(size=(37, 45)), (0.7, 1.5))
    return np.interp(smooth + np.roll(smooth, (1, 1), (0, 1)), (-1, 1), (0, 255)).astype(np.uint8)


def compute_named_features(features, image):
    row = features.fit_transform([image])[0]
    names = (name.removeprefix("ch0_pixels_") for name in features.get_feature_names_out())
    return dict(zip(names, row, strict=True))


@pytest.mark.parametrize("value_range", [(0, 255), (0, 256)])
@pytest.mark.parametrize("levels", [2, 32, 256])
def test_equals_scikit_image(image, levels, value_range):
    distances, angles = (1, 2, 5), (0, 30, 45, 60, 90, 135, 200, -45)
    settings = {"levels": levels, "value_range": value_range}
    actual = compute_named_features(
        CooccurrenceFeatures(distances=distances, angles=angles, **settings), image
    )
    matrix = graycomatrix(
        image // (256 // levels), distances, np.radians(angles), levels, True, True
    )
    for name in SKIMAGE_STATISTICS:
        values = [[actual[f"distance{d}_{a}deg_{name}"] for a in angles] for d in distances]
        assert_allclose(values, graycoprops(matrix, name), atol=1e-11, err_msg=name)
    entropy = -np.sum(matrix * np.log(np.where(matrix, matrix, 1)), axis=(0, 1))
    assert_allclose([actual[f"distance2_{a}deg_entropy"] for a in angles], entropy[1])


@pytest.mark.parametrize("repeats", [1, 30])  # The larger image's counts are beyond the table.
def test_equals_mahotas_but_for_the_base_of_logarithms(image, repeats):
    image = np.tile(image, (repeats, repeats))
    expected = haralick(image // 8, use_x_minus_y_variance=True)
    expected[:, [7, 8, 10]] *= np.log(2)
    expected[:, 12] = np.sqrt(1 - (1 - expected[:, 12] ** 2) ** np.log(2))
    actual = CooccurrenceFeatures(value_range=(0, 255)).fit_transform([image]).reshape(4, 14)
    assert_allclose(actual[:, :13], expected, rtol=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_a_window_equals_its_crop(seed):
    rng = np.random.default_rng(seed)
    window, stride = int(rng.integers(15, 22)), int(rng.integers(1, 5))
    levels = int(rng.choice([3, 32, 200]))
    image = rng.integers(0, 256, (rng.integers(16, 30), rng.integers(40, 300))).astype(float)
    image[:, :20], image[rng.random(image.shape) < 0.05] = 7, np.nan
    features = CooccurrenceFeatures(levels=levels, value_range=(0, 256), distances=(1, 3))
    (maps,) = SlidingWindowFeatures(features, window=window, stride=stride).feature_maps([image])
    corners = [(0, 0), ((len(image) - 1) // stride, (image.shape[1] - 1) // stride)]
    nodes = np.vstack([corners, rng.integers(0, corners[1], (12, 2))]) * stride
    starts = nodes - window // 2
    crops = [image[max(r, 0) : r + window, max(c, 0) : c + window] for r, c in starts]
    assert_allclose(maps[tuple(nodes.T)], features.fit_transform(crops), rtol=1e-6, atol=1e-6)


def test_pairs_with_a_gap_are_excluded(image, rng):
    mask = rng.random(image.shape) < 0.3
    matrix = graycomatrix(np.where(mask, 32, image // 8), [1], [np.pi / 4], 33, True)[:32, :32]
    actual = compute_named_features(
        CooccurrenceFeatures(value_range=(0, 256)), np.ma.array(image, mask=mask)
    )
    for name in SKIMAGE_STATISTICS:
        assert actual[f"distance1_45deg_{name}"] == pytest.approx(graycoprops(matrix, name)[0, 0])


def test_a_flat_image_has_the_documented_values():
    actual = compute_named_features(
        CooccurrenceFeatures(value_range=(0, 32), angles=0), np.full((300, 300), 5)
    )
    expected = dict.fromkeys(HARALICK, 0) | {"ASM": 1, "correlation": 1, "homogeneity": 1}
    assert list(actual.values()) == pytest.approx(list((expected | {"sum_average": 10}).values()))


@pytest.mark.parametrize("value_range", [None, (-1, 1)])
def test_rounding_noise_in_a_band_is_no_texture(value_range):
    ramp = np.tile(np.arange(40) / 7, (40, 1))  # Its slope down the columns is zero.
    bank = OGDFBank(scales=(1,), n_orientations=2, filters="edge1")
    features = CooccurrenceFeatures(value_range=value_range, angles=0, statistics="contrast")
    assert make_pipeline(bank, features).fit_transform([ramp])[0, 1] == 0


def test_pooling_gives_the_mean_and_range_over_angles(image):
    by_angle = CooccurrenceFeatures(distances=(1, 2)).fit_transform([image]).reshape(2, 4, 14)
    pooled = compute_named_features(
        CooccurrenceFeatures(distances=(1, 2), pooling=("mean", "range")), image
    )
    assert_allclose(
        [pooled[f"distance2_mean_{name}"] for name in HARALICK], by_angle[1].mean(axis=0)
    )
    assert_allclose(
        [pooled[f"distance1_range_{name}"] for name in HARALICK], np.ptp(by_angle[0], axis=0)
    )


def test_levels_come_from_training_and_not_from_each_image(image):
    features = CooccurrenceFeatures(angles=0, statistics="contrast").fit([image, image // 2])
    assert_array_equal(features.value_ranges_, [[image.min(), image.max()]])
    full, half = features.transform([image, image // 2])[:, 0]
    assert half / full == pytest.approx(0.25, abs=0.05)
    assert features.transform([image // 2])[0, 0] == half


def test_any_bit_depth_and_each_channel_get_their_own_levels(image):
    expected = CooccurrenceFeatures().fit_transform([image])
    channels = np.dstack([image.astype(np.uint16) * 257, image / 255 - 3, image * 1e-9])
    assert_allclose(CooccurrenceFeatures().fit_transform([channels]), np.tile(expected, 3))


def test_a_hot_pixel_in_every_image_does_not_widen_the_range(rng):
    images = rng.integers(100, 200, (50, 100, 100), np.uint16)
    images[:, 77, 3] = 65535
    low, high = CooccurrenceFeatures().fit(images).value_ranges_[0]
    assert low == 100
    assert 199 <= high < 300


def test_a_blank_training_image_does_not_set_the_units(image):
    features = CooccurrenceFeatures().fit([image * 0, image * 1e-9])
    assert_allclose(features.value_ranges_, [[0, image.max() * 1e-9]])


def test_levels_for_sampled_pixels_come_from_their_tiles(rng):
    image, labels = rng.random((40, 1500)), np.full((40, 1500), -1)
    image[:, 1024:] *= 5
    labels[:, :9], labels[:, 9:20] = 0, 1
    pixels, y = labeled_pixels([image], [np.ma.masked_less(labels, 0)])
    local = SlidingWindowFeatures(CooccurrenceFeatures()).fit(pixels, y)
    assert_allclose(local.features_.value_ranges_, [[0, 1]], atol=0.01)


@pytest.mark.parametrize(
    "setting",
    [
        {"levels": 257},
        {"value_range": (5, 5)},
        {"value_range": (0, np.inf)},
        {"value_range": 255},
        {"distances": (0,)},
        {"angles": (0, np.pi / 4)},
        {"pooling": "median"},
        {"statistics": ("energy",)},
    ],
    ids=str,
)
def test_bad_parameters_are_named(image, setting):
    with pytest.raises(ValueError, match=f"Got {next(iter(setting))}="):
        CooccurrenceFeatures(**setting).fit([image])


def test_an_image_smaller_than_the_distance_is_refused(image):
    with pytest.raises(ValueError, match=r"too few remain for .*distances=\(70,\)"):
        CooccurrenceFeatures(distances=(70,)).fit_transform([image])


def test_a_window_that_holds_no_pair_is_refused(image):
    features = CooccurrenceFeatures(distances=(1, 9))
    SlidingWindowFeatures(features, window=10).fit([image])
    with pytest.raises(ValueError, match=r"window=9, .* 9 apart"):
        SlidingWindowFeatures(features, window=(9, 25)).fit([image])
