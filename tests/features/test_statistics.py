"""Each statistic against an independent answer, whole and windowed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sktexture import (
    AlphaStableFeatures,
    Band,
    BandFeatures,
    BaseBank,
    ContourletBank,
    DistributionFeatures,
    FractalFeatures,
    OGDFBank,
    SlidingWindowFeatures,
    SWDMFeatures,
    labeled_pixels,
)
from sktexture.datasets import make_textures
from sktexture.stats import fit_stable, fit_swdm


def compute_scipy_features(name, x):
    if name == "gaussian":
        return x.mean(), np.log(x.std())
    if name == "rayleigh":
        return (np.log(stats.rayleigh.fit(abs(x), floc=0)[1]),)
    distribution = {
        "lognormal": stats.lognorm,
        "inverse_gaussian": stats.invgauss,
        "weibull": stats.weibull_min,
    }[name]
    shape, _, scale = distribution.fit(abs(x), floc=0)
    if name == "inverse_gaussian":
        return -np.log(shape), np.log(shape * scale)
    return shape if name == "lognormal" else np.log(shape), np.log(scale)


def compute_swdm_features(x):
    shape, scale, loc = fit_swdm(x)
    return shape, np.log(scale), loc


def compute_stable_features(x):
    alpha, beta, scale, loc = fit_stable(x)
    return alpha, beta * (2 - alpha), np.log(scale), loc


DISTRIBUTION_NAMES = ["gaussian", "rayleigh", "lognormal", "inverse_gaussian", "weibull"]


@pytest.mark.parametrize("name", DISTRIBUTION_NAMES)
def test_classical_distributions_equal_scipy(rng, name):
    image = 3 * rng.standard_t(5, (60, 70))
    actual = DistributionFeatures(name).fit_transform([image])[0]
    assert_allclose(actual, compute_scipy_features(name, image.ravel()), atol=1e-3)


@pytest.mark.parametrize(
    ("features", "reference", "tolerance"),
    [
        *(
            (
                DistributionFeatures(n),
                lambda x, n=n: compute_scipy_features(n, x),
                0.03 if n == "weibull" else 1e-4,
            )
            for n in DISTRIBUTION_NAMES
        ),
        (SWDMFeatures(), compute_swdm_features, 0.06),
        (AlphaStableFeatures(), compute_stable_features, 0.1),
    ],
    ids=lambda value: repr(value) if hasattr(value, "fit") else "",
)
def test_windows_equal_a_loop_over_windows(rng, features, reference, tolerance):
    image = rng.standard_t(3, (50, 90))
    image[:, 45:] = 0.01 * image[:, 45:] + 5  # Too smooth for bins that suit the left half.
    image[rng.random(image.shape) < 0.05] = np.nan
    (maps,) = (
        SlidingWindowFeatures(features, window=21, stride=1).fit([image]).feature_maps([image])
    )
    for row in (0, 7, 25, 49):
        for column in (0, 20, 33, 56, 63, 89):
            window = image[max(row - 10, 0) : row + 11, max(column - 10, 0) : column + 11]
            expected = reference(window[~np.isnan(window)])
            assert_allclose(maps[row, column], expected, atol=tolerance, rtol=tolerance / 4)


def test_windows_on_subsampled_bands_hold_the_coefficients_of_their_pixels(rng):
    image = rng.normal(size=(70, 90))
    subbands = ContourletBank(levels=(3,), subsampled=True).fit_transform([image])
    local = SlidingWindowFeatures(DistributionFeatures(), window=15, stride=1).fit(subbands)
    means = local.feature_maps(subbands)[0][30, 41, ::2]
    inside = np.zeros(image.shape, bool)
    inside[23:38, 34:49] = True
    bands = zip(subbands.bands, subbands[0].values(), strict=True)
    assert_allclose(
        means, [values[inside[band.lattice]].mean() for band, values in bands], atol=1e-5
    )


def test_a_stride_interpolates_exact_nodes(rng):
    image, features = rng.normal(size=(41, 50)), DistributionFeatures()
    exact, coarse = (
        SlidingWindowFeatures(features, window=(9, 15), stride=stride)
        .fit([image])
        .feature_maps([image])[0]
        for stride in (1, 4)
    )
    assert_allclose(coarse[::4, ::4], exact[::4, ::4], atol=1e-5)
    assert_allclose(coarse[8, 5], 0.75 * exact[8, 4] + 0.25 * exact[8, 8], atol=1e-5)


@pytest.mark.parametrize(
    "features", [DistributionFeatures(), SWDMFeatures(), FractalFeatures()], ids=repr
)
def test_tiles_and_chosen_pixels_give_the_untiled_features(rng, features):
    image, bank = (
        rng.laplace(size=(90, 700)),
        OGDFBank(scales=(2,), n_orientations=1, subsampled=True),
    )
    local = SlidingWindowFeatures(features, window=13).fit(bank.fit_transform([image]))
    (untiled,) = local.feature_maps([image])
    local.tile_size_ = 128
    assert_allclose(local.feature_maps([image])[0], untiled, atol=0.02)
    pixels = labeled_pixels([image], [np.zeros(image.shape, int)], max_samples=200)[0][::-1]
    _, rows, columns = pixels.coordinates.T
    assert_allclose(local.transform(bank.transform(pixels)), untiled[rows, columns], atol=0.02)


def sample_brownian_surfaces(hurst, rng, side=48):
    points = np.indices((side, side)).reshape(2, -1).T[1:]
    norms = np.hypot(*points.T) ** (2 * hurst)
    distances = np.hypot(*(points[:, None] - points).T) ** (2 * hurst)
    draws = np.linalg.cholesky((norms[:, None] + norms - distances) / 2) @ rng.normal(
        size=(len(points), 20)
    )
    return np.vstack([np.zeros(20), draws]).T.reshape(20, side, side)


@pytest.mark.parametrize("hurst", [0.2, 0.5, 0.8])
def test_fractal_dimension_of_known_surfaces(rng, hurst):
    surfaces = sample_brownian_surfaces(hurst, rng)
    assert_allclose(FractalFeatures().fit_transform(surfaces).mean(), 3 - hurst, atol=0.03)
    assert_allclose(
        SlidingWindowFeatures(FractalFeatures()).fit_transform(surfaces).mean(),
        3 - hurst,
        atol=0.05,
    )


def test_rotation_invariant_features_ignore_a_quarter_turn():
    bank = OGDFBank(scales=(1, 2))
    rows, columns = np.indices((96, 96))
    image = make_textures(size=96, random_state=0)[0][0] + np.cos(2 * rows + columns)
    subbands = bank.fit_transform([image, np.rot90(image)])
    plain, invariant = (
        SWDMFeatures(rotation_invariant=r).fit_transform(subbands) for r in (False, True)
    )
    assert abs(plain[0] - plain[1]).max() > 0.5
    assert_allclose(invariant[0], invariant[1], atol=0.02)


class StepBank(BaseBank):
    def describe_bands(self):
        return [Band("step", angle=0)]

    def support_radius(self):
        return 1

    def filter(self, image):
        yield np.diff(image, axis=1, append=0)


class Peak(BandFeatures):
    def parameter_names(self, band):
        return ["peak"]

    def measure(self, values, windows, band):
        return [windows.apply(np.nanmax, values)]


def test_a_users_bank_and_statistic_work_with_the_rest(rng):
    image = rng.normal(size=(20, 20))
    subbands, steps = StepBank().fit_transform([image]), np.diff(image, axis=1, append=0)
    assert Peak().fit(subbands).get_feature_names_out().tolist() == ["ch0_step_0deg_peak"]
    assert_allclose(Peak().fit_transform(subbands), [[steps.max()]])
    (maps,) = SlidingWindowFeatures(Peak(), window=5).fit(subbands).feature_maps([image])
    assert_allclose(maps[10, 7], steps[8:13, 5:10].max())
