"""Parallel execution of independent tasks through joblib.

`sklearn.utils.parallel` is not used, because it runs each task in `warnings.catch_warnings`, which
is not thread-safe: a filter that the caller adds while it consumes results can be discarded.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from numpy.typing import NDArray
from tqdm import tqdm

from ._threads import limit_threads

_MIN_ROWS_PER_THREAD = 2**15


def count_jobs(n_jobs: int | None) -> int:
    """Return the effective number of workers, or 1 inside a joblib worker to avoid oversubscription."""
    return 1 if get_active_backend()[0].nesting_level else effective_n_jobs(n_jobs)


def map_parallel(
    function: Callable[..., Any],
    tasks: Iterable[tuple],
    n_tasks: int,
    n_jobs: int | None,
    progress: bool = False,
    prefer: str = "threads",
) -> Iterator[Any]:
    """Yield ``function(*task)`` for each task, in order. `tasks` is consumed lazily to bound memory."""
    n_jobs = 1 if 1 in (n_jobs, n_tasks) else min(count_jobs(n_jobs), n_tasks)
    results: Iterable[Any] = (function(*task) for task in tasks)
    if n_jobs > 1:
        from sklearn import get_config  # Deferred, so that filters and stats import quickly.

        can_stream = get_active_backend(prefer=prefer)[0].supports_return_generator
        parallel = Parallel(
            n_jobs, prefer=prefer, batch_size=1, return_as="generator" if can_stream else "list"
        )
        run_task = delayed(partial(_run_in_worker, get_config(), function))
        results = parallel(run_task(*task) for task in tasks)
    yield from tqdm(results, total=n_tasks) if progress else results


def _run_in_worker(config: dict[str, Any], function: Callable[..., Any], *task: Any) -> Any:
    from sklearn import config_context

    # Each worker occupies a core, so BLAS threads would oversubscribe the processor.
    with config_context(**config), limit_threads():
        return function(*task)


def apply_to_row_chunks(
    function: Callable[..., Any], arrays: tuple[NDArray, ...], n_jobs: int | None
) -> None:
    """Call `function` in threads on corresponding row chunks of `arrays`, for its side effects."""
    n_threads = min(count_jobs(n_jobs), len(arrays[0]) // _MIN_ROWS_PER_THREAD)
    if n_threads <= 1:
        function(*arrays)
        return
    with ThreadPoolExecutor(n_threads) as threads:
        list(threads.map(function, *(np.array_split(array, n_threads) for array in arrays)))
