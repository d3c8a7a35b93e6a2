"""What kernels need to work on LLVM's vectors, which compile for any processor."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending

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
