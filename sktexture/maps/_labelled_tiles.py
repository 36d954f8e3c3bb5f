"""Labelled tiles of the training images, for priors that learn from label maps."""

from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._utils import iter_groups
from ..images import ImageRef, Tile, Tiling
from ._sampling import TrainingSet


class LabelledTile(NamedTuple):
    """A tile of the image `source`, with the class index of each pixel in `labels`.

    The index is -1 for unlabelled pixels, missing pixels and the halo.
    """

    source: ImageRef
    image_index: int
    tile: Tile
    labels: NDArray

    def read(self) -> ImageRef:
        return self.source.read_tile(self.tile.outer)


def select_labelled_tiles(
    training: TrainingSet, tiling: Tiling, max_pixels: int
) -> list[LabelledTile]:
    """Return labelled tiles that total about `max_pixels`.

    The tile with the most samples of each class is always included, rarest class first. The other
    tiles follow in random order.
    """
    pixels, label_format = training.pixels, training.label_format
    classes, codes = np.unique(training.labels, return_inverse=True)
    candidates, counts = [], []
    for index, indices in iter_groups(pixels.image_index):
        points = pixels.coordinates[indices, 1:]
        for tile, in_tile in tiling.group_points(pixels.images[index].shape, points):
            candidates.append((index, tile, indices[in_tile]))
            counts.append(np.bincount(codes[indices[in_tile]], minlength=len(classes)))
    required = np.argmax(counts, axis=0)[np.argsort(np.sum(counts, axis=0), kind="stable")].tolist()
    shuffled = np.random.default_rng(0).permutation(len(candidates)).tolist()
    selected, n_pixels, table = [], 0, np.array([*range(len(classes)), -1], np.int16)
    for candidate in dict.fromkeys(required + shuffled):
        if n_pixels >= max_pixels and candidate not in required:
            break
        index, tile, rows = candidates[candidate]
        n_pixels += prod(tile.shape)
        labels = np.full(tile.shape, -1, np.int16)
        labels[tile.inner] = label_format.map_classes(
            classes, table, training.maps[index][tile.core]
        )
        # With `grow`, the training pixels include some that the map leaves unlabelled.
        labels[*(pixels.coordinates[rows, 1:] - tile.origin).T] = codes[rows]
        selected.append(LabelledTile(pixels.images[index], index, tile, labels))
        labels[selected[-1].read().get_missing_mask()] = -1
    return selected
