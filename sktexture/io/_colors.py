"""Interpretation of stored samples: alpha bands, lookup tables and color spaces."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ._sources import Layout

# In a true alpha band, at least this fraction of the nonzero values equals the maximum.
_MIN_OPAQUE_FRACTION = 0.8
# The alpha test stops reading after this many nonzero values.
_ALPHA_SAMPLE_SIZE = 1000
# An integer band whose maximum is below this is a dark measurement band, not alpha.
_MIN_OPAQUE_VALUE = 128
# A lookup table has at least this many distinct colors, and adjacent entries differ by at most
# this step in each channel.
_MIN_LUT_COLOR_COUNT, _MAX_LUT_STEP = 128, 16


def is_transparency(blocks: Iterable[NDArray], band: int) -> bool:
    """Return whether `band` of some (C, H, W) blocks of an image is distributed like alpha.

    GDAL and tifffile tag any fourth band as alpha by default, even if it is infrared.
    """
    nonzero_values, is_constant = [], True
    for samples in blocks:
        nonzero_values.append(samples[band][samples[band] > 0])
        is_constant &= bool((samples == samples[:, :1, :1]).all())
        if sum(map(len, nonzero_values)) >= _ALPHA_SAMPLE_SIZE:
            break
    values = np.concatenate(nonzero_values)
    if len(values) == 0:
        return is_constant
    maximum = values.max()
    is_opaque = maximum >= _MIN_OPAQUE_VALUE or (maximum == 1 and values.dtype.kind == "f")
    return bool(is_opaque and np.mean(values == maximum) >= _MIN_OPAQUE_FRACTION)


def is_lookup_table(palette: NDArray) -> bool:
    """Return whether an (n, 3) palette is a smooth display ramp, and not a list of colors."""
    if len(palette) != 256:
        return len(palette) > 256  # Color quantization never produces 16-bit indices.
    steps = np.diff(palette.astype(int), axis=0)
    if (palette == palette[:, :1]).all():
        # Quantizing a gray image also gives a sorted palette, but with uneven steps.
        return bool((steps == 1).all() or (steps == -1).all())
    is_smooth = bool(abs(steps).max() <= _MAX_LUT_STEP)
    return is_smooth and len(np.unique(palette, axis=0)) >= _MIN_LUT_COLOR_COUNT


def _get_max_value(samples: NDArray, layout: Layout) -> float:
    """Return the sample value of white, or of full opacity."""
    if samples.dtype.kind == "f":
        return 1.0
    return min(2 ** (layout.bit_depth or 64) - 1, np.iinfo(samples.dtype).max)


def unpremultiply_alpha(samples: NDArray, alpha: NDArray, layout: Layout) -> NDArray:
    max_value = _get_max_value(samples, layout)
    straight = samples * (max_value / np.where(alpha > 0, alpha, max_value))
    if samples.dtype.kind != "f":
        straight = np.minimum(np.rint(straight), max_value)
    return straight.astype(samples.dtype)


def convert_color_space(samples: NDArray, layout: Layout, palette: str) -> NDArray:
    """Convert (C, H, W) samples to gray levels or RGB. GDAL has already converted YCbCr."""
    if samples.dtype.kind == "c":
        return abs(samples)
    if samples.dtype.kind != "u":
        return samples
    max_value = _get_max_value(samples, layout)
    if layout.photometric == "SEPARATED" and len(samples) == 4:
        inverted = max_value - samples
        return np.rint(inverted[:3] * (inverted[3] / np.float32(max_value))).astype(samples.dtype)
    if layout.photometric == "CIELAB" and len(samples) == 3:
        from PIL import Image

        data = (np.moveaxis(samples, 0, 2) >> (8 * samples.itemsize - 8)).astype(np.uint8)
        lab = Image.frombytes("LAB", data.shape[1::-1], data.tobytes())
        return np.moveaxis(np.asarray(lab.convert("RGB")), 2, 0)
    # White-is-zero is a display setting: tifffile writes it for every boolean array, and ImageJ
    # for an inverting lookup table. Only in a fax-encoded scan does it define the intensities.
    is_displayed = palette == "colors" or (palette == "auto" and layout.is_fax)
    if layout.photometric == "MINISWHITE" and is_displayed:
        samples = max_value - samples
    # In a label map, 2-bit and 4-bit values are class numbers.
    scaled_depths = (1,) if palette == "indices" else (1, 2, 4)
    if layout.is_grayscale and layout.bit_depth in scaled_depths:
        samples = samples * np.uint8(255 // max_value)
    return samples
