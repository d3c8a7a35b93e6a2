"""What kernels need to work on LLVM's vectors, which compile for any processor."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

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
    return vector_function("vector.reduce.add", reduces=True)(builder, vector)


def call_llvm(builder: Any, name: str, result: Any, values: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, values, **options)


def vector_function(name: str, reduces: bool = False) -> Callable[..., Any]:
    """Calls one of LLVM's functions on vectors."""

    def emit(builder: Any, *values: Any) -> Any:
        vector = values[-1].type
        full_name = f"{name}.v{vector.count}{vector.element.intrinsic_name}"
        result, fastmath = vector.element if reduces else vector, ["reassoc"] * ("fadd" in name)
        return call_llvm(builder, full_name, result, values, fastmath=fastmath)

    return emit


def repeat_vector(builder: Any, value: Any, count: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, cgutils.int32_t(0))
    return builder.shuffle_vector(single, single, ir.VectorType(cgutils.int32_t, count)(None))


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
