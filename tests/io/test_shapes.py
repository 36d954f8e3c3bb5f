"""GIS features and labelme shapes as label maps."""

import json
import pickle
import sqlite3
import tracemalloc
import unicodedata
from base64 import b64encode
from contextlib import closing
from io import BytesIO

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from matplotlib.path import Path as Outline
from numpy.testing import assert_array_equal
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.warp import transform

from sktexture.io import GeoTIFF, read_labels, read_polygons, write_image

GEOREFERENCE = {
    "crs": "EPSG:32610",
    "transform": rasterio.Affine(10, 1, 500_000, 1, -10, 4_200_000),
}
ROWS, COLUMNS = np.indices((40, 60))
box = shapely.box


def convert_to_map(column, row):
    return 500_000 + 10 * column + row, 4_200_000 + column - 10 * row


def write_raster(path, height=40, width=60, **georeference):
    options = {"dtype": "uint8", "sparse_ok": True, "tiled": True}
    rasterio.open(path, "w", "GTiff", width, height, 1, **options, **georeference).close()
    return GeoTIFF(path)


@pytest.fixture
def scene(tmp_path):
    return write_raster(tmp_path / "scene.tif", **GEOREFERENCE)


def write_features(path, shapes, labels, crs="EPSG:32610", declared=True, **options):
    """Write shapes that are given in the pixel coordinates of `GEOREFERENCE`."""

    def project_points(points):
        x, y = convert_to_map(*points.T)
        return np.transpose(transform(GEOREFERENCE["crs"], crs, x, y))

    shapes = shapely.to_wkb(shapely.transform(shapes, project_points))
    fields = [
        np.array(labels, object if isinstance(labels[0], str) else None),
        np.arange(len(labels)),
    ]
    options |= {"geometry_type": "Unknown", "crs": crs if declared else None}
    pyogrio.raw.write(path, shapes, fields, ["class", "number"], **options)
    return path


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".shp"])
@pytest.mark.parametrize("crs", ["EPSG:32610", "EPSG:4326", "EPSG:3857", None])
def test_pixels_get_the_class_that_contains_their_center(tmp_path, scene, rng, suffix, crs):
    corners = rng.uniform(0, 28, (3, 2))
    ring = box(32, 2, 50, 20).difference(box(36, 6, 40, 10))
    shapes = [shapely.Polygon(corners), shapely.MultiPolygon([ring, box(55, 30, 70, 50)])]
    path = write_features(
        tmp_path / f"a{suffix}", shapes, ["forêt", "sea"], crs or GEOREFERENCE["crs"], bool(crs)
    )
    expected = np.full((40, 60), "", "U5")
    centers = np.column_stack([COLUMNS.ravel(), ROWS.ravel()]) + 0.5
    expected[Outline(corners).contains_points(centers).reshape(40, 60)] = "forêt"
    expected[2:20, 32:50] = expected[30:, 55:] = "sea"
    expected[6:10, 36:40] = ""
    labels = pickle.loads(pickle.dumps(read_polygons(path, scene, field="CLASS")))
    assert_array_equal(labels[:].filled(""), expected)
    assert_array_equal(labels[7:33, 11:58].filled(""), expected[7:33, 11:58])


@pytest.mark.parametrize("step", [1, -1])
def test_islands_take_precedence_and_other_overlaps_are_unlabeled(tmp_path, scene, step):
    shapes = [
        box(0, 0, 30, 30),
        box(5, 5, 20, 20),
        box(8, 8, 10, 10),
        box(25, 0, 40, 10),
        box(38, 0, 45, 10),
    ]
    path = write_features(tmp_path / "a.gpkg", shapes[::step], [0, 1, 0, 255, 255][::step])
    expected = np.full((40, 60), 7)
    expected[:30, :30], expected[5:20, 5:20], expected[8:10, 8:10] = 0, 1, 0
    expected[:10, 25:45], expected[:10, 25:30] = 255, -1
    with pytest.warns(UserWarning, match="1 pair"):
        assert_array_equal(read_polygons(path, scene, field="class", background=7), expected)


def test_lines_points_subpixel_and_self_intersecting_polygons_are_drawn(tmp_path, scene):
    shapes = [
        shapely.LineString([(2.5, 2.5), (20.5, 2.5)]),
        shapely.Point(30.9, 5.1),
        box(40.1, 5.1, 40.2, 5.2),
        shapely.Polygon([(0, 20), (20, 40), (20, 20), (0, 40)]),
    ]
    with pytest.warns(UserWarning, match=r"1 feature.*self-intersecting.*index 3"):
        labels = read_polygons(
            write_features(tmp_path / "a.gpkg", shapes, [1, 2, 3, 4]), scene, field="class"
        )[:]
    assert (labels[2, 2:21] == 1).filled(False).all() and (labels == 1).sum() == 19
    assert [np.argwhere(labels == k).tolist() for k in (2, 3)] == [[[5, 30]], [[5, 40]]]
    assert labels[30, 2] == labels[30, 18] == 4


@pytest.mark.parametrize("labels", [["a", None, " ", "b"], [3, np.nan, np.nan, 4]])
def test_null_classes_and_far_polygons_are_counted(tmp_path, scene, labels):
    shapes = [box(0, 0, 9, 9), box(10, 0, 19, 9), box(20, 0, 29, 9), box(900, 0, 909, 9)]
    with pytest.warns(UserWarning, match="2 feature.*without a class.*1 feature.*outside"):
        result = read_polygons(
            write_features(tmp_path / "a.gpkg", shapes, labels), scene, field="class"
        )[:]
    assert result.compressed().tolist() == labels[:1] * 81


def write_geojson(path, *shapes):
    features = [
        {"type": "Feature", "properties": {"name": "a"}, "geometry": shape.__geo_interface__}
        for shape in shapes
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def test_a_polygon_outside_the_projection_domain_is_reported(tmp_path, scene):
    path = write_geojson(tmp_path / "a.geojson", box(-124, 37, -122, 39), box(-34, 0, -33, 1))
    with pytest.warns(UserWarning, match="1 feature.*outside"):
        assert read_polygons(path, scene)[:].count() == 2400


@pytest.mark.parametrize("sign", [1, -1])
def test_plain_images_take_pixel_coordinates(tmp_path, sign):
    path = write_geojson(tmp_path / "a.json", box(10, 5 * sign, 30, 15 * sign))
    result = read_polygons(path, np.zeros((40, 60)))[:]
    assert result.count() == result[5:15, 10:30].count() == 200
    with pytest.raises(ValueError, match="Georeference"):
        read_polygons(write_geojson(path, box(10.1, 30.1, 10.2, 30.2)), np.zeros((40, 60)))


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_control_points_georeference_the_polygons(tmp_path):
    corners = [(0, 0), (0, 60), (40, 0)]
    points = [GroundControlPoint(r, c, *convert_to_map(c, r)) for r, c in corners]
    radar = write_raster(tmp_path / "radar.tif", gcps=points, crs=GEOREFERENCE["crs"])
    path = write_features(tmp_path / "a.gpkg", [box(10, 5, 30, 15)], [1], "EPSG:4326")
    result = read_polygons(path, radar, field="class")[:]
    assert result.count() == result[5:15, 10:30].count() == 200


def test_layer_field_and_extent_errors(tmp_path, scene):
    path = write_features(tmp_path / "a.gpkg", [box(0, 0, 9, 9)], [1.5], layer="near")
    write_features(path, [box(900, 0, 909, 9)], [1], layer="far")
    for options, message in (
        ({}, "several layers.*'near', 'far'"),
        ({"layer": "near"}, "several fields.*'class', 'number'"),
        ({"layer": "near", "field": "kind"}, "no field 'kind'"),
        ({"layer": "near", "field": "class"}, "1.5"),
        ({"layer": "far", "field": "class"}, "No polygon.*EPSG:32610"),
    ):
        with pytest.raises(ValueError, match=message):
            read_polygons(path, scene, **options)


def test_a_huge_raster_needs_no_map_in_memory(tmp_path):
    huge = write_raster(tmp_path / "huge.tif", 50_000, 50_000, **GEOREFERENCE)
    path = write_features(tmp_path / "a.gpkg", [box(40_000, 100, 49_000, 49_000)], ["a"])
    tracemalloc.start()
    window = read_polygons(path, huge, field="class")[90:110, 39_990:40_010]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert window.count() == 100 and peak < 1e7


def write_labelme(path, *shapes, **entries):
    shapes = [dict(zip(("label", "shape_type", "points", "mask"), s, strict=False)) for s in shapes]
    path.write_text(json.dumps({"imageHeight": 40, "imageWidth": 60, "shapes": shapes} | entries))
    return path


def encode_png(array):
    Image.fromarray(array).save(content := BytesIO(), "PNG")
    return b64encode(content.getvalue()).decode()


SQUARE = (abs(COLUMNS - 20) <= 10) & (abs(ROWS - 15) <= 10)
CORNERS = [[10, 5], [30, 5], [30, 25], [10, 25]]
PATCH = np.tri(21, dtype=np.uint8)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (("polygon", CORNERS), SQUARE),
        ((None, CORNERS), SQUARE),
        (("oriented_rectangle", CORNERS), SQUARE),
        (("rectangle", [[30, 5], [10, 25]]), SQUARE),
        (("circle", [[30, 20], [39, 32]]), np.hypot(COLUMNS - 30, ROWS - 20) < 15.5),
        (("point", [[30, 20]]), np.hypot(COLUMNS - 30, ROWS - 20) < 5.5),
        (("points", [[30, 20]]), np.hypot(COLUMNS - 30, ROWS - 20) < 5.5),
        (("line", [[0, 20], [59, 20]]), abs(ROWS - 20.5) < 5),
        (("linestrip", [[0, 20], [30, 20], [59, 20]]), abs(ROWS - 20.5) < 5),
        (("mask", CORNERS[::2], encode_png(PATCH)), SQUARE & (ROWS - 5 >= COLUMNS - 10)),
    ],
)
def test_each_labelme_shape(tmp_path, shape, expected):
    result = read_labels(write_labelme(tmp_path / "a.json", ("rust", *shape))).filled("") == "rust"
    assert np.count_nonzero(result != expected) <= 0.02 * expected.sum()


def test_labelme_order_background_and_old_files(tmp_path):
    shapes = [
        ("b", "polygon", CORNERS),
        ("a", "point", [[20, 15]]),
        ("__ignore__", "point", [[0, 0]]),
    ]
    old = {"imageHeight": None, "imageData": encode_png(np.zeros((40, 60), np.uint8))}
    result = read_labels(write_labelme(tmp_path / "a.json", *shapes, **old), background="metal")
    assert result[[6, 15, 0, 39], [11, 20, 0, 59]].tolist() == ["b", "a", None, "metal"]
    assert read_labels(write_labelme(tmp_path / "a.json")).count() == 0
    with pytest.raises(ValueError, match=r"a\.json.*'blob'"):
        read_labels(write_labelme(tmp_path / "a.json", ("a", "blob", CORNERS)))


IMAGE = np.zeros((40, 60), np.uint8)
NAN = float("nan")
BOW_TIE = [[35, 5], [55, 25], [55, 5], [35, 25]]


def list_classes(labels):
    return np.unique(np.ma.compressed(labels[:])).tolist()


def make_feature(properties, geometry):
    geometry = getattr(geometry, "__geo_interface__", geometry)
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def write_json(path, content):
    path.write_text(json.dumps(content))
    return path


def make_polygon(points):
    return {"type": "Polygon", "coordinates": [points]}


def test_labelme_background_label_is_the_background_class(tmp_path):
    shapes = ("rust", "polygon", CORNERS), ("_background_", "point", [[20, 15]])
    path = write_labelme(tmp_path / "a.json", *shapes)
    assert read_labels(path, background="steel")[[15, 6, 0], [20, 11, 0]].tolist() == [
        "steel",
        "rust",
        "steel",
    ]
    assert list_classes(read_labels(path)) == ["_background_", "rust"]


@pytest.mark.parametrize(
    ("shape", "message", "is_drawn"),
    [
        (("b", "polygon", [[35, 5], [55, 5], [NAN, 25]]), "non-finite", False),
        (("b", "polygon", [[35, 5], [55, 5], [None, 25]]), "non-finite", False),
        (("b", "polygon", [[35, 5], [55, 5], [1e12, 25]]), "malformed", False),
        (("b", "polygon", [[35, 5], [55], [45, 25]]), "malformed", False),
        (("b", "polygon", []), "malformed", False),
        (("b", "rectangle", None), "malformed", False),
        (("b", "circle", [[45, 15], [NAN, 15]]), "non-finite", False),
        (("b", "polygon", [[35, 5], [55, 5]]), "degenerate", False),
        (("b", "polygon", [[35, 5], [45, 15], [55, 25]]), "degenerate", False),
        (("b", "rectangle", [[35, 5], [35, 25]]), "degenerate", False),
        (("b", "circle", [[45, 15], [45, 15]]), "degenerate", False),
        (("b", "line", [[45, 15]]), "degenerate", False),
        (("b", "mask", CORNERS[::2], encode_png(0 * PATCH)), "degenerate", False),
        (("b", "polygon", [[135, 5], [155, 5], [155, 25]]), "outside", False),
        (("b", "point", [[-20, 5]]), "outside", False),
        ((None, "polygon", CORNERS), "without a class", False),
        ((" ", "polygon", CORNERS), "without a class", False),
        (("b", "rectangle", [[50, 5], [200, 25]]), "clipped", True),
        (("b", "polygon", BOW_TIE), "self-intersecting", True),
    ],
)
def test_invalid_labelme_shapes_give_a_warning(tmp_path, shape, message, is_drawn):
    path = write_labelme(tmp_path / "a.json", ("a", "polygon", CORNERS), shape)
    with pytest.warns(UserWarning, match=rf"a\.json', 1 shape.*{message}.*index 1"):
        labels = read_labels(path).filled("")
    assert_array_equal(labels == "a", SQUARE)
    assert (labels == "b").any() == is_drawn


@pytest.mark.filterwarnings("error")
def test_a_slit_to_a_hole_is_not_a_self_intersection(tmp_path):
    hole = [[15, 10], [15, 20], [25, 20], [25, 10], [15, 10]]
    path = write_labelme(tmp_path / "a.json", ("a", "polygon", [*CORNERS, CORNERS[0], *hole]))
    assert read_labels(path)[[7, 15], [20, 20]].tolist() == ["a", None]


@pytest.mark.parametrize(
    ("geometry", "message", "is_drawn"),
    [
        (None, "without a polygon", False),
        ({"type": "Polygon", "coordinates": []}, "without a polygon", False),
        ({"type": "Blob", "coordinates": [CORNERS]}, "malformed", False),
        ({"type": "Polygon", "coordinates": CORNERS}, "malformed", False),
        (make_polygon([[35, 5], [55, 5]]), "malformed", False),
        (make_polygon([[35, 5], [55, 5], [NAN, 25], [35, 25]]), "non-finite", False),
        (make_polygon([[35, 5], [45, 15], [55, 25], [35, 5]]), "degenerate", False),
        (box(60, 5, 70, 25), "outside", False),
        (box(50, 5, 200, 25), "clipped", True),
        (make_polygon(BOW_TIE), "self-intersecting", True),
    ],
)
def test_invalid_geojson_features_give_a_warning(tmp_path, geometry, message, is_drawn):
    features = [make_feature({"c": "a"}, box(10, 5, 31, 26)), make_feature({"c": "b"}, geometry)]
    with pytest.warns(UserWarning, match=rf"1 feature.*{message}.*index 1"):
        labels = read_polygons(write_json(tmp_path / "a.geojson", features), IMAGE)[:].filled("")
    assert_array_equal(labels == "a", SQUARE)
    assert (labels == "b").any() == is_drawn


def test_entries_that_are_not_features_give_a_warning(tmp_path):
    features = [make_feature({"c": 1}, box(0, 0, 9, 9)), None, make_polygon(CORNERS)]
    path = write_json(tmp_path / "a.geojson", {"type": "FeatureCollection", "features": features})
    with pytest.warns(UserWarning, match="index 1, 2"):
        assert read_polygons(path, IMAGE)[:].count() == 81


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("shape", "count"),
    [
        (box(20, 20, 26, 26), 36),
        (box(20, 20, 21, 21), 1),
        (box(5, 20.1, 55, 20.3), 1),
        (shapely.Point(20, 20), 1),
        (shapely.GeometryCollection([shapely.MultiPoint([(1, 1), (3, 3)]), box(9, 9, 12, 12)]), 11),
    ],
)
def test_small_shapes_in_pixel_coordinates(tmp_path, shape, count):
    assert read_polygons(write_geojson(tmp_path / "a.geojson", shape), IMAGE)[:].count() == count


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["10-11-12", "2020/01/02"], ["10-11-12", "2020/01/02"]),
        (["10:30", "11:45"], ["10:30", "11:45"]),
        (["01", "1"], ["01", "1"]),
        ([1, 2.0], [1, 2]),
        ([1, "a"], ["1", "a"]),
        (["for\u00eat", "fore\u0302t "], ["for\u00eat"]),
    ],
)
def test_geojson_classes_are_read_verbatim(tmp_path, values, expected):
    features = [make_feature({"c": v}, box(20 * i, 0, 20 * i + 9, 9)) for i, v in enumerate(values)]
    assert list_classes(read_polygons(write_json(tmp_path / "a.json", features), IMAGE)) == expected


def test_class_names_are_normalized_in_every_format(tmp_path, scene):
    names = [unicodedata.normalize(form, "forêt") for form in ("NFC", "NFD")]
    gis_path = write_features(tmp_path / "a.gpkg", [box(0, 0, 9, 9), box(20, 0, 29, 9)], names)
    labelme_path = write_labelme(
        tmp_path / "a.json", *((name, "polygon", CORNERS) for name in names)
    )
    write_image(tmp_path / "a.png", np.array([names]))
    for labels in (
        read_polygons(gis_path, scene, field="class", background=names[1]),
        read_labels(labelme_path, background=names[1]),
        read_labels(tmp_path / "a.png"),
    ):
        assert list_classes(labels) == names[:1]


@pytest.mark.parametrize(
    ("encoding", "has_cpg", "names"),
    [
        ("UTF-8", False, ["forêt", "voilà", "水田"]),
        ("ISO-8859-1", False, ["forêt", "voilà", "Öl"]),
        ("ISO-8859-1", True, ["forêt", "Ã©", "Öl"]),
        ("CP1251", True, ["лес", "поле", "луг"]),
    ],
)
def test_shapefile_encodings(tmp_path, scene, encoding, has_cpg, names):
    shapes = [box(x, 0, x + 9, 9) for x in (0, 20, 40)]
    path = write_features(tmp_path / "a.shp", shapes, names, encoding=encoding)
    if not has_cpg:
        path.with_suffix(".cpg").unlink()
    assert read_polygons(path, scene, field="class")[:][0, 1::20].tolist() == names


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".shp"])
@pytest.mark.parametrize(
    ("directory", "stem"), [("done!", "a"), ("a.zip!b", "c;d"), ("a b#%20", "c!,d")]
)
def test_paths_are_not_parsed_as_uris(tmp_path, scene, suffix, directory, stem):
    write_features(tmp_path / f"source{suffix}", [box(0, 0, 9, 9)], ["forêt"])
    (tmp_path / directory).mkdir()
    for file in list(tmp_path.glob("source.*")):
        file.rename(tmp_path / directory / f"{stem}{file.suffix}")
    labels = read_polygons(tmp_path / directory / f"{stem}{suffix}", scene, field="class")
    assert labels[:].compressed().tolist() == ["forêt"] * 81


def test_edits_in_a_write_ahead_log_are_read(tmp_path, scene):
    path = write_features(tmp_path / "a.gpkg", [box(0, 0, 9, 9)], ["old"], SPATIAL_INDEX="NO")
    path = path.rename(tmp_path / "open!.gpkg")
    with closing(sqlite3.connect(path, autocommit=True)) as connection:
        connection.executescript("PRAGMA journal_mode=WAL; UPDATE a SET class='new'")
        assert list_classes(read_polygons(path, scene, field="class")) == ["new"]


def write_geographic_raster(path, left, pixel_size=1.0):
    transform = rasterio.Affine(pixel_size, 0, left, 0, -1, 20)
    return write_raster(path, crs="EPSG:4326", transform=transform)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("left", "west", "east", "columns"),
    [
        (200, -150, -140, range(10, 20)),
        (-160, 210, 220, range(10, 20)),
        (150, 175, -175, range(25, 35)),
        (-210, 175, 185, range(25, 35)),
        (-30, 355, 5, range(25, 35)),
    ],
)
def test_longitudes_are_periodic(tmp_path, left, west, east, columns):
    image = write_geographic_raster(tmp_path / "a.tif", left)
    labels = read_polygons(write_geojson(tmp_path / "a.geojson", box(west, 0, east, 10)), image)[:]
    assert_array_equal(~labels.mask, np.isin(COLUMNS, columns) & (ROWS // 10 == 1))


def test_a_polygon_wraps_around_a_global_raster(tmp_path):
    image = write_geographic_raster(tmp_path / "a.tif", 0, pixel_size=6)
    labels = read_polygons(write_geojson(tmp_path / "a.geojson", box(-12, 0, 12, 10)), image)[:]
    assert np.flatnonzero(labels.count(axis=0)).tolist() == [0, 1, 58, 59]
    with pytest.warns(UserWarning, match="antimeridian"):
        labels = read_polygons(write_geojson(tmp_path / "a.geojson", box(174, 0, -174, 10)), image)[
            :
        ]
    assert np.flatnonzero(labels.count(axis=0)).tolist() == [29, 30]


def test_a_polygon_across_the_antimeridian_does_not_span_a_mercator_scene(tmp_path):
    degree = 2 * np.pi * 6_378_137 / 360
    transform = rasterio.Affine(degree, 0, 120 * degree, 0, -degree, 20 * degree)
    image = write_raster(tmp_path / "a.tif", crs="EPSG:3857", transform=transform)
    labels = read_polygons(write_geojson(tmp_path / "a.geojson", box(175, 0, -175, 5)), image)[:]
    assert np.flatnonzero(labels.count(axis=0)).tolist() == list(range(55, 60))


@pytest.mark.parametrize("left", [60, 100])
def test_swapped_axes_are_named(tmp_path, left):
    image = write_geographic_raster(tmp_path / "a.tif", left)
    with pytest.raises(ValueError, match="axis order"):
        read_polygons(write_geojson(tmp_path / "a.geojson", box(0, left + 5, 10, left + 9)), image)


@pytest.mark.parametrize(
    "name",
    [
        "EPSG:4326",
        "urn:ogc:def:crs:OGC:1.3:CRS84",
        "urn:ogc:def:crs:EPSG:6.6:4326",
        "http://www.opengis.net/def/crs/EPSG/0/4326",
    ],
)
def test_geojson_crs_names(tmp_path, scene, name):
    path = write_features(tmp_path / "a.geojson", [box(10, 5, 31, 26)], [1], "EPSG:4326")
    write_json(
        path, json.loads(path.read_text()) | {"crs": {"type": "name", "properties": {"name": name}}}
    )
    assert_array_equal(~read_polygons(path, scene, field="class")[:].mask, SQUARE)


def make_qupath_feature(classification, shape, **properties):
    properties |= {"objectType": "annotation", "classification": classification, "name": "ROI"}
    return make_feature(properties, shape)


@pytest.mark.parametrize("is_collection", [False, True])
def test_qupath_classifications_are_drawn_in_pixel_coordinates(tmp_path, scene, is_collection):
    cell = make_qupath_feature({"names": ["Tumor", "Positive"]}, box(12, 7, 15, 10))
    features = [
        make_qupath_feature(
            {"name": "Stroma", "color": [1, 2, 3]}, box(10, 5, 31, 26), childObjects=[cell]
        ),
        make_qupath_feature(None, box(40, 0, 50, 10)),
    ]
    content = {"type": "FeatureCollection", "features": features} if is_collection else features
    expected = np.where(SQUARE, "Stroma", "").astype("U15")
    expected[7:10, 12:15] = "Tumor: Positive"
    with pytest.warns(UserWarning, match="1 feature.*without a class"):
        labels = read_labels(write_json(tmp_path / "a.geojson", content), image=scene)
    assert_array_equal(labels.filled(""), expected)


def test_ambiguous_qupath_exports_are_rejected(tmp_path):
    feature = make_qupath_feature({"name": "Tumor"}, make_polygon(CORNERS))
    other_plane = feature | {
        "geometry": make_polygon(CORNERS) | {"plane": {"c": -1, "z": 2, "t": 0}}
    }
    for features, image, message in (
        ([feature, other_plane], IMAGE, "several z or t planes"),
        ([feature], [IMAGE, IMAGE], "one image"),
        ([make_feature({"objectType": "annotation"}, box(0, 0, 9, 9))], IMAGE, "'classification'"),
    ):
        with pytest.raises(ValueError, match=message):
            read_polygons(write_json(tmp_path / "a.geojson", features), image)


def test_pixel_coordinates_on_several_images_give_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="same pixels of 2 images"):
        read_polygons(write_geojson(tmp_path / "a.geojson", box(0, 0, 9, 9)), [IMAGE, IMAGE])
