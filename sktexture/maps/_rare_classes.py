"""Copy-paste augmentation, which keeps a classifier from memorising a rare class's surroundings."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..images import Pixels
from ._sampling import TrainingSet

# A class is rare if it has at most this many pixels, and this fraction of the training pixels.
_MAX_PIXELS, _MAX_FRACTION = 400, 0.01
# One instance is pasted this many times into a crop that extends this far around it.
_N_COPIES, _CROP_RADIUS = 15, 160
# The fraction of the crop's other pixels that is sampled, which shows what surrounds the copies.
_BACKGROUND_RATE = 0.1


def paste_rare_classes(training: TrainingSet) -> TrainingSet:
    """Add a crop with copies of an instance of each rare class, if its outline is labelled.

    A small stroke is not an instance, because its surroundings are unlabelled.
    """
    images, maps, rng = list(training.pixels.images), list(training.maps), np.random.default_rng(0)
    coordinates, labels = [training.pixels.coordinates], [training.labels]
    classes, first_rows, counts = np.unique(labels[0], return_index=True, return_counts=True)
    for k in np.flatnonzero(counts <= min(_MAX_PIXELS, _MAX_FRACTION * counts.sum())):
        index, *center = coordinates[0][first_rows[k]]
        region = tuple(slice(max(c - _CROP_RADIUS, 0), c + _CROP_RADIUS) for c in center)
        data = images[index].crop(region).data.copy()
        label_map = np.asanyarray(maps[index][region]).copy()
        codes, is_labelled = training.label_format.get_codes(label_map)
        seed = tuple(c - span.start for c, span in zip(center, region, strict=True))
        components, _ = ndimage.label(is_labelled & (codes == codes[seed]), np.ones((3, 3)))
        is_instance = components == components[seed]
        source = np.argwhere(is_instance)
        if len(source) > _MAX_PIXELS or not is_labelled[ndimage.binary_dilation(is_instance)].all():
            continue
        values, names = data[*source.T], label_map[*source.T]
        for _ in range(_N_COPIES):
            shifted = source - source.min(axis=0)
            shifted += rng.integers(is_instance.shape - shifted.max(axis=0))
            data[*shifted.T], label_map[*shifted.T] = values, names
        copy = replace(images[index], data=data)
        pasted_codes, is_labelled = training.label_format.get_codes(label_map)
        is_sampled = (pasted_codes == codes[seed]) | (rng.random(codes.shape) < _BACKGROUND_RATE)
        points = np.argwhere(is_sampled & is_labelled & ~copy.get_missing_mask())
        point_labels = training.label_format.get_classes(pasted_codes[*points.T])
        is_training_class = np.isin(point_labels, classes)
        coordinates.append(
            np.insert(points[is_training_class], 0, len(images), axis=1).astype(np.int32)
        )
        labels.append(point_labels[is_training_class].astype(classes.dtype))
        images.append(copy)
        maps.append(label_map)
    pixels = Pixels(images, np.concatenate(coordinates))
    return training._replace(pixels=pixels, labels=np.concatenate(labels), maps=maps)
