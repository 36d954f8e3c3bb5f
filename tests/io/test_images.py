import re
import struct
import zlib

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from sktexture.io import read_image

COLORS = np.array([[0, 0, 0], [255, 0, 0], [0, 200, 30], [9, 9, 250]], np.uint8)
INDICES = np.arange(35, dtype=np.uint8).reshape(5, 7) % 4


def make_noise(shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(1, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def make_palette_image(colors=COLORS):
    image = Image.fromarray(INDICES)
    image.putpalette(colors.tobytes())
    return image


def write_png(path, rows, width, depth, color_type, **chunks):
    """Write rows of packed samples as the PNG specification says, without an image library."""
    header = struct.pack(">IIBBBBB", width, len(rows), depth, color_type, 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    content = b"\x89PNG\r\n\x1a\n"
    for kind, body in {"IHDR": header, **chunks, "IDAT": data, "IEND": b""}.items():
        chunk = kind.encode() + body
        content += struct.pack(">I", len(body)) + chunk + struct.pack(">I", zlib.crc32(chunk))
    path.write_bytes(content)


def assert_image(image, expected, mask=False):
    """Check the values, dtype and mask, and that the array is writable and contiguous."""
    assert (image.shape, image.dtype) == (expected.shape, expected.dtype)
    assert image.flags.writeable and image.flags.c_contiguous
    assert np.ma.isMaskedArray(image) == np.any(mask)
    mask = np.broadcast_to(mask, expected.shape)
    assert_array_equal(np.ma.getmaskarray(image), mask)
    assert_array_equal(np.asarray(image)[~mask], expected[~mask])


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif", "ppm"])
@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 3), (1, 1), (3, 1, 3)])
def test_lossless_formats_return_what_was_saved(tmp_path, suffix, shape):
    Image.fromarray(make_noise(shape)).save(tmp_path / f"a.{suffix}")
    assert_image(read_image(tmp_path / f"a.{suffix}"), make_noise(shape))


@pytest.mark.parametrize(("name", "format"), [("é 1.JPG", "PNG"), ("a.png", "TIFF"), ("a", "BMP")])
def test_content_decides_the_format(tmp_path, name, format):
    Image.fromarray(make_noise((5, 7))).save(tmp_path / name, format)
    assert_image(read_image(str(tmp_path / name)), make_noise((5, 7)))


@pytest.mark.parametrize(("color_type", "sample_count"), [(0, 1), (4, 2), (2, 3), (6, 4)])
def test_png_keeps_16_bits(tmp_path, color_type, sample_count):
    stored = make_noise((5, 7, sample_count), np.uint16)
    stored[2, 3, -1] = 0
    write_png(tmp_path / "a.png", stored.astype(">u2"), 7, 16, color_type)
    channels = 0 if sample_count < 3 else slice(3)
    transparent = (stored[..., [-1] * 3] == 0)[..., channels] & (color_type >= 4)
    assert_image(read_image(tmp_path / "a.png"), stored[..., channels], transparent)


def test_pgm_keeps_16_bits(tmp_path):
    pixels = make_noise((5, 7), np.uint16)
    (tmp_path / "a.pgm").write_bytes(b"P5 7 5 65535\n" + pixels.astype(">u2").tobytes())
    assert_image(read_image(tmp_path / "a.pgm"), pixels)


@pytest.mark.parametrize("depth", [1, 2, 4, 8])
def test_transparent_grey_level_of_a_png_is_masked(tmp_path, depth):
    levels = INDICES % 2**depth if depth < 8 else INDICES
    bits = np.unpackbits(levels[..., None], axis=2)[..., -depth:].reshape(5, -1)
    write_png(tmp_path / "a.png", np.packbits(bits, axis=1), 7, depth, 0, tRNS=b"\0\1")
    assert_image(read_image(tmp_path / "a.png"), levels * (255 // (2**depth - 1)), levels == 1)


def test_transparent_color_of_a_png_is_masked(tmp_path):
    Image.fromarray(COLORS[INDICES]).save(tmp_path / "a.png", transparency=(255, 0, 0))
    assert_image(read_image(tmp_path / "a.png"), COLORS[INDICES], INDICES[..., None] == 1)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("has_transparent_pixel", [False, True])
def test_alpha_is_dropped_and_masks_only_where_it_is_zero(tmp_path, suffix, has_transparent_pixel):
    rgba = make_noise((5, 7, 4))
    rgba[1, 2, 3] = 0 if has_transparent_pixel else 1
    rgba[2:, :, 3] = rgba[0, :, 3] = rgba[1, 4:, 3] = 255
    Image.fromarray(rgba).save(tmp_path / f"a.{suffix}")
    assert_image(read_image(tmp_path / f"a.{suffix}"), rgba[..., :3], rgba[..., 3:] == 0)


@pytest.mark.parametrize("suffix", ["png", "gif", "bmp", "tif"])
def test_palette_gives_colors_greys_or_indices(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    make_palette_image().save(path, optimize=False)
    assert_image(read_image(path), COLORS[INDICES])
    assert_image(read_image(path, palette="indices"), INDICES)

    greys = np.array([200, 10, 90, 255], np.uint8)
    make_palette_image(np.vstack([greys[:, None].repeat(3, 1), COLORS])).save(path, optimize=False)
    assert_image(read_image(path), greys[INDICES])
    assert_image(read_image(path, palette="indices"), INDICES)


@pytest.mark.parametrize("suffix", ["png", "gif"])
def test_transparent_palette_entry_is_masked(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    make_palette_image().save(path, transparency=2, optimize=False)
    assert_image(read_image(path), COLORS[INDICES], INDICES[..., None] == 2)
    assert_image(read_image(path, palette="indices"), INDICES, INDICES == 2)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_as_pillow_does(tmp_path, suffix, orientation):
    image = Image.fromarray(make_noise((5, 7, 3)))
    image.getexif()[274] = orientation
    path = tmp_path / f"a.{suffix}"
    image.save(path, exif=image.getexif())
    if suffix == "jpg":
        with Image.open(path) as lossy:
            image = lossy.copy()
    assert_image(read_image(path), np.asarray(ImageOps.exif_transpose(image)))


def test_orientation_applies_to_the_mask(tmp_path):
    tags = [(274, "H", 1, 6), (42113, "s", 0, "2")]
    tifffile.imwrite(tmp_path / "a.tif", INDICES, extratags=tags)
    oriented = np.rot90(INDICES, -1)
    assert_image(read_image(tmp_path / "a.tif"), oriented, oriented == 2)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint16", "int32", "float32", "float64"])
@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize("n_channels", [2, 4, 9])
def test_tiff_bands_come_last_in_native_byte_order(tmp_path, dtype, planar, n_channels):
    scene = make_noise((20, 18, n_channels), np.int16).astype(dtype)
    stored = scene if planar == "contig" else np.moveaxis(scene, 2, 0)
    options = {"byteorder": ">", "tile": (16, 16), "compression": "lzw", "planarconfig": planar}
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="minisblack", **options)
    assert_image(read_image(tmp_path / "a.tif"), scene)


@pytest.mark.parametrize(
    ("dtype", "text", "value"),
    [
        ("uint8", "0", 0),
        ("int16", "-9999.0", -9999),
        ("float32", "-3.39999999999999996e+38", -3.4e38),
        ("float32", "0.1", 0.1),
        ("float64", "nan", np.nan),
        ("float32", "-9999", np.nan),
    ],
)
def test_nodata_and_nan_are_masked_by_channel(tmp_path, caplog, dtype, text, value):
    scene = make_noise((5, 7, 3)).astype(dtype)
    mask = np.zeros(scene.shape, bool)
    mask[0, 0] = mask[2, 3, 1] = True
    scene[mask] = value
    tifffile.imwrite(tmp_path / "a.tif", scene, photometric="rgb", extratags=[(42113, 2, 0, text)])
    assert_image(read_image(tmp_path / "a.tif"), scene, mask)
    assert not caplog.records


def test_nodata_beyond_the_data_type_masks_nothing(tmp_path):
    pixels = np.arange(256, dtype=np.uint8).reshape(16, 16)
    tifffile.imwrite(tmp_path / "a.tif", pixels, extratags=[(42113, "s", 0, "-9999")])
    assert_image(read_image(tmp_path / "a.tif"), pixels)


def open_geotiff(path, **options):
    georeferencing = {"crs": "EPSG:32610", "transform": rasterio.Affine(10, 0, 0, 0, -10, 0)}
    return rasterio.open(
        path, "w", driver="GTiff", width=32, height=32, **georeferencing, **options
    )


def test_internal_mask_is_applied_and_overviews_are_not_pages(tmp_path):
    scene, valid = make_noise((32, 32, 3)), np.tri(32, dtype=bool)
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        open_geotiff(tmp_path / "a.tif", count=3, dtype="uint8") as file,
    ):
        file.write(np.moveaxis(scene, 2, 0))
        file.write_mask(valid)
        file.build_overviews([2, 4])
    assert_image(read_image(tmp_path / "a.tif"), scene, ~valid[..., None])


def test_absent_tiles_are_nodata(tmp_path):
    options = {"tiled": True, "blockxsize": 16, "blockysize": 16, "sparse_ok": True}
    with open_geotiff(tmp_path / "a.tif", count=1, dtype="float32", nodata=-3.4e38, **options) as f:
        f.write(np.ones((16, 32), np.float32), 1, window=((0, 16), (0, 32)))
    lower_half = np.arange(32)[:, None] >= 16
    assert_image(read_image(tmp_path / "a.tif"), np.ones((32, 32), np.float32), lower_half)


def test_classes_in_a_two_bit_geotiff_are_not_stretched(tmp_path):
    classes = make_noise((32, 32)) % 4
    with open_geotiff(tmp_path / "a.tif", count=1, dtype="uint8", nbits=2) as file:
        file.write(classes, 1)
    assert_image(read_image(tmp_path / "a.tif"), classes)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.uint16])
def test_white_is_zero_is_applied_only_on_request(tmp_path, dtype):
    ink = INDICES == 1
    white = np.uint16(65535) if dtype is np.uint16 else np.uint8(255)
    tifffile.imwrite(tmp_path / "a.tif", (ink * white).astype(dtype), photometric="miniswhite")
    assert_image(read_image(tmp_path / "a.tif"), ink * white)
    assert_image(read_image(tmp_path / "a.tif", palette="colors"), ~ink * white)


@pytest.mark.parametrize(
    ("mode", "name", "options"),
    [
        ("CMYK", "a.jpg", {"quality": 100}),
        ("CMYK", "a.tif", {}),
        ("LAB", "a.tif", {}),
        ("YCbCr", "a.tif", {}),
        ("YCbCr", "a.tif", {"compression": "jpeg", "quality": 100}),
    ],
)
def test_other_color_models_become_rgb(tmp_path, mode, name, options):
    rgb = np.array([[[180, 90, 60], [70, 140, 190]]], np.uint8).repeat(8, 0).repeat(8, 1)
    stored = Image.fromarray(rgb).convert(mode)
    stored.save(tmp_path / name, **options)
    image = read_image(tmp_path / name)
    assert image.dtype == np.uint8
    assert_allclose(image.astype(int), stored.convert("RGB"), atol=1)


def test_fax_compressed_tiff_is_black_and_white(tmp_path):
    Image.fromarray(INDICES == 1).save(tmp_path / "a.tif", compression="group4")
    assert_image(read_image(tmp_path / "a.tif"), (INDICES == 1) * np.uint8(255))


def test_cmyk_keeps_16_bits(tmp_path):
    inks = np.array([[[1, 65535, 0, 0], [0, 0, 65535, 60000]]], np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", inks, photometric="separated")
    expected = np.array([[[65534, 0, 65535], [5535, 5535, 0]]], np.uint16)
    assert_image(read_image(tmp_path / "a.tif"), expected)


@pytest.mark.parametrize("suffix", ["tif", "gif", "png"])
def test_stack_requires_page(tmp_path, suffix):
    pages, path = make_noise((3, 5, 7)), tmp_path / f"a.{suffix}"
    first, *others = map(Image.fromarray, pages)
    first.save(path, save_all=True, append_images=others)
    for index, expected in enumerate(pages):
        assert_image(read_image(path, page=index), expected)
    with pytest.raises(ValueError, match=rf"a\.{suffix}.*3 pages.*page=0"):
        read_image(path)
    for page in (-1, 3):
        with pytest.raises(ValueError, match=f"page={page}.*0 to 2"):
            read_image(path, page=page)


def test_preview_in_a_camera_jpeg_is_not_a_page(tmp_path):
    photo, preview = Image.new("RGB", (16, 8)), Image.new("RGB", (4, 2))
    photo.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[preview])
    assert read_image(tmp_path / "a.jpg").shape == (8, 16, 3)


@pytest.mark.parametrize("kept_fraction", [0, 0.001, 0.01, 0.5, 0.9])
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.gif", "a.bmp", "a.tif", "deep.png"])
def test_error_names_the_truncated_file(tmp_path, name, kept_fraction):
    path = tmp_path / name
    Image.fromarray(make_noise((64, 64), np.uint16 if name == "deep.png" else np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: int(kept_fraction * path.stat().st_size)])
    with pytest.raises(ValueError, match=re.escape(str(path))):
        read_image(path)


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits", "jpeg"])
@pytest.mark.parametrize("tile", [None, (32, 32)])
def test_tiff_truncated_in_its_last_block_raises(tmp_path, compression, tile):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, make_noise((64, 64)), compression=compression, tile=tile)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ValueError, match=re.escape(str(path))):
        read_image(path)


def test_tiff_with_missing_pages_raises(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, make_noise((2, 16, 16)), photometric="minisblack", compression="zlib")
    with tifffile.TiffFile(path) as tiff:
        second_page = tiff.pages[1].offset
    path.write_bytes(path.read_bytes()[:second_page])
    with pytest.raises(ValueError, match=r"a\.tif.*truncated"):
        read_image(path)


def test_invalid_arguments_raise(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.png"):
        read_image(tmp_path / "absent.png")
    with pytest.raises(ValueError, match="'colors' or 'indices', got 'index'"):
        read_image(tmp_path / "a.png", palette="index")
    with pytest.raises(TypeError, match="page must be an integer"):
        read_image(tmp_path / "a.png", page=0.5)


@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
def test_real_geotiffs_match_rasterio(shared_data):
    paths = sorted((shared_data / "image_files" / "rasterio").glob("*.tif"))
    assert paths
    for path in paths:
        with rasterio.open(path) as file:
            bands = [i for i, role in enumerate(file.colorinterp, 1) if role.name != "alpha"]
            expected = np.moveaxis(file.read(bands, masked=True), 0, 2).squeeze()
            is_lossy = file.profile.get("compress") == "jpeg"
        image = read_image(path)
        assert image.dtype == expected.dtype, path
        assert_array_equal(np.ma.getmaskarray(image), np.ma.getmaskarray(expected), path.name)
        error = np.abs(np.ma.filled(image, 0).astype(float) - expected.filled(0))
        assert error.mean() <= (1 if is_lossy else 0), path


def test_real_images_match_pillow(shared_data):
    directories = [shared_data / "image_files" / name for name in ("exif", "pillow", "label_masks")]
    paths = [path for directory in directories for path in directory.glob("*.*")]
    assert paths
    for path in paths:
        image = np.asarray(read_image(path, page=0))
        with path.open("rb") as file:
            expected = ImageOps.exif_transpose(Image.open(file))
        if image.dtype == np.uint8:
            expected = expected.convert("RGB" if image.ndim == 3 else "L")
        elif image.ndim == 3:
            image = image >> 8  # Pillow keeps the high byte of 16-bit colour.
        if "2x2_sampling" in path.name:  # Chroma upsampling differs between decoders.
            assert abs(image.astype(float) - expected).mean() < 1
            continue
        assert_allclose(
            image.astype(float), expected, atol=path.name.count("cmyk"), err_msg=path.name
        )
