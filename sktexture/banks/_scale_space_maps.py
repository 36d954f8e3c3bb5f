"""The maps of `ScaleSpaceBank`, computed from a pyramid of Gaussian derivatives.

A jet is the blurred image and its derivatives x, xx, y, xy and yy. From it come the gradient
magnitude (slope), the Laplacian (blob) and the traceless part of the Hessian (saddle).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._compile import compile_inline, compile_kernel
from .._compile.simd import LANES, absolute, copysign, load, log, sqrt, store
from .._utils import register_storable
from ..filters import (
    Octave,
    correlate_separable,
    iter_octaves,
    make_gaussian_kernel,
    upsample_linear,
)
from ..metadata import Category, Exposure
from ._band import Band
from ._responses import BandStack

type _Semantics = tuple[Category, Exposure]
type _Statistics = Iterator[tuple[str, _Semantics, NDArray]]

_LOG_CONTRAST: _Semantics = "contrast", "log"
_ELONGATION: _Semantics = "elongation", "invariant"
_DIRECTION: _Semantics = "direction", "invariant"
_PATTERN: _Semantics = "pattern", "invariant"

_DERIVATIVE_MAPS = ("root_slope", "root_blob", "root_saddle", "root_bend")
# The narrow window averages all products, and the wide window only the first.
_N_PRODUCTS, _N_BASIC_PRODUCTS = 28, 7
_N_BASIC_STATISTICS, _N_DETAILED_STATISTICS = 5, 26
# The floor on the standard deviation of a ratio, which regularises its correlations.
_MIN_RATIO_STD = 0.01


@register_storable
@dataclass(frozen=True)
class ScaleSpaceTuning:
    """The tuned constants of `ScaleSpaceBank`, which are stored with a fitted bank."""

    # Added to responses, in standard deviations of a channel. Lower values amplify noise.
    noise_floor: float = 0.004
    colour_noise_floor: float = 0.02
    # The sigma of the narrow window in pixels. A wider one has less variance, and blurs borders.
    window: float = 3.0
    # The weight of the saddle's energy in the denominator of `root_bend`, which regularises it.
    bend_epsilon: float = 0.1
    # Only the finest octaves have levels and windows; coarser ones identify images, not classes.
    n_texture_octaves: int = 4
    # Colour starts at this octave, because JPEG subsamples chroma.
    first_colour_octave: int = 1


@lru_cache(maxsize=4096)
def _make_band(kind: str, scale: float, step: int, semantics: _Semantics, **fields: Any) -> Band:
    fields |= {"unitless": True, "category": semantics[0], "exposure": semantics[1]}
    return Band(kind, scale, step=(step, step), **fields)


@compile_inline
def _load_jet(jet: NDArray, index: int) -> Any:
    """Return the value, the gradient, the Laplacian and the two saddle components."""
    n = jet.size // 6
    xx, yy = load(jet, 2 * n + index), load(jet, 5 * n + index)
    x, y, xy = load(jet, n + index), load(jet, 3 * n + index), load(jet, 4 * n + index)
    return load(jet, index), x, y, xx + yy, xx - yy, 2 * xy


@compile_inline
def _signed_sqrt(x: Any) -> Any:
    return copysign(sqrt(absolute(x)), x)


@compile_kernel
def _write_derivative_maps(jet: NDArray, floor: float, epsilon: float, out: NDArray) -> None:
    n = jet.size // 6
    for start in range(0, n, LANES):
        index = min(start, n - LANES)
        _, x, y, blob, c, s = _load_jet(jet, index)
        slope, saddle = x * x + y * y, c * c + s * s
        # The curvature along the gradient minus that across it. It tends to 0 with the gradient.
        bend = ((x * x - y * y) * c + 2 * x * y * s) / (slope + epsilon * saddle + floor * floor)
        store(out, index, sqrt(sqrt(slope)))
        store(out, n + index, _signed_sqrt(blob))
        store(out, 2 * n + index, sqrt(sqrt(saddle)))
        store(out, 3 * n + index, _signed_sqrt(bend))


@compile_inline
def _compute_products(jet: NDArray, index: int, floor: float) -> Any:
    """Return the per-pixel terms whose window means give the statistics."""
    value, x, y, blob, c, s = _load_jet(jet, index)
    square, size = x * x + y * y, absolute(blob)
    slope, saddle = sqrt(square), sqrt(c * c + s * s)
    # Normalising at each pixel keeps the higher-contrast side of a border from dominating a window.
    energy = slope + 0.5 * (size + saddle) + 2 * floor
    gain, level = 1 / energy, log(energy)
    sign, edginess = blob * gain, slope * gain
    return (
        *(slope, square, size, blob * blob, blob * size, x * x - y * y, 2 * x * y),
        *(saddle, blob * c, blob * s, c * c - s * s, 2 * c * s),
        *(value, value * value, value * value * value, value * slope, slope * size, slope * blob),
        *(level, level * level, level * value, sign, sign * sign, sign * value, sign * level),
        *(edginess, edginess * level, saddle * gain),
    )


@compile_kernel
def _write_block_means(jet: NDArray, floor: float, out: NDArray) -> None:
    """Average each product in blocks of 2 x 2. A last odd row or column is repeated."""
    _, height, width = jet.shape
    lines = np.empty((_N_PRODUCTS, width + 1), np.float32)
    for i in range(out.shape[1]):
        upper, lower = 2 * i * width, min(2 * i + 1, height - 1) * width
        for start in range(0, width, LANES):
            j = min(start, width - LANES)
            first = _compute_products(jet, upper + j, floor)
            second = _compute_products(jet, lower + j, floor)
            for k in range(_N_PRODUCTS):
                store(lines, k * (width + 1) + j, (first[k] + second[k]) * 0.25)
        for k in range(_N_PRODUCTS):
            line, target = lines[k], out[k, i]
            line[width] = line[width - 1]
            for j in range(len(target)):
                target[j] = line[2 * j] + line[2 * j + 1]


def _blur_planes(planes: NDArray, sigma: float, step: int, shift: float = 0.0) -> NDArray:
    taps = make_gaussian_kernel(sigma, int(3 * sigma + 1), shift)
    return correlate_separable(planes, [taps, taps], step=step)


def _pad_to_vector(jet: NDArray) -> NDArray:
    """Pad a narrow jet to the width of one SIMD vector, which the kernels require."""
    padding = LANES - jet.shape[2]
    return jet if padding <= 0 else np.pad(jet, ((0, 0), (0, 0), (0, padding)), "edge")


def _compute_norm(x: NDArray, y: NDArray) -> NDArray:
    return np.sqrt(x * x + y * y)  # Several times as fast as np.hypot.


def _compute_std(mean: NDArray, mean_square: NDArray, floor: float) -> NDArray:
    return np.sqrt(np.maximum(mean_square - mean * mean, 0) + floor**2)


def _write_signed_sqrt(values: NDArray, out: NDArray) -> None:
    np.copysign(np.sqrt(np.abs(values, out=out), out=out), values, out=out)


def _iter_basic_statistics(means: NDArray, floor: float) -> _Statistics:
    slope, square, size, blob_square, signed_square, along, across = means[:_N_BASIC_PRODUCTS]
    energy = square + floor**2
    yield "log_slope", _LOG_CONTRAST, np.log(slope + floor)
    yield "log_blob", _LOG_CONTRAST, np.log(size + floor)
    yield "coherence", _ELONGATION, _compute_norm(along, across) / energy
    yield "evenness", _PATTERN, (slope + floor) / np.sqrt(energy + floor * slope)
    yield "polarity", _PATTERN, signed_square / (blob_square + floor**2)


def _iter_detailed_statistics(means: NDArray, floor: float) -> _Statistics:
    slope, square, size, blob_square, _, _, _, saddle = means[:8]
    value, value_square, cube, value_slope, slope_size, slope_blob = means[12:18]
    edge = means[5:7] / (square + floor**2)
    ridge = means[8:10] / (0.5 * (blob_square + saddle**2) + floor**2)
    grid = means[10:12] / (saddle**2 + floor**2)
    std, slope_std = (
        _compute_std(value, value_square, 4 * floor),
        _compute_std(slope, square, floor),
    )
    blob_rms, third_moment = (
        np.sqrt(blob_square + floor**2),
        cube - value * (3 * value_square - 2 * value**2),
    )
    yield "log_saddle", _LOG_CONTRAST, np.log(saddle + floor)
    yield "log_spread", _LOG_CONTRAST, np.log(std)
    yield "skew", _PATTERN, np.tanh(third_moment / (2 * std**3))
    yield "blob_evenness", _PATTERN, (size + floor) / np.sqrt(blob_rms**2 + floor * size)
    yield "ridge_coherence", _ELONGATION, _compute_norm(*ridge)
    yield "grid_coherence", _ELONGATION, _compute_norm(*grid)
    yield "ridge_along_edge", _PATTERN, ridge[0] * edge[0] + ridge[1] * edge[1]
    yield "slope_with_level", _PATTERN, (value_slope - value * slope) / (std * slope_std)
    yield "slope_with_size", _PATTERN, (slope_size - slope * size) / (blob_rms * slope_std)
    yield "slope_with_blob", _PATTERN, slope_blob / (blob_rms * (slope + floor))
    for name, components, angle in (("edge", edge, 45), ("ridge", ridge, 45), ("grid", grid, 22.5)):
        yield f"{name}_0deg", _DIRECTION, components[0]
        yield f"{name}_{angle}deg", _DIRECTION, components[1]

    energy, energy_square, energy_value, sign, sign_square, sign_value, sign_energy = means[18:25]
    edginess, edginess_energy, saddle_ratio = means[25:]
    energy_std = _compute_std(energy, energy_square, _MIN_RATIO_STD)
    sign_std = _compute_std(sign, sign_square, _MIN_RATIO_STD)
    yield "log_energy", _LOG_CONTRAST, energy
    yield "energy_deviation", _PATTERN, energy_std
    yield "energy_with_level", _PATTERN, (energy_value - energy * value) / (energy_std * std)
    yield "blob_share", _PATTERN, sign
    yield "blob_share_deviation", _PATTERN, sign_std
    yield "blob_share_with_level", _PATTERN, (sign_value - sign * value) / (sign_std * std)
    yield (
        "blob_share_with_energy",
        _PATTERN,
        (sign_energy - sign * energy) / (sign_std * energy_std),
    )
    yield "slope_share", _PATTERN, edginess
    yield "slope_share_with_energy", _PATTERN, (edginess_energy - edginess * energy) / energy_std
    yield "saddle_share", _PATTERN, saddle_ratio


def _iter_window_stacks(
    octave: Octave, index: int, tuning: ScaleSpaceTuning
) -> Iterator[BandStack]:
    """Yield an octave's statistics in two Gaussian windows, on every 4th and every 8th pixel."""
    (_, height, width), floor = octave.jet.shape, tuning.noise_floor
    jet = _pad_to_vector(octave.jet)
    means = np.empty((_N_PRODUCTS, -(-height // 2), -(-jet.shape[2] // 2)), np.float32)
    _write_block_means(jet, floor, means)
    means, step, blur = means[..., : -(-width // 2)], 2 * octave.step, 0.0
    for new_step in (4, 8)[step > 4 :]:
        window = tuning.window * new_step / 4
        sigma = (window**2 - blur**2) ** 0.5 / step
        if blur:
            means = _blur_planes(means[:_N_BASIC_PRODUCTS], sigma, new_step // step)
            statistics, n_statistics = _iter_basic_statistics(means, floor), _N_BASIC_STATISTICS
        else:
            # A block's centre is a quarter of a block past its first pixel.
            means = _blur_planes(means, sigma, new_step // step, shift=0.25)
            statistics = chain(
                _iter_basic_statistics(means, floor), _iter_detailed_statistics(means, floor)
            )
            n_statistics = _N_BASIC_STATISTICS + _N_DETAILED_STATISTICS
        step, blur = new_step, window
        bands, stack = [], np.empty((n_statistics, *means.shape[1:]), np.float32)
        for plane, (name, semantics, values) in zip(stack, statistics, strict=True):
            kind, plane[:] = f"{name}_octave{index}", values
            bands.append(_make_band(kind, window, step, semantics, filter_scale=octave.scale))
        yield BandStack(bands, stack)


def iter_brightness_stacks(
    detail: NDArray, offset: float, finest: float, n_octaves: int, tuning: ScaleSpaceTuning
) -> Iterator[BandStack]:
    """Yield the maps of the brightness plane ``detail + offset``. `detail` is float32."""
    pyramid = list(iter_octaves(detail, finest, n_octaves))
    surround = pyramid[-1].jet[0]
    for index, octave in reversed(list(enumerate(pyramid))):
        scale, step, value, jet = (
            octave.scale,
            octave.step,
            octave.jet[0],
            _pad_to_vector(octave.jet),
        )
        bands = [_make_band(kind, scale, step, ("contrast", "sqrt")) for kind in _DERIVATIVE_MAPS]
        if has_texture := index < tuning.n_texture_octaves:
            bands += [
                _make_band("level", scale, step, ("brightness", "linear")),
                _make_band(
                    "root_above_surround", scale, step, ("brightness", "sqrt"), uses_surround=True
                ),
            ]
        stack = np.empty((len(bands), *jet.shape[1:]), np.float32)
        _write_derivative_maps(jet, tuning.noise_floor, tuning.bend_epsilon, stack)
        stack = stack[..., : value.shape[1]]
        if surround.shape != value.shape:
            surround = upsample_linear(surround, 2, value.shape)
        if has_texture:
            np.add(value, np.float32(offset), out=stack[-2])
            _write_signed_sqrt(value - surround, stack[-1])
        yield BandStack(bands, stack)
        if has_texture:
            yield from _iter_window_stacks(octave, index, tuning)


def iter_colour_stacks(
    colour: NDArray, channel: int, finest: float, tuning: ScaleSpaceTuning
) -> Iterator[BandStack]:
    """Yield smooth maps, at three octaves, of the float32 colour plane with index `channel`."""

    def make_band(kind: str, scale: float, step: int, exposure: Exposure, **fields: Any) -> Band:
        kind = kind.format(f"colour{channel}")
        return _make_band(kind, scale, step, ("colour", exposure), channel=channel, **fields)

    levels, blur, step = [], 0.0, 1
    for index in range(tuning.first_colour_octave, tuning.first_colour_octave + 5):
        scale = finest * 2**index
        colour = _blur_planes(colour, (scale**2 - blur**2) ** 0.5 / step, 2)
        blur, step = scale, 2 * step
        levels.append((scale, step, colour))
    for index, (scale, step, level) in enumerate(levels[:3]):
        # The surround is the level two octaves coarser.
        difference = level - upsample_linear(levels[index + 2][2], 4, level.shape)
        _write_signed_sqrt(difference, root := np.empty_like(level))
        yield BandStack([make_band("level_{}", scale, step, "linear")], level[None])
        band = make_band("root_{}_above_surround", scale, step, "sqrt", uses_surround=True)
        yield BandStack([band], root[None])
        if index == 1:
            variation = _blur_planes(abs(difference), 2.0, 2) + tuning.colour_noise_floor
            band = make_band("log_{}_variation", 4 * scale, 2 * step, "log")
            yield BandStack([band], np.log(variation)[None])
