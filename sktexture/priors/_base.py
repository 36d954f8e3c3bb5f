"""The interface between the map engine and a prior."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from copy import copy
from typing import Any, Self

from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from ..maps import PixelModel, ScoreGrid, TrainingSet


class BasePrior(BaseEstimator, ABC):
    """The base of priors, which turn class probabilities on a grid into those of every pixel.

    A subclass defines the two abstract methods. See :doc:`/writing_stages`.
    """

    @abstractmethod
    def support_radius(self) -> int:
        """Return the largest distance, in pixels, at which a score affects a pixel's result."""

    @abstractmethod
    def predict_proba(self, grid: ScoreGrid, state: Any) -> NDArray:
        """Return the probabilities of a tile, of shape (height, width, n_classes).

        Parameters
        ----------
        grid : ScoreGrid
            The estimator's scores and features on the tile.
        state : object
            The result of `adapt` for the tile's image.
        """

    def predict(self, grid: ScoreGrid, state: Any) -> NDArray:
        """Return the index of the most probable class at every pixel of a tile.

        Parameters
        ----------
        grid, state
            As in `predict_proba`.
        """
        return self.predict_proba(grid, state).argmax(axis=-1)

    def fit(self, model: PixelModel | None = None, training: TrainingSet | None = None) -> Self:
        """Fit the prior. One that retrains the estimator stores the result in ``estimator_``.

        Parameters
        ----------
        model : PixelModel, optional
            The segmenter's fitted estimator.
        training : TrainingSet, optional
            Its training data. Both are None if the prior is set on a fitted segmenter.
        """
        return self

    def adapt(self, grids: Iterable[ScoreGrid]) -> Any:
        """Return the state that all tiles of one image share.

        Parameters
        ----------
        grids : iterable of ScoreGrid
            The entire image, or evenly spaced crops of a large one.
        """
        return None

    def grid_stride(self, stride: int) -> int:
        """Return the spacing of the score grid in pixels.

        Parameters
        ----------
        stride : int
            The stride of the estimator's features step.
        """
        return stride

    def with_parameters_of(self, other: BasePrior) -> Self:
        """Return a copy with the same fitted state and other parameters.

        Parameters
        ----------
        other : BasePrior
            The source of the parameters.
        """
        return copy(self).set_params(**other.get_params(deep=False))
