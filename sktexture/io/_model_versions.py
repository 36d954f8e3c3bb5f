"""The versions of the third-party libraries whose classes a model file contains."""

import json
import sys
import warnings
from importlib.metadata import packages_distributions

from ._model_archive import ModelArchive, get_attributes, get_package, iter_nodes
from ._model_schema import PACKAGE

# NumPy and SciPy objects are stored as plain arrays, and scikit-learn issues its own warning.
_UNCHECKED_PACKAGES = {"numpy", "scipy", "sklearn"}


def _get_imported_version(package: str) -> str | None:
    version = getattr(sys.modules.get(package), "__version__", None)
    return None if version is None else str(version)


def collect_versions(archive: ModelArchive) -> dict[str, str]:
    """Return the version of each third-party package in `archive` that declares one."""
    packages = {get_package(node) for node in iter_nodes(archive.schema)}
    packages -= {PACKAGE, *sys.stdlib_module_names}
    return {name: version for name in sorted(packages) if (version := _get_imported_version(name))}


def find_legacy_versions(archive: ModelArchive) -> dict[str, str]:
    """Return the only version that formats 1 and 2 record, in scikit-learn's estimators."""
    for node in iter_nodes(archive.schema):
        if version := get_attributes(node).get("_sklearn_version"):
            return {"sklearn": json.loads(version["content"])}
    return {}


def describe_versions(package: str, saved_versions: dict[str, str]) -> str:
    """Return a sentence with the saved and the installed version of `package`."""
    library = packages_distributions().get(package, [package])[0]
    saved = saved_versions.get(package, "of an unrecorded version")
    if package not in sys.modules:
        return f"It was saved with {library} {saved}, and {library} cannot be imported."
    installed = _get_imported_version(package) or "of an unknown version"
    return f"It was saved with {library} {saved}, but {library} {installed} is installed."


def warn_changed_versions(path: object, saved_versions: dict[str, str]) -> None:
    """Warn about each library whose objects were restored under another version."""
    for package in sorted(saved_versions.keys() - _UNCHECKED_PACKAGES):
        if _get_imported_version(package) != saved_versions[package]:
            message = (
                f"'{path}' may predict differently. {describe_versions(package, saved_versions)}"
            )
            warnings.warn(message, stacklevel=3)
