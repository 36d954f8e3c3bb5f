import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from sktexture.filters import (
    compute_block_extrema,
    compute_line_means,
    compute_power_spectrum,
    filter_by_spectra,
)


@pytest.mark.parametrize("shape", [(40, 53), (3, 5), (17, 16)])
def test_line_means_are_correlations_with_lines(rng, shape):
    plane = rng.normal(size=shape).astype(np.float32)
    y, x = np.mgrid[-8:9, -8:9]
    for angle, actual in zip(
        np.radians([0, 45, 90, 135]), compute_line_means(plane, 4, 4), strict=True
    ):
        rotated = (x + 1j * y) * np.exp(-1j * angle)
        line = np.exp(-(rotated.real**2) / 32 - rotated.imag**2 / 0.72)
        line *= line >= 0.15
        padded = np.pad(plane, 8, "symmetric")
        assert_allclose(actual, ndimage.correlate(padded, line / line.sum())[8:-8, 8:-8], atol=1e-5)


@pytest.mark.parametrize("step", [2, 4])
def test_block_extrema_equal_scipy_and_cover_the_last_pixel(rng, step):
    plane = rng.normal(size=(21, 33)).astype(np.float32)
    for sign, rank_filter in ((1, ndimage.maximum_filter), (-1, ndimage.minimum_filter)):
        assert_array_equal(
            compute_block_extrema(plane, step, sign), rank_filter(plane, step + 1)[::step, ::step]
        )
    corner = np.zeros((16, 16), np.float32)
    corner[-1, -1] = 1
    assert compute_block_extrema(corner, step)[-1, -1] == 1


def test_the_spectrum_of_a_known_process(rng):
    noise = rng.normal(size=(400, 401))
    power = compute_power_spectrum(noise[:, 1:] + 0.5 * noise[:, :-1], 16)
    assert_allclose(power.mean(axis=0), 1.25 + np.cos(np.pi * np.arange(17) / 16), atol=0.05)


def test_whitening_removes_a_grating_and_preserves_an_impulse(rng):
    y, x = np.indices((128, 128))
    plane = 10 * np.cos(0.9 * x + 0.4 * y) + 0.3 * rng.normal(size=x.shape)
    plane[70, 50] += 4
    (whitened,) = filter_by_spectra(plane, [compute_power_spectrum(plane, 16) ** -0.5])
    interior = abs(whitened[20:-20, 20:-20])
    assert np.unravel_index(interior.argmax(), interior.shape) == (50, 30)
    assert_allclose(filter_by_spectra(plane, [np.ones((32, 17))])[0], plane, atol=1e-9)
