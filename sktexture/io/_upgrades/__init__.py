"""Upgrades of loaded models to the current format.

`CLASS_RENAMES` applies to the schema of a format 1 or 2 file, before any object is constructed.
`ATTRIBUTE_RENAMES` is keyed by the current class name, and also applies to subclasses. Both precede
the upgrade functions, which therefore see current names. The constants in these modules describe
old files, and must not change when a default is retuned.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from . import _defects, _features, _images, _models, _segmenters
from ._sklearn import SKLEARN_SOURCE_VERSIONS, upgrade_sklearn_estimator, upgrade_sklearn_node

__all__ = [
    "CLASS_RENAMES",
    "FORMAT_VERSION",
    "SKLEARN_SOURCE_VERSIONS",
    "upgrade_objects",
    "upgrade_sklearn_estimator",
    "upgrade_sklearn_node",
]

_MODULES_WITH_UPGRADES = (_images, _features, _models, _segmenters)
_MODULES = (*_MODULES_WITH_UPGRADES, _defects)

CLASS_RENAMES = {old: new for module in _MODULES for old, new in module.CLASS_RENAMES.items()}
# Entry `i` holds the functions that upgrade one object from format `i + 1` to the next.
UPGRADES = [
    [module.upgrade_format_1 for module in _MODULES_WITH_UPGRADES],
    [module.upgrade_format_2 for module in _MODULES_WITH_UPGRADES],
]
FORMAT_VERSION = len(UPGRADES) + 1


def _rename_attributes(instance: Any) -> None:
    names = [c.__name__ for c in type(instance).__mro__ if c.__module__.startswith("sktexture.")]
    renames: dict[str, str] = {}
    for name in reversed(names):
        for module in _MODULES:
            renames |= module.ATTRIBUTE_RENAMES.get(name, {})
    if renames and hasattr(instance, "__dict__"):  # A NamedTuple is stored by position.
        state = vars(instance)
        state |= {new: state.pop(old) for old, new in renames.items() if old in state}


def upgrade_objects(objects: Sequence[Any], format_version: int) -> None:
    """Upgrade in place the `objects` of a model, which are listed children first."""
    renames = [_rename_attributes] if format_version < 3 else []
    for upgrade in chain(renames, *UPGRADES[format_version - 1 :]):
        for instance in objects:
            upgrade(instance)
