"""Templates that hold one vector in 8 bits a value, and their cosines.

A packed vector is its values plus 128, padded to whole chunks, then the float32 that scales them
to unit length. Scanning a large gallery is bound by memory, so a quarter of the bytes of float32
takes a quarter of the time.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from ..arrays import Floats, Rows, Template, Templates
from ..kernels.compiling import kernel
from ..kernels.simd import byte_product, intrinsic, load_vector, read_only
from .base import Matcher

CHUNK = 128
SCALE_BYTES = 4
ZERO = 128
NO_STRETCH = np.empty(0, np.float32)


def packed_bytes(length: int) -> int:
    return -(-length // CHUNK) * CHUNK + SCALE_BYTES


def pack(vectors: Floats) -> Templates:
    """(n, length) to (n, packed_bytes(length)). A vector of zeros has a cosine of 0 with all."""
    count, length = vectors.shape
    peaks = np.abs(vectors).max(axis=1, keepdims=True)
    levels = np.rint(vectors / np.where(peaks > 0, peaks, 1) * 127)
    scales = 1 / np.maximum(np.linalg.norm(levels, axis=1, keepdims=True), 1)
    packed = np.full((count, packed_bytes(length)), ZERO, np.uint8)
    packed[:, :length] = levels + ZERO
    packed[:, -SCALE_BYTES:] = scales.astype("<f4").view(np.uint8)
    return packed


def unpack(templates: Templates, length: int) -> Floats:
    """The unit vectors that the templates begin with: (n, length)."""
    end = packed_bytes(length)
    scales = templates[:, end - SCALE_BYTES : end].copy().view("<f4")
    return (templates[:, :length].astype(np.float32) - ZERO) * scales


def random_directions(count: int, length: int, seed: int) -> Floats:
    """They resemble nobody, but as references they span everybody."""
    return np.random.default_rng(seed).standard_normal((count, length), np.float32)


def cosines(
    probe: Template, templates: Templates, rows: Rows, stretches: Floats = NO_STRETCH
) -> Floats:
    """Of the packed vector `probe` with the one that each of `templates[rows]` begins with.

    With 256 `stretches`, the byte after each vector picks the share by which 1 - cosine grows.
    """
    scores = np.empty(len(rows), np.float32)
    _cosines(read_only(probe), read_only(templates), read_only(rows), read_only(stretches), scores)
    return scores


class EmbeddingMatcher(Matcher):
    """A matcher whose template is one packed vector, compared by cosine."""

    length: int
    grain = 32_768

    def compare(self, probe: Template, templates: Templates, rows: Rows) -> Floats:
        return cosines(probe, templates, rows)

    def vectors(self, templates: Templates) -> Floats:
        return unpack(templates, self.length)


_chunk_product = byte_product(CHUNK)


@intrinsic
def _float_at(_: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        raw = load_vector(context, builder, array, values[0], values[1], SCALE_BYTES)
        return builder.bitcast(raw, ir.FloatType())

    return types.float32(array, types.int64), generate


@kernel
def _cosines(
    probe: Template, templates: Templates, rows: Rows, stretches: Floats, scores: Floats
) -> None:
    length = len(probe) - SCALE_BYTES
    signed = np.empty(length, np.int8)
    bias = 0
    for at in range(length):
        signed[at] = np.int64(probe[at]) - ZERO
        bias += ZERO * signed[at]
    scale = _float_at(probe, length)
    for number in range(len(rows)):
        start = rows[number] * templates.shape[1]
        product = _chunk_product(templates, start, signed, 0) - bias
        for at in range(CHUNK, length, CHUNK):
            product += _chunk_product(templates, start + at, signed, at)
        score = np.float32(product) * (scale * _float_at(templates, start + length))
        if len(stretches):
            score -= (np.float32(1) - score) * stretches[templates[rows[number], len(probe)]]
        scores[number] = score
