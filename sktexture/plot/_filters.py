"""Impulse and frequency responses of a bank's filters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from .._utils import import_optional
from ..banks import BaseBank
from ._axes import ensure_axes
from ._montage import draw_montage, match_names

# Kernels are cropped to where any of them exceeds this fraction of its peak magnitude.
_CROP_THRESHOLD = 0.04


def _compute_kernels(bank: BaseBank) -> tuple[BaseBank, list[NDArray]]:
    """Return a fitted clone of `bank` without subsampling, and its impulse responses."""
    bank = clone(bank)
    if "subsampled" in bank.get_params():
        bank.set_params(subsampled=False)
    radius = max(bank.fit([np.zeros((512, 512))]).radius_, 16)
    impulse = np.zeros((2 * radius + 1,) * 2)
    impulse[radius, radius] = 1
    return bank, list(bank.filter(impulse))


def plot_kernels(bank: BaseBank, names: str | Sequence[str] = "*", *, ax: Any = None) -> Any:
    """Draw the impulse response of each band, all at the same magnification.

    Parameters
    ----------
    bank : filter bank
        A fitted or unfitted bank. It is not modified.
    names : str or sequence of str, default="*"
        The bands to draw; ``*`` is a wildcard, as in ``"*scale2*"``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    bank, kernels = _compute_kernels(bank)
    indices = match_names([band.name for band in bank.bands_], names)
    magnitudes = (abs(kernels[i]) for i in indices)
    visible = np.any([values > _CROP_THRESHOLD * values.max() for values in magnitudes], axis=0)
    coordinates = np.argwhere(visible)
    margin = max(int(np.minimum(coordinates, len(visible) - 1 - coordinates).min()) - 1, 0)
    crop = (slice(margin, len(visible) - margin),) * 2
    panels = [(bank.bands_[i].name, kernels[i][crop]) for i in indices]
    return draw_montage(panels, [True] * len(panels), 1, ax)


def plot_frequency_coverage(
    bank: BaseBank, names: str | Sequence[str] = "*", *, ax: Any = None
) -> Any:
    """Outline where each band has at least half of its peak gain, colored by angle.

    Parameters
    ----------
    bank : filter bank
        A fitted or unfitted bank. It is not modified.
    names : str or sequence of str, default="*"
        The bands to draw; ``*`` is a wildcard.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    bank, kernels = _compute_kernels(bank)
    ax, colormap = ensure_axes(ax, (5, 5)), import_optional("matplotlib", "plot").colormaps["hsv"]
    fft_size = max(len(kernels[0]), 256)
    frequencies = np.fft.fftshift(np.fft.fftfreq(fft_size))
    for index in match_names([band.name for band in bank.bands_], names):
        gain = abs(np.fft.fftshift(np.fft.fft2(kernels[index], (fft_size, fft_size))))
        gain, angle = gain / gain.max(), bank.bands_[index].angle
        color = "0.4" if angle is None else colormap(angle / 180)
        ax.contourf(frequencies, frequencies, gain, [0.5, 1.01], colors=[color], alpha=0.25)
        ax.contour(frequencies, frequencies, gain, [0.5], colors=[color], linewidths=0.8)
    ax.set(xlabel="cycles per column", ylabel="cycles per row")
    ax.set(xlim=(-0.5, 0.5), ylim=(0.5, -0.5), aspect=1)
    return ax
