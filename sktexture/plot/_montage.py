"""Grids of small images, selected by name."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from math import ceil, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils import check_distinct_values
from ._axes import ensure_axes

_MAX_PANELS = 256


def match_names(names: Sequence[str], patterns: str | Sequence[str]) -> list[int]:
    """Return the indices of the `names` that match any of the glob `patterns`."""
    globs = check_distinct_values("names", patterns)
    indices = [i for i, name in enumerate(names) if any(fnmatchcase(name, p) for p in globs)]
    if not 0 < len(indices) <= _MAX_PANELS:
        raise ValueError(
            f"Got names={patterns!r}, which match {len(indices)} of {len(names)} names such as "
            f"{names[-1]!r}, but a plot has 1 to {_MAX_PANELS} panels. Use * as a wildcard."
        )
    return indices


def draw_montage(
    panels: Sequence[tuple[str, NDArray]], signed: Sequence[bool], aspect: float, ax: Any
) -> Any:
    """Draw (title, image) `panels` on a grid. Signed panels get a color scale centered on 0."""
    column_count = min(ceil(sqrt(2 * len(panels) / aspect)), len(panels))
    row_count, panel_inches = ceil(len(panels) / column_count), min(2.6, 12 / column_count)
    row_pitch = 1.05 / aspect + 0.36 / panel_inches
    ax = ensure_axes(ax, (panel_inches * column_count, panel_inches * row_count * row_pitch))
    for index, ((name, values), is_signed) in enumerate(zip(panels, signed, strict=True)):
        left, top = 1.05 * (index % column_count), row_pitch * (index // column_count)
        finite = values[np.isfinite(values)]
        low, high = np.percentile(finite, [0.2, 99.8]) if finite.size else (0, 1)
        if is_signed:
            low, high = -max(-low, high), max(-low, high)
        extent = left, left + 1, top + 1 / aspect, top
        ax.imshow(values, "RdBu_r" if is_signed else "viridis", vmin=low, vmax=high, extent=extent)
        words = name.split("_")
        title = " ".join(words[: len(words) // 2]) + "\n" + " ".join(words[len(words) // 2 :])
        ax.text(left + 0.5, top, title, ha="center", va="bottom", size=8, parse_math=False)
    ax.set(
        xlim=(0, 1.05 * column_count - 0.05),
        ylim=(row_pitch * (row_count - 1) + 1 / aspect, -0.36 / panel_inches),
    )
    ax.set_axis_off()
    return ax
