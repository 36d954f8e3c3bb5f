"""Pixels as scikit-learn samples, so that segmentation has one row of X for each entry of y."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from ._image import ImageRef


def normalize_row_key(key: Any) -> Any:
    """Return the row index of `key`, since scikit-learn selects rows with ``X[indices, ...]``."""
    return key[0] if isinstance(key, tuple) else key


@dataclass
class Recorder:
    """Accompanies `Pixels` through an estimator, and collects the output of its pixel feature steps.

    Attributes
    ----------
    tables : dict
        The feature table of each step. A step that already has an entry returns it.
    """

    tables: dict[Any, NDArray] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Pixels:
    """A selection of pixels from a batch of images: the ``X`` that `labeled_pixels` returns.

    It holds the images by reference, and is indexed like a 1-D array.

    Attributes
    ----------
    images : list of ImageRef
        References to the images.
    coordinates : ndarray of shape (n_pixels, 3)
        The image index, row and column of each pixel.
    recorder : Recorder, optional
        For internal use: collects the features that the map engine passes to a prior.
    """

    images: list[ImageRef]
    coordinates: NDArray
    recorder: Recorder | None = None

    @property
    def shape(self) -> tuple[int]:
        """The number of pixels."""
        return (len(self),)

    @property
    def image_index(self) -> NDArray:
        """The image index of each pixel, to pass as ``groups`` to a splitter."""
        return self.coordinates[:, 0]

    def __len__(self) -> int:
        return len(self.coordinates)

    def __getitem__(self, key: Any) -> Pixels:
        return Pixels(
            self.images,
            self.coordinates[normalize_row_key(key)].reshape(-1, self.coordinates.shape[1]),
        )

    def __array__(self, *args: Any, **kwargs: Any) -> NDArray:
        raise TypeError(
            "Got Pixels where a numeric array is needed. Start the pipeline with "
            "SlidingWindowFeatures, or with a bank followed by it."
        )

    def __repr__(self) -> str:
        return f"<Pixels: {len(self)} in {len(self.images)} image(s)>"
