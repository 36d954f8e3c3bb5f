"""Atomic file writes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from ..exceptions import Argument, OutputExistsError

type StrPath = str | os.PathLike[str]

TEMPORARY_PREFIX = ".sktexture-"


def check_output_directory(path: StrPath) -> Path:
    """Check that the directory of `path` exists and is writable, and return the resolved path."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write '{path}': its directory does not exist.")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"Cannot write '{path}': its directory is read-only.")
    return target


def make_exists_error(path: StrPath, other_count: int = 0) -> OutputExistsError:
    """Return the error for `path` and `other_count` further outputs that already exist."""
    subject = (
        f"'{path}' and {other_count} more outputs exist" if other_count else f"'{path}' exists"
    )
    pronoun = "them" if other_count else "it"
    return OutputExistsError(t"{subject}. Pass {Argument('overwrite', True)} to replace {pronoun}.")


@contextmanager
def wrap_write_errors(path: StrPath) -> Iterator[None]:
    """Re-raise a system error about a temporary or unnamed file with `path` as its filename."""
    try:
        yield
    except OSError as error:
        if not error.errno or (error.filename and TEMPORARY_PREFIX not in str(error.filename)):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error


def _move_exclusively(source: Path, target: Path) -> None:
    """Give `source` the name `target`, or raise FileExistsError, atomically."""
    try:
        os.link(source, target)
    except FileExistsError:
        raise
    except OSError:
        # FAT, exFAT and many network mounts have no hard links. Reserve the name with O_EXCL.
        target.touch(exist_ok=False)
        try:
            source.replace(target)
        except OSError:
            target.unlink()
            raise


@contextmanager
def write_atomically(path: StrPath, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a temporary path, and move that file to `path` if the block raises no exception.

    With ``overwrite=False``, exactly one of several concurrent threads or processes succeeds, and
    the others raise `OutputExistsError`. A killed process leaves the temporary file behind, so
    do slow computations before the block.
    """
    target = check_output_directory(path)
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write '{path}': it is a directory.")
    if not overwrite and target.exists():
        raise make_exists_error(path)
    temporary = target.with_name(TEMPORARY_PREFIX + uuid4().hex)
    try:
        with wrap_write_errors(path):
            yield temporary
            # Network file systems and quotas report a full disk only when the data is flushed.
            with open(temporary, "r+b") as file:
                os.fsync(file.fileno())
            try:
                (os.replace if overwrite else _move_exclusively)(temporary, target)
            except FileExistsError:
                raise make_exists_error(path) from None
    finally:
        temporary.unlink(missing_ok=True)
