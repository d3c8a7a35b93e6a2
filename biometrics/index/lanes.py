"""A 512-bit value for numba kernels, and a few operations that numba's vectoriser cannot find.

They are plain LLVM vector code with no instruction named, so they compile for any CPU: one
AVX-512 register, two of AVX2 or four of NEON. Arrays must be C-contiguous, positions count
elements of the flattened array, and nothing checks bounds.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WORDS = 8  # 64-bit words in a value

_I16, _I32, _I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_I64, WORDS)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    """The address of element `arguments[1]` of the array `arguments[0]`, as a `kind`."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), kind.as_pointer())


def _repeat(builder: Any, value: Any, count: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _I32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_I32, count)(None))


@intrinsic
def load(_typing: Any, array: Any, _position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, _VECTOR), align=8)

    return _lanes(array, types.intp), generate


@intrinsic
def store(_typing: Any, array: Any, _position: Any, _value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, _VECTOR)
        builder.store(arguments[2], address, align=8)

    return types.void(array, types.intp, _lanes), generate


@intrinsic
def repeat(_typing: Any, _word: Any) -> Any:
    """One word in every lane."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _repeat(builder, arguments[0], WORDS)

    return _lanes(types.int64), generate


@intrinsic
def prefetch(_typing: Any, array: Any, _position: Any) -> Any:
    """Start to fetch an element's cache line. A position outside the array does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(2), _I32(1)])  # read, into L2, data

    return types.void(array, types.intp), generate


@intrinsic
def add_where(_typing: Any, array: Any, _position: Any, _word: Any, _amount: Any) -> Any:
    """Add `amount` to each of 64 int16 elements whose bit of `word` is set, lowest bit first."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, ir.VectorType(_I16, 64))
        chosen = builder.bitcast(arguments[2], ir.VectorType(ir.IntType(1), 64))
        before = builder.load(address, align=2)
        after = builder.add(before, _repeat(builder, arguments[3], 64))
        builder.store(builder.select(chosen, after, before), address, align=2)

    return types.void(array, types.intp, types.int64, types.int16), generate


def _define(function: Any, instruction: str) -> None:
    @intrinsic
    def apply(_typing: Any, _left: Any, _right: Any) -> Any:
        def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments)

        return _lanes(_lanes, _lanes), generate

    @overload(function)
    def choose(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        # numba requires the two signatures to be equal, annotations included.
        return (lambda left, right: apply(left, right)) if left == right == _lanes else None


_define(operator.xor, "xor")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
