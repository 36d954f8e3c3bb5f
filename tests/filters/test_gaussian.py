import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage, stats
from scipy.special import eval_hermitenorm

from sktexture.filters import gaussian_derivatives, make_gaussian_kernel
from sktexture.filters._gaussian import (
    STEERABLE,
    compute_anisotropic_responses,
    compute_steerable_responses,
)


def evaluate_derivative(t, sigma, n):
    gaussian = np.exp(-(t**2) / (2 * sigma**2)) / np.sqrt(2 * np.pi * sigma**2)
    return (-1 / sigma) ** n * eval_hermitenorm(n, t / sigma) * gaussian


def make_rotated_axes(radius, angle):
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    return x * cos + y * sin, y * cos - x * sin


@pytest.mark.parametrize(("radius", "shift"), [(None, 0), (5, 0.25)])
def test_gaussian_kernel_equals_the_normalized_density(radius, shift):
    expected = stats.norm(-shift, 1.5).pdf(np.arange(-(radius or 6), (radius or 6) + 1))
    assert_allclose(make_gaussian_kernel(1.5, radius, shift), expected / expected.sum())


def test_derivatives_equal_scipy(rng):
    image = rng.normal(size=(50, 70))
    actual = gaussian_derivatives(image, 2.0, order=5)
    assert len(actual) == 21
    for order, response in actual.items():
        expected = ndimage.gaussian_filter(image, 2.0, order, truncate=8)
        assert_allclose(response, expected, atol=5e-3 * expected.std())


@pytest.mark.parametrize("name", STEERABLE)
def test_steering_equals_the_rotated_kernel(rng, name):
    image, sigma = rng.normal(size=(48, 48)), 2.0
    u, v = make_rotated_axes(14, 30)
    kernel = sum(
        c
        * (2**0.5 * sigma) ** (m - 1)
        * evaluate_derivative(u, sigma, i)
        * evaluate_derivative(v, sigma, m - i)
        for (m, i), c in STEERABLE[name].items()
    )
    assert_allclose(2 * np.pi * sigma**2 * np.linalg.norm(kernel), 1, atol=0.003)
    expected = np.sqrt(np.pi / 2) * ndimage.convolve(image, kernel)
    (actual,) = compute_steerable_responses(image, name, sigma, [30])
    assert_allclose(actual, expected, atol=5e-3 * expected.std())


@pytest.mark.parametrize(("name", "order", "gain"), [("long_edge", 1, 1), ("long_ridge", 2, -1.5)])
def test_anisotropic_filter_equals_direct_convolution(rng, name, order, gain):
    image = rng.normal(size=(45, 52))
    u, v = make_rotated_axes(18, 110)
    expected = gain * ndimage.convolve(
        image, evaluate_derivative(u, 1.5, order) * evaluate_derivative(v, 4.5, 0)
    )
    (actual,) = compute_anisotropic_responses(image, name, 1.5, [110], 3.0)
    assert_allclose(actual, expected, atol=1e-3 * expected.std())
