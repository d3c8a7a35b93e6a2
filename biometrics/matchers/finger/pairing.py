"""What the screen and the full comparison share: pairs by descriptor, and their agreement.

The probe's minutiae lie across the lanes, and the candidate's are visited one at a time.
"""

import numpy as np
from numba import njit

from ...arrays import Floats
from ...kernels.compiling import helper
from ...kernels.lanes import (
    LANES,
    Vector,
    count_ones,
    floats,
    fraction,
    gather,
    ints,
    load,
    lowest,
    maximum,
    minimum,
    prefetch,
    store,
    to_floats,
    to_ints,
    total,
)
from .descriptors import BITS, WORDS
from .template import CAPACITY, GRADES, HEADER, STRIDE, count_of, split_lanes

WIDTH = -(-CAPACITY // LANES) * LANES
NUMBERS = np.arange(WIDTH, dtype=np.int32)[None]
_TURN = np.arange(256) * np.pi / 128
DIRECTIONS = np.array([np.cos(_TURN), -np.sin(_TURN)], np.float32)  # with y pointing down

# Rows of a print, laid out for lanes. Past the last minutia, PRESENT and QUALITY are 0.
X, Y, COS, SIN, ANGLE, KIND, QUALITY, PRESENT = range(8)
# Rows of the pairs: each probe minutia's partner, and what is known of the two.
PARTNER_X, PARTNER_Y, TURN, LIKENESS, UNTRIED, AGREEMENT = range(6)

# Two pairs agree if one, taken as the alignment, puts the other within these limits.
SLACK = 15.0  # pixels
STRETCH = 0.19  # and this share of the distance between them
TWIST = 0.09  # turns


@helper
def lay_out(words: np.ndarray, row: int, out: Floats) -> int:
    """Fill the rows X to PRESENT of `out` from a template, and return its count of minutiae."""
    count = count_of(words, row)
    for at in range(0, count, LANES):
        numbers = load(NUMBERS, 0, at)
        points = gather(words, row, minimum(numbers, count - 1) * STRIDE + HEADER)
        x, y, angle, kind, grade = split_lanes(points)
        present = to_floats((numbers - count) >> 31 & 1)
        store(out, X, at, to_floats(x))
        store(out, Y, at, to_floats(y))
        store(out, ANGLE, at, to_floats(angle))
        store(out, COS, at, gather(DIRECTIONS, 0, angle))
        store(out, SIN, at, gather(DIRECTIONS, 1, angle))
        store(out, KIND, at, to_floats(kind))
        store(out, QUALITY, at, gather(GRADES, 0, grade) * present)
        store(out, PRESENT, at, present)
    return count


@helper
def descriptors_across(words: np.ndarray) -> np.ndarray:
    """The first template's descriptors, word by word: (WORDS, WIDTH)."""
    across = np.zeros((WORDS, WIDTH), np.int32)
    for n in range(count_of(words, 0)):
        for word in range(WORDS):
            across[word, n] = words[0, HEADER + n * STRIDE + 1 + word]
    return across


@njit(inline="always")
def distances(across: np.ndarray, at: int, words: np.ndarray, row: int, other: int) -> Vector:
    """Hamming distances from the probe's minutiae at `at` to the candidate's minutia `other`."""
    differing = ints(0)
    for word in range(WORDS):
        theirs = words[row, HEADER + np.uint32(other * STRIDE + 1 + word)]
        differing += count_ones(load(across, word, at) ^ theirs)
    return differing


@helper
def alike(differing: Vector) -> Vector:
    """From Hamming distances to likeness: 1 for equal descriptors, about 0 for unrelated ones."""
    return 1 - to_floats(differing) * (2 / BITS)


@njit(inline="always")
def fetch_ahead(words: np.ndarray, rows: np.ndarray, position: int) -> None:
    """Templates lie too far apart for the processor to foresee the next."""
    prefetch(words, rows[min(position + 4, len(rows) - 1)], 0)
    row = rows[min(position + 2, len(rows) - 1)]
    for word in range(16, HEADER + count_of(words, row) * STRIDE + 15, 16):
        prefetch(words, row, word)


@helper
def pair_up(
    probe: Floats, across: np.ndarray, count: int, words: np.ndarray, row: int, pairs: Floats
) -> None:
    """Give each probe minutia the candidate's minutia with the nearest descriptor."""
    for at in range(0, count, LANES):
        nearest = ints(BITS << 8)
        for other in range(count_of(words, row)):
            nearest = minimum(nearest, distances(across, at, words, row, other) << 8 | other)
        x, y, angle, _, _ = split_lanes(gather(words, row, (nearest & 255) * STRIDE + HEADER))
        likeness = maximum(alike(nearest >> 8), 0) * load(probe, PRESENT, at)
        store(pairs, PARTNER_X, at, to_floats(x))
        store(pairs, PARTNER_Y, at, to_floats(y))
        store(pairs, TURN, at, to_floats(angle) - load(probe, ANGLE, at))
        store(pairs, LIKENESS, at, likeness)
        store(pairs, UNTRIED, at, likeness)


@njit(inline="always")
def take_best(pairs: Floats, field: int, count: int) -> int:
    """The probe minutia that is highest in a field, where it is then marked as taken."""
    best = ints(0)
    for at in range(0, count, LANES):
        rank = to_ints(load(pairs, field, at) * -4096)
        best = minimum(best, rank << 8 | load(NUMBERS, 0, at))
    minutia = lowest(best) & 255
    pairs[field, minutia] = 0
    return minutia


@njit(inline="always")
def support(probe: Floats, pairs: Floats, count: int, anchor: int) -> float:
    """Align the prints on one pair, note how well each pair agrees, and sum their likeness so."""
    turn = pairs[TURN, anchor]
    cos, sin = DIRECTIONS[0, int(turn) & 255], DIRECTIONS[1, int(turn) & 255]
    gathered = floats(0)
    for at in range(0, count, LANES):
        dx, dy = load(probe, X, at) - probe[X, anchor], load(probe, Y, at) - probe[Y, anchor]
        off_x = dx * cos - dy * sin - (load(pairs, PARTNER_X, at) - pairs[PARTNER_X, anchor])
        off_y = dx * sin + dy * cos - (load(pairs, PARTNER_Y, at) - pairs[PARTNER_Y, anchor])
        twist = fraction((load(pairs, TURN, at) - turn) * (1 / 256)) * (1 / TWIST)
        offset = (off_x * off_x + off_y * off_y) / ((dx * dx + dy * dy) * STRETCH**2 + SLACK**2)
        agreement = maximum(1 - offset - twist * twist, 0) * load(probe, PRESENT, at)
        store(pairs, AGREEMENT, at, agreement)
        gathered += agreement * load(pairs, LIKENESS, at)
    return total(gathered)
