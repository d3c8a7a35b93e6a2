"""Carries the probe's minutiae onto the candidate, as elastic skin would.

Each minutia gets an affine map of its own, fitted to the pairs near it (Schaefer, McPhail and
Warren's moving least squares) and drawn towards a pure rotation. A minutia's own pair is left out
of its fit: otherwise the warp would bend to meet any partner, and impostors would fit too.
"""

import numpy as np

from ...arrays import Floats
from ...kernels.compiling import helper
from ...kernels.lanes import LANES, Vector, floats, load, root, store
from .pairing import COS, SIN, WIDTH, X, Y
from .settings import Settings

# Rows of a warp, after X, Y, COS and SIN, which hold the carried minutiae. SPREAD is the expected
# error as a multiple of the least, and the next five describe the pair that each minutia is in.
SPREAD, STRAIN, TRUST, TO_X, TO_Y, TURN_COS, TURN_SIN, GAIN = range(4, 12)

FAR_PULL = 0.01  # every pair has this much pull anywhere, so that bare areas follow the whole
OWN_PULL = 1e-4  # a lone pair still has to place itself


@helper
def pulls_within(probe: Floats, count: int, settings: Settings) -> Floats:
    """How much a pair at each minutia (row) weighs in the fit at each other (column)."""
    pulls = np.empty((WIDTH, WIDTH), np.float32)
    for n in range(count):
        for at in range(0, count, LANES):
            dx, dy = load(probe, X, at) - probe[X, n], load(probe, Y, at) - probe[Y, n]
            near = 1 / (1 + (dx * dx + dy * dy) / settings.reach**2)
            store(pulls, n, at, near * near + FAR_PULL)
        pulls[n, n] = OWN_PULL
    return pulls


@helper
def bend(probe: Floats, count: int, pulls: Floats, warp: Floats, settings: Settings) -> None:
    """From the pairs in `warp`, fill its rows X to STRAIN."""
    for at in range(0, count, LANES):
        # Weighted moments of the pairs: (x, y) from the minutia, and (u, v) on the candidate.
        weight = floats(1e-12)
        x = y = u = v = xx = xy = yy = ux = uy = vx = vy = cos = sin = floats(0)
        for n in range(count):
            if warp[TRUST, n] > 0:
                pull = load(pulls, n, at) * warp[TRUST, n]
                dx, dy = probe[X, n] - load(probe, X, at), probe[Y, n] - load(probe, Y, at)
                pull_x, pull_y, to_x, to_y = pull * dx, pull * dy, warp[TO_X, n], warp[TO_Y, n]
                weight += pull
                x, y, u, v = x + pull_x, y + pull_y, u + pull * to_x, v + pull * to_y
                xx, xy, yy = xx + pull_x * dx, xy + pull_x * dy, yy + pull_y * dy
                ux, uy = ux + pull_x * to_x, uy + pull_y * to_x
                vx, vy = vx + pull_x * to_y, vy + pull_y * to_y
                cos, sin = cos + pull * warp[TURN_COS, n], sin + pull * warp[TURN_SIN, n]
        share = 1 / weight
        x, y, u, v = x * share, y * share, u * share, v * share
        xx, xy, yy = xx * share - x * x, xy * share - x * y, yy * share - y * y
        ux, uy = ux * share - u * x, uy * share - u * y
        vx, vy = vx * share - v * x, vy * share - v * y

        lever = share * settings.lever**2
        cos, sin = _unit(ux + vy + cos * lever, vx - uy + sin * lever)

        # The matrix (a b; c d), by least squares with a ridge towards that rotation.
        ridge = settings.stiffness**2
        xx, yy = xx + ridge, yy + ridge
        ux, uy, vx, vy = ux + ridge * cos, uy - ridge * sin, vx + ridge * sin, vy + ridge * cos
        inverse = 1 / (xx * yy - xy * xy)
        a, b = (ux * yy - uy * xy) * inverse, (uy * xx - ux * xy) * inverse
        c, d = (vx * yy - vy * xy) * inverse, (vy * xx - vx * xy) * inverse

        store(warp, X, at, u - a * x - b * y)
        store(warp, Y, at, v - c * x - d * y)
        along_x, along_y = load(probe, COS, at), load(probe, SIN, at)
        along_x, along_y = _unit(a * along_x + b * along_y, c * along_x + d * along_y)
        store(warp, COS, at, along_x)
        store(warp, SIN, at, along_y)
        store(warp, SPREAD, at, 1 + settings.drift / root(weight + 0.02))
        a, b, c, d = a - cos, b + sin, c - sin, d - cos
        store(warp, STRAIN, at, root(a * a + b * b + c * c + d * d))


@helper
def _unit(x: Vector, y: Vector) -> tuple[Vector, Vector]:
    scale = 1 / root(x * x + y * y + 1e-9)
    return x * scale, y * scale
