"""Divides a slap's skin into strips, one for each finger.

Fingers are straight and convex, so straight lines divide them even where they touch. The skin is
divided along the lines that cross least of it.

Places are complex numbers, x + iy, and lengths are the cells of `Skin`: 0.4 mm. In the hand's own
frame the fingers point up, so that the real part runs across them and the imaginary part down.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...arrays import Floats
from .skin import Skin

SPLAYS = np.radians(np.arange(-24, 25, 4))  # of a dividing line, from the hand's direction
SPLAY_COST = 0.3  # for each radian
LEAST_SIDE = 150  # the ink that a line must leave on either side
FLANK = 25  # how far beside a line the fingers are looked for
# A line divides if the ink under it is less than a share of the ink beside it. The wider a strip
# is than one finger, the greater that share. These were set on slaps composed of FVC prints.
WIDTHS, SHARES = (28, 38, 50, 68), (0.15, 0.6, 0.87, 1.05)
CLEAN = 0.15  # the share under a line that is a gap
MOST_STRIPS = 12
SLIVER = 18  # a narrower strip at the image's side is the edge of another print, as on a card


@dataclass(frozen=True)
class Strip:
    room: np.ndarray  # (rows, columns): the cells between its dividing lines
    sides: tuple[float, float]  # the share of ink under the lines to its left and right


@dataclass(frozen=True)
class _Division:
    excess: float  # of its share over what the strip's width allows: it divides below 0
    left: Strip
    right: Strip


def divide(skin: Skin, turn: float, fingers: int) -> list[Strip]:
    """From left to right, by taking the surest line again and again.

    Once there are as many as the `fingers` that are expected, only gaps divide them further.
    """
    places = skin.places * np.exp(-1j * turn)
    whole = Strip(np.ones_like(skin.mask), (0, 0))
    strips, divisions = [whole], [_best_division(skin, places, whole)]

    def is_wanted(one: _Division) -> bool:
        if one.excess >= 0:
            return False
        is_free = one.left.sides[1] < CLEAN or _is_sliver(skin, one.left, one.right)
        return is_free or sum(not _is_sliver(skin, strip) for strip in strips) < fingers

    while len(strips) < MOST_STRIPS and (wanted := [*filter(is_wanted, divisions)]):
        best = min(wanted, key=lambda one: one.excess)
        n = [one is best for one in divisions].index(True)
        strips[n : n + 1] = halves = [best.left, best.right]
        divisions[n : n + 1] = [_best_division(skin, places, half) for half in halves]
    return [strip for strip in strips if not _is_sliver(skin, strip)]


def _best_division(skin: Skin, places: np.ndarray, strip: Strip) -> _Division:
    cells = strip.room & skin.mask
    ink, first = shadows(places[cells], skin.ink[cells], SPLAYS)
    share = line_shares(ink, LEAST_SIDE)
    # Among lines through a gap, the one furthest from the skin is best.
    crowding = ndimage.gaussian_filter1d(ink, 6) / ink.max()
    cost = share + 0.1 * crowding + SPLAY_COST * abs(SPLAYS)[:, None]
    splay, at = np.unravel_index(cost.argmin(), cost.shape)
    width = np.count_nonzero(ink > 0.15 * ink.max(axis=1, keepdims=True), axis=1).min()
    left = (places * np.exp(-1j * SPLAYS[splay])).real < first + at
    under = float(share[splay, at])
    return _Division(
        under - float(np.interp(width, WIDTHS, SHARES)),
        Strip(strip.room & left, (strip.sides[0], under)),
        Strip(strip.room & ~left, (under, strip.sides[1])),
    )


def _is_sliver(skin: Skin, *strips: Strip) -> bool:
    """Whether any of them is."""
    held = ((skin.mask & strip.room).any(axis=0) for strip in strips)
    return any((columns[0] or columns[-1]) and columns.sum() < SLIVER for columns in held)


def shadows(places: np.ndarray, ink: Floats, turns: Floats) -> tuple[Floats, float]:
    """The ink on lines at each turn and whole offset, (turns, offsets), and the first offset."""
    x, y = places.real.astype(np.float32), places.imag.astype(np.float32)
    cos, sin = (way(turns).astype(np.float32)[:, None] for way in (np.cos, np.sin))
    offsets = cos * x + sin * y
    first = offsets.min() - 5  # which leaves blanks at both ends
    offsets -= first
    bins, count = offsets.astype(np.intp), int(offsets.max()) + 7
    beyond = ((offsets - bins) * ink).ravel()
    bins = (bins + count * np.arange(len(turns))[:, None]).ravel()
    spilt = np.bincount(bins, beyond, count * len(turns))
    sums = np.bincount(bins, np.tile(ink, len(turns)), len(spilt)) - spilt + np.roll(spilt, 1)
    return ndimage.gaussian_filter1d(sums.reshape(-1, count), 0.7), float(first)


def line_shares(ink: Floats, least_side: float) -> Floats:
    """The ink of shadows over the most within `FLANK` on the emptier side.

    It is infinite where a side has less than `least_side` in all.
    """
    before, after = (
        ndimage.maximum_filter1d(ink, FLANK, mode="constant", origin=way * (FLANK // 2))
        for way in (1, -1)
    )
    passed = ink.cumsum(axis=-1)
    has_sides = np.minimum(passed, passed[..., -1:] - passed) >= least_side
    return np.where(has_sides, ink / (np.minimum(before, after) + 1e-6), np.inf)
