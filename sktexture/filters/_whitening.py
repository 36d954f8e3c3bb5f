"""Power spectrum estimation and frequency-domain filtering, for whitening regular textures."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft


def _make_lags(radius: int) -> NDArray:
    return np.r_[0:radius, -radius:0]


def _get_fft_shape(shape: tuple[int, ...], radius: int) -> list[int]:
    return [fft.next_fast_len(max(side, radius) + radius, real=True) for side in shape]


def compute_power_spectrum(plane: NDArray, radius: int) -> NDArray:
    """Return the Blackman-Tukey power spectrum of a zero-mean plane, from lags up to `radius`.

    The layout is that of ``rfft2`` for a square of side ``2 * radius``.
    """
    from scipy.signal.windows import bohman  # Deferred: scipy.signal is slow to import.

    shape, lags = _get_fft_shape(plane.shape, radius), _make_lags(radius)
    transform = fft.rfft2(plane, shape)
    covariance = fft.irfft2(transform.real**2 + transform.imag**2, shape)[np.ix_(lags, lags)]
    # The Bohman window has a non-negative spectrum.
    window = bohman(2 * radius + 1)[radius + lags]
    return np.maximum(fft.rfft2(covariance * np.outer(window, window)).real / plane.size, 0)


def filter_by_spectra(plane: NDArray, gains: list[NDArray]) -> list[NDArray]:
    """Filter a zero-padded plane by each of `gains`, in the layout of `compute_power_spectrum`.

    Each impulse response is tapered to zero at the radius of the spectrum.
    """
    radius = len(gains[0]) // 2
    shape, lags = _get_fft_shape(plane.shape, radius), _make_lags(radius)
    window = np.minimum(1, 3 * (1 - abs(lags) / radius))
    transform, kernel, results = fft.rfft2(plane, shape), np.zeros(shape, plane.dtype), []
    for gain in gains:
        kernel[np.ix_(lags, lags)] = fft.irfft2(gain) * np.outer(window, window)
        filtered = fft.irfft2(transform * fft.rfft2(kernel).real, shape)
        results.append(filtered[: plane.shape[0], : plane.shape[1]].copy())
    return results
