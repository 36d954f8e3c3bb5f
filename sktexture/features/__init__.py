"""Features steps: estimators that turn `Subbands` or images into a table."""

from ._bandwise import BandFeatures
from ._base import BaseFeatures, Columns
from ._cooccurrence import CooccurrenceFeatures
from ._discovery import find_pixel_steps
from ._distributions import AlphaStableFeatures, DistributionFeatures, SWDMFeatures
from ._fractal import FractalFeatures
from ._joint import JointFeatures
from ._joint_tuning import JointTuning
from ._lbp import LBPFeatures
from ._local import LocalFeatures
from ._moments import MomentFeatures, MomentTuning
from ._pixel import PixelFeatures
from ._regions import region_features
from ._sliding import SlidingWindowFeatures
from ._step import FeatureStep

__all__ = [
    "AlphaStableFeatures",
    "BandFeatures",
    "BaseFeatures",
    "Columns",
    "CooccurrenceFeatures",
    "DistributionFeatures",
    "FeatureStep",
    "FractalFeatures",
    "JointFeatures",
    "JointTuning",
    "LBPFeatures",
    "LocalFeatures",
    "MomentFeatures",
    "MomentTuning",
    "PixelFeatures",
    "SWDMFeatures",
    "SlidingWindowFeatures",
    "find_pixel_steps",
    "region_features",
]
