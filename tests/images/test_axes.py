"""The axes and values that xarrays and Pillow images declare, and ambiguous plain arrays."""

import numpy as np
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from sktexture import DistributionFeatures


def compute_means(images, features=None):
    features = features or DistributionFeatures().fit(images)
    return features.transform(images)[:, ::2]


@pytest.fixture
def cube(rng):
    return rng.normal(size=(20, 24, 12)) + np.arange(12)


@pytest.mark.parametrize(
    "names", [("y", "x", "band"), ("lat", "lon", "wavelength"), ("a", "b", "c")]
)
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (0, 2, 1)])
def test_dimension_names_identify_the_channel_axis(cube, names, order):
    array = xarray.DataArray(cube, dims=names).transpose(*(names[axis] for axis in order))
    assert_allclose(compute_means([array]), [cube.mean(axis=(0, 1))])
    with pytest.raises(ValueError, match=r"single image.*\[X\]"):
        compute_means(array)


def test_slices_are_a_batch_and_never_channels(cube):
    stack = xarray.DataArray(cube, dims=("y", "x", "z"))
    assert_allclose(compute_means(stack)[:, 0], cube.mean(axis=(0, 1)))
    with pytest.raises(ValueError, match="stack of images"):
        compute_means([stack])


def test_bands_are_matched_by_name(cube):
    array = xarray.DataArray(
        cube[..., :3], dims=("y", "x", "band"), coords={"band": ["B2", "B3", "B8"]}
    )
    features, expected = DistributionFeatures().fit([array]), cube[..., :3].mean(axis=(0, 1))
    shuffled = array.sel(band=["B8", "B2", "B3"])
    assert_allclose(compute_means([shuffled], features), [expected])
    assert_allclose(compute_means([array, shuffled]), [expected] * 2)
    with pytest.raises(ValueError, match=r"bands \['B2', 'B3', 'B4'\]"):
        features.transform([array.assign_coords(band=["B2", "B3", "B4"])])


def test_fill_values_and_scales_of_an_xarray_apply(rng):
    values = rng.integers(1, 100, (16, 16))
    values[:5] = -9999
    attrs = {"_FillValue": -9999, "scale_factor": 0.5, "add_offset": 3}
    array = xarray.DataArray(values, dims=("y", "x"), attrs=attrs)
    assert_allclose(compute_means([array]), [[values[5:].mean() / 2 + 3]])


@pytest.mark.parametrize("shape", [(40, 40, 9), (61, 34, 10), (32, 32, 200)])
def test_an_ambiguous_3d_batch_is_refused(shape):
    with pytest.raises(ValueError, match=r"pass \[X\].*pass list\(X\)"):
        compute_means(np.ones(shape))


@pytest.mark.parametrize("shape", [(12, 64, 64), (9, 40, 60), (100, 32, 32)])
def test_a_plain_channels_first_array_is_refused(shape):
    with pytest.raises(ValueError, match="channels last, and volumes"):
        compute_means([np.ones(shape)])
    assert compute_means(np.ones(shape)).shape == (shape[0], 1)


@pytest.mark.parametrize("mode", ["P", "CMYK", "YCbCr", "HSV", "RGBA", "RGBX"])
def test_a_pillow_image_is_converted_to_rgb(rng, mode):
    colours = np.uint8([[255, 0, 0], [0, 102, 51], [51, 51, 204]])[rng.integers(0, 3, (16, 16))]
    image = Image.fromarray(colours).convert(mode)
    assert_allclose(compute_means([image]), [colours.mean(axis=(0, 1))], atol=2)


def test_transparent_pixels_of_a_pillow_image_have_no_data(rng):
    pixels = rng.integers(1, 256, (16, 16, 2), np.uint8)
    pixels[:6] = 0
    assert_array_equal(compute_means([Image.fromarray(pixels)]), compute_means([pixels[6:, :, 0]]))


def test_a_pillow_stack_is_refused(rng, tmp_path):
    first, *others = map(Image.fromarray, rng.integers(0, 256, (3, 16, 16), np.uint8))
    first.save(tmp_path / "stack.tif", save_all=True, append_images=others)
    with Image.open(tmp_path / "stack.tif") as image, pytest.raises(ValueError, match="3 frames"):
        compute_means([image])
