"""Gaussian derivatives, and steerable and anisotropic oriented filters.

Angles are in degrees, from the positive column axis towards the positive row axis. A filter at
angle ``t`` differentiates along that direction, so it responds most strongly to the grating ``cos(k
* (column * cos(t) + row * sin(t)))``.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import ceil, comb, pi, sqrt

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft
from scipy.special import eval_hermitenorm

from ._separable import (
    as_float_image,
    combine_planes,
    correlate_separable,
    correlate_separable_bank,
)

MIN_SIGMA = 0.5

# Templates of Jacob and Unser (2004): {(total order, order normal to the edge or ridge): weight}.
STEERABLE: dict[str, dict[tuple[int, int], float]] = {
    "edge1": {(1, 1): sqrt(2 / pi)},
    "ridge2": {(2, 2): -sqrt(3 / (4 * pi)), (2, 0): sqrt(1 / (12 * pi))},
    "edge3": {(1, 1): 0.966, (3, 1): 0.256},
    "ridge4": {(2, 2): -0.392, (2, 0): 0.113, (4, 4): 0.034, (4, 2): -0.184, (4, 0): 0.025},
    "edge5": {(1, 1): 1.1215, (3, 3): 0.018, (3, 1): 0.5576, (5, 3): 0.0038, (5, 1): 0.0415},
}
# The derivative order normal to the edge or ridge.
ANISOTROPIC = {"long_edge": 1, "long_ridge": 2}

# The blur of each pyramid level in its own pixels. It leaves a sigma of 0.7 to reach scale 1, and
# keeps aliasing under 1% in the passband of the derivatives.
_PYRAMID_SIGMA = 0.7


def get_kernel_radius(sigma: float, order: int = 0) -> int:
    """Return the truncation radius: 4 `sigma`, or 5 `sigma` for derivatives above order 2."""
    return ceil((4 if order <= 2 else 5) * sigma)


def _evaluate_derivative(t: NDArray, sigma: float, order: int) -> NDArray:
    gaussian = np.exp(-0.5 * (t / sigma) ** 2) / (sigma * sqrt(2 * pi))
    return (-1 / sigma) ** order * eval_hermitenorm(order, t / sigma) * gaussian


@lru_cache(maxsize=256)
def make_gaussian_kernel(sigma: float, radius: int | None = None, shift: float = 0.0) -> NDArray:
    """Return ``2 * radius + 1`` taps that sum to 1, with the peak `shift` before the middle one.

    `radius` defaults to `get_kernel_radius`. The result is cached and must not be modified.
    """
    radius = get_kernel_radius(sigma) if radius is None else radius
    taps = _evaluate_derivative(np.arange(-radius, radius + 1) + shift, sigma, 0)
    return taps / taps.sum()


@lru_cache(maxsize=256)
def make_derivative_taps(sigma: float, order: int) -> NDArray:
    """Return correlation taps of the derivatives 0 to `order`, exact on constants and ramps."""
    radius = get_kernel_radius(sigma, order)
    t = np.arange(-radius, radius + 1.0)
    taps = np.array([_evaluate_derivative(-t, sigma, n) for n in range(order + 1)])
    taps[0] = make_gaussian_kernel(sigma, radius)
    taps[2::2] -= taps[2::2].sum(axis=1, keepdims=True) * taps[0]
    if order >= 1:
        taps[1] /= taps[1] @ t
        taps[3::2] -= (taps[3::2] @ t)[:, None] * taps[1]
    return taps


def _correlate_derivatives(
    image: NDArray, sigma: float, orders: Sequence[int]
) -> tuple[list, NDArray]:
    pairs = sorted((n, order - n) for order in orders for n in range(order + 1))
    taps = make_derivative_taps(sigma, max(orders))
    return pairs, correlate_separable_bank(image, [taps, taps], pairs)


def gaussian_derivatives(
    image: ArrayLike, sigma: float, order: int = 2
) -> dict[tuple[int, int], NDArray]:
    """Compute all partial derivatives of the Gaussian-blurred image up to a total order.

    Parameters
    ----------
    image : array-like of shape (height, width)
        Padded symmetrically. float32 stays float32; other dtypes are converted to float64.
    sigma : float
        The standard deviation of the Gaussian in pixels, from 0.5 to 1024.
    order : int, default=2
        The highest total order, from 0 to 5.

    Returns
    -------
    dict
        Maps (order along axis 0, order along axis 1) to an array of the shape of the image.

    Examples
    --------
    >>> ramp = np.tile(np.arange(200, 0, -5, dtype=np.uint8), (40, 1))
    >>> float(gaussian_derivatives(ramp, sigma=2)[0, 1][20, 20].round(6))
    -5.0
    """
    if not MIN_SIGMA <= sigma <= 1024 or order not in range(6):
        raise ValueError(
            f"Got sigma={sigma} and order={order}, but sigma must be from {MIN_SIGMA} to 1024 "
            "and order an integer from 0 to 5."
        )
    pairs, responses = _correlate_derivatives(as_float_image(image), float(sigma), range(order + 1))
    return dict(zip(pairs, responses, strict=True))


def build_pyramid(image: NDArray, n_levels: int) -> list[NDArray]:
    """Return a Gaussian pyramid. Pixel ``i`` of level ``n`` lies on image pixel ``i * 2**n``."""
    levels = [image]
    for level in range(n_levels - 1):
        levels.append(blur_gaussian(levels[-1], 2 * _PYRAMID_SIGMA * 2**level, level, step=2))
    return levels


def _compute_level_sigma(sigma: float, level: int) -> float:
    """Return the sigma, in pixels of a pyramid level, that blurs it to `sigma` image pixels."""
    return sqrt((sigma / 2**level) ** 2 - _PYRAMID_SIGMA**2) if level else sigma


def blur_gaussian(image: NDArray, sigma: float, level: int = 0, *, step: int = 1) -> NDArray:
    """Blur an image, or its pyramid `level`, to `sigma` image pixels and subsample by `step`."""
    taps = make_gaussian_kernel(_compute_level_sigma(sigma, level))
    return correlate_separable(image, taps, step=step)


def blur_planes(planes: NDArray, sigma: float, step: int = 1) -> NDArray:
    """Blur the last two axes of a stack with a Gaussian, and subsample them by `step`."""
    return correlate_separable(planes, [make_gaussian_kernel(sigma)] * 2, step=step)


def _compute_gain(sigma: float, order: int, level: int) -> float:
    # Equalizes the energy of the templates at a scale; "edge1" is in intensity per image pixel.
    return sqrt(pi / 2) * (sqrt(2) * sigma) ** (order - 1) / 2 ** (level * order)


@lru_cache(maxsize=256)
def _compute_steering_weights(
    name: str, sigma: float, angles: tuple, level: int, pairs: tuple
) -> NDArray:
    """Return each angle's weights of the basis responses (Liu et al., eq. 42, t + l = m - j)."""
    cos, sin = np.cos(np.radians(angles)), np.sin(np.radians(angles))
    weights = np.zeros((len(angles), len(pairs)))
    for (m, i), weight in STEERABLE[name].items():
        for t, s in np.ndindex(i + 1, m - i + 1):
            rotation = cos ** (t + m - i - s) * sin ** (i - t + s)
            coefficient = (-1) ** s * comb(i, t) * comb(m - i, s)
            index = pairs.index((m - t - s, t + s))
            weights[:, index] += weight * _compute_gain(sigma, m, level) * coefficient * rotation
    return weights.round(15)


def compute_steerable_responses(
    image: NDArray, name: str, sigma: float, angles: Sequence[float], level: int = 0
) -> Iterator[NDArray]:
    """Yield the response of the `STEERABLE` template `name` at each of `angles`."""
    orders = sorted({order for order, _ in STEERABLE[name]})
    pairs, basis = _correlate_derivatives(image, _compute_level_sigma(sigma, level), orders)
    for weights in _compute_steering_weights(name, sigma, tuple(angles), level, tuple(pairs)):
        yield combine_planes(basis, weights)


@lru_cache(maxsize=512)
def _make_anisotropic_kernel(order: int, sigma_u: float, sigma_v: float, angle: float) -> NDArray:
    radius = get_kernel_radius(max(sigma_u, sigma_v))
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    u, profile = x * cos + y * sin, _evaluate_derivative(y * cos - x * sin, sigma_v, 0)
    kernel, gaussian = (_evaluate_derivative(u, sigma_u, n) * profile for n in (order, 0))
    return (kernel - kernel.sum() / gaussian.sum() * gaussian).astype(np.float32)


def _compute_kernel_spectrum(shape: tuple[int, int], *kernel: float) -> NDArray:
    taps = _make_anisotropic_kernel(*kernel)
    return fft.fft(fft.rfft(taps, shape[1], axis=1), shape[0], axis=0)


# Only spectra for small images are cached, to limit memory use.
_get_cached_spectrum = lru_cache(maxsize=128)(_compute_kernel_spectrum)


def compute_anisotropic_responses(
    image: NDArray,
    name: str,
    sigma: float,
    angles: Sequence[float],
    elongation: float,
    level: int = 0,
) -> Iterator[NDArray]:
    """Yield the response of the `ANISOTROPIC` filter `name` at each of `angles`.

    The Gaussian has width `sigma` along the derivative and ``sigma * elongation`` normal to it.
    """
    order = ANISOTROPIC[name]
    sigma_u, sigma_v = (_compute_level_sigma(s, level) for s in (sigma, sigma * elongation))
    radius = get_kernel_radius(max(sigma_u, sigma_v))
    padded = np.pad(image, radius, "symmetric")
    shape = tuple(fft.next_fast_len(side, real=True) for side in padded.shape)
    # The sign makes bright lines positive, as in the steerable ridge templates.
    gain = (-1) ** (order + 1) * (sigma ** (order - 1) / 2 ** (level * order))
    spectrum = fft.rfft2(padded, shape) * gain
    get_spectrum = _get_cached_spectrum if padded.size <= 2**18 else _compute_kernel_spectrum
    for angle in angles:
        product = spectrum * get_spectrum(shape, order, sigma_u, sigma_v, angle)
        rows = fft.ifft(product, axis=0, overwrite_x=True)[2 * radius : len(padded)]
        yield fft.irfft(rows, shape[1], axis=1)[:, 2 * radius : padded.shape[1]]
