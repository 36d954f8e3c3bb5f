"""Sample photographs from scikit-image."""

import numpy as np
from numpy.typing import NDArray

from .._utils import import_optional
from ._validation import check_size

_SAMPLE_NAMES = ("brick", "grass", "gravel")


def load_sample_textures(
    *, tile_size: int | tuple[int, int] | None = 128
) -> tuple[NDArray[np.uint8], NDArray[np.str_]]:
    """Load gray photographs of brick, grass and gravel.

    The three 512 x 512 photographs are part of scikit-image, which the ``samples`` extra
    installs. Nothing is downloaded.

    Parameters
    ----------
    tile_size : int, (int, int) or None, default=128
        Split each photograph, in row-major order, into non-overlapping tiles of this height and
        width. Incomplete tiles are dropped. None returns the entire photographs.

    Returns
    -------
    images : ndarray of shape (n_images, height, width)
        The tiles, in uint8, ordered by class.
    labels : ndarray of shape (n_images,)
        "brick", "grass" or "gravel".

    Examples
    --------
    >>> from sktexture.datasets import load_sample_textures
    >>> images, labels = load_sample_textures()
    >>> images.shape
    (48, 128, 128)
    >>> photographs, names = load_sample_textures(tile_size=None)
    >>> photographs.shape, names.tolist()
    ((3, 512, 512), ['brick', 'grass', 'gravel'])
    """
    photographs = import_optional("skimage.data", "samples")
    images = np.stack([getattr(photographs, name)() for name in _SAMPLE_NAMES])
    if tile_size is not None:
        height, width = check_size(tile_size, "tile_size", max_side=min(images.shape[1:]))
        windows = np.lib.stride_tricks.sliding_window_view(images, (1, height, width))
        images = windows[:, ::height, ::width].copy().reshape(-1, height, width)
    return images, np.repeat(_SAMPLE_NAMES, len(images) // len(_SAMPLE_NAMES))
