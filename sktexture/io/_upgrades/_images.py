"""Upgrades of the input statistics that every estimator stores."""

from typing import Any

import numpy as np

from ...images import ChannelModel, Extent, TrainingInput, ValueRanges

CLASS_RENAMES: dict[str, str] = {}
ATTRIBUTE_RENAMES = {
    "Extent": {
        "extreme": "max_magnitude",
        "darkest": "min_block_peaks",
        "allowance": "margin_factor",
    },
    "ValueRanges": {"levels": "percentiles", "is_whole": "is_integer"},
}


def _make_training_input(peaks: np.ndarray, dtypes: list[str], n_channels: int) -> TrainingInput:
    """Convert format 1's `peaks`, which are common to all channels, into conservative bounds."""
    min_peak, median_peak, max_peak = peaks
    high, min_block_peak = max(16 * median_peak, 4 * max_peak / 3), min(median_peak / 12, min_peak)
    is_integer = all(np.dtype(name).kind != "f" for name in dtypes)
    if is_integer:
        min_block_peak = 0
    if dtypes == ["uint8"]:
        high = 255
    elif {"uint16", "int16"} & set(dtypes):
        high = max(high, 65535 / 3)
    highest = np.full(n_channels, float(high))
    lowest = 0 * highest if dtypes == ["uint8"] else -highest
    # With several channels, the peak may belong to any of them, so it bounds none from below.
    min_block_peaks = np.full((4, n_channels), min_block_peak if n_channels == 1 else 0.0)
    percentiles = np.zeros((1, 5, n_channels))
    percentiles[:, -1] = median_peak
    ranges = ValueRanges(
        Extent(lowest, highest, highest, min_block_peaks, 1), percentiles, dtypes, is_integer
    )
    return TrainingInput(ranges, None, has_grey=False, has_colour=True)


def upgrade_format_1(obj: Any) -> None:
    if "peaks_in_" in getattr(obj, "__dict__", ()):
        peaks, dtypes = vars(obj).pop("peaks_in_"), vars(obj).pop("dtypes_in_")
        obj.input_ = _make_training_input(peaks, dtypes, obj.n_channels_in_)


def upgrade_format_2(obj: Any) -> None:
    if isinstance(obj, ChannelModel):
        vars(obj)["limits"] = None
