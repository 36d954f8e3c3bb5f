"""`read_image` and `GeoTIFF` interpret a file's pixels identically."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from rasterio.enums import ColorInterp

from sktexture import DistributionFeatures, labeled_pixels
from sktexture.io import GeoTIFF, read_image, read_stack

NORTH_UP = rasterio.Affine(10, 0, 500_000, 0, -10, 4_200_000)
TOP_ROWS = np.indices((32, 40))[0] < 12


def make_noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(1, 250, shape).astype(dtype)


def write_geotiff(path, image, mask=None, colors=None, attributes=(), **options):
    bands = np.moveaxis(np.atleast_3d(image), 2, 0)
    options = {"crs": "EPSG:32610", "transform": NORTH_UP, "dtype": image.dtype, **options}
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        rasterio.open(path, "w", "GTiff", *bands.shape[::-1], **options) as file,
    ):
        for name, value in dict(attributes).items():
            setattr(file, name, value)
        if colors is not None:
            file.write_colormap(1, dict(enumerate(map(tuple, colors))))
        file.write(bands)
        if mask is not None:
            file.write_mask(~mask)
    return path


def assert_reads(path, expected, mask=False, **options):
    """Check the values and the mask from `read_image` and from a slice of `GeoTIFF`."""
    mask = np.broadcast_to(np.transpose(mask), expected.T.shape).T
    store, full_region, window = GeoTIFF(path, **options), np.s_[:, :], np.s_[3:17, 5:]
    assert (store.shape, store.dtype) == (expected.shape, expected.dtype)
    for actual, region in ((read_image(path, **options), full_region), (store[window], window)):
        assert_array_equal(np.ma.getmaskarray(actual), mask[region])
        assert_array_equal(np.ma.filled(actual, 0), np.where(mask, 0, expected)[region])
        assert actual.dtype == expected.dtype


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a #1?.tif"


def test_a_palette_gives_colours_but_a_label_map_its_indices(path):
    colors, indices = make_noise(3, 3), make_noise(32, 40) % 3
    write_geotiff(path, indices, colors=colors)
    assert_reads(path, colors[indices])
    assert_reads(path, indices, palette="indices")
    labels = labeled_pixels([indices], [GeoTIFF(path)], unlabeled=None)[1]
    assert_array_equal(labels, indices.ravel())


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(path, orientation):
    pillow_image = Image.fromarray(make_noise(32, 40))
    pillow_image.getexif()[274] = orientation
    tifffile.imwrite(path, make_noise(32, 40), extratags=[(274, "H", 1, orientation)])
    assert_reads(path, np.asarray(ImageOps.exif_transpose(pillow_image)))


@pytest.mark.parametrize("writer", [write_geotiff, tifffile.imwrite])
@pytest.mark.parametrize("zero_fraction", [0, 0.3, 0.95, 1])
def test_infrared_tagged_as_alpha_is_kept(path, writer, zero_fraction):
    scene = make_noise(32, 40, 4)
    scene[: int(32 * zero_fraction), :, 3] = 0
    writer(path, scene)
    assert_reads(path, scene)
    assert_reads(path, scene[..., :3], scene[..., 3] == 0, alpha="mask")


@pytest.mark.parametrize("n_bands", [2, 4, 5, 7])
@pytest.mark.parametrize("compress", [None, "lerc"])
def test_true_alpha_masks_any_number_of_bands(path, n_bands, compress):
    scene = make_noise(32, 40, n_bands)
    scene[..., -1], scene[TOP_ROWS] = 255, 0
    roles = [ColorInterp.gray, *[ColorInterp.undefined] * (n_bands - 2), ColorInterp.alpha]
    write_geotiff(path, scene, attributes={"colorinterp": roles}, compress=compress)
    assert_reads(path, scene[..., :-1].squeeze(), TOP_ROWS)
    assert_reads(path, scene, alpha="band")


def test_premultiplied_alpha_is_removed(path):
    stored = np.dstack([make_noise(32, 40, 3) // 5, np.full((32, 40), 51, np.uint8)])
    tifffile.imwrite(path, stored, extrasamples=["assocalpha"])
    assert_reads(path, stored[..., :3] * 5)


def test_mask_and_nodata_are_combined(path):
    mask = np.indices(TOP_ROWS.shape)[1] > 30
    image = np.where(TOP_ROWS, np.float32(-9999), make_noise(32, 40))
    assert_reads(write_geotiff(path, image, mask=mask, nodata=-9999), image, TOP_ROWS | mask)


def test_nan_in_lerc(path):
    image = np.where(TOP_ROWS, np.float32(np.nan), make_noise(32, 40))
    assert_reads(write_geotiff(path, image, nodata=np.nan, compress="lerc"), image, TOP_ROWS)


@pytest.mark.parametrize("dtype", ["complex_int16", "complex64"])
def test_complex_radar_gives_its_magnitude(path, dtype):
    size = make_noise(32, 40, dtype=np.float32)
    assert_reads(write_geotiff(path, size * np.complex64(3 + 4j), dtype=dtype), 5 * size)


def test_scale_and_offset_apply_after_nodata(path):
    stored = make_noise(32, 40, 2, dtype=np.uint16) * ~TOP_ROWS[..., None]
    write_geotiff(path, stored, nodata=0, attributes={"scales": (0.5, 2), "offsets": (-10, 0)})
    assert_reads(path, np.float32(stored * [0.5, 2] - [10, 0]), TOP_ROWS)


def test_band_interleaved_jpeg(path):
    image = np.uint8(np.indices((32, 40)).sum(axis=0)[..., None] + [0, 80, 160])
    write_geotiff(path, image, compress="jpeg", interleave="band", jpeg_quality=100)
    assert_allclose(read_image(path).astype(int), image, atol=2)


def test_vrt_and_jpeg_2000(tmp_path):
    image = make_noise(32, 40, 3)
    rasterio.shutil.copy(write_geotiff(tmp_path / "a.tif", image), tmp_path / "a.vrt", driver="VRT")
    Image.fromarray(image).save(tmp_path / "a.jp2")
    tifffile.imwrite(tmp_path / "b.tif", image, compression="jpeg2000")
    for name in ("a.vrt", "a.jp2", "b.tif"):
        assert_reads(tmp_path / name, image)
    (tmp_path / "a.png").write_bytes((tmp_path / "a.vrt").read_bytes())
    with pytest.raises(ValueError, match=r"a\.png"):
        read_image(tmp_path / "a.png")


@pytest.mark.parametrize(("kind", "shape"), [(b"P5", (2, 3)), (b"P6", (2, 3, 3)), (b"P2", (2, 3))])
def test_twelve_bit_netpbm_keeps_its_values(tmp_path, kind, shape):
    image = make_noise(*shape, dtype=np.uint16) * 16 + 1
    text = " ".join(map(str, image.ravel())).encode()
    body = text if kind == b"P2" else image.astype(">u2").tobytes()
    (tmp_path / "a.pnm").write_bytes(kind + b" 3 2 4095\n" + body)
    assert_array_equal(read_image(tmp_path / "a.pnm"), image, strict=True)


@pytest.mark.parametrize("suffix", ["png", "webp"])
def test_corrupt_exif_is_ignored(tmp_path, suffix):
    path, image = tmp_path / f"a.{suffix}", make_noise(16, 16, 3)
    Image.fromarray(image).save(path, exif=b"Exif\0\0garbage!garbage!", lossless=True)
    assert_array_equal(read_image(path), image)


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits", "jpeg"])
def test_truncated_strip_raises(path, compression):
    tifffile.imwrite(path, make_noise(64, 64), rowsperstrip=32, compression=compression)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        first, second = tiff.pages[0].databytecounts
        tiff.pages[0].tags["StripByteCounts"].overwrite((first // 2, second))
    for reader in (read_image, lambda name: GeoTIFF(name)[:]):
        with pytest.raises(ValueError, match="Cannot read"):
            reader(path)


WRITERS = [
    {"imagej": True},
    {"imagej": True, "truncate": True},
    {"ome": True},
    {"ome": True, "compression": "zlib"},
    {"ome": True, "compression": "jpeg2000"},
    {"compression": "lzw"},
]


@pytest.mark.parametrize("options", WRITERS, ids=str)
def test_declared_channels_are_joined_and_slices_are_a_batch(path, options):
    volume = make_noise(3, 2, 32, 40, dtype=np.uint16)
    tifffile.imwrite(path, volume[0], metadata={"axes": "CYX"}, **options)
    assert_reads(path, np.dstack(volume[0]))
    tifffile.imwrite(path, volume, metadata={"axes": "ZCYX"}, **options)
    assert_array_equal(read_stack(path), [np.dstack(channels) for channels in volume])
    assert_reads(path, np.dstack(volume[1]), page=1)
    for reader in (read_image, GeoTIFF):
        with pytest.raises(ValueError, match=r"stack.*read_stack"):
            reader(path)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("axes", ["CZYX", "ZCYX", "YXCZ", "TYX", "ZYXS"])
def test_axes_in_any_order(path, axes):
    sizes = {"Z": 5, "T": 3, "C": 2, "S": 3, "Y": 16, "X": 20}
    volume = make_noise(*(sizes[axis] for axis in axes))
    tifffile.imwrite(path, volume, metadata={"axes": axes})
    order = [axes.index(axis) for axis in "TZYXCS" if axis in axes]
    assert_array_equal(read_stack(path), volume.transpose(order))


def test_truncated_single_page_stack_raises(path):
    tifffile.imwrite(
        path, make_noise(5, 32, 40), imagej=True, truncate=True, metadata={"axes": "ZYX"}
    )
    path.write_bytes(path.read_bytes()[:-1500])
    with pytest.raises(ValueError, match="truncated"):
        read_image(path)


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_stale_stack_description_is_ignored(path, compression):
    description = "ImageJ=1.53t\nimages=5\nslices=5\n"
    Image.fromarray(make_noise(32, 40)).save(path, description=description, compression=compression)
    assert_reads(path, make_noise(32, 40))


def test_each_page_has_its_own_mask(path):
    with tifffile.TiffWriter(path) as tiff:
        for valid in (TOP_ROWS, ~TOP_ROWS):
            tiff.write(make_noise(32, 40), metadata=None)
            tiff.write(valid, subfiletype=4, photometric="mask", metadata=None)
    assert_array_equal([page.mask for page in read_stack(path)], [~TOP_ROWS, TOP_ROWS])


def test_bands_are_matched_by_their_descriptions(tmp_path):
    scene, names = make_noise(32, 40, 3) // np.uint8([1, 2, 4]), np.array(["B2", "B3", "B8"])
    first, second = (
        GeoTIFF(
            write_geotiff(
                tmp_path / f"{i}.tif", scene[..., i], attributes={"descriptions": names[i]}
            )
        )
        for i in ([0, 1, 2], [2, 0, 1])
    )
    actual = DistributionFeatures().fit([first]).transform([second])[0, ::2]
    assert_allclose(actual, scene.mean(axis=(0, 1)))


TRUE_LABELS = np.int16(np.indices((32, 40)).sum(axis=0) // 24 + 1)


@pytest.mark.parametrize(
    ("stored", "offset_transform", "labeled_count"),
    [
        (TRUE_LABELS[::-1], (1, 0, 0, 0, -1, 32), 1280),
        (TRUE_LABELS[:, ::-1], (-1, 0, 40, 0, 1, 0), 1280),
        (TRUE_LABELS[4:20, 10:], (1, 0, 10, 0, 1, 4), 480),
        (np.pad(TRUE_LABELS, 7, constant_values=9), (1, 0, -7, 0, 1, -7), 1280),
        (TRUE_LABELS.repeat(2, 0).repeat(2, 1), (0.5, 0, 0, 0, 0.5, 0), 1280),
    ],
    ids=["south up", "mirrored", "subset", "larger", "finer"],
)
def test_labels_are_aligned_by_georeferencing(tmp_path, stored, offset_transform, labeled_count):
    image = GeoTIFF(write_geotiff(tmp_path / "image.tif", make_noise(32, 40)))
    transform = np.reshape(tuple(NORTH_UP), (3, 3)) @ np.reshape(
        [*offset_transform, 0, 0, 1], (3, 3)
    )
    labels = write_geotiff(
        tmp_path / "labels.tif", stored, transform=rasterio.Affine(*transform.flat[:6])
    )
    X, y = labeled_pixels([image], [GeoTIFF(labels)])
    assert len(y) == labeled_count
    assert_array_equal(y, TRUE_LABELS[tuple(X.coordinates[:, 1:].T)])


@pytest.mark.parametrize(
    ("georeferencing", "reason"),
    [
        ({"crs": "EPSG:32611"}, "CRS"),
        ({"transform": rasterio.Affine(10, 0, 505_000, 0, -10, 4_200_000)}, "extent"),
        ({"transform": rasterio.Affine(10, 0, 500_200, 0, -10, 4_200_000)}, "extent"),
        ({"transform": rasterio.Affine(10, 1, 500_000, 1, -10, 4_200_000)}, "rotated"),
    ],
)
def test_labels_that_cannot_be_aligned_raise(tmp_path, georeferencing, reason):
    image = GeoTIFF(write_geotiff(tmp_path / "image.tif", make_noise(32, 40)))
    with pytest.raises(ValueError, match=f"another grid than image 0: [^.]*{reason}"):
        labeled_pixels(
            [image],
            [GeoTIFF(write_geotiff(tmp_path / "labels.tif", TRUE_LABELS, **georeferencing))],
        )
