"""Guesses from two sketches how one palm lies on the other, for 16 enrolled palms at a time.

A sketch becomes two fields, of the first and second harmonic of its orientations. Each place's
surroundings are taken off, as all palms share their broad flow. A guess is a turn, a size and a
shift of the probe, and is scored by a cosine in each of the four quarter turns.
"""

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats, Rows, Templates
from ...kernels.compiling import helper
from ...kernels.lanes import LANES, floats, load, maximum, root, shorts, store, to_shorts
from .fields import SCALES, TURNS, pose, warp
from .lines import ORIENTATIONS, SKETCH_CELLS, SKETCH_LENGTH

Shorts = NDArray[np.int16]

SIDE = SKETCH_CELLS
PLACES = SIDE * SIDE
PARTS = 4  # of two fields
LENGTH = PARTS * PLACES
NORM = 175  # of a folded vector, so that products stay within 16 bits
SURROUNDINGS = 0.9  # the share of them that is taken off
SHIFT = 2  # in cells of the code, of which a place of the sketch spans 3.2
# (turn, scale, down, right), at every second pose
GUESSES = np.mgrid[1:TURNS:2, 1:SCALES:2, -1:2, -1:2].reshape(4, -1).T * [1, 1, SHIFT, SHIFT]
SHIFTS = 9  # guesses in a row that share a pose
ENTRIES = len(GUESSES) // SHIFTS * 4  # poses times quarter turns

_PHASES = np.outer([1, 2], np.arange(ORIENTATIONS)) * 2 * np.pi / ORIENTATIONS
_HARMONICS = np.stack([np.cos(_PHASES), np.sin(_PHASES)], 1).reshape(PARTS, -1).astype(np.float32)


@helper
def sketch_fields(templates: Templates, rows: Rows, fields: Floats) -> None:
    """Fill `fields`, (LENGTH, LANES), by place and then part, with a lane for each of `rows`."""
    levels = np.zeros((SKETCH_LENGTH, LANES), np.uint8)
    for lane in range(len(rows)):
        template = templates[rows[lane]]
        for at in range(SKETCH_LENGTH):
            levels[at, lane] = template[at]
    energy, plain = levels.astype(np.float32), np.empty_like(fields)
    for place in range(PLACES):
        for part in range(PARTS):
            value, first = floats(0), load(energy, place, 0)
            for angle in range(1, ORIENTATIONS):  # differences, so that a blank gives exactly 0
                value += (load(energy, angle * PLACES + place, 0) - first) * _HARMONICS[part, angle]
            store(plain, place * PARTS + part, 0, value)
    for y in range(SIDE):
        for x in range(SIDE):
            for part in range(PARTS):
                around = floats(0)
                for row in max(y - 1, 0), y, min(y + 1, SIDE - 1):
                    for column in max(x - 1, 0), x, min(x + 1, SIDE - 1):
                        around += load(plain, (row * SIDE + column) * PARTS + part, 0)
                at = (y * SIDE + x) * PARTS + part
                store(fields, at, 0, load(plain, at, 0) - around * (SURROUNDINGS / 9))


@helper
def fold(fields: Floats, folded: Shorts) -> None:
    """Each four places that quarter turns exchange, as their Fourier transform.

    The four turns then cost 6 products instead of 16. Each lane's length becomes NORM.
    """
    power = floats(1e-6)
    for at in range(LENGTH):
        power += load(fields, at, 0) * load(fields, at, 0)
    half = floats(NORM / 2) / root(power)
    last, at = SIDE - 1, 0
    for y in range(SIDE // 2):
        for x in range(SIDE // 2):
            for part in range(PARTS):
                sign = -1 if part < 2 else 1  # a quarter turn reverses the first harmonic
                a = load(fields, (y * SIDE + x) * PARTS + part, 0)
                b = load(fields, (x * SIDE + last - y) * PARTS + part, 0) * sign
                c = load(fields, ((last - y) * SIDE + last - x) * PARTS + part, 0)
                d = load(fields, ((last - x) * SIDE + y) * PARTS + part, 0) * sign
                store(folded, at, 0, to_shorts((a + c + b + d) * half))
                store(folded, at + 1, 0, to_shorts((a + c - b - d) * half))
                store(folded, at + 2, 0, to_shorts((a - c) * half * 2**0.5))
                store(folded, at + 3, 0, to_shorts((b - d) * half * 2**0.5))
                at += 4


@helper
def guessed_probes(probe: Templates, first: Rows) -> Shorts:
    """The sketch of `probe[first]` under every guess: (groups of LANES guesses, LENGTH, LANES)."""
    fields = np.empty((LENGTH, LANES), np.float32)
    sketch_fields(probe, first, fields)
    own, moved = np.empty((2, SIDE, SIDE, 2), np.float32), np.empty((SIDE, SIDE, 2), np.float32)
    for at in range(LENGTH):
        own[at // 2 % 2, at // PARTS // SIDE, at // PARTS % SIDE, at % 2] = fields[at, 0]
    folded = np.empty((len(GUESSES) // LANES + 1, LENGTH, LANES), np.int16)
    for guess in range(len(GUESSES)):
        angle, size = pose(GUESSES[guess, 0], GUESSES[guess, 1])
        top = GUESSES[guess, 2] * SIDE / 32 - (SIDE - 1) / 2
        left = GUESSES[guess, 3] * SIDE / 32 - (SIDE - 1) / 2
        lane = guess % LANES
        for field in range(2):
            warp(own[field], angle, size, 2 * (field + 1) * angle, top, left, moved)
            for y in range(SIDE):
                for x in range(SIDE):
                    for part in range(2):
                        fields[(y * SIDE + x) * PARTS + 2 * field + part, lane] = moved[y, x, part]
        if lane == LANES - 1 or guess == len(GUESSES) - 1:
            fold(fields, folded[guess // LANES])
    return folded


@helper
def score_guesses(probes: Shorts, enrolled: Shorts, scores: Shorts) -> None:
    """Fill `scores`, (ENTRIES, LANES): each pose's best cosine, its shift in the last 4 bits."""
    for at in range(ENTRIES):
        store(scores, at, 0, shorts(0))
    for guess in range(len(GUESSES)):
        probe, lane = probes[guess // LANES], np.uint64(guess % LANES)
        even = odd = along = across = shorts(0)
        for at in range(0, LENGTH, 4):
            even += load(enrolled, at, 0) * probe[at, lane]
            odd += load(enrolled, at + 1, 0) * probe[at + 1, lane]
            u, v = load(enrolled, at + 2, 0), load(enrolled, at + 3, 0)
            along += u * probe[at + 2, lane] + v * probe[at + 3, lane]
            across += v * probe[at + 2, lane] - u * probe[at + 3, lane]
        turns = even + odd + along, even - odd + across, even + odd - along, even - odd - across
        for quarter in range(4):
            at, tagged = guess // SHIFTS * 4 + quarter, turns[quarter] & ~15 | guess % SHIFTS
            store(scores, at, 0, maximum(load(scores, at, 0), tagged))


@helper
def take_best(scores: Shorts, lane: int, least: float) -> tuple[int, int]:
    """Remove the best guess, and return it and its quarter turn; -1 if none has that cosine."""
    chosen, highest = -1, int(least * NORM**2)
    for at in range(ENTRIES):
        if scores[at, lane] > highest:
            chosen, highest = at, scores[at, lane]
    if chosen < 0:
        return -1, 0
    scores[chosen, lane] = 0
    return chosen // 4 * SHIFTS + (highest & 15), chosen % 4
