"""The defect detection estimator."""

import warnings
from collections.abc import Iterator
from itertools import groupby
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from .._utils import check_number, limit_threads, register_storable
from ..banks import ScaleSpaceBank
from ..exceptions import Argument, ImageIndex, InputError, InputWarning
from ..images import ImageRef, set_image_tags
from ..maps import MapEngine, MapTile, assemble_tiles, check_float_maps
from ._fitting import fit_score_model
from ._regions import Defect, find_anomalous_regions
from ._threshold import choose_threshold, count_required_images, find_outliers


@register_storable
class DefectDetector(OutlierMixin, BaseEstimator):
    """Detect and localize surface defects, after training on images of good parts only.

    The anomaly score combines small networks that are trained on synthetic defects with the distance
    to the nearest training patch. An image is defective if its maximum score exceeds a threshold,
    which is calibrated on held-out training images. See :doc:`/defects`.

    Parameters
    ----------
    false_alarm_rate : float, default=0.01
        The target fraction of good images that are predicted defective, at most 0.5. With fewer than
        ``1 / false_alarm_rate - 1`` good images the threshold is extrapolated, and `fit` warns.
    tile_size : int, optional
        The side of the tiles in which a large image is processed; by default 1536.
    n_jobs : int, optional
        The number of images or tiles to process in parallel.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int, RandomState or None, default=0
        Seeds the synthetic defects, the augmentation and the networks.

    Attributes
    ----------
    threshold_ : float
        The anomaly score above which an image is defective.
    offset_ : float
        ``-threshold_``, so that ``decision_function = score_samples - offset_``.
    held_out_scores_ : ndarray of shape (n_images,)
        The out-of-fold `score_samples` of each training image.
    suspects_ : ndarray of int
        The indices of training images that are outliers, and were not used for the threshold.
    model_ : AnomalyScoreModel
    n_channels_in_ : int

    Examples
    --------
    >>> parts = np.random.default_rng(0).normal(100, 10, (10, 64, 64))
    >>> parts[9, 20:28, 40:48] -= 50
    >>> detector = DefectDetector(false_alarm_rate=0.1).fit(parts[:9])
    >>> detector.predict(parts[9:])
    array([-1])
    """

    def __init__(
        self,
        *,
        false_alarm_rate: float = 0.01,
        tile_size: int | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = 0,
    ):
        self.false_alarm_rate = false_alarm_rate
        self.tile_size = tile_size
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    @limit_threads()
    def fit(self, X: Any, y: Any = None) -> Self:
        """Train the anomaly score model and calibrate the threshold.

        Parameters
        ----------
        X : batch of images
            Images of good parts, of any sizes. A few defective ones are tolerated.
        y : ignored

        Returns
        -------
        self
        """
        rate = check_number("false_alarm_rate", self.false_alarm_rate, 1e-9, 0.5)
        bank = ScaleSpaceBank()
        images = bank.fit_transform(X).images
        if not bank.channels_.gains.any():
            raise InputError("The training images are blank or have no data. Pass textured images.")
        seed = check_random_state(self.random_state).randint(2**31)
        self.model_, max_scores = fit_score_model(images, bank, seed, self.n_jobs, self.verbose)
        is_outlier = find_outliers(_check_has_data(max_scores))
        self.held_out_scores_, self.suspects_ = -max_scores, np.flatnonzero(is_outlier)
        self.threshold_ = choose_threshold(max_scores[~is_outlier], rate)
        self.offset_, self.n_channels_in_ = -self.threshold_, bank.n_channels_in_
        if is_outlier.any():
            message = (
                t"The training image(s) {ImageIndex(self.suspects_.tolist())} look defective, and "
                t"were not used for the threshold. If they are good, add more similar images."
            )
            warnings.warn(InputWarning(message), stacklevel=3)
        if (n_good := int(np.sum(~is_outlier))) < (n_required := count_required_images(rate)):
            message = (
                t"{n_good} good image(s) are too few for {Argument('false_alarm_rate', rate)}, "
                t"which requires {n_required}. The threshold is extrapolated."
            )
            warnings.warn(InputWarning(message), stacklevel=3)
        return self

    def score_samples(self, X: Any) -> NDArray:
        """Return the negated maximum of each anomaly map; higher is more normal.

        Parameters
        ----------
        X : batch of images

        Returns
        -------
        ndarray of shape (n_images,)
        """
        images = self._check_images(X)
        max_scores = np.full(len(images), np.nan)
        for index, _, scores in self._iter_tiles(images):
            max_scores[index] = np.fmax(max_scores[index], np.fmax.reduce(scores, axis=None))
        return -_check_has_data(max_scores)

    def decision_function(self, X: Any) -> NDArray:
        """Return ``score_samples(X) - offset_``, which is negative for a defective image.

        Parameters
        ----------
        X : batch of images

        Returns
        -------
        ndarray of shape (n_images,)
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> NDArray:
        """Classify each image as good or defective.

        Parameters
        ----------
        X : batch of images

        Returns
        -------
        ndarray of shape (n_images,)
            1 for a good image, and -1 for a defective one.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    def anomaly_maps(self, X: Any, *, out: Any = None) -> list[NDArray]:
        """Compute each pixel's anomaly score: near 0 if good, and above `threshold_` on a defect.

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
        return assemble_tiles(self._iter_tiles(images), images, check_float_maps(out, images))

    def anomaly_tiles(self, X: Any) -> Iterator[MapTile]:
        """Yield the tiles of `anomaly_maps` as they are computed.

        Parameters
        ----------
        X : batch of images

        Returns
        -------
        iterator of (image index, (rows, columns), ndarray of float32)
        """
        return self._iter_tiles(self._check_images(X))

    def find_defects(self, X: Any) -> list[list[Defect]]:
        """Find the regions of each anomaly map above `threshold_`, by descending score.

        Parameters
        ----------
        X : batch of images

        Returns
        -------
        list of list of Defect
            Empty for a good image.
        """
        images = self._check_images(X)
        defects = []
        for index, tiles in groupby(self._iter_tiles(images), lambda tile: tile.image_index):
            anomaly_map = assemble_tiles(tiles, images)[index]
            defects.append(find_anomalous_regions(anomaly_map, self.threshold_))
        return defects

    def _check_images(self, X: Any) -> list[ImageRef]:
        check_is_fitted(self, "threshold_")
        return self.model_.bank.transform(X).images

    def _iter_tiles(self, images: list[ImageRef]) -> Iterator[MapTile]:
        engine = MapEngine(self.model_, None, self.tile_size, self.n_jobs, self.verbose)
        return (
            tile._replace(values=tile.values[..., 0]) for tile in engine.iter_score_tiles(images)
        )

    def __sklearn_tags__(self) -> Tags:
        return set_image_tags(super().__sklearn_tags__())


def _check_has_data(max_scores: NDArray) -> NDArray:
    if np.isnan(max_scores).any():
        index = ImageIndex(int(np.isnan(max_scores).argmax()))
        raise InputError(t"Image {index} has no data: every pixel is masked or NaN.")
    return max_scores
