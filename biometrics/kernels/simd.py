"""What kernels need to work on LLVM's vectors, which compile for any processor."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

intrinsic: Any = extending.intrinsic  # its own annotations keep the argument that callers omit


def read_only(array: np.ndarray) -> np.ndarray:
    """A contiguous read-only view, so that numba compiles a kernel for one array type only."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def vector_pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any, count: int) -> Any:
    """The address of `count` elements from the flat position `at` of a contiguous array."""
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [at])
    vector = ir.VectorType(context.get_data_type(kind.dtype), count)
    return builder.bitcast(first, vector.as_pointer())


def load_vector(context: Any, builder: Any, kind: Any, array: Any, at: Any, count: int) -> Any:
    return builder.load(vector_pointer(context, builder, kind, array, at, count), align=1)


def sum_vector(builder: Any, vector: Any) -> Any:
    kind = vector.type
    name = f"llvm.vector.reduce.add.v{kind.count}{kind.element}"
    total = builder.module.declare_intrinsic(name, fnty=ir.FunctionType(kind.element, [kind]))
    return builder.call(total, [vector])


@intrinsic
def popcount(_typing_context: Any, word: Any) -> Any:
    """Return the number of set bits in an integer of any width, as an int64.

    Callable from compiled code only. LLVM picks the instruction that the CPU has, and vectorises
    loops over it. The result is signed because numba adds uint64 to int64 in floating point.
    """
    if not isinstance(word, types.Integer):
        return None

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return context.cast(builder, builder.ctpop(arguments[0]), word, types.int64)

    return types.int64(word), generate


def byte_product(count: int) -> Any:
    """An intrinsic for the dot product of `count` unsigned bytes with signed integers.

    With signed bytes, LLVM turns it into VNNI instructions.
    """

    @intrinsic
    def product(_typing: Any, unsigned: Any, _at: Any, signed: Any, _signed_at: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            wide = ir.VectorType(ir.IntType(32), count)
            left = load_vector(context, builder, unsigned, values[0], values[1], count)
            right = load_vector(context, builder, signed, values[2], values[3], count)
            products = builder.mul(builder.zext(left, wide), builder.sext(right, wide))
            return sum_vector(builder, products)

        return types.int32(unsigned, types.intp, signed, types.intp), generate

    return product
