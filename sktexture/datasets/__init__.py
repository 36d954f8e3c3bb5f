"""Synthetic textures, mosaics, sample photographs, and loaders for directories of images."""

from ._class_directories import load_image_folder
from ._labeled_images import load_labeled_images
from ._listing import list_images
from ._mosaics import make_mosaic
from ._samples import load_sample_textures
from ._textures import make_textures

__all__ = [
    "list_images",
    "load_image_folder",
    "load_labeled_images",
    "load_sample_textures",
    "make_mosaic",
    "make_textures",
]
