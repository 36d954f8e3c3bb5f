"""The supervised and unsupervised segmenters."""

from ._scoring import make_pixel_scorer
from ._segmenter import TextureSegmenter
from ._unsupervised import UnsupervisedSegmenter

__all__ = ["TextureSegmenter", "UnsupervisedSegmenter", "make_pixel_scorer"]
