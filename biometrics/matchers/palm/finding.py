"""Searches a photo for the hand that it is of, with more effort only when that is needed."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...errors import BadSampleError
from .joints import STEADY, Hand, read_hand, spot_hands
from .views import Photo, View

LEAST_BELIEF = 0.15  # the detector's; the joints' network is the better judge
CANDIDATES = 3  # in each view
PRESENT = 0.8
SURE = 0.95  # whole hands have 0.99, and things that only resemble one seldom reach this
LARGE = 0.1  # of the photo. A smaller hand may be a bystander's, so the search goes on.
RIVAL_SIZE = 0.65  # of the largest hand, from which a second one may be the one that is meant


def find_hand(photo: Photo, thorough: bool) -> Hand | None:
    """The largest hand. Unless `thorough`, only one that shows at the first glance."""
    hands: list[Hand] = []
    large = LARGE * max(photo.size)
    for view in _views(photo):
        for place in spot_hands(photo, view, LEAST_BELIEF, CANDIDATES):
            if hand := _settled(photo, place):
                hands.append(hand)
        if not thorough or any(_is_sure(hand) and hand.size > large for hand in hands):
            break
    if not hands:
        return None
    sure = [hand for hand in hands if _is_sure(hand)] or hands
    chosen = max(sure, key=lambda hand: hand.size)
    for other in sure:
        apart = abs(other.middle - chosen.middle) > chosen.size / 2
        if apart and _is_sure(other) and other.size > RIVAL_SIZE * chosen.size:
            raise BadSampleError(
                "the photo shows several hands; photograph one at a time", "several_hands"
            )
    return chosen


def _is_sure(hand: Hand) -> bool:
    return hand.presence >= SURE and hand.wobble <= STEADY


def _views(photo: Photo) -> Iterator[View]:
    """All of the photo, then turned, then from afar for a close-up, then its quarters."""
    width, height = photo.size
    centre, up = complex(width, height) / 2, -1j * max(photo.size)
    for turn in 1, -1, 1j, 1.5 * np.exp(-0.75j * np.pi):
        yield View(centre, up * turn)
    for corner in centre, -centre, centre.conjugate(), -centre.conjugate():
        yield View(centre + 0.4 * corner, 0.6 * up)


def _settled(photo: Photo, place: View) -> Hand | None:
    """Read again in the view that the joints give, so that the detector's box leaves no trace.

    Then once more in a mirror: the mean of the two is steadier, and favours neither hand.
    """
    hand = read_hand(photo, place)
    if hand.presence < 0.4:
        return None
    hand = read_hand(photo, hand.view)
    if hand.presence < PRESENT:
        return None
    mirrored = read_hand(photo, replace(hand.view, mirrored=True))
    both = Hand(
        (hand.joints + mirrored.joints) / 2,
        (hand.presence + mirrored.presence) / 2,
        (hand.rightness + mirrored.rightness) / 2,
        np.abs(hand.joints - mirrored.joints).mean() / hand.size,
    )
    return both if both.presence >= PRESENT else None
