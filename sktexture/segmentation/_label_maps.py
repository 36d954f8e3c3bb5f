"""The prediction methods that both segmenters share."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from ..images import ImageRef, check_images, check_input
from ..maps import LabelFormat, MapEngine, MapTile, assemble_tiles, check_maps


class LabelMapsMixin:
    """Adds `predict` and `predict_tiles` to an estimator with the attributes declared here."""

    classes_: NDArray
    label_format_: LabelFormat
    needed_channels_: NDArray | None
    _make_engine: Callable[..., MapEngine]

    def predict(self, X: Any, *, out: Any = None) -> list[NDArray]:
        """Label every pixel.

        Parameters
        ----------
        X : batch of images
        out : sequence of writable arrays or stores, optional
            One for each image, filled tile by tile.

        Returns
        -------
        list of label maps
            Encoded like the training maps, if any. Pixels without data get `unlabeled`, or else -1.
            The dtype is widened if it cannot represent that value.
        """
        images, encode = (
            self._check_images(X),
            partial(self.label_format_.encode_indices, self.classes_),
        )
        tiles = self._make_engine().iter_class_tiles(images)
        if out is None:
            return [encode(indices) for indices in assemble_tiles(tiles, images)]
        return assemble_tiles(
            tiles, images, check_maps(out, [image.data for image in images]), encode
        )

    def predict_tiles(self, X: Any) -> Iterator[MapTile]:
        """Label every pixel, and yield each tile as soon as it is computed.

        Parameters
        ----------
        X : batch of images

        Returns
        -------
        iterator of (image index, (rows, columns), ndarray of uint8)
            The values are indices into `classes_`, and 255 where there is no data.
        """
        images = self._check_images(X)
        return self._make_engine().iter_class_tiles(images)

    def _check_images(self, X: Any) -> list[ImageRef]:
        check_is_fitted(self, "classes_")
        images = check_input(self, [ImageRef.from_image(image) for image in check_images(X)])
        return [image.require_channels(self.needed_channels_) for image in images]
