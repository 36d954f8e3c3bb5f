"""The channel mixer, and its robustness to outliers, offsets and uninformative channels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

from sktexture import make_texture_segmenter
from sktexture.images import ChannelModel, ImageRef, impute_and_average
from sktexture.maps import add_noisy_copies, sample_maps

FILL_VALUES = [-9999, 65535, 1e30, -1e30]


def fit_model(*images):
    return ChannelModel.fit([ImageRef.from_image(image) for image in images], n_colours=2)


def test_the_mean_of_equal_channels_is_exact(rng):
    plane = rng.random((9, 9))
    assert_array_equal(impute_and_average([plane] * 7)[1], plane)


def test_a_gap_in_one_channel_is_imputed_from_the_others(rng):
    plane = rng.random((40, 40))
    channels = [plane.copy(), plane + 10, np.full_like(plane, np.nan)]
    channels[1][3, 4] = np.nan
    channels, mean = impute_and_average(channels)
    assert_allclose([*channels, mean], [plane, plane + 10, plane + 5, plane + 5], atol=1e-3)


@pytest.mark.parametrize("fill_value", FILL_VALUES)
@pytest.mark.parametrize("n_rows", [1, 70])
def test_a_fill_value_sets_no_scale_and_is_compressed(rng, fill_value, n_rows):
    image = rng.normal(500, [20, 40, 60], (120, 120, 3))
    image[:n_rows, :, 1] = fill_value
    model = fit_model(image)
    assert_array_equal(model.knees, 0)
    assert_allclose(1 / model.gains, [20, 40, 60], rtol=0.03)
    scores = model.standardise(image) - model.standardise(np.full(3, 500.0))
    assert_allclose(scores[n_rows:], (image[n_rows:] - 500) * model.gains, atol=1e-9)
    assert 4 < np.sign(fill_value) * scores[0, 0, 1] < 20


def test_symmetric_fill_values_and_noisy_hot_pixels_set_no_scale(rng):
    image = rng.normal(500, 20, (120, 120))
    image[:20], image[-20:], image[50] = -9999, 9999, rng.normal(5000, 300, 120)
    assert_allclose(1 / fit_model(image).gains, 20, rtol=0.03)


def test_compression_preserves_order_and_spares_other_exposures(rng):
    model = fit_model(rng.normal(500, 20, (64, 64)))
    assert np.all(np.diff(model.standardise(np.geomspace(1, 1e30, 200)[:, None])[:, 0]) > 0)
    values = np.linspace(0, 1500, 9)[:, None]
    assert_allclose(model.standardise(values), values * model.gains)


def test_8_bit_values_are_never_outliers(rng):
    image = rng.integers(0, 20, (64, 64), np.uint8)
    image[:8] = 255
    assert_allclose(1 / fit_model(image).gains, image.std())


@pytest.mark.parametrize("as_masked", [False, True])
def test_noisy_copies_keep_zero_as_the_black_level(rng, as_masked):
    image = rng.normal(0.5, 0.3, (64, 64, 2)).clip(0, 1)
    image[:4] = np.nan
    image = np.ma.masked_invalid(image) if as_masked else image
    training = add_noisy_copies(sample_maps([image], [np.eye(64, dtype=int)], None, None, 0))
    original, noisy = (image.data for image in training.pixels.images)
    assert np.std(noisy[4:] - original[4:]) > 0.01
    assert_array_equal(
        training.pixels.images[1].get_missing_mask(), training.pixels.images[0].get_missing_mask()
    )
    assert_array_equal(ChannelModel.fit(training.pixels.images).blacks, 0)


def make_stripes(rng):
    """Return a 10-bit image whose classes differ in brightness, and its label map."""
    labels = np.tile(np.arange(96) // 12 % 2, (96, 1))
    return rng.normal(400 + 60 * labels, 20).astype(np.float32), labels


@pytest.mark.parametrize(("fill_value", "n_rows"), [(65535, 1), (1e30, 24)])
def test_the_segmenter_is_accurate_despite_a_fill_value(rng, fill_value, n_rows):
    (train, labels), (test, _) = make_stripes(rng), make_stripes(rng)
    filled = test.copy()
    train[:n_rows] = filled[:n_rows] = fill_value
    segmenter = make_texture_segmenter().set_params(unlabeled=None).fit([train], [labels])
    for predicted in segmenter.predict([test, filled]):
        assert np.mean(predicted[n_rows + 8 :] == labels[n_rows + 8 :]) > 0.9


@pytest.mark.parametrize("offset", [-30_000, -1024, -120, -100.001, 3000, 60_000])
@pytest.mark.parametrize("gain", [1 / 40, 8])
def test_offset_images_are_standardised_alike(rng, offset, gain):
    image = rng.normal(120, 12, (90, 90)).round()
    image[:30] = 100
    expected = (image - image.mean()) / image.std() + 10
    shifted = (image + offset) * gain
    assert_allclose(fit_model(shifted).compute_planes(shifted[..., None])[0], expected, atol=0.05)


def test_only_positive_values_of_high_dynamic_range_are_logarithmic(rng):
    power = rng.exponential(size=(90, 90)) * np.geomspace(1e-3, 1, 90)
    hounsfield = rng.normal(np.repeat([-1000, 0, 0], 30), 3, (90, 90))
    with_epsilon = rng.normal(40, 60, (90, 90)).round().clip(0, 255) + 1e-6
    with_epsilon[0, 0] = -1
    knees = fit_model(np.dstack([power, hounsfield, with_epsilon])).knees
    assert (knees > 0).tolist() == [True, False, False]


def make_smooth_noise(rng, sigma, shape=(128, 128)):
    values = gaussian_filter(rng.normal(size=shape), sigma)
    return values / values.std()


def make_colour_image(rng):
    colours = [0.3 * make_smooth_noise(rng, 3), 0.1 * make_smooth_noise(rng, 3), 0]
    return 128 + 20 * np.dstack([make_smooth_noise(rng, 1.5) + colour for colour in colours])


def compute_correlation(first, second):
    return abs(np.corrcoef(first.ravel(), second.ravel())[0, 1])


def test_ordinary_colour_channels_have_equal_weights(rng):
    image = make_colour_image(rng) + rng.normal(0, [1, 1, 8], (128, 128, 3))
    assert_allclose(fit_model(image).mixtures[0], 1 / 3)


@pytest.mark.parametrize("n_channels", [1, 3])
@pytest.mark.parametrize(
    "make_extra_channels",
    [
        lambda rng, shape: rng.integers(0, 256, (*shape, 1)),
        lambda rng, shape: rng.normal(5000, 900, (*shape, 10)),
        lambda rng, shape: rng.exponential(1e-6, (*shape, 3)) ** 3,
        lambda rng, shape: rng.random((*shape, 2)) < 0.02,
        lambda rng, shape: np.where(np.arange(shape[1]) < 40, -9999, rng.normal(9, 1, shape)),
        lambda rng, shape: np.dstack([np.full(shape, 255), rng.random(shape)]),
    ],
    ids=["uniform", "ten_gaussian", "logarithmic", "impulses", "nodata", "alpha"],
)
def test_noise_channels_leave_the_planes_unchanged(rng, n_channels, make_extra_channels):
    image = make_colour_image(rng)[..., :n_channels]
    extended = np.dstack([image, make_extra_channels(rng, image.shape[:2])])
    expected = fit_model(image).compute_planes(image)
    actual = fit_model(extended).compute_planes(extended)
    for expected_plane, plane in zip(expected, actual[:n_channels], strict=True):
        assert compute_correlation(plane, expected_plane) > 0.99
    assert_allclose(actual[0].std(), expected[0].std(), rtol=0.02)


def test_a_very_noisy_band_adds_little_noise_to_the_brightness(rng):
    signal = make_smooth_noise(rng, 1.5)
    image = np.dstack([signal, signal + rng.normal(0, 3, signal.shape)])
    assert compute_correlation(fit_model(image).compute_planes(image)[0], signal) > 0.995


@pytest.mark.parametrize("kind", ["variance", "fine_texture", "checkerboard"])
def test_a_fine_texture_keeps_its_weight_beside_a_smooth_channel(rng, kind):
    rows, columns = np.indices((128, 128))
    texture = {
        "variance": rng.normal(0, np.where(columns < 64, 1, 2)),
        "fine_texture": make_smooth_noise(rng, 0.5),
        "checkerboard": rng.normal((rows + columns) % 2, 0.5),
    }[kind]
    assert fit_model(np.dstack([texture, make_smooth_noise(rng, 8)])).mixtures[0, 0] > 0.4


def test_channels_that_are_all_white_noise_have_equal_weights(rng):
    assert_allclose(fit_model(rng.random((64, 64, 4))).mixtures[0], 1 / 4)


def test_a_noise_channel_remains_in_a_colour_plane(rng):
    image = np.dstack([make_smooth_noise(rng, 2), rng.normal(size=(128, 128))])
    assert_allclose(fit_model(image).mixtures, np.eye(2), atol=0.01)


def test_noise_channels_do_not_reduce_the_segmenters_accuracy(rng):
    labels = np.tile(np.arange(96) // 48, (96, 1))

    def render_image(labels):
        textures = [make_smooth_noise(rng, sigma, labels.shape) for sigma in (1, 1.5)]
        return np.dstack([np.choose(labels, textures), rng.normal(size=(*labels.shape, 8))])

    def compute_accuracy(train, test):
        segmenter = make_texture_segmenter().set_params(unlabeled=None).fit([train], [labels])
        return np.mean(segmenter.predict([test])[0] == labels.T)

    train, test = render_image(labels), render_image(labels.T)
    expected = compute_accuracy(train[..., 0], test[..., 0])
    assert compute_accuracy(train, test) > expected - 0.04 > 0.8
