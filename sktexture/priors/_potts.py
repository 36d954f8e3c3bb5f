"""The Potts prior as an estimator."""

from collections.abc import Iterable
from typing import Self

from numpy.typing import NDArray

from .._utils import check_choice, register_storable
from ..maps import PixelModel, ScoreGrid, TrainingSet
from ._base import BasePrior
from ._potts_tuning import PottsTuning
from ._regions import AdaptationState, RegionFinder
from ._small_regions import has_small_regions


@register_storable
class PottsPrior(BasePrior):
    """A `prior` for `TextureSegmenter` that smooths a classifier's scores into regions.

    It works with any estimator, and best with small windows, since it does the averaging itself:

    1. On every fourth pixel, a Potts model trades the scores against the boundary length.
    2. Class models are fitted to the most confident nodes of that labelling, which adapts to changes
       of lighting or pose and compensates for few labels. The Potts model is solved again, with
       lower boundary costs where boundaries are dense and around confident small regions.
    3. A classifier of 3 x 3 patches, trained on that labelling, relabels the pixels near boundaries.

    Each image is processed independently. For a large image, steps 2 and 3 are fitted to at most 16
    evenly spaced crops, regardless of the tile size.

    Parameters
    ----------
    strength : float, default=1
        The boundary cost. Lower values preserve small regions, and higher values remove noise.
    adaptation : float, default=0.35
        From 0 to 1: the weight of the class models of step 2 against the estimator's scores.
    n_rounds : int, default=3
        The number of times that the class models are fitted.
    refine : bool, default=True
        Whether to run step 3.
    keep_small : bool, default=True
        Evaluate the prior on the training maps. If it erases their small regions, such as cracks or
        spots, multiply `strength` by 0.15 and skip step 3.

    Attributes
    ----------
    small_regions_ : bool
        Whether the training maps have regions that a `strength` of 1 would erase.
    tuning_ : PottsTuning
        The hyperparameters at the time of `fit`.

    Examples
    --------
    >>> from sktexture import make_alpha_stable_segmenter
    >>> segmenter = make_alpha_stable_segmenter().set_params(prior=PottsPrior(strength=2))
    """

    def __init__(
        self,
        *,
        strength: float = 1.0,
        adaptation: float = 0.35,
        n_rounds: int = 3,
        refine: bool = True,
        keep_small: bool = True,
    ):
        self.strength = strength
        self.adaptation = adaptation
        self.n_rounds = n_rounds
        self.refine = refine
        self.keep_small = keep_small

    def _make_finder(self) -> RegionFinder:
        parameters = self.strength, self.adaptation, self.n_rounds, self.refine
        finder = RegionFinder.from_parameters(*parameters, self.tuning_)
        return finder.weaken_smoothing() if self.small_regions_ and self.keep_small else finder

    def fit(self, model: PixelModel | None = None, training: TrainingSet | None = None) -> Self:
        self.tuning_, self.small_regions_ = PottsTuning(), False
        check_choice("keep_small", self.keep_small, (True, False))
        # The decision does not depend on `strength`, so that smoothing is monotonic in it.
        finder = self._make_finder()._replace(strength=1.0)
        if self.keep_small and model is not None and training is not None:
            self.small_regions_ = has_small_regions(finder, model, training)
        return self

    def grid_stride(self, stride: int) -> int:
        return self.tuning_.stride

    def support_radius(self) -> int:
        return self.tuning_.radius

    def adapt(self, grids: Iterable[ScoreGrid]) -> AdaptationState:
        return self._make_finder().adapt(list(grids))

    def predict(self, grid: ScoreGrid, state: AdaptationState) -> NDArray:
        return self._make_finder().predict_labels(grid, state)

    def predict_proba(self, grid: ScoreGrid, state: AdaptationState) -> NDArray:
        return self._make_finder().predict_proba(grid, state)
