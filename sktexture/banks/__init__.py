"""Filter banks: estimators that turn images into `Subbands`."""

from ._band import Band, resample_band
from ._base import BaseBank, PixelBank
from ._contourlet import ContourletBank
from ._contract import BankContract
from ._gabor import GaborBank
from ._invariant import InvariantBank
from ._invariant_maps import InvariantTuning
from ._ogdf import OGDFBank
from ._responses import Responses
from ._scale_space import ScaleSpaceBank
from ._stage import Stage
from ._subbands import Subbands
from ._wavelet import WaveletBank

__all__ = [
    "Band",
    "BankContract",
    "BaseBank",
    "ContourletBank",
    "GaborBank",
    "InvariantBank",
    "InvariantTuning",
    "OGDFBank",
    "PixelBank",
    "Responses",
    "ScaleSpaceBank",
    "Stage",
    "Subbands",
    "WaveletBank",
    "resample_band",
]
