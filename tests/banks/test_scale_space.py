import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from sktexture import PixelFeatures, ScaleSpaceBank
from sktexture.filters import smooth_within_edges


@pytest.fixture
def image(rng):
    return 100 + 100 * ndimage.gaussian_filter(rng.normal(size=(97, 97, 3)), (1, 1, 0))


def test_bands_are_the_derivatives_of_scipy(image):
    bank = ScaleSpaceBank().fit([image[..., 0]])
    bands, grey = bank.transform([image[..., 0]])[0], image[..., 0] * bank.channels_.gains[0]
    assert_allclose(bands["level_scale1"], ndimage.gaussian_filter(grey, 1), atol=1e-3)
    slope = 2 * ndimage.gaussian_gradient_magnitude(grey, 2)[::2, ::2]
    assert_allclose(bands["root_slope_scale2"][4:-4, 4:-4] ** 2, slope[4:-4, 4:-4], atol=0.025)
    local = np.log(ndimage.gaussian_filter(ndimage.gaussian_gradient_magnitude(grey, 1), 3))
    assert_allclose(bands["log_slope_octave1_scale3"][2:-2, 2:-2], local[8:-8:4, 8:-8:4], atol=0.05)


def test_only_direction_bands_change_under_transposition(image):
    subbands = ScaleSpaceBank().fit_transform([image, image.swapaxes(0, 1)])
    original, transposed = subbands
    is_equal = {name: np.allclose(x, transposed[name].T, atol=2e-3) for name, x in original.items()}
    assert all(is_equal[band.name] for band in subbands.bands if band.category != "direction")
    assert not is_equal["edge_0deg_octave1_scale3"]


def test_bands_respond_to_exposure_as_declared(image):
    subbands = ScaleSpaceBank().fit([image]).transform([image, 1.5 * image])
    gains = {"linear": 1.5, "sqrt": 1.5**0.5}
    for band, before, after in zip(subbands.bands, *(x.values() for x in subbands), strict=True):
        expected = before * gains.get(band.exposure, 1) + np.log(1.5) * (band.exposure == "log")
        # The noise floor does not scale with the exposure.
        assert abs(after - expected).mean() < (1e-3 if band.exposure in gains else 0.06), band.name


def test_pixel_features_interpolate_the_bands(image):
    subbands = ScaleSpaceBank().fit_transform([image])
    (maps,) = PixelFeatures().fit(subbands).feature_maps(subbands)
    for index, (band, values) in enumerate(zip(subbands.bands, subbands[0].values(), strict=True)):
        expected = ndimage.map_coordinates(values, np.indices((97, 97)) / band.step[0], order=1)
        assert_allclose(maps[..., index], expected, atol=1e-4)


def test_smoothing_keeps_means_and_stops_at_an_edge(rng):
    plane = (rng.normal(size=(60, 80)) + 10 * (np.arange(80) >= 40)).astype(np.float32)
    across = np.zeros((60, 79))
    across[:, 39] = 50
    (smooth,) = smooth_within_edges(plane[None], np.zeros((59, 80)), across, 10)
    assert_allclose(smooth, np.broadcast_to(10 * (np.arange(80) >= 40), plane.shape), atol=0.6)
