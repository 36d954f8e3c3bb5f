"""White-is-zero and lookup tables change neither intensities nor labels."""

import numpy as np
import pytest
import rasterio.shutil
import tifffile
from matplotlib import colormaps
from numpy.testing import assert_array_equal
from PIL import Image

from sktexture.io import GeoTIFF, ImageFile, read_image, read_labels, read_stack

VALUES = np.random.default_rng(0).integers(0, 256, (32, 40), np.uint8)
RAMP = np.arange(256, dtype=np.uint8)[:, None]
TABLES = {
    "green": RAMP * np.uint8([0, 1, 0]),
    "viridis": colormaps["viridis"](np.arange(256), bytes=True)[:, :3],
    "inverted": RAMP[::-1].repeat(3, axis=1),
    "random": np.random.default_rng(1).integers(0, 256, (256, 3), np.uint8),
}


def make_colormap(name):
    return TABLES[name].T.astype(np.uint16) << 8


def assert_stored_values(path, expected):
    for actual in (read_image(path), ImageFile(path)[:], read_stack(path)[0], read_labels(path)):
        assert_array_equal(actual, expected, strict=True)
    if path.suffix in (".tif", ".vrt"):
        assert_array_equal(GeoTIFF(path)[3:9, 5:], expected[3:9, 5:])
    assert ImageFile(path).read_legend()[1] is None


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("options", [{}, {"ome": True}, {"compression": "lzw"}], ids=str)
def test_white_is_zero(tmp_path, dtype, options):
    values = VALUES.astype(dtype)
    tifffile.imwrite(path := tmp_path / "a.tif", values, photometric="miniswhite", **options)
    assert_stored_values(path, values)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_vrt_of_a_white_is_zero_tiff(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", VALUES, photometric="miniswhite")
    rasterio.shutil.copy(tmp_path / "a.tif", tmp_path / "a.vrt", driver="VRT")
    assert_stored_values(tmp_path / "a.vrt", VALUES)


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_boolean_masks_keep_their_polarity(tmp_path, compression):
    masks = np.array([VALUES > 200, VALUES > 50])
    tifffile.imwrite(tmp_path / "mask.tif", masks[0], compression=compression)
    tifffile.imwrite(tmp_path / "stack.tif", masks, compression=compression)
    assert_stored_values(tmp_path / "mask.tif", masks[0] * np.uint8(255))
    assert_array_equal(read_stack(tmp_path / "stack.tif"), masks * 255)


@pytest.mark.parametrize("bit_depth", [2, 4])
def test_low_bit_depth_labels_are_not_scaled(tmp_path, bit_depth):
    tifffile.imwrite(tmp_path / "a.tif", VALUES % 3, bitspersample=bit_depth)
    assert_array_equal(read_labels(tmp_path / "a.tif"), VALUES % 3)
    assert_array_equal(GeoTIFF(tmp_path / "a.tif").with_indices()[:], VALUES % 3)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}], ids=str)
def test_any_table_of_a_microscopy_file(tmp_path, table, options):
    path, stack = tmp_path / "a.tif", np.array([VALUES, VALUES[::-1]])
    tifffile.imwrite(path, VALUES, colormap=make_colormap(table), **options)
    assert_stored_values(path, VALUES)
    displayed = np.atleast_3d(read_image(path, palette="colors"))
    assert_array_equal(np.broadcast_to(displayed, (32, 40, 3)), TABLES[table][VALUES])
    tifffile.imwrite(
        path, stack, colormap=make_colormap(table), metadata={"axes": "ZYX"}, **options
    )
    assert_array_equal(read_stack(path), stack)


def test_table_of_a_16_bit_imagej_file(tmp_path):
    values = VALUES * np.uint16(200)
    tifffile.imwrite(tmp_path / "a.tif", values, imagej=True, colormap=make_colormap("green"))
    assert_stored_values(tmp_path / "a.tif", values)


@pytest.mark.parametrize("suffix", ["tif", "png", "bmp", "gif"])
@pytest.mark.parametrize("table", ["green", "viridis"])
def test_smooth_table_in_any_format(tmp_path, suffix, table):
    image = Image.fromarray(VALUES)
    image.putpalette(TABLES[table].tobytes())
    image.save(path := tmp_path / f"a.{suffix}", optimize=False)
    assert_stored_values(path, VALUES)
    assert_array_equal(read_image(path, palette="colors"), TABLES[table][VALUES])


@pytest.mark.parametrize("suffix", ["png", "gif"])
@pytest.mark.parametrize("tint", [(1, 1, 1), (0, 1, 0)])
def test_palette_sorted_from_bright_to_dark_is_applied(tmp_path, suffix, tint):
    rgb, image = VALUES[..., None] * np.uint8(tint), Image.fromarray(255 - VALUES)
    image.putpalette((RAMP[::-1] * np.uint8(tint)).tobytes())
    image.save(path := tmp_path / f"a.{suffix}", optimize=False)
    assert_array_equal(np.broadcast_to(np.atleast_3d(read_image(path)), rgb.shape), rgb)
