"""Statistics of label maps, and checks that every value in them is a class."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..exceptions import Argument, InputError, InputWarning
from ._image_evidence import (
    MIN_INSTANCES,
    has_instance_ids,
    is_overlay,
    measure_boundary_contrasts,
    measure_texture_contrast,
)
from ._label_maps import MAX_CLASSES, LabelFormat, check_unicode_forms, unpack_colors

# The values with which annotation tools initialize a map.
_FILL_VALUES = (0, 255, 65535, -9999, -32768)
_FILL_COLORS = (0x000000, 0xFFFFFF)
# A fill value may be the background of strokes if it covers the first fraction of the pixels, or
# borders the second fraction of the other classes' perimeter.
_DOMINANT_FRACTION, _MIN_CONTACT_FRACTION = 0.8, 0.7
# The weight of the image border in that perimeter. Both regions and long strokes end there.
_BORDER_WEIGHT = 0.5
# An outline with this `measure_boundary_contrasts` value follows an edge of the image.
_MIN_EDGE_CONTRAST = 0.5
# A fill value on under half of the pixels is a class if it has this `measure_texture_contrast`.
_MIN_TEXTURE_CONTRAST = 0.25
# A value is a fringe if this fraction of its pixels lies between two other values.
_FRINGE_FRACTION = 0.5
# This many fringe values indicate interpolation or lossy compression.
_MIN_FRINGE_COUNT = 5
# Values at least this far apart are gray levels, which can blend. Closer ones are class numbers.
_MIN_GRAY_DIFFERENCE = 32
# The largest error of JPEG compression at maximum quality, in gray levels.
_MAX_JPEG_ERROR = 4

_INTERPOLATION_ADVICE = (
    "Paint with a hard brush, resize with nearest-neighbor interpolation, and save as PNG or TIFF."
)
_INSTANCE_ADVICE = "Give all objects of a class the same value, as in `labels > 0`."


def _count_codes(counter: Counter, codes: NDArray) -> None:
    values, counts = np.unique(codes, return_counts=True)
    counter.update(dict(zip(values.tolist(), counts.tolist(), strict=True)))


class LabelStatistics:
    """Pixel and adjacency counts of each code in a set of label maps.

    Attributes
    ----------
    counts : Counter
        The number of labeled pixels of each code. Counting stops beyond `MAX_CLASSES` codes.
    n_pixels : int
        The number of all pixels, labeled or not.
    """

    def __init__(self, label_format: LabelFormat, maps: list[Any]):
        self.label_format, self.maps = label_format, maps
        self.n_pixels = sum(labels.shape[0] * labels.shape[1] for labels in maps)
        self.counts: Counter = Counter()
        # Pixel edges of each code: on any boundary, against another code, and on the image border.
        self._perimeter: Counter = Counter()
        self._contact_length: Counter = Counter()
        self._border_length: Counter = Counter()
        # Pixels between two other values, and those of them that interpolate the two.
        self._fringe_counts: Counter = Counter()
        self._blend_counts: Counter = Counter()
        self._has_minus_one = False
        self._fill_codes = _FILL_COLORS if label_format.n_channels else _FILL_VALUES
        for labels in maps:
            for top, codes, is_labeled in label_format.iter_codes(labels):
                if len(self.counts) > MAX_CLASSES:
                    return
                _count_codes(self.counts, codes[is_labeled])
                if codes.dtype.kind in "iuf":
                    self._count_adjacencies(codes, is_labeled)
                    rows = [0] * (top == 0) + [-1] * (top + len(codes) == labels.shape[0])
                    for border in (np.s_[:, [0, -1]], np.s_[rows, :]):
                        _count_codes(self._border_length, codes[border][is_labeled[border]])

    def _get_channels(self, codes: NDArray) -> NDArray:
        return (
            unpack_colors(codes) if self.label_format.n_channels else codes[:, None].astype(float)
        )

    def _count_adjacencies(self, codes: NDArray, is_labeled: NDArray) -> None:
        self._has_minus_one |= bool((codes[~is_labeled] == -1).any())
        is_fringe, is_blend = np.zeros((2, *codes.shape), bool)
        for orient in (np.asarray, np.transpose):
            values, mask = orient(codes), orient(is_labeled)
            differs = (values[1:] != values[:-1]) & (mask[1:] | mask[:-1]) | (mask[1:] != mask[:-1])
            rows, columns = np.nonzero(differs)
            is_contact = mask[rows, columns] & mask[rows + 1, columns]
            for side in (rows, rows + 1):
                _count_codes(self._perimeter, values[side, columns][mask[side, columns]])
                _count_codes(self._contact_length, values[side, columns][is_contact])
            # Keep the pixels that differ from both of their neighbors along this axis.
            is_thin = differs[np.minimum(rows + 1, len(differs) - 1), columns]
            is_thin &= rows < len(values) - 2
            rows, columns = rows[is_thin] + 1, columns[is_thin]
            before, center, after = (
                self._get_channels(values[rows + i, columns]) for i in (-1, 0, 1)
            )
            step = abs(after - before).max(axis=1)
            is_monotonic = ((center - before) * (after - center) >= 0).all(axis=1)
            has_neighbor = mask[rows - 1, columns] | mask[rows + 1, columns]
            orient(is_fringe)[rows, columns] |= step > 0
            orient(is_blend)[rows, columns] |= (
                is_monotonic & has_neighbor & (step >= _MIN_GRAY_DIFFERENCE)
            )
        _count_codes(self._fringe_counts, codes[is_fringe & is_labeled])
        _count_codes(self._blend_counts, codes[is_blend & is_labeled])

    def check(self, images: list[Any], trained_classes: Any = ()) -> None:
        """Raise unless every value is a class. `trained_classes` are accepted as classes."""
        if not self.counts:
            raise InputError(
                t"No pixel of any label map is labeled "
                t"({Argument('unlabeled', self.label_format.unlabeled)}), but training needs some."
            )
        check_unicode_forms([*self.counts, *trained_classes])
        codes = np.array(list(self.counts))
        is_numeric = codes.dtype.kind in "iuf"
        if is_numeric:
            self._check_artifacts(codes, images)
        if len(codes) > MAX_CLASSES:
            raise ValueError(
                f"The label maps contain {len(codes)} or more different values, but at most "
                f"{MAX_CLASSES} classes are supported. If the values are instance IDs: "
                f"{_INSTANCE_ADVICE} If they come from JPEG or soft edges: {_INTERPOLATION_ADVICE}"
            )
        # A map of two values is a binary mask, and unlabeled=None declares every value a class.
        if is_numeric and len(codes) > 2 and self.label_format.unlabeled is not None:
            new_codes = codes[~np.isin(self.label_format.get_classes(codes), list(trained_classes))]
            if len(new_codes) and len(codes) >= MIN_INSTANCES:
                self._check_instance_ids(self.maps, images)
            if self.label_format.unlabeled == -1 and not self._has_minus_one:
                for code in sorted(set(self._fill_codes).intersection(new_codes.tolist())):
                    self._check_background(images, code)

    def _check_artifacts(self, codes: NDArray, images: list[Any]) -> None:
        fringes = [
            c for c, n in self.counts.items() if self._fringe_counts[c] > _FRINGE_FRACTION * n
        ]
        has_fringes = len(fringes) >= _MIN_FRINGE_COUNT
        if has_fringes and any(map(is_overlay, self.maps, images, strict=False)):
            raise ValueError(
                f"The label maps contain {len(codes)} or more different values and correlate with "
                "the image pixels, as if the labels were painted over the image. Paint them on a "
                "separate layer, and save only that layer, with a transparent background."
            )
        if codes.dtype.kind == "f" and (codes % 1 != 0).any():
            raise ValueError(
                f"The label maps contain values such as {codes[codes % 1 != 0][0]:.3g}, but they need "
                f"integer classes: no probabilities, soft edges or scaling to 0..1. {_INTERPOLATION_ADVICE}"
            )
        has_regions = sum(self.counts[c] for c in fringes) < _DOMINANT_FRACTION * self.n_pixels
        has_blend = any(
            self._blend_counts[c] > _FRINGE_FRACTION * n for c, n in self.counts.items()
        )
        if has_regions and (has_fringes or has_blend or self._has_jpeg_noise(codes)):
            # Instances of a few pixels also count as fringes.
            if len(fringes) < _FRINGE_FRACTION * len(codes):
                self._check_instance_ids(self.maps[:1], images)
            raise ValueError(
                f"The label maps contain {len(codes)} different values, some of which occur only as "
                "isolated pixels or along boundaries, as after a soft brush, anti-aliasing, smooth "
                f"resizing or JPEG compression. {_INTERPOLATION_ADVICE}"
            )

    def _has_jpeg_noise(self, codes: NDArray) -> bool:
        """Return whether two distant gray levels both have isolated pixels of a similar value."""
        if len(codes) > MAX_CLASSES:
            return False
        values = self._get_channels(codes)
        # The perimeter per pixel is 4 for isolated pixels, and 2 for a line.
        is_isolated = np.array([self._perimeter[c] > 2.5 * n for c, n in self.counts.items()])
        distances = abs(values[is_isolated, None] - values[~is_isolated]).max(axis=2)
        noisy_values = values[~is_isolated][(distances <= _MAX_JPEG_ERROR).any(axis=0)]
        return len(noisy_values) > 1 and np.ptp(noisy_values, axis=0).max() >= _MIN_GRAY_DIFFERENCE

    def _check_instance_ids(self, maps: list[Any], images: list[Any]) -> None:
        background = max(self._fill_codes, key=self.counts.__getitem__)
        if has_instance_ids(self.label_format, maps, images, background):
            raise InputError(
                t"The {len(self.counts)} values of the label maps appear to be instance IDs: each "
                t"is one connected object, and the objects are similar in the images. "
                t"{_INSTANCE_ADVICE} If every value is a class, pass {Argument('unlabeled', None)}."
            )

    def _check_background(self, images: list[Any], code: int) -> None:
        """Raise if `code` surrounds the other labels along outlines that are not image edges."""
        fraction = self.counts[code] / self.n_pixels
        border_length = self._border_length.total() - self._border_length[code]
        perimeter = self._perimeter.total() - self._perimeter[code] + _BORDER_WEIGHT * border_length
        min_contact = 0 if fraction > _DOMINANT_FRACTION else _MIN_CONTACT_FRACTION * perimeter
        if self._contact_length[code] <= min_contact:
            return
        arguments = self.label_format, self.maps, images, code
        if fraction < 0.5 and measure_texture_contrast(*arguments) >= _MIN_TEXTURE_CONTRAST:
            return
        classes = set(self.counts) - {code}
        # Beside class numbers from 0, data sets use 255 for pixels that the annotator skipped.
        has_void = code == 0 and 255 in classes and max(classes - {255}) < len(classes)
        contrasts = measure_boundary_contrasts(*arguments)
        if any(
            contrasts.get(c, 0) < _MIN_EDGE_CONTRAST for c in classes if c != 255 or not has_void
        ):
            # Differences between images can hide instance IDs from the test of all maps.
            self._check_instance_ids(self.maps[:1], images)
            is_color = self.label_format.n_channels
            value = tuple(unpack_colors(np.array([code]))[0].tolist()) if is_color else int(code)
            raise InputError(
                t"{fraction:.0%} of the label maps is {value}, which surrounds the other labels and "
                t"may be a class or the background of strokes. Pass {Argument('unlabeled', value)} if "
                t"it is background, or {Argument('unlabeled', None)} if it is a class."
            )
        if has_void:
            message = t"255 is used as a class. Pass {Argument('unlabeled', 255)} if it is not one."
            warnings.warn(InputWarning(message), stacklevel=2)
