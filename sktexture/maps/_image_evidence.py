"""Tests that compare an ambiguous label map with its image."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ._label_maps import LabelFormat

# The tests read only this crop of the first few images.
_CROP, _MAX_IMAGES = np.s_[:1024, :1024], 16
# A map whose gradient signs correlate this well with its image's contains the image.
_MIN_OVERLAY_CORRELATION = 0.5
# Fewer boundary pixels give no reliable contrast.
_MIN_BOUNDARY_PIXELS = 50
# The mean absolute differences at these lags, along each axis, describe an object's texture.
_TEXTURE_LAGS = (1, 4)
# The fewest objects that count as instances: on a labeled background, on an unlabeled one, and none.
MIN_INSTANCES, _MIN_SPARSE_INSTANCES, _MIN_ADJACENT_INSTANCES = 4, 8, 32
# In a map of instance IDs, at most this fraction of the values has several connected components.
_MAX_SPLIT_FRACTION = 0.2
# Instances have at least this boundary contrast against the background.
_MIN_INSTANCE_CONTRAST = 0.35
# Bounds on the standard deviation over the objects of one class: of the log texture energy, and of
# the mean intensity as a fraction of the objects' contrast or texture energy, whichever is larger.
_MAX_TEXTURE_STD, _MAX_STD_PER_CONTRAST, _MAX_STD_PER_ENERGY = 0.3, 0.3, 0.75


def _read_crop(image: Any) -> NDArray:
    """Return `_CROP` of an image as float32 of shape (height, width, channels), NaN for nodata."""
    pixels = np.ma.atleast_3d(np.asanyarray(image[_CROP])).astype(np.float32)
    return np.ma.masked_invalid(pixels).filled(np.nan)


def _iter_label_crops(
    label_format: LabelFormat, maps: list[Any], images: list[Any]
) -> Iterator[tuple[NDArray, NDArray, NDArray]]:
    """Yield the codes and the labeled mask of each map's crop, with its image's crop."""
    for labels, image in zip(maps[:_MAX_IMAGES], images, strict=False):
        yield *label_format.get_codes(labels[_CROP]), _read_crop(image)


def is_overlay(labels: Any, image: Any) -> bool:
    """Return whether a label map contains the image's own pixels."""
    # Gradients, because the values of a valid map may also correlate with region brightness.
    signs = [np.sign(np.diff(_read_crop(array).mean(axis=2))).ravel() for array in (labels, image)]
    correlation = np.ma.corrcoef(np.ma.masked_invalid(signs)).filled(0)[0, 1]
    return bool(correlation > _MIN_OVERLAY_CORRELATION)


def _sample_boundary(pixels: NDArray, is_inside: NDArray, is_outside: NDArray) -> NDArray:
    """Return the step from two pixels outside to two pixels inside, at each edge between the masks."""
    steps = []
    for turns in range(4):
        values, inside, outside = (np.rot90(a, turns) for a in (pixels, is_inside, is_outside))
        rows, columns = np.nonzero(inside[1:-2] & outside[2:-1])
        steps.append(np.tensordot([1, 1, -1, -1], values[rows + np.c_[:4], columns], 1))
    return np.concatenate(steps)


def measure_boundary_contrasts(
    label_format: LabelFormat, maps: list[Any], images: list[Any], background: Any
) -> dict[Any, float]:
    """Return the image contrast across the boundary of each code with the code `background`.

    It is near 0 around strokes, whose outlines are not edges of the image.
    """
    steps = defaultdict(list)
    for codes, is_labeled, pixels in _iter_label_crops(label_format, maps, images):
        is_background = is_labeled & (codes == background)
        for code in np.unique(codes[is_labeled & ~is_background]).tolist():
            is_inside = is_labeled & (codes == code)
            steps[code].append(_sample_boundary(pixels, is_inside, is_background))
    return {code: _compute_contrast(samples) for code, samples in steps.items()}


def _compute_contrast(steps: list[NDArray]) -> float:
    """Return the bias-corrected Mahalanobis norm of the mean step, or 0 for too few steps."""
    samples = np.concatenate(steps)
    samples = samples[np.isfinite(samples).all(axis=1)]
    count, channel_count = samples.shape
    if count < _MIN_BOUNDARY_PIXELS:
        return 0.0
    mean, covariance = samples.mean(axis=0, dtype=float), np.atleast_2d(np.cov(samples.T))
    # The ridge term handles duplicate channels and noise-free images.
    ridge = np.diag(1e-3 * (covariance.diagonal() + mean**2) + 1e-30)
    squared_norm = mean @ np.linalg.solve(covariance + ridge, mean)
    unbiased = (squared_norm * (count - channel_count) - channel_count) / count
    return float(np.sqrt(max(unbiased, 0)))


def _describe_region(pixels: NDArray, mask: NDArray) -> NDArray:
    """Return a region's mean and texture energies, in shape (statistics, channels). NaN if empty."""
    values = np.where(mask[..., None], pixels, np.nan)
    differences = [
        abs(a[n:] - a[:-n]) for a in (values, values.swapaxes(0, 1)) for n in _TEXTURE_LAGS
    ]
    with np.errstate(invalid="ignore"):
        return np.array(
            [np.nansum(a, (0, 1)) / np.isfinite(a).sum((0, 1)) for a in (values, *differences)]
        )


def measure_texture_contrast(
    label_format: LabelFormat, maps: list[Any], images: list[Any], background: Any
) -> float:
    """Return the largest absolute log ratio of a texture energy in `background` and other codes."""
    energies = []
    for codes, is_labeled, pixels in _iter_label_crops(label_format, maps, images):
        masks = is_labeled & (codes == background), is_labeled & (codes != background)
        energies.append([_describe_region(pixels, mask)[1:].mean(axis=1) for mask in masks])
    inside, outside = np.ma.log(energies).swapaxes(0, 1)
    return float(abs((inside - outside).mean(axis=0)).filled(0).max())


def has_instance_ids(
    label_format: LabelFormat, maps: list[Any], images: list[Any], background: Any
) -> bool:
    """Return whether each label is one connected object, and the objects are of one class.

    A mosaic, or one stroke per class, also has one component per label. There the regions differ
    from each other in the image, or have no edge against the code `background`.
    """
    statistics, contrasts, areas, steps, object_codes = [], [], [], [], set()
    boundary_length, min_count = 0, _MIN_SPARSE_INSTANCES
    for codes, is_labeled, pixels in _iter_label_crops(label_format, maps, images):
        is_object = is_labeled & (codes != background)
        values, indices = np.unique(codes[is_object], return_inverse=True)
        ids = np.zeros(codes.shape, np.int32)
        ids[is_object] = indices + 1
        regions = [(box, ids[box] == i) for i, box in enumerate(ndimage.find_objects(ids), 1)]
        split_count = sum(ndimage.label(mask, np.ones((3, 3)))[1] > 1 for _, mask in regions)
        if split_count > max(1, _MAX_SPLIT_FRACTION * len(values)):
            return False
        if ids.min() == ids.max():
            continue
        if (is_labeled & ~is_object).any():
            min_count = MIN_INSTANCES
        object_codes.update(values.tolist())
        boundary_length += sum(int(np.count_nonzero(np.diff(ids, axis=a))) for a in (0, 1))
        steps.append(_sample_boundary(pixels, is_object, ~is_object))
        background_mean = _describe_region(pixels, ~is_object)[0]
        for box, mask in regions:
            statistics.append(_describe_region(pixels[box], mask))
            contrasts.append(statistics[-1][0] - background_mean)
            areas.append(np.count_nonzero(mask))
    has_background = 2 * sum(map(len, steps)) > boundary_length
    if len(object_codes) < (min_count if has_background else _MIN_ADJACENT_INSTANCES):
        return False
    if has_background and _compute_contrast(steps) < _MIN_INSTANCE_CONTRAST:
        return False

    def compute_moments(values: Any) -> tuple[NDArray, NDArray]:
        """Return the area-weighted mean and standard deviation over objects, ignoring NaN."""
        values = np.ma.masked_invalid(values)
        mean = np.ma.average(values, 0, areas)
        variance = np.ma.average((values - mean) ** 2, 0, areas)
        return np.ma.filled(mean, 0), np.sqrt(np.ma.filled(variance, 0))

    means, energies = np.array(statistics)[:, 0], np.array(statistics)[:, 1:]
    contrast, std = map(np.linalg.norm, compute_moments(contrasts if has_background else means))
    energy = np.linalg.norm(compute_moments(energies)[0].max(axis=0))
    max_std = max(_MAX_STD_PER_CONTRAST * contrast * has_background, _MAX_STD_PER_ENERGY * energy)
    texture_std = compute_moments(np.ma.log(energies.mean(axis=2)))[1].max()
    return bool(std <= max_std and texture_std <= _MAX_TEXTURE_STD)
