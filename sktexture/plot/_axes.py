"""Creation of axes, and grayscale background images."""

from typing import Any

import numpy as np

from .._utils import import_optional
from ..images import as_array_like


def ensure_axes(ax: Any, size: tuple[float, float] = (6, 4.5)) -> Any:
    """Return `ax`, or if it is None, the axes of a new figure of `size` inches."""
    if ax is not None:
        return ax
    pyplot = import_optional("matplotlib.pyplot", "plot")
    return pyplot.subplots(figsize=size, layout="compressed")[1]


def draw_grayscale(image: Any, ax: Any) -> None:
    """Draw the channel mean of a validated image, with missing values masked."""
    gray = np.ma.masked_invalid(np.ma.atleast_3d(as_array_like(image)[:, :]).mean(axis=2))
    low, high = np.percentile(gray.compressed(), [1, 99])
    ax.imshow(gray, "gray", vmin=low, vmax=high)
    ax.set_axis_off()
