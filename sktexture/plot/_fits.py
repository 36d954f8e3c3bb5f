"""Goodness of fit of distributions to band values."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._utils import check_distinct_values
from ..stats import DISTRIBUTIONS, fit_distribution, ks_distance, select_finite
from ._axes import ensure_axes


def plot_fit(
    values: ArrayLike, laws: Sequence[str] = ("gaussian", "swdm", "stable"), *, ax: Any = None
) -> Any:
    """Draw a histogram and fitted densities on a logarithmic axis, which shows the tails.

    Parameters
    ----------
    values : array-like
        The sample, such as one band. NaN and infinite values are ignored.
    laws : sequence of str, default=("gaussian", "swdm", "stable")
        Distribution names, as in `~sktexture.stats.ks_distance`. A distribution of magnitudes is
        mirrored about zero.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    sample, ax = select_finite(values), ensure_axes(ax)
    counts, edges = np.histogram(sample, 101, tuple(np.percentile(sample, [0.02, 99.98])))
    density, x = counts / (len(sample) * np.diff(edges)), np.linspace(edges[0], edges[-1], 500)
    ax.stairs(density, edges, fill=True, color="0.85", label="data")
    for name in check_distinct_values("laws", laws):
        if (parameters := fit_distribution(name, sample)) is not None:
            if (distribution := DISTRIBUTIONS[name]).one_sided:
                curve = distribution.pdf(abs(x), *parameters) / (1 + (sample.min() < 0))
            else:
                curve = distribution.pdf(x, *parameters)
            ax.plot(x, curve, label=f"{name} (KS {ks_distance(sample, name):.3f})")
    limits = density[counts > 0].min() / 2, density.max() * 2
    ax.set(yscale="log", ylim=limits, xlabel="value", ylabel="density")
    ax.legend(fontsize="small", loc="lower center")
    return ax


def plot_distances(table: Mapping[str, ArrayLike], *, ax: Any = None) -> Any:
    """Draw each distribution's KS distance per band: the mean and std across images.

    Parameters
    ----------
    table : dict or pandas.DataFrame
        The result of `~sktexture.stats.compare_distributions`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax = ensure_axes(ax, (8, 4.5))
    band, distribution, distance = (np.asarray(table[key]) for key in ("band", "law", "distance"))
    bands, is_finite = list(dict.fromkeys(band)), np.isfinite(distance)
    for name in dict.fromkeys(distribution):
        groups = [distance[is_finite & (distribution == name) & (band == b)] for b in bands]
        mean, std = np.array(
            [(g.mean(), g.std()) if len(g) else (np.nan, np.nan) for g in groups]
        ).T
        (line,) = ax.plot(mean, ".-", label=name)
        color = line.get_color()
        ax.fill_between(range(len(bands)), mean - std, mean + std, color=color, alpha=0.12, lw=0)
    step = ceil(len(bands) / 40)
    labels = [name.removeprefix("ch0_").replace("_", " ") for name in bands[::step]]
    ax.set_xticks(range(0, len(bands), step), labels, rotation=90, size="x-small", parse_math=False)
    ax.set(ylabel="Kolmogorov-Smirnov distance", ylim=(0, None))
    ax.legend(fontsize="small", ncols=2)
    return ax
