"""The subsampled and nonsubsampled contourlet transforms and their inverses."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _directional, _nonsubsampled
from ._separable import as_float_image, correlate_separable, correlate_separable_bank

MAX_DEPTH = 7
MAX_SCALES = 8

# The Cohen-Daubechies-Feauveau 9-7 analysis and synthesis filters, from the center outwards.
_H = [0.85269867900940, 0.37740285561265, -0.11062440441842, -0.023849465019380, 0.037828455506995]
_G = [0.78848561640566, 0.41809227322221, -0.040689417609558, -0.064538882628938, 0.0]
_ANALYSIS, _SYNTHESIS = np.r_[_H[:0:-1], _H], np.r_[_G[:0:-1], _G]
_SIGNS = -((-1.0) ** np.arange(9))
_WAVELET_ANALYSIS = np.array([np.r_[0, _ANALYSIS, 0], np.r_[_SIGNS * _SYNTHESIS, 0, 0]])
_WAVELET_SYNTHESIS = np.array([np.r_[0, _SYNTHESIS, 0], np.r_[0, 0, _SIGNS * _ANALYSIS]])
# Filter indices (axis 0, axis 1) of the wavelet approximation and details; 1 is the highpass.
_QUADRANTS = ((0, 0), (1, 0), (0, 1), (1, 1))


@dataclass
class Contourlet:
    """Coefficients of `contourlet`.

    Attributes
    ----------
    lowpass : ndarray
        The approximation at the coarsest scale.
    details : list of list of ndarray
        ``details[scale][direction]``, coarsest scale first.
    shape : tuple of int
        The shape of the image.
    subsampled : bool
        Which of the two transforms produced the coefficients.
    """

    lowpass: NDArray
    details: list[list[NDArray]]
    shape: tuple[int, ...]
    subsampled: bool


def check_levels(levels: Sequence[int]) -> tuple[int, ...]:
    """Validate the directional depth of each scale, and return the depths as a tuple."""
    if (
        np.ndim(levels) != 1
        or not 1 <= len(levels) <= MAX_SCALES
        or not all(isinstance(depth, Integral) and 0 <= int(depth) <= MAX_DEPTH for depth in levels)
    ):
        raise ValueError(
            f"Got levels={levels!r}, but it must list 1 to {MAX_SCALES} integers from 0 to "
            f"{MAX_DEPTH}, coarsest scale first. A level n gives 2**n directions: (5,) has 32."
        )
    return tuple(int(depth) for depth in levels)


def get_side_multiple(levels: Sequence[int]) -> int:
    """Return the number that must divide the height and width in the subsampled transform."""
    return max(2 ** (scale + max(1, depth - 1)) for scale, depth in enumerate(reversed(levels)))


def _reduce_level(x: NDArray) -> NDArray:
    return correlate_separable(x, _ANALYSIS, border="wrap", step=2)


def _expand_level(x: NDArray, quadrant: tuple[int, int] = (0, 0)) -> NDArray:
    upsampled = np.zeros((2 * x.shape[0], 2 * x.shape[1]), x.dtype)
    upsampled[::2, ::2] = x
    return correlate_separable(upsampled, _WAVELET_SYNTHESIS[list(quadrant)], border="wrap")


def contourlet(image: ArrayLike, levels: Sequence[int], subsampled: bool = True) -> Contourlet:
    """Decompose an image into subbands by scale and direction.

    Parameters
    ----------
    image : array-like of shape (height, width)
        Any size. float32 stays float32; other dtypes are converted to float64.
    levels : sequence of int
        For each scale, coarsest first, a depth ``n`` that gives ``2**n`` directions. A depth of 0
        gives three wavelet details if subsampled, and otherwise the undivided bandpass image.
    subsampled : bool, default=True
        True is the transform of Do and Vetterli (filters "9-7" and "pkva"); the image is first
        padded symmetrically at the bottom and right to a size that subsamples evenly. False is that
        of Cunha, Zhou and Do ("maxflat" and "pkva"), in which every band has the image's shape.

    Returns
    -------
    Contourlet

    Notes
    -----
    The directional filters use periodic boundaries. For features, use `~sktexture.ContourletBank`,
    which pads the image to avoid wraparound and computes one nonsubsampled band at a time.

    Examples
    --------
    >>> image = np.random.default_rng(0).normal(size=(29, 29))
    >>> coefficients = contourlet(image, levels=(2, 3))
    >>> [len(scale) for scale in coefficients.details]
    [4, 8]
    >>> np.allclose(inverse_contourlet(coefficients), image)
    True
    """
    low, levels = as_float_image(image), check_levels(levels)
    shape, details = low.shape, []
    multiple = get_side_multiple(levels) if subsampled else 1
    if any(side % multiple for side in shape):
        low = np.pad(low, [(0, -side % multiple) for side in shape], "symmetric")
    for scale, depth in enumerate(reversed(levels)):
        if not subsampled:
            low, high = _nonsubsampled.split_octave(low, scale)
            wedges = _nonsubsampled.split_directions(high, depth)
            del high  # Release the image; the generator keeps only its spectrum.
            bands = list(wedges)
        elif depth == 0:
            taps = [_WAVELET_ANALYSIS] * 2
            low, *bands = correlate_separable_bank(low, taps, _QUADRANTS, border="wrap", step=2)
        else:
            fine, low = low, _reduce_level(low)
            bands = _directional.decompose_directions(fine - _expand_level(low), depth)
        details.append(bands)
    return Contourlet(low, details[::-1], shape, subsampled)


def inverse_contourlet(coefficients: Contourlet) -> NDArray:
    """Reconstruct an image from the coefficients of `contourlet`.

    Parameters
    ----------
    coefficients : Contourlet
        The output of `contourlet`. Its arrays may have been modified, for example thresholded.

    Returns
    -------
    ndarray of shape (height, width)
    """
    image = coefficients.lowpass
    for scale, bands in reversed(list(enumerate(reversed(coefficients.details)))):
        if not coefficients.subsampled:
            high = _nonsubsampled.merge_directions(bands)
            image = _nonsubsampled.merge_octave(image, high, scale)
        elif len(bands) == 3:
            image = np.sum([*map(_expand_level, [image, *bands], _QUADRANTS, strict=True)], axis=0)
        else:
            # The dual frame is the least-squares inverse if coefficients have been modified.
            high = _directional.reconstruct_directions(bands)
            image = high + _expand_level(image - _reduce_level(high))
    return image[: coefficients.shape[0], : coefficients.shape[1]]
