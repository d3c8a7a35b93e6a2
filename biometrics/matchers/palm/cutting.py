"""Cuts the same square out of every open palm, and refuses a hand that does not show it."""

import numpy as np
from PIL import Image

from ...arrays import Pixels
from ...errors import BadSampleError
from .joints import KNUCKLES, STEADY, THUMB_TIP, WRIST, Hand
from .views import Photo, View

# A mean right palm's wrist and knuckles, from the little finger's at 0 to the index finger's at 1.
MEAN_PALM = np.array([0.222 + 1.342j, 1, 0.671 - 0.124j, 0.343 - 0.112j, 0])
CENTRE = 0.5 + 0.42j  # of the square, whose side is 1. Nearer the wrist it often leaves the frame.
SMALLEST_SIDE = 40  # pixels
MOST_OUTSIDE = 0.2  # of the square
EDGE = 0.1  # of its side. The network squeezes a hand that the frame cuts, knuckles to the edge.
# The next two are shares of the length from the wrist to the middle knuckle.
NARROWEST = 0.4  # across the knuckles; flat palms have 0.51 or more
LEAST_REACH = 0.2  # of a fingertip beyond its knuckle; open hands have 0.45 or more
PALM_BELIEF = 0.4  # palms had 0.72 or more, and backs 0.08 or less


def cut_palm(photo: Photo, hand: Hand, side: int) -> tuple[Pixels, str]:
    """The region, fingers up and black outside the frame, and `right` or `left` as it appears."""
    joints = hand.joints
    view, is_right = palm_square(hand), hand.breadth > 0
    places = view.place(*np.mgrid[0.025:1:0.05, 0.025:1:0.05])
    outside = (photo.margins(places) < 0).mean()
    reach = ((joints[np.add(KNUCKLES, 3)] - joints[KNUCKLES]) / hand.axis).real
    if outside > MOST_OUTSIDE or photo.margins(joints[KNUCKLES]).min() < EDGE * abs(view.up):
        raise BadSampleError(
            "part of the palm is outside the photo; take it again with the whole hand in view",
            "palm_out_of_frame",
        )
    if reach.min() < LEAST_REACH or abs(joints[THUMB_TIP] - view.centre) < 0.35 * abs(view.up):
        raise BadSampleError(
            "the hand is a fist, or fingers cover the palm; open it flat", "closed_hand"
        )
    if hand.wobble > STEADY:
        raise BadSampleError(
            "the fingers cannot be made out, as in a fist; hold the whole hand open and flat",
            "closed_hand",
        )
    # The network tells the hand by its looks. If the joints lie the other way, this is its back.
    if (hand.rightness if is_right else 1 - hand.rightness) < PALM_BELIEF:
        raise BadSampleError(
            "the photo shows the back of a hand; turn the palm to the camera", "back_of_hand"
        )
    if abs(hand.breadth) < NARROWEST:
        raise BadSampleError(
            "the palm is turned away; hold it flat towards the camera", "palm_turned_away"
        )
    if abs(view.up) < SMALLEST_SIDE:
        raise BadSampleError(
            f"the palm is only {abs(view.up):.0f} pixels wide; hold it closer to the camera",
            "palm_too_small",
        )
    region = Image.fromarray(photo.show(view, side, Image.Resampling.BICUBIC)).convert("L")
    return np.asarray(region), "right" if is_right else "left"


def palm_square(hand: Hand) -> View:
    """From the mean palm laid on five joints by least squares, which is steadier than any two."""
    palm, centre = MEAN_PALM, CENTRE
    if hand.breadth < 0:
        palm, centre = -palm.conj(), -centre.conjugate()
    rightward, origin = np.polyfit(palm, hand.joints[[WRIST, *KNUCKLES]], 1)
    return View(origin + rightward * centre, -1j * rightward)
