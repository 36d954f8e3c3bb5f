"""Tables of per-class scores and area fractions, computed from label maps."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np

from .._utils import import_optional
from ..exceptions import Argument, ImageIndex, InputError, PythonHint
from ..images import as_array_like
from ..maps import check_unicode_forms, count_labels, read_maps

if TYPE_CHECKING:
    from pandas import DataFrame

# Default fill values of annotation tools, which are often real classes as well.
_BACKGROUND_VALUES = (0, "#000000", "#ffffff")
# Conventional "ignore" and nodata values, which are rarely real classes.
_IGNORE_VALUES = (255, 65535, -9999, -32768)
_FILE_HINT = PythonHint(" Read a file with sktexture.io.read_labels.")


def segmentation_report(
    y_true: Any, y_pred: Any, *, unlabeled: Any = -1, class_names: Mapping[Any, str] | None = None
) -> DataFrame:
    """Compute per-class scores and the confusion matrix of predicted label maps.

    The pixels of all maps are pooled. Pixels that are unlabeled in `y_true`, or have no data in
    `y_pred`, are excluded.

    Parameters
    ----------
    y_true, y_pred : iterable of label maps, or one map each
        In any format that `~sktexture.TextureSegmenter` accepts. Generators and lazy maps are read
        incrementally.
    unlabeled : label, colour or None, default=-1
        The label of unlabeled pixels, as in the segmenter.
    class_names : mapping, optional
        The name of each label, with colors as ``"#rrggbb"``. Every listed class gets a row.

    Returns
    -------
    pandas.DataFrame
        One row per class. ``iou``, ``precision`` and ``recall`` are NaN where their denominator is
        zero. ``true_share`` and ``predicted_share`` are the class's fractions of the scored pixels,
        and ``pixels`` is its count in `y_true`. The columns ``as_<class>`` are the confusion matrix:
        the number of those pixels predicted as each class. ``attrs`` holds ``"accuracy"`` and
        ``"mean_iou"``.

    Examples
    --------
    >>> truth, predicted = np.array([[0, 0, 0, 1, -1]]), np.array([[0, 0, 1, 1, 1]])
    >>> report = segmentation_report([truth], [predicted], class_names={0: "ore", 1: "rock"})
    >>> report["iou"].round(2).to_dict(), report.attrs["accuracy"]
    ({'ore': 0.67, 'rock': 0.5}, 0.75)
    >>> report.filter(regex="^as_").to_numpy()
    array([[2, 1],
           [0, 1]])
    """
    pandas = import_optional("pandas", "tables")
    class_names = _check_class_names(class_names, unlabeled)
    counts = _count_pairs(y_true, y_pred, unlabeled)
    _check_background(counts, unlabeled, class_names)
    names = _name_classes({label for pair in counts for label in pair}, class_names)
    matrix = np.array([[counts[true, predicted] for predicted in names] for true in names])
    correct, true, predicted = np.diag(matrix), matrix.sum(axis=1), matrix.sum(axis=0)
    with np.errstate(invalid="ignore"):
        columns = {
            "iou": correct / (true + predicted - correct),
            "precision": correct / predicted,
            "recall": correct / true,
            "true_share": true / true.sum(),
            "predicted_share": predicted / true.sum(),
            "pixels": true,
        }
    columns |= {f"as_{name}": column for name, column in zip(names.values(), matrix.T, strict=True)}
    report = pandas.DataFrame(columns, pandas.Index(names.values(), name="class"))
    report.attrs = {
        "accuracy": float(correct.sum() / true.sum()),
        "mean_iou": float(report["iou"].mean()),
    }
    return report


def area_fractions(
    maps: Any,
    *,
    unlabeled: Any = -1,
    class_names: Mapping[Any, str] | None = None,
    image_names: Iterable[Any] | None = None,
) -> DataFrame:
    """Compute the area fraction of each class in each map, such as phase fractions or land cover.

    Parameters
    ----------
    maps : iterable of label maps, or one map
        In any format that `~sktexture.TextureSegmenter` accepts or predicts. Generators and lazy
        maps are read incrementally.
    unlabeled : label, colour or None, default=-1
        The label of pixels without a class or without data, which are excluded. With None, every
        value is a class.
    class_names : mapping, optional
        The name of each label, with colors as ``"#rrggbb"``. Every listed class gets a column.
    image_names : iterable, optional
        The row index, with one name per map. The default numbers the maps from 0.

    Returns
    -------
    pandas.DataFrame
        One row per map and one column per class. A row sums to 1, or is NaN if its map has no
        labeled pixel.

    Examples
    --------
    >>> area_fractions([np.array([[0, 0, 0, 1]]), np.array([[1, 1, -1, -1]])]).to_numpy()
    array([[0.75, 0.25],
           [0.  , 1.  ]])
    """
    pandas = import_optional("pandas", "tables")
    class_names = _check_class_names(class_names, unlabeled)
    counts = [
        count_labels([_check_label_map(labels, "maps", index)], unlabeled)
        for index, labels in enumerate(_as_map_batch(maps, "maps"))
    ]
    if isinstance(image_names, str):
        image_names = [image_names]
    rows = list(range(len(counts)) if image_names is None else image_names)
    if len(rows) != len(counts):
        raise ValueError(f"Got {len(counts)} map(s) and {len(rows)} image_names; each needs one.")
    names = _name_classes({label for counter in counts for (label,) in counter}, class_names)
    table = pandas.DataFrame(
        [[counter[label,] for label in names] for counter in counts],
        pandas.Index(rows, name="image"),
        pandas.Index(names.values(), name="class"),
        dtype=float,
    )
    return table.div(table.sum(axis=1), axis=0)


def _as_map_batch(maps: Any, name: str) -> Iterable[Any]:
    """Return `maps` as an iterable. An array with the shape of a single map is a batch of one."""
    shape = tuple(getattr(maps, "shape", ()))
    if len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4)):
        return [maps]
    if isinstance(maps, str | os.PathLike) or not (shape or isinstance(maps, Iterable)):
        raise InputError(t"Got {name}={maps!r}, but it must contain label maps.{_FILE_HINT}")
    return maps


def _check_label_map(labels: Any, name: str, index: int, reference: Any = None) -> Any:
    """Validate item `index` of the argument `name`, and align it with `reference` if given."""
    item = t"{name}[{ImageIndex(index)}]"
    if labels is None or isinstance(labels, str | os.PathLike):
        raise InputError(t"{item} is {labels!r}, but it must be an array.{_FILE_HINT}")
    labels = as_array_like(labels, indices=True)
    if len(labels.shape) < 2 or 0 in labels.shape:
        raise InputError(t"{item} has shape {tuple(labels.shape)}, but needs rows and columns.")
    try:
        return read_maps([labels], [labels if reference is None else reference])[0]
    except ValueError as error:
        # The error refers to index 0 of a batch of one.
        segments = (ImageIndex(index) if isinstance(s, ImageIndex) else s for s in error.args)
        raise InputError(t"Cannot use {item}. ", *segments) from None


def _count_pairs(y_true: Any, y_pred: Any, unlabeled: Any) -> Counter:
    """Count the pixels of each (true, predicted) pair of labels."""
    counts, sentinel = Counter[tuple](), object()
    pairs = zip_longest(
        _as_map_batch(y_true, "y_true"), _as_map_batch(y_pred, "y_pred"), fillvalue=sentinel
    )
    for index, (truth, predicted) in enumerate(pairs):
        if truth is sentinel or predicted is sentinel:
            short, long = ("y_true", "y_pred") if truth is sentinel else ("y_pred", "y_true")
            raise ValueError(f"{short} has {index} map(s), but {long} has more.")
        predicted = _check_label_map(predicted, "y_pred", index)
        truth = _check_label_map(truth, "y_true", index, predicted)
        counts.update(count_labels([truth, predicted], unlabeled))
    # With unlabeled=None, a segmenter still predicts -1 for pixels without data.
    if not any(true == -1 for true, _ in counts):
        counts = Counter({pair: count for pair, count in counts.items() if pair[1] != -1})
    if not counts:
        raise InputError(
            t"No pixel has both a true and a predicted label ({Argument('unlabeled', unlabeled)})."
        )
    return counts


def _check_background(counts: Counter, unlabeled: Any, class_names: dict[Any, str]) -> None:
    """Raise if a true label that is never predicted probably marks unlabeled pixels."""
    totals = Counter[Any]()
    for (true, _), count in counts.items():
        totals[true] += count
    if not np.array_equal(unlabeled, -1) or len(totals) < 3:
        return
    for label in set(totals) - {predicted for _, predicted in counts} - set(class_names):
        is_majority = 2 * totals[label] > totals.total()
        if label in _IGNORE_VALUES or (label in _BACKGROUND_VALUES and is_majority):
            value = tuple(bytes.fromhex(label[1:])) if isinstance(label, str) else label
            raise InputError(
                t"{totals[label] / totals.total():.0%} of the true labels are {value}, which is "
                t"never predicted. Pass {Argument('unlabeled', value)} if it marks unlabelled "
                t"pixels, or {Argument('unlabeled', None)} if it is a class."
            )


def _check_class_names(class_names: Any, unlabeled: Any) -> dict[Any, str]:
    """Validate `class_names`, and return it without the entry for `unlabeled`."""
    if not isinstance(class_names, Mapping | None):
        raise TypeError(
            f"Got class_names={class_names!r}, but it must map labels to names, as "
            "{0: 'matrix', 1: 'pore'} does."
        )
    if np.ndim(unlabeled):
        unlabeled = "#" + bytes(map(int, unlabeled[:3])).hex()
    return {label: name for label, name in (class_names or {}).items() if label != unlabeled}


def _name_classes(present: set[Any], class_names: dict[Any, str]) -> dict[Any, Any]:
    """Return the name of each label in `present` or `class_names`, sorted by label."""
    # The label of a color is in lowercase, but its key in `class_names` need not be.
    colors = {label.upper(): label for label in present if str(label).startswith("#")}
    class_names = {colors.get(str(key).upper(), key): name for key, name in class_names.items()}
    check_unicode_forms(labels := {*present, *class_names})
    if len(examples := {isinstance(label, str): label for label in labels}) > 1:
        raise ValueError(
            f"Got the labels {examples[False]!r} and {examples[True]!r}, but all maps and the keys of "
            "class_names need one format: numbers, names or colours."
        )
    names = {label: class_names.get(label, label) for label in sorted(labels)}
    if duplicates := [name for name, n in Counter(map(str, names.values())).items() if n > 1]:
        raise ValueError(
            f"Several classes are named {duplicates[0]!r}, but each needs a unique name."
        )
    return names
