"""A thread-safe limit of one thread on BLAS and OpenMP."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

from threadpoolctl import OpenBLASController, get_cached_controller


def _set_threads(library: Any, n_threads: int) -> None:
    library.set_num_threads(n_threads)
    # Otherwise threadpoolctl ignores later calls from other threads, and any thread may release.
    OpenBLASController.clear_controlling_thread()


class _SharedLimit:
    """A reference-counted limit on process-wide pools. The last release restores their sizes."""

    def __init__(self) -> None:
        self.lock, self.n_holders = Lock(), 0
        self.original_sizes: list[tuple[Any, int]] = []

    def acquire(self, libraries: list[Any]) -> None:
        with self.lock:
            self.n_holders += 1
            for library in libraries:
                if (n_threads := library.num_threads) != 1:
                    _set_threads(library, 1)
                    if library.num_threads == 1:
                        self.original_sizes.append((library, n_threads))

    def release(self) -> None:
        with self.lock:
            self.n_holders -= 1
            while self.original_sizes and self.n_holders == 0:
                _set_threads(*self.original_sizes.pop())


_SHARED_LIMIT = _SharedLimit()
if hasattr(os, "register_at_fork"):  # A forked child could inherit the lock in its locked state.
    os.register_at_fork(after_in_child=lambda: setattr(_SHARED_LIMIT, "lock", Lock()))


def _is_per_thread(library: Any) -> bool:
    """Return whether the library's thread limit applies only to the calling thread."""
    api, layer = library.internal_api, getattr(library, "threading_layer", None)
    return api in ("openmp", "mkl") or (api, layer) == ("openblas", "openmp")


@contextmanager
def limit_threads() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread, as a context manager or decorator.

    This avoids oversubscription, and makes results reproducible: the rounding of a matrix product
    depends on the number of threads.
    """
    libraries = get_cached_controller().lib_controllers
    per_thread_sizes = [(lib, lib.num_threads) for lib in libraries if _is_per_thread(lib)]
    _SHARED_LIMIT.acquire([lib for lib in libraries if not _is_per_thread(lib)])
    try:
        for library, _ in per_thread_sizes:
            library.set_num_threads(1)
        yield
    finally:
        for library, n_threads in per_thread_sizes:
            library.set_num_threads(n_threads)
        _SHARED_LIMIT.release()
