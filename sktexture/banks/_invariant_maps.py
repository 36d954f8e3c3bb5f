"""Local shape maps that are invariant to rotation and contrast.

Derivatives are combined into circular harmonics: complex numbers whose phase changes by ``m * t``
when the image rotates by ``t``. The gradient has m = 1, the traceless (saddle) part of the Hessian
m = 2, and so on. Magnitudes are invariant, as are products whose phases cancel. The directions at
twice the scale are the reference for such products.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._compile import compile_inline, compile_kernel
from .._compile.simd import LANES, absolute, load, log, sqrt, store
from .._utils import register_storable, round_up
from ..filters import correlate_planes, get_kernel_radius, make_derivative_taps

# (group, name, angle) of the maps of one scale, in the order of `_write_shape_maps`.
MAPS = (
    ("contrast", "contrast", None),
    ("contrast", "salience", None),
    ("shape", "slope", None),
    ("shape", "blob", None),
    ("shape", "blob_size", None),
    ("shape", "saddle", None),
    ("shape", "triskele", None),
    ("alignment", "saddle_along_slope", None),
    ("alignment", "saddle_across_slope", None),
    ("alignment", "edge_along_slope", None),
    ("coherence", "stripes", None),
    ("coherence", "stripes_agreement", None),
    ("coherence", "grid", None),
    ("coherence", "grid_agreement", None),
    ("modulation", "energy_slope", None),
    ("modulation", "energy_blob", None),
    ("modulation", "energy_saddle", None),
    ("modulation", "energy_along_slope", None),
    ("modulation", "energy_along_stripes", None),
    ("orientation", "stripes", 0.0),
    ("orientation", "stripes", 45.0),
    ("orientation", "grid", 0.0),
    ("orientation", "grid", 22.5),
    ("alignment", "slope_along_slope", None),
    ("alignment", "slope_across_slope", None),
    ("alignment", "saddle_along_saddle", None),
)
# The last three maps relate the fine scale to the coarse one, and have no coarse counterpart.
COARSE_MAPS = MAPS[:-3]

# Derivative orders (axis 0, axis 1), sorted so that equal passes along axis 0 are shared.
_JET_ORDERS = np.array([(i, j) for i in range(4) for j in range(4 - i)])
_ENERGY_ORDERS = np.array(((0, 1), (0, 2), (1, 0), (1, 1), (2, 0)))
_BLUR_ORDERS = np.array(((0, 0),))


@register_storable
@dataclass(frozen=True)
class InvariantTuning:
    """Tuned constants of the maps, stored with a fitted `InvariantBank`."""

    # The sigma of the local mean of energy and orientation, in units of the fine scale. A larger
    # value reduces variance and spatial resolution.
    mean_sigma: float = 4.0
    # The sigma of the derivatives of the log energy, in units of the fine scale.
    modulation_sigma: float = 3.0
    # The noise floor of the responses, as a fraction of the image's standard deviation.
    noise_floor: float = 0.01
    # A reference direction is attenuated where it has less than this fraction of the energy.
    direction_epsilon: float = 1e-3
    # Gains that equalize the variances of the maps, whose covariance gets one ridge term.
    high_order_gain: float = 0.6
    modulation_gain: float = 0.75**0.5


@compile_inline
def _multiply_complex(a: Any, b: Any) -> Any:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@compile_inline
def _compute_dot(a: Any, b: Any) -> Any:
    return a[0] * b[0] + a[1] * b[1]


@compile_inline
def _compute_abs_cross(a: Any, b: Any) -> Any:
    return absolute(a[0] * b[1] - a[1] * b[0])


@compile_inline
def _compute_norm(a: Any) -> Any:
    return sqrt(_compute_dot(a, a))


@compile_inline
def _scale_vector(a: Any, factor: Any) -> Any:
    return a[0] * factor, a[1] * factor


@compile_inline
def _normalize_vector(a: Any, epsilon: Any) -> Any:
    """Return the unit vector of `a`, shrunk towards zero where ``|a|**2`` is below `epsilon`."""
    return _scale_vector(a, 1 / sqrt(_compute_dot(a, a) + epsilon))


@compile_inline
def _load_pair(maps: NDArray, first: int, index: int) -> Any:
    n = maps.shape[1]
    return load(maps, first * n + index), load(maps, (first + 1) * n + index)


@compile_inline
def _load_orientations(local_means: NDArray, index: int) -> Any:
    """Return the mean stripe and grid orientations, divided by the mean energy."""
    stripes, grid = _load_pair(local_means, 1, index), _load_pair(local_means, 3, index)
    gain = 1 / load(local_means, index)
    return _scale_vector(stripes, gain), _scale_vector(grid, gain)


@compile_inline
def _combine_derivatives(x: Any, xx: Any, y: Any, xy: Any, yy: Any) -> Any:
    """Return the gradient, the Laplacian and the saddle part of the Hessian."""
    return (x, y), xx + yy, (xx - yy, 2 * xy)


@compile_inline
def _load_second_order(jet: NDArray, index: int) -> Any:
    (x, xx), (y, xy) = _load_pair(jet, 1, index), _load_pair(jet, 4, index)
    return _combine_derivatives(x, xx, y, xy, load(jet, 7 * jet.shape[1] + index))


@compile_inline
def _compute_stripe_orientation(gradient: Any, laplacian: Any, saddle: Any) -> Any:
    """Return a vector at twice the angle of the normal of an edge or a ridge."""
    square = _multiply_complex(gradient, gradient)
    return square[0] + laplacian * saddle[0], square[1] + laplacian * saddle[1]


@compile_inline
def _compute_energy(gradient: Any, laplacian: Any, saddle: Any, noise_floor: float) -> Any:
    hessian_energy = 0.5 * (laplacian * laplacian + _compute_dot(saddle, saddle))
    return _compute_dot(gradient, gradient) + hessian_energy + noise_floor**2


@compile_inline
def _store_maps(out: NDArray, index: int, values: Any) -> None:
    for k in range(len(out)):
        store(out, k * out.shape[1] + index, values[k])


@compile_kernel
def _write_energy_maps(jet: NDArray, noise_floor: float, out: NDArray) -> None:
    """Write the log energy, the energy, and the complex stripe and grid orientations."""
    for index in range(0, jet.shape[1], LANES):
        gradient, laplacian, saddle = _load_second_order(jet, index)
        energy = _compute_energy(gradient, laplacian, saddle, noise_floor)
        stripes = _compute_stripe_orientation(gradient, laplacian, saddle)
        grid = _multiply_complex(saddle, saddle)
        _store_maps(out, index, (log(energy), energy, stripes[0], stripes[1], grid[0], grid[1]))


@compile_kernel
def _write_shape_maps(
    jet: NDArray,
    local_means: NDArray,
    energy_jet: NDArray,
    coarse_jet: NDArray,
    coarse_local_means: NDArray,
    noise_floor: float,
    epsilon: float,
    high_order_gain: float,
    out: NDArray,
) -> None:
    """Write `MAPS`. `local_means` holds the blurred energy, stripe and grid orientations."""
    n = jet.shape[1]
    for index in range(0, n, LANES):
        coarse_gradient, _, coarse_saddle = _load_second_order(coarse_jet, index)
        coarse_energy = load(coarse_local_means, index)
        gradient_axis = _normalize_vector(coarse_gradient, epsilon * coarse_energy)
        gradient_axis_squared = _multiply_complex(gradient_axis, gradient_axis)
        saddle_axis = _normalize_vector(coarse_saddle, epsilon * coarse_energy)
        stripes, grid = _load_orientations(coarse_local_means, index)
        stripe_axis = _normalize_vector(stripes, epsilon)
        grid_axis = _normalize_vector(grid, epsilon)

        gradient, laplacian, saddle = _load_second_order(jet, index)
        energy = _compute_energy(gradient, laplacian, saddle, noise_floor)
        local_energy = load(local_means, index)
        gain = 1 / sqrt(0.5 * (energy + local_energy))
        gradient, saddle = _scale_vector(gradient, gain), _scale_vector(saddle, gain)
        laplacian = laplacian * gain
        pixel_stripes = _compute_stripe_orientation(gradient, laplacian, saddle)
        xxx, xyy = load(jet, 3 * n + index), load(jet, 8 * n + index)
        xxy, yyy = load(jet, 6 * n + index), load(jet, 9 * n + index)
        edge = _scale_vector((xxx + xyy, xxy + yyy), high_order_gain * gain)
        third_harmonic = _scale_vector((xxx - 3 * xyy, 3 * xxy - yyy), high_order_gain * gain)
        stripes, grid = _load_orientations(local_means, index)
        (x, xx), (y, xy) = _load_pair(energy_jet, 0, index), _load_pair(energy_jet, 2, index)
        energy_gradient, energy_laplacian, energy_saddle = _combine_derivatives(
            x, xx, y, xy, load(energy_jet, 4 * n + index)
        )
        values = (
            0.5 * log(local_energy),
            0.25 * log(energy / local_energy),
            _compute_norm(gradient),
            laplacian,
            absolute(laplacian),
            _compute_norm(saddle),
            _compute_norm(third_harmonic),
            _compute_dot(saddle, gradient_axis_squared),
            _compute_abs_cross(saddle, gradient_axis_squared),
            _compute_dot(edge, gradient_axis),
            _compute_norm(stripes),
            high_order_gain * _compute_dot(pixel_stripes, stripe_axis),
            _compute_norm(grid),
            high_order_gain * _compute_dot(_multiply_complex(saddle, saddle), grid_axis),
            _compute_norm(energy_gradient),
            energy_laplacian,
            _compute_norm(energy_saddle),
            _compute_dot(energy_gradient, gradient_axis),
            _compute_dot(energy_saddle, stripe_axis),
            stripes[0],
            stripes[1],
            grid[0],
            grid[1],
            _compute_dot(gradient, gradient_axis),
            _compute_abs_cross(gradient, gradient_axis),
            _compute_dot(saddle, saddle_axis),
        )
        _store_maps(out, index, values)


def _make_normalized_taps(sigma: float, order: int, gain: float = 1.0) -> tuple[NDArray, ...]:
    """Return scale-normalized derivative taps for both axes."""
    taps = make_derivative_taps(sigma, order) * sigma ** np.arange(order + 1)[:, None]
    return ((gain * taps).astype(np.float32),) * 2


@lru_cache(maxsize=64)
def _make_scale_taps(scale: float, step: int, tuning: InvariantTuning) -> tuple:
    """Return the taps of the fine jet, the coarse jet, the local mean and the log energy jet."""
    return (
        _make_normalized_taps(scale, 3),
        _make_normalized_taps(2 * scale, 3),
        _make_normalized_taps(tuning.mean_sigma * scale / step, 0),
        _make_normalized_taps(tuning.modulation_sigma * scale / step, 2, tuning.modulation_gain),
    )


def compute_invariant_maps(
    image: NDArray, scale: float, step: int, tuning: InvariantTuning, n_extra_planes: int = 0
) -> NDArray:
    """Return `MAPS` at `scale` and `COARSE_MAPS` at ``2 * scale``, at every `step`-th pixel.

    `image` is C-contiguous float32 with a standard deviation near 1, so that fourth powers do not
    overflow. Each row of the result starts with a flattened map. The maps are followed by the
    blurred image and `n_extra_planes` uninitialized rows.
    """
    *jet_taps, mean_taps, energy_taps = _make_scale_taps(scale, step, tuning)
    shape, pixels = image[::step, ::step].shape, image.reshape(1, -1)
    # Rows are padded to full vectors, and by one more to avoid a power-of-two pitch.
    pitch = round_up(shape[0] * shape[1], LANES) + LANES
    n_maps = len(MAPS) + len(COARSE_MAPS)
    # One allocation holds the workspace and the result. Freeing two of similar size makes glibc
    # return their pages to the system, and the next call then spends half its time on page faults.
    buffer = np.empty((46 + n_maps + 1 + n_extra_planes, pitch), np.float32)
    planes, out = buffer[:46], buffer[46:]
    planes[:, shape[0] * shape[1] :] = 0  # Uninitialized padding could hold slow subnormals.
    # For each of the two scales: the jet, the local means and the jet of the log energy.
    fine, coarse = ((p[:10], p[10:15], p[15:20]) for p in (planes, planes[20:]))
    energies, full_rate = planes[40:], ((1, 1), 1, False)  # Step 1, no dilation, mirrored borders.
    for taps, (jet, local_means, energy_jet) in zip(jet_taps, (fine, coarse), strict=True):
        correlate_planes(pixels, image.shape, taps, _JET_ORDERS, (step, step), 1, False, jet)
        _write_energy_maps(jet, tuning.noise_floor, energies)
        correlate_planes(energies[1:], shape, mean_taps, _BLUR_ORDERS, *full_rate, local_means)
        correlate_planes(energies[:1], shape, energy_taps, _ENERGY_ORDERS, *full_rate, energy_jet)
    constants = tuning.noise_floor, tuning.direction_epsilon, tuning.high_order_gain
    _write_shape_maps(*fine, *coarse[:2], *constants, out[: len(MAPS)])
    _write_shape_maps(*coarse, *coarse[:2], *constants, out[len(MAPS) : n_maps])
    out[n_maps] = fine[0][0]
    return out


def compute_support_radius(scale: float, step: int, tuning: InvariantTuning) -> int:
    """Return the radius in pixels of the input region that affects one element of the maps."""
    mean_radius = get_kernel_radius(tuning.mean_sigma * scale / step)
    return get_kernel_radius(2 * scale, 3) + step * (mean_radius + 1)
