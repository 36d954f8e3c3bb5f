"""Heat map of feature importances."""

from typing import Any

import numpy as np

from ._axes import ensure_axes

_MAX_KINDS = 20


def plot_feature_importance(table: Any, *, ax: Any = None) -> Any:
    """Draw the importance of each kind of feature at each scale, with row and column totals.

    The kinds are sorted by their totals, and the 20 largest are shown.

    Parameters
    ----------
    table : pandas.DataFrame
        The result of `~sktexture.inspection.feature_importance`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    by_kind, by_scale = table.sum(axis=1).nlargest(_MAX_KINDS), table.sum(axis=0)
    fractions = table.loc[by_kind.index].to_numpy(float)
    ax = ensure_axes(ax, (2.6 + 0.75 * len(by_scale), 1.3 + 0.42 * len(by_kind)))
    maximum = np.nanmax(fractions)
    ax.imshow(fractions, "Blues", vmin=0, vmax=maximum, aspect="auto")
    for (row, column), fraction in np.ndenumerate(fractions):
        if np.isfinite(fraction):
            color = "white" if fraction > 0.6 * maximum else "black"
            ax.text(column, row, f"{fraction:.0%}", ha="center", va="center", color=color)
    scales = ["none" if np.isnan(scale) else f"{scale:g}" for scale in by_scale.index]
    ax.set_xticks(range(len(scales)), scales)
    ax.set_yticks(range(len(by_kind)), by_kind.index.str.replace("_", " "), parse_math=False)
    ax.secondary_xaxis("top").set_xticks(
        range(len(scales)), map("{:.0%}".format, by_scale), weight="bold"
    )
    ax.secondary_yaxis("right").set_yticks(
        range(len(by_kind)), map("{:.0%}".format, by_kind), weight="bold"
    )
    ax.set(xlabel="scale in pixels", title="Feature importance")
    return ax
