"""The unsupervised segmenter."""

import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags

from .._utils import check_choice, check_number, limit_threads, register_storable
from ..banks import ScaleSpaceBank
from ..exceptions import Argument, InputWarning
from ..features import PixelFeatures
from ..images import ImageRef, Pixels, check_images, record_input, set_image_tags
from ..maps import (
    LabelFormat,
    MapEngine,
    PixelModel,
    ScoreGrid,
    assemble_tiles,
    check_float_maps,
)
from ..priors import ClassModels, PottsPrior
from ._cluster_sample import sample_grids
from ._cluster_search import find_clusters
from ._cluster_space import FeatureSpace
from ._label_maps import LabelMapsMixin

_MAX_CLUSTERS = 32
# (factor on `strength`, `refine`) of the prior, tried in order until it preserves every cluster.
_PRIOR_SETTINGS = ((1.0, True), (0.5, True), (0.25, False), (0.1, False), (0.0, False))
# `predict` refits the boundary refinement, which can then erase a cluster of fewer pixels.
_MIN_REFINED_AREA = 100


class ClusterCountWarning(InputWarning, ConvergenceWarning):
    """The images have fewer clusters than requested."""


def _predict_probabilities(models: ClassModels, features: Any, pixels: Pixels) -> NDArray:
    return models.predict_proba(np.asarray(features.transform(pixels)))


def _compute_areas(prior: PottsPrior, grids: list[ScoreGrid]) -> NDArray:
    """Return the number of pixels that the prior assigns to each cluster."""
    state = prior.adapt(grids)
    labels = [prior.predict(grid, state)[~grid.image.get_missing_mask()] for grid in grids]
    return np.bincount(np.concatenate(labels), minlength=grids[0].scores.shape[2])


@register_storable
class UnsupervisedSegmenter(LabelMapsMixin, BaseEstimator):
    """Split images into their textures, without labels.

    All images of `fit` share one set of clusters, and `predict` finds those in any other image.
    Images may be arrays, masked arrays, memory maps or sliceable stores such as Zarr. Beyond two
    megapixels in all, `fit` reads evenly spaced crops. The result is deterministic.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
        The number of textures, from 1 to 32. "auto" finds up to 18, and 1 in a uniform image.
    strength : float, default=1
        The boundary cost, from 0 to 100. Lower values preserve small regions, and higher values
        remove noise.
    tile_size : int, optional
        The side length of the prediction tiles in pixels.
    n_jobs : int, optional
        The number of tiles to process in parallel.
    verbose : bool, default=False
        Show a progress bar while predicting.

    Attributes
    ----------
    n_clusters_ : int
        Less than `n_clusters`, with a warning, only if the images are too flat or too small.
    classes_ : ndarray
        0 to ``n_clusters_ - 1``, from the largest cluster to the smallest.
    features_ : Pipeline
        A `ScaleSpaceBank` and `PixelFeatures`.
    models_ : ClassModels
        A Student's t distribution of the features for each cluster.
    prior_ : PottsPrior
    label_format_ : LabelFormat
    n_channels_in_ : int

    Examples
    --------
    >>> from sktexture.datasets import make_mosaic, make_textures
    >>> textures, _ = make_textures(n_classes=3, n_per_class=1, size=192, random_state=0)
    >>> image, _ = make_mosaic(textures, random_state=0)
    >>> np.unique(UnsupervisedSegmenter().fit_predict([image])[0]).tolist()
    [0, 1, 2]
    """

    def __init__(
        self,
        *,
        n_clusters: int | str = "auto",
        strength: float = 1.0,
        tile_size: int | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ):
        self.n_clusters = n_clusters
        self.strength = strength
        self.tile_size = tile_size
        self.n_jobs = n_jobs
        self.verbose = verbose

    @limit_threads()
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the textures.

        Parameters
        ----------
        X : batch of images
        y : ignored

        Returns
        -------
        self
        """
        n_clusters = self._check_n_clusters()
        strength = check_number("strength", self.strength, 0, 100)
        images = record_input(self, [ImageRef.from_image(image) for image in check_images(X)])
        # Pixels that lack one channel are excluded, or they would form a cluster.
        needed = np.any([~np.isnan(image.percentiles[0]) for image in images], axis=0)
        self.needed_channels_ = needed if needed.any() else None
        images = [image.require_channels(self.needed_channels_) for image in images]
        prior = PottsPrior(adaptation=0).fit()
        steps = [("bank", ScaleSpaceBank()), ("local", PixelFeatures(stride=prior.tuning_.stride))]
        corners = np.array([[index, 0, 0] for index in range(len(images))], np.int32)
        self.features_ = Pipeline(steps).fit(Pixels(images, corners))
        grids = sample_grids(self.features_, images, prior.tuning_.stride, self.n_jobs)
        if not grids:
            raise ValueError(
                "The images are masked or NaN at every fourth pixel of every fourth row, but fit "
                "needs some data there."
            )
        space = FeatureSpace(grids, self.features_[-1].get_feature_metadata())
        models = space.fit_models(find_clusters(space, n_clusters, strength))
        grids = [grid._replace(scores=models.predict_proba(grid.features)) for grid in grids]
        for factor, refine in _PRIOR_SETTINGS:
            prior.set_params(strength=factor * strength, refine=refine)
            areas = _compute_areas(prior, grids)
            if n_clusters is None or areas.min() >= (_MIN_REFINED_AREA if refine else 1):
                break
        self.n_clusters_ = int(np.count_nonzero(areas))
        order = np.argsort(-areas, kind="stable")[: self.n_clusters_]
        self.models_ = models._replace(means=models.means[order], whiteners=models.whiteners[order])
        self.prior_ = prior
        self.label_format_ = LabelFormat("<i2", 0, -1)
        self.classes_ = np.arange(self.n_clusters_, dtype=self.label_format_.dtype)
        if n_clusters is not None and self.n_clusters_ < n_clusters:
            warning = ClusterCountWarning(
                t"Got {Argument('n_clusters', n_clusters)}, but the images are too flat or too "
                t"small for more than {self.n_clusters_}."
            )
            warnings.warn(warning, stacklevel=3)
        return self

    def _check_n_clusters(self) -> int | None:
        """Return `n_clusters`, or None for "auto"."""
        if isinstance(self.n_clusters, str):
            check_choice("n_clusters", self.n_clusters, ["auto"])
            return None
        return check_number("n_clusters", self.n_clusters, 1, _MAX_CLUSTERS, integer=True)

    def fit_predict(self, X: Any, y: Any = None, *, out: Any = None) -> list[NDArray]:
        """Find the textures, and label every pixel.

        Parameters
        ----------
        X : batch of images
        y : ignored
        out : sequence of writable arrays or stores, optional
            One for each image, filled tile by tile.

        Returns
        -------
        list of label maps
            Of dtype int16, with -1 where there is no data.
        """
        images = check_images(X)
        return self.fit(images).predict(images, out=out)

    def predict_proba(self, X: Any, *, out: Any = None) -> list[NDArray]:
        """Predict the uncalibrated probability of each cluster at every pixel.

        Parameters
        ----------
        X : batch of images
        out : sequence of writable arrays or stores of floats, optional
            One for each image, filled tile by tile.

        Returns
        -------
        list of ndarray of shape (height, width, n_clusters), float32
            They sum to 1, and are NaN at pixels without data.
        """
        images = self._check_images(X)
        out = check_float_maps(out, images, self.n_clusters_)
        return assemble_tiles(self._make_engine().iter_score_tiles(images), images, out)

    def _make_engine(self) -> MapEngine:
        model = PixelModel(self.features_, partial(_predict_probabilities, self.models_))
        return MapEngine(model, self.prior_, self.tile_size, self.n_jobs, self.verbose)

    def __sklearn_tags__(self) -> Tags:
        tags = set_image_tags(super().__sklearn_tags__())
        tags.estimator_type = "clusterer"
        return tags
