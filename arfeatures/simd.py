"""Vector registers for compiled loops.

Numba vectorizes only innermost loops, and so sends every partial sum through memory. With `load` and `store`, a
convolution or a matrix product keeps its sums in registers. LLVM maps the vectors to whatever the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import extending, types

LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8  # float32 values in a vector

_LLVM_VECTOR = ir.VectorType(ir.FloatType(), LANES)
Vector = Any
_intrinsic: Callable[[Any], Any] = extending.intrinsic


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("vector")


@extending.register_model(_VectorType)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _LLVM_VECTOR)


@extending.register_jitable
def zeros(count: int) -> np.ndarray:
    """A float32 array that starts on a vector's boundary."""
    values = np.zeros(count + LANES, np.float32)
    start = (LANES - np.int64(values.ctypes.data) // 4 % LANES) % LANES
    return values[start : start + count]


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _LLVM_VECTOR.as_pointer())


def _spread(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _VECTOR:
        return value
    first = builder.insert_element(
        _LLVM_VECTOR(None), context.cast(builder, value, kind, types.float32), ir.IntType(32)(0)
    )
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


@_intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """LANES values of a contiguous float32 array, from a flat index that is not checked."""
    return _VECTOR(array, types.intp), lambda *call: call[1].load(_address(*call), align=4)


@_intrinsic
def store(_: Any, array: Any, start: Any, values: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, _VECTOR), build


@_intrinsic
def trailing_zeros(_: Any, bits: Any) -> Any:
    return bits(bits), lambda _, builder, __, arguments: builder.cttz(arguments[0], ir.IntType(1)(1))


def _lowered(emit: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    """For two vectors, or a vector and a number."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(
            builder, *(_spread(context, builder, *each) for each in zip(signature.args, arguments, strict=True))
        )

    return build


def _function(emit: Callable[[Any, Any, Any], Any], result: Any = _VECTOR) -> Any:
    return _intrinsic(lambda _, left, right: (result(left, right), _lowered(emit)))


def _operator(symbol: Callable[..., Any], instruction: str) -> None:
    extending.type_callable(symbol)(lambda _: lambda left, right: _VECTOR if right == _VECTOR else None)
    build = _lowered(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    extending.lower_builtin(symbol, types.Any, _VectorType)(build)


def _bits(builder: Any, left: Any, right: Any) -> Any:
    return builder.zext(builder.bitcast(builder.fcmp_ordered(">=", left, right), ir.IntType(LANES)), ir.IntType(64))


maximum = _function(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _function(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
at_least = _function(_bits, types.int64)  #: a bit for each lane, the first lowest
_operator(operator.add, "fadd")
_operator(operator.sub, "fsub")
_operator(operator.mul, "fmul")
