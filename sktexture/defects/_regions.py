"""Connected components of a thresholded anomaly map."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

# Smoothing widens a strong defect, so pixels below this fraction of the local maximum are excluded.
_MIN_PEAK_FRACTION, _PEAK_WINDOW = 0.6, 25


class Defect(NamedTuple):
    """A connected region above the threshold, without pixels under 60% of the local maximum.

    Attributes
    ----------
    row, column : int
        The position of the maximum anomaly score.
    top, left, bottom, right : int
        The bounding box, ``image[top:bottom, left:right]``.
    area : int
        The number of pixels.
    score : float
        The maximum anomaly score.
    """

    row: int
    column: int
    top: int
    left: int
    bottom: int
    right: int
    area: int
    score: float


def find_anomalous_regions(anomaly_map: NDArray, threshold: float) -> list[Defect]:
    """Return the 8-connected regions above a positive `threshold`, by descending score."""
    labels, _ = ndimage.label(anomaly_map > threshold, np.ones((3, 3)))
    defects = []
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        scores = np.where(labels[box] == label, anomaly_map[box], 0)
        cutoff = _MIN_PEAK_FRACTION * ndimage.maximum_filter(scores, _PEAK_WINDOW)
        pixels = np.argwhere((scores > 0) & (scores >= cutoff)) + [span.start for span in box]
        peak = pixels[anomaly_map[*pixels.T].argmax()]
        coordinates = np.r_[peak, pixels.min(axis=0), pixels.max(axis=0) + 1].tolist()
        defects.append(Defect._make([*coordinates, len(pixels), float(anomaly_map[*peak])]))
    return sorted(defects, key=lambda defect: -defect.score)
