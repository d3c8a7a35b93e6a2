"""128 bits for each minutia that describe its neighbours, whatever the print's position and turn.

Each bit belongs to one plane wave over a neighbour's relative position and direction, and is the
sign of that wave's sum over the neighbours. The sums are Fourier features (Rahimi and Recht,
"Random Features for Large-Scale Kernel Machines", 2007), so two minutiae agree in more bits the
more neighbours they have in about the same places.
"""

import math

import numpy as np

from ...arrays import Floats
from ...kernels.compiling import kernel
from ...kernels.lanes import LANES, load, store, triangle

BITS = 128
WORDS = BITS // 32

# Stored templates depend on everything here: a change needs a new matcher version.
RADIUS = 115.0  # pixels
FADE = 55.0  # a neighbour's weight falls to nothing over this many pixels inside the radius
FINEST_WAVE = 0.027  # cycles a pixel; finer waves would not survive the skin's stretching
HARMONICS = 3  # waves make one to this many cycles in a full turn of the neighbour


def _waves() -> Floats:
    """(4, BITS): cycles per pixel ahead, per pixel aside and per turn, and the phase.

    A sunflower spiral covers the frequencies more evenly than random draws do, and depends on no
    generator that a NumPy release might change.
    """
    bit = np.arange(BITS)
    frequency = FINEST_WAVE * np.sqrt((bit + 0.5) / BITS)
    heading = bit * math.pi * (3 - math.sqrt(5))
    ahead, aside = frequency * np.cos(heading), frequency * np.sin(heading)
    return np.array([ahead, aside, 1 + bit % HARMONICS, bit * math.sqrt(2) % 1], np.float32)


WAVES = _waves()


@kernel
def describe(x: Floats, y: Floats, angle: Floats, quality: Floats, count: int) -> np.ndarray:
    """The descriptors of the first `count` minutiae among all: (count, WORDS) int32."""
    words = np.zeros((count, WORDS), np.int32)
    sums = np.empty((1, BITS), np.float32)
    for centre in range(count):
        cos, sin = math.cos(angle[centre]), -math.sin(angle[centre])
        sums[:] = 0
        for other in range(len(x)):
            dx, dy = x[other] - x[centre], y[other] - y[centre]
            if other == centre or dx * dx + dy * dy >= RADIUS**2:
                continue
            weight = quality[other] * min(1.0, (RADIUS - math.sqrt(dx * dx + dy * dy)) / FADE)
            ahead, aside = cos * dx + sin * dy, cos * dy - sin * dx
            turn = (angle[centre] - angle[other]) / math.tau
            for bit in range(0, BITS, LANES):
                phase = load(WAVES, 0, bit) * ahead + load(WAVES, 1, bit) * aside
                phase += load(WAVES, 2, bit) * turn + load(WAVES, 3, bit)
                store(sums, 0, bit, load(sums, 0, bit) + triangle(phase) * weight)
        for word in range(WORDS):
            bits = 0
            for bit in range(32):
                bits |= (sums[0, 32 * word + bit] > 0) << bit
            words[centre, word] = bits
    return words
