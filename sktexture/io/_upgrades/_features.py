"""Upgrades of banks and features steps."""

from copy import copy
from typing import Any

import numpy as np

from ...banks import InvariantBank, InvariantTuning, ScaleSpaceBank
from ...features import (
    JointFeatures,
    JointTuning,
    MomentFeatures,
    MomentTuning,
    SlidingWindowFeatures,
)

CLASS_RENAMES: dict[str, str] = {}
ATTRIBUTE_RENAMES = {
    "ScaleSpaceTuning": {
        "flat": "noise_floor",
        "flat_colour": "colour_noise_floor",
        "doubt": "bend_epsilon",
    },
    "InvariantTuning": {
        "neighbourhood": "mean_sigma",
        "modulation": "modulation_sigma",
        "flat": "noise_floor",
        "doubt": "direction_epsilon",
    },
    "JointTuning": {
        "faintest": "max_relative_resolution",
        "frame_noise": "frame_tolerance",
        "spike_share": "max_spike_fraction",
        "outlier_share": "max_outlier_fraction",
    },
}


def upgrade_format_1(component: Any) -> None:
    if isinstance(component, InvariantBank):
        component.tuning_ = InvariantTuning(4.0, 3.0, 0.01, 1e-3, 0.6, 0.75**0.5)
        if hasattr(component, "bands_"):
            component.steps_ = list(
                {band.scale: band.step[0] for band in component.bands_}.values()
            )
            del component.subsampled_
    elif isinstance(component, JointFeatures):
        component.clean = component.extras = False
        component.tuning_ = JointTuning(0.1, 1e-5, np.inf, 0.0, np.inf, 0.0, 0.0, "float64")
        if hasattr(component, "columns_"):  # Only the names of the selected columns were stored.
            selected_names = iter(component.feature_names_)
            component.feature_names_ = [
                next(selected_names) if is_selected else "" for is_selected in component.columns_
            ]
    elif isinstance(component, MomentFeatures):
        component.tuning_ = MomentTuning(floor=2.0**-14, unitless_floor=1e-3, ratio_floor=0.01)
    elif isinstance(component, SlidingWindowFeatures) and hasattr(component, "stride_"):
        _fit_window_statistic(component)


def _fit_window_statistic(step: SlidingWindowFeatures) -> None:
    """In format 1, `features` was used unfitted, and there was no ``features_``."""
    statistic = step.features_ = copy(step.features)
    statistic.bank_, statistic.n_channels_in_ = step.bank_, step.n_channels_in_
    names = step.feature_names_[: len(step.feature_names_) // len(step.windows_)]
    statistic.feature_names_ = [name.rpartition("_window")[0] for name in names]
    if isinstance(statistic, JointFeatures):
        statistic.columns_ = np.ones(len(names), bool)


def upgrade_format_2(component: Any) -> None:
    # Bands had no metadata.
    if isinstance(component, InvariantBank | ScaleSpaceBank) and hasattr(component, "bands_"):
        component.bands_ = component.describe_bands()
