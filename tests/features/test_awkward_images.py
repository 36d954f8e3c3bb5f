"""Unusual dtypes, layouts, masks and degenerate images, across every bank and features step."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.pipeline import make_pipeline

from sktexture import (
    AlphaStableFeatures,
    ContourletBank,
    DistributionFeatures,
    FractalFeatures,
    OGDFBank,
    SlidingWindowFeatures,
    SWDMFeatures,
    WaveletBank,
)

BANKS = [
    "passthrough",
    OGDFBank(scales=(1, 2), n_orientations=2, subsampled=True),
    ContourletBank(levels=(2,)),
    ContourletBank(levels=(2,), subsampled=True),
    WaveletBank(wavelet="db2", n_levels=2),
]
DISTRIBUTION_NAMES = ["gaussian", "rayleigh", "lognormal", "inverse_gaussian", "weibull"]
STATISTICS = [
    SWDMFeatures(),
    AlphaStableFeatures(),
    FractalFeatures(),
    *map(DistributionFeatures, DISTRIBUTION_NAMES),
]


@pytest.fixture(params=BANKS, ids=repr)
def bank(request):
    return request.param


@pytest.fixture(params=STATISTICS, ids=repr)
def image_pipeline(request, bank):
    return make_pipeline(bank, request.param)


@pytest.fixture(params=["whole", "windowed"])
def steps(request, image_pipeline):
    if request.param == "whole":
        return image_pipeline
    return make_pipeline(
        image_pipeline[0], SlidingWindowFeatures(image_pipeline[1], window=13, stride=4)
    )


def assert_handles_edge_cases(rng, bank, statistic):
    """Types, masks, flat and tiny images, on whole images and in windows."""
    image, hole = rng.integers(0, 250, (24, 28)), np.zeros((24, 28), bool)
    hole[:9, :11] = True
    for step in (statistic, SlidingWindowFeatures(statistic, window=13, stride=8)):
        steps = make_pipeline(bank, step)
        expected = steps.fit_transform([image])
        for form in (image.astype("u1"), image.astype(">f4"), np.asfortranarray(image)[..., None]):
            assert_array_equal(steps.transform([form]), expected)
        masked = steps.transform([np.ma.array(np.where(hole, 1e9, image), mask=hole)])
        assert_array_equal(masked, steps.transform([np.where(hole, np.nan, image)]))
        assert np.isfinite(masked).all()
        for degenerate in (
            0 * image,
            np.full((16, 16), 0.3),
            image > 240,
            image[:8, :9],
            1e9 * image,
        ):
            assert np.isfinite(steps.fit_transform([degenerate])).all()


def test_every_bank_handles_edge_cases(rng, any_bank):
    assert_handles_edge_cases(rng, any_bank, DistributionFeatures())


def test_every_statistic_handles_edge_cases(rng, any_statistic):
    assert_handles_edge_cases(rng, BANKS[1], any_statistic)


def test_types_and_layouts_give_the_same_features(rng, tmp_path, steps):
    image = rng.integers(0, 250, (24, 28))
    np.save(tmp_path / "image.npy", image)
    forms = [image.astype(dtype) for dtype in ("u1", "i2", ">u2", "f4", ">f8")]
    forms += [
        np.asfortranarray(image),
        image.repeat(2, 1)[:, ::2],
        image[..., None],
        image.tolist(),
    ]
    expected = steps.fit_transform([image])
    for form in [*forms, np.load(tmp_path / "image.npy", mmap_mode="r")]:
        assert_array_equal(steps.transform([form]), expected)


def test_sixteen_bit_values_are_kept(rng):
    image = rng.integers(23, 6200, (32, 32), np.uint16)
    assert_allclose(
        DistributionFeatures().fit_transform([image]), [[image.mean(), np.log(image.std())]]
    )


def test_flat_saturated_and_tiny_images_give_finite_features(rng, steps):
    noise = rng.normal(size=(32, 32))
    saturated = np.where(np.arange(32) < 16, 255, 100 + 20 * noise).round()
    for image in (np.zeros((32, 32)), np.full((32, 32), 0.3), saturated, noise > 2, noise[:8, :9]):
        assert np.isfinite(steps.fit_transform([image])).all()


def test_a_flat_image_has_the_documented_features(bank):
    actual = (
        make_pipeline(bank, AlphaStableFeatures())
        .fit_transform([np.full((32, 32), 100)])
        .reshape(-1, 4)
    )
    assert_allclose(actual[:, :3], np.tile([2, 0, np.log(2**-11)], (len(actual), 1)))


@pytest.mark.parametrize(("gain", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e4), (1, 1e9)])
def test_features_are_equivariant_to_gain_and_offset(rng, image_pipeline, gain, shift):
    if shift and getattr(image_pipeline[1], "distribution", "gaussian") != "gaussian":
        gain, shift = shift, 0  # A fit to magnitudes is not shift equivariant.
    image = rng.standard_t(4, (48, 48))
    expected, actual = (image_pipeline.fit_transform([x])[0] for x in (image, image * gain + shift))
    for name, before, after in zip(
        image_pipeline[1].get_feature_names_out(), expected, actual, strict=True
    ):
        if name.endswith(("log_scale", "log_mean")):
            after -= np.log(gain)
        elif name.endswith(("loc", "mean")):
            after = (after - shift * ("lowpass" in name or "pixels" in name)) / gain
        if (
            "inverse" not in repr(image_pipeline[1]) or "shape" not in name
        ):  # That estimate is dominated by the smallest value.
            assert after == pytest.approx(before, abs=0.02), name


def test_masked_values_are_ignored(rng, steps):
    image, mask = rng.normal(size=(40, 40)), np.zeros((40, 40), bool)
    mask[:22, :18] = mask[30, 30] = True
    expected = steps.fit_transform([np.where(mask, np.nan, image)])
    assert np.isfinite(expected).all()
    for fill_value in (0, 1e9):
        assert_array_equal(
            steps.fit_transform([np.ma.array(np.where(mask, fill_value, image), mask=mask)]),
            expected,
        )


@pytest.mark.parametrize("shape", ["disc", "specks"])
def test_the_edge_of_a_mask_makes_no_texture(rng, bank, shape):
    image = 100 + ndimage.gaussian_filter(rng.normal(size=(160, 160)), 0.6)
    disc = np.hypot(*(np.indices(image.shape) - 80)) < 45
    mask = disc if shape == "disc" else rng.random(image.shape) < 0.02
    pipeline = make_pipeline(bank, DistributionFeatures("rayleigh"))
    clean, masked = pipeline.fit_transform([image, np.ma.array(image, mask=mask)])
    assert_allclose(masked, clean, atol=0.08)


def test_channels_are_described_one_by_one(rng, steps):
    image = rng.normal(size=(16, 16, 9)) * 10.0 ** np.arange(-4, 5)
    expected = np.hstack([steps.fit_transform([image[..., channel]]) for channel in range(9)])
    assert_array_equal(steps.fit_transform([image]), expected)
    assert steps[1].get_feature_names_out()[-1].startswith("ch8_")


def test_other_units_or_channels_are_named(rng, bank):
    images = rng.integers(0, 256, (3, 16, 16), np.uint8)
    pipeline = make_pipeline(bank, SWDMFeatures()).fit(images)
    for other in (images / 255, images.astype(np.uint16) * 257):
        with pytest.raises(ValueError, match=r"image 0 .* same range"):
            pipeline.transform(other)
    with pytest.raises(ValueError, match="3 channel"):
        pipeline.transform(np.stack([images, images[::-1], 255 - images], axis=-1))
    assert pipeline.transform(images // 100).shape[0] == 3  # A dark image is not a range mismatch.


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones((64, 64, 3)), r"\(64, 64, 3\).*pass \[X\]"),
        (np.ones((64, 64)), r"\(64, 64\).*pass \[X\]"),
        ([], "empty batch"),
        (np.ones((0, 16, 16)), "empty batch"),
        ([np.ones((16, 16)), np.ones((16, 3))], r"Image 1 has shape \(16, 3\).*at least 8"),
        ([np.ones((16, 16)), np.ones((16, 16, 2))], "Image 1 .* same number of channels"),
        ([np.ones((16, 16), complex)], "Image 0 has type complex"),
        (["a.png"], "read_image"),
        ([np.ones((16, 16)), np.full((16, 16), np.nan)], "Image 1 has no data"),
    ],
)
def test_bad_batches_are_described(bank, X, message):
    with pytest.raises(ValueError, match=message):
        make_pipeline(bank, SWDMFeatures()).fit_transform(X)


@pytest.mark.parametrize("features", [AlphaStableFeatures(), DistributionFeatures()], ids=repr)
def test_an_unmasked_sentinel_affects_only_its_own_rows(rng, features):
    clean = rng.normal(size=(100, 64))
    corrupted, bank = (
        clean.copy(),
        OGDFBank(scales=(1,), filters=("lowpass", "edge1"), n_orientations=1),
    )
    corrupted[0, 0] = -1e9
    local = SlidingWindowFeatures(features).fit(bank.fit_transform([clean]))
    expected, actual = local.feature_maps([clean, corrupted])
    assert_allclose(actual[64:], expected[64:], atol=0.02)


def test_a_float32_nodata_value_must_be_masked(rng):
    image = rng.normal(size=(64, 64)).astype(np.float32)
    image[1, 1] = np.finfo(np.float32).min
    with pytest.raises(ValueError, match=r"-3.403e\+38.*mask it"):
        SWDMFeatures().fit_transform([image])
    assert np.isfinite(SWDMFeatures().fit_transform([np.ma.masked_less(image, -99)])).all()


def test_a_band_of_one_entry_is_flat(rng):
    subbands = WaveletBank(subsampled=True).fit_transform([rng.normal(size=(8, 8))])
    assert FractalFeatures().fit_transform(subbands)[0, 0] == 2
