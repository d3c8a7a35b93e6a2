"""Compares competitive codes, letting the palm shift, turn and stretch a little.

A code is 16 blocks of 8x8 cells, one 64-bit word a block and bit plane. The whole probe moves by up
to 3 cells each way, and each block by one more cell of its own.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from ...arrays import Floats, Rows, Template, Templates
from ..simd import load_vector, read_only, sum_vector, vector_pointer

CELLS = 32
PLANES = 3
BLOCKS = 16
PLANE_BYTES = CELLS * CELLS // 8
CODE_BYTES = PLANES * PLANE_BYTES
REACH = 4  # cells, the whole probe's shift and a block's own together
SPAN = 2 * REACH + 1
CHANCE_DISTANCE = PLANES * CELLS * CELLS // 2


def pack_code(code: NDArray[np.bool_]) -> Template:
    """(3, 32, 32) bits to bytes, ordered by plane, block and row within the block."""
    blocks = code.reshape(PLANES, 4, 8, 4, 8).swapaxes(2, 3)
    return np.packbits(blocks, bitorder="little")


def agreements(probe: Template, templates: Templates, rows: Rows) -> Floats:
    """Of the codes that end `probe` and `templates[rows]`: 1 if equal, about 0.2 for strangers."""
    scores = np.empty(len(rows), np.float32)
    _agreements(read_only(probe[-CODE_BYTES:]), read_only(templates), read_only(rows), scores)
    return scores


@intrinsic
def _block_distances(
    _: Any, moved: Any, moved_at: Any, codes: Any, code_at: Any, out: Any, out_at: Any
) -> Any:
    """Write the 16 blocks' distances between one moved probe and one code, a byte each."""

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

        inside = plane(moved, *values[:2], PLANES)
        counts = [
            builder.call(count_bits, [builder.and_(builder.xor(ours, theirs), inside)])
            for ours, theirs in (
                (plane(moved, *values[:2], n), plane(codes, *values[2:4], n)) for n in range(PLANES)
            )
        ]
        total = builder.add(builder.add(counts[0], counts[1]), counts[2])
        target = vector_pointer(context, builder, out, values[4], values[5], BLOCKS)
        builder.store(builder.trunc(total, ir.VectorType(ir.IntType(8), BLOCKS)), target, align=1)

    return types.void(moved, types.int64, codes, types.int64, out, types.int64), generate


@intrinsic
def _block_total(_: Any, distances: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = load_vector(context, builder, distances, *values, BLOCKS)
        return sum_vector(builder, builder.zext(loaded, ir.VectorType(ir.IntType(32), BLOCKS)))

    return types.int32(distances, types.int64), generate


@njit(nogil=True, cache=True)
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
    moved = np.empty((SPAN * SPAN, PLANES + 1, PLANE_BYTES), np.uint8)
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


@njit(nogil=True, cache=True)
def _agreements(code: Template, templates: Templates, rows: Rows, scores: Floats) -> None:
    moved, outside = _move(code)
    size, line = SPAN * SPAN * BLOCKS, SPAN * BLOCKS
    # Spare bytes let each loop run over whole vectors.
    distances = np.zeros(size + 2 * BLOCKS, np.uint8)
    across = np.zeros(size, np.uint8)
    around = np.zeros(size, np.uint8)
    for number in range(len(rows)):
        start = (rows[number] + 1) * templates.shape[1] - CODE_BYTES
        for shift in range(SPAN * SPAN):
            at = shift * (PLANES + 1) * PLANE_BYTES
            _block_distances(moved, at, templates, start, distances, shift * BLOCKS)
        for at in range(size):
            distances[at] += outside[at]
        for at in range(size):
            across[at] = min(distances[at], distances[at + BLOCKS], distances[at + 2 * BLOCKS])
        for at in range(size - 2 * line):
            around[at] = min(across[at], across[at + line], across[at + 2 * line])
        best = 2 * CHANCE_DISTANCE
        for down in range(SPAN - 2):
            for right in range(SPAN - 2):
                best = min(best, _block_total(around, down * line + right * BLOCKS))
        scores[number] = 1 - best / CHANCE_DISTANCE
