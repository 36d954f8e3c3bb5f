"""The base class of all features steps: input validation, column names and metadata."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..banks import PixelBank, Stage, Subbands
from ..images import set_image_tags
from ..metadata import FeatureInfo, FeatureMetadata, attach_frame_metadata


def _add_frame_metadata(method: Callable) -> Callable:
    """Wrap `transform` or `fit_transform`, so that a data frame result carries the metadata."""

    @wraps(method)
    def wrapper(self: FeatureStep, X: Any, *args: Any, **kwargs: Any) -> Any:
        table = method(self, X, *args, **kwargs)
        attach_frame_metadata(table, self.get_feature_metadata())
        return table

    return wrapper


class FeatureStep(TransformerMixin, Stage, ABC):
    """Transforms `Subbands`, or images as a single band, into a table with described columns."""

    # Set in `fit`. It is not pickled, and is rebuilt on first use.
    _metadata: FeatureMetadata | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        # scikit-learn's wrappers, which build the data frame for `set_output`, must be innermost.
        super().__init_subclass__(**kwargs)
        for name in {"transform", "fit_transform"} & vars(cls).keys():
            setattr(cls, name, _add_frame_metadata(getattr(cls, name)))

    @abstractmethod
    def _describe_output(self) -> Iterable[FeatureInfo]:
        """Describe each output column, from the fitted state."""

    def _set_columns(self, columns: Iterable[FeatureInfo]) -> None:
        self._metadata = FeatureMetadata(columns)
        self.feature_names_ = self._metadata.names

    def _fit_input(self, X: Any, y: Any) -> Subbands:
        subbands = X if isinstance(X, Subbands) else PixelBank().fit_transform(X, y)
        self.bank_: Any = subbands.bank
        self.n_channels_in_ = self.bank_.n_channels_in_
        return subbands

    def _check_input(self, X: Any) -> Subbands:
        check_is_fitted(self, "feature_names_")
        subbands = X if isinstance(X, Subbands) else self.bank_.transform(X)
        actual, fitted = subbands.bank, self.bank_
        if (actual.bands_, actual.n_channels_in_) != (fitted.bands_, fitted.n_channels_in_):
            raise ValueError(
                f"Got {actual.n_channels_in_} channel(s) filtered by {actual!r}, but "
                f"{type(self).__name__} was fitted on {fitted.n_channels_in_} filtered by {fitted!r}."
            )
        return subbands

    def get_feature_metadata(self) -> FeatureMetadata:
        """Return a `~sktexture.metadata.FeatureInfo` for each output column."""
        if self._metadata is None:
            check_is_fitted(self, "feature_names_")
            self._metadata = FeatureMetadata(self._describe_output())
        return self._metadata

    def get_feature_names_out(self, input_features: Any = None) -> NDArray:
        """Return the name of each column: its channel, filter, scale, angle and statistic."""
        return np.array(self.get_feature_metadata().names, object)

    def __sklearn_tags__(self) -> Tags:
        return set_image_tags(super().__sklearn_tags__())
