import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint

from sktexture.io import GeoTIFF, features_geotiff, read_image, read_labels, segment_geotiff

GEOREFERENCING = {
    "crs": "EPSG:32610",
    "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 4_200_000),
}


def write_geotiff(path, array, **options):
    with rasterio.open(
        path, "w", "GTiff", *array.shape[::-1], 1, dtype=array.dtype, **options
    ) as file:
        file.write(array, 1)
    return path


@pytest.fixture
def source(tmp_path, mosaic):
    image = mosaic[0].copy()
    image[:40, :70] = -9999
    return write_geotiff(tmp_path / "scene.tif", image, nodata=-9999, **GEOREFERENCING)


def test_georeferencing_and_nodata_are_kept(tmp_path, segmenter, mosaic, source):
    labels = write_geotiff(
        tmp_path / "labels.tif", (mosaic[1] * 10 + 10).astype(np.uint8), **GEOREFERENCING
    )
    segmenter.set_params(tile_size=64, n_jobs=2).fit([GeoTIFF(source)], [GeoTIFF(labels)])
    segment_geotiff(segmenter, source, tmp_path / "out.tif")
    with rasterio.open(tmp_path / "out.tif") as file:
        assert (file.crs, file.transform, file.nodata) == (*GEOREFERENCING.values(), -1)
        actual = file.read(1, masked=True)
    assert_array_equal(actual.mask, read_image(source).mask)
    assert_array_equal(actual.data, segmenter.predict([read_image(source)])[0])
    assert np.mean(actual == mosaic[1] * 10 + 10) > 0.9


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_control_points_and_class_names_are_kept(tmp_path, segmenter, mosaic):
    points = [GroundControlPoint(r, c, c / 7, -r / 7) for r, c in ((0, 0), (0, 99), (99, 0))]
    source = write_geotiff(tmp_path / "radar.tif", mosaic[0], gcps=points, crs="EPSG:4326")
    segmenter.fit([mosaic[0]], [np.array(["ice", "land", "sea"])[mosaic[1]]])
    segment_geotiff(segmenter, source, tmp_path / "out.tif")
    with rasterio.open(tmp_path / "out.tif") as file:
        assert [p.x for p in file.gcps[0]] == [p.x for p in points]
        assert file.tags()["CLASS_2"] == "sea"
        assert np.mean(file.read(1) == mosaic[1]) > 0.9


def test_existing_files_are_preserved(tmp_path, segmenter, mosaic, source, monkeypatch):
    segmenter.set_params(tile_size=64).fit(*zip(mosaic))
    output = tmp_path / "out.tif"
    output.write_text("existing content")
    for destination, overwrite in ((output, False), (source, True)):
        with pytest.raises(FileExistsError):
            segment_geotiff(segmenter, source, destination, overwrite=overwrite)

    read = GeoTIFF.__getitem__

    def interrupt_read(self, region):
        if region[0].stop == region[1].stop == 160 and region[0].start < 128:
            raise KeyboardInterrupt
        return read(self, region)

    monkeypatch.setattr(GeoTIFF, "__getitem__", interrupt_read)
    with pytest.raises(KeyboardInterrupt):
        segment_geotiff(segmenter, source, output, overwrite=True)
    assert output.read_text() == "existing content"
    assert sorted(tmp_path.iterdir()) == [output, source]


@pytest.mark.parametrize(
    "name", ["RGB.byte.tif", "RGBA.uint16.tif", "float_raster_with_nodata.tif"]
)
def test_slices_equal_read_image(shared_data, name):
    path = shared_data / "image_files" / "rasterio" / name
    actual, expected = GeoTIFF(path)[2:300, 3:], read_image(path)[2:300, 3:]
    assert_array_equal(np.ma.getmaskarray(actual), np.ma.getmaskarray(expected))
    assert_array_equal(actual.filled(0), np.ma.filled(expected, 0))


@pytest.fixture
def segment_file(tmp_path, segmenter, mosaic):
    """Return a function that segments a file into out.tif and opens the result."""
    segmenter.fit(*zip(mosaic))

    def segment_and_open(source):
        segment_geotiff(segmenter, source, tmp_path / "out.tif", overwrite=True)
        return rasterio.open(tmp_path / "out.tif")

    return segment_and_open


@pytest.mark.parametrize("setting", ["TIFF_USE_OVR", "USE_RRD"])
def test_overwriting_removes_the_old_overviews(tmp_path, segment_file, source, setting):
    segment_file(source).close()
    with rasterio.Env(**{setting: True}), rasterio.open(tmp_path / "out.tif", "r+") as file:
        file.build_overviews([2])
    assert len(list(tmp_path.iterdir())) > 2
    with segment_file(source) as file:
        assert file.overviews(1) == []
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.tif", "scene.tif"]


def test_a_crs_in_a_sidecar_is_kept_and_later_dropped(tmp_path, segment_file, mosaic, source):
    pole = "+proj=ob_tran +o_proj=longlat +o_lat_p=39.25 +lon_0=18 +datum=WGS84"
    rotated = write_geotiff(tmp_path / "rotated.tif", mosaic[0], **{**GEOREFERENCING, "crs": pole})
    with segment_file(rotated) as file:
        assert file.crs == rasterio.CRS.from_string(pole)
    with segment_file(source) as file:
        assert file.crs == GEOREFERENCING["crs"]


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("crs", ["EPSG:4326", rasterio.CRS()], ids=["crs", "no crs"])
def test_control_points_of_point_pixels_are_not_shifted(tmp_path, segment_file, mosaic, crs):
    points = [GroundControlPoint(r, c, c / 7, -r / 7) for r, c in ((0, 0), (0, 99), (99, 0))]
    with rasterio.open(
        tmp_path / "radar.tif", "w", "GTiff", 160, 160, 1, crs, dtype="float32", gcps=points
    ) as file:
        file.update_tags(AREA_OR_POINT="Point")
        file.write(mosaic[0], 1)
    with rasterio.open(tmp_path / "radar.tif") as before, segment_file(before.name) as after:
        expected, actual = ([(p.row, p.col, p.x) for p in f.gcps[0]] for f in (before, after))
    assert actual == expected


@pytest.mark.parametrize("orientation", [3, 6])
def test_labels_of_a_rotated_file_have_the_same_coordinates(
    tmp_path, segment_file, mosaic, orientation
):
    image, true_labels = (array[:, :120] for array in mosaic)
    rotation_count = {3: 2, 6: 1}[orientation]
    tags = [(274, "H", 1, orientation), (33550, "d", 3, (10, 10, 0))]
    tags.append((33922, "d", 6, (0, 0, 0, 5000, 9000, 0)))
    tifffile.imwrite(tmp_path / "oriented.tif", np.rot90(image, rotation_count), extratags=tags)
    rows, columns = np.indices(np.rot90(true_labels, rotation_count).shape)[:, ::9, ::9].reshape(
        2, -1
    )
    with segment_file(tmp_path / "oriented.tif") as file:
        actual = np.ravel(
            list(file.sample(zip(5005 + 10 * columns, 8995 - 10 * rows, strict=True)))
        )
    assert np.mean(actual == np.rot90(true_labels, rotation_count)[rows, columns]) > 0.9


def test_class_minus_one_is_not_nodata(tmp_path, segmenter, mosaic, source):
    segmenter.set_params(unlabeled=None).fit([mosaic[0]], [mosaic[1] - 1])
    segment_geotiff(segmenter, source, tmp_path / "out.tif")
    actual = read_image(tmp_path / "out.tif")
    assert_array_equal(actual.mask, read_image(source).mask)
    assert np.unique(actual.compressed()).tolist() == [-1, 0, 1]


def test_no_temporary_file_is_visible_during_prediction(
    tmp_path, segmenter, segment_file, source, monkeypatch
):
    listings, predict_tiles = [], segmenter.set_params(tile_size=64).predict_tiles

    def record_listings(images):
        for tile in predict_tiles(images):
            yield tile
            listings.append(list(tmp_path.iterdir()))

    monkeypatch.setattr(segmenter, "predict_tiles", record_listings)
    segment_file(source).close()
    assert len(listings) > 1 and all(listing == [source] for listing in listings)


def test_probabilities_and_confidence_equal_those_in_memory(tmp_path, segmenter, mosaic, source):
    segmenter.set_params(tile_size=48).fit(*zip(mosaic))
    paths = {name: tmp_path / f"{name}.tif" for name in ("confidence", "probabilities")}
    names = ["ice", "land", "sea"]
    segment_geotiff(segmenter, source, tmp_path / "out.tif", class_names=names, nodata=255, **paths)
    (expected,) = segmenter.predict_proba([GeoTIFF(source)])
    assert_array_equal(read_image(paths["probabilities"]).filled(np.nan), expected)
    assert_array_equal(read_image(paths["confidence"]).filled(np.nan), expected.max(axis=2))
    assert GeoTIFF(paths["probabilities"]).band_names == tuple(names)
    with rasterio.open(tmp_path / "out.tif") as file:
        assert len({file.colormap(1)[k] for k in range(3)}) == 3
    assert_array_equal(read_labels(tmp_path / "out.tif"), segmenter.predict([GeoTIFF(source)])[0])


def test_rgb_classes_keep_their_colors(tmp_path, segmenter, mosaic, source):
    rgb_labels = np.uint8([[200, 0, 0], [0, 90, 0], [5, 5, 250]])[mosaic[1]]
    segment_geotiff(segmenter.fit([mosaic[0]], [rgb_labels]), source, tmp_path / "out.tif")
    actual = read_labels(tmp_path / "out.tif")
    assert_array_equal(actual.filled(0), segmenter.predict([GeoTIFF(source)])[0])
    assert actual.mask.sum() == 3 * 40 * 70


def test_chosen_feature_bands_equal_the_feature_maps(tmp_path, segmenter, source):
    features = segmenter.estimator[:-1].fit([GeoTIFF(source)])
    names = features.get_feature_names_out()
    features_geotiff(features, source, tmp_path / "out.tif", bands=[names[5], names[0][:-2] + "*"])
    actual, (expected,) = (
        GeoTIFF(tmp_path / "out.tif"),
        features[-1].feature_maps([GeoTIFF(source)]),
    )
    assert actual.band_names == (names[5], names[0])
    assert_array_equal(actual[:].mask[..., 0], read_image(source).mask)
    # The last grid point is clamped to the image border, so exclude the final stride.
    assert_allclose(actual[40:157, :157], expected[40:157, :157, [5, 0]], rtol=1e-4)
    with pytest.raises(ValueError, match="'absent'"):
        features_geotiff(features, source, tmp_path / "other.tif", bands=["absent"])
