"""Splitting training images into tiles, and assigning the tiles to cross-validation folds."""

from itertools import pairwise, product
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._utils import Region, get_region_shape
from ..images import ImageRef
from ._ensemble import N_FOLDS

_MAX_SIDE = 1536


class TrainingTile(NamedTuple):
    """A training image, or a region of a large one."""

    image_index: int
    image: ImageRef
    region: Region
    # None if there are fewer tiles than folds. Each tile is then split into one strip per fold.
    fold: int | None = None

    @property
    def area(self) -> int:
        return prod(get_region_shape(self.region))

    def read(self) -> ImageRef:
        return self.image.crop(self.region)

    def make_fold_map(self, shape: tuple[int, ...]) -> NDArray:
        if self.fold is not None:
            return np.full(shape, self.fold)
        return np.indices(shape)[np.argmax(shape)] * N_FOLDS // max(shape)


def _split_axis(length: int) -> list[slice]:
    bounds = np.linspace(0, length, -(-length // _MAX_SIDE) + 1, dtype=int).tolist()
    return [slice(*pair) for pair in pairwise(bounds)]


def split_into_tiles(images: list[ImageRef]) -> list[TrainingTile]:
    """Split each image into equal tiles, and drop the tiles without data."""
    tiles = (
        TrainingTile(index, image, region)
        for index, image in enumerate(images)
        for region in product(_split_axis(image.shape[0]), _split_axis(image.shape[1]))
    )
    return [tile for tile in tiles if not tile.read().get_missing_mask().all()]


def assign_folds(tiles: list[TrainingTile]) -> list[TrainingTile]:
    """Assign folds round-robin by image, or by tile if there are fewer images than folds."""
    if len(tiles) < N_FOLDS:
        return tiles
    images, ranks = np.unique([tile.image_index for tile in tiles], return_inverse=True)
    ranks = ranks if len(images) >= N_FOLDS else np.arange(len(tiles))
    return [t._replace(fold=int(rank) % N_FOLDS) for t, rank in zip(tiles, ranks, strict=True)]
