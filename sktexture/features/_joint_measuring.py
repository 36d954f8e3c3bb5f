"""The moments of each scale's maps, over a window or accumulated over the tiles of an image."""

from collections.abc import Iterator
from functools import reduce
from itertools import repeat
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..images import Tile
from ._joint_layout import ScaleBlock
from ._joint_maps import ImageMaps, MapStack
from ._map_moments import MapMoments, compute_map_moments

# Rows of maps, and the number of valid entries at the start of each.
type _Sample = tuple[NDArray, int]


def _drop_gaps(block: ScaleBlock, planes: NDArray) -> _Sample:
    rows = planes.reshape(len(planes), -1).astype(np.float32, copy=False)
    # A band on a coarser lattice can be NaN where the brightness is not.
    rows = rows.compress(~np.isnan(rows[: len(block.bands) + 1].max(axis=0)), axis=1)
    return rows, rows.shape[1]


def _iter_samples(maps: ImageMaps, tile: Tile) -> Iterator[_Sample]:
    """Yield each block's entries in the core of a tile."""

    def select_core(block: ScaleBlock, stack: MapStack) -> _Sample:
        if not (maps.is_tiled or stack.has_gaps):
            return stack.rows, prod(stack.shape)
        step = block.step
        core = (slice(-(-span.start // step), -(-span.stop // step)) for span in tile.inner)
        return _drop_gaps(block, stack.planes[:, *core])

    return map(select_core, maps.blocks, maps.iter_stacks(tile), strict=True)


def _compute_moments(
    maps: ImageMaps, block: ScaleBlock, sample: _Sample, mean_magnitudes: NDArray | None = None
) -> MapMoments:
    """Return the moments of the joint bands, brightness, colour maps and components, in that order.

    Linear bands are first replaced, in place, by log magnitudes.
    """
    rows, count = sample
    if len(block.linear) and count:
        magnitudes = abs(rows[block.linear, :count])
        means = magnitudes.mean(axis=1) if mean_magnitudes is None else mean_magnitudes
        offsets = maps.tuning.log_offset * means + maps.normalisation.resolution
        rows[block.linear, :count] = np.log(magnitudes + offsets[:, None].astype(np.float32))
    order = np.concatenate([block.joint, np.arange(len(block.bands), len(rows)), block.components])
    covariance_shape = len(rows) - len(block.components), len(block.joint) + 1
    return compute_map_moments(rows, count, order, covariance_shape)


def _compute_mean_magnitudes(maps: ImageMaps) -> list[NDArray]:
    """Return the mean magnitude of each block's linear bands over all tiles."""
    totals, counts = [np.zeros(len(block.linear)) for block in maps.blocks], [0] * len(maps.blocks)
    for tile in maps.tiles:
        for index, (rows, count) in enumerate(_iter_samples(maps, tile)):
            totals[index] += abs(rows[maps.blocks[index].linear, :count]).sum(axis=1, dtype=float)
            counts[index] += count
    return [total / max(count, 1) for total, count in zip(totals, counts, strict=True)]


def measure_window(maps: ImageMaps, block: ScaleBlock, planes: NDArray) -> MapMoments:
    """Return the moments of a window of one block's `MapStack.planes`."""
    return _compute_moments(maps, block, _drop_gaps(block, planes))


def measure_image(maps: ImageMaps) -> list[MapMoments]:
    """Return the moments of each block over the image. Tiled linear bands take two passes."""
    magnitudes: list[Any] = [None] * len(maps.blocks)
    if maps.is_tiled and any(len(block.linear) for block in maps.blocks):
        magnitudes = _compute_mean_magnitudes(maps)
    by_tile = [
        list(
            map(_compute_moments, repeat(maps), maps.blocks, _iter_samples(maps, tile), magnitudes)
        )
        for tile in maps.tiles
    ]
    return [reduce(MapMoments.merge, moments) for moments in zip(*by_tile, strict=True)]
