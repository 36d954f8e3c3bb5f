"""Goodness of fit of probability distributions."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._utils import check_choice, check_choices
from ._distributions import DISTRIBUTIONS
from ._fitting import check_samples
from ._windows import Windows

_N_INITIAL_RANKS = 1024


def fit_distribution(name: str, sample: NDArray) -> list[float] | None:
    """Return the parameters for `Distribution.cdf` and `pdf`, or None for a degenerate sample."""
    distribution = DISTRIBUTIONS[check_choice("law", name, DISTRIBUTIONS)]
    if len(sample) < 2 or np.ptp(np.abs(sample) if distribution.one_sided else sample) == 0:
        return None
    fit = distribution.fit(sample[None], Windows.whole((1, len(sample))))
    parameters = [float(value[0, 0]) for value in fit]
    has_zero_scale = name in ("stable", "swdm") and parameters[-2] == 0
    return None if has_zero_scale or not np.isfinite(parameters).all() else parameters


def select_finite(x: ArrayLike) -> NDArray:
    """Return the finite, unmasked values of `x` as a flat float64 array."""
    sample = check_samples(np.ravel(x), -1).astype(float)
    return sample[np.isfinite(sample)]


def _compute_ks_statistic(ordered: NDArray, cdf: Callable[[NDArray], ArrayLike]) -> float:
    def evaluate_ranks(ranks: NDArray) -> tuple[NDArray, float]:
        levels = np.asarray(cdf(ordered[ranks]))
        return levels, np.maximum(levels - ranks / n, (ranks + 1) / n - levels).max()

    # Both CDFs are monotonic, so the values at a subset of ranks bound the distance between them.
    n = len(ordered)
    ranks = np.unique(np.linspace(0, n - 1, _N_INITIAL_RANKS).astype(int))
    levels, distance = evaluate_ranks(ranks)
    bounds = np.maximum(levels[1:] - ranks[:-1] / n, ranks[1:] / n - levels[:-1])
    candidates = np.flatnonzero(np.repeat(bounds > distance, np.diff(ranks)))
    return float(max(distance, evaluate_ranks(candidates)[1]) if len(candidates) else distance)


def ks_distance(x: ArrayLike, law: str | Callable[[NDArray], ArrayLike]) -> float:
    """Compute the Kolmogorov-Smirnov distance between a sample and a distribution.

    Parameters
    ----------
    x : array-like
        One sample, of any shape. Masked and non-finite values are ignored.
    law : str or callable
        A cumulative distribution function, or the name of a distribution to fit: ``"stable"``,
        ``"swdm"``, ``"gaussian"`` or, fitted to and compared with ``abs(x)``, ``"rayleigh"``,
        ``"lognormal"``, ``"inverse_gaussian"`` or ``"weibull"``.

    Returns
    -------
    float
        NaN if there is no data, or the sample is constant and so has no fit. The distance to a
        fitted distribution does not give a valid p-value.

    Examples
    --------
    >>> x = np.random.default_rng(0).laplace(size=10_000)
    >>> ks_distance(x, "swdm") < 0.01 < ks_distance(x, "gaussian")
    True
    """
    sample = select_finite(x)
    if callable(law):
        return _compute_ks_statistic(np.sort(sample), law) if len(sample) else np.nan
    parameters = fit_distribution(law, sample)
    if parameters is None:
        return np.nan
    ordered = np.sort(np.abs(sample) if DISTRIBUTIONS[law].one_sided else sample)
    return _compute_ks_statistic(
        ordered, lambda values: DISTRIBUTIONS[law].cdf(values, *parameters)
    )


def _iter_channel_bands(images: Any) -> Iterator[list[tuple[str, NDArray]]]:
    from ..images import ImageRef, check_images  # Deferred, because it imports scikit-learn.

    for image in check_images(images):
        loaded = ImageRef.from_image(image).crop()
        yield [(f"ch{index}_pixels", loaded.plane(index)) for index in range(loaded.n_channels)]


def compare_distributions(
    images: Any, bank: Any = None, *, laws: Sequence[str] = tuple(DISTRIBUTIONS)
) -> dict[str, NDArray]:
    """Fit distributions to each band of each image, and tabulate their `ks_distance`.

    Parameters
    ----------
    images : batch of images, or Subbands
        The images, or the output of a fitted bank.
    bank : filter bank, optional
        A copy is fitted and applied to `images`. By default each channel is one band.
    laws : sequence of str
        Distribution names as in `ks_distance`; all seven by default.

    Returns
    -------
    dict of ndarray
        The columns ``image`` (an index), ``band``, ``law`` and ``distance``. Pass it to
        `pandas.DataFrame` or `sktexture.plot.plot_distances`.

    Examples
    --------
    >>> from sktexture import WaveletBank
    >>> images = np.random.default_rng(0).normal(size=(2, 32, 32))
    >>> table = compare_distributions(images, WaveletBank(n_levels=1), laws=["gaussian", "stable"])
    >>> list(table), len(table["distance"])
    (['image', 'band', 'law', 'distance'], 16)
    """
    names = check_choices("laws", laws, DISTRIBUTIONS)
    if bank is not None:
        images = copy(bank).fit_transform(images)
    bands_by_image: Iterator[Any]
    if hasattr(images, "named_bands"):  # Subbands
        bands_by_image = map(images.named_bands, images.images)
    else:
        bands_by_image = _iter_channel_bands(images)
    rows = [
        (index, band, name, ks_distance(values, name) if values.size > 1 else np.nan)
        for index, bands in enumerate(bands_by_image)
        for band, values in bands
        for name in names
    ]
    columns = map(np.array, zip(*rows, strict=True))
    return dict(zip(("image", "band", "law", "distance"), columns, strict=True))
