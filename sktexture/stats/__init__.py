"""Probability distributions and window statistics as functions on arrays."""

# ruff: noqa: F401 (names outside __all__ are for use within sktexture)
from ._cooccurrence import (
    HARALICK,
    MAX_LEVELS,
    compute_haralick,
    compute_pair_offset,
    quantize_levels,
)
from ._counts import normalize_counts
from ._distributions import DISTRIBUTIONS
from ._fitting import WINDOW_BLOCK
from ._fractal import estimate_fractal_dimension
from ._goodness import compare_distributions, fit_distribution, ks_distance, select_finite
from ._multivariate import (
    are_columns_informative,
    compute_class_residuals,
    compute_emphasis_weights,
    compute_log_covariance,
)
from ._regions import Regions
from ._stable import stable_cdf, stable_pdf
from ._stable_fit import StableParameters, fit_stable
from ._weibull import SWDMParameters, fit_swdm, swdm_divergence
from ._windows import Windows

__all__ = [
    "SWDMParameters",
    "StableParameters",
    "Windows",
    "compare_distributions",
    "fit_stable",
    "fit_swdm",
    "ks_distance",
    "stable_cdf",
    "stable_pdf",
    "swdm_divergence",
]
