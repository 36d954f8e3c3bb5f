"""The pixels on which `ContextPrior` trains, and the models that it refits on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .._utils import map_axes
from ..features import find_pixel_steps
from ..images import ChannelModel, Pixels
from ..maps import LabelledTile, PixelModel, TrainingSet, select_labelled_tiles
from ..models import predict_class_probabilities, reweight_probabilities
from ._context_tile import ContextTile
from ._context_tuning import ContextTuning

# Training reads tiles of this side, with about this many pixels in all.
_TILE_SIZE, _MAX_TILE_PIXELS = 768, 2**22
# The sizes of the sample of labelled pixels, and of the uniform sample of all pixels.
_N_LABELLED, _N_UNIFORM = 60_000, 60_000
# Each class is split into two folds by a chequerboard, with the largest of these squares that leaves
# the minimum fraction of the class in both.
_BLOCK_SIZES, _MIN_FOLD_FRACTION = (64, 32, 16, 8, 4, 2, 1), 0.2


def draw_rows(labels: NDArray, count: int, rng: np.random.Generator) -> NDArray:
    """Return up to about `count` indices of `labels` >= 0, by the square root of the class counts."""
    roots = np.sqrt(np.bincount(labels + 1, minlength=2)[1:])
    rates = np.r_[0, count / roots.sum() / np.maximum(roots, 1)]
    return np.flatnonzero(rng.random(len(labels), np.float32) < rates[labels + 1])


def assign_folds(coordinates: NDArray, labels: NDArray) -> NDArray:
    """Return the fold, 0 or 1, of each pixel. A class too small to split is in neither: -1."""
    folds = np.full(len(labels), -1)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        for size in _BLOCK_SIZES:
            parity = (coordinates[rows, 0] + (coordinates[rows, 1:] // size).sum(axis=1)) % 2
            if _MIN_FOLD_FRACTION <= parity.mean() <= 1 - _MIN_FOLD_FRACTION:
                folds[rows] = parity
                break
    return folds


def _get_valid_mask(tile: LabelledTile) -> NDArray:
    """Return the mask of the pixels that have data and lie outside the halo."""
    mask = np.zeros(tile.labels.shape, bool)
    mask[tile.tile.inner] = ~tile.source.crop(tile.tile.core).get_missing_mask()
    return mask


class RefittedModel(NamedTuple):
    """An estimator of `Pixels`, its final `classifier`, and the class frequencies of its training."""

    estimator: Any
    classifier: Any
    frequencies: NDArray


class ScoredTile(NamedTuple):
    """A training tile, and the `rows` of the sample that lie in it, at the pixels `points`.

    `scores` has each model's probabilities at the nodes, under a uniform class prior.
    """

    tile: ContextTile
    scores: list[NDArray]
    rows: NDArray
    points: tuple[NDArray, ...]


def _predict_balanced(models: Sequence[RefittedModel], pixels: Pixels) -> NDArray:
    return np.hstack(
        [
            reweight_probabilities(
                predict_class_probabilities(m.estimator, pixels), 1 / m.frequencies
            )
            for m in models
        ]
    )


@dataclass(frozen=True)
class ContextSample:
    """Labelled pixels of the training tiles, followed by a uniform sample if most are unlabelled.

    Attributes
    ----------
    estimator : estimator
        The segmenter's fitted estimator.
    steps : list of (name, transformer)
        Its fitted steps before the classifier. Refitted models share them, so that features are
        computed once. It is empty if the estimator is not a Pipeline.
    rows : table or Pixels
        The input of the classifier at each sampled pixel.
    coordinates : ndarray of shape (n_rows, 3)
        The index in `tiles`, and the row and column in that tile.
    labels : ndarray of shape (n_rows,)
        Class indices, and -1 in the uniform sample.
    class_counts : ndarray of shape (n_classes,)
        The number of labelled pixels in the tiles.
    max_rows : int or None
        The size of the segmenter's own sample, if its `max_samples` limited that.
    """

    estimator: Any
    steps: list[tuple[str, Any]]
    tiles: list[LabelledTile]
    rows: Any
    coordinates: NDArray
    labels: NDArray
    classes: NDArray
    class_counts: NDArray
    max_rows: int | None
    channels: ChannelModel
    tuning: ContextTuning

    @classmethod
    def draw(
        cls, model: PixelModel, training: TrainingSet, channels: ChannelModel, tuning: ContextTuning
    ) -> Self:
        """Draw the sample from the tiles that hold the labels of `training`."""
        images, rng = training.pixels.images, np.random.default_rng(0)
        tiling = model.get_layout(images[0])[1]
        halo = map_axes(add, tiling.halo, tuning.radius)
        tiling = tiling.merge_with(tiling._replace(size=_TILE_SIZE, halo=halo))
        tiles = select_labelled_tiles(training, tiling, _MAX_TILE_PIXELS)
        all_labels = np.concatenate([tile.labels.ravel() for tile in tiles])
        is_valid = np.concatenate([_get_valid_mask(tile).ravel() for tile in tiles])
        classes, counts = np.unique(training.labels), np.bincount(all_labels + 1)[1:]
        indices = draw_rows(all_labels, _N_LABELLED, rng)
        labels = all_labels[indices].astype(np.intp)
        if 2 * counts.sum() < is_valid.sum():
            uniform = draw_rows(is_valid.astype(np.int8) - 1, _N_UNIFORM, rng)
            indices, labels = np.r_[indices, uniform], np.r_[labels, np.full(len(uniform), -1)]

        starts = np.cumsum([0, *(tile.labels.size for tile in tiles)])
        owners = np.searchsorted(starts, indices, "right") - 1
        widths = np.array([tile.labels.shape[1] for tile in tiles])
        coordinates = np.column_stack(
            [owners, *np.divmod(indices - starts[owners], widths[owners])]
        )
        origins = np.array([(t.image_index - i, *t.tile.origin) for i, t in enumerate(tiles)])
        rows: Any = Pixels(images, (coordinates + origins[owners]).astype(np.int32))

        # A search is not repeated.
        estimator, steps = getattr(model.estimator, "best_estimator_", model.estimator), []
        if isinstance(estimator, Pipeline) and not find_pixel_steps(estimator[-1]):
            steps, rows = estimator.steps[:-1], estimator[:-1].transform(rows)
        max_rows = len(training.labels) if len(training.labels) < counts.sum() else None
        return cls(
            estimator,
            steps,
            tiles,
            rows,
            coordinates,
            labels,
            classes,
            counts,
            max_rows,
            channels,
            tuning,
        )

    def refit(self, indices: NDArray, labels: NDArray) -> RefittedModel:
        """Train a new classifier on the rows at `indices`, whose class indices are `labels`."""
        if self.max_rows and len(indices) > self.max_rows:
            evenly_spaced = np.linspace(0, len(indices) - 1, self.max_rows, dtype=int)
            kept = np.union1d(evenly_spaced, np.unique(labels, return_index=True)[1])
            indices, labels = indices[kept], labels[kept]
        name, template = self.estimator.steps[-1] if self.steps else (None, self.estimator)
        rows = self.rows.iloc[indices] if hasattr(self.rows, "iloc") else self.rows[indices]
        classifier = clone(template).fit(rows, self.classes[labels])
        estimator = Pipeline([*self.steps, (name, classifier)]) if self.steps else classifier
        return RefittedModel(estimator, classifier, np.bincount(labels) / len(labels))

    @property
    def labelled(self) -> NDArray:
        """The indices of the labelled rows."""
        return np.flatnonzero(self.labels >= 0)

    def refit_folds(self) -> tuple[list[RefittedModel], NDArray]:
        """Return two models, and for each labelled row the index of one that did not train on it."""
        indices, labels = self.labelled, self.labels[self.labelled]
        folds = assign_folds(self.coordinates[indices], labels)
        return [self.refit(indices[folds != k], labels[folds != k]) for k in (0, 1)], folds.clip(0)

    def predict_rows(self, model: RefittedModel) -> NDArray:
        """Return the probabilities of the sampled pixels under a uniform class prior."""
        probabilities = predict_class_probabilities(model.classifier, self.rows)
        return reweight_probabilities(probabilities, 1 / model.frequencies)

    def iter_tiles(self, models: Sequence[RefittedModel]) -> Iterator[ScoredTile]:
        """Score each tile with `models`, which share one computation of the features."""
        scorer = PixelModel(list(models), _predict_balanced)
        for index, tile in enumerate(self.tiles):
            grid = scorer.score_tile(tile.read(), self.tuning.stride)._replace(is_whole_image=True)
            scores = np.split(grid.scores.astype(np.float32), len(models), axis=-1)
            rows = np.flatnonzero(self.coordinates[:, 0] == index)
            points = tuple(self.coordinates[rows, 1:].T)
            yield ScoredTile(ContextTile(grid, self.channels, self.tuning), scores, rows, points)
