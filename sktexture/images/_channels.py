"""Linear mixing of channels into a brightness plane and colour planes.

`ChannelModel` is the mixer. `ChannelModel.fit` learns its weights from training images, and
`mix_planes` and `mix_channels` apply it with fixed cosine weights.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from .._utils import register_storable
from ._channel_structure import BLOCK_SIDE, estimate_relevance
from ._image import ImageRef
from ._outliers import drop_extremes, find_inlier_range
from ._units import MAX_OVERSHOOT, UINT8_MAX, estimate_quantisation_step, is_integer_valued
from ._views import iter_strips

# A channel whose dynamic range exceeds this, as 8-bit data cannot, is compressed logarithmically.
_MAX_LINEAR_RANGE = 300
# Zero is the black level only if the mean is at most this many standard deviations above it.
_MAX_PEDESTAL = 30
# Where the values have an offset, the black level is this many standard deviations below the mean.
# Exposure augmentation scales values about it, so a smaller one tolerates less brightness drift.
_ASSUMED_PEDESTAL = 10
# The same for a channel that is logarithmic, or whose values are concentrated near zero.
_SKEWED_PEDESTAL = 3
# Beyond `ChannelModel.limits`, the scale of the compression in standard deviations.
_COMPRESSION_SCALE = 2
# A colour component with a smaller standard deviation, in standardised units, is rounding error.
_MIN_COLOUR_STD = 1e-4
# The approximate number of pixels, and of blocks of pixels, from which `ChannelModel.fit` learns.
_N_SAMPLES, _N_BLOCKS = 2**14, 2**12
# An axis longer than `_MAX_FULL_SIDE` is sampled in `_N_PATCHES` spans of `_PATCH_SIDE` pixels.
_MAX_FULL_SIDE, _N_PATCHES, _PATCH_SIDE = 2048, 8, 64
# Channels whose ranges differ by less than this factor are assumed to have the same unit.
_MAX_SAME_UNIT_RATIO = 6
# `mix_channels` converts about this many values to float64 at a time.
_VALUES_PER_STRIP = 2**22


@register_storable
@dataclass(frozen=True)
class ChannelModel:
    """A transform of each channel to standardised units, followed by a linear mixture.

    Attributes
    ----------
    knees : ndarray of shape (n_channels,)
        Where positive, values are first replaced by ``arcsinh(value / knee)``.
    blacks : ndarray of shape (n_channels,)
        The black level, which is subtracted: the value that a change of exposure leaves unchanged.
    gains : ndarray of shape (n_channels,)
        The reciprocal of the standard deviation; 0 for a channel that was constant in training.
    mixtures : ndarray of shape (n_planes, n_channels)
        The weights of the standardised channels in the brightness plane and each colour plane.
        A channel that is mostly white noise has little weight in the brightness, unless all are.
    limits : ndarray of shape (2, n_channels), optional
        The lower and upper bound of the linear range, after `knees`. The excess beyond them is
        compressed monotonically: 1e30 ends up less than 10 standard deviations outside.
    """

    knees: NDArray
    blacks: NDArray
    gains: NDArray
    mixtures: NDArray
    limits: NDArray | None = None

    @classmethod
    def fit(cls, images: list[ImageRef], n_colours: int = 0) -> ChannelModel:
        """Learn from a sample of `images`, with up to `n_colours` principal colour components."""
        samples, blocks = map(np.concatenate, zip(*_iter_samples(images), strict=True))
        knees = np.array([_estimate_knee(channel) for channel in samples.T])
        samples = _apply_knees(samples, knees)
        limits = np.transpose([_estimate_limits(channel) for channel in samples.T])
        values = np.ma.masked_where(~((samples >= limits[0]) & (samples <= limits[1])), samples)
        # Winsorising keeps hot pixels from inflating the standard deviation.
        quantiles = np.array(
            [np.quantile(c.compressed(), [0.001, 0.999]) if c.count() else (0, 0) for c in values.T]
        )
        values = np.ma.clip(values, *quantiles.T)
        means, stds = values.mean(axis=0).filled(0), values.std(axis=0).filled(0)
        is_varying = stds > 1e-12 * abs(means)
        gains = np.divide(1, stds, out=np.zeros(len(stds)), where=is_varying)
        has_offset = (quantiles[:, 0] < -MAX_OVERSHOOT * stds) | (means >= _MAX_PEDESTAL * stds)
        blacks = np.select(
            [(knees == 0) & has_offset, (knees == 0) & (means > stds)],
            [means - _ASSUMED_PEDESTAL * stds, 0],
            means - _SKEWED_PEDESTAL * stds,
        )
        blocks = _apply_knees(blocks, knees)
        blocks[(blocks < limits[0]) | (blocks > limits[1])] = np.nan
        relevance = is_varying * estimate_relevance(np.moveaxis((blocks - means) * gains, -1, 0))
        mixtures = _fit_mixtures(((values - means) * gains).filled(0), relevance, n_colours)
        return cls(
            knees, blacks, gains, mixtures, np.where(is_varying, limits, [[-np.inf], [np.inf]])
        )

    def standardise(self, image: NDArray) -> NDArray:
        """Return an image of shape (..., n_channels) in standardised units. Constant channels are 0."""
        return np.where(self.gains > 0, self._subtract_black(image) * self.gains, 0)

    def compute_planes(self, image: NDArray) -> NDArray:
        """Mix an image of shape (..., n_channels) into planes of shape (n_planes, ...)."""
        values, weights = self._subtract_black(image), self.mixtures * self.gains
        if len(self.gains) == 1:
            return values[None, ..., 0] * weights[0]
        return np.tensordot(weights, values, (1, -1))

    def find_outliers(self, image: NDArray) -> NDArray:
        """Return the mask of the values of an image (..., n_channels) that are beyond `limits`."""
        low, high = (-np.inf, np.inf) if self.limits is None else self.limits
        values = _apply_knees(np.asarray(image, np.float64), self.knees)
        return (values < low) | (values > high)

    def _subtract_black(self, image: NDArray) -> NDArray:
        values = _apply_knees(image, self.knees)
        if self.limits is not None:
            values = _compress_outliers(values, self.limits, self.gains / _COMPRESSION_SCALE)
        return values - self.blacks if self.blacks.any() else values


def _select_spans(length: int) -> list[slice]:
    if length <= _MAX_FULL_SIDE:
        return [slice(0, length)]
    starts = np.linspace(0, length - _PATCH_SIDE, _N_PATCHES, dtype=int)
    return [slice(start, start + _PATCH_SIDE) for start in starts]


def _read_pixels(patch: ImageRef, indices: tuple) -> NDArray:
    """Return the pixels of a loaded `patch` at `indices`, with the channels on a last axis."""
    sample = patch.crop(indices)
    return np.stack([sample.plane(c) for c in range(patch.n_channels)], axis=-1)


def _sample_blocks(patch: ImageRef, n_blocks: float) -> NDArray:
    """Return about `n_blocks` disjoint blocks, with shape (n, BLOCK_SIDE, BLOCK_SIDE, n_channels)."""
    step = max(int((patch.geometry.n_pixels / n_blocks) ** (1 / patch.ndim)) | 1, BLOCK_SIDE)
    sides = [1] * (patch.ndim - 2) + [BLOCK_SIDE] * 2
    starts = [np.arange(0, n - side + 1, step) for n, side in zip(patch.shape, sides, strict=True)]
    indices = [np.add.outer(s, range(side)).ravel() for s, side in zip(starts, sides, strict=True)]
    pixels, block_shape = _read_pixels(patch, np.ix_(*indices)), (BLOCK_SIDE, patch.n_channels)
    rows = pixels.reshape(-1, BLOCK_SIDE, len(starts[-1]), *block_shape)
    return rows.swapaxes(1, 2).reshape(-1, BLOCK_SIDE, *block_shape)


def _iter_samples(images: list[ImageRef]) -> Iterator[tuple[NDArray, NDArray]]:
    """Yield a lattice of pixels, of shape (n, n_channels), and blocks, for patches of `images`."""
    n_samples = _N_SAMPLES // len(images) + 1
    for image in images:
        regions = list(product(*map(_select_spans, image.shape)))
        for patch in map(image.crop, regions):
            # An odd step does not alias with JPEG blocks or a Bayer pattern.
            step = int((patch.geometry.n_pixels * len(regions) / n_samples) ** (1 / image.ndim)) | 1
            pixels = _read_pixels(patch, (slice(None, None, step),) * image.ndim)
            blocks = _sample_blocks(patch, _N_BLOCKS / (len(images) * len(regions)))
            yield pixels.reshape(-1, image.n_channels), blocks


def _estimate_knee(channel: NDArray) -> float:
    """Return the 2nd percentile of the magnitudes if their dynamic range is high, and otherwise 0."""
    if not len(values := drop_extremes(channel[np.isfinite(channel) & (channel != 0)])):
        return 0.0
    knee, low, high = np.quantile(abs(values), [0.02, 0.1, 0.98])
    # Small magnitudes also arise where an offset moves a quantisation level or a mode to zero.
    low = max(low, estimate_quantisation_step(values), -np.quantile(values, 0.02))
    return knee if high > _MAX_LINEAR_RANGE * low else 0.0


def _apply_knees(values: NDArray, knees: NDArray) -> NDArray:
    if not knees.any():
        return values
    values = values.copy()
    values[..., knees > 0] = np.arcsinh(values[..., knees > 0] / knees[knees > 0])
    return values


def _estimate_limits(channel: NDArray) -> tuple[float, float]:
    """Return bounds that exclude the outliers of a sample, with a margin for other exposures."""
    if not len(values := channel[np.isfinite(channel)]):
        return -np.inf, np.inf
    is_8_bit = values.min() >= 0 and values.max() <= UINT8_MAX and is_integer_valued(values)
    low, high = (0, UINT8_MAX) if is_8_bit else find_inlier_range(values)
    # On a side without outliers, leave room for triple exposure.
    margin = 2 * max(high - low, abs(low), abs(high))
    below, above = values[values < low], values[values > high]
    return (
        low - (min(high - low, low - below.max()) / 2 if len(below) else margin),
        high + (min(high - low, above.min() - high) / 2 if len(above) else margin),
    )


def _compress_outliers(values: NDArray, limits: NDArray, slopes: NDArray) -> NDArray:
    """Replace the excess `e` of `values` beyond `limits` by ``log1p(log1p(slope * e)) / slope``."""
    low, high = limits
    if low.max() <= np.fmin.reduce(values, None) and np.fmax.reduce(values, None) <= high.min():
        return values
    outliers = np.nonzero((values < low) | (values > high))
    channels, values = outliers[-1], values.astype(np.float64)
    bounds, slopes = values[outliers].clip(low[channels], high[channels]), slopes[channels]
    excess = values[outliers] - bounds
    values[outliers] = bounds + np.sign(excess) * np.log1p(np.log1p(slopes * abs(excess))) / slopes
    return values


def _fit_mixtures(standardised: NDArray, relevance: NDArray, n_colours: int) -> NDArray:
    """Return the weights of the brightness, and of the principal components orthogonal to it.

    A channel of low `relevance` ranks last among the components. It is not discarded, because a
    rare class or a defect may be visible only in that channel.
    """
    n_channels, weights = len(relevance), relevance**2
    brightness, scaled = weights / max(weights.sum(), 1), standardised * relevance
    residuals = scaled - np.outer(scaled @ weights, weights / max(weights @ weights, 1))
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    selected = np.argsort(-variances)[: min(n_colours, n_channels - 1)]
    colours = axes.T[selected] * (variances[selected, None] > _MIN_COLOUR_STD**2)
    # An eigenvector's sign is arbitrary, so fix it by the projection on a generic direction.
    colours *= np.sign(colours @ np.sqrt(np.arange(2, n_channels + 2)))[:, None]
    return np.vstack([brightness, colours])


@cache
def _make_cosine_model(n_channels: int, n_planes: int) -> ChannelModel:
    phases = np.outer(np.arange(min(n_planes, n_channels)), np.arange(n_channels) + 0.5)
    zeros = np.zeros(n_channels)
    return ChannelModel(zeros, zeros, zeros + 1, np.cos(np.pi * phases / n_channels) / n_channels)


def mix_planes(channels: Sequence[NDArray], n_planes: int = 1) -> NDArray:
    """Return up to `n_planes` coefficients of the cosine transform across float64 `channels`.

    The first is their mean. For RGB the next two are red minus blue, and both minus green.
    """
    # Mixing differences makes the mean of equal channels exact, and their colours exactly zero.
    differences = np.array(channels)
    differences -= channels[0]
    planes = _make_cosine_model(len(channels), n_planes).compute_planes(
        np.moveaxis(differences, 0, -1)
    )
    planes[0] += channels[0]
    return planes


def mix_channels(image: ImageRef, n_planes: int) -> NDArray:
    """Apply `mix_planes` to a loaded image. A channel without any data counts as zero."""
    channels = range(image.n_channels)
    may_have_gaps = image.data.dtype.kind == "f" or np.ma.is_masked(image.data)
    is_empty = [may_have_gaps and np.isnan(image.plane(c)).all() for c in channels]
    planes = np.empty((min(n_planes, len(channels)), *image.shape))
    for rows in iter_strips(image.shape, _VALUES_PER_STRIP // len(channels), image.ndim):
        strip = image.crop((rows,))
        values = [np.zeros(strip.shape) if is_empty[c] else strip.plane(c) for c in channels]
        planes[:, rows] = mix_planes(values, n_planes)
    planes[:, image.get_missing_mask()] = np.nan
    return planes


def impute_and_average(channels: list[NDArray]) -> tuple[list[NDArray], NDArray]:
    """Return float64 `channels` with the gaps of each imputed from the others, and their mean.

    A missing value becomes its channel's mean plus the mean deviation of the other channels at that
    pixel, in place. An empty channel becomes the mean. Pixels without any channel stay NaN.
    """
    mean = channels[0] if len(channels) == 1 else mix_planes(channels)[0]
    if len(channels) == 1 or not np.isnan(mean).any():
        return channels, mean
    nonempty = [plane for plane in channels if not np.isnan(plane).all()] or channels[:1]
    gaps = np.isnan(nonempty)
    n_valid = len(nonempty) - gaps.sum(axis=0)
    if ((n_valid > 0) & (n_valid < len(nonempty))).any():
        offsets = [np.nanmean(plane) for plane in nonempty]
        total = sum(map(np.nan_to_num, map(np.subtract, nonempty, offsets, strict=True)))
        deviation = total / np.where(n_valid > 0, n_valid, np.nan)
        for plane, gap, offset in zip(nonempty, gaps, offsets, strict=True):
            plane[gap] = deviation[gap] + offset
    mean = mix_planes(nonempty)[0]
    return [mean if np.isnan(plane).all() else plane for plane in channels], mean


def estimate_channel_gains(images: list[ImageRef]) -> NDArray:
    """Return powers of two that scale each channel in another unit to the median channel range."""
    if all(image.data.dtype.itemsize == 1 for image in images):
        return np.ones(images[0].n_channels)
    spans = np.median([image.span for image in images], axis=0)
    octaves = np.log2(np.sort(spans)[(len(spans) - 1) // 2] / spans)
    return 2 ** np.where(abs(octaves) > np.log2(_MAX_SAME_UNIT_RATIO), octaves.round(), 0)
