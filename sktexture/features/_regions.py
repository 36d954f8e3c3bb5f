"""Features of each labelled region of an image."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.utils.validation import check_is_fitted

from .._utils import import_optional
from ..banks import Responses
from ..images import check_images
from ..stats import Regions
from ._base import BaseFeatures, check_untiled_size
from ._sliding import SlidingWindowFeatures

if TYPE_CHECKING:
    from pandas import DataFrame

_MAX_TABLE_VALUES = 2**31


def region_features(
    features: Any, image: ArrayLike, regions: ArrayLike, *, background: int | None = 0
) -> DataFrame:
    """Describe each labelled region of an image, such as a cell, field or superpixel, by one row.

    The whole image is filtered once, so responses near the edge of a region depend on its surroundings.
    The statistic then uses only the entries of each band inside the region.

    Parameters
    ----------
    features : features step, (bank, features step), Pipeline or FeatureUnion
        Such as ``CooccurrenceFeatures()`` or ``make_pipeline(GaborBank(), DistributionFeatures())``.
        If it is not fitted, a copy is fitted on this image. To compare the regions of several images,
        fit it first, so that they share grey levels. Of a `SlidingWindowFeatures`, the statistic is
        used without the window.
    image : array-like of shape (height, width) or (height, width, n_channels)
        The image to describe.
    regions : array-like of shape (height, width)
        Integer labels. A region need not be connected. Masked and NaN pixels have no label.
    background : int or None, default=0
        The label to ignore. Pass None for superpixels that count from 0.

    Returns
    -------
    pandas.DataFrame
        Indexed by ascending label, with the columns of ``features.get_feature_names_out()``. A
        feature is NaN if the region is too small for it.

    Examples
    --------
    >>> from sktexture import DistributionFeatures
    >>> image, cells = np.arange(100.0).reshape(10, 10), np.zeros((10, 10), int)
    >>> cells[:2, :2], cells[9, 9] = 3, 7
    >>> table = region_features(DistributionFeatures(), image, cells)
    >>> table.index.tolist(), table.to_numpy().round(1).tolist()
    ([3, 7], [[5.5, 1.6], [99.0, nan]])
    """
    pandas = import_optional("pandas", "tables")
    (image,) = check_images([image])
    shape = np.shape(image)[:2]
    check_untiled_size(0, shape)
    labels, region_grid = _read_regions(regions, shape, background)
    features = make_pipeline(*features) if isinstance(features, list | tuple) else features
    list(_iter_statistics(features, None))  # Validates the steps before anything is fitted.
    try:
        check_is_fitted(features)
    except NotFittedError:
        features = clone(features).fit([image])
    frames = [
        pandas.DataFrame(
            _measure_regions(step, X, region_grid), columns=step.get_feature_names_out(), copy=False
        ).add_prefix(prefix)
        for prefix, step, X in _iter_statistics(features, [image])
    ]
    return pandas.concat(frames, axis=1).set_axis(pandas.Index(labels, name="label"))


def _read_regions(
    regions: ArrayLike, shape: tuple[int, ...], background: int | None
) -> tuple[NDArray, Regions]:
    regions = np.asanyarray(regions)
    if regions.shape != shape or regions.dtype.kind not in "buif":
        raise ValueError(
            f"Got regions of shape {regions.shape} and type {regions.dtype}, but they must be a map "
            f"of integers with the image's height and width, {shape}."
        )
    labels, region_grid = Regions.from_labels(regions, background)
    if labels.dtype.kind == "f" and len(
        invalid := labels[np.isinf(labels) | (labels != labels.round())]
    ):
        raise ValueError(f"Got the label {invalid[0]} in regions, but labels must be integers.")
    return labels.astype(np.uint64 if labels.dtype == np.uint64 else np.int64), region_grid


def _iter_statistics(
    step: Any, X: Any, prefix: str = ""
) -> Iterator[tuple[str, BaseFeatures, Any]]:
    """Yield each statistic with the prefix of its names, and its input if `X` is not None."""
    if isinstance(step, BaseFeatures):
        yield prefix, step, X
    elif isinstance(step, SlidingWindowFeatures):
        yield from _iter_statistics(step.features if X is None else step.features_, X, prefix)
    elif isinstance(step, Pipeline):
        has_head = X is not None and len(step) > 1
        yield from _iter_statistics(step[-1], step[:-1].transform(X) if has_head else X, prefix)
    elif isinstance(step, FeatureUnion) and not step.transformer_weights:
        for name, transformer in step.transformer_list:
            if transformer != "drop":
                name_prefix = f"{name}__" if step.verbose_feature_names_out else ""
                yield from _iter_statistics(transformer, X, prefix + name_prefix)
    else:
        raise TypeError(
            f"Got {step!r} where a features step is needed. Pass one such as LBPFeatures(), a "
            "Pipeline that ends in one, or a FeatureUnion of those without weights. Apply scalers and "
            "models to the table afterwards."
        )


def _measure_regions(step: BaseFeatures, X: Any, regions: Regions) -> NDArray:
    subbands = step._check_input(X)
    metadata, n_regions = step.get_feature_metadata(), regions.shape[1]
    if n_regions * len(metadata) > _MAX_TABLE_VALUES:
        raise ValueError(
            f"{n_regions:,} regions with {len(metadata):,} features are more than the limit of "
            f"{_MAX_TABLE_VALUES:,} values. Pass fewer regions at a time."
        )
    table = np.empty((len(metadata), 0))
    if n_regions:
        image = subbands.images[0].crop()
        responses = Responses(subbands.bank, image, getattr(step, "n_jobs", None))
        measured = step._measure_grids(responses, [regions], float)[0, :, 0]  # type: ignore[list-item]
        # A step may output only some of the columns that it measures.
        indices = {name: index for index, name in enumerate(step.feature_names_)}
        table = measured[[indices[name] for name in metadata.names]]
        min_sizes = np.array([step.values_needed(info.statistic or info.name) for info in metadata])
        sizes = regions.count_values(
            np.where(image.get_missing_mask(), np.float32(np.nan), np.float32(0))
        )
        table[sizes < min_sizes[:, None]] = np.nan
    return table.T
