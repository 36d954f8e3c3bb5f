"""The decision threshold, from the held-out maximum anomaly scores of good images."""

from math import ceil, log

import numpy as np
from numpy.typing import NDArray

# The scores have a roughly exponential tail. This is the prior on its scale, and its pseudocount.
_PRIOR_SCALE, _PRIOR_COUNT = 2.0, 4
# An outlier exceeds the median by this many Gumbel scales, with the scale at least `_MIN_SCALE`.
_OUTLIER_CUTOFF, _MIN_SCALE = 6, 1.0
# The interquartile range of the standard Gumbel distribution.
_GUMBEL_IQR = 1.57


def count_required_images(false_alarm_rate: float) -> int:
    """Return the smallest n with 1 / (n + 1), the probability of a new maximum, at most the rate."""
    return ceil(1 / false_alarm_rate - 1 - 1e-9)


def find_outliers(scores: NDArray) -> NDArray:
    """Return a mask of the scores that are too high for good images."""
    low, median, high = np.quantile(scores, [0.25, 0.5, 0.75])
    return scores > median + _OUTLIER_CUTOFF * max((high - low) / _GUMBEL_IQR, _MIN_SCALE)


def choose_threshold(scores: NDArray, false_alarm_rate: float) -> float:
    """Return the ``1 - false_alarm_rate`` quantile, extrapolated if there are too few scores."""
    if len(scores) >= count_required_images(false_alarm_rate):
        return float(np.quantile(scores, 1 - false_alarm_rate, method="weibull"))
    median = np.median(scores)
    excess = scores[scores > median] - median
    scale = (excess.sum() + _PRIOR_COUNT * _PRIOR_SCALE) / (len(excess) + _PRIOR_COUNT)
    # The second term allows for the standard error of the median.
    return float(median + scale * (log(0.5 / false_alarm_rate) + 1 / len(scores) ** 0.5))
