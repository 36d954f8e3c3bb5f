import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from sktexture import InvariantBank, SWDMFeatures


def make_texture(shape=(65, 81)):
    return np.exp(3 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 1))


def compute_maps(image, **params):
    return InvariantBank(**params).fit_transform([image])[0]


def test_maps_equal_their_formulas_from_scipys_derivatives():
    image = make_texture()

    def differentiate(sigma, down, across):
        blurred = ndimage.gaussian_filter(image, sigma, (down, across), truncate=6)
        return sigma ** (down + across) * blurred

    slope, coarse = (differentiate(s, 0, 1) + 1j * differentiate(s, 1, 0) for s in (2, 4))
    blob = differentiate(2, 0, 2) + differentiate(2, 2, 0)
    saddle = differentiate(2, 0, 2) - differentiate(2, 2, 0) + 2j * differentiate(2, 1, 1)
    third = sum(w * differentiate(2, k, 3 - k) for k, w in enumerate([1, 3j, -3, -1j]))
    energy = abs(slope) ** 2 + (blob**2 + abs(saddle) ** 2) / 2 + (0.01 * image.std()) ** 2
    local_energy = ndimage.gaussian_filter(energy, 8)
    gain = ((energy + local_energy) / 2) ** -0.5
    actual = compute_maps(image, scales=2, subsampled=False)
    expected = {
        "contrast": np.log(local_energy) / 2,
        "slope": abs(slope) * gain,
        "blob": blob * gain,
        "saddle": abs(saddle) * gain,
        "triskele": 0.6 * abs(third) * gain,
        "grid": abs(ndimage.gaussian_filter(saddle**2, 8)) / local_energy,
    }
    for name, values in expected.items():
        assert_allclose(actual[f"ch0_{name}_scale2"], values, atol=5e-3, err_msg=name)
    has_direction = abs(coarse) > np.median(abs(coarse))
    along = (slope * np.conj(coarse) / abs(coarse)).real * gain
    assert_allclose(
        actual["ch0_slope_along_slope_scale2"][has_direction], along[has_direction], atol=0.01
    )


@pytest.mark.parametrize("transform", [np.rot90, np.transpose])
def test_maps_without_an_angle_are_equivariant_to_rotation_and_reflection(transform):
    original, transformed = (
        compute_maps(x, scales=(1, 2), subsampled=False)
        for x in (make_texture(), transform(make_texture()))
    )
    for name in original:
        if not name.endswith("deg"):
            assert_allclose(transformed[name], transform(original[name]), atol=2e-3, err_msg=name)


@pytest.mark.parametrize("angle", [0, 30, 45, 100])
def test_stripe_orientation_equals_the_wave_vector_of_a_grating(angle):
    rows, columns = np.indices((65, 65))
    t = np.radians(angle)
    actual = compute_maps(np.cos(0.6 * (columns * np.cos(t) + rows * np.sin(t))), scales=1)
    components = [
        actual[f"ch0_stripes_scale1{suffix}"][16, 16] for suffix in ("", "_0deg", "_45deg")
    ]
    assert_allclose(components, [1, np.cos(2 * t), np.sin(2 * t)], atol=0.01)


@pytest.mark.parametrize("gain", [1e-9, 1e9])
def test_only_contrast_maps_depend_on_the_gain(gain):
    original, scaled = compute_maps(make_texture()), compute_maps(gain * (make_texture() + 1e4))
    for name in original:
        shift = np.log(gain) if "contrast" in name else 0
        assert_allclose(scaled[name], original[name] + shift, atol=2e-3, err_msg=name)


def test_features_of_the_maps_do_not_depend_on_the_gain():
    bank = InvariantBank(scales=1, maps="shape")
    original, scaled = (
        SWDMFeatures().fit_transform(bank.fit_transform([gain * make_texture()]))
        for gain in (1, 1e9)
    )
    assert_allclose(scaled, original, atol=0.02)


def test_small_training_images_keep_more_pixels():
    assert {values.shape for values in compute_maps(make_texture((64, 64))).values()} == {(32, 32)}
    assert {values.shape for values in compute_maps(make_texture((20, 30))).values()} == {(20, 30)}
    assert {values.shape for values in compute_maps(make_texture()).values()} == {
        (33, 41),
        (17, 21),
        (9, 11),
    }


@pytest.mark.parametrize(
    "image", [make_texture((8, 9)), np.zeros((16, 16)), np.full((16, 16), 1e4)]
)
def test_tiny_and_flat_images_give_finite_maps(image):
    assert all(
        np.isfinite(values).all() for values in compute_maps(image, subsampled=True).values()
    )


@pytest.mark.parametrize("params", [{"maps": "edges"}, {"scales": 0.1}, {"subsampled": 2}])
def test_invalid_parameters_raise(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))}="):
        compute_maps(make_texture(), **params)


def test_bands_declare_their_category():
    bands = InvariantBank(scales=1).fit([make_texture()]).bands_
    categories = {band.name.replace("_scale1", ""): band.category for band in bands}
    names = "coarse_contrast", "salience", "stripes", "stripes_45deg"
    assert [categories[name] for name in names] == [
        "contrast",
        "pattern",
        "elongation",
        "direction",
    ]
