"""512 numbers that describe a whole print, whatever its position and turn.

Two nearby minutiae are described by their distance, and by the angle that each makes with the line
between them. The spectrum is the low-frequency Fourier series of all such couples. It is linear in
them, so a partial print keeps its share of it, and two spectra's cosine varies smoothly.
"""

import math

import numpy as np

from ...arrays import Floats
from ...kernels.compiling import kernel
from ...kernels.lanes import LANES, load, store, total, triangle

RADIAL, ANGULAR = 8, 64  # waves over the distance, and over the two angles
ROWS = RADIAL * ANGULAR // LANES  # 32: a lane's signs fill one word

# Stored templates depend on everything here: a change needs a new matcher version.
RADIUS = 130.0  # pixels
FADE = 40.0  # a couple's weight falls to nothing over this many pixels inside the radius
LINEAR = 120.0  # longer distances are resolved less finely, since the skin stretches


def _waves() -> Floats:
    """(4, ANGULAR): the slowest waves' cycles per turn of each angle, phase and amplitude.

    A couple has no order, so each wave is added to its mirror image, and that is not listed.
    """
    waves = [
        (first, second, phase, math.sqrt(0.5) if first == abs(second) else 1)
        for first in range(1, 8)
        for second in range(-first, first + 1)
        for phase in ([0] if second == -first else [0, 0.25])
    ]
    waves.sort(key=lambda wave: wave[0] ** 2 + wave[1] ** 2)
    return np.array(waves[:ANGULAR], np.float32).T.copy()


WAVES = _waves()
HALF_CYCLES = (np.arange(LANES, dtype=np.float32) / 2)[None]


@kernel
def spectrum_of(x: Floats, y: Floats, angle: Floats, quality: Floats) -> Floats:
    """(ROWS, LANES), of unit norm, or zero if no two minutiae are near."""
    sums = np.zeros((ROWS, LANES), np.float32)
    radial = np.empty((1, LANES), np.float32)
    for one in range(len(x)):
        for two in range(one):
            dx, dy = x[two] - x[one], y[two] - y[one]
            if dx * dx + dy * dy >= RADIUS**2:
                continue
            distance, heading = math.sqrt(dx * dx + dy * dy), math.atan2(-dy, dx)
            # Far couples are many more, and less often both in the next impression.
            weight = min(1.0, (RADIUS - distance) / FADE) / math.sqrt(distance + 20)
            weight *= quality[one] * quality[two]
            share = math.log1p(distance / LINEAR) / math.log1p(RADIUS / LINEAR)
            store(radial, 0, 0, triangle(load(HALF_CYCLES, 0, 0) * share) * weight)
            a, b = (angle[one] - heading) / math.tau, (angle[two] - heading) / math.tau + 0.5
            for at in range(0, ANGULAR, LANES):
                first, second, phase = load(WAVES, 0, at), load(WAVES, 1, at), load(WAVES, 2, at)
                wave = triangle(first * a + second * b + phase)
                wave = (wave + triangle(first * b + second * a + phase)) * load(WAVES, 3, at)
                for n in range(RADIAL):
                    row = at // LANES * RADIAL + n
                    store(sums, row, 0, load(sums, row, 0) + wave * radial[0, n])
    energy = 1e-20
    for row in range(ROWS):
        energy += total(load(sums, row, 0) * load(sums, row, 0))
    for row in range(ROWS):
        store(sums, row, 0, load(sums, row, 0) / math.sqrt(energy))
    return sums
