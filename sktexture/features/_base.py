"""The base class of statistics, which describe a whole image, windows or regions."""

from abc import abstractmethod
from collections.abc import Iterable
from itertools import batched, chain
from math import ceil, prod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._utils import count_jobs, limit_threads, map_parallel, round_up
from ..banks import Band, BankContract, Responses, Subbands
from ..exceptions import ImageIndex, InputError, PythonHint
from ..images import MIN_SIDE, ImageRef, Pixels
from ..metadata import FeatureInfo, FeatureTable
from ..stats import Windows
from ._cache import CachedMeasurer
from ._step import FeatureStep

# Smaller tasks have more scheduling overhead, and larger ones leave workers idle at the end.
_MAX_IMAGES_PER_TASK, _MIN_TASKS_PER_JOB = 32, 8
# Threads contend for the GIL between bands, but worker processes take a second to start.
_MIN_VALUES_FOR_PROCESSES = 2**22
_MAX_UNTILED_PIXELS = 2**27
_NAME_TYPES = str, FeatureInfo


class Columns(NamedTuple):
    """Features with their names.

    Attributes
    ----------
    names : str, FeatureInfo, or an iterable of them
        They are not read in `transform`, so a generator costs nothing there.
    values : array-like
        For one name, of shape (n_grids, window rows, window columns). For several, one such array
        for each. NaN in windows without data.
    """

    names: str | FeatureInfo | Iterable[str | FeatureInfo]
    values: ArrayLike


class _BlankResponses(Responses):
    """Bands of zeros, which give the features' names without running a filter."""

    def _run_filter(self, plane: NDArray) -> Iterable[NDArray]:
        return (np.zeros(band.get_shape(self.image.shape), np.float32) for band in self.bands)


class BaseFeatures(FeatureStep):
    """The base class of statistics that see all the bands of an image together.

    A subclass defines `measure_columns`, and then works after any bank, on whole images and inside
    `SlidingWindowFeatures`. See :doc:`/writing_stages`.

    Parameters
    ----------
    n_jobs : int, optional
        The number of images to process in parallel. None is 1, except in a `joblib.parallel_config`.
    memory : str, optional
        A directory in which each image's features are cached.

    Attributes
    ----------
    takes_codes : bool
        Set this to True in a subclass that accepts bands of codes.
    window_alignment : int
        Tiles start on a multiple of this many windows. Set it if adjacent windows share computation.
    """

    takes_codes = False
    window_alignment = 1

    def __init__(self, *, n_jobs: int | None = None, memory: Any = None):
        self.n_jobs = n_jobs
        self.memory = memory

    @abstractmethod
    def measure_columns(self, responses: Responses, grids: list[Windows]) -> Iterable[Columns]:
        """Yield the features of one image or tile in each grid of windows, with their names."""

    def learn(self, subbands: Subbands, y: Any) -> None:
        """Validate the parameters, and set fitted attributes from the training data.

        `y` has a label for each image or, inside windows, for each sampled pixel; or it is None.
        """

    def support_radius(self, bands: list[Band]) -> int:
        """Return the distance in pixels beyond a window at which the bands affect its features."""
        return 0

    def values_needed(self, name: str) -> int:
        """Return the minimum sample size of the statistic `name`. Smaller regions give NaN.

        `name` is the feature's ``statistic`` if it declares one, and otherwise its full name.
        """
        return 1

    def _check_window(self, size: int) -> None:
        """Raise if this fitted step cannot be measured in a sliding window of side `size`."""

    def describe_columns(self, bank: BankContract) -> list[FeatureInfo]:
        """Return the metadata of the features, by running `measure_columns` on a blank image."""
        shape = (max(bank.alignment, MIN_SIDE),) * 2
        blank = _BlankResponses(bank, ImageRef.from_image(np.zeros((*shape, bank.n_channels_in_))))
        with np.errstate(all="ignore"):
            return [
                FeatureInfo(name) if isinstance(name, str) else name
                for names, _ in self.measure_columns(blank, [Windows.whole(shape)])
                for name in ([names] if isinstance(names, _NAME_TYPES) else names)
            ]

    def _describe_output(self) -> Iterable[FeatureInfo]:
        return self.describe_columns(self.bank_)

    def _fit_subbands(self, subbands: Subbands, y: Any) -> Self:
        """Run the part of `fit` that is common to whole images and windows."""
        self._fit_input(subbands, y)
        if not self.takes_codes and (coded := [b for b in subbands.bands if b.n_codes]):
            raise ValueError(
                f"The band {coded[0].name} holds codes, but {type(self).__name__} describes values."
            )
        self.learn(subbands, y)
        self._set_columns(self.describe_columns(subbands.bank))
        return self

    @limit_threads()
    def _measure_grids(self, responses: Responses, grids: list[Windows], dtype: type) -> NDArray:
        """Return an array of shape (n_grids, n_features, *grid_shape)."""
        out: NDArray = np.empty((len(grids), len(self.feature_names_), *grids[0].shape), dtype)
        by_feature, start = out.swapaxes(0, 1), 0
        for names, values in self.measure_columns(responses, grids):
            count = 1 if isinstance(names, _NAME_TYPES) else len(values)  # type: ignore[arg-type]
            if count:
                by_feature[start : start + count] = values
            start += count
        if start != len(by_feature):
            raise ValueError(
                f"{type(self).__name__} gave {start} features, but named {len(by_feature)} in fit."
            )
        return out

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the statistic, and name the features.

        Parameters
        ----------
        X : Subbands or batch of images
        y : array-like of shape (n_images,), optional

        Returns
        -------
        self
        """
        return self._fit_subbands(self._reject_pixels(self._fit_input(X, y)), y)

    def transform(self, X: Any) -> NDArray:
        """Describe each image by one row.

        Parameters
        ----------
        X : Subbands or batch of images

        Returns
        -------
        ndarray of shape (n_images, n_features)
        """
        return FeatureTable(self._compute_table(X), self.get_feature_metadata())

    def _reject_pixels(self, subbands: Subbands) -> Subbands:
        if isinstance(subbands.samples, Pixels):
            name = type(self).__name__
            hint = PythonHint(f" Use SlidingWindowFeatures({name}()).")
            raise InputError(t"Got pixels, but {name} describes whole images.{hint}")
        return subbands

    def _compute_table(self, X: Any) -> NDArray:
        return self._measure_table(X, float)

    def _measure_table(self, X: Any, dtype: Any) -> NDArray:
        subbands = self._reject_pixels(self._check_input(X))
        images, bank, n_jobs = subbands.images, subbands.bank, getattr(self, "n_jobs", None)
        for index, image in enumerate(images):
            check_untiled_size(index, image.shape)
        measure = CachedMeasurer(self._measure_image, bank, self, getattr(self, "memory", None))
        task_size = ceil(len(images) / (_MIN_TASKS_PER_JOB * count_jobs(n_jobs)))
        task_size = round_up(min(task_size, _MAX_IMAGES_PER_TASK), bank.batch_size)
        tasks = [(task,) for task in batched(images, task_size, strict=False)]
        is_large = sum(prod(image.data.shape) for image in images) > _MIN_VALUES_FOR_PROCESSES
        results = map_parallel(
            measure, tasks, len(tasks), n_jobs, prefer="processes" if is_large else "threads"
        )
        table = np.empty((len(images), len(self.feature_names_)), dtype)
        for index, (row,) in enumerate(chain.from_iterable(results)):
            if (is_nan := np.isnan(row)).all():
                raise InputError(
                    t"Image {ImageIndex(index)} has no data: all its pixels are NaN or masked, or "
                    t"too few remain for {self!r}."
                )
            table[index] = np.where(is_nan, 0, row)
        return table

    def _measure_image(self, responses: Responses) -> list[NDArray]:
        row = self._measure_grids(responses, [Windows.whole(responses.image.shape)], float).ravel()
        return [np.full(len(row), np.nan) if responses.image.get_missing_mask().all() else row]


def check_untiled_size(index: int, shape: tuple[int, ...]) -> None:
    """Raise if the image with this `index` is too large to be described as a whole."""
    if prod(shape) > _MAX_UNTILED_PIXELS:
        hint = PythonHint(", or use TextureSegmenter")
        raise InputError(
            t"Image {ImageIndex(index)} has shape {shape}, but features of a whole image take at "
            t"most {_MAX_UNTILED_PIXELS:,} pixels. Split the image{hint}."
        )
