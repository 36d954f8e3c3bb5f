"""Feature maps of deviations from an image's own texture: spots, lines, edges and stains.

Stored models depend on every constant in this module, and on the keys of the contrasts.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..filters import (
    blur_gaussian,
    blur_planes,
    compute_block_extrema,
    compute_line_means,
    compute_power_spectrum,
    filter_by_spectra,
    upsample_linear,
)
from ._planes import Planes
from ._tuning import DefectTuning

# The spacing of the feature grid, in pixels.
STRIDE = 4
# Added to each contrast-normalized local energy before the logarithm.
_ENERGY_EPSILON = 0.05


@dataclass
class ImageStatistics:
    """Statistics of a full image, computed on first use and reused for its tiles and copies."""

    min_contrasts: dict[str, NDArray]
    # The mean absolute response of each named filter.
    contrasts: dict[str, NDArray] = field(default_factory=dict)
    spectrum: NDArray | None = None
    feature_medians: NDArray | None = None

    def normalize_contrast(self, name: str, maps: NDArray, valid: NDArray) -> NDArray:
        """Divide each of `maps` by its contrast, which is at least ``min_contrasts[name]``."""
        if name not in self.contrasts:
            mask = valid[::3, ::3]
            total = (abs(maps[..., ::3, ::3]) * mask).sum(axis=(-2, -1), keepdims=True)
            mean = total / np.float32(max(mask.sum(), 1))
            self.contrasts[name] = np.maximum(1.25 * mean + 1e-6, self.min_contrasts.get(name, 0))
        return maps * (1 / self.contrasts[name])


def resample_to_grid(values: NDArray, step: int, shape: tuple[int, ...], sign: int = 1) -> NDArray:
    """Resample a map from spacing `step` to `STRIDE`, by max pooling (min if `sign` is -1)."""
    if step < STRIDE:
        return compute_block_extrema(values, STRIDE // step, sign)
    return values if step == STRIDE else upsample_linear(values, step // STRIDE, shape)


def _make_border_taper(planes: Planes, width: float) -> NDArray:
    vertical, horizontal = (
        np.sin(np.pi / 2 * np.clip((distance + 0.5) / width, 0, 1)) ** 2
        for distance in planes.compute_border_distances(1)
    )
    return vertical * horizontal


def _iter_spot_and_line_maps(
    planes: Planes, statistics: ImageStatistics, source: NDArray, is_whitened: bool
) -> Iterator[NDArray]:
    """Yield the largest and smallest spot and line responses at each octave."""
    name, n_octaves = ("matched", 5) if is_whitened else ("plain", 3)
    shape, level = planes.get_valid_mask(STRIDE).shape, source
    for octave in range(n_octaves):
        step, valid = 2**octave, planes.get_valid_mask(2**octave)
        level = blur_gaussian(level, 1.73, step=2) if octave else blur_gaussian(level, 1.0)
        spots = level if is_whitened else level - blur_gaussian(level, 3.0)
        normalized = statistics.normalize_contrast(f"{name}_spots{octave}", spots, valid)
        extrema = [(1, normalized), (-1, normalized)]
        if octave < 4:
            if octave:
                lines = compute_line_means(spots, 5, 12)
            else:
                lines = compute_line_means(
                    blur_gaussian(source if is_whitened else spots, 0.7), 4, 8
                )
            lines = statistics.normalize_contrast(f"{name}_lines{octave}", lines, valid)
            extrema += [(1, lines.max(axis=0)), (-1, lines.min(axis=0))]
        for sign, values in extrema:
            yield np.arcsinh(resample_to_grid(values, step, shape, sign) / 2)


def _iter_energy_maps(
    planes: Planes, statistics: ImageStatistics, residual: NDArray
) -> Iterator[NDArray]:
    """Yield the log energy of the whitened `residual` in Gaussian windows and along lines."""
    for index, band in enumerate(
        (residual, blur_gaussian(residual, 1.0), blur_gaussian(residual, 2.0))
    ):
        band = statistics.normalize_contrast(f"residual{index}", band, planes.get_valid_mask(1))
        finest = blur_gaussian(band**2, 1.5, step=2)
        fine = blur_gaussian(finest, 1.5, step=2)
        coarse, lines = blur_gaussian(fine, 1.5), compute_line_means(np.sqrt(fine), 6, 12)
        windows = compute_block_extrema(finest, 2), fine, coarse, blur_gaussian(coarse, 4.5)
        # Angles 0 and 6 are horizontal and vertical, like a faulty thread or a scanner streak.
        for energy in (*windows, lines.max(axis=0), lines.min(axis=0), lines[0], lines[6]):
            yield np.log(energy + _ENERGY_EPSILON)


def _iter_edge_maps(planes: Planes, statistics: ImageStatistics) -> Iterator[NDArray]:
    """Yield the strongest long, straight edge in brightness and in contrast."""
    angles = np.arange(12, dtype=np.float32)[:, None, None] * np.float32(np.pi / 12)
    brightness, valid = planes.values[0], planes.get_valid_mask(STRIDE)
    highpass = brightness - blur_gaussian(brightness, 1.5)
    for name, plane in ("level", brightness), ("contrast", highpass):
        log_magnitude = np.log(blur_gaussian(abs(plane), 2.0, step=STRIDE) + 0.02)
        means = compute_line_means(log_magnitude, 6, len(angles))
        padded = np.pad(means, ((0, 0), (1, 1), (1, 1)), "edge")
        dy = padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]
        dx = padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2]
        edges = dy * np.cos(angles) - dx * np.sin(angles)
        edges = statistics.normalize_contrast(f"{name}_edges", edges, valid)
        yield np.arcsinh(abs(edges).max(axis=0) / 2)


def _iter_colour_maps(planes: Planes, statistics: ImageStatistics) -> Iterator[NDArray]:
    """Yield the log energy of the colour planes' difference of Gaussians, at two scales."""
    colours, valid = blur_planes(planes.values[1:], 2.0, STRIDE), planes.get_valid_mask(STRIDE)
    for index, (inner_sigma, outer_sigma) in enumerate(((0.5, 3.0), (1.5, 8.0))):
        difference = blur_planes(colours, inner_sigma) - blur_planes(colours, outer_sigma)
        difference = statistics.normalize_contrast(f"tints{index}", difference, valid)
        yield np.log(np.square(difference).mean(axis=0) + 1)


def iter_residual_maps(
    planes: Planes, statistics: ImageStatistics, tuning: DefectTuning
) -> Iterator[NDArray]:
    """Yield all of this module's maps, on the feature grid."""
    local_mean = blur_gaussian(blur_gaussian(planes.values[0], 2.0, step=4), 4.0)
    highpass = planes.values[0] - upsample_linear(local_mean, 4, planes.shape)
    if statistics.spectrum is None:
        tapered = highpass * _make_border_taper(planes, 2 * tuning.taper_width)
        power = compute_power_spectrum(tapered, tuning.whitening_radius)
        statistics.spectrum = power / (power.mean() + 1e-20) + tuning.whitening_floor
    highpass *= _make_border_taper(planes, tuning.taper_width)
    # Whitening twice turns each later filter into the matched filter for its shape in this texture.
    power = statistics.spectrum
    residual, matched = filter_by_spectra(highpass, [power**-0.5, 1 / power])
    yield from _iter_spot_and_line_maps(planes, statistics, matched, is_whitened=True)
    yield from _iter_spot_and_line_maps(planes, statistics, highpass, is_whitened=False)
    yield from _iter_energy_maps(planes, statistics, residual)
    yield from _iter_edge_maps(planes, statistics)
    if len(planes.values) > 1:
        yield from _iter_colour_maps(planes, statistics)
