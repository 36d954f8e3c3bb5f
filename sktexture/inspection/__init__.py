"""Evaluation of segmentations and inspection of models. Tables need the ``tables`` extra."""

from ._cross_validation import cross_val_maps
from ._importance import feature_importance
from ._reports import area_fractions, segmentation_report

__all__ = ["area_fractions", "cross_val_maps", "feature_importance", "segmentation_report"]
