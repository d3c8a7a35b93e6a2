"""SFace's layers between its matrices, a few rows at a time so that they stay in the cache.

Images are (pixels, channels), a square row by row. The matrices take bytes and give whole numbers,
so each pixel comes with its own unit.
"""

import numpy as np

from ...arrays import Floats
from ...kernels.compiling import fast_kernel, helper
from ...kernels.lanes import (
    LANES,
    Vector,
    absolute,
    floats,
    highest,
    load,
    maximum,
    minimum,
    store,
    to_bytes,
    to_floats,
    to_ints,
)

ZERO = 128  # the byte that stands for 0
STEM_UNIT = 2.0**-16
# The rows of a layer's table that follow the nine taps of its 3x3 filters.
BIAS, SLOPE, GAIN_BEFORE, BIAS_BEFORE, SLOPE_BEFORE = range(9, 14)


@fast_kernel
def stem(padded: Floats, filters: Floats) -> np.ndarray:
    """The first 3x3 filters, (27, 32), over (views, side + 2, side + 2, 3), in STEM_UNIT.

    They find faint edges in bright areas, which weights rounded to bytes would drown.
    """
    views, side = len(padded), padded.shape[1] - 2
    products = np.empty((views * side * side, 2 * LANES), np.int32)
    for at in range(0, len(products), 2):
        view, y, x = at // side**2, at // side % side, at % side
        a, b, c, d = floats(0), floats(0), floats(0), floats(0)
        for colour in range(3):
            for i in range(3):
                for j in range(3):
                    tap = 9 * colour + 3 * i + j
                    low, high = load(filters, tap, 0), load(filters, tap, LANES)
                    one = padded[view, y + i, x + j, colour]
                    two = padded[view, y + i, x + j + 1, colour]
                    a, b, c, d = a + low * one, b + high * one, c + low * two, d + high * two
        for part, value in enumerate((a, b, c, d)):
            store(products, at + part // 2, part % 2 * LANES, to_ints(value * (1 / STEM_UNIT)))
    return products


@helper
def _leaky(value: Vector, slope: Vector) -> Vector:
    return maximum(value, 0) + minimum(value, 0) * slope


@fast_kernel
def filter_layer(
    products: np.ndarray, units: Floats, table: Floats, side: int, stride: int
) -> tuple[np.ndarray, Floats]:
    """The last matrix's activation, then a 3x3 filter on each channel and its own activation."""
    channels, width, smaller = products.shape[1], side + 2, side // stride
    levels = np.empty((len(products) // stride**2, channels), np.uint8)
    new_units = np.empty(len(levels), np.float32)
    rows = np.zeros((4 * width, channels), np.float32)  # the last three, and one of zeros
    filtered = np.empty((smaller, channels), np.float32)
    ready = 0
    for row in range(len(levels) // smaller):
        middle = row * stride
        while ready < min(middle + 2, len(products) // side):
            for x in range(side):
                at, unit = ready * side + x, floats(units[ready * side + x])
                for c in range(0, channels, LANES):
                    value = to_floats(load(products, at, c)) * unit * load(table, GAIN_BEFORE, c)
                    value += load(table, BIAS_BEFORE, c)
                    value = _leaky(value, load(table, SLOPE_BEFORE, c))
                    store(rows, ready % 3 * width + x + 1, c, value)
            ready += 1
        above = (middle - 1) % 3 if middle % side else 3
        below = (middle + 1) % 3 if (middle + 1) % side else 3
        starts = above * width, middle % 3 * width, below * width
        for x in range(smaller):
            peak = floats(1e-6)
            for c in range(0, channels, LANES):
                value = load(table, BIAS, c)
                for i in range(3):
                    for j in range(3):
                        tap = load(table, 3 * i + j, c)
                        value += load(rows, starts[i] + x * stride + j, c) * tap
                value = _leaky(value, load(table, SLOPE, c))
                peak = maximum(peak, absolute(value))
                store(filtered, x, c, value)
            new_units[row * smaller + x] = (highest(to_ints(peak * 1024)) + 1) / (1024 * 127)
        for x in range(smaller):
            scale = floats(1 / new_units[row * smaller + x])
            for c in range(0, channels, LANES):
                level = to_ints(load(filtered, x, c) * scale + (ZERO + 0.5))
                store(levels, row * smaller + x, c, to_bytes(level))
    return levels, new_units
