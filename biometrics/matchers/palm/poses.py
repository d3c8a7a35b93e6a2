"""Compares palms that are turned, nearer or further, or lie another way up.

The sketches guess the pose. Where a guess is promising, the probe's code is moved there as a field,
correlated with the enrolled code in 16 blocks that may each give by a cell, and then refined.
Both need only what a template holds, so either side may be the one that was turned.
"""

import numpy as np

from ...arrays import Floats, Rows, Template, Templates
from ...kernels.compiling import helper, kernel
from ...kernels.lanes import LANES, load, maximum, short_total, shorts, store
from ...kernels.simd import read_only
from .comparison import CELLS, CODE_BYTES, PLANE_BYTES, unpack_code
from .fields import SCALES, TURNS, pose, warp
from .guesses import (
    ENTRIES,
    GUESSES,
    LENGTH,
    SHIFT,
    Shorts,
    fold,
    guessed_probes,
    score_guesses,
    sketch_fields,
    take_best,
)
from .lines import ORIENTATIONS, gaussian_weights

# These were chosen on the settings half of Tongji.
PROMISING = 0.26  # a guess's cosine
TRIES = 3  # guesses that are followed up
WORTH_REFINING = 0.15
SURROUNDINGS_SIGMA = 2.0  # cells
GIVE_COST = 4  # what a block pays for moving by a cell, in cells that agree

WINDOW = 3  # cells around a guess's shift, a block's own give included
SPAN = 2 * WINDOW + 1
REACH = SHIFT + WINDOW
PATCH = 8 + 2 * REACH  # the probe's cells that one block can meet, each way
PROBE_UNIT, CODE_UNIT = 16, 8  # the lengths of vectors as integers
PROBE_LIMIT = 30  # keeps a block's sum within 16 bits

_ANGLES = np.arange(ORIENTATIONS) * 2 * np.pi / ORIENTATIONS
_VECTORS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)
# A cell's three bits to its vector. No orientation gives 010 or 101.
_BY_BITS = np.zeros((8, 2), np.float32)
_BY_BITS[[1, 3, 7, 6, 4, 0]] = _VECTORS
_SURROUNDINGS = gaussian_weights(np.arange(CELLS), CELLS, SURROUNDINGS_SIGMA)
# For each quarter turn, the block and the cell of a block that lands in each place.
_BLOCKS = np.array([np.rot90(np.arange(16).reshape(4, 4), turn).ravel() for turn in range(4)])
_CELLS = np.array([np.rot90(np.arange(64).reshape(8, 8), turn).ravel() for turn in range(4)])


def posed_scores(probe: Template, templates: Templates, rows: Rows) -> Floats:
    """The correlation at the best pose found, up to about 1; 0 where no guess was promising."""
    first, second, third = unpack_code(probe[-CODE_BYTES:]).view(np.uint8)
    field = _BY_BITS.T[:, first + 2 * second + 4 * third]
    field = np.ascontiguousarray(np.moveaxis(field - _SURROUNDINGS @ field @ _SURROUNDINGS.T, 0, 2))
    scores = np.zeros(len(rows), np.float32)
    own = read_only(probe[np.newaxis]), read_only(np.zeros(1, np.int64))
    _posed_scores(*own, field, read_only(templates), read_only(rows), scores)
    return scores


@kernel
def _posed_scores(
    probe: Templates, first: Rows, field: Floats, templates: Templates, rows: Rows, scores: Floats
) -> None:
    probes = guessed_probes(probe, first)
    fields, folded = np.empty((LENGTH, LANES), np.float32), np.empty((LENGTH, LANES), np.int16)
    guessed, bits = np.empty((ENTRIES, LANES), np.int16), np.empty((3 * 8, LANES), np.int16)
    # The probe in each pose, made when it is first needed.
    patches = np.empty((TURNS, SCALES, PATCH * PATCH * 2, LANES), np.int16)
    weights = np.zeros((TURNS, SCALES, 2 * REACH + 1, 2 * REACH + 1), np.float32)
    code, sums = np.empty((64 * 2, LANES), np.int16), np.empty((SPAN * SPAN, LANES), np.int16)
    for start in range(0, len(rows), LANES):
        some = rows[start : start + LANES]
        sketch_fields(templates, some, fields)
        fold(fields, folded)
        score_guesses(probes, folded, guessed)
        for lane in range(len(some)):
            for _ in range(TRIES):
                guess, quarter = take_best(guessed, lane, PROMISING)
                if guess < 0:
                    break
                _turn_code(templates[some[lane], -CODE_BYTES:], quarter, bits, code)
                found = _refine(field, patches, weights, code, sums, guess)
                scores[start + lane] = max(scores[start + lane], found)


@helper
def _turn_code(packed: Template, quarter: int, rows: Shorts, code: Shorts) -> None:
    """Fill `code` with the vectors of each cell of a block, with a lane for each block."""
    for block in range(LANES):
        for plane in range(3):
            start = np.uint64(plane * PLANE_BYTES + _BLOCKS[quarter, block] * 8)
            for row in range(8):
                rows[plane * 8 + row, block] = packed[start + np.uint64(row)]
    sign = 1 - 2 * (quarter % 2)
    for cell in range(64):
        row, column = _CELLS[quarter, cell] >> 3, _CELLS[quarter, cell] & 7
        first = load(rows, row, 0) >> column & 1
        second = load(rows, 8 + row, 0) >> column & 1
        third = load(rows, 16 + row, 0) >> column & 1
        # _BY_BITS times CODE_UNIT, rounded
        store(code, 2 * cell, 0, (first - second - third - third + 1) * (4 * sign))
        store(code, 2 * cell + 1, 0, (first + second - 1) * (7 * sign))


@helper
def _refine(
    field: Floats, patches: Shorts, weights: Floats, code: Shorts, sums: Shorts, guess: int
) -> float:
    """Climb from a guess through the neighbouring poses, for as long as the score rises."""
    turn, scale, down, right = GUESSES[guess]
    best, seen = 0.0, np.zeros((TURNS, SCALES), np.bool_)
    while True:
        around = (
            (turn, scale),
            (turn - 1, scale),
            (turn + 1, scale),
            (turn, scale - 1),
            (turn, scale + 1),
        )
        for t, s in around:
            if 0 <= t < TURNS and 0 <= s < SCALES and not seen[t, s]:
                seen[t, s] = True
                if weights[t, s, 0, 0] == 0:
                    _pose_probe(field, t, s, patches[t, s], weights[t, s])
                found = _correlate(patches[t, s], weights[t, s], code, sums, down, right)
                if found > best:
                    best, turn, scale = found, t, s
                if best < WORTH_REFINING:
                    return best
        if (turn, scale) == around[0]:
            return best


@helper
def _pose_probe(field: Floats, turn: int, scale: int, patches: Shorts, weights: Floats) -> None:
    """Fill in each block's patch, and each shift's weight, which makes up for a small overlap."""
    angle, size = pose(turn, scale)
    side = CELLS + 2 * REACH
    moved = np.empty((side, side, 2), np.float32)
    reached = warp(field, angle, size, 2 * angle, (1 - side) / 2, (1 - side) / 2, moved)
    power = np.zeros((side + 1, side + 1))  # summed from the corner
    for y in range(side):
        line = 0.0
        for x in range(side):
            line += moved[y, x, 0] ** 2 + moved[y, x, 1] ** 2
            power[y + 1, x + 1] = power[y, x + 1] + line
    mean = power[side, side] / reached + 1e-3
    levels, gain = np.empty(moved.size, np.int16), np.float32(PROBE_UNIT / np.sqrt(mean))
    for at, value in enumerate(moved.ravel()):
        levels[at] = min(max(np.rint(value * gain), -PROBE_LIMIT), PROBE_LIMIT)
    for y in range(PATCH):
        for at in range(PATCH * 2):
            for block in range(LANES):
                source = (block // 4 * 8 + y) * side * 2 + block % 4 * 16 + at
                patches[y * PATCH * 2 + at, block] = levels[np.uint64(source)]
    for y in range(2 * REACH + 1):
        for x in range(2 * REACH + 1):
            met = (
                power[y + CELLS, x + CELLS]
                - power[y, x + CELLS]
                - power[y + CELLS, x]
                + power[y, x]
            )
            share = max(met / (mean * CELLS**2), 0.4)
            weights[y, x] = LANES / (share**0.7 * CELLS**2 * PROBE_UNIT * CODE_UNIT)


@helper
def _correlate(
    patches: Shorts, weights: Floats, code: Shorts, sums: Shorts, down: int, right: int
) -> float:
    """The best correlation among the shifts around (down, right)."""
    top, left = SHIFT + down, SHIFT + right
    for y in range(SPAN):
        a = b = c = d = e = f = g = shorts(0)  # a row of SPAN shifts shares each load of the code
        for row in range(8):
            start = ((top + y + row) * PATCH + left) * 2 * LANES
            for at in range(0, 16 * LANES, LANES):
                theirs, ours = load(code, row * 16 * LANES + at), start + at
                a += load(patches, ours) * theirs
                b += load(patches, ours + 2 * LANES) * theirs
                c += load(patches, ours + 4 * LANES) * theirs
                d += load(patches, ours + 6 * LANES) * theirs
                e += load(patches, ours + 8 * LANES) * theirs
                f += load(patches, ours + 10 * LANES) * theirs
                g += load(patches, ours + 12 * LANES) * theirs
        totals = a, b, c, d, e, f, g
        for x in range(SPAN):
            store(sums, y * SPAN + x, 0, totals[x] >> 4)  # so that the 16 blocks' sum fits too
    cost, best = GIVE_COST * PROBE_UNIT * CODE_UNIT // LANES, 0.0
    for y in range(1, SPAN - 1):
        for x in range(1, SPAN - 1):
            settled = load(sums, y * SPAN + x, 0)
            for row in range(-1, 2):
                for column in range(-1, 2):
                    paid = cost * 3 // 2 if row and column else cost
                    settled = maximum(settled, load(sums, (y + row) * SPAN + x + column, 0) - paid)
            best = max(best, short_total(settled) * weights[top + y, left + x])
    return best
