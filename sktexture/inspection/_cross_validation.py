"""Cross-validated predictions of a segmenter."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from sklearn.base import clone

from .._utils import check_choice, check_number, map_parallel
from ..exceptions import InputError, InputWarning, PythonHint
from ..images import Region, View, check_images
from ..maps import NO_CLASS, LabelFormat, count_labels, sample_maps
from ..segmentation import TextureSegmenter
from . import _folds

# A label map with at least this fraction of labeled pixels is dense, and otherwise has strokes.
_MIN_DENSE_FRACTION = 0.5
# The label maps are validated by sampling this many pixels, as `fit` does.
_VALIDATION_SAMPLE_COUNT = 1000


def cross_val_maps(
    segmenter: TextureSegmenter,
    X: Any,
    y: Any,
    *,
    hold_out: str = "auto",
    groups: ArrayLike | None = None,
    n_splits: int = 5,
    block_size: int | None = None,
    gap: int = 16,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> list[NDArray]:
    """Cross-validate a segmenter, including its prior, and return the out-of-fold label maps.

    Each fold fits a clone of `segmenter` without some of the labels, and predicts those. Pass the
    result to `segmentation_report`. The folds are stratified by class and deterministic.

    Parameters
    ----------
    segmenter : TextureSegmenter
        The estimator to evaluate. It is not modified.
    X : batch of images
        The training images.
    y : sequence of label maps
        Dense maps or strokes, as for ``segmenter.fit``.
    hold_out : {"auto", "images", "strokes", "blocks"}, default="auto"
        "images" estimates the accuracy on new images. The others estimate it on the unlabeled
        pixels of the same images: "strokes" holds out connected components of one class, and
        "blocks" holds out squares. "auto" selects "images" if several images have labels, "blocks"
        for one image that is at least half labeled, and otherwise "strokes".
    groups : array-like of shape (n_images,), optional
        Images of one group, such as a specimen, are held out together.
    n_splits : int, default=5
        The number of folds, limited to the number of images, groups, strokes or blocks.
    block_size : int, optional
        The side of a block in pixels. The default gives about four blocks per fold and image.
    gap : int, default=16
        Labels within this many rows and columns of a held-out stroke or block are excluded from
        training, because their features are strongly correlated with the held-out ones.
    n_jobs : int, optional
        The number of folds to process in parallel, each in a separate process.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    list of label maps
        In the format of ``segmenter.predict``. With "strokes", only the strokes are labeled.

    Examples
    --------
    >>> from sktexture import make_alpha_stable_segmenter
    >>> from sktexture.datasets import make_mosaic, make_textures
    >>> from sktexture.inspection import segmentation_report
    >>> textures, _ = make_textures(n_classes=2, n_per_class=1, size=96, random_state=0)
    >>> image, truth = make_mosaic(textures, random_state=0)
    >>> maps = cross_val_maps(make_alpha_stable_segmenter(), [image], [truth], n_splits=2, gap=4)
    >>> segmentation_report([truth], maps).attrs["accuracy"] > 0.7
    True
    """
    if not isinstance(segmenter, TextureSegmenter):
        raise TypeError(
            f"Got a {type(segmenter).__name__}, but cross_val_maps needs a TextureSegmenter. Nest a "
            "search inside the segmenter, and use sklearn's cross_val_predict for a classifier."
        )
    check_choice("hold_out", hold_out, ("auto", "images", "strokes", "blocks"))
    check_number("n_splits", n_splits, 2, _folds.NO_FOLD, integer=True)
    check_number("gap", gap, 0, 2**16, integer=True)
    if block_size is not None:
        check_number("block_size", block_size, 4, 2**20, integer=True)
    data = _Dataset.from_inputs(X, y, segmenter.unlabeled, groups)
    if hold_out == "auto":
        hold_out = "blocks" if block_size and groups is None else data.choose_hold_out()
    if groups is not None and hold_out != "images":
        raise ValueError(f"Got groups with hold_out={hold_out!r}, but groups hold out images.")
    if hold_out == "images":
        folds, fold_count = data.assign_image_folds(n_splits)
    else:
        folds, fold_count = data.assign_pixel_folds(hold_out, n_splits, block_size)

    # The maps are already validated, and the training maps mask their unlabeled pixels.
    template = clone(segmenter).set_params(unlabeled=None, verbose=False)
    test_indices = [
        [index for index, image_folds in enumerate(folds) if (image_folds == fold).any()]
        for fold in range(fold_count)
    ]
    tasks = (
        (_make_training_set(data, folds, fold, gap), [data.images[index] for index in indices])
        for fold, indices in enumerate(test_indices)
    )
    # Training holds the GIL for much of its time, so threads would gain little.
    run_fold = partial(_fit_and_predict, template, data.classes)
    results = map_parallel(run_fold, tasks, fold_count, n_jobs, verbose, prefer="processes")
    predictions = [np.full(image.shape[:2], NO_CLASS, np.uint8) for image in data.images]
    for fold, maps in enumerate(results):
        for index, indices in zip(test_indices[fold], maps, strict=True):
            np.copyto(predictions[index], indices, where=folds[index] == fold)
    return [data.label_format.encode_indices(data.classes, indices) for indices in predictions]


@dataclass(frozen=True)
class _Dataset:
    """Validated images and label maps. `counts` has shape (image_count, class_count)."""

    images: list[Any]
    maps: list[Any]
    groups: NDArray | None
    label_format: LabelFormat
    classes: NDArray
    counts: NDArray

    @classmethod
    def from_inputs(cls, X: Any, y: Any, unlabeled: Any, groups: Any) -> _Dataset:
        images = check_images(X)
        if groups is not None and (groups := np.asarray(groups)).shape != (len(images),):
            raise ValueError(
                f"Got groups of shape {groups.shape}, but {len(images)} image(s) need one each."
            )
        _, _, maps, label_format, _ = sample_maps(images, y, unlabeled, _VALIDATION_SAMPLE_COUNT, 0)
        counters = [count_labels([labels], unlabeled) for labels in maps]
        keys = sorted({key for counter in counters for key in counter})
        counts = np.array([[counter[key] for key in keys] for counter in counters])
        dtype = None if label_format.n_channels else label_format.dtype
        classes = np.array([label for (label,) in keys], dtype)
        return cls(images, maps, groups, label_format, classes, counts)

    def choose_hold_out(self) -> str:
        labeled_images = np.flatnonzero(self.counts.any(axis=1))
        if len(labeled_images) > 1 or self.groups is not None:
            return "images"
        height, width = self.images[labeled_images[0]].shape[:2]
        return "blocks" if self.counts.sum() >= _MIN_DENSE_FRACTION * height * width else "strokes"

    def assign_image_folds(self, n_splits: int) -> tuple[list[NDArray], int]:
        """Return the fold of each image, and the number of folds."""
        groups = np.arange(len(self.images)) if self.groups is None else self.groups
        group_indices = np.unique(groups, return_inverse=True)[1]
        counts = np.zeros((group_indices.max() + 1, len(self.classes)), np.int64)
        np.add.at(counts, group_indices, self.counts)
        folds = _folds.assign_folds(counts, n_splits, "image" if self.groups is None else "group")
        return list(folds[group_indices]), int(folds.max()) + 1

    def assign_pixel_folds(
        self, hold_out: str, n_splits: int, block_size: int | None
    ) -> tuple[list[NDArray], int]:
        """Return the fold of each pixel of each image, and the number of folds."""
        table = np.array([*range(len(self.classes)), NO_CLASS], np.uint8)
        maps = [self.label_format.map_classes(self.classes, table, m) for m in self.maps]
        label_units: Any = _folds.label_strokes
        if hold_out == "blocks":
            size = block_size or _folds.choose_block_size(maps, n_splits)
            label_units = partial(_folds.label_blocks, size=size)
        counts = [_folds.count_unit_classes(label_units(m), m, len(self.classes)) for m in maps]
        folds = _folds.assign_folds(np.vstack(counts), n_splits, hold_out.removesuffix("s"))
        return list(_folds.iter_fold_maps(map(label_units, maps), folds)), int(folds.max()) + 1


def _read_training_labels(
    labels: Any, label_format: LabelFormat, excluded: Any, region: Region
) -> NDArray:
    """Return a region of `labels` whose unlabeled and `excluded` pixels are zeroed and masked."""
    values = np.asanyarray(labels[region])
    mask = ~label_format.get_codes(values)[1] | np.broadcast_to(excluded, labels.shape[:2])[region]
    result = np.ma.array(np.array(values), mask=False)
    result[mask] = result.dtype.type()
    result[mask] = np.ma.masked
    return result


def _make_training_set(data: _Dataset, folds: list[NDArray], fold: int, gap: int) -> tuple:
    """Return the images, label maps and groups to fit on when `fold` is held out."""
    indices, maps = [], []
    for index, labels in enumerate(data.maps):
        if not (is_test := folds[index] == fold).all():
            excluded = ndimage.maximum_filter(is_test, 2 * gap + 1) if is_test.any() else np.False_
            read_region = partial(_read_training_labels, labels, data.label_format, excluded)
            indices.append(index)
            maps.append(View(read_region, tuple(labels.shape), labels.dtype))
    _check_training_classes(maps, data.classes, fold, gap)
    groups = None if data.groups is None else data.groups[indices]
    return [data.images[index] for index in indices], maps, groups


def _check_training_classes(maps: list[Any], classes: NDArray, fold: int, gap: int) -> None:
    present = {label for labels in maps for (label,) in count_labels([labels], None)}
    if missing := sorted(set(classes.tolist()) - present):
        hint = PythonHint(f", or pass hold_out='blocks' or a gap below {gap}")
        message = (
            t"Fold {fold} has no label of class(es) {missing} left to train on. Label more regions "
            t"of them{hint}."
        )
        if len(present) < 2:
            raise InputError(message)
        warnings.warn(
            InputWarning(message, " Their held-out pixels count as errors."), stacklevel=2
        )


def _fit_and_predict(
    template: TextureSegmenter, classes: NDArray, training_set: tuple, images: list[Any]
) -> list[NDArray]:
    """Return, for each of `images`, the index in `classes` of each pixel's predicted label."""
    segmenter = clone(template).fit(*training_set)
    # If the fold lacks a class, the segmenter's class indices differ from those of `classes`.
    index_table = np.full(NO_CLASS + 1, NO_CLASS, np.uint8)
    index_table[: len(segmenter.classes_)] = np.searchsorted(classes, segmenter.classes_)
    predictions = [np.empty(image.shape[:2], np.uint8) for image in images]
    for index, region, indices in segmenter.predict_tiles(images):
        predictions[index][region] = index_table[indices]
    return predictions
