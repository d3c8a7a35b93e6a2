"""Finds which way a slap's hand points, and the tip of each finger: the first pad of its strip.

Places and lengths are those of `strips`. The numbers were set on slaps composed of FVC prints.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...arrays import Floats
from .quality import RESIDUE_DEPTH
from .skin import Skin
from .strips import FLANK, Strip, divide, line_shares, shadows

TURNS = np.radians(np.arange(-90, 90, 5))  # of the hand, clockwise
UPRIGHT = ((35, 70), (1.0, 0.7))  # how much a turn of so many degrees is believed
TIP_LENGTHS = (26, 72)  # a crease ends a fingertip between these
CREASE = 0.75  # the share of ink under a crease
CORNER = 10  # of the next finger, which may reach over the line, is shorter than this
STRAIGHT = (0.7, 0.9)  # nearly every fingertip is less, and a lower segment is more
ARCHED = (-0.25, 0.25)  # a fingertip's arch is seldom less, and mostly more
ROUNDNESS = 0.15  # strips that are no more elongated than this have little say in the direction
DOUBT = 0.5  # a hand that lacks less merit than this is taken at the first reading
SURPLUS = 0.5  # how much an unexpected finger counts
LEAST_TIP, WHOLE_TIP = 200, 500  # cells
THREE_WIDE = 100  # skin that spans less holds two fingers at most, and those count only upright
UPSIDE_DOWN = 0.3  # by how much the fingers must arch better the other way up


@dataclass(frozen=True)
class Fingertip:
    room: np.ndarray  # (rows, columns): the cells on its side of the dividing lines
    box: tuple[float, float, float, float]  # left, top, right and bottom, in the hand's frame
    middle: complex
    area: int
    parting: float  # the share of ink under the less clean of its two dividing lines
    arch: float  # -1 to 1: how its ridges curve over the tip; below 0 if it points down
    straightness: float  # 1 if all its ridges run one way, as on a finger's lower segments
    depth: float  # as in `Ridges`

    @property
    def is_lower_segment(self) -> bool:
        """Its fingertip is lost, or lies beyond the scanner's edge."""
        return self.straightness > STRAIGHT[1]

    @property
    def merit(self) -> float:
        """Up to 1, for a whole pad with curved ridges that stands apart."""
        curved = np.interp(self.straightness, STRAIGHT, (1, -0.3))
        arched = np.interp(self.arch, ARCHED, (0.2, 1))
        return float(min(curved, arched, self.area / WHOLE_TIP)) - self.parting / 2


@dataclass(frozen=True)
class Hand:
    turn: float  # radians, clockwise
    tips: list[Fingertip]  # from left to right, with the fingers pointing up


def find_hand(skin: Skin, fingers: int) -> Hand:
    """The likeliest reading of the skin as a hand, of which so many `fingers` are expected."""
    distinct = _distinctness(skin)
    belief = distinct / distinct.max() * np.interp(abs(np.degrees(TURNS)), *UPRIGHT)

    def reading(n: int) -> tuple[float, Hand]:
        hand = _hand(skin, TURNS[n], fingers)
        merits = sorted((tip.merit for tip in hand.tips), reverse=True)
        return sum(merits[:fingers]) + SURPLUS * sum(merits[fingers:]) + belief[n], hand

    first = reading(int(belief.argmax()))
    if first[0] - belief.max() > fingers - DOUBT:
        return first[1]
    # Fingers that touch cast one shadow, and the most distinct one may hide a finger in another.
    return max([first, *map(reading, range(0, len(TURNS), 3))], key=lambda one: one[0])[1]


def has_gap(skin: Skin, share: float) -> bool:
    """Whether a line with less ink than `share` could part two fingers. It is quick to tell."""
    places, ink = skin.places[skin.mask], skin.ink[skin.mask]
    is_long = max(np.ptp(places.real), np.ptp(places.imag)) > THREE_WIDE
    cast, _ = shadows(places, ink, TURNS[is_long | (np.cos(TURNS) > 0.5)][::2])
    return bool(line_shares(cast, min(ink.sum() / 5, 3 * LEAST_TIP)).min() < share)


def _distinctness(skin: Skin) -> Floats:
    """How sharp the fingers' shadows are, cast along each of `TURNS`."""
    cast, _ = shadows(skin.places[skin.mask], skin.ink[skin.mask], TURNS)
    edges = abs(np.diff(ndimage.gaussian_filter1d(cast, 1.3))).sum(axis=1)
    return ndimage.gaussian_filter1d(edges, 1, mode="wrap")


def _hand(skin: Skin, turn: float, fingers: int) -> Hand:
    """With its fingers along about `turn`, one way or the other."""
    strips = divide(skin, turn, fingers)
    turn += _lean([skin.places[strip.room & skin.mask] * np.exp(-1j * turn) for strip in strips])
    usual, opposite = ([_tip(skin, strip, turn + flip) for strip in strips] for flip in (0, np.pi))
    doubt = sum(tip.arch for tip in opposite) - sum(tip.arch for tip in usual)
    if doubt > UPSIDE_DOWN * np.cos(turn) * max(len(strips), 3):
        usual, turn = opposite[::-1], turn + np.pi
    tips = [tip for tip in usual if tip.area >= LEAST_TIP and tip.depth >= RESIDUE_DEPTH]
    return Hand(turn, tips)


def _lean(strips: list[np.ndarray]) -> float:
    """How much further clockwise the strips point."""
    centred = np.concatenate([places - places.mean() for places in strips] or [np.zeros(0)])
    return float(np.angle(ROUNDNESS * (abs(centred) ** 2).sum() - (centred**2).sum()) / 2)


def _tip(skin: Skin, strip: Strip, turn: float) -> Fingertip:
    cells = strip.room & skin.mask
    places, direction = skin.places[cells] * np.exp(-1j * turn), skin.direction[cells]
    top, bottom = _tip_rows(places, skin.ink[cells], direction)
    on_tip = (places.imag >= top - CORNER) & (places.imag <= bottom)
    places, clear = places[on_tip], direction[on_tip] != 0
    direction = direction[on_tip][clear] * np.exp(-2j * turn)
    sides = np.sign(places.real - places.real.mean())[clear]
    return Fingertip(
        room=strip.room,
        box=(places.real.min(), places.imag.min(), places.real.max(), places.imag.max()),
        middle=complex(places.mean()),
        area=len(places),
        parting=max(strip.sides),
        arch=float(-direction.imag @ sides / max(len(sides), 1)),
        straightness=_straightness(direction),
        depth=float(np.quantile(skin.depth[cells][on_tip][clear], 0.9)) if clear.any() else 0,
    )


def _tip_rows(places: np.ndarray, ink: Floats, direction: np.ndarray) -> tuple[float, float]:
    """A fingertip ends at the first crease beyond which the ridges run straight."""
    down, ((widths,), first) = places.imag, shadows(places, ink, np.array([np.pi / 2]))
    broad = widths > 0.3 * np.quantile(widths[widths > 0], 0.8)
    start = int(ndimage.binary_opening(broad, np.ones(CORNER)).argmax())
    shortest, longest = (start + length for length in TIP_LENGTHS)
    narrow = line_shares(widths, 0) < CREASE
    creases = np.flatnonzero(narrow & (widths <= ndimage.minimum_filter1d(widths, 9)))
    for crease in first + creases[(creases >= shortest) & (creases < longest)]:
        if _straightness(direction[(down > crease) & (down < crease + FLANK)]) > STRAIGHT[0]:
            return first + start, crease
    return first + start, first + longest


def _straightness(direction: np.ndarray) -> float:
    count = np.count_nonzero(direction)
    return float(abs(direction.sum()) / count) if count else 1.0
