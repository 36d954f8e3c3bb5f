"""Overlay of a label map on its image."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._utils import check_choice, import_optional
from ..images import check_images
from ..maps import LabelFormat, read_maps
from ._axes import draw_grayscale, ensure_axes


def _read_codes(labels: Any, image: Any, unlabeled: Any) -> tuple[NDArray, NDArray, LabelFormat]:
    """Return the code of each pixel, the mask of the labeled pixels, and the label format."""
    maps = read_maps([labels], [image])
    label_format = LabelFormat.from_maps(maps, unlabeled)
    return *label_format.get_codes(maps[0][:]), label_format


def plot_segmentation(
    image: Any,
    labels: Any,
    *,
    truth: Any = None,
    probabilities: ArrayLike | None = None,
    class_names: Mapping[Any, str] | None = None,
    unlabeled: Any = -1,
    legend: bool = True,
    ax: Any = None,
) -> Any:
    """Overlay an image with a translucent color for each label.

    Parameters
    ----------
    image : array-like of shape (H, W) or (H, W, C)
        The background image, drawn in grayscale.
    labels : label map
        A prediction or strokes.
    truth : label map, optional
        The true labels. Misclassified pixels are white, and the legend gives their fraction.
    probabilities : array-like of shape (H, W, n_classes), optional
        The opacity decreases with the highest probability, to 0 at ``1 / n_classes``.
    class_names : mapping, optional
        The legend name of each label. A listed class has the same color in all plots.
    unlabeled : label or color, default=-1
        The label of unlabeled pixels, which are not colored.
    legend : bool, default=True
        Whether to draw a legend.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    (image,) = check_images([image])
    check_choice("legend", legend, (True, False))
    matplotlib = import_optional("matplotlib", "plot")
    patches = import_optional("matplotlib.patches", "plot")
    ax = ensure_axes(ax, (6.5, 5))
    draw_grayscale(image, ax)

    codes, is_labeled, label_format = _read_codes(labels, image, unlabeled)
    names, classes = dict(class_names or {}), np.unique(codes[is_labeled])
    classes = classes if label_format.n_channels else np.unique([*classes, *names])
    class_labels = label_format.get_classes(classes).tolist()
    palette = matplotlib.colormaps["tab10" if len(classes) <= 10 else "tab20"]
    colors = matplotlib.colors.to_rgba_array(
        class_labels if label_format.n_channels else palette(np.arange(len(classes)) % 20)
    )
    overlay = np.zeros((*codes.shape, 4))
    overlay[is_labeled] = colors[np.searchsorted(classes, codes[is_labeled])]
    # Sparse strokes are opaque, so that they are visible.
    overlay[is_labeled, 3] = 0.55 if is_labeled.mean() > 0.25 else 1
    if probabilities is not None:
        scores = np.nan_to_num(np.asarray(probabilities)).reshape(*codes.shape, -1)
        uniform = 1 / scores.shape[2]
        overlay[..., 3] *= np.clip((scores.max(axis=2) - uniform) / (1 - uniform), 0, 1)
    entries = [
        (color, str(names.get(label, label)))
        for color, label in zip(colors, class_labels, strict=True)
    ]
    if truth is not None:
        expected, has_truth, _ = _read_codes(truth, image, unlabeled)
        is_error, is_scored = codes != expected, is_labeled & has_truth
        overlay[is_error & is_scored] = 1
        entries.append(("white", f"wrong ({is_error[is_scored].mean():.1%})"))
    ax.imshow(overlay)
    if legend:
        handles = [patches.Patch(facecolor=color, edgecolor="0.3") for color, _ in entries]
        artist = ax.legend(
            handles, [""] * len(entries), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
        )
        for text, (_, name) in zip(artist.get_texts(), entries, strict=True):
            text.set(text=name, parse_math=False)  # A name may be "_other" or "$5".
    return ax
