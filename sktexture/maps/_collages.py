"""Collage augmentation: synthetic class borders for training images that each have one class."""

from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from .._utils import iter_groups
from ..filters import upsample_linear
from ..images import ImageRef, Pixels
from ._label_maps import LabelFormat
from ._sampling import TrainingSet, find_valid_pixels

# The random fields that partition a collage have this sigma, on a grid with this stride. Regions
# are then about 30 pixels wide. Smaller regions give more border and less interior.
_FIELD_SIGMA, _FIELD_STRIDE = 3.0, 4
_MAX_CLASSES_PER_COLLAGE, _MIN_COLLAGES_PER_CLASS = 5, 3
# The collages' total area is this fraction of the training images', up to `_MAX_PIXELS`.
_AREA_FRACTION, _MAX_PIXELS, _MAX_SIDE = 0.8, 2**22, 320
# More samples would lengthen training and overfit the single image of a class.
_MAX_SAMPLES_PER_CLASS, _MAX_SAMPLES = 4000, 24_000


def get_image_classes(training: TrainingSet) -> dict[int, Any] | None:
    """Return each image's class by image index, or None unless each is fully labelled with one."""
    image_classes = {}
    for index, indices in iter_groups(training.pixels.image_index):
        labels = training.labels[indices]
        strips = training.label_format.iter_codes(training.maps[index])
        if (labels != labels[0]).any() or not all(
            is_labelled.all() and (codes == codes.flat[0]).all() for _, codes, is_labelled in strips
        ):
            return None
        image_classes[index] = labels[0]
    return image_classes


def _crop_random_square(image: ImageRef, side: int, rng: np.random.Generator) -> NDArray:
    """Return a square with `side` pixels. A smaller image is padded by reflection."""
    starts = [rng.integers(max(length - side, 0) + 1) for length in image.shape]
    crop = image.crop(tuple(slice(start, start + side) for start in starts))
    indices = (np.pad(np.arange(n), (0, side - n), "symmetric") for n in crop.shape)
    return crop.data if crop.shape == (side, side) else crop.data[np.ix_(*indices)]


def _make_partition(n_regions: int, side: int, rng: np.random.Generator) -> NDArray:
    """Return a square map of region indices: the argmax of `n_regions` smooth random fields."""
    fields = rng.standard_normal((n_regions, *[side // _FIELD_STRIDE + 1] * 2), np.float32)
    sigma = min(_FIELD_SIGMA, side / 8 / _FIELD_STRIDE)
    fields = ndimage.gaussian_filter(fields, (0, sigma, sigma), mode="wrap")
    fields -= fields.mean(axis=(1, 2), keepdims=True)
    return np.argmax([upsample_linear(f, _FIELD_STRIDE, (side, side)) for f in fields], axis=0)


def _make_collage(
    sources: list[ImageRef], side: int, rng: np.random.Generator
) -> tuple[ImageRef, NDArray]:
    """Return a collage of 2-D `sources`, and the index of the source of each pixel."""
    partition = _make_partition(len(sources), side, rng)
    crops = [_crop_random_square(source, side, rng) for source in sources]
    stack = np.ma.stack(crops) if any(map(np.ma.is_masked, crops)) else np.stack(crops)
    collage = ImageRef.from_image(stack[(partition, *np.indices(partition.shape, sparse=True))])
    return collage.require_channels(sources[0].required_channels), partition


def make_collages(training: TrainingSet) -> TrainingSet:
    """Add pixels from collages if each image has one class. Otherwise return `training`."""
    if (image_classes := get_image_classes(training)) is None:
        return training
    images, rng = training.pixels.images, np.random.default_rng(0)
    sources = np.array(list(image_classes))
    labels = np.array(list(image_classes.values()), training.labels.dtype)
    classes, codes = np.unique(labels, return_inverse=True)
    side = min(int(np.median([min(images[i].shape) for i in sources])), _MAX_SIDE)
    n_regions = min(len(classes), _MAX_CLASSES_PER_COLLAGE)
    area = min(_AREA_FRACTION * sum(images[i].geometry.n_pixels for i in sources), _MAX_PIXELS)
    n_collages = max(round(area / side**2), -(-_MIN_COLLAGES_PER_CLASS * len(classes) // n_regions))
    # Cycle through the classes in random order, and through the images of each class.
    class_order = np.concatenate([rng.permutation(len(classes)) for _ in range(n_collages)])
    source_cycles = [cycle(sources[codes == k]) for k in range(len(classes))]
    n_samples = min(len(training.labels), _MAX_SAMPLES_PER_CLASS * len(classes), _MAX_SAMPLES)
    collages, maps, coordinates = [], [], []
    for index, chosen in enumerate(class_order[: n_collages * n_regions].reshape(-1, n_regions)):
        collage, partition = _make_collage(
            [images[next(source_cycles[k])] for k in chosen], side, rng
        )
        collages.append(collage)
        maps.append(classes[chosen][partition])
        flat_indices = rng.choice(side**2, min(n_samples // n_collages + 1, side**2), replace=False)
        points = np.column_stack(np.divmod(np.sort(flat_indices), side))
        coordinates.append(np.insert(points.astype(np.int32), 0, index, axis=1))
    pixels = Pixels(collages, np.concatenate(coordinates))
    pixels = pixels[find_valid_pixels(pixels)]
    collage_labels = np.array(maps)[tuple(pixels.coordinates.T)]
    if len(np.unique(collage_labels)) < len(classes):  # The images are tiny or mostly missing.
        return training
    # As many pixels come from the original images, since collages lack their coarse texture.
    kept = rng.permutation(len(training.labels))[:n_samples]
    originals = training.pixels.coordinates[kept] + np.array([len(collages), 0, 0], np.int32)
    maps += [
        np.broadcast_to(image_classes.get(i, labels[0]), image.shape)
        for i, image in enumerate(images)
    ]
    return TrainingSet(
        Pixels([*collages, *images], np.concatenate([pixels.coordinates, originals])),
        np.r_[collage_labels, training.labels[kept]],
        maps,
        LabelFormat(classes.dtype.str, 0, None),
        is_collage=True,
    )
