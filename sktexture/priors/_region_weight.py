"""The weight of the region model in `ContextPrior`."""

import numpy as np
from numpy.typing import NDArray

from ._context_sample import ScoredTile
from ._regions import RegionFinder

# The weight rises from 0 to 1 over this range of the lowest class recall.
_RECALL_RANGE = (0.85, 0.95)
# A class extends beyond its strokes if it has this fraction of the leading class's votes there.
_VOTE_RATIO = 0.4


def label_regions(finder: RegionFinder, scored: ScoredTile, scores: NDArray) -> NDArray:
    """Return the region model's class index at the sampled pixels of a tile."""
    grid = scored.tile.make_region_grid(scores)
    return finder.predict_labels(grid, finder.adapt([grid]))[scored.points]


class RegionTrial:
    """Tests whether the region model reproduces the labels. It erases thin and small structures.

    `fixed_weight`, unless it is None, replaces the test.
    """

    def __init__(self, finder: RegionFinder, labels: NDArray, fixed_weight: float | None):
        self.finder, self.labels, self.fixed_weight = finder, labels, fixed_weight
        self.is_reproduced = np.zeros(len(labels), bool)

    def add_tile(self, scored: ScoredTile, scores: NDArray) -> None:
        """Compare the labels in one tile with the regions that the node `scores` give."""
        if self.fixed_weight is None:
            predicted = label_regions(self.finder, scored, scores)
            self.is_reproduced[scored.rows] = predicted == self.labels[scored.rows]

    def compute_weight(self, votes: NDArray | None = None) -> float:
        """Return 1 if every class is reproduced, falling to 0 as any class is lost.

        ``votes[i, j]`` counts the pixels around small strokes of class ``i`` that the classifier
        assigns to ``j``. Among many classes, one can be lost because it resembles another. If it
        extends beyond its strokes, it is not thin, and it gets the mean recall.
        """
        if self.fixed_weight is not None:
            return self.fixed_weight
        shifted = self.labels + 1
        recalls = np.bincount(shifted, self.is_reproduced)[1:] / np.bincount(shifted)[1:]
        if votes is not None:
            extents = votes.diagonal() / (_VOTE_RATIO * votes.max(axis=1) + 1)
            recalls = np.maximum(recalls, recalls.mean() * np.minimum(extents, 1))
        return float(np.interp(recalls.min(), _RECALL_RANGE, (0, 1)))
