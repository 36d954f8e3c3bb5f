"""Synthetic textures."""

from numbers import Integral

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from sklearn.utils import check_random_state, check_scalar

from ._validation import check_size

_WAVELENGTHS = (4.0, 7.0, 12.0)
_N_DIRECTIONS = (1, 0, 2)  # stripes, spots, weave
_NONLINEARITIES = (lambda x: x, lambda x: np.tanh(3 * x), lambda x: x * np.abs(x))
_MAX_CLASSES = len(_WAVELENGTHS) * len(_N_DIRECTIONS) * len(_NONLINEARITIES)


def make_textures(
    *,
    n_classes: int = 4,
    n_per_class: int = 20,
    size: int | tuple[int, int] = 64,
    random_state: int | np.random.RandomState | None = None,
) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    """Generate gray images of random textures.

    A class is band-pass noise with one of three wavelengths (4, 7 or 12 pixels), one of three
    patterns (stripes, spots or a weave, at a class-specific angle) and one of three marginal
    distributions (normal, light-tailed or heavy-tailed). No class is a rotated copy of another, and
    every image has mean 0 and standard deviation 1, so only texture distinguishes the classes.

    Parameters
    ----------
    n_classes : int, default=4
        The number of classes, at most 27. A label denotes the same texture in every call.
    n_per_class : int, default=20
        The number of images of each class.
    size : int or (int, int), default=64
        The height and width of each image, at least 8.
    random_state : int, RandomState or None, default=None
        Seeds the noise. Pass an int for the same images on every call.

    Returns
    -------
    images : ndarray of shape (n_classes * n_per_class, height, width)
        The images, in float32, ordered by class. Each one is periodic.
    labels : ndarray of shape (n_classes * n_per_class,)
        The class of each image, from 0.

    Examples
    --------
    >>> from sktexture.datasets import make_textures
    >>> images, labels = make_textures(n_classes=3, n_per_class=2, random_state=0)
    >>> images.shape
    (6, 64, 64)
    >>> labels
    array([0, 0, 1, 1, 2, 2])
    """
    check_scalar(n_classes, "n_classes", Integral, min_val=1, max_val=_MAX_CLASSES)
    check_scalar(n_per_class, "n_per_class", Integral, min_val=1)
    shape = check_size(size, "size", min_side=8)
    rng = check_random_state(random_state)

    images = np.empty((n_classes, n_per_class, *shape), np.float32)
    for label, batch in enumerate(images):
        # Mixing the base-3 digits makes the first classes differ in several ways at once.
        wavelength = _WAVELENGTHS[label % 3]
        nonlinearity = _NONLINEARITIES[(label + label // 3) % 3]
        n_directions = _N_DIRECTIONS[(label + 2 * (label // 3) + label // 9) % 3]
        gain = _make_band_pass(shape, wavelength, n_directions, angle=np.deg2rad(30 + 37 * label))
        for image in batch:
            field = fft.irfft2(fft.rfft2(rng.standard_normal(shape)) * gain, shape)
            image[:] = _standardize_image(nonlinearity(_standardize_image(field)))
    return images.reshape(-1, *shape), np.repeat(np.arange(n_classes), n_per_class)


def _make_band_pass(
    shape: tuple[int, int], wavelength: float, n_directions: int, angle: float
) -> NDArray[np.float64]:
    """Return a ring-shaped gain on the `rfft2` grid, limited to `n_directions` orientations unless 0."""
    frequency = fft.rfftfreq(shape[1]) - 1j * fft.fftfreq(shape[0])[:, None]
    ring = np.exp(-0.5 * ((np.abs(frequency) * wavelength - 1) / 0.2) ** 2)
    if n_directions == 0:
        return ring
    alignment = np.cos(2 * n_directions * (np.angle(frequency) - angle))
    return ring * np.exp(4 * (alignment - 1))


def _standardize_image(image: NDArray[np.float64]) -> NDArray[np.float64]:
    return (image - image.mean()) / image.std()
