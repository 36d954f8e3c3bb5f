from copy import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, ndimage
from sklearn.pipeline import make_pipeline

from sktexture import (
    ContourletBank,
    InvariantBank,
    JointFeatures,
    OGDFBank,
    SlidingWindowFeatures,
    Subbands,
    WaveletBank,
    make_texture_classifier,
)
from sktexture.features import _joint_layout
from sktexture.images import ImageRef
from sktexture.stats import compute_log_covariance

each_bank = pytest.mark.parametrize(
    "bank",
    [
        InvariantBank(scales=(1, 2)),
        OGDFBank(scales=(1, 2), n_orientations=2, subsampled=True),
        ContourletBank(levels=(2, 3)),
        WaveletBank(n_levels=2),
        "passthrough",
    ],
    ids=lambda bank: type(bank).__name__,
)


def make_texture(shape=(72, 80), sigma=1, seed=0):
    noise = np.random.default_rng(seed).normal(size=shape)
    return ndimage.gaussian_filter(noise, sigma, axes=(0, 1))


def compute_features(bank, image, **settings):
    pipe = make_pipeline(bank, JointFeatures(**settings))
    row = pipe.fit_transform([image])[0]
    named = dict(zip(pipe[-1].get_feature_names_out(), row, strict=True))
    assert len(named) == len(row)
    return named


def test_features_are_the_mean_and_matrix_logarithm_of_the_maps():
    bank, image = InvariantBank(scales=2, maps="shape", subsampled=False), make_texture() + 5
    maps = [values.ravel() for values in bank.fit_transform([image])[0].values()]
    blurred = ndimage.gaussian_filter(image, 2).ravel()
    covariance = np.cov([*maps, blurred / blurred.std()], bias=True)
    logarithm = linalg.logm(covariance + 0.01 * np.eye(11))[np.triu_indices(11)]
    expected = [2, *np.mean(maps, axis=1), *logarithm, blurred.mean(), np.log(blurred.std())]
    actual = compute_features(bank, image)
    assert_allclose(list(actual.values()), expected, atol=1e-3)
    assert actual["scale2_slope_with_blob"] == pytest.approx(logarithm[1], abs=1e-3)


@each_bank
@pytest.mark.parametrize("gain", [1e-9, 1e9])
def test_covariances_ignore_units_and_offset(bank, gain):
    image = make_texture((72, 80, 2))
    plain, scaled = compute_features(bank, image), compute_features(bank, gain * (image + 1e4))
    shapes = [name for name in plain if "_with_" in name or name.endswith("variance")]
    assert_allclose([scaled[n] for n in shapes], [plain[n] for n in shapes], atol=0.01)


@each_bank
def test_flat_and_saturated_images_give_finite_features(bank):
    for image in (
        np.zeros((32, 32, 3)),
        np.full((32, 32), 255),
        np.maximum(make_texture(sigma=4), 0),
    ):
        assert abs(np.array(list(compute_features(bank, image).values()))).max() <= 255


@each_bank
def test_masked_pixels_are_excluded(bank):
    image, mask = make_texture((160, 160)), np.zeros((160, 160), bool)
    mask[:, 96:] = True
    masked, masked_array, cropped = (
        np.array(list(compute_features(bank, x).values()))
        for x in (
            np.where(mask, np.nan, image),
            np.ma.array(np.where(mask, 1e9, image), mask=mask),
            image[:, :96],
        )
    )
    assert_array_equal(masked, masked_array)
    assert_allclose(masked, cropped, atol=0.1)


@each_bank
def test_a_window_over_the_whole_image_equals_the_whole(bank):
    image = make_texture((17, 17, 2))
    image[3, 3] = np.nan
    local = make_pipeline(bank, SlidingWindowFeatures(JointFeatures(), window=33, stride=8))
    expected = list(compute_features(bank, image).values())
    assert_allclose(local.fit_transform([image])[8 * 17 + 8], expected, atol=1e-4)


def test_windows_follow_the_texture_and_bridge_gaps():
    image = np.hstack([make_texture((48, 48)), 10 * make_texture((48, 48))])
    image[:20, :20] = np.nan
    local = SlidingWindowFeatures(JointFeatures(), window=17, stride=8)
    table = make_pipeline(InvariantBank(scales=1, maps="contrast"), local).fit_transform([image])
    column = local.get_feature_names_out().tolist().index("scale1_contrast_mean_window17")
    contrast = table[:, column].reshape(48, 96)
    assert np.isfinite(table).all()
    assert contrast[32, 72] - contrast[32, 24] == pytest.approx(np.log(10), abs=0.2)


def test_colour_that_is_grey_adds_only_constants():
    bank, image = InvariantBank(scales=1), make_texture()
    grey, colour = compute_features(bank, image), compute_features(bank, np.dstack([image] * 3))
    assert {name: colour[name] for name in grey} == grey
    assert not any(value for name, value in colour.items() if "tint" in name and "_with_" in name)


def test_features_grow_linearly_with_channels():
    counts = [
        len(compute_features(InvariantBank(scales=1), make_texture((16, 16, c))))
        for c in (2, 9, 200)
    ]
    assert (counts[1] - counts[0]) / 7 == (counts[2] - counts[1]) / 191


@pytest.mark.parametrize(("other", "is_needed"), [((0.7, 3), True), ((1, 1), False)])
def test_orientation_is_kept_only_if_the_labels_need_it(other, is_needed):
    images = [make_texture((40, 40), [(3, 0.7), other][i % 2], seed=i) for i in range(50)]
    labels = np.arange(50) % 2
    model = make_texture_classifier().fit(images[:30], labels[:30])
    assert any("component" in name for name in model[1].get_feature_names_out()) == is_needed
    assert model.score(images[30:], labels[30:]) == 1
    assert model.score([x.T for x in images[30:]], labels[30:]) == (0 if is_needed else 1)


@pytest.mark.parametrize("n_per_class", [3, 6])
@pytest.mark.parametrize("others", [[], [(1, 1), (2, 2)]])
def test_orientation_is_selected_from_a_few_images(n_per_class, others):
    blurs = [(3, 0.7), (0.7, 3), *others]
    labels, n = np.tile(np.arange(len(blurs)), n_per_class + 5), n_per_class * len(blurs)
    images = [make_texture((48, 48), blurs[label], seed) for seed, label in enumerate(labels)]
    model = make_texture_classifier().fit(images[:n], labels[:n])
    assert model.score(images[n:], labels[n:]) == 1


def test_a_few_upright_images_generalise_to_rotated_ones():
    images = [make_texture((48, 48), [(3, 0.7), (1.5, 5)][i % 2], seed=i) for i in range(16)]
    labels = np.arange(16) % 2
    model = make_texture_classifier().fit(images[:6], labels[:6])
    assert model.score([image.T for image in images[6:]], labels[6:]) == 1


def test_default_classifier_sees_texture_in_one_of_many_channels():
    images = [make_texture((24, 24, 9), 0, seed) for seed in range(24)]
    for image in images[::2]:
        smooth = ndimage.gaussian_filter(image[..., 8], 1)
        image[..., 8] = smooth / smooth.std()
    model = make_texture_classifier().fit(images[:12], [0, 1] * 6)
    assert model.score(images[12:], [0, 1] * 6) == 1


@pytest.mark.parametrize("seed", range(8))
def test_the_logarithm_equals_scipys_at_any_size_and_condition(seed):
    rng = np.random.default_rng(seed)
    n, ridge = rng.integers(1, 50), 10 ** rng.uniform(-4, 0)
    samples = rng.normal(size=(n, 30)) * 10 ** rng.uniform(-2, 0.3, (n, 1))
    covariance = samples @ samples.T / 30
    expected = linalg.logm(covariance + ridge * np.eye(n))[np.triu_indices(n)]
    assert_allclose(compute_log_covariance(covariance, ridge), expected, atol=3e-4)


def test_extras_equal_their_formulas():
    bank, image = InvariantBank(scales=1, subsampled=False), make_texture((41, 53), (1, 2)) + 5
    maps, actual = bank.fit_transform([image])[0], compute_features(bank, image, extras=True)
    blob, blurred = maps["ch0_blob_scale1"], ndimage.gaussian_filter(image, 1)
    direction = [maps[f"ch0_stripes_scale1_{angle}deg"].mean() for angle in (0, 45)]
    expected = {
        "blob_dip": blob.mean() - blob.min(),
        "blob_peak": blob.max() - blob.mean(),
        "stripes_anisotropy": np.hypot(*direction) ** 0.5,
        "contrast_ratio": maps["ch0_contrast_scale1"].mean() - np.log(np.mean(blurred**2)) / 2,
    }
    assert {name: actual[f"scale1_{name}"] for name in expected} == pytest.approx(
        expected, abs=1e-3
    )


@pytest.mark.parametrize(
    "bank",
    [InvariantBank(scales=(1, 2)), OGDFBank(scales=(1, 2), n_orientations=2, subsampled=True)],
)
def test_a_large_image_gives_the_same_in_tiles(bank, monkeypatch):
    image = make_texture((301, 263, 2)) * np.linspace(0.01, 3, 263)[:, None]
    image[40:46, 90:97] = np.nan
    expected = compute_features(bank, image, extras=True)
    monkeypatch.setattr(_joint_layout, "_VALUES_PER_TILE", 2**18)
    assert len(_joint_layout.make_layout(copy(bank)).tiling.make_tiles((301, 263))) > 3
    assert compute_features(bank, image, extras=True) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("seed", range(6))
def test_frames_and_caption_bars_are_cropped(seed):
    rng, bank = np.random.default_rng(seed), InvariantBank(scales=1)
    image = np.uint8(120 + 80 * make_texture((72, 80, 3), seed=seed))
    bar = np.zeros((rng.integers(6, 14), 80, 3), np.uint8)
    bar[2:-2, 10:60:3] = 255
    widths = [*rng.integers(0, 5, (2, 2)), (0, 0)]
    framed = np.pad(np.vstack([image, bar]), widths, constant_values=rng.choice([0, 255]))
    assert compute_features(bank, framed) == pytest.approx(compute_features(bank, image), abs=1e-4)


def test_a_plain_background_and_a_texture_of_dots_are_kept(rng):
    speck, dots = np.zeros((64, 64)), 9.0 * (rng.random((64, 64)) < 0.01)
    speck[5:8, 5:8] = 1
    for image in (speck, dots):
        bank = InvariantBank(scales=1)
        assert compute_features(bank, image) == compute_features(bank, image, clean=False)


def test_a_pixel_that_lacks_a_channel_uses_the_others():
    bank, image = InvariantBank(scales=1), make_texture()[..., None] + [0, 5, 9]
    with_gaps = image.copy()
    with_gaps[:, 30:, 2] = np.nan
    expected, actual = compute_features(bank, image), compute_features(bank, with_gaps)
    grey = [name for name in expected if "tint" not in name]
    assert_allclose([actual[name] for name in grey], [expected[name] for name in grey], atol=0.05)


@pytest.mark.parametrize("level", [0, 100.3])
def test_rounding_noise_is_no_texture(level):
    steps = make_pipeline(InvariantBank(), JointFeatures(extras=True)).fit(
        [100 + 50 * make_texture()]
    )
    flat = np.full((64, 64), float(level))
    noisy = flat + 1e-13 * np.random.default_rng(0).standard_t(2, size=flat.shape)
    assert_allclose(
        steps[1].transform(Subbands(steps[0], [ImageRef.from_image(noisy)])),
        steps.transform([flat]),
        atol=1e-6,
    )
