"""A sample of bounded size from a batch of images, as the nodes of several grids."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._utils import map_parallel
from ..images import ImageRef, Pixels, Tile, Tiling
from ..maps import PixelModel, ScoreGrid
from ..priors import solve_potts

# A batch of more than `_MAX_PIXELS` pixels is sampled in crops.
_MAX_PIXELS, _MAX_CROPS = 2**21, 256
_CROP_SIZE, _CROP_HALO = 160, 16
# The multipliers of a low-discrepancy sequence over (image, crop row, crop column).
_SEQUENCE_MULTIPLIERS = (0.6180339887, 0.7548776662, 0.5698402910)
# The search solves many Potts models, so each gets few message-passing iterations.
_POTTS_ITERATIONS = 3


def _iter_tiles(images: Sequence[ImageRef]) -> Iterator[tuple[ImageRef, Tile]]:
    """Yield tiles that cover the images, in an order whose prefixes are evenly distributed."""
    is_small = sum(image.shape[0] * image.shape[1] for image in images) <= _MAX_PIXELS
    tiles, positions = [], []
    for index, image in enumerate(images):
        tiling = Tiling(max(image.shape), 0) if is_small else Tiling(_CROP_SIZE, *[_CROP_HALO] * 2)
        for tile in tiling.make_tiles(image.shape):
            tiles.append((image, tile))
            positions.append([index, *(side.start // _CROP_SIZE for side in tile.core)])
    order = np.argsort(np.dot(positions, _SEQUENCE_MULTIPLIERS) % 1, kind="stable")
    return (tiles[index] for index in order)


def _iter_crops(images: Sequence[ImageRef], stride: int) -> Iterator[tuple[ImageRef, NDArray]]:
    """Yield in-memory crops and the masks of their valid nodes, up to `_MAX_PIXELS` valid pixels."""
    n_pixels = 0
    for image, tile in _iter_tiles(images):
        crop, pixel_mask = image.read_tile(tile.outer), np.zeros(tile.shape, bool)
        pixel_mask[tile.inner] = ~crop.get_missing_mask()[tile.inner]
        node_mask = pixel_mask[np.ix_(*crop.geometry.make_nodes(stride))]
        if node_mask.any():
            yield crop, node_mask
            if (n_pixels := n_pixels + pixel_mask.sum()) >= _MAX_PIXELS:
                return


def _compute_placeholder_scores(features: Any, pixels: Pixels) -> NDArray:
    return np.asarray(features.transform(pixels))[:, :1]


def sample_grids(
    features: Any, images: Sequence[ImageRef], stride: int, n_jobs: int | None
) -> list[ScoreGrid]:
    """Return the feature grids of the images or their crops. The scores are placeholders."""
    model = PixelModel(features, _compute_placeholder_scores)

    def compute_grid(crop: ImageRef, valid: NDArray) -> ScoreGrid:
        return model.score_tile(crop, stride)._replace(valid=valid)

    crops = list(islice(_iter_crops(images, stride), _MAX_CROPS))
    return list(map_parallel(compute_grid, crops, len(crops), n_jobs))


class Lattice:
    """The valid nodes of several grids, indexed in row-major order, grid by grid."""

    def __init__(self, masks: Sequence[NDArray]):
        self.masks, self.ends = masks, np.cumsum([mask.sum() for mask in masks])
        self.size = int(self.ends[-1])
        self.neighbors = self.find_pairs(1)
        filters = (self._make_filter(self._find_axis_pairs(axis, 1)) for axis in (0, 1))
        self._filters = [matrix @ matrix for matrix in filters]

    def _find_axis_pairs(self, axis: int, lag: int) -> NDArray:
        grid_pairs = []
        for mask, end in zip(self.masks, self.ends, strict=True):
            indices = np.full(mask.shape, -1)
            indices[mask] = np.arange(end - mask.sum(), end)
            indices = indices.swapaxes(0, axis)
            grid_pairs.append([indices[:-lag].ravel(), indices[lag:].ravel()])
        pairs = np.hstack(grid_pairs)
        return pairs[:, pairs.min(axis=0) >= 0]

    def find_pairs(self, lag: int) -> NDArray:
        """Return the (2, n_pairs) indices of nodes at distance `lag` in a row or column."""
        return np.hstack([self._find_axis_pairs(axis, lag) for axis in (0, 1)])

    def _make_filter(self, pairs: NDArray) -> Any:
        """Return the filter (1, 2, 1) / 4 as a matrix. A node replaces its missing neighbours."""
        weights = np.full(pairs.shape[1], 0.25, np.float32)
        adjacency = sparse.csr_array((weights, tuple(pairs)), shape=(self.size, self.size))
        adjacency = adjacency + adjacency.T
        return adjacency + sparse.diags_array(1 - adjacency.sum(axis=1), dtype=np.float32)

    def blur(self, rows: NDArray) -> NDArray:
        """Apply a binomial filter whose standard deviation is one node."""
        return self._filters[0] @ (self._filters[1] @ rows)

    def split_rows(self, rows: NDArray) -> list[NDArray]:
        """Return the rows of each grid."""
        return np.split(rows, self.ends[:-1])

    def measure_boundaries(self, labels: NDArray) -> NDArray:
        """Return the symmetric matrix of boundary lengths between clusters."""
        n, (first, second) = labels.max() + 1, labels[self.neighbors]
        counts = np.bincount(first * n + second, minlength=n * n).reshape(n, n)
        return (counts + counts.T) * ~np.eye(n, dtype=bool)

    def solve_potts(self, costs: NDArray, weight: float) -> NDArray:
        """Return the labels of a Potts model with unary `costs` and pairwise `weight`."""
        grids = zip(self.split_rows(costs), self.masks, strict=True)
        return np.concatenate([solve_potts(*grid, weight, _POTTS_ITERATIONS) for grid in grids])
