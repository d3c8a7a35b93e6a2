"""Count the set bits of a word inside a numba kernel."""

from typing import Any

from numba import types

from .matchers.simd import intrinsic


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
