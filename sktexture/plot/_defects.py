"""Overlay of a detector's anomaly map."""

from typing import Any

import numpy as np

from .._utils import import_optional
from ..defects import find_anomalous_regions
from ._axes import draw_grayscale, ensure_axes

# Pixels between a defect and its box, so that the box does not hide the defect.
_BOX_MARGIN = 4


def plot_defects(detector: Any, image: Any, *, ax: Any = None) -> Any:
    """Overlay an image with its anomaly map and a box per defect. The title is the verdict.

    Parameters
    ----------
    detector : DefectDetector
        A fitted detector.
    image : array-like of shape (H, W) or (H, W, C)
        The image to inspect, drawn in grayscale.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    (scores,), threshold = detector.anomaly_maps([image]), detector.threshold_
    colors, patches = (import_optional(f"matplotlib.{m}", "plot") for m in ("colors", "patches"))
    ax = ensure_axes(ax, (5, 5))
    draw_grayscale(image, ax)
    colormap = colors.LinearSegmentedColormap.from_list("score", [(1, 0.8, 0, 0), (1, 0.1, 0, 0.6)])
    # The limits depend only on the threshold, so that plots of different images are comparable.
    ax.imshow(scores, colormap, vmin=threshold / 2, vmax=1.5 * threshold)
    defects = find_anomalous_regions(scores, threshold)
    for defect in defects:
        corner = defect.left - _BOX_MARGIN - 0.5, defect.top - _BOX_MARGIN - 0.5
        size = np.add([defect.right - defect.left, defect.bottom - defect.top], 2 * _BOX_MARGIN)
        ax.add_patch(patches.Rectangle(corner, *size, fill=False, color="cyan"))
    verdict = "Defective" if defects else "Good"
    ax.set_title(f"{verdict}: peak {np.nanmax(scores):.1f}, threshold {threshold:.1f}")
    return ax
