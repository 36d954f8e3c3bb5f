"""Saving and loading models, without executing code from the file."""

import json
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import partial
from io import BytesIO
from types import FunctionType, MethodType, ModuleType
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np
from joblib import Memory
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from .._utils import import_optional
from .._version import __version__
from ..exceptions import Argument, StructuredMessage
from ..features import FeatureStep
from . import _model_schema as schema
from . import _model_versions as versions
from . import _upgrades as upgrades
from ._atomic import StrPath, write_atomically
from ._model_archive import ModelArchive, Node, get_package, get_type_name, iter_nodes

_HEADER_MEMBER = "sktexture.json"


class UntrustedTypeError(StructuredMessage, TypeError):
    """A model file contains types that are not in `trusted`."""


def _iter_children(value: Any) -> Iterator[Any]:
    match value:
        case type() | FunctionType() | ModuleType():
            return
        case dict():
            yield from value.values()
        case list() | tuple() | set():
            yield from value
        case np.ndarray() if value.dtype == object:
            yield from np.asarray(value).flat
        case partial():
            yield from (value.func, value.args, value.keywords)
        case MethodType():
            yield value.__self__
    yield from getattr(value, "__dict__", {}).values()


def _iter_objects(value: Any, visited_ids: set[int]) -> Iterator[Any]:
    """Yield `value` and every object that it references, once each and children first."""
    if id(value) not in visited_ids:
        visited_ids.add(id(value))
        for child in _iter_children(value):
            yield from _iter_objects(child, visited_ids)
        yield value


def _remove_paths(value: Any) -> Any:
    """Replace a path or Memory with None, also inside a sequence of candidates."""
    if isinstance(value, list | tuple | np.ndarray):
        items = value.tolist() if isinstance(value, np.ndarray) else value
        cleaned = [_remove_paths(item) for item in items]
        return value if all(item is not None for item in cleaned) else cleaned
    return None if isinstance(value, str | os.PathLike | Memory) else value


def _clear_cache_directories(objects: list[Any]) -> None:
    """Reset each `memory` parameter, so that a file cannot choose where its reader writes."""
    for item in objects:
        if isinstance(item, FeatureStep | Pipeline) and hasattr(item, "memory"):
            item.memory = None
        elif isinstance(item, dict):  # The grid, candidates and results of a search.
            for name, value in item.items():
                if isinstance(name, str) and name.rpartition("__")[2] in ("memory", "param_memory"):
                    item[name] = _remove_paths(value)


def save_model(model: Any, path: StrPath, *, overwrite: bool = False) -> None:
    """Save an estimator or pipeline in a file that later releases can load.

    Requires the ``models`` extra. ``memory`` directories are not saved.

    Parameters
    ----------
    model : estimator
        Fitted or unfitted. It is not modified.
    path : str or path-like
        The file to write. The usual suffix is ``.skops``.
    overwrite : bool, default=False
        Whether an existing file may be replaced, which happens once the new one is complete.
    """
    skops = import_optional("skops.io", "models")
    model = deepcopy(model)
    objects = list(_iter_objects(model, set()))
    _clear_cache_directories(objects)
    for item in objects:
        if isinstance(item, dict | BaseEstimator):
            values = item if isinstance(item, dict) else vars(item)
            values |= {key: schema.encode_distribution(value) for key, value in values.items()}
    archive = ModelArchive.read(BytesIO(skops.dumps(model)))
    archive.replace_nodes(schema.strip_module)
    header = {
        "format": upgrades.FORMAT_VERSION,
        "sktexture": __version__,
        "libraries": versions.collect_versions(archive),
    }
    with (
        write_atomically(path, overwrite=overwrite) as temporary,
        ZipFile(temporary, "w", ZIP_DEFLATED) as file,
    ):
        archive.write(file)
        file.writestr(_HEADER_MEMBER, json.dumps(header))


def _read_archive(path: StrPath) -> tuple[ModelArchive, dict[str, Any]]:
    """Return the archive, with current type names, and its header."""
    try:
        with ZipFile(path) as file:
            header = json.loads(file.read(_HEADER_MEMBER))
        is_supported = header["format"] <= upgrades.FORMAT_VERSION
        archive = ModelArchive.read(path) if is_supported else None
    except (BadZipFile, KeyError, ValueError, zlib.error) as error:
        message = f"'{path}' is damaged or is not a sktexture model file: {error}"
        raise ValueError(message) from error
    if archive is None:
        raise ValueError(
            f"'{path}' has format {header['format']}, from sktexture {header['sktexture']}, but this "
            f"release reads up to format {upgrades.FORMAT_VERSION}. Upgrade sktexture."
        )
    if header["format"] < 3:
        header["libraries"] = versions.find_legacy_versions(archive)
        archive.replace_nodes(schema.rename_legacy_class)
    archive.replace_nodes(schema.resolve_module)
    return archive, header


def _make_restore_error(
    path: StrPath, node: Node, saved_versions: dict[str, str], reason: object
) -> ValueError:
    return ValueError(
        f"Cannot restore {get_type_name(node)} from '{path}': {reason}. "
        f"{versions.describe_versions(get_package(node), saved_versions)} Install the version that "
        "saved it, or train the model again."
    )


def _construct_model(
    path: StrPath, archive: ModelArchive, trusted: set[str], saved: dict[str, str]
) -> Any:
    """Construct the objects of `archive`. `saved` holds the library versions for error messages."""
    skops = import_optional("skops.io", "models")
    nodes: dict[str, Node] = {}
    for node in iter_nodes(archive.schema):
        nodes.setdefault(get_type_name(node), node)
    content = archive.to_bytes()
    if untrusted := set(skops.get_untrusted_types(data=content)) - trusted:
        trusted = trusted | schema.list_sklearn_internal_names()
    if names := sorted(untrusted - trusted):
        # Trust does not help with a class that scikit-learn has removed. skops imported the rest.
        for node in (
            nodes[name] for name in names if name.startswith("sklearn.") and name in nodes
        ):
            if not hasattr(sys.modules.get(node["__module__"]), node["__class__"]):
                raise _make_restore_error(path, node, saved, "it does not exist")
        raise UntrustedTypeError(
            t"'{path}' contains types that sktexture does not know to be safe. If you trust the "
            t"file, pass {Argument('trusted', names)}."
        )
    try:
        return skops.loads(content, trusted=list(trusted))
    except Exception:
        # The error does not name the class, so construct one instance of each, children first.
        for node in nodes.values():
            subtree = ModelArchive(node | {"protocol": archive.schema["protocol"]}, archive.members)
            try:
                skops.loads(subtree.to_bytes(), trusted=list(trusted))
            except Exception as error:
                if get_package(node) in (schema.PACKAGE, *sys.stdlib_module_names):
                    raise
                raise _make_restore_error(path, node, saved, error) from error
        raise


def load_model(path: StrPath, *, trusted: Iterable[Any] = ()) -> Any:
    """Load a file written by `save_model`, without executing code from it.

    Only a fixed list of types is constructed: those of this package, and the usual estimators,
    splitters, metrics and distributions of scikit-learn and SciPy. Requires the ``models`` extra.

    Parameters
    ----------
    path : str or path-like
        A file of this or any earlier release.
    trusted : iterable of types, functions or their dotted names
        Further types that may be constructed, such as your own bank or scikit-learn's trees.

    Returns
    -------
    estimator

    Raises
    ------
    TypeError
        If the file contains a type that is not trusted.
    ValueError
        If the file is damaged, or the installed version of a library cannot restore its class.
    """
    archive, header = _read_archive(path)
    saved_versions = header["libraries"]
    is_old_sklearn = saved_versions.get("sklearn", "").startswith(upgrades.SKLEARN_SOURCE_VERSIONS)
    if is_old_sklearn:
        archive.replace_nodes(partial(upgrades.upgrade_sklearn_node, archive))
    trusted_names = schema.list_trusted_names() | schema.format_type_names(trusted)
    model = _construct_model(path, archive, trusted_names, saved_versions)
    versions.warn_changed_versions(path, saved_versions)
    objects = list(_iter_objects(model, set()))
    _clear_cache_directories(objects)
    if is_old_sklearn:
        for item in objects:
            upgrades.upgrade_sklearn_estimator(item)
    upgrades.upgrade_objects(objects, header["format"])
    return model
