"""Optional dependencies."""

from importlib import import_module
from typing import Any


def import_optional(module: str, extra: str) -> Any:
    """Import `module`. If it is missing, the error names the `extra` that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module}, which sktexture[{extra}] installs. In sktexture's source "
            f"directory, run: pip install '.[{extra}]'"
        ) from error
