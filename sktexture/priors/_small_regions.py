"""Detection of training maps with small regions, such as cracks, that a prior would erase."""

import numpy as np
from numpy.typing import NDArray

from .._utils import iter_groups
from ..images import Pixels, Region
from ..maps import PixelModel, TrainingSet
from ._regions import RegionFinder

_CROP_SIZE, _CROP_ALIGNMENT, _MAX_CROPS = 256, 64, 3
# Scores on training images are optimistic, which favours weak smoothing. It is therefore chosen
# only if it raises the mean IoU by this much.
_MIN_IOU_GAIN = 0.12


def _select_crops(pixels: Pixels, labels: NDArray) -> list[tuple[int, Region]]:
    """Return (image index, region) around the rarest classes, in images of several classes."""
    codes = np.unique(labels, return_inverse=True)[1]
    mixed = [members for _, members in iter_groups(pixels.image_index) if np.ptp(codes[members])]
    if not mixed:
        return []
    samples = np.concatenate(mixed)
    crops: list[tuple[int, Region]] = []
    for _, members in sorted(iter_groups(codes[samples]), key=lambda group: len(group[1])):
        coordinates = pixels.coordinates[samples[members[len(members) // 2]]]
        index, center = int(coordinates[0]), coordinates[1:]
        corner = center - center % _CROP_ALIGNMENT - (_CROP_SIZE - _CROP_ALIGNMENT) // 2
        corner = np.minimum(corner, np.subtract(pixels.images[index].shape, _CROP_SIZE))
        top, left = corner.clip(0).tolist()
        crops.append((index, (slice(top, top + _CROP_SIZE), slice(left, left + _CROP_SIZE))))
    return list(dict.fromkeys(crops))[:_MAX_CROPS]


def has_small_regions(finder: RegionFinder, model: PixelModel, training: TrainingSet) -> bool:
    """Return whether `finder` reproduces the training maps much better with weak smoothing."""
    label_format, grids, flat_indices, true_labels = training.label_format, [], [], []
    for index, region in _select_crops(training.pixels, training.labels):
        crop = training.pixels.images[index].read_tile(region)
        ((_, labeled, codes),) = label_format.iter_labeled_codes(training.maps[index][region])
        has_data = ~crop.get_missing_mask().ravel()[labeled]
        grids.append(model.score_tile(crop, finder.tuning.stride))
        flat_indices.append(labeled[has_data])
        true_labels.append(label_format.get_classes(codes[has_data]))
    if not any(map(len, true_labels)):
        return False
    y_true = np.concatenate(true_labels)

    def compute_mean_iou(finder: RegionFinder) -> float:
        state, pairs = finder.adapt(grids), zip(grids, flat_indices, strict=True)
        indices = np.concatenate(
            [finder.predict_labels(grid, state).flat[index] for grid, index in pairs]
        )
        y_pred = model.estimator.classes_[indices]
        masks = [(y_true == label, y_pred == label) for label in np.unique(y_true)]
        return float(np.mean([(a & b).sum() / (a | b).sum() for a, b in masks]))

    threshold = compute_mean_iou(finder) + _MIN_IOU_GAIN
    return threshold < 1 and compute_mean_iou(finder.weaken_smoothing()) > threshold
