import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sktexture.filters import _nonsubsampled, contourlet, inverse_contourlet
from sktexture.filters._directional import get_wedge_lattices


@pytest.fixture(scope="module")
def reference(shared_data):
    return np.load(shared_data / "contourlet_reference.npz")


def assert_matches_reference(coefficients, reference, prefix):
    assert_allclose(coefficients.lowpass, reference[f"{prefix}_low"], atol=1e-11)
    for s, scale in enumerate(coefficients.details):
        assert len(scale) == sum(key.startswith(f"{prefix}_s{s}_") for key in reference)
        for d, band in enumerate(scale):
            assert_allclose(band, reference[f"{prefix}_s{s}_d{d:02}"], atol=1e-11)


@pytest.mark.parametrize("levels", ["0", "2", "3", "5", "23"])
@pytest.mark.parametrize("image", ["rand64", "rand128x96", "impulse64"])
def test_subsampled_equals_the_original_toolbox(reference, image, levels):
    coefficients = contourlet(reference[image], [int(depth) for depth in levels])
    assert_matches_reference(coefficients, reference, f"ct_{image}_n{levels}")


def test_nonsubsampled_equals_the_original_toolbox(reference):
    coefficients = contourlet(reference["rand40x48"], (2, 3), subsampled=False)
    assert_matches_reference(coefficients, reference, "ns_rand40x48_pkva_n23")


def test_inverse_is_the_dual_frame(reference):
    coefficients = contourlet(reference["rand64"], (2, 3))
    coefficients.details = [
        [band * (abs(band) > 1) for band in scale] for scale in coefficients.details
    ]
    assert_allclose(
        inverse_contourlet(coefficients), reference["ctrec_rand64_n23_thr1"], atol=1e-11
    )


@pytest.mark.parametrize("subsampled", [True, False])
@pytest.mark.parametrize("levels", [(5,), (1,), (0, 2), (2, 0, 4)])
@pytest.mark.parametrize("shape", [(29, 29), (201, 203), (3, 50)])
def test_any_size_is_reconstructed(rng, shape, levels, subsampled):
    image = rng.normal(size=shape)
    assert_allclose(inverse_contourlet(contourlet(image, levels, subsampled)), image, atol=1e-10)


def test_the_nonsubsampled_transform_needs_little_more_memory_than_its_bands(rng, monkeypatch):
    monkeypatch.setattr(_nonsubsampled, "_MAX_CACHED_VALUES", 0)  # As for a large image.
    image = rng.random((256, 256), np.float32)
    contourlet(image, (5,), subsampled=False)
    tracemalloc.start()
    contourlet(image, (5,), subsampled=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (33 + 4) * image.nbytes


def test_lattices_equal_the_centers_of_the_impulse_responses():
    first_half = [(7, 7), (3, 3), (5, 3), (1, 1), (6, 0), (2, 0), (4, -2), (0, 0)]
    second_half = [(column, row + 1) for row, column in reversed(first_half)]
    assert [origin for _, origin in get_wedge_lattices(4)] == first_half + second_half
    assert [step for step, _ in get_wedge_lattices(4)] == [(8, 2)] * 8 + [(2, 8)] * 8


@pytest.mark.parametrize("levels", [5, (), (20,), (-1,), (2.5,)])
def test_invalid_levels_raise(levels):
    with pytest.raises(ValueError, match="Got levels="):
        contourlet(np.ones((8, 8)), levels)


def test_color_image_raises():
    with pytest.raises(ValueError, match=r"shape \(8, 8, 3\)"):
        contourlet(np.ones((8, 8, 3)), (2,))
