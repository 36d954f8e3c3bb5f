import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sktexture import WaveletBank
from sktexture.stats import compare_distributions, ks_distance


@pytest.mark.parametrize("n", [5, 900, 50_000])
@pytest.mark.parametrize("decimals", [0, 9])
def test_distance_equals_scipy(rng, n, decimals):
    x = rng.normal(size=n).round(decimals)
    assert ks_distance(x, stats.norm.cdf) == pytest.approx(
        stats.kstest(x, "norm").statistic, abs=1e-12
    )


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("rayleigh", stats.rayleigh),
        ("lognormal", stats.lognorm),
        ("inverse_gaussian", stats.invgauss),
        ("weibull", stats.weibull_min),
    ],
)
def test_one_sided_distributions_are_fitted_to_magnitudes(rng, name, family):
    x = rng.laplace(size=3000)
    expected = stats.kstest(abs(x), family(*family.fit(abs(x), floc=0)).cdf).statistic
    assert ks_distance(x, name) == pytest.approx(expected, abs=1e-3)


def test_the_generating_distribution_has_the_smallest_distance(rng):
    images = [rng.laplace(size=(99, 99)), rng.standard_cauchy((99, 99)), np.ones((9, 9))]
    table = pd.DataFrame(compare_distributions(images, laws=["gaussian", "swdm", "stable"]))
    distances = table.pivot(index="image", columns="law", values="distance")
    assert distances[:2].idxmin(axis=1).tolist() == ["swdm", "stable"]
    assert distances.loc[2].isna().all()


def test_the_table_has_a_row_for_each_image_band_and_distribution(rng):
    images, bank = rng.normal(size=(2, 40, 40, 2)), WaveletBank(n_levels=1)
    table = pd.DataFrame(compare_distributions(images, bank)).set_index(["image", "band", "law"])
    assert len(table) == 2 * 8 * 7
    band = bank.fit_transform(images)[1]["ch1_diagonal_scale1"].ravel()
    expected = stats.kstest(band, stats.norm(band.mean(), band.std()).cdf).statistic
    assert table.distance[1, "ch1_diagonal_scale1", "gaussian"] == pytest.approx(expected, abs=1e-6)


def test_without_a_bank_each_channel_is_a_band_and_masked_pixels_are_ignored(rng):
    image = np.ma.masked_greater(rng.normal(size=(20, 20, 2)), 1)
    table = compare_distributions([image], laws="gaussian")
    assert table["band"].tolist() == ["ch0_pixels", "ch1_pixels"]
    sample = image[..., 1].compressed()
    expected = stats.kstest(sample, stats.norm(sample.mean(), sample.std()).cdf).statistic
    assert table["distance"][1] == pytest.approx(expected)


def test_subbands_give_the_same_table_and_the_bank_is_not_fitted(rng):
    images, bank = rng.normal(size=(2, 16, 16)), WaveletBank(n_levels=1)
    expected = compare_distributions(images, bank, laws="gaussian")
    assert not hasattr(bank, "bands_")
    actual = compare_distributions(bank.fit_transform(images), laws="gaussian")
    np.testing.assert_equal(actual, expected)
