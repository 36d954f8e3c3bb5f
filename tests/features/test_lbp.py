"""Local binary patterns against scikit-image and their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage.feature import local_binary_pattern

from sktexture import LBPFeatures, SlidingWindowFeatures
from sktexture.filters import compute_pattern_codes, list_pattern_names

FORMS = ("plain", "completed", "median_robust")


def compute_reference_codes(image, n_points, radius, method):
    """scikit-image pads with zeros, so it gets the mirrored image."""
    padded = np.pad(image, 8, "symmetric")
    return local_binary_pattern(padded, n_points, radius, method)[8:-8, 8:-8].astype(int)


@pytest.fixture
def image(rng):
    """Its values are distinct, so only reflection at the borders creates ties."""
    return rng.integers(0, 2**24, (30, 41))


@pytest.mark.parametrize(
    ("n_points", "radius", "method"),
    [
        (4, 1, "uniform"),
        (8, 1, "uniform"),
        (24, 3, "uniform"),
        (32, 4.5, "uniform"),
        (8, 1, "nri_uniform"),
        (13, 2, "nri_uniform"),
        (8, 1.5, "ror"),
        (16, 2, "ror"),
    ],
)
def test_codes_equal_scikit_image(image, n_points, radius, method):
    codes = compute_pattern_codes(image, n_points, radius, method, 0.0)
    actual = np.array(list_pattern_names(n_points, method))[codes]
    inside = np.s_[5:-5, 5:-5]
    assert_array_equal(
        actual[inside], compute_reference_codes(image, n_points, radius, method)[inside]
    )


def test_histograms_of_several_radii_are_named_frequencies(image):
    features = LBPFeatures(n_points=(8, 16), radii=(1, 2))
    codes = [compute_reference_codes(image, p, p // 8, "uniform").ravel() for p in (8, 16)]
    expected = np.concatenate([np.bincount(c) for c in codes]) / image.size
    # scikit-image's rounding decides the ties in the corners.
    assert_allclose(features.fit_transform([image])[0], expected, atol=4 / image.size)
    assert features.get_feature_names_out()[12] == "ch0_pixels_radius2_pattern2"


def sample_ring(image, radius):
    rows, columns = np.indices(image.shape) + 8
    angles, padded = np.arange(8) * np.pi / 4, np.pad(image, 8, "symmetric")
    points = ([rows - radius * np.sin(t), columns + radius * np.cos(t)] for t in angles)
    return np.array([ndimage.map_coordinates(padded, point, order=1) for point in points])


def encode_uniform(differences):
    bits = differences > -1e-9
    return np.where((bits != np.roll(bits, 1, axis=0)).sum(axis=0) <= 2, bits.sum(axis=0), 9)


def compute_joint_histogram(first, second, centre):
    codes = (encode_uniform(first) * 10 + encode_uniform(second)) * 2 + (centre >= centre.mean())
    return np.bincount(codes.ravel(), minlength=200) / codes.size


def test_the_completed_form_follows_its_definition(rng):
    image = rng.random((24, 31))
    differences = sample_ring(image, 2) - image
    expected = compute_joint_histogram(
        differences, abs(differences) - abs(differences).mean(), image
    )
    features = LBPFeatures(radii=(2,), form="completed", joint=True, mean_window=63)
    assert_allclose(features.fit_transform([image])[0], expected)
    marginals = features.set_params(joint=False).fit_transform([image])[0]
    cube = expected.reshape(10, 10, 2)
    assert_allclose(marginals, np.r_[cube.sum((1, 2)), cube.sum((0, 2)), cube.sum((0, 1))])


def test_the_median_robust_form_follows_its_definition(rng):
    image = rng.integers(0, 50, (24, 31)) / 49
    centre, wide = (ndimage.median_filter(image, side) for side in (3, 5))
    near, far = sample_ring(centre, 2), sample_ring(wide, 4)
    expected = [
        compute_joint_histogram(near - near.mean(axis=0), near - centre, centre),
        compute_joint_histogram(far - far.mean(axis=0), far - near, centre),
    ]
    features = LBPFeatures(radii=(2, 4), form="median_robust", joint=True, mean_window=63)
    assert_allclose(features.fit_transform([image])[0], np.ravel(expected))


@pytest.mark.parametrize("form", FORMS)
def test_rounding_noise_flips_no_code(rng, form):
    steps = rng.integers(0, 3, (10, 10)).repeat(3, axis=0).repeat(3, axis=1)
    features = LBPFeatures(radii=(1, 2), form=form)
    for clean in (steps, np.zeros_like(steps)):
        noisy = (clean * 0.1 + 0.3) * (1 + 2e-16 * rng.integers(-3, 4, clean.shape))
        assert_array_equal(features.fit_transform([noisy]), features.fit_transform([clean]))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("method", ["uniform", "ror"])
def test_a_quarter_turn_changes_nothing(rng, form, method):
    image = rng.integers(0, 256, (25, 32))
    actual = LBPFeatures(form=form, method=method).fit_transform([image, np.rot90(image)])
    assert_array_equal(*actual)


def test_a_window_counts_the_codes_of_its_pixels_with_data(image):
    hole = np.zeros(image.shape, bool)
    hole[:, 30:] = True
    local = SlidingWindowFeatures(LBPFeatures(), window=7, stride=1)
    (maps,) = local.feature_maps([np.ma.array(image, mask=hole)])
    codes = compute_reference_codes(image, 8, 1, "uniform")
    assert_allclose(maps[10, 12], np.bincount(codes[7:14, 9:16].ravel(), minlength=10) / 49, 1e-6)
    assert_allclose(maps[10, 29] * 28, (maps[10, 29] * 28).round(), atol=1e-5)
    assert maps[10, 29].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_points": 33}, "n_points=33"),
        ({"n_points": 24, "method": "ror"}, "4 to 16"),
        ({"n_points": (8, 16)}, "one for each radius"),
        ({"radii": (0,)}, "radii=0"),
        ({"form": "extended"}, "form="),
        ({"n_points": 16, "method": "ror", "form": "completed", "joint": True}, "joint histogram"),
    ],
)
def test_bad_parameters_are_named(image, settings, message):
    with pytest.raises(ValueError, match=message):
        LBPFeatures(**settings).fit([image])
