"""Progress, warnings and errors on standard error, one line each."""

import shlex
import sys
import traceback
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from threading import Event, Thread, current_thread, main_thread
from typing import Any

from ..exceptions import Argument, ImageIndex, MessageField, StructuredMessage

# The options whose names differ from the library's parameters.
_OPTION_NAMES = {"n_clusters": "clusters", "n_jobs": "jobs"}
# Seconds between progress updates when standard error is not a terminal.
_LOG_INTERVAL = 30


def format_option(name: str, value: Any = ...) -> str:
    """Return the shell syntax of option `name` with `value`. Ellipsis and True give a bare flag."""
    flag = f"--{name.replace('_', '-')}"
    if value is ... or value is True:
        return flag
    items = value if isinstance(value, tuple | list) else ["none" if value is None else value]
    return f"{flag} {shlex.quote(','.join(map(str, items)))}"


class Console:
    """Writes the messages of one command, and counts its errors."""

    def __init__(self, options: Namespace):
        self.options, self.error_count = options, 0
        self._batch_paths: dict[Thread, Sequence[Path]] = {}
        self._logged_warnings: set[str] = set()

    def _format_field(self, paths: Sequence[Path], field: MessageField) -> str:
        match field:
            case Argument(name, value):
                name = _OPTION_NAMES.get(name, name)
                return format_option(name, value) if name in self.options else str(field)
            case ImageIndex(index):
                indices = index if isinstance(index, Sequence) else [index]
                if all(i < len(paths) for i in indices):
                    return ", ".join(f"'{paths[i]}'" for i in indices)
                return str(field)
        return ""  # A PythonHint.

    def _format_exception(self, error: BaseException, paths: Sequence[Path]) -> str:
        """Return one line, with options for parameters and `paths` for image indices."""
        match error:
            case StructuredMessage():
                text = error.format_message(partial(self._format_field, paths))
            case OSError() if error.filename:
                text = f"'{error.filename}': {error.strerror}."
            case MemoryError():
                text = "Out of memory. Try fewer --jobs, or smaller images."
            case OSError() | ValueError() | ImportError() | Warning():
                text = str(error)
            case _:
                text = f"{type(error).__name__}: {error}"
        return " ".join(line.strip() for line in text.splitlines())

    @contextmanager
    def resolve_indices(self, paths: Sequence[Path]) -> Iterator[None]:
        """Make errors and warnings inside the block name `paths` instead of image indices."""
        self._batch_paths[current_thread()] = paths
        try:
            yield
        except StructuredMessage as error:
            error.args = (self._format_exception(error, paths),)
            raise
        finally:
            del self._batch_paths[current_thread()]

    def _write_line(self, line: str) -> None:
        from tqdm import tqdm

        tqdm.write(line, sys.stderr)

    def log_info(self, text: str) -> None:
        if not self.options.quiet:
            self._write_line(text)

    def log_warning(self, warning: Any) -> None:
        # An estimator's own worker threads process the batch of the main thread.
        paths = self._batch_paths.get(current_thread()) or self._batch_paths.get(main_thread(), ())
        if (text := self._format_exception(warning, paths)) not in self._logged_warnings:
            self._logged_warnings.add(text)
            self._write_line(f"sktexture: warning: {text}")

    def log_error(self, error: Exception, path: Path | None = None) -> None:
        """Report `error`, and name the file `path` that caused it."""
        self.error_count += 1
        if self.options.debug:
            traceback.print_exception(error)
        text = self._format_exception(error, [path] if path else [])
        prefix = f"'{path}': " if path and str(path) not in text else ""
        self._write_line(f"sktexture: error: {prefix}{text}")

    def make_progress_bar(self, title: str, total: int | None = None, **style: Any) -> Any:
        from tqdm import tqdm

        if not sys.stderr.isatty():
            style |= {"mininterval": _LOG_INTERVAL, "maxinterval": _LOG_INTERVAL}
        return tqdm(
            desc=title, total=total, unit="image", disable=self.options.quiet, miniters=0, **style
        )

    @contextmanager
    def show_elapsed_time(self, title: str) -> Iterator[None]:
        """Show a timer during a step of unknown duration."""
        finished = Event()

        def refresh_timer(bar: Any) -> None:
            while not finished.wait(1):
                bar.update(0)

        with self.make_progress_bar(title, bar_format="{desc}: {elapsed}") as bar:
            (thread := Thread(target=refresh_timer, args=(bar,), daemon=True)).start()
            try:
                yield
            finally:
                finished.set()
                thread.join()
