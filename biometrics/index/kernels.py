"""The compiled scans: Hamming over sliced bits, and Pearson's coefficient over 8-bit levels.

A bit scan keeps a counter for every row of a block, also sliced: plane `d` of the counters holds
binary digit `d` of all of them. Carry-save adders then add a plane to 512 counters in two
instructions, with no popcount.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..arrays import Floats, Rows
from ..kernels.compiling import helper, kernel
from ..kernels.lanes import LANES, add_where, load, longs, majority, prefetch_l2, store
from ..kernels.simd import byte_product, popcount
from .probes import GROUP, UNIT, BitProbes
from .table import BLOCK, BLOCK_WORDS, LINE, Layout

DIGITS = 15  # of a counter: `MAX_BITS` bits of weight 4 fit, and so does an int16
AHEAD = 12  # rows of levels that are being fetched while one is multiplied
COLD_PROBES = 3  # in a batch, these bring nearly all of a block into the cache for the others
TILE = 512  # rows whose levels stay in L2 while a batch of probes visits them

Words = NDArray[np.int64]

_four_lines, _one_line = byte_product(4 * LINE), byte_product(LINE)


@kernel
def count_rows(
    planes: Words, probes: BitProbes, probe: int, blocks: Rows, totals: NDArray[np.int16]
) -> None:
    """Add to `totals[i]` the totals of the first rows of `blocks[i]`, a multiple of 1,024."""
    counters, words = _counters(), totals.shape[1] // 64
    for index in range(len(blocks)):
        ahead = (blocks[min(index + 1, len(blocks) - 1)] - blocks[index]) * planes[0].size
        digits = _count_block(planes[blocks[index]], probes, probe, words, ahead, counters)
        for digit in range(digits):
            for word in range(words):
                chosen = counters[digit * BLOCK_WORDS + word]
                add_where(totals, (index * words + word) * 64, chosen, 1 << digit)


@kernel
def correlate_levels(
    layout: Layout, probes: NDArray[np.int16], probe: int, rows: Rows, scores: Floats
) -> None:
    """Pearson's coefficient of a probe with each of `rows`, into `scores`."""
    width = layout.levels.shape[1]
    for index in range(-AHEAD, len(rows)):
        if index + AHEAD < len(rows):
            prefetch_l2(layout.scales, rows[index + AHEAD])
            for column in range(0, width, LINE):
                prefetch_l2(layout.levels, rows[index + AHEAD] * width + column)
        if index >= 0:
            scores[index] = _correlate(layout, probes, probe, rows[index])


@kernel
def sweep_blocks(
    layout: Layout,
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
    counters, planes = _counters(), layout.planes
    found, scored = np.zeros(len(floors), np.int64), np.zeros(len(floors), np.int64)
    reached, refine = counters[DIGITS * BLOCK_WORDS :], len(fine) > 0
    for block in blocks:
        for probe in range(len(floors)):
            first = end = found[probe]
            if first < 0 or first + BLOCK > rows.shape[1]:
                found[probe] = -1
                continue
            ahead = planes[0].size if probe < COLD_PROBES else -1
            digits = _count_block(planes[block], probes, probe, BLOCK_WORDS, ahead, counters)
            _compare(counters, digits, floors[probe], reached)
            hits = rows[probe]
            for word in range(BLOCK_WORDS):
                left, base = reached[word], block * BLOCK + word * 64
                at, end = end, end + popcount(left)
                while left:
                    for _ in range(8):  # spare ones are overwritten: fewer branches to mispredict
                        hits[np.uint64(at)] = base + popcount(~left & (left - 1))
                        left, at = left & (left - 1), min(at + 1, len(hits) - 1)
            while end > first and hits[end - 1] >= layout.rows:
                end -= 1
            found[probe] = end
            for index in range(first, first if refine else end):
                word, lane, total = hits[index] % BLOCK // 64, hits[index] & 63, 0
                for digit in range(digits):
                    total |= (counters[digit * BLOCK_WORDS + word] >> lane & 1) << digit
                scores[probe, index] = probes.gains[probe] * total + probes.offsets[probe]
        if refine:
            _refine(layout, fine, block, rows, scores, scored, found)
    return found


@helper
def _refine(
    layout: Layout,
    probes: NDArray[np.int16],
    block: int,
    rows: Rows,
    scores: Floats,
    scored: Words,
    found: Words,
) -> None:
    """Correlate each probe's rows from `scored` up to `found`, which all lie in `block`."""
    hits, width = 0, layout.levels.shape[1]
    for probe in range(len(found)):
        hits += max(found[probe] - scored[probe], 0)
    if hits < BLOCK // 2:
        for probe in range(len(found)):
            part = slice(scored[probe], max(found[probe], 0))
            correlate_levels(layout, probes, probe, rows[probe, part], scores[probe, part])
            scored[probe] = found[probe]
        return
    # Most rows are wanted, so the next tile is streamed in while this one is correlated.
    lines = BLOCK * width // LINE // hits + 1
    for stop in range(block * BLOCK + TILE, (block + 1) * BLOCK + 1, TILE):
        fetched = stop * width
        for probe in range(len(found)):
            index = scored[probe]
            while index < found[probe] and rows[probe, index] < stop:
                for _ in range(lines):
                    prefetch_l2(layout.levels, fetched)
                    fetched += LINE
                scores[probe, index] = _correlate(layout, probes, probe, rows[probe, index])
                index += 1
            scored[probe] = index


@njit(nogil=True, inline="always")
def _correlate(layout: Layout, probes: NDArray[np.int16], probe: int, row: int) -> float:
    """Section 2.1 of the index paper. The probe is centred, so the row need not be."""
    width, product, at = layout.levels.shape[1], 0, 0
    while at + 4 * LINE <= width:
        product += _four_lines(layout.levels, row * width + at, probes, probe * width + at)
        at += 4 * LINE
    while at < width:
        product += _one_line(layout.levels, row * width + at, probes, probe * width + at)
        at += LINE
    return np.float32(product) * layout.scales[row] * np.float32(1 / UNIT)


@helper
def _counters() -> Words:
    """Room for a block's counters and one more plane, starting on a cache line."""
    memory = np.empty((DIGITS + 1) * BLOCK_WORDS + LANES, np.int64)
    return memory[(-np.int64(memory.ctypes.data) % LINE) // 8 :]


@helper
def _count_block(
    block: Words, probes: BitProbes, probe: int, words: int, ahead: int, counters: Words
) -> int:
    """Count the first `words` of a block, and return how many digits the counters have.

    The next block lies `ahead` words on; -1 says that this one is in the cache.
    """
    starts, shifts = probes.starts[probe], probes.shifts[probe]
    known = len(block) - probes.zero_plane - 1 if probes.from_zeros else 0
    for digit in range(DIGITS):
        plane = probes.zero_plane + (1 + digit if digit < known else 0)
        for word in range(0, words, LANES):
            store(counters, digit * BLOCK_WORDS + word, load(block, plane * BLOCK_WORDS + word))
    most, digits, group = probes.zero_plane if known else 0, known, 0
    while shifts[group] >= 0:
        shift, term = shifts[group], group * GROUP
        most += GROUP << shift
        while most >> digits:
            digits += 1
        coming, offset = (term + GROUP, 0) if shifts[group + 1] >= 0 else (0, ahead)
        for word in range(0, words, LANES):
            for other in range(GROUP if ahead >= 0 else 0):
                prefetch_l2(block, offset + starts[np.uint64(coming + other)] + word)
                prefetch_l2(block, offset + starts[np.uint64(coming + other)] + word + LANES // 2)
            at = shift * BLOCK_WORDS + word
            ones, twos = load(counters, at), load(counters, at + BLOCK_WORDS)
            fours = load(counters, at + 2 * BLOCK_WORDS)
            ones, twos, first = _add_four(ones, twos, block, starts, term, word)
            ones, twos, second = _add_four(ones, twos, block, starts, term + 4, word)
            fours, early = _add(fours, first, second)
            ones, twos, first = _add_four(ones, twos, block, starts, term + 8, word)
            ones, twos, second = _add_four(ones, twos, block, starts, term + 12, word)
            fours, late = _add(fours, first, second)
            eights, carry = _add(load(counters, at + 3 * BLOCK_WORDS), early, late)
            for digit, value in enumerate((ones, twos, fours, eights)):
                store(counters, at + digit * BLOCK_WORDS, value)
            for digit in range(shift + 4, digits):
                value = load(counters, digit * BLOCK_WORDS + word)
                store(counters, digit * BLOCK_WORDS + word, value ^ carry)
                carry = carry & value
        group += 1
        if group == probes.negatives[probe]:  # complementing the counters negates what they hold
            for at in range(0, digits * BLOCK_WORDS, LANES):
                store(counters, at, load(counters, at) ^ longs(-1))
            most = (1 << digits) - 1
    return digits


@njit(nogil=True, forceinline=True)
def _add_four(ones: Any, twos: Any, block: Words, starts: Words, term: int, word: int) -> tuple:
    """Add four planes to two digits, and return those and the carry."""
    a, b = starts[np.uint64(term)] + word, starts[np.uint64(term + 1)] + word
    c, d = starts[np.uint64(term + 2)] + word, starts[np.uint64(term + 3)] + word
    ones, first = _add(ones, load(block, a), load(block, b))
    ones, second = _add(ones, load(block, c), load(block, d))
    twos, carry = _add(twos, first, second)
    return ones, twos, carry


@njit(nogil=True, forceinline=True)
def _add(a: Any, b: Any, c: Any) -> tuple:
    """A full adder in every bit: the sum and the carry."""
    return a ^ b ^ c, majority(a, b, c)


@helper
def _compare(counters: Words, digits: int, floor: int, reached: Words) -> None:
    """Set the bits of `reached` whose counters are at least `floor`, which has no more digits."""
    for word in range(0, BLOCK_WORDS, LANES):
        enough = longs(-1)
        for digit in range(digits):
            value = load(counters, digit * BLOCK_WORDS + word)
            enough = enough & value if floor >> digit & 1 else enough | value
        store(reached, word, enough)
