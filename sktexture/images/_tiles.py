"""Splitting an image with any number of spatial axes into overlapping tiles."""

from collections.abc import Iterator
from itertools import product
from math import lcm
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._utils import (
    PerAxis,
    Region,
    broadcast_to_axes,
    get_region_shape,
    iter_groups,
    map_axes,
    round_up,
)


class Tile(NamedTuple):
    """The region to compute (`core`), and the region to read (`outer`), which adds the halo."""

    core: Region
    outer: Region

    @property
    def origin(self) -> tuple[int, ...]:
        """The image coordinates of the first pixel of `outer`."""
        return tuple(span.start for span in self.outer)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `outer`."""
        return get_region_shape(self.outer)

    @property
    def inner(self) -> Region:
        """`core` relative to `origin`."""
        spans = zip(self.core, self.origin, strict=True)
        return tuple(slice(span.start - origin, span.stop - origin) for span, origin in spans)


def _split_axis(length: int, size: int, halo: int, alignment: int) -> list[tuple[slice, slice]]:
    """Return the core and outer slices of the tiles along one axis."""
    size, halo = round_up(size, alignment), round_up(halo, alignment)
    # The axis is not split if the first tile would read all of it.
    step = length if length <= size + halo else size
    cores = (slice(start, min(start + step, length)) for start in range(0, length, step))
    return [(c, slice(max(c.start - halo, 0), min(c.stop + halo, length))) for c in cores]


class Tiling(NamedTuple):
    """The parameters under which a tiled computation equals the untiled one.

    Each is an integer for all axes, or a tuple with one for each axis.

    Attributes
    ----------
    size : int or tuple of int
        The side length of a tile's core.
    halo : int or tuple of int
        The largest distance in pixels at which the image affects a result.
    alignment : int or tuple of int
        Cores and halos start on multiples of this.
    """

    size: PerAxis
    halo: PerAxis
    alignment: PerAxis = 1

    def merge_with(self, other: Tiling) -> Tiling:
        """Return a tiling that satisfies both `self` and `other`."""
        return Tiling(
            map_axes(min, self.size, other.size),
            map_axes(max, self.halo, other.halo),
            map_axes(lcm, self.alignment, other.alignment),
        )

    def _split_axes(self, shape: tuple[int, ...]) -> list[list[tuple[slice, slice]]]:
        parameters = (broadcast_to_axes(value, len(shape)) for value in self)
        return list(map(_split_axis, shape, *parameters, strict=True))

    def make_tiles(self, shape: tuple[int, ...]) -> list[Tile]:
        """Return the tiles of an image with the spatial `shape`, in C order."""
        return [Tile(*zip(*spans, strict=True)) for spans in product(*self._split_axes(shape))]

    def group_points(
        self, shape: tuple[int, ...], points: NDArray
    ) -> Iterator[tuple[Tile, NDArray]]:
        """Yield each tile whose core has some of the (n, ndim) `points`, with their indices."""
        tiles, tile_counts = self.make_tiles(shape), tuple(map(len, self._split_axes(shape)))
        cells = points.T // np.array(get_region_shape(tiles[0].core))[:, None]
        groups = iter_groups(np.ravel_multi_index(tuple(cells), tile_counts))
        return ((tiles[tile_index], indices) for tile_index, indices in groups)
