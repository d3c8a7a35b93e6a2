"""Turns code values into a few levels each, and packs the levels into bytes."""

import numpy as np
from numpy.typing import NDArray

from ..arrays import Codes, Floats

# By depth, where the outermost level ends, in standard deviations: the least squared error for
# normal values. Deeper codes have levels to spare, and span their own range.
SPANS = {1: 1.6, 2: 1.99, 3: 2.34, 4: 2.68, 5: 3.01, 6: 3.33}


def discretise(values: Floats, depth: int) -> NDArray[np.uint8]:
    """Centred codes of unit norm, (n, length), as 2**depth evenly spaced levels, from 0."""
    half = 1 << (depth - 1)
    limit = SPANS.get(depth, np.inf) / values.shape[1] ** 0.5
    span = np.abs(values).max(axis=1, keepdims=True).clip(1e-9, limit)
    return (np.floor(values * (half / span)).clip(-half, half - 1) + half).astype(np.uint8)


def pack(levels: NDArray[np.uint8], depth: int) -> Codes:
    """(n, length) levels as (n, ceil(length * depth / 8)) bytes."""
    if depth == 8:
        return levels
    digits = np.unpackbits(levels[..., None], axis=2)[..., 8 - depth :]
    return np.packbits(digits.reshape(len(levels), levels.shape[1] * depth), axis=1)


def unpack(packed: Codes, length: int, depth: int) -> NDArray[np.uint8]:
    """The inverse of `pack`."""
    if depth == 8:
        return packed
    digits = np.unpackbits(packed, axis=1, count=length * depth).reshape(-1, length, depth)
    return np.packbits(digits, axis=2)[..., 0] >> np.uint8(8 - depth)
