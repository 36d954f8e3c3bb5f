"""Finding the per-pixel features steps, and so the declared tiling, of any estimator."""

from collections.abc import Iterable
from inspect import ismethod
from types import ModuleType
from typing import Any

from ..banks import Stage
from ._local import LocalFeatures


def find_pixel_steps(estimator: Any) -> list[LocalFeatures]:
    """Return the fitted `PixelFeatures` and `SlidingWindowFeatures` inside a fitted estimator.

    A meta-estimator that clones its parameters holds the steps in its fitted attributes, and its
    parameters are then ignored. Others, such as `Pipeline`, hold them in their parameters. A step
    that only a closure or a global variable refers to is not found. Banks are not searched.
    """
    return list(dict.fromkeys(_search_values([estimator], frozenset())))


def _search_values(values: Iterable[Any], ancestors: frozenset[int]) -> list[LocalFeatures]:
    steps = []
    for value in values:
        if isinstance(value, LocalFeatures):
            steps += [value] if hasattr(value, "tile_size_") else []
        elif not (id(value) in ancestors or isinstance(value, Stage | type | ModuleType)):
            steps += _search_children(value, ancestors | {id(value)})
    return steps


def _search_children(value: Any, ancestors: frozenset[int]) -> list[LocalFeatures]:
    if isinstance(value, list | tuple | dict):
        return _search_values(value.values() if isinstance(value, dict) else value, ancestors)
    if ismethod(value):
        return _search_values([value.__self__], ancestors)
    attributes = getattr(value, "__dict__", {}).items()
    fitted = (child for name, child in attributes if name.endswith("_"))
    others = (child for name, child in attributes if not name.endswith("_"))
    return _search_values(fitted, ancestors) or _search_values(others, ancestors)
