"""Numba compilation decorators, and SIMD vectors for kernels."""

from . import simd
from ._jit import compile_inline, compile_kernel, compile_leaf

__all__ = ["compile_inline", "compile_kernel", "compile_leaf", "simd"]
