"""Typed descriptions of feature columns, and their transport from one pipeline step to the next.

Banks and features steps declare a `FeatureInfo` for each column. An array carries the declarations
as a `FeatureTable`, and a pandas data frame in its ``attrs``. scikit-learn's transformers keep
neither. With data frame output they keep the column names, which are looked up among the
declarations that this process has seen. Names are never parsed.
"""

import warnings
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

type Category = Literal[
    "brightness",
    "colour",
    "contrast",
    "relative contrast",
    "direction",
    "elongation",
    "extremes",
    "pattern",
]
type Exposure = Literal["invariant", "linear", "sqrt", "log"]

_ATTRS_KEY = "sktexture"


class FeatureMetadataWarning(UserWarning):
    """An estimator needs feature metadata that its input does not carry."""


class FeatureInfo(NamedTuple):
    """The description of one feature column. None means not applicable, or not declared.

    Attributes
    ----------
    name : str
    family : str, optional
        The name without channel, scale and angle.
    statistic : str, optional
        The statistic that the features step computed from the band, such as ``"mean"``.
    category : str, optional
        The image property that the feature measures: "brightness", "colour", "contrast", "relative
        contrast", "direction", "elongation", "extremes" or "pattern". A "direction" feature is a
        signed component of the texture's orientation; the other categories are rotation invariant.
    scale : float, optional
        The size of the filter in pixels.
    support : float, optional
        For a per-pixel band value, the standard deviation in pixels of the isotropic neighbourhood
        that it summarises. It exceeds `scale` if filter responses are pooled.
    uses_surround : bool
        Whether the feature is relative to a local mean that is much wider than `support`.
    angle : float, optional
        The filter's angle in degrees.
    channel : int, optional
        The index of the image channel, channel mixture or colour component.
    exposure : {"invariant", "linear", "sqrt", "log"}, optional
        The response to multiplying the image by ``gain``: none, a factor of ``gain``, a factor of
        ``sqrt(gain)``, or an offset of ``log(gain)``.
    scale_block : float, optional
        The scale of the column's block, in a table that repeats the same features for each scale.
    state : {"original", "transformed", "missing"}
        "transformed" if only the name reached the consumer, so that a step may have changed the
        values and `exposure` is None. "missing" if no declaration was found.
    """

    name: str
    family: str | None = None
    statistic: str | None = None
    category: Category | None = None
    scale: float | None = None
    support: float | None = None
    uses_surround: bool = False
    angle: float | None = None
    channel: int | None = None
    exposure: Exposure | None = None
    scale_block: float | None = None
    state: Literal["original", "transformed", "missing"] = "original"

    def add_statistic(self, statistic: str) -> FeatureInfo:
        """Describe a statistic of this band, which keeps its scale, angle and channel."""
        name, family = f"{self.name}_{statistic}", f"{self.family or self.name}_{statistic}"
        return FeatureInfo(
            name, family, statistic, scale=self.scale, angle=self.angle, channel=self.channel
        )


# The latest declaration of each name. Unpickling also adds to it, so it works in worker processes.
_DECLARATIONS: dict[str, FeatureInfo] = {}


class FeatureMetadata(tuple[FeatureInfo, ...]):
    """A tuple with one `FeatureInfo` for each column of a table."""

    __slots__ = ()

    def __new__(cls, columns: Iterable[FeatureInfo] = ()) -> Self:
        if isinstance(columns, cls):
            return columns
        metadata = super().__new__(cls, columns)
        _DECLARATIONS.update({info.name: info for info in metadata if info.state == "original"})
        return metadata

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # Immutable, and pandas deep-copies `attrs` in every operation.

    @classmethod
    def from_names(cls, names: Iterable[Any], originals: Iterable[FeatureInfo] = ()) -> Self:
        """Look up column names in `originals`, and then among all known declarations.

        The prefixes that `FeatureUnion` and `ColumnTransformer` add are ignored in the lookup.
        """
        by_name = {info.name: info for info in originals}

        def resolve_name(name: str) -> FeatureInfo:
            if name in by_name:
                return by_name[name]
            if info := _DECLARATIONS.get(name) or _DECLARATIONS.get(name.rpartition("__")[2]):
                return info._replace(name=name, exposure=None, state="transformed")
            return FeatureInfo(name, state="missing")

        return cls(resolve_name(str(name)) for name in names)

    @property
    def names(self) -> list[str]:
        """The column names. A column without a name has the empty string."""
        return [info.name for info in self]

    def get_mask(self, **criteria: Any) -> NDArray:
        """Return a mask of the columns whose fields all equal the given values.

        A tuple, list or set gives alternatives, as in ``get_mask(exposure=("sqrt", "log"))``.
        """
        mask = np.ones(len(self), bool)
        for field, value in criteria.items():
            allowed = value if isinstance(value, tuple | list | set | frozenset) else (value,)
            mask &= np.array([getattr(info, field) in allowed for info in self], bool)
        return mask

    def get_values(self, field: str, default: float = np.nan) -> NDArray:
        """Return a numeric field of each column, with `default` in place of None."""
        values = (getattr(info, field) for info in self)
        return np.array([default if value is None else value for value in values])

    def select(self, columns: Any) -> FeatureMetadata:
        """Return the metadata of the columns that a slice, mask or index array selects."""
        return FeatureMetadata(self[index] for index in np.arange(len(self))[columns])


class FeatureTable(np.ndarray):
    """A 2-D array with the `FeatureMetadata` of its columns.

    Selecting rows or columns, concatenating, `copy`, `astype` and pickling keep the metadata. Other
    operations drop it.

    Parameters
    ----------
    values : array-like of shape (n_samples, n_features)
        An array is not copied.
    metadata : iterable of FeatureInfo
    """

    metadata: FeatureMetadata | None = None

    def __new__(cls, values: Any, metadata: Iterable[FeatureInfo]) -> Self:
        table = np.asarray(values).view(cls)
        table.metadata = FeatureMetadata(metadata)
        if table.shape[1:] != (n_columns := len(table.metadata),):
            raise ValueError(f"Got values of shape {table.shape}, but {n_columns} FeatureInfo.")
        return table

    def _attach_metadata(self, values: NDArray) -> NDArray:
        return values if self.metadata is None else FeatureTable(values, self.metadata)

    def __getitem__(self, key: Any) -> Any:
        values = np.asarray(self)[key]
        keys = key if isinstance(key, tuple) else (key,)
        if self.metadata is None or np.ndim(values) != 2 or len(keys) > 2:
            return values
        rows: Any
        columns: Any
        rows, columns = (slice(None) if item is ... else item for item in (*keys, ..., ...)[:2])
        if isinstance(columns, slice) and (isinstance(rows, slice) or np.ndim(rows) == 1):
            if columns == slice(None):
                return FeatureTable(values, self.metadata)
        elif not (isinstance(rows, slice) and np.ndim(columns) == 1):
            return values
        return FeatureTable(values, self.metadata.select(columns))

    def copy(self, *args: Any, **kwargs: Any) -> Any:
        """Copy the values, and keep the metadata."""
        return self._attach_metadata(np.asarray(self).copy(*args, **kwargs))

    def astype(self, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        """Convert the values, and keep the metadata."""
        return self._attach_metadata(np.asarray(self).astype(*args, **kwargs))

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        result = super().__array_function__(func, types, args, kwargs)
        if func is not np.concatenate or type(result) is not np.ndarray or result.ndim != 2:
            return result
        inputs = [get_feature_metadata(item) for item in args[0]]
        if sum(map(len, inputs)) == result.shape[1]:
            return FeatureTable(result, (info for item in inputs for info in item))
        return FeatureTable(result, inputs[0]) if inputs.count(inputs[0]) == len(inputs) else result

    def __array_wrap__(  # type: ignore[override]
        self, array: NDArray, context: Any = None, return_scalar: bool = False
    ) -> Any:
        return array[()] if return_scalar else array

    def __reduce__(self) -> Any:
        values = np.asarray(self)
        if self.metadata is None:
            return values.__reduce__()
        return FeatureTable, (values, self.metadata)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def attach_frame_metadata(table: Any, metadata: FeatureMetadata) -> None:
    """Store `metadata` in the ``attrs`` of `table`, if it is a pandas data frame."""
    if hasattr(table, "attrs"):
        table.attrs[_ATTRS_KEY] = metadata


def get_feature_metadata(X: Any) -> FeatureMetadata:
    """Return the description of each column of a table.

    Parameters
    ----------
    X : FeatureTable, data frame or array-like of shape (n_samples, n_features)

    Returns
    -------
    FeatureMetadata
        A column without a declaration has ``state="missing"``.
    """
    if isinstance(X, FeatureTable) and X.metadata is not None:
        return X.metadata
    if hasattr(X, "columns"):
        stored = getattr(X, "attrs", {}).get(_ATTRS_KEY)
        originals = stored if isinstance(stored, FeatureMetadata) else ()
        return FeatureMetadata.from_names(X.columns, originals)
    n_columns = (X.shape if hasattr(X, "shape") else np.asarray(X).shape)[1]
    return FeatureMetadata([FeatureInfo("", state="missing")] * n_columns)


def warn_lost_metadata(consequence: str, remedy: str) -> None:
    """Warn that a table lacks metadata. `consequence` is a clause, and `remedy` a sentence."""
    warnings.warn(
        f"X lacks feature metadata, so {consequence}. Features steps attach the metadata. A "
        "scikit-learn transformer in between drops it, or with set_output(transform='pandas') "
        f"keeps all but the response to exposure. {remedy}",
        FeatureMetadataWarning,
        stacklevel=3,
    )
