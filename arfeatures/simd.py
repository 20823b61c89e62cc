"""Vector registers for compiled loops.

Numba vectorizes only innermost loops, and so sends every partial sum through memory. With `load` and `store`, a
convolution or a matrix product keeps its sums in registers. LLVM maps the vectors to whatever the processor has.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

LANES = 16  # values in a vector: one register of AVX-512, two of AVX2 or four of NEON

_LLVM_VECTOR, _LLVM_SUMS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
Vector = Any
_intrinsic: Callable[[Any], Any] = extending.intrinsic


class _VectorType(types.Type):
    pass


_VECTOR, _SUMS = _VectorType("vector"), _VectorType("sums")


@extending.register_model(_VectorType)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _LLVM_VECTOR if kind == _VECTOR else _LLVM_SUMS)


def zeros(count: int, dtype: type = np.float32) -> np.ndarray:
    """An array that starts on a vector's boundary."""
    values: np.ndarray = np.zeros(count + 4 * LANES, dtype)
    start = -values.ctypes.data % (4 * LANES) // values.itemsize
    return values[start : start + count]


def _address(context: Any, builder: Any, signature: Any, arguments: Any, at: int = 0, kind: Any = _LLVM_VECTOR) -> Any:
    """From an array, which is the argument `at`, and the index after it."""
    data = context.make_array(signature.args[at])(context, builder, arguments[at]).data
    return builder.bitcast(builder.gep(data, [arguments[at + 1]]), kind.as_pointer())


def _indices(values: Sequence[int]) -> Any:
    return ir.VectorType(ir.IntType(32), len(values))(list(values))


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
def no_sums(_: Any) -> Any:
    """LANES 32-bit integers, all zero."""
    return _SUMS(), lambda *_: _LLVM_SUMS(None)


@_intrinsic
def add_pairs(_: Any, sums: Any, inputs: Any, at: Any, weights: Any, start: Any) -> Any:
    """Each sum gains the dot product of two int16 inputs with its own two int16 weights. x86 does that in one step."""

    def build(*call: Any) -> Any:
        builder, narrow, wide = call[1], *(ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
        pair = builder.load(_address(*call, 1, ir.IntType(32)), align=2)
        pairs = builder.shuffle_vector(
            *[builder.insert_element(_LLVM_SUMS(None), pair, ir.IntType(32)(0))] * 2, _LLVM_SUMS(None)
        )
        factors = builder.bitcast(pairs, narrow), builder.load(_address(*call, 3, narrow), align=2)
        products = builder.mul(*(builder.sext(factor, wide) for factor in factors))
        halves = (builder.shuffle_vector(products, products, _indices(range(k, 2 * LANES, 2))) for k in (0, 1))
        return builder.add(call[3][0], builder.add(*halves))

    return _SUMS(_SUMS, inputs, types.intp, weights, types.intp), build


@_intrinsic
def as_floats(_: Any, sums: Any) -> Any:
    return _VECTOR(_SUMS), lambda _, builder, __, arguments: builder.sitofp(arguments[0], _LLVM_VECTOR)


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


@extending.type_callable(abs)
def _type_abs(_: Any) -> Any:
    return lambda values: _VECTOR if values == _VECTOR else None


@extending.lower_builtin(abs, _VectorType)
def _abs(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
    signature = ir.FunctionType(_LLVM_VECTOR, [_LLVM_VECTOR])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.fabs.v{LANES}f32"), arguments)


def _bits(builder: Any, left: Any, right: Any) -> Any:
    return builder.zext(builder.bitcast(builder.fcmp_ordered(">=", left, right), ir.IntType(LANES)), ir.IntType(64))


maximum = _function(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
evens = _function(lambda builder, a, b: builder.shuffle_vector(a, b, _indices(range(0, 2 * LANES, 2))))
at_least = _function(_bits, types.int64)  #: a bit for each lane, the first lowest
_operator(operator.add, "fadd")
_operator(operator.sub, "fsub")
_operator(operator.mul, "fmul")
