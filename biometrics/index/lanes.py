"""A 1,024-bit value for numba kernels, and a few operations that numba's vectoriser cannot find.

They are LLVM vector code that compiles for any CPU. Arrays must be C-contiguous, positions count
elements of the flattened array, and nothing checks bounds.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from ..kernels.simd import intrinsic, load_vector, vector_pointer

WORDS = 16  # 64-bit words in a value: two AVX-512 registers, which share their address arithmetic

_I32 = ir.IntType(32)


class _WordsType(types.Type):
    pass


_words = _WordsType("Words")


@register_model(_WordsType)
class _WordsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, ir.VectorType(ir.IntType(64), WORDS))


def _repeat(builder: Any, value: Any, count: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _I32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_I32, count)(None))


@intrinsic
def load(_typing: Any, array: Any, _position: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return load_vector(context, builder, array, values[0], values[1], WORDS)

    return _words(array, types.intp), generate


@intrinsic
def store(_typing: Any, array: Any, _position: Any, _value: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        address = vector_pointer(context, builder, array, values[0], values[1], WORDS)
        builder.store(values[2], address, align=8)

    return types.void(array, types.intp, _words), generate


@intrinsic
def repeat(_typing: Any, _word: Any) -> Any:
    """One word in every lane."""
    return _words(types.int64), lambda _, builder, __, values: _repeat(builder, values[0], WORDS)


@intrinsic
def majority(_typing: Any, _a: Any, _b: Any, _c: Any) -> Any:
    """The bits that are set in two values or all three. LLVM misses AVX-512's one instruction."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        if "+avx512f" not in context.codegen().magic_tuple()[2].split(","):
            a, b, c = values
            return builder.or_(builder.and_(a, b), builder.and_(c, builder.xor(a, b)))
        half = ir.VectorType(ir.IntType(64), WORDS // 2)
        kind = ir.FunctionType(half, [half, half, half, _I32])
        name = "llvm.x86.avx512.pternlog.q.512"
        function = cgutils.get_or_insert_function(builder.module, kind, name)

        def pick(left: Any, right: Any, start: int, count: int) -> Any:
            lanes = ir.VectorType(_I32, count)(list(range(start, start + count)))
            return builder.shuffle_vector(left, right, lanes)

        low, high = (
            builder.call(function, [*(pick(v, v, start, half.count) for v in values), _I32(0xE8)])
            for start in (0, half.count)
        )
        return pick(low, high, 0, WORDS)

    return _words(_words, _words, _words), generate


@intrinsic
def prefetch(_typing: Any, array: Any, _position: Any) -> Any:
    """Start to fetch an element's cache line. A position outside the array does no harm."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        address = vector_pointer(context, builder, array, values[0], values[1], 1)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        options = _I32(0), _I32(2), _I32(1)  # to read, into L2, as data
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), *options])

    return types.void(array, types.intp), generate


@intrinsic
def add_where(_typing: Any, array: Any, _position: Any, _word: Any, _amount: Any) -> Any:
    """Add `amount` to each of 64 int16 elements whose bit of `word` is set, lowest bit first."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        address = vector_pointer(context, builder, array, values[0], values[1], 64)
        chosen = builder.bitcast(values[2], ir.VectorType(ir.IntType(1), 64))
        before = builder.load(address, align=2)
        after = builder.add(before, _repeat(builder, values[3], 64))
        builder.store(builder.select(chosen, after, before), address, align=2)

    return types.void(array, types.intp, types.int64, types.int16), generate


def _define(function: Any, instruction: str) -> None:
    @intrinsic
    def apply(_typing: Any, _left: Any, _right: Any) -> Any:
        return _words(_words, _words), lambda _, b, __, values: getattr(b, instruction)(*values)

    @overload(function)
    def choose(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        # numba requires the two signatures to be equal, annotations included.
        return (lambda left, right: apply(left, right)) if left == right == _words else None


_define(operator.xor, "xor")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
