"""The decorators that compile this package's kernels with Numba."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

_compile: Any = numba.njit  # Its type stubs lack the options that shorten compilation.

# The flags nnan and ninf are omitted, because NaN marks missing data.
_FAST_MATH = {"nsz", "arcp", "contract", "reassoc"}
# A kernel may use compiled code and constants only from these packages and its own.
_SHARED_DIRECTORIES = [
    Path(__file__).parents[1] / name for name in ("_compile", "filters", "stats")
]


@cache
def _hash_sources(directory: Path) -> str:
    files = sorted(file for path in {directory, *_SHARED_DIRECTORIES} for file in path.glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def _raise_jit_disabled(*arguments: Any) -> None:
    raise RuntimeError(
        "sktexture's kernels cannot run without compilation. Unset NUMBA_DISABLE_JIT."
    )


def compile_kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use. Kernels are serial and release the GIL, so threads and forks work."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return _raise_jit_disabled
    # Numba invalidates its cache only when the function's own file changes. It names cache files
    # after __qualname__, so a hash there extends the check to the files that the kernel may use.
    function.__qualname__ += "_" + _hash_sources(Path(function.__code__.co_filename).parent)
    options = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy", **options}
    try:
        return _compile(function, cache=True, no_cfunc_wrapper=True, **options)
    except RuntimeError:  # Neither the package nor the user's cache directory is writable.
        return _compile(function, no_cfunc_wrapper=True, **options)


def compile_inline(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a function that only kernels call; it is inlined and cached along with them."""
    return _compile(
        function,
        error_model="numpy",
        forceinline=True,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        **{"fastmath": _FAST_MATH, **options},
    )


def compile_leaf(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `compile_inline`, but without reference counting, so `function` must not allocate arrays.

    In a short loop, counting references to array arguments costs more than the loop's body.
    """
    return compile_inline(function, _nrt=False)
