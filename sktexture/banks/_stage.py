"""The base class of banks and features steps, and their cache keys."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import FunctionType
from typing import Any
from uuid import uuid4

from sklearn.base import BaseEstimator
from sklearn.callback import CallbackContext

from ..metadata import FeatureMetadata
from ._band import Band


def _compute_source_id(definition: Any) -> str:
    """Return a digest of the file that defines a class or function, or else a random ID."""
    file = getattr(sys.modules.get(definition.__module__), "__file__", None)
    # A local definition can differ between calls while its file stays the same.
    if file is None or "<" in definition.__qualname__ or not Path(file).is_file():
        return uuid4().hex
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


# Keyed by the function itself, so that defining it again gives a new entry.
_get_function_id: Callable[[Any], str] = cache(_compute_source_id)


def _make_key(value: Any) -> Any:
    if isinstance(value, Stage):
        return value.cache_key()
    if isinstance(value, Band):
        return repr(value)  # Much faster to hash.
    if isinstance(value, FunctionType):
        return value.__qualname__, _get_function_id(value)
    if isinstance(value, partial):
        return _make_key((value.func, value.args, value.keywords))
    if isinstance(value, dict):
        return {name: _make_key(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_make_key(item) for item in value]
    return value


class Stage(BaseEstimator):
    """An estimator whose output is determined by its class, its parameters and its fitted state."""

    _source_id = ""
    # Attributes that do not affect the output values.
    _excluded_from_key: tuple[str, ...] = (
        "n_jobs",
        "memory",
        "verbose",
        "feature_names_",
        "bank_",
        "input_",
    )

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # Hashed at definition, because the file may be edited while the class is still in use.
        cls._source_id = _compute_source_id(cls)

    def __getstate__(self) -> dict[str, Any]:
        # The context of a running fit refers to the whole pipeline. Metadata is rebuilt on demand.
        return {
            name: value
            for name, value in super().__getstate__().items()
            if not isinstance(value, CallbackContext | FeatureMetadata)
        }

    def cache_key(self) -> Any:
        """Return everything that determines the output, in a form that `joblib.hash` accepts."""
        classes = [(c.__name__, c._source_id) for c in type(self).mro() if issubclass(c, Stage)]
        state = {
            name: v
            for name, v in self.__getstate__().items()
            if name not in self._excluded_from_key
        }
        return classes, _make_key(state)
