"""Running a function on many files, and continuing after those that fail."""

import errno
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import batched
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from threadpoolctl import threadpool_limits

from ._console import Console

# Images per model call: enough to amortize the call's overhead and to occupy its workers.
_BATCH_SIZE = 128
# About ten seconds of work. A worker process takes about two to import its libraries.
_MIN_PIXELS_FOR_PROCESSES = 2**26


def select_backend(images: Iterable[Any]) -> AbstractContextManager:
    """Select joblib's threading backend, unless `images` justify starting processes."""
    if sum(image.shape[0] * image.shape[1] for image in images) > _MIN_PIXELS_FOR_PROCESSES:
        return nullcontext()
    return parallel_config("threading", n_jobs=effective_n_jobs(None))


def _try_call(function: Callable, argument: Any, paths: Sequence[Path], console: Console) -> Any:
    """Return ``function(argument)``, or its exception if that concerns only the files `paths`."""
    try:
        with console.resolve_indices(paths):
            return function(argument)
    except (OSError, ValueError, MemoryError) as error:
        # On a full disk, every remaining file would fail too.
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise
        return error


def _collect_results(
    paths: Sequence[Path], results: Iterator[Any], title: str, console: Console
) -> dict[Path, Any]:
    successes = {}
    with console.make_progress_bar(title, len(paths)) as bar:
        for path, result in zip(paths, results, strict=True):
            if isinstance(result, Exception):
                console.log_error(result, path)
            else:
                successes[path] = result
            bar.update()
    if not successes:
        raise ValueError("No image could be used.")
    return successes


def map_files(
    function: Callable[[Path], Any], paths: Sequence[Path], title: str, console: Console
) -> dict[Path, Any]:
    """Return ``function(path)`` for each path that succeeds, and log the errors of the others.

    Files run in parallel if there are at least two per job. Otherwise, the jobs go to their tiles.
    """
    if not 1 < (n_jobs := effective_n_jobs(None)) <= len(paths) // 2:
        results = (_try_call(function, path, [path], console) for path in paths)
        return _collect_results(paths, results, title, console)
    with (
        threadpool_limits(1),
        Parallel(n_jobs, prefer="threads", return_as="generator") as parallel,
    ):
        results = parallel(delayed(_try_call)(function, path, [path], console) for path in paths)
        return _collect_results(paths, results, title, console)


def map_batches(
    function: Callable[[list[Any]], Any], images: dict[Path, Any], title: str, console: Console
) -> dict[Path, Any]:
    """Like `map_files`, for a `function` that takes a list of images and returns a row for each."""

    def compute_rows(paths: Sequence[Path]) -> list[Any]:
        rows = _try_call(function, [images[path] for path in paths], paths, console)
        if not isinstance(rows, Exception):
            return list(rows)
        # Bisect a failed batch to isolate the invalid images.
        middle = len(paths) // 2
        return compute_rows(paths[:middle]) + compute_rows(paths[middle:]) if middle else [rows]

    batches = batched(images, _BATCH_SIZE, strict=False)
    rows = (row for paths in batches for row in compute_rows(paths))
    with select_backend(images.values()):
        return _collect_results(list(images), rows, title, console)
