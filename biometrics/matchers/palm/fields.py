"""Lines as a field of vectors, which can be turned and scaled as a picture can.

A line at the angle a is the vector (cos 2a, sin 2a), since half a turn leaves a line as it was.
"""

import math

import numpy as np

from ...arrays import Floats
from ...kernels.compiling import helper

# The poses of a probe: -22.5 to 22.5 degrees, and 0.8 to 1.25 times its size.
TURNS, TURN_STEP = 11, np.radians(4.5)
SCALES, SCALE_STEP = 7, 1.077


@helper
def pose(turn: int, scale: int) -> tuple[float, float]:
    """The angle and the size that these places in the lists of poses stand for."""
    return (turn - TURNS // 2) * TURN_STEP, SCALE_STEP ** (scale - SCALES // 2)


@helper
def warp(
    field: Floats, angle: float, size: float, spin: float, top: float, left: float, out: Floats
) -> float:
    """Fill `out` with the (side, side, 2) `field`, turned and scaled about its centre.

    `out` begins at (top, left), counted from that centre, and its vectors turn by `spin`. Places
    that the field does not reach get zero. Returns how many it reaches.
    """
    last = len(field) - 1
    cos, sin = math.cos(angle) / size, math.sin(angle) / size
    spin_cos, spin_sin = math.cos(spin), math.sin(spin)
    reached = 0
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            y = cos * (top + row) - sin * (left + column) + last / 2
            x = sin * (top + row) + cos * (left + column) + last / 2
            u = v = 0.0
            if min(x, y) > -0.5 and max(x, y) < last + 0.5:
                y, x = min(max(y, 0), last - 1e-3), min(max(x, 0), last - 1e-3)
                u, v = _between(field, y, x, 0), _between(field, y, x, 1)
                reached += 1
            out[row, column, 0] = u * spin_cos - v * spin_sin
            out[row, column, 1] = u * spin_sin + v * spin_cos
    return reached


@helper
def _between(field: Floats, y: float, x: float, part: int) -> float:
    top, left = np.uint32(y), np.uint32(x)
    down, right = y - top, x - left
    upper = field[top, left, part] * (1 - right) + field[top, left + 1, part] * right
    lower = field[top + 1, left, part] * (1 - right) + field[top + 1, left + 1, part] * right
    return upper * (1 - down) + lower * down
