"""Multiplies matrices of bytes on processors that have AVX2 and no instruction made for that.

There ONNX Runtime widens each pair of products to 32 bits, which takes as long as multiplying.
Here 16 or 32 products are summed in 16 bits first. Such a sum overflows only if all its values are
large and shaped like their weights, and one that does is a single value among five million.
"""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from ...kernels.compiling import kernel
from ...kernels.lanes import INTS, LANES, Lanes, ints, load, store
from ...kernels.simd import call_llvm, intrinsic, repeat_vector

FEW_CHANNELS = 128  # in such layers, values do run large together, so their sums are shorter
BAND = 48  # rows that stay in the cache while every column is computed
SHORTS = Lanes(types.int16)


@cache
def pays_here() -> bool:
    features = set(cpu_target.target_context.codegen().magic_tuple()[2].split(","))
    return "+avx2" in features and not features & {"+avxvnni", "+avx512bw"}


def arrange(matrix: np.ndarray, zero: int) -> np.ndarray:
    """An int8 matrix as `multiply` reads it: (columns / 16, blocks, 1 + steps, 32) of int16.

    A step holds four channels of 16 columns. Each block begins with what takes the values'
    `zero` out of its sums, which wrap around until then.
    """
    channels, columns = matrix.shape
    steps = 8 if channels <= FEW_CHANNELS else 16
    pairs = matrix.reshape(-1, steps, 2, 2, columns // LANES, LANES).transpose(4, 0, 1, 5, 2, 3)
    starts = (-zero * pairs.sum(axis=(2, 5), dtype=np.int64)).astype(np.int16)
    weights = np.ascontiguousarray(pairs).view(np.int16)[..., 0]
    joined = np.concatenate([starts[:, :, None], weights], axis=2)
    return np.ascontiguousarray(joined.reshape(*joined.shape[:3], 2 * LANES))


@kernel
def aligned(matrix: np.ndarray) -> np.ndarray:
    """numba's arrays begin at a whole vector, and NumPy's may straddle lines of the cache."""
    return matrix.copy()


@intrinsic
def _pairs(typing: Any, four: Any, weights: Any) -> Any:
    """Four unsigned bytes times eight columns' weights, added in pairs."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sides = [repeat_vector(builder, values[0], LANES // 2), values[1]]
        sides = [builder.bitcast(side, ir.VectorType(cgutils.int8_t, 2 * LANES)) for side in sides]
        return call_llvm(builder, "x86.avx2.pmadd.ub.sw", values[1].type, sides)

    return SHORTS(types.int32, SHORTS), generate


@intrinsic
def _widen(typing: Any, left: Any, right: Any) -> Any:
    """Each column's two lanes as one sum."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        half, ones = ir.VectorType(cgutils.int32_t, LANES // 2), values[0].type([1] * LANES)
        sums = [call_llvm(builder, "x86.avx2.pmadd.wd", half, [side, ones]) for side in values]
        order = ir.VectorType(cgutils.int32_t, LANES)(list(range(LANES)))
        return builder.shuffle_vector(*sums, order)

    return INTS(SHORTS, SHORTS), generate


@kernel
def multiply(levels: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """(rows, channels) of uint8 by an arranged matrix, as int32."""
    count, (panels, blocks, steps, _) = len(levels), matrix.shape
    words, weights, width = levels.view(np.int32).ravel(), matrix.ravel(), blocks * (steps - 1)
    products = np.empty((count, panels * LANES), np.int32)
    for band in range(0, count, BAND):
        for panel in range(panels):
            for row in range(band, min(band + BAND, count), 4):
                rows = (
                    row,
                    min(row + 1, count - 1),
                    min(row + 2, count - 1),
                    min(row + 3, count - 1),
                )
                a = b = c = d = ints(0)
                at, word = panel * blocks * steps * 2 * LANES, 0
                for _ in range(blocks):
                    a0 = b0 = c0 = d0 = load(weights, at)
                    a1 = b1 = c1 = d1 = load(weights, at + LANES)
                    at += 2 * LANES
                    for _ in range(steps - 1):
                        low, high = load(weights, at), load(weights, at + LANES)
                        four = words[np.uint64(rows[0] * width + word)]
                        a0, a1 = a0 + _pairs(four, low), a1 + _pairs(four, high)
                        four = words[np.uint64(rows[1] * width + word)]
                        b0, b1 = b0 + _pairs(four, low), b1 + _pairs(four, high)
                        four = words[np.uint64(rows[2] * width + word)]
                        c0, c1 = c0 + _pairs(four, low), c1 + _pairs(four, high)
                        four = words[np.uint64(rows[3] * width + word)]
                        d0, d1 = d0 + _pairs(four, low), d1 + _pairs(four, high)
                        at, word = at + 2 * LANES, word + 1
                    a, b = a + _widen(a0, a1), b + _widen(b0, b1)
                    c, d = c + _widen(c0, c1), d + _widen(d0, d1)
                store(products, rows[0], panel * LANES, a)
                store(products, rows[1], panel * LANES, b)
                store(products, rows[2], panel * LANES, c)
                store(products, rows[3], panel * LANES, d)
    return products
