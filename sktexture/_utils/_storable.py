"""The registry of classes and functions that model files may name."""

from typing import Any

STORABLE: dict[str, Any] = {}


def register_storable[T](definition: T) -> T:
    """Register a class or function under its unqualified name, which model files store."""
    STORABLE[definition.__name__] = definition  # type: ignore[attr-defined]
    return definition
