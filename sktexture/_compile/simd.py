"""Vectors of 16 floats for Numba kernels.

LLVM vectorises simple loops by itself, but it does not keep several vector sums in registers
across a loop, which is what filters and table look-ups need. These vectors are plain LLVM
vectors, so they compile for any processor. They support ``+ - * /`` and `maximum`, with
each other and with scalars. Loads and stores take a flat index and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from ._jit import compile_inline

LANES = 16
# Callers do not pass the typing context that the decorated functions take.
intrinsic: Any = extending.intrinsic
_FLAGS = ("contract", "nsz")
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class Vector(types.Type):
    def __init__(self, dtype: Any):
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector):
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, LANES))


def _broadcast_scalar(
    context: Any, builder: Any, value: Any, value_type: Any, vector: Vector
) -> Any:
    if isinstance(value_type, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    lane = context.cast(builder, value, value_type, vector.dtype)
    first = builder.insert_element(empty, lane, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, _INTEGERS(None))


def _get_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    vector = context.get_value_type(Vector(signature.args[0].dtype))
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), vector.as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_get_address(context, builder, signature, arguments), align=4)

    return Vector(array.dtype)(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _get_address(context, builder, signature, arguments), align=4)

    return types.none(array, types.intp, Vector(array.dtype)), emit


@intrinsic
def store_first(typing: Any, array: Any, index: Any, vector: Any, count: Any) -> Any:
    """Store only the first `count` lanes. It compiles much faster than a scalar loop."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        limit = _broadcast_scalar(context, builder, arguments[3], types.intp, Vector(types.int32))
        mask = builder.icmp_signed("<", _INTEGERS(list(range(LANES))), limit)
        address = _get_address(context, builder, signature, arguments)
        values = arguments[2], address, ir.IntType(32)(4), mask
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        name = f"llvm.masked.store.v{LANES}f{array.dtype.bitwidth}.p0"
        builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return types.none(array, types.intp, Vector(array.dtype), types.intp), emit


@intrinsic
def zeros_like(typing: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return Vector(array.dtype)(array), emit


def _emit_minimum(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


def _define_reduction(combine: Callable[..., Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (value,) = arguments
        for shift in (8, 4, 2, 1):
            rolled = _INTEGERS([(lane + shift) % LANES for lane in range(LANES)])
            value = combine(builder, value, builder.shuffle_vector(value, value, rolled))
        return builder.extract_element(value, ir.IntType(32)(0))

    return intrinsic(lambda typing, vector: (vector.dtype(vector), emit))


# Horizontal reductions: the sum and the minimum of a vector's lanes.
reduce_add, reduce_min = _define_reduction(ir.IRBuilder.fadd), _define_reduction(_emit_minimum)


def maximum(first: Any, second: Any) -> Any:
    """Return the lane-wise maximum, or `second` where `first` is NaN."""
    return np.fmax(first, second)


def minimum(first: Any, second: Any) -> Any:
    """Return the lane-wise minimum, or `second` where `first` is NaN."""
    return np.fmin(first, second)


def copysign(magnitude: Any, sign: Any) -> Any:
    return np.copysign(magnitude, sign)


def _wrap_llvm_intrinsic(name: str) -> Any:
    def emit(builder: Any, *values: Any) -> Any:
        signature = ir.FunctionType(_FLOATS, [_FLOATS] * len(values))
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v16f32")
        return builder.call(function, values)

    return emit


def _define_binary(emit: Callable[..., Any], *functions: Any) -> None:
    def get_result_type(first: Any, second: Any) -> Any:
        return next((operand for operand in (first, second) if isinstance(operand, Vector)), None)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return emit(
            builder,
            *(_broadcast_scalar(context, builder, *p, signature.return_type) for p in pairs),
        )

    for function in functions:
        type_callable(function)(lambda context: get_result_type)
        for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(function, *operands)(lower)


_define_binary(lambda b, x, y: b.fadd(x, y, flags=_FLAGS), operator.add, operator.iadd)
_define_binary(lambda b, x, y: b.fsub(x, y, flags=_FLAGS), operator.sub)
_define_binary(lambda b, x, y: b.fmul(x, y, flags=_FLAGS), operator.mul)
_define_binary(lambda b, x, y: b.fdiv(x, y), operator.truediv)
_define_binary(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y), maximum)
_define_binary(_emit_minimum, minimum)
_define_binary(_wrap_llvm_intrinsic("copysign"), copysign)


def _define_unary(emit: Callable[..., Any]) -> Any:
    @intrinsic
    def function(typing: Any, vector: Any) -> Any:
        float_vector = Vector(types.float32)
        return float_vector(float_vector), lambda context, builder, _, arguments: emit(
            builder, *arguments
        )

    return function


absolute, floor, sqrt = (
    _define_unary(_wrap_llvm_intrinsic(name)) for name in ("fabs", "floor", "sqrt")
)
# A piecewise linear approximation of 2**23 * log2(x), exact at powers of two.
float_bits = _define_unary(
    lambda b, x: b.sitofp(b.sub(b.bitcast(x, _INTEGERS), _INTEGERS(127 << 23)), _FLOATS)
)
# floor(log2 x) for positive x, and 2 ** x for integer x, by bit manipulation.
_get_exponent = _define_unary(
    lambda b, x: b.sitofp(
        b.sub(b.ashr(b.bitcast(x, _INTEGERS), _INTEGERS(23)), _INTEGERS(127)), _FLOATS
    )
)
_power_of_two = _define_unary(
    lambda b, x: b.bitcast(
        b.shl(b.add(b.fptosi(x, _INTEGERS), _INTEGERS(127)), _INTEGERS(23)), _FLOATS
    )
)


@compile_inline
def log(x: Any) -> Any:
    """Natural logarithm of positive, normal float32 values."""
    exponent = _get_exponent(x * 2**0.5)
    mantissa = x * _power_of_two(0 - exponent)
    ratio = (mantissa - 1) / (mantissa + 1)
    square = ratio * ratio
    series = 2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7)))
    return exponent * np.log(2.0) + ratio * series


@compile_inline
def exp(x: Any) -> Any:
    """Exponential of float32 values below 88; the result stays above 1e-26."""
    x = maximum(x, -60)
    exponent = floor(x * (1 / np.log(2.0)) + 0.5)
    r = x - exponent * np.log(2.0)
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return series * _power_of_two(exponent)
