import csv
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from sktexture.io import GeoTIFF, read_image, read_labels, write_image, write_table

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

GEOREFERENCING = {
    "crs": "EPSG:32610",
    "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 4_200_000),
}
INDICES = np.random.default_rng(0).integers(0, 3, (20, 30))
NAMES = np.array(["=sea", "forêt & <pré>", "水"])
# Pairs of a label map and its mask of unlabeled pixels.
LABEL_MAPS = {
    "int64": (INDICES, False),
    "-1": (INDICES - 1, INDICES == 0),
    "-1 and 255": (np.array([-1, 0, 255])[INDICES], INDICES == 0),
    "bool": (INDICES > 0, False),
    "names": (NAMES[INDICES], False),
    "some names": (np.array(["", "b", "a"])[INDICES], INDICES == 0),
    "objects": (np.array([None, "b", "a"])[INDICES], INDICES == 0),
    "masked": (np.ma.masked_equal(INDICES.astype(np.uint8), 1), INDICES == 1),
    "600 classes": (np.arange(600).reshape(20, 30) - 1, np.arange(600).reshape(20, 30) == 0),
    "600 names": (np.char.add("c", np.arange(600).astype(str)).reshape(20, 30), False),
    "colours": (np.array([[255, 0, 0], [0, 9, 0], [7, 7, 7]])[INDICES], False),
}


def assert_masked_equal(actual, expected, mask):
    mask = np.broadcast_to(mask, expected.shape)
    assert_array_equal(np.ma.getmaskarray(actual), mask)
    assert np.asarray(actual)[~mask].tolist() == np.asarray(expected)[~mask].tolist()


@pytest.mark.parametrize("suffix", [".png", ".TIF"])
@pytest.mark.parametrize("name", LABEL_MAPS)
def test_labels_round_trip(tmp_path, name, suffix):
    labels, mask = LABEL_MAPS[name]
    write_image(path := tmp_path / f"map{suffix}", labels)
    assert_masked_equal(read_labels(path), labels, mask)
    if labels.dtype.kind in "iub":
        assert_masked_equal(read_image(path), labels, mask)
    assert list(tmp_path.iterdir()) == [path]


def test_other_libraries_read_numbers_names_and_colours(tmp_path):
    for suffix in ("png", "tif"):
        write_image(
            tmp_path / f"a.{suffix}", INDICES - 1, class_names=["ice", "sea"], colors={1: "navy"}
        )
        with rasterio.open(tmp_path / f"a.{suffix}") as file:
            assert (file.nodata, file.tags()["CLASS_1"]) == (255, "sea")
            assert file.colormap(1)[1] == (0, 0, 128, 255)
        with Image.open(tmp_path / f"a.{suffix}") as image:
            assert_array_equal(image, (INDICES - 1).astype(np.uint8))
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        assert len(tiff.pages) == 1 and not tiff.pages[0].is_tiled


def test_a_name_keeps_its_number_in_a_map_that_lacks_other_classes(tmp_path):
    write_image(tmp_path / "a.png", np.full((2, 2), "sea"), class_names=["ice", "land", "sea"])
    write_image(tmp_path / "b.png", [["5", "12"]])
    assert read_image(tmp_path / "a.png").tolist() == [[2, 2], [2, 2]]
    assert read_image(tmp_path / "b.png").tolist() == [[5, 12]]
    with pytest.raises(ValueError, match="'sea'"):
        write_image(tmp_path / "c.png", [["sea"]], class_names=["ice"])


def test_unlabeled_selects_the_masked_value(tmp_path):
    write_image(tmp_path / "a.png", INDICES, unlabeled=0)
    write_image(tmp_path / "b.tif", INDICES - 1, unlabeled=None)
    write_image(tmp_path / "c.png", np.where(INDICES, INDICES, np.nan))
    assert_masked_equal(read_labels(tmp_path / "a.png"), INDICES, INDICES == 0)
    assert_masked_equal(read_labels(tmp_path / "b.tif"), INDICES - 1, False)
    assert_masked_equal(read_labels(tmp_path / "c.png"), INDICES, INDICES == 0)


@pytest.mark.parametrize("is_masked", [False, True])
@pytest.mark.parametrize(
    ("suffix", "dtype", "channels"),
    [(".png", t, c) for t in ("u1", ">u2") for c in ((), (3,))]
    + [(".tif", t, c) for t in ("u1", "u2", "i2", "f4", "f8") for c in ((), (2,), (3,), (5,))],
)
def test_images_and_heat_maps_round_trip(tmp_path, rng, suffix, dtype, channels, is_masked):
    image = rng.uniform(0, 255, (20, 30, *channels)).astype(dtype)
    mask = np.zeros(image.shape, bool)
    mask[:5] = is_masked
    write_image(path := tmp_path / f"a{suffix}", np.ma.array(image, mask=mask))
    assert_masked_equal(actual := read_image(path), image, mask)
    assert actual.dtype.name == image.dtype.name


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, np.float32])
@pytest.mark.parametrize("band_count", [2, 4])
@pytest.mark.parametrize("is_masked", [False, True])
def test_no_band_of_a_tiff_is_tagged_as_alpha(tmp_path, rng, dtype, band_count, is_masked):
    # The last band is saturated, with a few zeros, and so is distributed like alpha.
    bands = rng.integers(0, 255, (20, 30, band_count)).astype(dtype)
    bands[..., -1], bands[-1, :, -1] = 255, 0
    mask = np.zeros(bands.shape, bool)
    mask[:3] = is_masked
    write_image(path := tmp_path / "a.tif", np.ma.array(bands, mask=mask))
    with tifffile.TiffFile(path) as tiff:
        assert set(tiff.pages[0].extrasamples) == {tifffile.EXTRASAMPLE.UNSPECIFIED}
    assert_masked_equal(read_image(path), bands, mask)


def test_georeferencing_overviews_and_categories(tmp_path, rng):
    with rasterio.open(
        tmp_path / "in.tif", "w", "GTiff", 1100, 40, 1, dtype="uint8", **GEOREFERENCING
    ) as file:
        file.write(np.ones((40, 1100), np.uint8), 1)
    labels = rng.choice([0, 8], (40, 1100))
    write_image(tmp_path / "a.tif", labels, like=tmp_path / "in.tif", class_names={8: "forêt"})
    with rasterio.open(tmp_path / "a.tif") as file:
        assert (file.crs, file.transform, file.overviews(1)) == (*GEOREFERENCING.values(), [2, 4])
        assert np.unique(file.read(1, out_shape=(10, 275))).tolist() == [0, 8]
    categories = ElementTree.parse(tmp_path / "a.tif.aux.xml").findall(".//Category")
    assert [category.text for category in categories] == [None] * 8 + ["forêt"]

    heat = np.ma.masked_less(rng.integers(0, 999, (40, 1100, 2), np.uint16), 0)
    heat[:9] = np.ma.masked
    write_image(tmp_path / "a.tif", heat, like=tmp_path / "in.tif", band_names="xy", overwrite=True)
    assert GeoTIFF(tmp_path / "a.tif").band_names == ("x", "y")
    assert_masked_equal(read_image(tmp_path / "a.tif"), heat, heat.mask)
    assert not (tmp_path / "a.tif.aux.xml").exists()
    with pytest.raises(ValueError, match="georeferencing"):
        write_image(tmp_path / "a.png", labels, like=tmp_path / "in.tif")
    with pytest.raises(FileExistsError, match="source"):
        write_image(tmp_path / "in.tif", labels, like=tmp_path / "in.tif", overwrite=True)


@pytest.mark.parametrize(
    ("name", "image", "options", "message"),
    [
        ("a.jpg", INDICES, {}, r"\.png or \.tif"),
        ("a.png", INDICES / 7, {}, r"Name it \.tif"),
        ("a.png", INDICES - 5, {}, r"Name it \.tif"),
        ("a.png", np.uint16(np.dstack([INDICES * 3000 + 9] * 4)), {}, "fourth band"),
        ("a.tif", [INDICES], {}, "batch"),
        ("a.tif", INDICES, {"like": INDICES.T}, "shape"),
        ("a.tif", INDICES, {"colors": [(0.5, 0.5, 0.5)]}, "colour"),
        ("a.tif", INDICES / 7, {"kind": "labels"}, "fractions"),
        ("a.tif", [["a", "b"]], {"class_names": {-2: "a", 1: "b"}}, "distinct and >= 0"),
    ],
)
def test_unsupported_content_raises(tmp_path, name, image, options, message):
    with pytest.raises(ValueError, match=message):
        write_image(tmp_path / name, image, **options)
    assert not list(tmp_path.iterdir())


def test_existing_file_requires_overwrite(tmp_path):
    for write, name, content in (
        (write_image, "a.png", INDICES),
        (write_table, "a.csv", {"a": [1]}),
    ):
        (path := tmp_path / name).write_text("existing content")
        with pytest.raises(FileExistsError):
            write(path, content)
        assert path.read_text() == "existing content"
        write(path, content, overwrite=True)
        assert path.read_bytes() != b"existing content"


def read_rows(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("prefix", "=+-@\t\r")
def test_formulas_are_escaped_and_numbers_are_not(tmp_path, prefix):
    text = f"{prefix}1"
    index = pd.MultiIndex.from_tuples([(text, -1), ("é", 2)], names=[text, "n"])
    columns = {text: [-0.5, 1], -3: [text, -2], "kind": pd.Categorical([text, None])}
    frame = pd.DataFrame(columns, index)
    before = frame.copy()
    write_table(tmp_path / "a.csv", frame)
    assert read_rows(tmp_path / "a.csv") == [
        [f"'{text}", "n", f"'{text}", "-3", "kind"],
        [f"'{text}", "-1", "-0.5", f"'{text}", f"'{text}"],
        ["é", "2", "1.0", "-2", ""],
    ]
    assert frame.equals(before)
