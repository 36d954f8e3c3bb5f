"""Reading and writing images, label maps, polygons, georeferenced rasters, tables and models."""

from ._annotations import POLYGON_SUFFIXES, detect_label_format
from ._geotiff import GeoTIFF
from ._image_file import ImageFile
from ._images import IMAGE_SUFFIXES, read_image, read_stack
from ._labels import read_labels
from ._models import load_model, save_model
from ._outputs import check_outputs
from ._polygons import read_polygons
from ._streaming import anomaly_geotiff, features_geotiff, segment_geotiff
from ._tables import write_table
from ._writing import write_image

__all__ = [
    "IMAGE_SUFFIXES",
    "POLYGON_SUFFIXES",
    "GeoTIFF",
    "ImageFile",
    "anomaly_geotiff",
    "check_outputs",
    "detect_label_format",
    "features_geotiff",
    "load_model",
    "read_image",
    "read_labels",
    "read_polygons",
    "read_stack",
    "save_model",
    "segment_geotiff",
    "write_image",
    "write_table",
]
