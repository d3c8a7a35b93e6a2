"""Sixteen int32 or float32 values that a numba kernel handles as one.

A print has a few dozen minutiae, and the compiler leaves loops that short scalar. These types are
LLVM's own vectors, which it splits to fit any processor's registers. Operators work lane by lane,
and a number on either side stands for itself in every lane. No index is checked.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from .compiling import helper
from .simd import intrinsic

LANES = 16

Vector: TypeAlias = Any  # a value of type `Lanes`, which exists in compiled code only


class Lanes(types.Type):
    def __init__(self, dtype: types.Number) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


INTS, FLOATS = Lanes(types.int32), Lanes(types.float32)


def _spread(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    if given == lanes:
        return value
    empty = context.get_value_type(lanes)(None)
    value = context.cast(builder, value, given, lanes.dtype)
    first = builder.insert_element(empty, value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, context.get_value_type(INTS)(None))


def _llvm(name: str, reduces: bool = False) -> Callable[..., Any]:
    """Calls one of LLVM's functions on vectors."""

    def emit(builder: Any, *values: Any) -> Any:
        vector = values[-1].type
        suffix = "f32" if vector.element == ir.FloatType() else "i32"
        kind = ir.FunctionType(vector.element if reduces else vector, [v.type for v in values])
        full_name = f"llvm.{name}.v{LANES}{suffix}"
        function = cgutils.get_or_insert_function(builder.module, kind, full_name)
        return builder.call(function, values, fastmath=("reassoc",) if "fadd" in name else ())

    return emit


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
            return (on_ints if lanes == INTS else on_floats)(builder, *spread)

        return lanes(left, right), generate

    return function


def _define(symbols: list[Any], function: Any) -> None:
    def choose(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return lambda left, right: function(left, right)

    # numba wants the two signatures equal, so neither can be annotated.
    for symbol in symbols:
        overload(symbol)(choose)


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

minimum = _binary(_llvm("smin"), _pick("<"))
maximum = _binary(_llvm("smax"), _pick(">"))
count_ones = _unary(_llvm("ctpop"), INTS)
absolute = _unary(_llvm("fabs"), FLOATS)
root = _unary(_llvm("sqrt"), FLOATS)
_round = _llvm("rint")
fraction = _unary(lambda b, v: b.fsub(v, _round(b, v)), FLOATS)  # from -0.5 to 0.5
lowest = _unary(_llvm("vector.reduce.smin", reduces=True), types.int32)
to_floats = _unary(lambda b, v: b.sitofp(v, ir.VectorType(ir.FloatType(), LANES)), FLOATS)
to_ints = _unary(lambda b, v: b.fptosi(v, ir.VectorType(cgutils.int32_t, LANES)), INTS)
to_bytes = _unary(lambda b, v: b.trunc(v, ir.VectorType(cgutils.int8_t, LANES)), Lanes(types.uint8))
highest = _unary(_llvm("vector.reduce.smax", reduces=True), types.int32)
bits_of = _unary(lambda b, v: b.bitcast(v, ir.VectorType(cgutils.int32_t, LANES)), INTS)
_add_up = _llvm("vector.reduce.fadd", reduces=True)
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


ints, floats = _filled(INTS), _filled(FLOATS)


def _address(context: Any, builder: Any, signature: Any, array: Any, row: Any, column: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, kind, array, [row, column])


@intrinsic
def load(typing: Any, array: Any, row: Any, start: Any) -> Any:
    """`array[row, start : start + LANES]`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = context.get_value_type(signature.return_type).as_pointer()
        address = _address(context, builder, signature, *values)
        return builder.load(builder.bitcast(address, pointer), align=1)

    return Lanes(array.dtype)(array, types.intp, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, start: Any, lanes: Any) -> Any:
    """`array[row, start : start + LANES] = lanes`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, *values[:3])
        builder.store(values[3], builder.bitcast(address, values[3].type.as_pointer()), align=1)

    return types.void(array, types.intp, types.intp, Lanes(array.dtype)), generate


@intrinsic
def gather(typing: Any, array: Any, row: Any, columns: Any) -> Any:
    """`array[row, columns]`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _address(context, builder, signature, values[0], values[1], cgutils.intp_t(0))
        lanes = context.get_value_type(signature.return_type)(None)
        for lane in map(cgutils.int32_t, range(LANES)):
            address = builder.gep(first, [builder.extract_element(values[2], lane)])
            lanes = builder.insert_element(lanes, builder.load(address, align=1), lane)
        return lanes

    return Lanes(array.dtype)(array, types.intp, INTS), generate


@intrinsic
def prefetch(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """Start to fetch `array[row, column]` from memory."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, *values)
        address = builder.bitcast(address, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data

    return types.void(array, types.intp, types.intp), generate
