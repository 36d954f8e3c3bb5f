"""The prior of the default segmenter."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from .._utils import check_choice, limit_threads, register_storable
from ..images import ChannelModel
from ..maps import PixelModel, ScoreGrid, TrainingSet, get_image_classes
from ..models import reweight_probabilities
from ._base import BasePrior
from ._context_network import ContextNetwork
from ._context_sample import ContextSample, ScoredTile
from ._context_tile import ContextTile
from ._context_tuning import PURE_SAMPLE_TUNING, ContextTuning
from ._node_network import NodeNetwork
from ._pseudo_labels import PRIOR_POWER, draw_training_rows, self_train
from ._region_weight import RegionTrial
from ._regions import AdaptationState, RegionFinder

# The pixel detail covers the brightness and at most this many colour components.
_N_COLOURS = 2
# The number of pseudo-labelled pixels on which the network trains.
_N_NETWORK_ROWS = 40_000
# Divides the logits after training on strokes, which lie inside regions and so cannot reveal the
# errors at boundaries. It changes only the confidence.
_STROKE_TEMPERATURE = 1.3


@register_storable
class ContextPrior(BasePrior):
    """A `prior` that learns from the labels what maps look like, from thin cracks to broad regions.

    It mixes two models. A network classifies every pixel from the estimator's probabilities around
    it and from the image's finest detail. The region model of `PottsPrior` draws large regions with
    short boundaries, and is weighted by how well it reproduces the labels of every class. Pure
    samples say nothing about shapes, and get the region model alone.

    If most pixels are unlabelled, held-out strokes decide how much to smooth the probabilities and
    how common each class is, and the estimator is retrained on the resulting pseudo-labels.

    Parameters
    ----------
    strength : float, default=1
        Lower values keep more detail: 0 gives the classifier's own map. Higher values smooth more.
    regions : bool or "auto", default="auto"
        True uses only the region model, False only the network, and "auto" weights them.
    adaptation : float, default=0.35
    n_rounds : int, default=3
    refine : bool, default=True
        These three configure the region model, as in `PottsPrior`.

    Attributes
    ----------
    region_weight_ : float
        The weight of the region model, from 0 to 1.
    regions_ : bool
        Whether the region model is used at all.
    has_maps_ : bool
        Whether at least half of the pixels in the training tiles were labelled.
    estimator_ : estimator or None
        The segmenter's estimator after retraining on pseudo-labels.

    Examples
    --------
    >>> from sktexture import make_texture_segmenter
    >>> segmenter = make_texture_segmenter().set_params(prior=ContextPrior(regions=False))
    """

    def __init__(
        self,
        *,
        strength: float = 1.0,
        regions: bool | str = "auto",
        adaptation: float = 0.35,
        n_rounds: int = 3,
        refine: bool = True,
    ):
        self.strength = strength
        self.regions = regions
        self.adaptation = adaptation
        self.n_rounds = n_rounds
        self.refine = refine

    def _make_finder(self) -> RegionFinder:
        settings = self.strength, self.adaptation, self.n_rounds, self.refine
        return RegionFinder.from_parameters(*settings, self.tuning_.regions)

    @limit_threads()
    def fit(self, model: PixelModel | None = None, training: TrainingSet | None = None) -> Self:
        regions = check_choice("regions", self.regions, (True, False, "auto"))
        if model is None or training is None:
            raise ValueError("A ContextPrior learns from the labels. Fit the segmenter again.")
        self.tuning_ = ContextTuning()
        self.channels_ = ChannelModel.fit(training.pixels.images, _N_COLOURS)
        self.network_: Any = None
        self.estimator_, self.region_weight_, self.has_maps_ = None, 1.0, True
        self.frequencies_ = np.unique(training.labels, return_counts=True)[1] / len(training.labels)
        # Training ignores `strength`, which can therefore be changed afterwards.
        finder = self._make_finder()._replace(strength=1.0)
        if regions and (training.is_collage or get_image_classes(training)):
            self.tuning_ = ContextTuning(regions=PURE_SAMPLE_TUNING)
        else:
            sample = ContextSample.draw(model, training, self.channels_, self.tuning_)
            trial = RegionTrial(
                finder._replace(adaptation=0, refine=False),
                sample.labels,
                None if regions == "auto" else float(regions),
            )
            self.has_maps_ = len(sample.labelled) == len(sample.labels)
            if self.has_maps_:
                self._fit_maps(sample, trial)
            else:
                self._fit_strokes(sample, finder, trial)
        self.regions_ = self.region_weight_ > 0
        return self

    def _fit_maps(self, sample: ContextSample, trial: RegionTrial) -> None:
        models, folds = sample.refit_folds()

        def iter_tiles() -> Iterator[ScoredTile]:
            for scored in sample.iter_tiles(models):
                trial.add_tile(scored, np.mean(scored.scores, axis=0))
                yield scored

        class_prior = sample.class_counts**PRIOR_POWER
        self.network_ = ContextNetwork.fit(
            sample, iter_tiles(), sample.labelled, sample.labels, folds, class_prior
        )
        self.region_weight_ = trial.compute_weight()

    def _fit_strokes(self, sample: ContextSample, finder: RegionFinder, trial: RegionTrial) -> None:
        model, pseudo_labels, self.region_weight_ = self_train(sample, finder, trial)
        self.estimator_, self.frequencies_ = model.estimator, model.frequencies
        if self.region_weight_ < 1:
            rng = np.random.default_rng(1)
            indices, labels = draw_training_rows(sample, pseudo_labels, _N_NETWORK_ROWS, rng)
            counts = np.bincount(pseudo_labels[sample.labels < 0], minlength=len(sample.classes))
            self.network_ = ContextNetwork.fit(
                sample, sample.iter_tiles([model]), indices, labels, 0 * labels, counts + 1
            )
            for output_parameters in self.network_.layers[-2:]:
                output_parameters /= _STROKE_TEMPERATURE

    def grid_stride(self, stride: int) -> int:
        return (self.tuning_.regions if self.region_weight_ == 1 else self.tuning_).stride

    def support_radius(self) -> int:
        return (self.tuning_.regions if self.regions_ else self.tuning_).radius

    def _balance_scores(self, grid: ScoreGrid) -> NDArray:
        scores = reweight_probabilities(grid.scores, 1 / self.frequencies_)
        return scores.astype(np.float32, copy=False)

    def _make_tile(self, grid: ScoreGrid) -> ContextTile:
        return ContextTile(grid, self.channels_, self.tuning_)

    def _make_region_grid(self, tile: ContextTile) -> ScoreGrid:
        return tile.make_region_grid(self._balance_scores(tile.grid))

    def adapt(self, grids: Iterable[ScoreGrid]) -> AdaptationState | None:
        finder = self._make_finder()
        if not self.regions_:
            return None
        return finder.adapt([self._make_region_grid(self._make_tile(grid)) for grid in grids])

    def _label_regions(self, tile: ContextTile, state: Any) -> NDArray:
        return self._make_finder().predict_labels(self._make_region_grid(tile), state)

    def _compute_logits(self, tile: ContextTile, state: Any) -> NDArray:
        """Return the network's logits at every pixel, adjusted by `strength`."""
        grid, floor = tile.grid, self.tuning_.probability_floor
        if isinstance(self.network_, NodeNetwork):
            regions = self._label_regions(tile, state) if self.regions_ else None
            nodes = self.network_.compute_logits(tile, regions)
            logits = grid.interpolate(nodes)
            if self.strength > 1 and self.regions_:
                return logits
        else:
            logits = self.network_.compute_logits(tile, self._balance_scores(grid))
            nodes = None
        if self.strength < 1:
            logits += (1 - self.strength) * (grid.interpolate(np.log(grid.scores + floor)) - logits)
        elif self.strength > 1:
            if nodes is None:
                nodes = grid.image.geometry.sample_nodes(logits, grid.stride)
            length = self.tuning_.length_per_strength * (self.strength - 1)
            smoothed = tile.edges.smooth(np.moveaxis(softmax(nodes, axis=-1), -1, 0), length)
            # What the nodes do not capture fades out by a strength of 2.
            logits = max(2 - self.strength, 0) * (logits - grid.interpolate(nodes))
            logits += grid.interpolate(np.log(np.moveaxis(smoothed, 0, -1) + floor))
        return logits

    def predict(self, grid: ScoreGrid, state: Any) -> NDArray:
        if self.region_weight_ == 1:
            return self._label_regions(self._make_tile(grid), state)
        if self.region_weight_ == 0:
            return self._compute_logits(self._make_tile(grid), state).argmax(axis=-1)
        return super().predict(grid, state)

    def predict_proba(self, grid: ScoreGrid, state: Any) -> NDArray:
        tile, weight, terms = self._make_tile(grid), self.region_weight_, []
        if weight > 0:
            terms.append(
                weight * self._make_finder().predict_proba(self._make_region_grid(tile), state)
            )
        if weight < 1:
            terms.append((1 - weight) * softmax(self._compute_logits(tile, state), axis=-1))
        return sum(terms[1:], terms[0])
