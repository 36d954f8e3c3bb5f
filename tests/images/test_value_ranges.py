"""Value ranges that differ between fit and predict, or between training images."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.pipeline import make_pipeline

from sktexture import (
    AlphaStableFeatures,
    DistributionFeatures,
    FractalFeatures,
    OGDFBank,
    SWDMFeatures,
    labeled_pixels,
)
from sktexture.images import View

CLASS_MEANS = np.array([[900, 1100, 1300, 1900], [300, 600, 400, 3000], [700, 800, 900, 1300]])


def make_uint8_image(seed, shape=(96, 96)):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1)
    return np.clip(120 + 40 * noise / noise.std(), 0, 255).astype(np.uint8)


def make_12_bit_image(seed):
    """Four 12-bit bands of three classes."""
    truth = (np.arange(96) // (28 + 2 * seed)).clip(max=2)
    return (CLASS_MEANS[truth] + 3 * make_uint8_image(seed)[..., None].astype(int)).astype(
        np.uint16
    )


def fit_bank(*images):
    return OGDFBank().fit(list(images))


def as_store(image):
    return View(image.__getitem__, image.shape, image.dtype)


@pytest.mark.parametrize("wrap", [np.asarray, as_store])
@pytest.mark.parametrize(
    ("train", "test", "message"),
    [
        (make_uint8_image(0), make_uint8_image(1).astype(np.uint16) * 16, "too large"),
        (make_uint8_image(0), make_uint8_image(1) * 4.0 + 100, "too large"),
        (make_uint8_image(0), make_uint8_image(1) / 255, "too small"),
        (make_uint8_image(0), make_uint8_image(1) + 1000.0, "too large"),
        (make_uint8_image(0), make_uint8_image(1) - 200.0, "too large|shifted"),
        (make_uint8_image(0) / 255, make_uint8_image(1), "too large"),
        (make_uint8_image(0) / 65535, make_uint8_image(1), "too large"),
        (make_uint8_image(0) > 120, make_uint8_image(1), "too large"),
        (make_uint8_image(0).astype(np.uint16) * 16, make_uint8_image(1), "too small"),
        (make_uint8_image(0) / 10, make_uint8_image(1) / 10 + 273.15, "too large"),
        (make_12_bit_image(0), make_12_bit_image(1) + np.uint16(1000), "shifted"),
        (make_12_bit_image(0) + np.uint16(1000), make_12_bit_image(1), "shifted"),
        (make_12_bit_image(0) / 1e4, make_12_bit_image(1) / 1e4 + 0.1, "shifted"),
        (
            make_12_bit_image(0),
            make_12_bit_image(1) + np.uint16([0, 0, 1500, 0]),
            "shifted by an offset in channel 2",
        ),
        (
            make_12_bit_image(0) / 1e4,
            make_12_bit_image(1) / [1e4, 1, 1e4, 1e4],
            "too large in channel 1",
        ),
        (make_12_bit_image(0), make_12_bit_image(1) / [1, 1, 1, 1e4], "too small in channel 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else value.dtype.name,
)
def test_values_in_another_unit_are_refused(wrap, train, test, message):
    with pytest.raises(ValueError, match=f"values of image 0 .*({message}).* same range"):
        fit_bank(wrap(train)).transform([wrap(test)])


@pytest.mark.parametrize("wrap", [np.asarray, as_store])
@pytest.mark.parametrize("gain", [1 / 16, 1 / 257, 16, 257])
def test_another_bit_depth_in_the_same_dtype_is_refused(wrap, gain):
    with pytest.raises(ValueError, match="same range"):
        fit_bank(wrap(make_12_bit_image(0) * 1.1)).transform([make_12_bit_image(1) * 1.1 * gain])


@pytest.mark.parametrize(
    "make_image",
    [
        make_uint8_image,
        make_12_bit_image,
        lambda seed: make_12_bit_image(seed) * [1e-4, 1e-4, 1, 50],
    ],
)
@pytest.mark.parametrize("unit", [1, 1 / 255])
def test_illumination_changes_and_artefacts_pass(make_image, unit):
    bank, image = fit_bank(make_image(0) * unit), make_image(1) * unit
    with_outliers, captioned = image.astype(float), image.copy()
    with_outliers[::40, ::40], captioned[-8:] = 1e6, image.max(axis=(0, 1))
    frame = [(8, 8), (8, 8), (0, 0)][: image.ndim]
    drift = np.linspace(-0.2, 0.2, 96).reshape(-1, *[1] * (image.ndim - 1)) * image.max(axis=(0, 1))
    others = [
        image / 2,
        image * 2.0,
        with_outliers,
        captioned,
        np.pad(image, frame),
        image + drift,
        0 * image,
    ]
    assert len(bank.transform(others)) == len(others)


@pytest.mark.parametrize("seed", range(12))
def test_no_crop_of_a_training_image_is_refused(seed):
    rng = np.random.default_rng(seed)
    gains = np.kron(10.0 ** rng.uniform(-3, 3, (3, 3, 2)), np.ones((50, 50, 1)))
    gains[70:86, 20:36] *= 100
    speckle = rng.exponential(size=gains.shape) if seed % 2 else rng.normal(2, 1, gains.shape)
    image = (gains * speckle).astype(np.float32)
    if seed % 3 == 0:
        image = (image.clip(0, 6e4)).astype(np.uint16)
    sides = rng.integers(8, 100, 100)
    corners = rng.integers(0, 150 - sides, (2, 100))
    crops = [image[r : r + s, c : c + s] for r, c, s in zip(*corners, sides, strict=True)]
    assert len(fit_bank(image).transform(crops)) == 100


def test_unread_regions_of_a_large_store_are_not_refused(rng):
    image = rng.exponential(size=(1100, 1100)).astype(np.float32)
    image[:64, :64] *= 0.005
    image[-64:, -64:] *= 8
    assert len(fit_bank(as_store(image)).transform([image[:64, :64], image[-64:, -64:]])) == 2


@pytest.mark.parametrize(
    "other",
    [lambda x: x / 255, lambda x: x.astype(np.uint16) * 16, lambda x: x.astype(np.uint16) * 257],
)
@pytest.mark.parametrize("same_type", [False, True])
def test_units_mixed_in_one_fit_are_refused(other, same_type):
    images = [
        make_uint8_image(0),
        make_uint8_image(1),
        other(make_uint8_image(2)),
        other(make_uint8_image(3)),
    ]
    images = [image * 0.999 for image in images] if same_type else images
    with pytest.raises(ValueError, match="mix units or bit depths"):
        OGDFBank().fit(images, [0, 0, 1, 1])


def test_one_class_in_two_units_is_refused():
    labels = np.tile(np.arange(96) // 48, (96, 1))
    images = [make_12_bit_image(0) * 7.5, make_12_bit_image(1) * [7.5, 7.5, 7500, 7.5]]
    with pytest.raises(ValueError, match="mix units"):
        OGDFBank().fit(*labeled_pixels(images, [labels] * 2))


def test_dark_and_bright_classes_are_no_mix_of_units(rng):
    water, land = rng.exponential(size=(2, 64, 64)) * [[[0.005]], [[1]]]
    assert OGDFBank().fit([water, land], [0, 1]).n_channels_in_ == 1
    empty, cells = rng.poisson(100, (2, 64, 64)).astype(np.uint16)
    cells[:30] *= 30
    assert OGDFBank().fit([empty, cells], [0, 1]).n_channels_in_ == 1


def test_a_grey_image_stored_as_rgb_is_grey():
    grey = make_uint8_image(0)
    rgb, rgba = np.dstack([grey] * 3), np.dstack([grey] * 3 + [np.full_like(grey, 255)])
    features = DistributionFeatures().fit([grey])
    expected = [[grey.mean(), np.log(grey.std())]]
    for variant in (rgb, rgba, as_store(rgb)):
        assert_allclose(features.transform([variant]), expected)
    assert_allclose(features.fit_transform([rgb, grey]), expected * 2)
    assert_allclose(features.fit([rgb]).transform([grey]), np.tile(expected, 3))
    for training in (grey, rgb):
        with pytest.raises(ValueError, match="grey for both or colour for both"):
            features.fit([training]).transform([np.dstack([grey, grey.T, grey])])


@pytest.mark.parametrize(
    "features", [SWDMFeatures(), AlphaStableFeatures(), FractalFeatures()], ids=repr
)
@pytest.mark.parametrize(("level", "dtype"), [(100.3, "f8"), (100.3, "f4"), (0, "f8"), (-7, "f8")])
def test_rounding_noise_leaves_a_flat_image_flat(rng, features, level, dtype):
    pipeline = make_pipeline(OGDFBank(scales=(1,), n_orientations=2), features)
    flat = np.full((32, 32), level, dtype)
    noise = rng.normal(size=flat.shape) * (1e-13 if dtype == "f8" else 5e-6)
    images = [flat, (flat + noise).astype(dtype), make_uint8_image(0) - 120.0]
    for exact, noisy, _ in (pipeline.fit_transform(images), pipeline.transform(images)):
        assert_allclose(noisy, exact, atol=1e-4)
    assert_array_equal(pipeline.transform([flat])[0], exact)


@pytest.mark.parametrize("fill_value", [-9999, 65535, 1e30])
def test_a_refusal_names_the_fill_value_that_caused_it(fill_value):
    clean, filled = make_uint8_image(0) / 255, make_uint8_image(1) / 255
    filled[:24] = fill_value
    message = re.escape(f"Image 1 has the value {fill_value:g} in about 25% of its pixels")
    with pytest.raises(ValueError, match=message):
        fit_bank(clean).transform([clean, filled])
    filled[24:] += 5
    with pytest.raises(ValueError, match=message):
        fit_bank(clean, filled)


@pytest.mark.parametrize("n_rows", [2, 40, 96])
def test_a_huge_fill_value_does_not_turn_other_images_into_rounding_error(n_rows):
    clean, filled = make_uint8_image(0) / 255, make_uint8_image(1) / 255
    filled[:n_rows] = 1e30
    features = DistributionFeatures().fit([clean, filled])
    assert_allclose(features.transform([clean]), [[clean.mean(), np.log(clean.std())]])


def make_low_contrast_pair(drift):
    """Return two 8-bit images with a standard deviation of 10, `drift` grey levels apart."""
    return make_uint8_image(0) // 4 + 100.0, make_uint8_image(1) // 4 + 100.0 + drift


@pytest.mark.parametrize("drift", [-100, -40, 40, 90])
@pytest.mark.parametrize(("offset", "gain"), [(-100, 1 / 40), (-128, 8), (-1000, 1), (0, 257)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rescaled_8_bit_images_pass_like_their_originals(drift, offset, gain, dtype):
    train, test = (((x + offset) * gain).astype(dtype) for x in make_low_contrast_pair(drift))
    assert len(fit_bank(train).transform([test])) == 1


def test_standardised_images_may_drift_but_must_be_standardised(rng):
    train, test = (x + rng.random(x.shape) for x in make_low_contrast_pair(35))
    bank = fit_bank((train - 130) / 10)
    assert len(bank.transform([(test - 130) / 10])) == 1
    for other in (test, test - 130, (test - 30) / 10):
        with pytest.raises(ValueError, match="same range"):
            bank.transform([other])


def test_hounsfield_units_without_their_intercept_are_refused(rng):
    train, test = rng.normal(np.repeat([-1000, 40, 700], 32), 15, (2, 96, 96)).astype(np.int16)
    with pytest.raises(ValueError, match="shifted by an offset"):
        fit_bank(train).transform([test + 1024])
