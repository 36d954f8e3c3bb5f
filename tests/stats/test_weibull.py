import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from sktexture.stats import fit_swdm, swdm_divergence
from sktexture.stats._weibull import swdm_cdf, swdm_pdf


def make_gennorm(shape, scale, loc=0):
    return stats.gennorm(shape, loc, scale * shape ** (1 / shape))


@pytest.mark.parametrize("shape", [0.5, 0.8, 1, 2, 4, 8])
def test_fit_equals_scipy(shape):
    x = make_gennorm(shape, 3, 1).rvs(20_000, random_state=0)
    expected_shape, _, expected_scale = stats.gennorm.fit(x, floc=x.mean())
    fit = fit_swdm(x)
    assert_allclose(fit.shape, expected_shape, rtol=0.005)
    assert_allclose(fit.scale * fit.shape ** (1 / fit.shape), expected_scale, rtol=0.005)
    assert_allclose(fit.loc, x.mean())


def test_small_sample_solves_the_likelihood_equation():
    x = [-4, -1.5, -0.6, -0.2, 0.1, 0.3, 0.5, 1, 2, 6]
    assert_allclose(fit_swdm(x), [0.6331360040, 1.2784899087, 0.36], rtol=1e-5)


def test_shape_is_bounded_where_the_likelihood_has_no_maximum():
    assert fit_swdm(np.linspace(-1, 1, 20)).shape == 20


def test_density_and_distribution_equal_scipy():
    x = np.linspace(-9, 9, 7)
    assert_allclose(swdm_pdf(x, 0.7, 2, 1), make_gennorm(0.7, 2, 1).pdf(x))
    assert_allclose(swdm_cdf(x, 0.7, 2, 1), make_gennorm(0.7, 2, 1).cdf(x))


def test_divergence_equals_the_integral(rng):
    shapes, scales = rng.uniform(0.6, 3, (2, 3)), rng.uniform(0.5, 2, (2, 3))
    expected = 0
    for band in range(3):
        p, q = (make_gennorm(shapes[k, band], scales[k, band]) for k in range(2))
        half = integrate.quad(
            lambda x, p=p, q=q: (p.pdf(x) - q.pdf(x)) * (p.logpdf(x) - q.logpdf(x)), 0, np.inf
        )
        expected += 2 * half[0]
    first, second = np.stack([shapes, np.log(scales)], axis=-1).reshape(2, -1)
    assert_allclose(swdm_divergence(first, second), expected, rtol=1e-6)
    assert swdm_divergence(first, first) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("row", [[1, 0, 5], [-0.5, 0]])
def test_divergence_rejects_invalid_rows(row):
    with pytest.raises(ValueError, match="unscaled output"):
        swdm_divergence(row, row)
