import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from sktexture.stats import _stable_table, fit_stable, stable_cdf, stable_pdf
from sktexture.stats._stable_integral import integrate_stable


@pytest.fixture
def scipy_stable(monkeypatch):
    monkeypatch.setattr(stats.levy_stable, "parameterization", "S0")
    return stats.levy_stable


@pytest.mark.parametrize(
    ("alpha", "beta"),
    [(0.3, 0.2), (0.5, -0.6), (0.8, 0.95), (1, 0.5), (1.3, -0.5), (1.7, 1), (1.999, 0)],
)
def test_density_and_distribution_equal_scipy(scipy_stable, alpha, beta):
    x = np.array([-4, -1.1, 0.3, 1.7, 4, 12])
    expected = (
        scipy_stable.pdf(x, alpha, beta, loc=1, scale=2),
        scipy_stable.cdf(x, alpha, beta, loc=1, scale=2),
    )
    assert_allclose(stable_pdf(x, alpha, beta, 2, 1), expected[0], rtol=1e-3)
    assert_allclose(stable_cdf(x, alpha, beta, 2, 1), expected[1], rtol=1e-3)


@pytest.mark.parametrize(
    ("alpha", "beta", "distribution"),
    [(2, 0.3, stats.norm(0, 2**0.5)), (1, 0, stats.cauchy), (0.5, 1, stats.levy(-1))],
)
def test_closed_forms(alpha, beta, distribution):
    x = np.array([-np.inf, -1e9, -30, -0.99, -0.5, 0, 2, 1e4, 1e20, np.inf, np.nan])
    assert_allclose(stable_pdf(x, alpha, beta), distribution.pdf(x), rtol=1e-3)
    assert_allclose(stable_cdf(x, alpha, beta), distribution.cdf(x), rtol=1e-3)


@pytest.mark.parametrize("alpha", [0.3, 0.6, 1, 1.5, 1.99])
def test_far_tails_are_power_laws(alpha):
    x, beta = np.array([1e16, 1e40]), 0.4
    weight = special.gamma(alpha) * np.sin(np.pi * alpha / 2) / np.pi
    assert_allclose(
        stable_pdf(x, alpha, beta), alpha * weight * (1 + beta) * x ** -(alpha + 1), rtol=1e-3
    )
    assert_allclose(stable_cdf(-x, alpha, beta), weight * (1 - beta) * x**-alpha, rtol=1e-3)


def test_stored_table_equals_the_integrals(rng):
    alphas, betas, _ = _stable_table.get_axes()
    for i, j in [
        (0, 0),
        (-1, -1),
        *zip(rng.integers(len(alphas), size=8), range(0, 28, 3), strict=False),
    ]:
        assert_allclose(
            _stable_table.load_table()[:, i, j],
            _stable_table.integrate_row(alphas[i], betas[j]),
            atol=2e-5,
        )


def test_interpolation_equals_integration_for_random_parameters(rng):
    for _ in range(150):
        alpha, beta = rng.uniform(0.4, 1.998), np.tanh(rng.uniform(-2.9, 2.9))
        x, exact = np.sinh(rng.normal(scale=1.5, size=40)), np.empty((3, 40))
        integrate_stable(x, alpha, beta, exact)
        assert_allclose(
            [stable_pdf(x, alpha, beta), stable_cdf(x, alpha, beta)], exact[:2], rtol=1e-3
        )


def test_parameters_broadcast():
    actual = stable_pdf([[0.5], [2.0]], [1, 2, 1], 0, scale=[1, 1, 3])
    distributions = stats.cauchy(), stats.norm(0, 2**0.5), stats.cauchy(0, 3)
    assert_allclose(
        actual.T, [distribution.pdf([0.5, 2]) for distribution in distributions], rtol=1e-3
    )


@pytest.mark.parametrize("arguments", [(2.1, 0), (1, 1.5), (np.nan, 0), (1, 0, 0)])
def test_invalid_parameters_raise(arguments):
    with pytest.raises(ValueError, match="Got"):
        stable_pdf(0, *arguments)


@pytest.mark.parametrize(("alpha", "beta"), [(0.6, 0.3), (0.999, -0.5), (1.001, -0.5), (1.6, 0.2)])
def test_no_general_optimiser_finds_a_higher_likelihood(scipy_stable, alpha, beta):
    x = scipy_stable.rvs(alpha, beta, size=625, random_state=0)

    def compute_cost(parameters):
        return -np.log(stable_pdf(x, *parameters)).sum()

    bounds = [(0.5, 1.95), (-0.85, 0.85), (0.1, 10), (-5, 5)]
    best = optimize.minimize(compute_cost, [alpha, beta, 1, 0], method="Nelder-Mead", bounds=bounds)
    assert compute_cost(fit_stable(x)) < best.fun + 0.03


@pytest.mark.parametrize(("alpha", "beta"), [(0.45, 0), (0.5, 1), (0.8, -1), (1.3, 0.5), (1.5, 1)])
def test_every_fit_of_a_batch_is_near_the_true_parameters(scipy_stable, alpha, beta):
    fit = fit_stable(
        scipy_stable.rvs(alpha, beta, loc=5, scale=2, size=(625, 100), random_state=0), axis=0
    )
    assert_allclose(fit.alpha, alpha, rtol=0.18)
    assert_allclose(fit.beta, beta, atol=0.3)
    assert_allclose(np.log(fit.scale / 2), 0, atol=0.45)
    assert_allclose(fit.loc, 5, atol=0.6)


def test_large_samples_converge(scipy_stable, rng):
    x = scipy_stable.rvs(0.9, 0.4, size=300_000, random_state=0)
    assert_allclose(fit_stable(x), [0.9, 0.4, 1, 0], atol=0.015)
    assert_allclose(fit_stable(rng.normal(size=300_000)), [2, 0, 0.5**0.5, 0], atol=0.005)


def test_adaptive_interpolation_outside_the_table_equals_integration(rng):
    for _ in range(30):
        alpha, beta = rng.uniform(0.15, 1.999), rng.choice([-1, 1, 0.998])
        x, exact = rng.standard_cauchy(600) * 10 ** rng.uniform(-1, 1), np.empty((3, 600))
        integrate_stable(x, alpha, beta, exact)
        assert_allclose(
            [stable_pdf(x, alpha, beta), stable_cdf(x, alpha, beta)],
            exact[:2],
            rtol=3e-4,
            atol=1e-300,
        )


def test_beta_reaches_one_only_if_every_value_has_positive_density(scipy_stable):
    x = scipy_stable.rvs(0.7, 1, size=20_000, random_state=0)
    assert (fit_stable(x).beta, fit_stable(-x).beta) == (1, -1)
    assert stable_pdf(x.min(), *fit_stable(x)) > 0
    assert 0.99 < fit_stable(np.r_[x, -50]).beta < 1
