"""Plots of banks, bands, fits, features and segmentations. Needs the ``plot`` extra.

Each function draws into one `~matplotlib.axes.Axes`, a new one unless `ax` is given, and returns it.
"""

from ._defects import plot_defects
from ._filters import plot_frequency_coverage, plot_kernels
from ._fits import plot_distances, plot_fit
from ._importance import plot_feature_importance
from ._responses import plot_feature_maps, plot_subbands
from ._segmentation import plot_segmentation
from ._uncertainty import plot_uncertainty

__all__ = [
    "plot_defects",
    "plot_distances",
    "plot_feature_importance",
    "plot_feature_maps",
    "plot_fit",
    "plot_frequency_coverage",
    "plot_kernels",
    "plot_segmentation",
    "plot_subbands",
    "plot_uncertainty",
]
