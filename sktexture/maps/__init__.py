"""Label map decoding and validation, pixel sampling, spatial folds and tiled prediction."""

from ._alignment import align_labels
from ._collages import get_image_classes, make_collages
from ._counting import count_labels
from ._engine import MapEngine, MapTile, assemble_tiles, average_tiles, check_float_maps
from ._folds import SpatialBlockKFold
from ._label_maps import NO_CLASS, LabelFormat, check_unicode_forms, is_label_image
from ._labelled_tiles import LabelledTile, select_labelled_tiles
from ._noise_augmentation import add_noisy_copies
from ._pixel_model import PixelModel, ScoreGrid
from ._rare_classes import paste_rare_classes
from ._sampling import TrainingSet, labeled_pixels, sample_maps, sample_pixels
from ._validation import check_maps, convert_object_labels, read_maps

__all__ = [
    "NO_CLASS",
    "LabelFormat",
    "LabelledTile",
    "MapEngine",
    "MapTile",
    "PixelModel",
    "ScoreGrid",
    "SpatialBlockKFold",
    "TrainingSet",
    "add_noisy_copies",
    "align_labels",
    "assemble_tiles",
    "average_tiles",
    "check_float_maps",
    "check_maps",
    "check_unicode_forms",
    "convert_object_labels",
    "count_labels",
    "get_image_classes",
    "is_label_image",
    "labeled_pixels",
    "make_collages",
    "paste_rare_classes",
    "read_maps",
    "sample_maps",
    "sample_pixels",
    "select_labelled_tiles",
]
