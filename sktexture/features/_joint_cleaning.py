"""Removing what is not part of an image's texture: frames, caption bars, spikes and outliers."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._compile import compile_kernel
from .._utils import Region
from ..images import MIN_SIDE, ImageRef
from ._joint_tuning import JointTuning

# Each edge is sampled at this many points before its lines are read.
_N_EDGE_POINTS = 24
# The maximum depth of a frame as a fraction of the side. A deeper uniform area is background.
_MAX_FRAME_DEPTH = 0.25
# The minimum fraction of pixels with the frame's colour in its last line, and in a line with text.
_MIN_PLAIN_FRACTION, _MIN_TEXT_FRACTION = 0.9, 0.4
# The second pass finds a frame or bar inside a frame.
_N_FRAME_PASSES = 2


@lru_cache(maxsize=64)
def _make_edge_points(height: int, width: int) -> tuple[NDArray, NDArray]:
    """Return the rows and columns of points on the top, bottom, left and right edges."""
    y, x = (np.linspace(0, side - 1, _N_EDGE_POINTS).astype(int) for side in (height, width))
    zero = np.zeros_like(y)
    return np.array([zero, zero + height - 1, y, y]), np.array([x, x, zero, zero + width - 1])


def _measure_frame_depth(lines: Any, limit: int, tolerance: NDArray) -> int:
    """Count the leading `lines` of one colour, or return 0 unless they end in a straight edge."""
    colour, was_plain = lines[0, 0].astype(float), False
    for depth in range(limit + 1):
        fraction = np.mean((abs(lines[depth] - colour) <= tolerance).all(axis=1))
        if was_plain and fraction < _MIN_TEXT_FRACTION:
            return depth
        if fraction < _MIN_TEXT_FRACTION:
            break
        was_plain = fraction >= _MIN_PLAIN_FRACTION
    return 0


def _find_interior(image: ImageRef, tolerance: float, min_side: int) -> Region:
    """Return the region inside any frame and bars, which vary by at most `tolerance` of the range."""
    data, noise = np.atleast_3d(np.ma.getdata(image.data)), tolerance * image.span
    limits = [
        max(min(int(_MAX_FRAME_DEPTH * side), (side - min_side) // 2), 0) for side in image.shape
    ]
    depths = [0, 0, 0, 0]
    with np.errstate(invalid="ignore"):
        for _ in range(_N_FRAME_PASSES):
            interior = data[
                depths[0] : len(data) - depths[1], depths[2] : data.shape[1] - depths[3]
            ]
            edges = interior[_make_edge_points(*interior.shape[:2])].astype(float)
            is_plain = (abs(edges - edges[:, :1]) <= noise).all(axis=(1, 2))
            if not is_plain.any():
                break
            sides = interior, interior[::-1], *(interior.swapaxes(0, 1)[::step] for step in (1, -1))
            for side in np.flatnonzero(is_plain):
                depths[side] += _measure_frame_depth(
                    sides[side], limits[side // 2] - depths[side], noise
                )
    top, bottom, left, right = depths
    return slice(top, image.shape[0] - bottom), slice(left, image.shape[1] - right)


@compile_kernel
def _find_spikes(plane: NDArray, jump: float, spikes: NDArray) -> int:
    """Record each spike's row, column and replacement. Return the count, or 0 on overflow."""
    height, width = plane.shape
    count = 0
    for i in range(height):
        line, n_jumps = plane[i], 0
        for j in range(width - 1):
            n_jumps += abs(line[j + 1] - line[j]) > jump
        for j in range(width if n_jumps else 0):
            n_valid = n_below = n_above = 0
            lower = higher = 0.0
            for row in range(max(i - 1, 0), min(i + 2, height)):
                for column in range(max(j - 1, 0), min(j + 2, width)):
                    value = plane[row, column]
                    n_valid += value == value
                    if line[j] - value > jump:
                        n_below, lower = n_below + 1, lower + value
                    elif value - line[j] > jump:
                        n_above, higher = n_above + 1, higher + value
            # One neighbour may be a spike too.
            if max(n_below, n_above) >= max(n_valid - 2, 3):
                if count == len(spikes):
                    return 0
                spikes[count, 0], spikes[count, 1] = i, j
                spikes[count, 2] = lower / n_below if n_below > n_above else higher / n_above
                count += 1
    return count


def _replace_spikes(plane: NDArray, jump: float, max_count: int) -> int:
    """Replace pixels and pairs that differ from their neighbours by over `jump`, and count them.

    More than `max_count` spikes are part of the texture, and none is replaced.
    """
    spikes = np.empty((max_count, 3))
    if count := _find_spikes(plane, jump, spikes):
        rows, columns, values = spikes[:count].T
        plane[rows.astype(int), columns.astype(int)] = values
    return count


def find_max_magnitude(image: ImageRef) -> float:
    """Return the largest magnitude among the values that are not masked or NaN."""
    data = np.ma.filled(image.crop().data, 0)
    return max(float(np.fmax.reduce(data, None)), -float(np.fmin.reduce(data, None)), 0.0)


class Cleaner(NamedTuple):
    """The fitted gain of each channel, and the magnitude `limit` above which a value is an outlier."""

    gains: NDArray
    limit: float
    tuning: JointTuning

    def crop_frame(self, image: ImageRef, min_side: int) -> ImageRef:
        """Return `image` without its frame and bars, keeping at least `min_side` pixels a side."""
        region = _find_interior(image, self.tuning.frame_tolerance, max(MIN_SIDE, min_side))
        interior = image.data[region]
        return image if interior.shape == image.data.shape else ImageRef.from_image(interior)

    def clean_channels(self, channels: list[NDArray], image: ImageRef) -> int:
        """Replace spikes, mask outliers and apply the gains, in place. Return the spike count."""
        n_spikes, tuning = 0, self.tuning
        for plane, value_range, gain in zip(channels, image.span, self.gains, strict=True):
            max_count = max(int(tuning.max_spike_fraction * plane.size), 3)
            n_spikes += _replace_spikes(plane, tuning.spike_jump * value_range, max_count)
            if image.data.dtype.itemsize > 1:
                is_outlier = abs(plane) > self.limit
                if 0 < np.count_nonzero(is_outlier) <= tuning.max_outlier_fraction * plane.size:
                    plane[is_outlier] = np.nan
            if gain != 1:
                plane *= gain
        return n_spikes
