"""Fitting a `NoveltyModel` to a bounded sample of the training images."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, product
from math import ceil

import numpy as np
from numpy.typing import NDArray

from .._utils import Region, broadcast_to_axes, iter_groups, limit_threads
from ..features import find_pixel_steps
from ..images import ImageRef, Tiling
from ..maps import PixelModel, TrainingSet
from ..metadata import FeatureMetadata
from ._novelty import NoveltyModel, NoveltyTuning

# Crops have at most this side length, and are read until they have this many pixels with data.
_CROP_SIZE, _MAX_PIXELS = 352, 1_200_000
# The size of the stored model is quadratic in the number of columns.
_MAX_COLUMNS = 160
# Added to the variance of each standardized column.
_RIDGE = 0.01
# The covariance is widened by the effects of a log exposure with this std, and of Gaussian noise
# with this std relative to `ImageRef.span`. The noise is measured in a corner of each crop.
_LOG_EXPOSURE_STD, _NOISE_STD, _NOISY_SIZE = 0.5, 0.075, 144
# This quantile of the held-out norms, and of the held-out projections, has a novelty of 1.
_REFERENCE_QUANTILE = 0.95
# The most novelty that the projection gives to the mean window at half the magnification. Without
# a limit, it would flag every resampling of a very regular texture.
_MAX_DOWNSCALED_NOVELTY = 3


def _iter_crops(training: TrainingSet, tiling: Tiling) -> Iterator[tuple[ImageRef, NDArray]]:
    """Yield crops of the tiles that contain labels, each with the tile's center in its coordinates.

    Crops with a pixel of each class come first. The tiles then take turns, in random order.
    """

    def split_span(span: slice) -> list[slice]:
        count = ceil((span.stop - span.start) / max(_CROP_SIZE, 4 * np.max(tiling.halo)))
        edges = np.linspace(span.start, span.stop, count + 1).astype(int).tolist()
        return [slice(*pair) for pair in pairwise(edges)]

    pixels, rng = training.pixels, np.random.default_rng(0)
    examples = pixels.coordinates[np.unique(training.labels, return_index=True)[1]]
    candidates: list[tuple[float, ImageRef, Region, NDArray]] = []
    for index, indices in iter_groups(pixels.image_index):
        image, points = pixels.images[index], examples[examples[:, 0] == index, 1:]
        for tile, _ in tiling.group_points(image.shape, pixels.coordinates[indices, 1:]):
            regions = list(product(*map(split_span, tile.outer)))
            center = np.add(tile.origin, np.divide(tile.shape, 2))
            for turn, region in zip(rng.permutation(len(regions)), regions, strict=True):
                starts, stops = np.transpose([(span.start, span.stop) for span in region])
                has_example = ((starts <= points) & (points < stops)).all(axis=1).any()
                rank = -1 if has_example else turn + rng.random()
                candidates.append((rank, image, region, center - starts))
    pixel_count = 0
    for rank, image, region, center in sorted(candidates, key=lambda candidate: candidate[0]):
        if rank >= 0 and pixel_count >= _MAX_PIXELS:
            return
        crop = image.read_tile(region)
        if valid_count := int(np.count_nonzero(~crop.get_missing_mask())):
            pixel_count += valid_count
            yield crop, center


def _downscale_crop(crop: ImageRef, tiling: Tiling) -> ImageRef:
    """Average pairs of pixels along each axis, and pad by reflection to the smallest tile size."""
    data = crop.data
    for axis, halo in enumerate(broadcast_to_axes(tiling.halo, crop.ndim)):
        length = crop.shape[axis]
        even = np.arange(0, length, 2)
        even = np.pad(even, (0, max(min(length, halo + 1) - len(even), 0)), "symmetric")
        data = data.take(even, axis) / 2 + data.take(np.minimum(even + 1, length - 1), axis) / 2
    return replace(crop, data=data.astype(crop.data.dtype))


def _add_noise(crop: ImageRef, rng: np.random.Generator) -> ImageRef:
    """Add one noise field to all channels, and clip each to its range."""
    values, axes = np.ma.getdata(crop.data), tuple(range(crop.ndim))
    noise = _NOISE_STD * crop.span * rng.standard_normal((*crop.shape, 1))
    noisy = crop.data + noise.reshape(values.shape)
    noisy = noisy.clip(np.fmin.reduce(values, axes), np.fmax.reduce(values, axes))
    return replace(
        crop, data=(noisy if values.dtype.kind == "f" else noisy.round()).astype(values.dtype)
    )


def _select_columns(metadata: FeatureMetadata) -> NDArray:
    """Return the columns that rotation does not change and exposure at most shifts, or else all."""
    is_variant = metadata.get_mask(category="direction")
    is_variant |= metadata.get_mask(exposure=("linear", "sqrt"))
    columns = np.flatnonzero(~is_variant | is_variant.all())
    return columns[:: ceil(len(columns) / _MAX_COLUMNS)]


def _fit_gaussian(
    means: NDArray, nuisance: NDArray, downscaled: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Return the center, the whitener, and a direction on which `downscaled` projects to 1.

    `nuisance` is added to the covariance of `means`.
    """
    center, std = means.mean(axis=0), means.std(axis=0)
    # Standardization would amplify a column that varies only by rounding.
    gain = np.divide(1, std, out=np.zeros_like(std), where=std > 1e-5 * abs(center))
    covariance = (means - center).T @ (means - center) / len(means) + nuisance
    covariance = gain[:, None] * covariance * gain + _RIDGE * np.eye(len(gain))
    whitener = gain[:, None] * np.linalg.inv(np.linalg.cholesky(covariance)).T
    direction = (downscaled - center) @ whitener
    return center, whitener, direction / (direction @ direction or 1)


def _fit_scaled_gaussian(
    means: NDArray, folds: NDArray, nuisance: NDArray, downscaled: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Scale the result of `_fit_gaussian` by the norms and projections of held-out windows."""
    held_out = np.empty((2, len(means)))
    for fold, indices in iter_groups(folds):
        center, whitener, direction = _fit_gaussian(means[folds != fold], nuisance, downscaled)
        whitened = (means[indices] - center) @ whitener
        held_out[:, indices] = np.linalg.norm(whitened, axis=1), abs(whitened @ direction)
    norm, projection = np.quantile(held_out, _REFERENCE_QUANTILE, axis=1)
    center, whitener, direction = _fit_gaussian(means, nuisance, downscaled)
    direction *= norm / max(projection, 1 / _MAX_DOWNSCALED_NOVELTY)
    return center, (whitener / (norm or np.inf)).astype(np.float32), direction


@limit_threads()
def fit_novelty_model(model: PixelModel, training: TrainingSet) -> NoveltyModel:
    """Fit a `NoveltyModel` to the features of `model`, on labelled and unlabelled pixels alike.

    Its scale comes from cross-validation, in which each fold holds one quadrant of every tile.
    """
    tuning, (stride, tiling) = NoveltyTuning(), model.get_layout(training.pixels.images[0])
    stride, steps = tuning.get_feature_stride(stride), find_pixel_steps(model.estimator)
    declared = [info for step in steps for info in step.get_feature_metadata()]
    crops, rng = list(_iter_crops(training, tiling)), np.random.default_rng(0)
    corner = (slice(0, max(_NOISY_SIZE, np.max(tiling.halo))),) * crops[0][0].ndim
    names = model.score_tile(crops[0][0].crop(corner), stride).feature_names
    metadata = FeatureMetadata.from_names(names, declared)
    columns = _select_columns(metadata)

    def compute_means(crop: ImageRef) -> NDArray:
        """Return the window means, with NaN in windows that have little data."""
        means, coverage = tuning.average_windows(model.score_tile(crop, stride), columns)
        means[coverage <= min(tuning.min_coverage, coverage.max()) / 2] = np.nan
        return means

    tables = []
    for crop, tile_center in crops:
        means, noisy = compute_means(crop), compute_means(_add_noise(crop.crop(corner), rng))
        centers = np.meshgrid(*crop.geometry.make_nodes(tuning.window_stride), indexing="ij")
        quadrants = 2 * (centers[-2] > tile_center[-2]) + (centers[-1] > tile_center[-1])
        grids = (
            np.concatenate([quadrants[..., None], means], axis=-1),
            noisy - means[tuple(map(slice, noisy.shape))],
            compute_means(_downscale_crop(crop, tiling)),
        )
        tables.append([grid[~np.isnan(grid[..., -1])] for grid in grids])
    rows, noise, small_means = map(np.concatenate, zip(*tables, strict=True))
    folds, means = rows[:, 0].astype(int), rows[:, 1:]
    if len(np.unique(folds)) < 2 or not len(small_means):
        # Too little data for cross-validation. A model without columns gives a novelty of 0.
        return NoveltyModel(columns[:0], np.zeros(0), np.zeros((0, 0)), np.zeros(0), tuning)
    shift = _LOG_EXPOSURE_STD * metadata.get_mask(exposure="log")[columns]
    nuisance = np.outer(shift, shift) + noise.T @ noise / max(len(noise), 1)
    return NoveltyModel(
        columns, *_fit_scaled_gaussian(means, folds, nuisance, small_means.mean(axis=0)), tuning
    )
