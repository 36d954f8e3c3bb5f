"""Plots of the subbands and feature maps of an image."""

from collections.abc import Sequence
from typing import Any

from sklearn.base import clone

from ..banks import BaseBank, Subbands
from ..features import LocalFeatures
from ._montage import draw_montage, match_names


def plot_subbands(
    bank: BaseBank, image: Any, names: str | Sequence[str] = "*", *, ax: Any = None
) -> Any:
    """Draw an image's bands, each with its own color scale.

    Parameters
    ----------
    bank : filter bank
        A fitted or unfitted bank. It is not modified.
    image : array-like of shape (H, W) or (H, W, C)
        The input image.
    names : str or sequence of str, default="*"
        The bands to draw; ``*`` is a wildcard.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    subbands: Subbands = clone(bank).fit_transform([image])
    (source,), bands = subbands.images, subbands.bands
    indices = match_names(subbands.bank.get_feature_names_out().tolist(), names)
    panels = [panel for index, panel in enumerate(subbands.named_bands(source)) if index in indices]
    signed = [not bands[index % len(bands)].lowpass for index in indices]
    return draw_montage(panels, signed, source.shape[1] / source.shape[0], ax)


def plot_feature_maps(
    local: LocalFeatures, image: Any, names: str | Sequence[str] = "*", *, ax: Any = None
) -> Any:
    """Draw named features of every pixel, each with its own color scale.

    Parameters
    ----------
    local : SlidingWindowFeatures or PixelFeatures
        A fitted features step. The image is filtered with the bank that preceded it in `fit`.
    image : array-like of shape (H, W) or (H, W, C)
        The input image.
    names : str or sequence of str, default="*"
        The features to draw; ``*`` is a wildcard, as in ``"*_90deg_log_scale*"``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    feature_names = local.get_feature_names_out().tolist()
    indices, (maps,) = match_names(feature_names, names), local.feature_maps([image])
    panels = [(feature_names[index], maps[..., index]) for index in indices]
    return draw_montage(panels, [False] * len(panels), maps.shape[1] / maps.shape[0], ax)
