"""Overlay of a segmenter's uncertainty."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from .._utils import check_number, import_optional
from ..images import check_images
from ._axes import draw_grayscale, ensure_axes

# The radius of a marked region, as a fraction of the square root of the image area.
_RELATIVE_RADIUS = 0.035
# Marked regions are at least this many radii apart, and have at least this mean uncertainty.
_MIN_SPACING, _MIN_UNCERTAINTY = 4, 0.05


def plot_uncertainty(
    image: Any, probabilities: ArrayLike, *, n_places: int = 5, ax: Any = None
) -> Any:
    """Overlay an image with a segmenter's uncertainty, and circle the regions to label next.

    The uncertainty is 1 minus the difference between the two highest probabilities. It is high along
    every class boundary, so the circles mark the maxima of its local mean, in descending order.

    Parameters
    ----------
    image : array-like of shape (H, W) or (H, W, C)
        The background image, drawn in grayscale.
    probabilities : array-like of shape (H, W, n_classes)
        The result of ``predict_proba([image])[0]``.
    n_places : int, default=5
        The maximum number of circles.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    (image,), scores = check_images([image]), np.asarray(probabilities)
    check_number("n_places", n_places, 0, 100, integer=True)
    if scores.ndim != 3 or scores.shape[:2] != image.shape[:2] or scores.shape[2] < 2:
        raise ValueError(
            f"Got probabilities of shape {scores.shape}, but the image needs "
            f"({image.shape[0]}, {image.shape[1]}, n_classes), as in predict_proba([image])[0]."
        )
    second, best = np.moveaxis(np.sort(scores, axis=2)[..., -2:], 2, 0)
    uncertainty = 1 - (best - second)

    colors, patches = (import_optional(f"matplotlib.{m}", "plot") for m in ("colors", "patches"))
    ax = ensure_axes(ax, (6.5, 5))
    draw_grayscale(image, ax)
    colormap = colors.LinearSegmentedColormap.from_list(
        "uncertainty", [(1, 0.7, 0, 0), (1, 0.15, 0, 0.9)]
    )
    overlay = ax.imshow(uncertainty, colormap, vmin=0, vmax=1)
    ax.figure.colorbar(overlay, ax=ax, label="uncertainty", shrink=0.7)
    radius = max(round(_RELATIVE_RADIUS * uncertainty.size**0.5), 2)
    for number, (row, column) in enumerate(_find_peaks(uncertainty, radius, n_places), 1):
        ax.add_patch(patches.Circle((column, row), 1.3 * radius, fill=False, color="cyan", lw=1.8))
        box = {"boxstyle": "circle,pad=0.15", "color": "cyan"}
        corner = column + (radius if 2 * column < uncertainty.shape[1] else -radius), row - radius
        ax.text(*corner, str(number), ha="center", va="center", size="small", bbox=box)
    return ax


def _find_peaks(uncertainty: NDArray, radius: int, max_count: int) -> list[tuple[int, int]]:
    """Return the (row, column) of the highest local means, with non-maximum suppression."""
    # Two passes give a peak at the center of a patch, where one pass would give a plateau.
    mean = np.nan_to_num(uncertainty)
    for _ in range(2):
        mean = ndimage.uniform_filter(mean, radius | 1, mode="constant")
    mean[np.isnan(uncertainty)] = 0
    peaks: list[tuple[int, int]] = []
    while len(peaks) < max_count and mean.max() >= _MIN_UNCERTAINTY:
        row, column = divmod(int(mean.argmax()), mean.shape[1])
        peaks.append((row, column))
        spacing = _MIN_SPACING * radius
        mean[max(row - spacing, 0) : row + spacing, max(column - spacing, 0) : column + spacing] = 0
    return peaks
