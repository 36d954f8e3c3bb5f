"""The supervised segmenter."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if

from .._utils import check_choice, register_storable
from ..exceptions import InputError, SingleClassError
from ..images import ImageRef, Pixels, record_input, set_image_tags
from ..maps import (
    MapEngine,
    MapTile,
    PixelModel,
    add_noisy_copies,
    assemble_tiles,
    average_tiles,
    check_float_maps,
    make_collages,
    paste_rare_classes,
    sample_maps,
)
from ..priors import BasePrior
from ._label_maps import LabelMapsMixin
from ._novelty_fitting import fit_novelty_model
from ._scoring import make_pixel_scorer


def _predict_probabilities(estimator: Any, X: Any) -> NDArray:
    return estimator.predict_proba(X)


@register_storable
class TextureSegmenter(LabelMapsMixin, MetaEstimatorMixin, BaseEstimator):
    """Train on label maps or scribbles, and predict a label for every pixel.

    Images may be arrays, masked arrays, memory maps or sliceable stores such as Zarr. Training
    reads only the tiles that contain labels, and prediction keeps few tiles in memory.

    In a search or cross-validation over the segmenter, omit ``scoring`` or wrap it in
    `make_pixel_scorer`. scikit-learn's scorers give NaN on label maps.

    Parameters
    ----------
    estimator : classifier
        A Pipeline with a `PixelFeatures` or `SlidingWindowFeatures` step, or a search over one.
    prior : BasePrior, optional
        A spatial prior, such as `ContextPrior` or `PottsPrior`. Without one, each pixel gets the
        estimator's prediction.
    grow : float, default=0
        Dilate small scribbles by this many pixels for training; see `labeled_pixels`.
    augment : bool, default=False
        Also train on mosaics of the images if each image has a single class, and otherwise on noisy
        copies, and on pasted copies of very rare classes.
        Ignored if `estimator` is a search whose splitter uses groups.
    class_weight : dict or "balanced", optional
        Multiplies the odds of each class in the maps. "balanced" divides them by the class
        frequencies among the training pixels. It takes effect without another `fit`.
    unlabeled : label, colour or None, default=-1
        Marks pixels without a label in `fit`, and pixels without data in `predict`. With None,
        every value is a class.
    max_samples : int or None, default=10000
        Train on at most this many labelled pixels.
    tile_size : int, optional
        The side length of the prediction tiles in pixels. By default the features step chooses it.
    n_jobs : int, optional
        The number of tiles to predict in parallel.
    verbose : bool, default=False
        Show a progress bar while predicting.
    random_state : int, RandomState or None, default=0
        Seeds the sampling of the training pixels.

    Attributes
    ----------
    estimator_ : classifier
    classes_ : ndarray
        The labels, in the order of `predict_proba`; painted colours as ``"#rrggbb"``.
    prior_ : BasePrior or None
        Fitted. Changes to the parameters of `prior` take effect without another `fit`.
    prior_features_ : transformer or None
        Computes the prior's features. With None, it uses those of the estimator's features steps.
    novelty_model_ : NoveltyModel or None
        Computes `novelty_maps`. None in a model that was saved in format 1 or 2.
    label_format_ : LabelFormat
        How the training maps encode their labels.
    n_channels_in_ : int

    Examples
    --------
    >>> from sktexture import make_alpha_stable_segmenter
    >>> from sktexture.datasets import make_mosaic, make_textures
    >>> textures, _ = make_textures(n_classes=2, n_per_class=1, size=96, random_state=0)
    >>> image, truth = make_mosaic(textures, random_state=0)
    >>> make_alpha_stable_segmenter().fit([image], [truth]).predict([image])[0].shape
    (96, 96)
    """

    def __init__(
        self,
        estimator: Any,
        *,
        prior: BasePrior | None = None,
        grow: float = 0,
        augment: bool = False,
        class_weight: Any = None,
        unlabeled: Any = -1,
        max_samples: int | None = 10_000,
        tile_size: int | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = 0,
    ):
        self.estimator = estimator
        self.prior = prior
        self.grow = grow
        self.augment = augment
        self.class_weight = class_weight
        self.unlabeled = unlabeled
        self.max_samples = max_samples
        self.tile_size = tile_size
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train on the labelled pixels.

        Parameters
        ----------
        X : batch of images
        y : sequence of label maps
            See `labeled_pixels`.
        groups : array-like of shape (n_images,), optional
            For a search in `estimator` whose splitter uses groups. The default is one per image.

        Returns
        -------
        self
        """
        self._check_prior()
        training = sample_maps(X, y, self.unlabeled, self.max_samples, self.random_state, self.grow)
        training = training.drop_incomplete_pixels()
        pixels, labels = training.pixels, training.labels
        if len(np.unique(labels)) < 2:
            raise SingleClassError(
                f"The label maps mark only class {labels[0].item()!r} where the images have data, "
                "but training needs at least two classes."
            )
        record_input(self, pixels, labels)
        self.needed_channels_ = pixels.images[0].required_channels
        self.label_format_ = training.label_format
        self.classes_, self.class_counts_ = np.unique(labels, return_counts=True)
        self._compute_class_weights()
        fit_params = self._make_group_params(pixels, groups)
        original = augmented = training
        if check_choice("augment", self.augment, (True, False)) and not fit_params:
            training = make_collages(paste_rare_classes(training))
            augmented = training if training.is_collage else add_noisy_copies(training)
        self.estimator_ = clone(self.estimator).fit(
            augmented.pixels, augmented.labels, **fit_params
        )
        self.prior_: Any = None
        self.prior_features_ = None
        if self.prior is not None:
            self.prior_ = clone(self.prior).fit(PixelModel(self.estimator_), training)
        self.novelty_model_ = fit_novelty_model(self._get_model_and_prior()[0], original)
        return self

    def _make_group_params(self, pixels: Pixels, groups: Any) -> dict[str, NDArray]:
        if groups is not None and np.shape(groups) != (len(pixels.images),):
            raise ValueError(
                f"Got groups of shape {np.shape(groups)}, but expected one group for "
                f"each of {len(pixels.images)} image(s)."
            )
        splitter = getattr(self.estimator, "cv", None)
        if not get_routing_for_object(splitter).consumes("split", ["groups"]):
            return {}
        indices = pixels.image_index
        return {"groups": indices if groups is None else np.asarray(groups)[indices]}

    def _compute_class_weights(self) -> NDArray | None:
        if self.class_weight is None:
            return None
        labels = self.classes_.repeat(self.class_counts_)
        weights = compute_class_weight(self.class_weight, classes=self.classes_, y=labels)
        if not (np.isfinite(weights) & (weights > 0)).all():
            raise ValueError(
                f"Got class_weight={self.class_weight!r}, but weights must be positive."
            )
        return weights

    @property
    def small_regions_(self) -> bool:
        """Whether the prior is weakened to keep small regions; see `PottsPrior`."""
        return getattr(self.prior_, "small_regions_", False)

    @property
    def pixel_classifier_(self) -> Any:
        """The classifier that predicts the maps: `estimator_`, or the prior's retrained copy."""
        return self._get_model_and_prior()[0].estimator

    @available_if(
        lambda self: hasattr(getattr(self, "estimator_", self.estimator), "predict_proba")
    )
    def predict_proba(self, X: Any, *, out: Any = None) -> list[NDArray]:
        """Predict the probability of each class at every pixel.

        Where `novelty_maps` exceeds 1.5, the probabilities tend to uniform and keep their order.

        Parameters
        ----------
        X : batch of images
        out : sequence of writable arrays or stores of floats, optional
            One for each image, filled tile by tile.

        Returns
        -------
        list of ndarray of shape (height, width, n_classes), float32
            NaN at pixels without data.
        """
        images = self._check_images(X)
        engine = replace(self._make_engine(), novelty=self.novelty_model_)
        if engine.prior is None:
            engine = replace(engine, model=PixelModel(self.estimator_, _predict_probabilities))
        out = check_float_maps(out, images, len(self.classes_))
        return assemble_tiles(engine.iter_score_tiles(images), images, out)

    def novelty_maps(self, X: Any, *, out: Any = None) -> list[NDArray]:
        """Measure how unlike the training images the texture around each pixel is.

        Novelty is a distance of the mean features in a window about 100 pixels wide, scaled so that
        about 5% of the held-out training windows exceed 1. Above 1.5, the labels are unreliable.

        Parameters
        ----------
        X : batch of images
        out : sequence of writable arrays or stores of floats, optional
            One for each image, filled tile by tile.

        Returns
        -------
        list of ndarray of shape (height, width), float32
            NaN at pixels without data.
        """
        images = self._check_images(X)
        return assemble_tiles(self._iter_novelty(images), images, check_float_maps(out, images))

    def score_samples(self, X: Any) -> NDArray:
        """Return the negated mean of each novelty map; higher is more like the training images.

        Parameters
        ----------
        X : batch of images

        Returns
        -------
        ndarray of shape (n_images,)
            NaN for an image without data.
        """
        images = self._check_images(X)
        return -average_tiles(self._iter_novelty(images), len(images))

    def predict_tiles_with_novelty(self, X: Any) -> Iterator[MapTile]:
        """Yield the tiles of `predict_tiles` and of `novelty_maps` from one pass over the images.

        Parameters
        ----------
        X : batch of images

        Returns
        -------
        iterator of (image index, (rows, columns), (class indices, novelty))
        """
        images = self._check_images(X)
        return self._make_novelty_engine().iter_class_tiles(images)

    def _iter_novelty(self, images: list[ImageRef]) -> Iterator[MapTile]:
        engine = self._make_novelty_engine()
        # Novelty needs only the features, at a coarser stride than the labels.
        stride = engine.novelty.tuning.get_feature_stride(engine.model.get_layout(images[0])[0])
        tiles = replace(engine, prior=None, stride=stride).iter_class_tiles(images)
        return (tile._replace(values=tile.values[1]) for tile in tiles)

    def _make_novelty_engine(self) -> MapEngine:
        if self.novelty_model_ is None:
            raise InputError(
                "This segmenter was saved by a version that did not measure novelty. Fit it again."
            )
        return replace(self._make_engine(), novelty=self.novelty_model_)

    def score(self, X: Any, y: Any) -> float:
        """Return the accuracy on the labelled pixels that have data.

        Parameters
        ----------
        X : batch of images
        y : sequence of label maps

        Returns
        -------
        float
        """
        return make_pixel_scorer(accuracy_score)(self, X, y)

    def _check_prior(self) -> None:
        if not isinstance(self.prior, BasePrior | None):
            raise TypeError(f"Got prior={self.prior!r}, but it must be a BasePrior or None.")

    def _get_model_and_prior(self) -> tuple[PixelModel, BasePrior | None]:
        self._check_prior()
        prior = self.prior
        if prior is not None:
            is_fitted = type(prior) is type(self.prior_)
            prior = self.prior_.with_parameters_of(prior) if is_fitted else clone(prior).fit()
        retrained = getattr(prior, "estimator_", None)
        model = PixelModel(
            self.estimator_ if retrained is None else retrained, features=self.prior_features_
        )
        return model, prior

    def _make_engine(self) -> MapEngine:
        return MapEngine(
            *self._get_model_and_prior(),
            self.tile_size,
            self.n_jobs,
            self.verbose,
            self._compute_class_weights(),
        )

    def __sklearn_tags__(self) -> Tags:
        tags = set_image_tags(super().__sklearn_tags__())
        tags.target_tags.required = True
        return tags
