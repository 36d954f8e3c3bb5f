"""Errors and warnings with structured messages.

A message is a template string. It may interpolate `Argument`, `ImageIndex` and `PythonHint`
fields, which another interface, such as the command line, renders as options and file names.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from string.templatelib import Interpolation, Template, convert
from typing import Any


@dataclass(frozen=True)
class Argument:
    """A keyword argument, rendered as ``name=value``, or as ``name`` if `value` is Ellipsis."""

    name: str
    value: Any = ...

    def __str__(self) -> str:
        return self.name if self.value is ... else f"{self.name}={self.value!r}"


@dataclass(frozen=True)
class ImageIndex:
    """The index of an image and its label map in a batch, or a sequence of such indices."""

    index: int | Sequence[int]

    def __str__(self) -> str:
        return str(list(map(int, self.index)) if isinstance(self.index, Sequence) else self.index)


@dataclass(frozen=True)
class PythonHint:
    """Advice that applies only to Python callers. Other interfaces omit it."""

    text: str

    def __str__(self) -> str:
        return self.text


MessageField = Argument | ImageIndex | PythonHint


def _split_message(message: Any) -> list[str | MessageField]:
    if isinstance(message, StructuredMessage):
        return list(message.args)
    if isinstance(message, Template):
        return [segment for item in message for segment in _split_message(item)]
    if isinstance(message, Interpolation):
        if isinstance(message.value, MessageField | Template | StructuredMessage):
            return _split_message(message.value)
        return [format(convert(message.value, message.conversion), message.format_spec)]
    return [message]


class StructuredMessage(Exception):
    """The base of errors and warnings whose `args` are strings and message fields.

    The constructor joins strings, template strings and fields. A template string may interpolate
    another template string or another `StructuredMessage`.
    """

    def __init__(self, *messages: str | Template | MessageField):
        super().__init__()
        # Assigned afterwards, because OSError would read two arguments as errno and strerror.
        self.args = tuple(segment for message in messages for segment in _split_message(message))

    def format_message(self, format_field: Callable[[MessageField], str]) -> str:
        """Return the message, with each field rendered by `format_field`."""
        return "".join(s if isinstance(s, str) else format_field(s) for s in self.args)

    def __str__(self) -> str:
        return self.format_message(str)


class InputError(StructuredMessage, ValueError):
    """An image, label map, file or parameter is invalid."""


class SingleClassError(InputError):
    """The labels contain only one class."""


class OutputExistsError(StructuredMessage, FileExistsError):
    """An output would replace an existing file."""


class InputWarning(StructuredMessage, UserWarning):
    """An input is usable, but probably not what the caller intended."""
