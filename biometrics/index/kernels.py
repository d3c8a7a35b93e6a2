"""The compiled scans: Hamming over sliced bits, and Pearson's coefficient over int8 levels.

A bit scan keeps a counter for every row of a block, also sliced: `totals[d]` holds binary digit
`d` of all of them. Carry-save adders then add a plane to 512 counters in about three instructions,
with no popcount. These functions call each other, so they share a file for numba's cache.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..arrays import Floats, Rows
from ..popcount import popcount
from .lanes import WORDS, add_where, load, prefetch, repeat, store
from .probes import GROUP, UNIT, BitProbes
from .table import BLOCK, BLOCK_WORDS, LINE

DIGITS = 15  # of a counter: `MAX_BITS` bits of weight 4 fit, and so does an int16
AHEAD = 16  # rows of levels that are being fetched while one is multiplied

Words = NDArray[np.int64]


@njit(nogil=True, cache=True)
def count_rows(
    planes: Words, probes: BitProbes, probe: int, blocks: Rows, totals: NDArray[np.int16]
) -> None:
    """Add to `totals[i]` the totals of the first rows of `blocks[i]`, a multiple of 512 of them."""
    counters, words = _counters(), totals.shape[1] // 64
    for index in range(len(blocks)):
        ahead = (blocks[min(index + 1, len(blocks) - 1)] - blocks[index]) * planes[0].size
        digits = _count_block(planes[blocks[index]], probes, probe, words, ahead, counters)
        for digit in range(digits):
            for word in range(words):
                chosen = counters[digit * BLOCK_WORDS + word]
                add_where(totals, (index * words + word) * 64, chosen, 1 << digit)


@njit(nogil=True, cache=True)
def correlate_rows(
    levels: NDArray[np.int8], scales: Floats, probe: NDArray[np.int16], rows: Rows, scores: Floats
) -> None:
    """Pearson's coefficient of one of `level_probes` with each of `rows`, into `scores`.

    The probe is centred, so the rows need not be (section 2.1 of the index paper).
    """
    width = levels.shape[1]
    for index in range(-AHEAD, len(rows)):
        if index + AHEAD < len(rows):
            prefetch(scales, rows[index + AHEAD])
            for column in range(0, width, LINE):
                prefetch(levels, rows[index + AHEAD] * width + column)
        if index >= 0:
            row, product = rows[index], np.int32(0)
            for column in range(width):
                term = np.int32(levels[row, column]) * np.int32(probe[column])
                product = np.int32(product + term)
            scores[index] = np.float32(product) * scales[row] * np.float32(1 / UNIT)


@njit(nogil=True, cache=True)
def sweep(
    planes: Words,
    levels: NDArray[np.int8],
    scales: Floats,
    count: int,
    probes: BitProbes,
    floors: Words,
    fine: NDArray[np.int16],
    blocks: Rows,
    rows: Rows,
    scores: Floats,
) -> Words:
    """Write each probe's rows whose total reaches its floor, and return how many each has.

    `rows` and `scores` are (probes, room); a probe that runs out of room reports -1. A score is
    Pearson's coefficient if there are `fine` probes, and otherwise that of the bits. All probes
    visit a block while it is in the cache, so a batch reads memory once.
    """
    counters, found = _counters(), np.zeros(len(floors), np.int64)
    reached = counters[DIGITS * BLOCK_WORDS :]
    for block in blocks:
        for probe in range(len(floors)):
            first = end = found[probe]
            if first < 0 or first + BLOCK > rows.shape[1]:
                found[probe] = -1
                continue
            ahead = planes[0].size if probe == len(floors) - 1 else 0
            digits = _count_block(planes[block], probes, probe, BLOCK_WORDS, ahead, counters)
            _compare(counters, digits, floors[probe], reached)
            for word in range(BLOCK_WORDS):
                left = reached[word]
                while left:
                    rows[probe, end] = block * BLOCK + word * 64 + popcount(~left & (left - 1))
                    left &= left - 1
                    end += 1
            while end > first and rows[probe, end - 1] >= count:
                end -= 1
            found[probe], hits, out = end, rows[probe, first:end], scores[probe, first:end]
            if len(fine):
                correlate_rows(levels, scales, fine[probe], hits, out)
                continue
            for index, row in enumerate(hits):
                word, total = row % BLOCK // 64, 0
                for digit in range(digits):
                    total |= (counters[digit * BLOCK_WORDS + word] >> (row & 63) & 1) << digit
                out[index] = probes.gains[probe] * total + probes.offsets[probe]
    return found


@njit(nogil=True)
def _counters() -> Words:
    """Room for a block's counters and one more plane, starting on a cache line."""
    memory = np.empty((DIGITS + 1) * BLOCK_WORDS + WORDS, np.int64)
    return memory[(-np.int64(memory.ctypes.data) % LINE) // 8 :]


@njit(nogil=True)
def _count_block(
    block: Words, probes: BitProbes, probe: int, words: int, ahead: int, counters: Words
) -> int:
    """Count the first `words` of a block, and return how many digits the counters have.

    The block that will be counted next lies `ahead` words on.
    """
    starts, flips, shifts = probes.starts[probe], probes.flips[probe], probes.shifts[probe]
    known = len(block) - probes.zero_plane - 1 if probes.from_zeros else 0
    for digit in range(DIGITS):
        plane = probes.zero_plane + (1 + digit if digit < known else 0)
        for word in range(0, words, WORDS):
            store(counters, digit * BLOCK_WORDS + word, load(block, plane * BLOCK_WORDS + word))
    most, digits, group = probes.zero_plane if known else 0, known, 0
    while shifts[group] >= 0:
        most += GROUP << shifts[group]
        while most >> digits:
            digits += 1
        term, low = group * GROUP, shifts[group] * BLOCK_WORDS
        coming, offset = (term + GROUP, 0) if shifts[group + 1] >= 0 else (0, ahead)
        for word in range(0, words, WORDS):
            for other in range(GROUP):
                prefetch(block, offset + starts[np.uint64(coming + other)] + word)
            at = low + word
            ones, twos = load(counters, at), load(counters, at + BLOCK_WORDS)
            fours = load(counters, at + 2 * BLOCK_WORDS)
            eights = load(counters, at + 3 * BLOCK_WORDS)
            ones, twos, first = _add_four(ones, twos, block, starts, flips, term, word)
            ones, twos, second = _add_four(ones, twos, block, starts, flips, term + 4, word)
            fours, early = _add(fours, first, second)
            ones, twos, first = _add_four(ones, twos, block, starts, flips, term + 8, word)
            ones, twos, second = _add_four(ones, twos, block, starts, flips, term + 12, word)
            fours, late = _add(fours, first, second)
            eights, carry = _add(eights, early, late)
            for digit, value in enumerate((ones, twos, fours, eights)):
                store(counters, at + digit * BLOCK_WORDS, value)
            for digit in range(shifts[group] + 4, digits):
                value = load(counters, digit * BLOCK_WORDS + word)
                store(counters, digit * BLOCK_WORDS + word, value ^ carry)
                carry = carry & value
        group += 1
    return digits


@njit(nogil=True, forceinline=True)
def _add_four(
    ones: Any, twos: Any, block: Words, starts: Words, flips: Words, term: int, word: int
) -> tuple:
    """Add four planes to two digits, and return those and the carry."""
    a, b, c, d = np.uint64(term), np.uint64(term + 1), np.uint64(term + 2), np.uint64(term + 3)
    ones, first = _add(
        ones,
        load(block, starts[a] + word) ^ repeat(flips[a]),
        load(block, starts[b] + word) ^ repeat(flips[b]),
    )
    ones, second = _add(
        ones,
        load(block, starts[c] + word) ^ repeat(flips[c]),
        load(block, starts[d] + word) ^ repeat(flips[d]),
    )
    twos, carry = _add(twos, first, second)
    return ones, twos, carry


@njit(nogil=True, forceinline=True)
def _add(a: Any, b: Any, c: Any) -> tuple:
    """A full adder in every bit: the sum and the carry."""
    return a ^ b ^ c, (a & b) | (c & (a | b))


@njit(nogil=True)
def _compare(counters: Words, digits: int, floor: int, reached: Words) -> None:
    """Set the bits of `reached` whose counters are at least `floor`, which has no more digits."""
    for word in range(0, BLOCK_WORDS, WORDS):
        enough = repeat(-1)
        for digit in range(digits):
            value = load(counters, digit * BLOCK_WORDS + word)
            enough = enough & value if floor >> digit & 1 else enough | value
        store(reached, word, enough)
