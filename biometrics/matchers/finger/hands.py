"""What a row of fingertips says: whether it is a slap, which finger each is, and its pixels.

Lengths are the cells of `Skin`, and places are in the hand's frame, as in `strips`. The
numbers were set on slaps composed of FVC prints, and on NIST's ten-print card.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from ...arrays import Pixels
from .fingertips import WHOLE_TIP, Fingertip, Hand
from .skin import Skin

FINGERS = ("index", "middle", "ring", "little")
WIDEST_FLAT = 62  # a wider print is a rolled one, or a palm
SMALLEST_SHARE = 0.4  # of the largest fingertip's area; less is a piece of something else
APART, ROW_PARTING = 0.4, 0.75  # the share of ink between fingers that stand apart, and that touch
NARROWEST_PAIR = 50  # two fingers side by side are wider, and one flat print seldom is
WIDEST_SCAR = 4  # a wider gap lies between two prints
LEANING = np.radians(60)  # past this turn, only the ridges' arches tell which way the hand points
SOME_ARCH, CLEAR_ARCH, OWN_ARCH = 0.04, 0.15, 0.25  # fingertips have 0.37 on average
GAP = 1.6  # a finger is missing where its neighbours are this much further apart than the others
NARROWEST = 20  # and there is this much room between them
LITTLE_DROP = 12  # the least that a little finger ends below the ring finger
OTHER_HAND = (36, 1.25)  # an index finger so much lower and smaller than the little one is no index
MARGINS = (-5, -10, 5, 3)  # around a fingertip's clear ridges, where it is often wet or faint


def is_slap(hand: Hand) -> bool:
    """Whether an image that nobody called a slap shows several fingers beyond doubt."""
    least = SMALLEST_SHARE * max((tip.area for tip in hand.tips), default=0)
    tips = [tip for tip in hand.tips if tip.area > least and not tip.is_lower_segment]
    if len(tips) < 2 or max(tip.box[2] - tip.box[0] for tip in tips) > WIDEST_FLAT:
        return False
    first, last = tips[0].box, tips[-1].box
    parting, arch = np.mean([(tip.parting, tip.arch) for tip in tips], axis=0)
    # The pieces of one rolled or scarred print make one arch together, and fingers one each.
    arched = arch > OWN_ARCH and parting < ROW_PARTING
    if len(tips) > 2:
        return bool(arched or (parting < APART and arch > SOME_ARCH))
    whole = last[2] - first[0] > NARROWEST_PAIR and min(tip.area for tip in tips) > WHOLE_TIP
    # Sideways, two may be a fingertip and its next segment.
    is_pair = whole and _leans_less(hand, LEANING)
    apart = last[0] - first[2] > WIDEST_SCAR and max(tip.parting for tip in tips) < APART
    return bool(is_pair and (arched or apart))


def positions(hand: Hand, kind: str | None) -> Sequence[str | None]:
    """Of each fingertip in a slap of some kind. All are unknown unless all are sure."""
    unknown = [None] * len(hand.tips)
    if not kind or not hand.tips:
        return unknown
    least_arch = SOME_ARCH if _leans_less(hand, LEANING) else CLEAR_ARCH
    is_piece = any(tip.merit < 0 and not tip.is_lower_segment for tip in hand.tips)
    if is_piece or np.mean([tip.arch for tip in hand.tips]) < least_arch:
        return unknown
    if kind == "thumbs":
        return ["left-thumb", "right-thumb"] if len(hand.tips) == 2 else unknown
    side = kind.removesuffix("-slap")
    outwards = 1 if side == "right" else -1
    return [f"{side}-{finger}" for finger in _fingers(hand.tips[::outwards])][::outwards] or unknown


def _leans_less(hand: Hand, turn: float) -> bool:
    return bool(np.cos(hand.turn) > np.cos(turn))


def _fingers(tips: list[Fingertip]) -> Sequence[str]:
    """Of fingertips from the thumb's side outwards, or none if they could be others."""
    if len(tips) not in (3, 4):
        return ()
    first, second, *_, last = tips
    lower, smaller = OTHER_HAND
    if first.box[1] - last.box[1] > lower and last.area > smaller * first.area:
        return ()
    if len(tips) == 4:
        return FINGERS
    # Three in a row lack the index or the little finger, and nothing tells which.
    if _has_room(first, second, last) and last.box[1] - second.box[1] > LITTLE_DROP:
        return "index", "ring", "little"
    if _has_room(last, second, first) and first.box[1] > second.box[1]:
        return "index", "middle", "little"
    return ()


def _has_room(tip: Fingertip, middle: Fingertip, other: Fingertip) -> bool:
    """Whether a finger is missing between `tip` and the middle one of three."""
    apart, usual = (abs((one.middle - middle.middle).real) for one in (tip, other))
    empty = max(tip.box[0] - middle.box[2], middle.box[0] - tip.box[2])
    return apart > GAP * usual and empty > NARROWEST


def cut_out(pixels: Pixels, skin: Skin, turn: float, tip: Fingertip) -> Pixels:
    """The fingertip upright, at the image's resolution, with its neighbours painted out."""
    left, top, right, bottom = np.add(tip.box, MARGINS)
    size = round((right - left) * skin.cell), round((bottom - top) * skin.cell)
    way = np.exp(1j * turn)
    corner = complex(left, top) * way + 0.5 + 0.5j

    def view(values: np.ndarray, scale: float, resample: Image.Resampling) -> Image.Image:
        step, start = way * scale / skin.cell, corner * scale
        matrix = step.real, -step.imag, start.real, step.imag, step.real, start.imag
        return Image.fromarray(values).transform(size, Image.Transform.AFFINE, matrix, resample)

    finger = view(pixels, skin.cell, Image.Resampling.BICUBIC)
    # The outermost cells are left out, so that the finger fades where the image ends too.
    room = np.pad(tip.room[1:-1, 1:-1], 1)
    own = view(room * np.uint8(255), 1, Image.Resampling.BILINEAR)
    bare = np.asarray(view((room & ~skin.mask).astype(np.uint8), 1, Image.Resampling.NEAREST))
    around = np.asarray(finger)[bare > 0]
    paper = Image.new("L", size, int(np.median(around)) if len(around) else 255)
    return np.asarray(Image.composite(finger, paper, own))
