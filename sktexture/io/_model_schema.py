"""The type names in a model file: how they are stored, resolved and trusted."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import stats
from sklearn import metrics, model_selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import f_classif
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import MetadataRequest

from .. import recipes  # noqa: F401  Importing the recipes registers every storable class.
from .._utils import STORABLE, import_optional, register_storable
from ._model_archive import Node, get_attributes, get_package, make_node, make_tuple_node
from ._upgrades import CLASS_RENAMES

PACKAGE = "sktexture"


def _find_distribution(name: str) -> Any:
    """Return the distribution `name` of `scipy.stats`, or None."""
    distribution = getattr(stats, name, None) if name in stats.__all__ else None
    is_distribution = isinstance(distribution, stats.rv_continuous | stats.rv_discrete)
    return distribution if is_distribution else None


@register_storable
def freeze_distribution(name: str, args: tuple, kwds: dict[str, Any]) -> Any:
    """Return ``scipy.stats.<name>(*args, **kwds)``."""
    if (distribution := _find_distribution(name)) is None:
        raise ValueError(f"The model file names the distribution {name!r}, which SciPy lacks.")
    return distribution(*args, **kwds)


@dataclass
class StoredDistribution:
    """The stored form of a frozen SciPy distribution, which loads as `freeze_distribution`.

    The distribution's own state contains source code, which SciPy would execute on loading.
    """

    name: str
    args: tuple
    kwds: dict[str, Any]


def encode_distribution(value: Any) -> Any:
    """Return a `StoredDistribution` if `value` is a frozen distribution of SciPy, or else `value`."""
    distribution = getattr(value, "__dict__", {}).get("dist")
    name = getattr(distribution, "name", "")
    # A user's subclass of rv_continuous cannot be rebuilt from its name.
    if distribution is not None and type(distribution) is type(_find_distribution(name)):
        return StoredDistribution(name, value.args, value.kwds)
    return value


def _make_distribution_node(name: Node, attributes: dict[str, Node]) -> Node:
    arguments = make_tuple_node(name, attributes["args"], attributes["kwds"])
    function = f"{__name__}.{freeze_distribution.__name__}"
    return make_node(function, "ConstructorFromReduceNode", content=arguments)


def strip_module(node: Node) -> Node | None:
    """Name a class of this package without its module, so that the class can move."""
    return node | {"__module__": PACKAGE} if get_package(node) == PACKAGE else None


def resolve_module(node: Node) -> Node | None:
    """Name a class of this package by the module that now defines it."""
    if get_package(node) != PACKAGE:
        return None
    if node["__class__"] == StoredDistribution.__name__:
        return _make_distribution_node(get_attributes(node)["name"], get_attributes(node))
    definition = STORABLE.get(node["__class__"])
    return definition and node | {"__module__": definition.__module__}


def rename_legacy_class(node: Node) -> Node | None:
    """Give a class or function of format 1 or 2 its current name."""
    attributes = get_attributes(node)
    if get_package(node) == "scipy" and "dist" in attributes:  # Format 1 stored SciPy's objects.
        return _make_distribution_node(get_attributes(attributes["dist"])["name"], attributes)
    renames = CLASS_RENAMES | {"Distribution": StoredDistribution.__name__}
    if get_package(node) == PACKAGE and node["__class__"] in renames:
        return node | {"__class__": renames[node["__class__"]]}
    return None


def format_type_names(definitions: Iterable[Any]) -> set[str]:
    """Return the dotted names of classes and functions. A string is taken as such a name."""
    return {d if isinstance(d, str) else f"{d.__module__}.{d.__name__}" for d in definitions}


def list_trusted_names() -> set[str]:
    """Return the storable types of this package, and scikit-learn's splitters and metrics."""
    splitters = [item for item in vars(model_selection).values() if hasattr(item, "get_n_splits")]
    suffixes = ("_score", "_loss", "_error", "_corrcoef")
    scores = [getattr(metrics, name) for name in metrics.__all__ if name.endswith(suffixes)]
    return format_type_names(
        [*STORABLE.values(), *splitters, *scores, f_classif, Bunch, partial, np.dtype]
    )


@cache
def list_sklearn_internal_names() -> frozenset[str]:
    """Return the internal types of scikit-learn's scorers, calibrators and neural networks.

    They have no public names, so they are read from example objects. Trees are excluded: they hold
    unchecked indices, with which a crafted file could crash the process.
    """
    skops = import_optional("skops.io", "models")
    X, y = np.arange(8.0)[:, None], np.arange(8) % 2
    examples: list[Any] = [MetadataRequest(owner="")]
    for method in ("sigmoid", "temperature"):
        examples.append(
            CalibratedClassifierCV(GaussianNB(), method=method, cv=2, n_jobs=1).fit(X, y)
        )
    for solver in ("adam", "sgd"):
        examples.append(
            MLPClassifier(1, solver=solver, random_state=0).partial_fit(X, y, classes=[0, 1])
        )
    for scoring in (None, ["accuracy"]):
        examples.append(metrics.check_scoring(GaussianNB(), scoring))
    return frozenset(skops.get_untrusted_types(data=skops.dumps(examples)))
