"""Augmentations of good images, which the detector must not report as defects."""

import numpy as np

from ..filters import blur_gaussian, blur_planes
from ._defect_masks import make_smooth_noise, sample_log_uniform
from ._planes import Planes

# The largest factors on the contrast, and on the illumination from the centre to an edge.
_MAX_CONTRAST, _MAX_SHADING = 1.35, 1.2
# The largest blend weight of a 1-pixel blur. Negative weights, down to half of it, sharpen.
_MAX_DEFOCUS = 0.7
# Standard deviations, relative to the brightness.
_CAST_STD, _CHROMA_NOISE_STD, _MAX_NOISE_STD = 0.03, 0.006, 0.02


def perturb_imaging(planes: Planes, rng: np.random.Generator) -> Planes:
    """Randomly change the focus, contrast, colour cast, shading and noise."""
    values, mean = planes.values, planes.compute_brightness()
    defocus = float(rng.uniform(-_MAX_DEFOCUS / 2, _MAX_DEFOCUS))
    values = values + defocus * (blur_planes(values, 1.0) - values)
    contrast = sample_log_uniform(rng, 1 / _MAX_CONTRAST, _MAX_CONTRAST)
    values[0] = mean + (values[0] - mean) * contrast
    values[1:] += values[0] * rng.normal(0, _CAST_STD, (len(values) - 1, 1, 1))
    if rng.random() < 0.5:  # Imitates JPEG's chroma subsampling.
        for colour in values[1:]:
            noise = make_smooth_noise(rng, planes.shape, 8)
            colour[:] = blur_gaussian(colour, 1.5) + _CHROMA_NOISE_STD * mean * noise
    vertical, horizontal = (
        sample_log_uniform(rng, 1 / _MAX_SHADING, _MAX_SHADING) ** np.linspace(-1, 1, side)
        for side in planes.shape
    )
    values *= np.outer(vertical, horizontal)
    noise_std = max(rng.uniform(-_MAX_NOISE_STD, _MAX_NOISE_STD), 0) * mean
    values += noise_std * rng.standard_normal(values.shape, np.float32)
    return planes._replace(values=values)


def add_random_mask(planes: Planes, rng: np.random.Generator) -> Planes:
    """Mask 30% of the pixels in smooth blobs, so that mask boundaries are learned as normal."""
    noise = make_smooth_noise(rng, planes.shape, sample_log_uniform(rng, 12, 60))
    return planes.mask_pixels(noise > np.quantile(noise, 0.7))
