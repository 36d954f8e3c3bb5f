"""Sampling of pixels from images, with or without label maps."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from sklearn.utils import check_random_state

from .._utils import check_number, iter_groups
from ..images import ImageRef, Pixels, Tiling, check_images, get_geometry
from ._label_maps import LabelFormat
from ._label_statistics import LabelStatistics
from ._validation import read_maps

# A store is searched for missing pixels tile by tile, so that only its sampled regions are read.
_LOOKUP_TILING = Tiling(256, 0)
# The number of pixels that `grow` adds per class. More would outweigh the labelled pixels.
_GROWN_PER_CLASS = 800
# The statistics of a store are estimated around at most this many of its labelled pixels.
_N_STATISTICS_POINTS = 16


class TrainingSet(NamedTuple):
    """Labelled pixels, and the label maps from which they were sampled."""

    pixels: Pixels
    labels: NDArray
    maps: list[Any]
    label_format: LabelFormat
    # Whether the images include synthetic collages, whose region shapes are arbitrary.
    is_collage: bool = False

    def drop_incomplete_pixels(self) -> TrainingSet:
        """Drop the pixels that lack a channel which others have, so that gaps cannot predict a class."""
        required = np.any([~np.isnan(image.percentiles[0]) for image in self.pixels.images], axis=0)
        images = [
            image.require_channels(required if required.any() else None)
            for image in self.pixels.images
        ]
        pixels = Pixels(images, self.pixels.coordinates)
        is_valid = find_valid_pixels(pixels) if len(required) > 1 else slice(None)
        labels = self.labels[is_valid]
        if len(labels) < len(self.labels) and len(dropped := np.setdiff1d(self.labels, labels)):
            raise ValueError(
                f"Every pixel of class {dropped.tolist()} lacks a channel that other pixels have. "
                "Fill the gaps, or drop that channel from all images."
            )
        return self._replace(pixels=pixels[is_valid], labels=labels)


def find_valid_pixels(pixels: Pixels) -> NDArray:
    """Return the mask of the `pixels` that are not missing in their images."""
    is_valid = np.ones(len(pixels), bool)
    for index, indices in iter_groups(pixels.image_index):
        image, points = pixels.images[index], pixels.coordinates[indices, 1:]
        if isinstance(image.data, np.ndarray):
            # Gather the points into an image with a single row.
            key = tuple(np.expand_dims(points.T, tuple(range(1, image.ndim))))
            is_valid[indices] = ~replace(image, data=image.data[key]).get_missing_mask().ravel()
            continue
        for _, in_tile in _LOOKUP_TILING.group_points(image.shape, points):
            starts, stops = points[in_tile].min(axis=0), points[in_tile].max(axis=0) + 1
            is_missing = image.crop(
                tuple(map(slice, starts, stops, strict=True))
            ).get_missing_mask()
            is_valid[indices[in_tile]] = ~is_missing[tuple((points[in_tile] - starts).T)]
    return is_valid


def _allocate_quotas(counts: NDArray, max_samples: int | None) -> NDArray:
    """Divide a quarter of `max_samples` equally among the classes, and the rest in proportion."""
    if max_samples is None or counts.sum() <= max_samples:
        return counts
    minimums = np.minimum(counts, max(max_samples // (4 * len(counts)), 1))
    remaining = counts - minimums
    return minimums + remaining * max(max_samples - minimums.sum(), 0) // max(remaining.sum(), 1)


def _grow_samples(
    pixels: Pixels, codes: NDArray, radii: NDArray, seed: int
) -> tuple[Pixels, NDArray]:
    """Add random pixels within `radii` of the samples, unless the nearest sample has another class.

    The offsets lie in the last two axes, which are those in which strokes are drawn.
    """
    _, class_index, counts = np.unique(codes, return_inverse=True, return_counts=True)
    rng = np.random.default_rng(seed)
    n_copies = (_GROWN_PER_CLASS / counts[class_index] + rng.random(len(codes))).astype(int)
    sources = np.repeat(np.arange(len(codes)), (radii >= 1) * n_copies)
    area_fractions, turns = rng.random((2, len(sources)))
    offsets = radii[sources] * np.sqrt(area_fractions) * np.exp(2j * np.pi * turns)
    added = pixels.coordinates[sources]
    added[:, -2:] += np.round([offsets.real, offsets.imag]).T.astype(np.int32)
    # Scaling the image index keeps the nearest neighbour within the same image.
    scales = np.r_[2.0**32, pixels.images[0].geometry.relative_spacing]
    nearest = KDTree(pixels.coordinates * scales).query(added * scales)[1]
    shapes = np.array([image.shape for image in pixels.images])[added[:, 0]]
    is_kept = ((added[:, 1:] >= 0) & (added[:, 1:] < shapes)).all(axis=1)
    is_kept &= codes[nearest] == codes[sources]
    is_kept[is_kept] = find_valid_pixels(Pixels(pixels.images, added[is_kept]))
    coordinates = np.concatenate([pixels.coordinates, added[is_kept]])
    return Pixels(pixels.images, coordinates), np.concatenate([codes, codes[sources[is_kept]]])


def sample_maps(
    images: Any,
    maps: Any,
    unlabeled: Any,
    max_samples: int | None,
    random_state: Any,
    grow: float = 0,
    fitted_classes: Any = (),
) -> TrainingSet:
    """Return the result of `labeled_pixels` with the maps and their format.

    The maps are read twice, in strips. Values in `fitted_classes` are exempt from the check for an
    undeclared background value.
    """
    images = check_images(images)
    maps = read_maps(maps, images)
    if max_samples is not None:
        check_number("max_samples", max_samples, 2, 2**31, integer=True)
    check_number("grow", grow, 0, 1024)
    label_format = LabelFormat.from_maps(maps, unlabeled)
    statistics = LabelStatistics(label_format, maps)
    statistics.check(images, fitted_classes)
    classes = np.array(sorted(statistics.counts))
    counts = np.array([statistics.counts[code] for code in classes.tolist()], np.int64)

    # Samples are drawn as ranks within each class, so they do not depend on the label encoding.
    seed = check_random_state(random_state).randint(2**31)
    ranks_by_class = {
        k: np.sort(np.random.default_rng(seed).choice(counts[k], quota, replace=False))
        for k, quota in enumerate(_allocate_quotas(counts, max_samples))
        if quota < counts[k]
    }
    n_visited, references, coordinates, sampled_codes = np.zeros_like(counts), [], [], []
    for index, (image, labels) in enumerate(zip(images, maps, strict=True)):
        flat_indices = []
        for strip_start, offsets, codes in label_format.iter_labeled_codes(labels):
            is_sampled = np.ones(len(codes), bool)
            for k, ranks in ranks_by_class.items():
                indices = np.flatnonzero(codes == classes[k])
                start, stop = np.searchsorted(ranks, [n_visited[k], n_visited[k] + len(indices)])
                is_sampled[indices] = False
                is_sampled[indices[ranks[start:stop] - n_visited[k]]] = True
                n_visited[k] += len(indices)
            flat_indices.append(strip_start + offsets[is_sampled])
            sampled_codes.append(codes[is_sampled])
        shape = get_geometry(image).shape
        points = np.column_stack(np.unravel_index(np.concatenate(flat_indices), shape))
        step = len(points) // _N_STATISTICS_POINTS + 1
        references.append(ImageRef.from_image(image, points[::step].tolist()))
        coordinates.append(np.insert(points.astype(np.int32), 0, index, axis=1))
    pixels = Pixels(references, np.concatenate(coordinates))
    is_valid = find_valid_pixels(pixels)
    pixels, codes = pixels[is_valid], np.concatenate(sampled_codes)[is_valid]
    if len(codes) == 0:
        raise ValueError(
            "Every labelled pixel is NaN or masked in its image, but training needs some data."
        )
    radii = grow - np.sqrt(counts / np.pi)
    if radii.max() >= 1 and 2 * counts.sum() < statistics.n_pixels:
        pixels, codes = _grow_samples(pixels, codes, radii[np.searchsorted(classes, codes)], seed)
    return TrainingSet(pixels, label_format.get_classes(codes), maps, label_format)


def labeled_pixels(
    images: Any,
    maps: Any,
    *,
    unlabeled: Any = -1,
    max_samples: int | None = None,
    grow: float = 0,
    random_state: Any = 0,
) -> tuple[Pixels, NDArray]:
    """Turn images and label maps into an ``(X, y)`` for any Pipeline, search or splitter.

    Parameters
    ----------
    images : batch of images
        Arrays or stores of shape (H, W) or (H, W, C).
    maps : sequence of label maps
        One for each image: (H, W) labels, or (H, W, 3 or 4) painted colours. Masked, NaN, empty
        and transparent entries are unlabelled. A georeferenced map is aligned by its coordinates.
    unlabeled : label, colour or None, default=-1
        An additional value that marks unlabelled pixels. With None, every value is a class. With
        -1, maps that look like strokes on a background of 0 or 255 are refused as ambiguous.
    max_samples : int, optional
        Draw at most this many pixels, roughly in proportion to the classes.
    grow : float, default=0
        Extend small scribbles to their neighbourhood. A class whose labelled area equals that of a
        disc of radius ``r`` gets up to about 800 more pixels, within ``grow - r`` of its labels and
        nearer to them than to other labels. It has no effect if half of the pixels are labelled.
    random_state : int, RandomState or None, default=0
        Seeds the sampling.

    Returns
    -------
    X : Pixels
        The labelled pixels that have data. The images are held by reference.
    y : ndarray of shape (n_pixels,)
        Their labels; painted colours as ``"#rrggbb"``.

    Examples
    --------
    >>> scribbles = np.full((64, 64), -1)
    >>> scribbles[10, :20], scribbles[50, :30] = 0, 1
    >>> X, y = labeled_pixels([np.zeros((64, 64))], [scribbles])
    >>> X, np.bincount(y)
    (<Pixels: 50 in 1 image(s)>, array([20, 30]))
    """
    return sample_maps(images, maps, unlabeled, max_samples, random_state, grow)[:2]


def sample_pixels(images: Any, *, max_samples: int | None = None, random_state: Any = 0) -> Pixels:
    """Sample pixels uniformly from images, as the ``X`` of a model that needs no labels.

    Parameters
    ----------
    images : batch of images
        Arrays or stores of shape (H, W) or (H, W, C).
    max_samples : int, optional
        Draw this many, and then drop those without data. By default all are taken.
    random_state : int, RandomState or None, default=0
        Seeds the sampling.

    Returns
    -------
    Pixels

    Examples
    --------
    >>> sample_pixels([np.zeros((64, 64))], max_samples=100)
    <Pixels: 100 in 1 image(s)>
    """
    images = check_images(images)
    full_masks = [np.broadcast_to(True, get_geometry(image).shape) for image in images]
    return sample_maps(images, full_masks, None, max_samples, random_state).pixels
