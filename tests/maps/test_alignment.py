"""Label rasters are aligned across equivalent CRS definitions and longitude conventions."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from rasterio import CRS

from sktexture.images import Georeference, View
from sktexture.maps import align_labels

LABELS = np.arange(18 * 36).reshape(18, 36)
UTM = "+proj=utm +zone=10 +ellps=WGS84 +units=m"


def make_raster(array, crs, left, top, pixel_size=10):
    georeference = Georeference(np.array([[pixel_size, 0, left], [0, -pixel_size, top]]), crs)
    return View(array.__getitem__, array.shape, array.dtype, georeference=georeference)


@pytest.mark.parametrize(
    ("label_crs", "image_crs", "left", "top"),
    [
        ("OGC:CRS84", "EPSG:4326", -180, 90),
        (UTM, "EPSG:32610", 550_000, 4_180_000),
        ("EPSG:32610+5703", "EPSG:32610", 550_000, 4_180_000),
        (CRS.from_epsg(3035).to_wkt(version="WKT1_ESRI"), "EPSG:3035", 4e6, 3e6),
    ],
)
def test_equivalent_crs_definitions_are_accepted(label_crs, image_crs, left, top):
    labels, image = (make_raster(LABELS, crs, left, top) for crs in (label_crs, image_crs))
    assert_array_equal(align_labels(labels, image, "a", "b"), LABELS)


@pytest.mark.parametrize("crs", ["EPSG:32611", "EPSG:26710", "EPSG:4326", 'LOCAL_CS["site"]'])
def test_another_crs_is_rejected(crs):
    labels, image = (make_raster(LABELS, name, 550_000, 4_180_000) for name in (crs, UTM))
    with pytest.raises(ValueError, match="CRS"):
        align_labels(labels, image, "a", "b")


def test_longitudes_are_periodic():
    def align(labels, label_left, image, image_left):
        labels = make_raster(labels, "EPSG:4326", label_left, 90)
        return align_labels(labels, make_raster(image, "EPSG:4326", image_left, 90), "a", "b")[:]

    assert_array_equal(align(LABELS, 0, LABELS, -180), np.roll(LABELS, 18, axis=1))
    assert_array_equal(align(LABELS, -180, LABELS[:, :4], 160), LABELS[:, [34, 35, 0, 1]])
    assert_array_equal(align(LABELS[:, :4], 230, LABELS[:, :4], -130), LABELS[:, :4])
    result = align(LABELS[:, :4], 160, LABELS, -180)
    assert result.count() == 18 * 4
    assert_array_equal(result[:, [34, 35, 0, 1]], LABELS[:, :4])
