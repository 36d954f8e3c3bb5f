"""Evaluation of a fitted estimator of `Pixels` on a strided grid over a tile."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from joblib import parallel_config
from numpy.typing import NDArray

from .._utils import PerAxis, Region, map_axes
from ..features import find_pixel_steps
from ..images import ImageRef, Pixels, Recorder, Tiling, interpolate_region
from ..metadata import FeatureTable
from ..models import predict_class_probabilities

# Maps an estimator and pixels to scores of shape (n_pixels,) or (n_pixels, n_scores).
Scorer = Callable[[Any, Pixels], Any]


class ScoreGrid(NamedTuple):
    """An estimator's features and scores at the nodes of a grid over a tile.

    Along each axis, the nodes are every `stride`-th pixel and the last pixel.

    Attributes
    ----------
    image : ImageRef
        The tile, in memory.
    stride : int or tuple of int
        The distance between nodes. It is a tuple only if the model declares one for each axis.
    scores : ndarray of shape (n_node_rows, n_node_columns, n_scores)
        For a prior, the probability of each class.
    features : ndarray of shape (n_node_rows, n_node_columns, n_features)
        The output of the estimator's pixel feature steps.
    valid : ndarray of bool, of shape (n_node_rows, n_node_columns)
        Where the image has data.
    feature_names : tuple of str
        The names of the `features`, if known.
    is_whole_image : bool
        Whether this is the image's only tile.
    """

    image: ImageRef
    stride: PerAxis
    scores: NDArray
    features: NDArray
    valid: NDArray
    feature_names: tuple[str, ...] = ()
    is_whole_image: bool = False

    def interpolate(self, values: NDArray, region: Region | None = None) -> NDArray:
        """Interpolate linearly from the nodes to the pixels.

        Parameters
        ----------
        values : ndarray of shape (n_node_rows, n_node_columns, n_values)
            The values at the nodes.
        region : tuple of slice, optional
            The pixels to compute. By default, the full tile.

        Returns
        -------
        ndarray of shape (height, width, n_values), float32
        """
        return interpolate_region(values, self.stride, region or self.image.geometry.region)


class PixelModel(NamedTuple):
    """The `TileModel` of a fitted estimator that takes `Pixels`.

    Attributes
    ----------
    estimator : estimator
        Holds at least one `PixelFeatures` or `SlidingWindowFeatures`. See `find_pixel_steps`.
    scorer : callable
        Computes the scores. By default they are class probabilities.
    features : transformer, optional
        Computes `ScoreGrid.features`, instead of the estimator's pixel feature steps.
    """

    estimator: Any
    scorer: Scorer = predict_class_probabilities
    features: Any = None

    def _score_pixels(self, pixels: Pixels) -> NDArray:
        # A step in another process would write to a copy of the recorder.
        with parallel_config(require="sharedmem"):
            return np.asarray(self.scorer(self.estimator, pixels))

    def count_scores(self, image: ImageRef) -> int:
        """Return the number of scores per pixel, by scoring placeholder features."""
        recorder = Recorder()
        for step in find_pixel_steps(self.estimator):
            metadata = step.get_feature_metadata()
            recorder.tables[step] = FeatureTable(np.ones((2, len(metadata)), np.float32), metadata)
        pixels = Pixels([image], np.zeros((2, 1 + image.ndim), np.int32), recorder)
        return np.size(self._score_pixels(pixels)[0])

    def get_layout(self, image: ImageRef) -> tuple[PerAxis, Tiling]:
        """Return the finest stride of the pixel feature steps, and a tiling that satisfies all."""
        if not (steps := find_pixel_steps(self.estimator)):
            raise ValueError(
                f"{self.estimator!r} has no PixelFeatures or SlidingWindowFeatures, but maps need one."
            )
        stride = map_axes(lambda *strides: min(strides), *(step.stride_ for step in steps))
        return stride, reduce(Tiling.merge_with, (step.tiling for step in steps))

    def adapt_to_image(self, image: ImageRef, regions: list[Region]) -> PixelModel:
        """Return `self`, which needs no adaptation to an image."""
        return self

    def score_tile(self, tile: ImageRef, stride: PerAxis) -> ScoreGrid:
        """Score the grid nodes of `tile`. The features are computed once."""
        nodes = np.meshgrid(0, *tile.geometry.make_nodes(stride), indexing="ij")
        coordinates, shape = np.stack(nodes, axis=-1).reshape(-1, len(nodes)), nodes[0].shape[1:]
        pixels = Pixels([tile], coordinates.astype(np.int32), recorder := Recorder())
        scores = self._score_pixels(pixels)
        if undeclared := recorder.tables.keys() - find_pixel_steps(self.estimator):
            raise ValueError(
                f"{self.estimator!r} calls {undeclared.pop()!r}, but does not hold it in a parameter "
                "or fitted attribute, so the halo that its tiles need is unknown."
            )
        if self.features is None:
            # Clones of a step in an ensemble yield identical columns, so keep one of each.
            named = {tuple(step.feature_names_): rows for step, rows in recorder.tables.items()}
            tables = [named[names] for names in sorted(named)]
            features = np.asarray(tables[0]) if len(tables) == 1 else np.hstack(tables)
            names = tuple(name for step_names in sorted(named) for name in step_names)
        else:
            features = np.asarray(self.features.transform(pixels), np.float32)
            names = ()
        valid = ~tile.geometry.sample_nodes(tile.get_missing_mask(), stride)
        return ScoreGrid(
            tile, stride, scores.reshape(*shape, -1), features.reshape(*shape, -1), valid, names
        )
