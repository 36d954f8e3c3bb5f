"""The ``sktexture`` command. It uses only the public API, which it imports lazily."""

from ._main import main

__all__ = ["main"]
