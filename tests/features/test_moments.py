import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import fft, ndimage, stats
from sklearn.pipeline import make_pipeline

from sktexture import ContourletBank, OGDFBank, SlidingWindowFeatures, WaveletBank
from sktexture.features import MomentFeatures
from sktexture.images import ImageRef, mix_channels

BANK = OGDFBank(scales=(1, 2), n_orientations=2, filters=("edge1", "lowpass"))


def compute_named_features(image, bank=BANK):
    pipeline = make_pipeline(bank, MomentFeatures())
    (row,) = pipeline.fit_transform([image])
    return dict(zip(pipeline.get_feature_names_out(), row, strict=True))


def test_features_are_the_moments_of_the_bands(rng):
    image = rng.laplace(size=(60, 50)) * 2 + np.arange(50) / 5
    actual, bands = compute_named_features(image), BANK.fit_transform([image])[0]
    band, other = (bands[f"ch0_edge1_scale1_{angle}deg"] for angle in (0, 90))
    floor = 16 / 2**14  # The values fill a range of 16.
    scale = stats.laplace.fit(band.ravel(), floc=0)[1] + floor
    expected = {
        "log_scale": np.log(scale),
        "skew": band.mean() / scale,
        "flatness": scale / (np.sqrt(np.mean(band**2)) + floor),
        "relative_scale": np.log(scale / (abs(other).mean() + floor)) / 2,
    }
    for name, value in expected.items():
        assert actual[f"mix0_edge1_scale1_0deg_{name}"] == pytest.approx(value, abs=1e-5)
    assert actual["mix0_mean"] == pytest.approx(image.mean())
    assert actual["mix0_lowpass_scale2_mean"] == pytest.approx(bands["ch0_lowpass_scale2"].mean())


def test_joint_features_are_the_moments_of_maps_across_the_bands(rng):
    image = ndimage.gaussian_filter(rng.exponential(size=(70, 60)) ** 2, 1)
    bank = OGDFBank(scales=(1, 2), n_orientations=3, filters="steerable")
    actual = compute_named_features(image, bank)
    # Axes: scale, kind, angle, pixel.
    bands = np.reshape(list(bank.fit_transform([image])[0].values()), (2, 2, 3, -1))
    energy = abs(bands).mean(axis=(1, 2))
    polarity = bands[:, 1].mean(axis=1) / energy
    expected = {
        "energy_scale1_mean": np.log(stats.gmean(energy[0]) / energy[0].mean()),
        "energy_scale2_deviation": np.log(energy[1]).std(),
        "energy_scale1_with_mix0": stats.pearsonr(np.log(energy[0]), image.ravel())[0],
        "ridge2_polarity_scale2_mean": polarity[1].mean(),
        "ridge2_polarity_scale1_with_energy_scale2": stats.pearsonr(polarity[0], np.log(energy[1]))[
            0
        ],
        "ridge2_polarity_scale2_with_ridge2_polarity_scale1": stats.pearsonr(*polarity)[0],
        "ridge2_share_scale1_mean": np.mean(abs(bands[0, 1]) / energy[0]),
        "edge1_scale2_anisotropy": np.mean(bands[1, 0].std(axis=0) / energy[1]),
        "log_deviation": np.log(image.std()),
    }
    for name, value in expected.items():
        assert actual[f"mix0_{name}"] == pytest.approx(value, abs=0.01), name


def test_the_two_levels_of_a_two_tone_image_are_its_tones():
    actual = compute_named_features(np.where(np.arange(600) < 150, 200, 30) * np.ones((20, 1)))
    assert_allclose([actual["mix0_dark_level"], actual["mix0_bright_level"]], [30, 200], atol=0.5)


def test_mixtures_are_the_cosine_transform_of_the_channels(rng):
    image = rng.normal(size=(8, 9, 7))
    expected = np.moveaxis(fft.dct(image)[..., :4], -1, 0) / 14
    assert_allclose(mix_channels(ImageRef.from_image(image), 4), expected, atol=1e-12)


def test_grey_as_colour_adds_only_constants(rng):
    first, second = rng.normal(size=(2, 32, 32))
    grey, colour, other = map(
        compute_named_features, (first, np.dstack([first] * 3), np.dstack([second] * 3))
    )
    assert all(value == grey.get(name, other[name]) for name, value in colour.items())


def test_each_channel_past_the_mixtures_adds_one_feature(rng):
    few, many = (compute_named_features(rng.normal(size=(16, 16, n))) for n in (9, 200))
    assert len(many) - len(few) == 191


@pytest.mark.parametrize("bank", [BANK, ContourletBank(levels=(2,)), WaveletBank()], ids=repr)
def test_windows_are_finite_on_flat_and_missing_data_with_any_bank(rng, bank):
    image = rng.normal(size=(64, 64, 3))
    image[:32], image[40:55, 20:40], image[..., 0] = 1, np.nan, np.nan
    local = SlidingWindowFeatures(MomentFeatures(), window=(8, 16), stride=4)
    table = make_pipeline(bank, local).fit_transform([image])
    assert np.isfinite(table).all()
    assert (table.std(axis=0) > 0).mean() > 0.9
