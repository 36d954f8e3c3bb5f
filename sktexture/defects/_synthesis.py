"""Synthetic defects, blended into good images to give the networks positive samples."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..filters import blur_planes
from ._defect_masks import (
    DEFECT_SHAPES,
    SPOT,
    DefectMask,
    DefectShape,
    make_smooth_noise,
    sample_defect_mask,
    sample_log_uniform,
)

_ATTEMPTS_PER_PIXEL, _MAX_AREA_FRACTION = 24 / 256**2, 0.2
# The minimum distance between defects, in pixels.
_SPACING = 6
# The amplitude of a stain, relative to the std of the underlying texture.
_CONTRAST_RANGE = (1.0, 6.0)
# The amplitude of a colour shift, in planes whose mean brightness is 4.
_TINT_RANGE = (0.15, 1.5)
# The probability of a half-plane defect, and the number of labels into which its edge is split.
_HALF_PLANE_PROBABILITY, _N_EDGE_LABELS = 0.5, 3
# Images with a longer side than this get proportionally larger defects.
_REFERENCE_SIDE = 300


def _make_stain(
    rng: np.random.Generator, lowpass: NDArray, highpass: NDArray, amplitude: float
) -> NDArray:
    step = amplitude if rng.random() < 0.4 else -amplitude
    brightness = max(lowpass[0].mean(), amplitude)
    # The colour planes change in proportion to the brightness.
    offset = step * lowpass.mean(axis=1) / brightness
    offset[0] = step
    highpass = min(rng.uniform(0, 1.3), 1) * highpass
    if len(lowpass) == 1 or rng.random() < 0.4:
        return lowpass + highpass + offset[:, None]
    # Colour varies less than brightness, so a tint is visible without a brightness step.
    offset *= 0.05 if rng.random() < 0.6 else 1
    hue = np.r_[0, rng.standard_normal(len(lowpass) - 1)]
    tint = sample_log_uniform(rng, *_TINT_RANGE) * hue / np.linalg.norm(hue)
    modulation = 1 + rng.integers(2) * highpass[0] / brightness
    return lowpass + highpass + offset[:, None] + tint[:, None] * modulation


def _sample_displaced_texture(
    rng: np.random.Generator, planes: NDArray, mask: DefectMask
) -> NDArray:
    """Return zero-mean texture from another position, usually rotated and rescaled."""
    points, similarity = mask.columns + 1j * mask.rows, 1
    if rng.random() < 0.6:
        similarity = sample_log_uniform(rng, 0.4, 2.2) * np.exp(2j * np.pi * rng.random())
    top, left = (rng.uniform(0.2, 0.8, 2) * planes.shape[1:]).round()
    points = (points - points[len(points) // 2]) * similarity + left + 1j * top
    yx = [points.imag, points.real]
    values = np.array([ndimage.map_coordinates(p, yx, order=1, mode="reflect") for p in planes])
    return values - values.mean(axis=1, keepdims=True)


def _make_defect_values(
    rng: np.random.Generator, planes: NDArray, defect_shape: DefectShape, mask: DefectMask
) -> NDArray:
    """Return the values of a defect's pixels, of shape (n_planes, n_pixels)."""
    top, left = max(mask.rows.min() - 6, 0), max(mask.columns.min() - 6, 0)
    crop = planes[:, top : mask.rows.max() + 7, left : mask.columns.max() + 7]
    pixels = mask.rows - top, mask.columns - left
    blurred = blur_planes(crop, 4.0)
    lowpass = np.ascontiguousarray(blurred[:, *pixels])
    highpass, texture_std = crop[:, *pixels] - lowpass, float((crop[0] - blurred[0]).std())
    amplitude = sample_log_uniform(rng, *_CONTRAST_RANGE) * (texture_std + 0.02)
    amplitude *= 1.5 if defect_shape is SPOT else 1
    if rng.random() < 0.3:
        amplitude = max(amplitude, rng.uniform(0.1, 0.7) * float(lowpass[0].mean()))
    match rng.choice(len(defect_shape.fill_probabilities), p=defect_shape.fill_probabilities):
        case 0:
            return _make_stain(rng, lowpass, highpass, amplitude)
        case 1:
            return lowpass + _sample_displaced_texture(rng, planes, mask)
        case 2:
            return blur_planes(crop, round(sample_log_uniform(rng, 1, 4), 1))[:, *pixels]
        case 3:
            contrast = rng.uniform(0, 0.5) if rng.random() < 0.5 else rng.uniform(1.6, 3)
            return lowpass + highpass * contrast
    values = lowpass + rng.random() * highpass
    noise = make_smooth_noise(rng, crop.shape[1:], sample_log_uniform(rng, 1, 8))
    values[0] += 0.8 * amplitude * noise[pixels]
    return values


def _add_half_plane_defect(rng: np.random.Generator, planes: NDArray) -> tuple[NDArray, NDArray]:
    """Change brightness and contrast on one side of a line. Return the planes and an edge mask."""
    shape = planes.shape[1:]
    y, x = (np.arange(side, dtype=np.float32) - rng.uniform(0.15, 0.85) * side for side in shape)
    angle = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.3)
    distance = y[:, None] * float(np.cos(angle)) + x * float(np.sin(angle))
    distance = distance + 4 * make_smooth_noise(rng, shape, 48)
    opacity = np.clip(distance / sample_log_uniform(rng, 2, 12) + 0.5, 0, 1)
    gain = sample_log_uniform(rng, 1.08, 1.5) ** rng.choice([-1, 1])
    lowpass = blur_planes(planes, 4.0)
    changed = gain * (lowpass + sample_log_uniform(rng, 0.5, 2) * (planes - lowpass))
    is_edge = (distance > 0) & (distance < 5)
    return (planes + opacity * (changed - planes)).astype(np.float32), is_edge


def add_defects(planes: NDArray, rng: np.random.Generator) -> tuple[NDArray, NDArray, NDArray]:
    """Return the planes with defects, a map that labels them from 1, and which labels are spots."""
    shape, area = planes.shape[1:], planes[0].size
    labels = np.zeros(shape, np.int32)
    max_zoom, remaining_area = max(1, area**0.5 / _REFERENCE_SIDE), _MAX_AREA_FRACTION * area
    occupied = np.zeros([side // _SPACING + 3 for side in shape], bool)
    n_attempts = int(_ATTEMPTS_PER_PIXEL * area / max_zoom) + 2
    shape_indices = rng.choice(3, n_attempts, p=[s.probability for s in DEFECT_SHAPES])
    if rng.random() < _HALF_PLANE_PROBABILITY:
        planes, is_edge = _add_half_plane_defect(rng, planes)
        n_pixels = is_edge.sum()
        labels[is_edge] = n_attempts + 1 + np.arange(n_pixels) * _N_EDGE_LABELS // max(n_pixels, 1)
    output = planes.copy()
    for label, defect_shape in enumerate((DEFECT_SHAPES[i] for i in shape_indices), 1):
        mask = sample_defect_mask(rng, shape, defect_shape, sample_log_uniform(rng, 1, max_zoom))
        rows, columns, opacity = mask
        is_opaque = opacity > 0.4
        cell_y, cell_x = rows[is_opaque] // _SPACING + 1, columns[is_opaque] // _SPACING + 1
        if not 3 <= len(cell_y) <= remaining_area or occupied[cell_y, cell_x].any():
            continue
        old, new = planes[:, rows, columns], _make_defect_values(rng, planes, defect_shape, mask)
        # A positive brightness stays positive.
        new[0] = np.maximum(new[0], np.where(old[0] > 0, 0.15 * old[0], -np.inf))
        output[:, rows, columns] += opacity * (new - old)
        labels[rows[is_opaque], columns[is_opaque]] = label
        remaining_area -= len(cell_y)
        for dy, dx in ((-1, 0), (1, 0), (0, -1), (0, 1), (0, 0)):
            occupied[cell_y + dy, cell_x + dx] = True
    is_spot = np.r_[False, shape_indices == DEFECT_SHAPES.index(SPOT), [False] * _N_EDGE_LABELS]
    return output, labels, is_spot
