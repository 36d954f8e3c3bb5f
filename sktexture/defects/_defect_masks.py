"""Random alpha masks for synthetic defects: spots, lines and blobs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..filters import upsample_linear


class DefectShape(NamedTuple):
    probability: float
    half_width_range: tuple[float, float]
    elongation_range: tuple[float, float]
    # Of a stain, displaced texture, blur, a contrast change and noise.
    fill_probabilities: tuple[float, ...]


SPOT = DefectShape(0.35, (1.5, 5), (1, 2.5), (0.8, 0, 0, 0.1, 0.1))
LINE = DefectShape(0.35, (0.6, 3.5), (12, 90), (0.65, 0.2, 0.05, 0.05, 0.05))
BLOB = DefectShape(0.3, (5, 28), (1, 2.5), (0.3, 0.3, 0.15, 0.1, 0.15))
DEFECT_SHAPES = (SPOT, LINE, BLOB)


class DefectMask(NamedTuple):
    """The coordinates of a defect's pixels, and the opacity of each."""

    rows: NDArray
    columns: NDArray
    opacity: NDArray


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def make_smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], length: float) -> NDArray:
    """Return noise of about unit variance, with a correlation length of `length` pixels."""
    factor = max(round(length), 1)
    coarse = rng.standard_normal([side // factor + 2 for side in shape], np.float32)
    return 1.3 * upsample_linear(coarse, factor, shape)


def sample_defect_mask(
    rng: np.random.Generator, shape: tuple[int, ...], defect_shape: DefectShape, zoom: float
) -> DefectMask:
    """Draw a mask at a random position and angle in an image of `shape`."""
    is_line = defect_shape is LINE
    width = zoom * sample_log_uniform(rng, *defect_shape.half_width_range)
    # A line's length is independent of its width.
    length = (zoom if is_line else width) * sample_log_uniform(rng, *defect_shape.elongation_range)
    if rng.random() < 0.3:  # Nearly horizontal or vertical.
        angle = int(rng.integers(2)) * np.pi / 2 + rng.normal(0, 0.06)
    else:
        angle = rng.uniform(0, np.pi)
    sin, cos = float(np.sin(angle)), float(np.cos(angle))
    curvature = rng.normal(0, 0.15) * is_line
    center, margin = rng.random(2) * shape, 1.5 * width + abs(curvature) * length + 4
    radii = abs(np.array([sin, cos])) * length + margin
    rows, columns = (
        np.arange(max(int(position - radius), 0), min(int(position + radius) + 1, side))
        for position, side, radius in zip(center, shape, radii, strict=True)
    )
    y, x = (rows - center[0]).astype(np.float32)[:, None], (columns - center[1]).astype(np.float32)
    axial, lateral = x * cos + y * sin, y * cos - x * sin
    if is_line:
        lateral -= curvature / length * axial**2
        if jitter := (0, 0.5, 2)[rng.integers(3)]:
            lateral += jitter * make_smooth_noise(rng, axial.shape, 10)
        signed_distance = np.maximum(abs(lateral) - width, abs(axial) - length)
    else:
        radius = np.sqrt((axial / length) ** 2 + (lateral / width) ** 2)
        signed_distance = (radius - 1 + 0.2 * make_smooth_noise(rng, axial.shape, width)) * width
    opacity = np.minimum(0.5 - signed_distance / sample_log_uniform(rng, 1, max(width, 1)), 1)
    i, j = np.nonzero(opacity > 0)
    return DefectMask(rows[i], columns[j], opacity[i, j])
