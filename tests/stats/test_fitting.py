"""Behavior common to the SWDM and stable fits: scaling, ties, missing values and invalid input."""

import numpy as np
import pytest
import pywt
import skimage.data
from numpy.testing import assert_allclose

from sktexture.stats import fit_stable, fit_swdm

for_each_fit = pytest.mark.parametrize("fit", [fit_swdm, fit_stable])


@for_each_fit
@pytest.mark.parametrize("n", [200, 20_000])
@pytest.mark.parametrize(("gain", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9), (1e-60, 0)])
def test_fits_are_equivariant_to_scaling_and_shifts(rng, fit, n, gain, shift):
    x = rng.standard_t(3, n)
    *shapes, scale, loc = fit(x * gain + shift)
    assert_allclose([*shapes, scale / gain, (loc - shift) / gain], fit(x), atol=1e-3)


@for_each_fit
def test_rounded_zeros_do_not_collapse_the_fit(fit):
    band = pywt.dwt2(skimage.data.brick().astype(float), "haar")[1][2].ravel()
    assert np.mean(abs(band) < 1e-9) > 0.28
    result = fit(band)
    assert 0.65 < result[0] < (0.9 if fit is fit_swdm else 1.6)
    assert 0.4 < result.scale < 1


@for_each_fit
@pytest.mark.parametrize("n", [625, 20_000])
@pytest.mark.parametrize("tie_fraction", [0.1, 0.64])
def test_a_point_mass_among_continuous_values_does_not_collapse_the_fit(rng, fit, n, tie_fraction):
    x = np.where(rng.random(n) < tie_fraction, 0, rng.laplace(size=n))
    result = fit(x)
    assert result[0] > 0.6
    assert 0.3 < result.scale / np.abs(x).mean() < 2


@for_each_fit
def test_missing_values_are_ignored(rng, fit):
    x = rng.laplace(size=900)
    with_non_finite = np.r_[np.nan, x, np.inf, -np.inf]
    masked = np.ma.masked_equal(np.r_[x, 1e9], 1e9)
    assert_allclose(fit(with_non_finite), fit(x), atol=0.01)
    assert_allclose(fit(masked), fit(x), atol=0.01)


@for_each_fit
def test_constant_and_empty_samples(fit):
    result = fit([[7.0] * 5, [np.nan] * 5])
    assert (result[0][0], result.scale[0], result.loc[0]) == (2, 0, 7)
    assert np.isnan(np.array(result)[:, 1]).all()


@for_each_fit
def test_batches_equal_single_fits(rng, fit):
    x = rng.laplace(size=(5, 300, 9))
    result = np.array(fit(x, axis=1))
    assert result.shape[1:] == (5, 9)
    assert_allclose(result[:, 4, 7], fit(x[4, :, 7]))


@for_each_fit
def test_samples_with_few_distinct_values_give_finite_fits(rng, fit):
    for _ in range(300):
        levels = rng.standard_cauchy(rng.integers(1, 6)) * 10.0 ** rng.integers(-5, 5)
        x = rng.choice(
            levels, rng.choice([2, 3, 30, 2000]), p=rng.dirichlet(np.full(len(levels), 0.3))
        )
        result = fit(x)
        assert np.isfinite(result).all()
        assert (result.scale > 0) == (np.ptp(x) > 0)


@for_each_fit
@pytest.mark.parametrize("x", [[], 3.0, [1.0], [1j, 2j], ["a", "b"]])
def test_invalid_samples_raise(fit, x):
    with pytest.raises(ValueError, match="Got x of shape"):
        fit(x)
