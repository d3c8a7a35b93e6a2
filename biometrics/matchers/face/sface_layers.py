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
    total,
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


@helper
def _unit(peaks: Vector) -> float:
    """What one step of a byte must be worth, for the largest of these to fit."""
    return (highest(to_ints(peaks * 1024)) + 1) * (1 / (1024 * 127))


@helper
def _as_bytes(steps: Vector) -> Vector:
    return to_bytes(to_ints(steps + (ZERO + 0.5)))


@fast_kernel
def filter_layer(
    products: np.ndarray, units: Floats, table: Floats, side: int, stride: int
) -> tuple[np.ndarray, Floats]:
    """The last matrix's activation, then a 3x3 filter on each channel and its own activation."""
    table = table.copy()  # numba aligns its arrays to whole vectors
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
        for x in range(0, smaller, 2):  # two pixels share each load of the filters
            other = min(x + 1, smaller - 1)
            peak, other_peak = floats(0), floats(0)
            for c in range(0, channels, LANES):
                one = two = load(table, BIAS, c)
                for i in range(3):
                    for j in range(3):
                        tap = load(table, 3 * i + j, c)
                        one += load(rows, starts[i] + x * stride + j, c) * tap
                        two += load(rows, starts[i] + other * stride + j, c) * tap
                one, two = _leaky(one, load(table, SLOPE, c)), _leaky(two, load(table, SLOPE, c))
                peak, other_peak = maximum(peak, absolute(one)), maximum(other_peak, absolute(two))
                store(filtered, x, c, one)
                store(filtered, other, c, two)
            new_units[row * smaller + x] = _unit(peak)
            new_units[row * smaller + other] = _unit(other_peak)
        for x in range(smaller):
            scale = floats(1 / new_units[row * smaller + x])
            for c in range(0, channels, LANES):
                store(levels, row * smaller + x, c, _as_bytes(load(filtered, x, c) * scale))
    return levels, new_units


@fast_kernel
def last_layer(
    products: np.ndarray, units: Floats, table: Floats, views: int
) -> tuple[np.ndarray, Floats, Floats]:
    """The last activation as a row of bytes for each view, its unit, and each pixel's strength."""
    channels, pixels = products.shape[1], len(products) // views
    levels, new_units = np.empty((views, pixels * channels), np.uint8), np.empty(views, np.float32)
    values, strengths = np.empty(pixels * channels, np.float32), np.empty(len(products), np.float32)
    for view in range(views):
        peak = floats(0)
        for pixel in range(pixels):
            at, squares = view * pixels + pixel, floats(0)
            for c in range(0, channels, LANES):
                value = to_floats(load(products, at, c)) * units[at] * load(table, 0, c)
                value = _leaky(value + load(table, 1, c), load(table, 2, c))
                peak, squares = maximum(peak, absolute(value)), squares + value * value
                store(values, pixel * channels + c, value)
            strengths[at] = np.sqrt(total(squares) / channels)
        new_units[view] = _unit(peak)
        for at in range(0, len(values), LANES):
            store(levels, view, at, _as_bytes(load(values, at) * (1 / new_units[view])))
    return levels, new_units, strengths
