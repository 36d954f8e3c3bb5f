"""Texture classification and segmentation as scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._version import __version__

# Names are imported on first use, so that `sktexture --help` does not import scikit-learn.
if TYPE_CHECKING:
    from .banks import (
        Band,
        BaseBank,
        ContourletBank,
        GaborBank,
        InvariantBank,
        OGDFBank,
        Responses,
        ScaleSpaceBank,
        Subbands,
        WaveletBank,
    )
    from .defects import Defect, DefectDetector
    from .features import (
        AlphaStableFeatures,
        BandFeatures,
        BaseFeatures,
        Columns,
        CooccurrenceFeatures,
        DistributionFeatures,
        FractalFeatures,
        JointFeatures,
        LBPFeatures,
        MomentFeatures,
        PixelFeatures,
        SlidingWindowFeatures,
        SWDMFeatures,
        region_features,
    )
    from .images import Pixels
    from .maps import ScoreGrid, SpatialBlockKFold, labeled_pixels, sample_pixels
    from .models import (
        ColumnSelector,
        NoisyMLPClassifier,
        PixelNetworkClassifier,
        ScaleEmbedding,
        ScaleVotingClassifier,
        SplineRegressionClassifier,
        SplineRegressor,
        Voter,
    )
    from .priors import BasePrior, ContextPrior, PottsPrior
    from .recipes import (
        make_alpha_stable_segmenter,
        make_defect_detector,
        make_swdm_classifier,
        make_texture_classifier,
        make_texture_descriptor,
        make_texture_regressor,
        make_texture_segmenter,
        make_unsupervised_segmenter,
    )
    from .segmentation import TextureSegmenter, UnsupervisedSegmenter, make_pixel_scorer

__all__ = [
    "AlphaStableFeatures",
    "Band",
    "BandFeatures",
    "BaseBank",
    "BaseFeatures",
    "BasePrior",
    "ColumnSelector",
    "Columns",
    "ContextPrior",
    "ContourletBank",
    "CooccurrenceFeatures",
    "Defect",
    "DefectDetector",
    "DistributionFeatures",
    "FractalFeatures",
    "GaborBank",
    "InvariantBank",
    "JointFeatures",
    "LBPFeatures",
    "MomentFeatures",
    "NoisyMLPClassifier",
    "OGDFBank",
    "PixelFeatures",
    "PixelNetworkClassifier",
    "Pixels",
    "PottsPrior",
    "Responses",
    "SWDMFeatures",
    "ScaleEmbedding",
    "ScaleSpaceBank",
    "ScaleVotingClassifier",
    "ScoreGrid",
    "SlidingWindowFeatures",
    "SpatialBlockKFold",
    "SplineRegressionClassifier",
    "SplineRegressor",
    "Subbands",
    "TextureSegmenter",
    "UnsupervisedSegmenter",
    "Voter",
    "WaveletBank",
    "__version__",
    "labeled_pixels",
    "make_alpha_stable_segmenter",
    "make_defect_detector",
    "make_pixel_scorer",
    "make_swdm_classifier",
    "make_texture_classifier",
    "make_texture_descriptor",
    "make_texture_regressor",
    "make_texture_segmenter",
    "make_unsupervised_segmenter",
    "region_features",
    "sample_pixels",
]

_PACKAGES = (
    "banks",
    "defects",
    "features",
    "filters",
    "images",
    "maps",
    "models",
    "priors",
    "recipes",
    "segmentation",
    "stats",
)


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f".{name}", __name__)
    for package in map(__getattr__, _PACKAGES if name in __all__ else ()):
        if name in package.__all__:
            return getattr(package, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, *_PACKAGES})
