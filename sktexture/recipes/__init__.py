"""Ready pipelines. Each is an ordinary composition, with every part open to a search."""

from ._classification import (
    make_swdm_classifier,
    make_texture_classifier,
    make_texture_descriptor,
    make_texture_regressor,
)
from ._defects import make_defect_detector
from ._segmentation import (
    make_alpha_stable_segmenter,
    make_texture_segmenter,
    make_unsupervised_segmenter,
)

__all__ = [
    "make_alpha_stable_segmenter",
    "make_defect_detector",
    "make_swdm_classifier",
    "make_texture_classifier",
    "make_texture_descriptor",
    "make_texture_regressor",
    "make_texture_segmenter",
    "make_unsupervised_segmenter",
]
