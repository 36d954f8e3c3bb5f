"""The distributions that can be fitted to a band, with a common interface."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from .._utils import estimate_median
from ._stable import stable_cdf, stable_pdf
from ._stable_fit import fit_stable_windows
from ._weibull import fit_swdm_windows, fit_weibull_windows, swdm_cdf, swdm_pdf
from ._windows import Windows

# A constant sample would have an infinite shape.
_MAX_SHAPE = 1e6


class Distribution(NamedTuple):
    """A distribution family.

    `fit` returns one array of the shape of the window grid for each parameter that `cdf` and `pdf`
    take after ``x``. A `one_sided` family describes the magnitudes of the values.
    """

    fit: Callable[[NDArray, Windows], Sequence[NDArray]]
    cdf: Callable[..., NDArray]
    pdf: Callable[..., NDArray]
    one_sided: bool = False


def _get_magnitudes(values: NDArray, windows: Windows) -> NDArray:
    """Return magnitudes with NaN for zeros, at which the one-sided likelihoods are degenerate."""
    magnitudes = np.abs(values)
    # Small magnitudes strongly affect these fits, so the threshold is far below the resolution.
    magnitudes[magnitudes <= windows.resolution / 256] = np.nan
    return magnitudes


def fit_gaussian(values: NDArray, windows: Windows) -> tuple[NDArray, NDArray]:
    """Return the mean and the standard deviation."""
    offset = estimate_median(values)  # Avoids cancellation in the variance.
    deviations = values - offset
    mean = windows.mean(deviations)
    variance = windows.mean(np.square(deviations, out=deviations)) - mean**2
    return mean + offset, np.sqrt(np.maximum(variance, 0))


def fit_rayleigh(values: NDArray, windows: Windows) -> tuple[NDArray]:
    """Return the scale."""
    return (np.sqrt(np.maximum(windows.mean(np.square(values, dtype=float)), 0) / 2),)


def fit_lognormal(values: NDArray, windows: Windows) -> tuple[NDArray, NDArray]:
    """Return the shape (the standard deviation of the logarithm) and the scale."""
    mean, std = fit_gaussian(np.log(_get_magnitudes(values, windows)), windows)
    return std, np.exp(mean)


def fit_inverse_gaussian(values: NDArray, windows: Windows) -> tuple[NDArray, NDArray]:
    """Return the dimensionless shape, lambda / mean, and the mean."""
    magnitudes = _get_magnitudes(values, windows)
    mean = windows.mean(magnitudes)
    return 1 / np.maximum(mean * windows.mean(1 / magnitudes) - 1, 1 / _MAX_SHAPE), mean


def fit_weibull(values: NDArray, windows: Windows) -> tuple[NDArray, NDArray]:
    """Return the shape and the scale."""
    shape, log_scale = fit_weibull_windows(np.log(_get_magnitudes(values, windows)), windows)
    return np.minimum(shape, _MAX_SHAPE), np.exp(log_scale)


def _wrap_scipy(
    fit: Any, family: Any, to_arguments: Callable[..., tuple], one_sided: bool = True
) -> Distribution:
    return Distribution(
        fit,
        lambda x, *parameters: family.cdf(x, *to_arguments(*parameters)),
        lambda x, *parameters: family.pdf(x, *to_arguments(*parameters)),
        one_sided,
    )


DISTRIBUTIONS = {
    "gaussian": _wrap_scipy(
        fit_gaussian, stats.norm, lambda *loc_scale: loc_scale, one_sided=False
    ),
    "rayleigh": _wrap_scipy(fit_rayleigh, stats.rayleigh, lambda scale: (0, scale)),
    "lognormal": _wrap_scipy(fit_lognormal, stats.lognorm, lambda shape, scale: (shape, 0, scale)),
    "inverse_gaussian": _wrap_scipy(
        fit_inverse_gaussian, stats.invgauss, lambda shape, mean: (1 / shape, 0, shape * mean)
    ),
    "weibull": _wrap_scipy(fit_weibull, stats.weibull_min, lambda shape, scale: (shape, 0, scale)),
    "swdm": Distribution(fit_swdm_windows, swdm_cdf, swdm_pdf),
    "stable": Distribution(fit_stable_windows, stable_cdf, stable_pdf),
}
