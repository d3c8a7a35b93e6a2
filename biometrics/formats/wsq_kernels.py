"""WSQ's two inner loops. numba checks no bounds, so each index here is checked or computed."""

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..kernels.compiling import kernel

STRIP = 16  # rows that are transposed together: one cache line of each column
LONGEST_CODE = 16
# Symbols up to 100 are runs of zeros, and those from 107 are bin numbers, with 180 for zero.
LONGEST_RUN, FIRST_BIN, ZERO_BIN = 100, 107, 180
# Those between announce a number in the next bits: 101 and 102 a bin of 8 bits (positive,
# negative), 103 and 104 one of 16, and 105 and 106 a run of 8 and of 16 bits.


@kernel
def decode_block(
    data: NDArray[np.uint8], table: NDArray[np.uint8], numbers: NDArray[np.int32], filled: int
) -> int:
    """Go on filling `numbers`, which start as zeros. Returns how far, or -1 if the data is wrong.

    `table` is the count of codes of each length, then their symbols, as in JPEG.
    """
    at, end = 0, 8 * len(data)
    while True:
        code, first, place, symbol = 0, 0, LONGEST_CODE, -1
        for length in range(LONGEST_CODE):
            if at == end:  # what was read is the last byte's padding
                return filled
            code = 2 * code + (int(data[at >> 3]) >> (7 - (at & 7)) & 1)
            at += 1
            count = int(table[length])
            if code - first < count:
                symbol = int(table[place + code - first])
                break
            place += count
            first = 2 * (first + count)
        if symbol <= 0:
            return -1
        value = symbol - ZERO_BIN if symbol >= FIRST_BIN else symbol
        if LONGEST_RUN < symbol < FIRST_BIN:
            bits = 8 if symbol in (101, 102, 105) else 16
            if at + bits > end:
                return -1
            value = 0
            for _ in range(bits):
                value = 2 * value + (int(data[at >> 3]) >> (7 - (at & 7)) & 1)
                at += 1
            value = -value if symbol in (102, 104) else value
        is_run = symbol <= LONGEST_RUN or symbol in (105, 106)
        filled += value if is_run else 1
        if filled > len(numbers):
            return -1
        if not is_run:
            numbers[filled - 1] = value


@kernel
def join_bands(low: Floats, high: Floats, low_taps: Floats, high_taps: Floats) -> Floats:
    """Wavelet synthesis along the first axis, of length two or more. The result is transposed.

    The bands are interleaved, lowpass on the even rows, and mirrored about the first and last row.
    """
    length, width = len(low) + len(high), low.shape[1]
    period = 2 * (length - 1)
    joined, rows = np.empty((width, length), np.float32), np.empty((STRIP, width), np.float32)
    for top in range(0, length, STRIP):
        count = min(STRIP, length - top)
        rows[:] = 0
        for y in range(count):
            row = rows[y]
            for parity in range(2):
                band, taps = (high, high_taps) if parity else (low, low_taps)
                for tap in range(len(taps)):
                    source = (top + y - len(taps) // 2 + tap) % period
                    if source % 2 == parity:
                        values, weight = band[min(source, period - source) // 2], taps[tap]
                        for x in range(width):
                            row[x] += values[x] * weight
        for x in range(width):
            column = joined[x, top : top + count]
            for y in range(count):
                column[y] = rows[y, x]
    return joined
