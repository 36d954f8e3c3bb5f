"""Detection of nodata, saturated and other extreme values that are not marked as missing."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ..exceptions import ImageIndex, InputError
from ._image import ImageRef, sample_values

# With fewer values strictly between the minimum and the maximum, no value is an outlier.
_MIN_INTERIOR_VALUES = 100


def drop_extremes(values: NDArray) -> NDArray:
    """Return `values` without any occurrence of their minimum and maximum, if enough remain."""
    interior = values[
        (values > values.min(initial=np.inf)) & (values < values.max(initial=-np.inf))
    ]
    return interior if len(interior) >= _MIN_INTERIOR_VALUES else values


def find_inlier_range(values: NDArray) -> tuple[float, float]:
    """Return the smallest and largest of the finite, non-empty `values` that are not outliers.

    The core is the 2nd to 98th percentile range after `drop_extremes`. Outliers lie beyond an empty
    interval that is wider than the core, so a constant nodata value is an outlier at any frequency.
    """
    low, high = np.quantile(drop_extremes(values), [0.02, 0.98], method="nearest")
    distinct = np.unique(values)
    gaps = np.flatnonzero((np.diff(distinct) > high - low) & (high > low))
    first = max(gaps[distinct[gaps] < low] + 1, default=0)
    last = min(gaps[distinct[gaps] >= high], default=-1)
    return distinct[first], distinct[last]


def check_no_fill_values(indexed_images: Iterable[tuple[int, ImageRef]]) -> None:
    """Raise if a repeated outlier is the 2nd or 98th percentile of a channel of any image.

    Call this before refusing images for their value range, to report the more specific cause.
    """
    for index, image in indexed_images:
        sample = sample_values(image.source)
        for channel, column in enumerate(sample.T):
            if not len(values := column[np.isfinite(column)]):
                continue
            low, high = find_inlier_range(values)
            for value in image.percentiles[[0, -1], channel]:
                if not low <= value <= high and (count := np.sum(values == value)) > 1:
                    location = f"channel {channel}" if image.n_channels > 1 else "its pixels"
                    raise InputError(
                        t"Image {ImageIndex(index)} has the value {value:g} in about "
                        t"{count / len(values):.0%} of {location}, far from the other values "
                        t"({low:.3g} to {high:.3g}). If it marks nodata or saturation, mask it, "
                        t"replace it by NaN, or declare it as the file's nodata value."
                    )
