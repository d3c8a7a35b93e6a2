"""Compares competitive codes, letting the palm shift, turn and stretch a little.

A code is 16 blocks of 8x8 cells, one 64-bit word a block and bit plane. The whole probe moves by up
to 3 cells each way, and each block by one more cell of its own.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from ...arrays import Floats, Rows, Template, Templates
from ...kernels.compiling import kernel
from ...kernels.simd import intrinsic, load_vector, read_only, sum_vector, vector_pointer

CELLS = 32
PLANES = 3
BLOCKS = 16
PLANE_BYTES = CELLS * CELLS // 8
CODE_BYTES = PLANES * PLANE_BYTES
REACH = 4  # cells, the whole probe's shift and a block's own together
SPAN = 2 * REACH + 1
CACHE_LINE = 64
CHANCE_DISTANCE = PLANES * CELLS * CELLS // 2


def pack_code(code: NDArray[np.bool_]) -> Template:
    """(3, 32, 32) bits to bytes, ordered by plane, block and row within the block."""
    blocks = code.reshape(PLANES, 4, 8, 4, 8).swapaxes(2, 3)
    return np.packbits(blocks, bitorder="little")


def unpack_code(packed: Templates) -> NDArray[np.bool_]:
    """(..., CODE_BYTES) to (..., 3, 32, 32)."""
    bits, others = np.unpackbits(packed, axis=-1, bitorder="little"), packed.shape[:-1]
    blocks = bits.view(np.bool_).reshape(*others, PLANES, 4, 4, 8, 8)
    return blocks.swapaxes(-3, -2).reshape(*others, PLANES, CELLS, CELLS)


def agreements(probe: Template, templates: Templates, rows: Rows) -> Floats:
    """Of the codes that end `probe` and `templates[rows]`: 1 if equal, about 0.2 for strangers."""
    scores = np.empty(len(rows), np.float32)
    _agreements(read_only(probe[-CODE_BYTES:]), read_only(templates), read_only(rows), scores)
    return scores


@intrinsic
def _block_distances(
    _: Any, moved: Any, moved_at: Any, codes: Any, code_at: Any, out: Any, out_at: Any, base: Any
) -> Any:
    """Write the 16 blocks' distances between a moved probe and a code, plus those in `base`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = ir.VectorType(ir.IntType(64), BLOCKS)
        count_bits = builder.module.declare_intrinsic(
            f"llvm.ctpop.v{BLOCKS}i64", fnty=ir.FunctionType(words, [words])
        )

        def plane(kind: Any, array: Any, start: Any, number: int) -> Any:
            at = builder.add(start, start.type(number * PLANE_BYTES))
            return builder.bitcast(
                load_vector(context, builder, kind, array, at, PLANE_BYTES), words
            )

        inside, total = plane(moved, values[0], values[1], PLANES), words(None)
        for number in range(PLANES):
            ours = plane(moved, values[0], values[1], number)
            theirs = plane(codes, values[2], values[3], number)
            differing = builder.and_(builder.xor(ours, theirs), inside)
            total = builder.add(total, builder.call(count_bits, [differing]))
        target = vector_pointer(context, builder, out, values[4], values[5], BLOCKS)
        extra = load_vector(context, builder, base, values[6], values[5], BLOCKS)
        builder.store(builder.add(builder.trunc(total, extra.type), extra), target, align=1)

    return types.void(moved, types.int64, codes, types.int64, out, types.int64, base), generate


@intrinsic
def _settled_distance(_: Any, distances: Any, at: Any) -> Any:
    """The sum over blocks of each one's least distance among the 3x3 shifts that begin `at`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def shifted(down: int, right: int) -> Any:
            start = builder.add(values[1], values[1].type((down * SPAN + right) * BLOCKS))
            return load_vector(context, builder, distances, values[0], start, BLOCKS)

        least, *others = (shifted(down, right) for down in range(3) for right in range(3))
        for other in others:
            least = builder.select(builder.icmp_unsigned("<", other, least), other, least)
        return sum_vector(builder, builder.zext(least, ir.VectorType(ir.IntType(32), BLOCKS)))

    return types.int32(distances, types.int64), generate


@kernel
def _move(code: Template) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The code under every shift, with a fourth plane that marks the cells still inside.

    Also each block's distance for the cells outside, which count as agreeing by chance.
    """
    lines = np.zeros((PLANES + 1, CELLS + 2 * REACH), np.int64)
    for y in range(CELLS):
        lines[PLANES, y + REACH] = (2**CELLS - 1) << REACH
        for plane in range(PLANES):
            for column in range(4):
                byte = np.int64(code[plane * PLANE_BYTES + y // 8 * 32 + column * 8 + y % 8])
                lines[plane, y + REACH] |= byte << (8 * column + REACH)
    size = SPAN * SPAN * (PLANES + 1) * PLANE_BYTES
    spare = np.empty(size + CACHE_LINE, np.uint8)
    start = -np.int64(spare.ctypes.data) % CACHE_LINE  # a load across two lines costs two
    moved = spare[start : start + size].reshape(SPAN * SPAN, PLANES + 1, PLANE_BYTES)
    outside = np.empty(SPAN * SPAN * BLOCKS, np.uint8)
    for shift in range(SPAN * SPAN):
        for block in range(BLOCKS):
            top, left = block // 4 * 8 + shift // SPAN, block % 4 * 8 + shift % SPAN
            for plane in range(PLANES + 1):
                for y in range(8):
                    moved[shift, plane, block * 8 + y] = lines[plane, top + y] >> left
            height = min(top + 8, CELLS + REACH) - max(top, REACH)
            width = min(left + 8, CELLS + REACH) - max(left, REACH)
            outside[shift * BLOCKS + block] = PLANES * (64 - height * width) // 2
    return moved, outside


@kernel
def _agreements(code: Template, templates: Templates, rows: Rows, scores: Floats) -> None:
    moved, outside = _move(code)
    distances = np.empty_like(outside)
    for number in range(len(rows)):
        start = (rows[number] + 1) * templates.shape[1] - CODE_BYTES
        for shift in range(SPAN * SPAN):
            at = shift * (PLANES + 1) * PLANE_BYTES
            _block_distances(moved, at, templates, start, distances, shift * BLOCKS, outside)
        best = 2 * CHANCE_DISTANCE
        for down in range(SPAN - 2):
            for right in range(SPAN - 2):
                best = min(best, _settled_distance(distances, (down * SPAN + right) * BLOCKS))
        scores[number] = 1 - best / CHANCE_DISTANCE
