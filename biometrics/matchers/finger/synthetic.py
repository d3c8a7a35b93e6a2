"""Seeded templates of fingers that belong to nobody, for large galleries and index references.

A finger is minutiae strewn along the ridge flow of an arch, a loop or a whorl. An impression is a
moved, bent and partial view of them, with some lost and some spurious. The constants are set so
that scores are about those of the FVC sets; `benchmarks/fingers.py` prints both.
"""

import cmath
import math

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Floats, Rows, Templates
from ...formats.minutiae import BIFURCATION, ENDING
from ...kernels.compiling import helper, kernel
from ...kernels.threads import in_parallel
from .template import TEMPLATE_WORDS, fill

SIDE = 640  # pixels of the sensor, each way
SKIN = (230.0, 290.0)  # half the finger's width and height
MINUTIAE = (80, 150)  # on the whole finger
GAP = 12.0  # pixels between minutiae, at least
ARCHES, WHORLS = 0.05, 0.28  # the other fingers are loops
WAVINESS = 0.05  # radians that the flow strays from its pattern
FANNING = 0.0015  # how fast the flow must widen, in radians a pixel, to decide a direction
ENDINGS = (0.25, 0.85)  # their share among a finger's minutiae

# An impression. Single numbers are standard deviations, and ranges run from good to poor.
CONTACT = (128.0, 178.0)  # half the width and height of what touches
CONTACT_SPREAD = 0.15
SHIFT = 35.0  # pixels
TURN = 0.2  # radians
STRETCH = 0.018
BEND = 2.5  # pixels
JITTER = (0.6, 2.6)  # pixels
WOBBLE = (0.025, 0.1)  # radians
LOST = (0.0, 0.22)
SPURIOUS = (0.03, 0.22)
KIND_SWAPPED = (0.04, 0.2)


def finger_templates(people: ArrayLike, impression: int, seed: int = 0) -> Templates:
    """One impression of each person's finger. A person and a seed always give the same finger."""
    numbers = np.array(people, np.int64, ndmin=1)
    words = np.zeros((len(numbers), TEMPLATE_WORDS), "<i4")
    words[:, 1] = SIDE | SIDE << 16

    def work(start: int, stop: int) -> None:
        _generate(numbers[start:stop], int(impression), int(seed), words[start:stop])

    in_parallel(work, len(numbers), grain=16)
    return words.view(np.uint8)


@kernel
def _generate(people: Rows, impression: int, seed: int, words: np.ndarray) -> None:
    state = np.zeros(1, np.uint64)
    for row in range(len(people)):
        state[0] = _mix(_mix(np.uint64(seed)) + np.uint64(people[row]))
        skin = _skin(state)
        state[0] = _mix(state[0] ^ _mix(np.uint64(impression)))
        fill(words[row], _impression(state, skin))


@helper
def _mix(bits: np.uint64) -> np.uint64:
    """SplitMix64's output function: a stream of its own for every person, at no cost to seed."""
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@helper
def _uniform(state: np.ndarray) -> float:
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    return float(_mix(state[0]) >> np.uint64(11)) / 2**53


@helper
def _normal(state: np.ndarray) -> float:
    """Near enough, and never past three deviations."""
    return 2 * (_uniform(state) + _uniform(state) + _uniform(state)) - 3


@helper
def _scatter(state: np.ndarray) -> complex:
    return complex(_normal(state), _normal(state))


@helper
def _between(limits: tuple[float, float], share: float) -> float:
    return limits[0] + share * (limits[1] - limits[0])


@helper
def _wave(place: complex, frequency: complex, phase: float) -> float:
    return math.sin((place * frequency).real + math.tau * phase)


@helper
def _skin(state: np.ndarray) -> np.ndarray:
    """(n, 3): x + iy from the finger's centre, direction as a unit number, and kind."""
    # Sherlock and Monro's flow: half the argument of a function with a zero at each core and a
    # pole at each delta. In an arch the two all but cancel.
    pattern, side = _uniform(state), 1 if _uniform(state) < 0.5 else -1
    core = -30j + 10 * _scatter(state)
    delta = core + complex(side * 85, 120) * _between((0.3, 1.5), _uniform(state))
    delta += 15 * _scatter(state)
    second_core = second_delta = 1000j
    if pattern < ARCHES:
        core, delta = 200j + 20 * _scatter(state), 420j + 20 * _scatter(state)
    elif pattern > 1 - WHORLS:
        second_core = core + 45j + 18 * _scatter(state)
        delta = complex(side * 135, 115) + 25 * _scatter(state)
        second_delta = complex(-side * 135, 115) + 25 * _scatter(state)
    frequency, phase = _scatter(state) / 90, _uniform(state)
    endings = _between(ENDINGS, _uniform(state))

    skin = np.empty((int(_between(MINUTIAE, _uniform(state))), 3), np.complex128)
    count = 0
    while count < len(skin):
        x, y = 2 * _uniform(state) - 1, 2 * _uniform(state) - 1
        place = complex(x * SKIN[0], y * SKIN[1])
        # Ridges are born where the flow bends or fans out, and most point the way it widens.
        a, b, c, d = place - core, place - second_core, place - delta, place - second_delta
        slope = (1 / a + 1 / b - 1 / c - 1 / d) / 2
        if x * x + y * y > 1 or _uniform(state) > 0.3 + 35 * abs(slope):
            continue
        crowded = False
        for n in range(count):
            apart = skin[n, 0] - place
            crowded |= apart.real**2 + apart.imag**2 < GAP**2
        if crowded:
            continue
        flow = cmath.phase(a * b / (c * d)) / 2 + WAVINESS * _wave(place, frequency, phase)
        direction = cmath.rect(1.0, flow + 0.05 * _normal(state))
        if (slope * direction).real < FANNING * _normal(state):
            direction = -direction
        skin[count, 0], skin[count, 1] = place, direction
        skin[count, 2] = ENDING if _uniform(state) < endings else BIFURCATION
        count += 1
    return skin


@helper
def _impression(state: np.ndarray, skin: np.ndarray) -> Floats:
    """(5, n) as `fill` takes them."""
    poor = _uniform(state) ** 3
    centre = SHIFT * _scatter(state)
    width = CONTACT[0] * (1 + CONTACT_SPREAD * _normal(state))
    height = CONTACT[1] * (1 + CONTACT_SPREAD * _normal(state))
    turn, stretch = cmath.rect(1.0, TURN * _normal(state)), STRETCH * _scatter(state)
    frequency, phase, bend = _scatter(state) / 80, _uniform(state), BEND * _scatter(state)

    columns = np.empty((5, 2 * len(skin)), np.float32)
    count = 0
    for n in range(2 * len(skin)):
        true = n % len(skin)
        place, direction, kind = skin[true, 0] - centre, skin[true, 1], skin[true, 2].real
        if n < len(skin):
            if _uniform(state) < _between(LOST, poor):
                continue
            quality = 0.97 - _uniform(state) ** 8 * 0.7
        else:  # a spurious one, which follows the flow near a true one
            if _uniform(state) > _between(SPURIOUS, poor):
                continue
            place += 20 * _scatter(state)
            direction *= 1 if _uniform(state) < 0.5 else -1
            quality = 0.2 + 0.6 * _uniform(state) ** 2
        if (place.real / width) ** 2 + (place.imag / height) ** 2 > 1 + 0.1 * _normal(state):
            continue
        place += stretch * place.conjugate() + bend * _wave(place, frequency, phase)
        place = turn * place + _between(JITTER, poor) * _scatter(state)
        angle = _between(WOBBLE, poor) * _normal(state) - cmath.phase(turn * direction)
        if _uniform(state) < _between(KIND_SWAPPED, poor):
            kind = ENDING + BIFURCATION - kind
        columns[0, count], columns[1, count] = place.real + SIDE / 2, place.imag + SIDE / 2
        columns[2, count], columns[3, count], columns[4, count] = angle, quality, kind
        count += 1
    return columns[:, :count].copy()
