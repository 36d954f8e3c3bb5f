import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import fftconvolve
from skimage.filters import gabor_kernel

from sktexture import GaborBank
from sktexture.filters import _gabor


@pytest.mark.parametrize(("n_orientations", "bandwidth"), [(6, 1), (5, 2), (1, 0.7)])
def test_equals_scikit_image_without_the_dc_response(rng, n_orientations, bandwidth):
    image = rng.normal(50, 1, (40, 33))
    bank = GaborBank(frequencies=(0.3, 0.11), n_orientations=n_orientations, bandwidth=bandwidth)
    bands = bank.fit_transform([image])[0].values()
    for band, actual in zip(bank.bands_, bands, strict=True):
        kernel = gabor_kernel(1 / band.scale, np.radians(band.angle), bandwidth, n_stds=8)
        kernel -= abs(kernel) * kernel.sum() / abs(kernel).sum()
        padded = np.pad(image, [(side // 2,) * 2 for side in kernel.shape], "symmetric")
        expected = abs(fftconvolve(padded, kernel, "valid"))
        assert_allclose(actual, expected, atol=1e-3 * expected.max())


@pytest.mark.parametrize("angle", [0, 30, 90, 120])
def test_a_grating_excites_the_band_of_its_wavelength_and_angle(angle):
    rows, columns = np.indices((96, 96))
    radians = np.radians(angle)
    grating = np.cos(2 * np.pi / 10 * (columns * np.cos(radians) + rows * np.sin(radians)))
    centres = {name: band[48, 48] for name, band in GaborBank().fit_transform([grating])[0].items()}
    assert len(centres) == 24
    assert max(centres, key=centres.get) == f"ch0_gabor_scale10_{angle}deg"
    assert max(centres.values()) == pytest.approx(0.5, abs=1e-3)


def test_a_bright_flat_area_gives_no_response():
    image = np.zeros((60, 60))
    image[:, 40:] = 1000
    bands = GaborBank(frequencies=(0.25,), bandwidth=3).fit_transform([image])[0]
    assert max(band[:, 50:].max() for band in bands.values()) < 1e-3


def test_bands_do_not_depend_on_the_buffer_limit(rng, monkeypatch):
    subbands = GaborBank(n_octaves=1).fit_transform([rng.random((20, 20))])
    expected = list(subbands[0].values())
    monkeypatch.setattr(_gabor, "_MAX_PENDING_VALUES", 0)
    assert_allclose(list(subbands[0].values()), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"frequencies": (0.6,)}, "frequencies=0.6"),
        ({"n_octaves": 0}, "n_octaves=0"),
        ({"bandwidth": 0}, "bandwidth=0"),
        ({"frequencies": (0.002,)}, "limit is 1024"),
    ],
)
def test_bad_parameters_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        GaborBank(**settings).fit([np.zeros((8, 8))])
