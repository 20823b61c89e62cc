"""Vector registers for compiled loops.

Numba vectorizes only innermost loops, and so sends every partial sum through memory. A `Vector` of float32 stays in
registers, and has +, -, * and / with others and with numbers. `Words` are twice as many 16-bit integers, with + and -.
LLVM maps both to whatever the processor has. Arrays here are contiguous, and their indices are flat and not checked.
"""

import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

LANES = 16  # values in a vector: one register of AVX-512, two of AVX2 or four of NEON
WORDS = 2 * LANES
ALIGNMENT = 4 * LANES  # bytes

Vector = Any
Words = Any
_FLOAT, _BYTE, _SHORT, _INT = ir.FloatType(), ir.IntType(8), ir.IntType(16), ir.IntType(32)
_FLOATS, _INTS, _SHORTS = ir.VectorType(_FLOAT, LANES), ir.VectorType(_INT, LANES), ir.VectorType(_SHORT, WORDS)


class _VectorType(types.Type):
    pass


_VECTOR, _SUMS, _WORDS = _VectorType("vector"), _VectorType("sums"), _VectorType("words")
_LAYOUTS = {_VECTOR: _FLOATS, _SUMS: _INTS, _WORDS: _SHORTS}


@extending.register_model(_VectorType)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _LAYOUTS[kind])


def zeros(count: int, dtype: type = np.float32) -> np.ndarray:
    """An array that starts on a vector's boundary."""
    values: np.ndarray = np.zeros(count + ALIGNMENT, dtype)
    start = -values.ctypes.data % ALIGNMENT // values.itemsize
    return values[start : start + count]


@extending.intrinsic(prefer_literal=True)
def _local(_: Any, count: Any, dtype: Any) -> Any:
    def build(context: Any, builder: Any, *_: Any) -> Any:
        element, number = context.get_data_type(kind.dtype), lambda value: context.get_constant(types.intp, value)
        data, size = cgutils.alloca_once(builder, element, count.literal_value), context.get_abi_sizeof(element)
        data.align, array = ALIGNMENT, context.make_array(kind)(context, builder)
        shape, strides = [number(count.literal_value)], [number(size)]
        context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=number(size), meminfo=None)
        return array._getvalue()

    kind = types.Array(dtype.dtype, 1, "C")
    return (kind(count, dtype), build) if isinstance(count, types.IntegerLiteral) else None


#: `local(count, dtype)`: an aligned array on the stack, until its function returns. The count is a constant.
local: Callable[[int, Any], np.ndarray] = cast(Any, _local)


def _lowered(emit: Callable[..., Any]) -> Callable[..., Any]:
    """`emit(builder, *arguments)` gets an array as a pointer, and a number as float32 or int64."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def plain(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            number = types.float32 if isinstance(kind, types.Float) else types.int64
            return value if isinstance(kind, _VectorType) else context.cast(builder, value, kind, number)

        result = emit(builder, *map(plain, signature.args, arguments, strict=True))
        return context.get_dummy_value() if signature.return_type == types.none else result

    return build


def _operation(result: Any = None) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turns a function that emits code into one that compiled loops call, without its first argument.

    Its `result` is by default of the same kind as its first operand.
    """

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        typer: Any = lambda *kinds: result or kinds[0]  # noqa: E731
        typer.pysig = inspect.Signature(list(inspect.signature(emit).parameters.values())[1:])
        extending.type_callable(emit)(lambda _: typer)
        extending.lower_builtin(emit, types.VarArg(types.Any))(_lowered(emit))
        return emit

    return define


def _operator(symbol: Callable[..., Any], instruction: str) -> None:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        if left.type == _SHORTS:
            return getattr(builder, instruction)(left, right)
        return getattr(builder, f"f{instruction}")(_spread(builder, left), _spread(builder, right), flags=["contract"])

    def typer(left: Any, right: Any) -> Any:
        return _VECTOR if _VECTOR in (left, right) else _WORDS if left == right == _WORDS else None

    extending.type_callable(symbol)(lambda _: typer)
    for kinds in ((_VectorType, _VectorType), (types.Number, _VectorType), (_VectorType, types.Number)):
        extending.lower_builtin(symbol, *kinds)(_lowered(emit))


_operator(operator.add, "add")
_operator(operator.sub, "sub")
_operator(operator.mul, "mul")
_operator(operator.truediv, "div")


def _at(builder: Any, array: Any, index: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(array, [index]), kind.as_pointer())


def _pick(builder: Any, lanes: Sequence[int], first: Any, second: Any = None) -> Any:
    return builder.shuffle_vector(first, second or first, ir.VectorType(_INT, len(lanes))(list(lanes)))


def _repeated(builder: Any, value: Any) -> Any:
    return _pick(builder, [0] * LANES, builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _INT(0)))


def _spread(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    return _repeated(builder, value if value.type == _FLOAT else builder.sitofp(value, _FLOAT))


def _converted(builder: Any, values: Any) -> Any:
    if values.type == _FLOATS:
        return values
    return (builder.uitofp if values.type.element == _BYTE else builder.sitofp)(values, _FLOATS)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [each.type for each in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments, fastmath=["fast"])


@_operation(_VECTOR)
def load(builder: Any, array: Any, start: Any) -> Any:
    """From float32, int16 or uint8."""
    return _converted(
        builder, builder.load(_at(builder, array, start, ir.VectorType(array.type.pointee, LANES)), align=1)
    )


@_operation(_VECTOR)
def load_rows(builder: Any, array: Any, start: Any, stride: Any) -> Any:
    """Half a vector from each of two rows."""
    half = ir.VectorType(_FLOAT, LANES // 2)
    rows = (builder.load(_at(builder, array, at, half), align=4) for at in (start, builder.add(start, stride)))
    return _pick(builder, range(LANES), *rows)


@_operation(_VECTOR)
def load_mixed(builder: Any, array: Any, start: Any, first: Any, second: Any, third: Any) -> Any:
    """Of pixels that have three bytes each: their rounded sums under these weights, which are in 32768ths."""
    # Each quarter of the pixels has 16 bytes of its own, since x86 shuffles no further than that at once.
    starts, sixteen = (0, 12, 24, 32), ir.VectorType(_BYTE, 16)
    parts = [builder.load(_at(builder, array, builder.add(start, start.type(at)), sixteen), align=1) for at in starts]
    places = [16 * (n // 4) - starts[n // 4] + 3 * n + channel for n in range(LANES) for channel in (0, 1, 2, 2)]
    pixels = _pick(builder, places, _pick(builder, range(32), *parts[:2]), _pick(builder, range(32), *parts[2:]))
    words, sums = builder.bitcast(pixels, _SHORTS), _INTS([2**14] * LANES)
    low, high = builder.and_(words, _SHORTS([255] * WORDS)), builder.lshr(words, _SHORTS([8] * WORDS))
    for channels, weights in (low, builder.or_(first, builder.shl(third, third.type(16)))), (high, second):
        # If LLVM could see the weights, it would multiply by each of them apart.
        hidden = builder.asm(ir.FunctionType(_INT, [_INT]), "", "=r,0", [builder.trunc(weights, _INT)], False)
        sums = add_pairs(builder, sums, channels, builder.bitcast(_repeated(builder, hidden), _SHORTS))
    return builder.sitofp(builder.lshr(sums, _INTS([15] * LANES)), _FLOATS)


@_operation(types.UniTuple(_VECTOR, 4))
def load_squares(builder: Any, array: Any, stride: Any, left: Any, top: Any) -> Any:
    """Of an image of 8 or 16 bits: the four pixels from each (left, top), row by row."""
    element, rows = array.type.pointee, []
    starts = builder.mul(builder.fptosi(top, _INTS), _repeated(builder, builder.trunc(stride, _INT)))
    starts = builder.add(starts, builder.fptosi(left, _INTS))
    indices = [builder.zext(builder.extract_element(starts, _INT(lane)), stride.type) for lane in range(LANES)]
    for row in (array, builder.gep(array, [stride])):
        words = _INTS(None)  # each holds both pixels of its row, and for bytes two more
        for lane, index in enumerate(indices):
            words = builder.insert_element(words, builder.load(_at(builder, row, index, _INT), align=1), _INT(lane))
        for pixels in (words, builder.lshr(words, _INTS([element.width] * LANES))):
            rows.append(builder.sitofp(builder.and_(pixels, _INTS([2**element.width - 1] * LANES)), _FLOATS))
    return cgutils.pack_array(builder, rows)


@_operation(types.none)
def store(builder: Any, array: Any, start: Any, values: Any) -> None:
    """Into integers, values are rounded. They must fit."""
    values = _spread(builder, values)
    if (kind := ir.VectorType(array.type.pointee, values.type.count)) != values.type:
        values = builder.trunc(builder.fptosi(_call(builder, "rint", _FLOATS, values), _INTS), kind)
    builder.store(values, _at(builder, array, start, kind), align=1)


@_operation(types.none)
def prefetch(builder: Any, array: Any, index: Any) -> None:
    """Starts to bring it into the cache. Any index is harmless."""
    arguments = _at(builder, array, index, _BYTE), _INT(0), _INT(3), _INT(1)  # to read, for long, as data
    signature = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0"), arguments)


@_operation(_VECTOR)
def full(builder: Any, value: Any) -> Any:
    return _spread(builder, value)


def _compared(builder: Any, comparison: str, values: Any, others: Any) -> Any:
    if values.type == _SHORTS:
        return builder.icmp_signed(comparison, values, others)
    # Without a flag, Numba would add those that rule out NaN.
    return builder.fcmp_ordered(comparison, values, others, flags=["nsz"])


def _either(builder: Any, comparison: str, values: Any, others: Any) -> Any:
    others = _spread(builder, others)
    return builder.select(_compared(builder, comparison, values, others), values, others)


@_operation()
def maximum(builder: Any, values: Any, others: Any) -> Any:
    """The others, where the values are NaN."""
    return _either(builder, ">", values, others)


@_operation(_VECTOR)
def minimum(builder: Any, values: Any, others: Any) -> Any:
    return _either(builder, "<", values, others)


@_operation()
def absolute(builder: Any, values: Any) -> Any:
    if values.type == _SHORTS:
        return _either(builder, ">", values, builder.sub(_SHORTS(None), values))
    return _call(builder, "fabs", _FLOATS, values)


@_operation(_VECTOR)
def floor(builder: Any, values: Any) -> Any:
    return _call(builder, "floor", _FLOATS, values)


@_operation(_VECTOR)
def sqrt(builder: Any, values: Any) -> Any:
    return _call(builder, "sqrt", _FLOATS, values)


@_operation(types.float32)
def total(builder: Any, values: Any) -> Any:
    return _call(builder, "vector.reduce.fadd", _FLOAT, _FLOAT(-0.0), values)


@_operation(types.float32)
def highest(builder: Any, values: Any) -> Any:
    return _call(builder, "vector.reduce.fmax", _FLOAT, values)


@_operation(types.int64)
def at_least(builder: Any, values: Any, bounds: Any) -> Any:
    """A bit for each lane, the first lowest."""
    lanes = _compared(builder, ">=", values, _spread(builder, bounds))
    return builder.zext(builder.bitcast(lanes, ir.IntType(values.type.count)), ir.IntType(64))


@_operation(types.int64)
def trailing_zeros(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(0))


@_operation(_SUMS)
def no_sums(builder: Any) -> Any:
    """A 32-bit integer for each lane, all zero."""
    return _INTS(None)


@_operation(_WORDS)
def load_words(builder: Any, array: Any, start: Any) -> Any:
    return builder.load(_at(builder, array, start, _SHORTS), align=2)


@_operation(_WORDS)
def full_words(builder: Any, value: Any) -> Any:
    return _pick(builder, [0] * WORDS, _repeated(builder, builder.trunc(value, _SHORT)))


@_operation(_WORDS)
def repeated_pair(builder: Any, array: Any, start: Any) -> Any:
    """Two words, again and again. On x86 that is quicker than repeating one."""
    return builder.bitcast(_repeated(builder, builder.load(_at(builder, array, start, _INT), align=2)), _SHORTS)


@_operation(_WORDS)
def scaled(builder: Any, words: Any, fractions: Any) -> Any:
    """The upper halves of their products, as unsigned numbers."""
    wide = ir.VectorType(_INT, WORDS)
    products = builder.mul(builder.zext(words, wide), builder.zext(fractions, wide))
    return builder.trunc(builder.lshr(products, wide([_SHORT.width] * WORDS)), _SHORTS)


@_operation(_WORDS)
def halved(builder: Any, words: Any) -> Any:
    """As unsigned numbers."""
    return builder.lshr(words, _SHORTS([1] * WORDS))


@_operation(_WORDS)
def evens(builder: Any, first: Any, second: Any) -> Any:
    return _pick(builder, range(0, 2 * WORDS, 2), first, second)


@_operation(_SUMS)
def add_pairs(builder: Any, sums: Any, words: Any, factors: Any) -> Any:
    """Each sum gains the dot product of two words with their factors. x86 does that in one step."""
    products = builder.mul(*(builder.sext(each, ir.VectorType(_INT, WORDS)) for each in (words, factors)))
    return builder.add(sums, builder.add(*(_pick(builder, range(first, WORDS, 2), products) for first in (0, 1))))


@_operation(_VECTOR)
def as_floats(builder: Any, sums: Any) -> Any:
    return builder.sitofp(sums, _FLOATS)
