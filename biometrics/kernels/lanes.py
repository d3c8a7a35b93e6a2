"""Sixteen int16, int32, int64 or float32 values that a numba kernel handles as one.

They are for loops that the compiler would leave scalar, and LLVM splits them to fit any processor's
registers. Operators work lane by lane, and a number on either side stands for itself in every
lane. A place in an array is a row and a column, or one position in the flattened array. Arrays must
be C-contiguous, and nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from .compiling import helper
from .simd import call_llvm, intrinsic, repeat_vector, vector_function, vector_pointer

LANES = 16

Vector: TypeAlias = Any  # a value of type `Lanes`, which exists in compiled code only


class Lanes(types.Type):
    def __init__(self, dtype: types.Number) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@extending.register_model(Lanes)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


INTS, LONGS, FLOATS = Lanes(types.int32), Lanes(types.int64), Lanes(types.float32)
SHORTS = Lanes(types.int16)


def _spread(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    if given == lanes:
        return value
    return repeat_vector(builder, context.cast(builder, value, given, lanes.dtype), LANES)


def _unary(emit: Callable[..., Any], result: Any) -> Any:
    @intrinsic
    def function(typing: Any, lanes: Any) -> Any:
        return result(lanes), lambda context, builder, signature, values: emit(builder, *values)

    return function


def _binary(on_ints: Any, on_floats: Any = None) -> Any:
    @intrinsic
    def function(typing: Any, left: Any, right: Any) -> Any:
        lanes = left if isinstance(left, Lanes) else right

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            spread = [_spread(context, builder, *pair, lanes) for pair in pairs]
            return (on_floats if lanes == FLOATS else on_ints)(builder, *spread)

        return lanes(left, right), generate

    return function


def _define(symbols: list[Any], function: Any) -> None:
    def choose(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return lambda left, right: function(left, right)

    # numba wants the two signatures equal, so neither can be annotated.
    for symbol in symbols:
        extending.overload(symbol)(choose)


def _pick(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


_B = ir.IRBuilder
_define([operator.add, operator.iadd], _binary(_B.add, _B.fadd))
_define([operator.sub, operator.isub], _binary(_B.sub, _B.fsub))
_define([operator.mul, operator.imul], _binary(_B.mul, _B.fmul))
_define([operator.truediv], _binary(None, _B.fdiv))
_define([operator.and_], _binary(_B.and_))
_define([operator.or_], _binary(_B.or_))
_define([operator.xor], _binary(_B.xor))
_define([operator.lshift], _binary(_B.shl))
_define([operator.rshift], _binary(_B.ashr))

minimum = _binary(vector_function("smin"), _pick("<"))
maximum = _binary(vector_function("smax"), _pick(">"))
count_ones = _unary(vector_function("ctpop"), INTS)
absolute = _unary(vector_function("fabs"), FLOATS)
root = _unary(vector_function("sqrt"), FLOATS)
_round = vector_function("rint")
fraction = _unary(lambda b, v: b.fsub(v, _round(b, v)), FLOATS)  # from -0.5 to 0.5
lowest = _unary(vector_function("vector.reduce.smin", reduces=True), types.int32)
to_floats = _unary(lambda b, v: b.sitofp(v, ir.VectorType(ir.FloatType(), LANES)), FLOATS)
to_ints = _unary(lambda b, v: b.fptosi(v, ir.VectorType(cgutils.int32_t, LANES)), INTS)
to_bytes = _unary(lambda b, v: b.trunc(v, ir.VectorType(cgutils.int8_t, LANES)), Lanes(types.uint8))
highest = _unary(vector_function("vector.reduce.smax", reduces=True), types.int32)
to_shorts = _unary(
    lambda b, v: b.fptosi(_round(b, v), ir.VectorType(ir.IntType(16), LANES)), SHORTS
)
short_total = _unary(vector_function("vector.reduce.add", reduces=True), types.int16)
_add_up = vector_function("vector.reduce.fadd", reduces=True)
total = _unary(lambda b, v: _add_up(b, ir.FloatType()(0), v), types.float32)


@helper
def triangle(turns: Vector) -> Vector:
    """A wave between -1/4 and 1/4. It is 99% a cosine, far cheaper, and equal on every machine."""
    return absolute(fraction(turns)) - 0.25


def _filled(lanes: Lanes) -> Any:
    @intrinsic
    def function(typing: Any, number: Any) -> Any:
        return lanes(number), lambda c, b, _, values: _spread(c, b, values[0], number, lanes)

    return function


ints, longs, floats = _filled(INTS), _filled(LONGS), _filled(FLOATS)  # a number in every lane
shorts = _filled(SHORTS)


@intrinsic
def majority(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """The bits that are set in two values or all three. LLVM misses AVX-512's one instruction."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if "+avx512f" not in context.codegen().magic_tuple()[2].split(","):
            a, b, c = values
            return builder.or_(builder.and_(a, b), builder.and_(c, builder.xor(a, b)))

        def pick(left: Any, right: Any, start: int, count: int) -> Any:
            lanes = ir.VectorType(cgutils.int32_t, count)(list(range(start, start + count)))
            return builder.shuffle_vector(left, right, lanes)

        def half(start: int) -> Any:
            parts = [pick(value, value, start, LANES // 2) for value in values]
            return call_llvm(
                builder, "x86.avx512.pternlog.q.512", parts[0].type, [*parts, cgutils.int32_t(0xE8)]
            )

        return pick(half(0), half(LANES // 2), 0, LANES)

    return LONGS(LONGS, LONGS, LONGS), generate


def _place(array: Any, column: Any) -> tuple[Any, ...]:
    """The types of an array and a place in it."""
    return array, types.intp, types.intp if isinstance(column, types.Integer) else types.none


def _address(context: Any, builder: Any, signature: Any, values: Any, count: int) -> Any:
    """Of `count` elements, at the place that the first three arguments give."""
    kind, (array, at, column) = signature.args[0], values[:3]
    if signature.args[2] != types.intp:
        return vector_pointer(context, builder, kind, array, at, count)
    array = context.make_array(kind)(context, builder, array)
    first = cgutils.get_item_pointer(context, builder, kind, array, [at, column])
    vector = ir.VectorType(context.get_data_type(kind.dtype), count)
    return builder.bitcast(first, vector.as_pointer())


@intrinsic
def load(typing: Any, array: Any, at: Any, column: Any = None) -> Any:
    """`array[at, column : column + LANES]`, or `array.flat[at : at + LANES]`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, LANES), align=1)

    return Lanes(array.dtype)(*_place(array, column)), generate


@intrinsic
def store(typing: Any, array: Any, at: Any, column: Any, lanes: Any = None) -> Any:
    """`store(array, row, column, lanes)`, or `store(array, position, lanes)`."""
    last = 3 if isinstance(lanes, Lanes) else 2

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[last], _address(context, builder, signature, values, LANES), align=1)

    value = Lanes(array.dtype)
    rest = (types.intp, value) if last == 3 else (value, types.none)
    return types.void(array, types.intp, *rest), generate


@intrinsic
def gather(typing: Any, array: Any, row: Any, columns: Any) -> Any:
    """`array[row, columns]`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = context.make_array(array)(context, builder, values[0])
        start = [values[1], cgutils.intp_t(0)]
        first = cgutils.get_item_pointer(context, builder, array, rows, start)
        lanes = context.get_value_type(signature.return_type)(None)
        for lane in map(cgutils.int32_t, range(LANES)):
            address = builder.gep(first, [builder.extract_element(values[2], lane)])
            lanes = builder.insert_element(lanes, builder.load(address, align=1), lane)
        return lanes

    return Lanes(array.dtype)(array, types.intp, INTS), generate


@intrinsic
def add_where(typing: Any, array: Any, at: Any, word: Any, amount: Any) -> Any:
    """Add `amount` to each of 64 int16 elements whose bit of `word` is set, lowest bit first."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = vector_pointer(context, builder, array, values[0], values[1], 64)
        chosen = builder.bitcast(values[2], ir.VectorType(ir.IntType(1), 64))
        before = builder.load(address, align=2)
        after = builder.add(before, repeat_vector(builder, values[3], 64))
        builder.store(builder.select(chosen, after, before), address, align=2)

    return types.void(array, types.intp, types.int64, types.int16), generate


def _prefetch(locality: int) -> Any:
    @intrinsic
    def function(typing: Any, array: Any, at: Any, column: Any = None) -> Any:
        """Start to fetch an element's cache line. A place outside the array does no harm."""

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            address = _address(context, builder, signature, values, 1)
            options = map(cgutils.int32_t, (0, locality, 1))  # to read, and as data
            arguments = [builder.bitcast(address, cgutils.voidptr_t), *options]
            call_llvm(builder, "prefetch.p0", ir.VoidType(), arguments)

        return types.void(*_place(array, column)), generate

    return function


prefetch, prefetch_l2 = _prefetch(3), _prefetch(2)  # into every cache, or not the first
