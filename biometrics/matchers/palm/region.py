"""Tells a cropped palm region from the other images that people hand in by mistake.

The limits lie between what `python -m benchmarks palms` tries, on the settings halves of its sets.
"""

from enum import StrEnum

import numpy as np

from ...arrays import Pixels
from ...errors import BadSampleError
from .texture import Texture

SMALLEST_SIDE = 64
LONGEST_SHAPE = 1.5  # the longer side over the shorter
FAINTEST_SHADING = 0.6  # the faintest real palm had 2.5
STRONG_SHADING = 0.075  # of the mean level; palms have 0.04 unless enhanced, and faces 0.08 or more
STRONG_DETAIL = 0.07  # likewise
# Detail over shading: palms have about 0.7, sharpened ones up to 1.5, and fingerprints about 3.6.
FINE = 2.3
FINE_IF_STRONG = 1.7
OUTLINED = 9.0  # palms have 2.7 to 6, and a hand on a plain ground far more


class Fault(StrEnum):
    SMALL = f"the image is smaller than {SMALLEST_SIDE} pixels a side"
    OBLONG = "the image is far from square"
    BLANK = "the image is blank"
    FINE = "it shows fine ridges or noise, as a fingerprint does, and no palm lines"
    SCENE = "it shows a face or other things, and not just skin"
    OUTLINED = "it shows an outline or bare patches, as from a whole hand, deep shadow or glare"
    EMPTY = "it shows no palm lines, like a sensor's frame with no hand in it"
    SMOOTH = "the hand in the photo shows no palm lines, as when it is dark, blurred or gloved"

    def error(self, more: str = "") -> BadSampleError:
        remedy = "give a photo of one whole open hand, or a square crop of the middle of the palm"
        code = "not_a_capture" if self in (Fault.BLANK, Fault.EMPTY) else None
        return BadSampleError(f"not a palm region: {self}{more}; {remedy}", code)


def shape_fault(pixels: Pixels) -> Fault | None:
    if max(pixels.shape) > LONGEST_SHAPE * min(pixels.shape):
        return Fault.OBLONG
    return Fault.SMALL if min(pixels.shape) < SMALLEST_SIDE else None


def texture_fault(seen: Texture, pixels: Pixels, lost_in_resizing: float) -> Fault | None:
    """`lost_in_resizing` is the variance of detail in `pixels` that is too fine to be `seen`."""
    detail = np.sqrt(seen.detail**2 + lost_in_resizing)
    if seen.shading < FAINTEST_SHADING and detail < FINE:
        return Fault.BLANK
    if detail > seen.shading * (FINE_IF_STRONG if detail > STRONG_DETAIL * seen.level else FINE):
        return Fault.FINE
    if seen.shading > STRONG_SHADING * seen.level and _shows_scene(seen, pixels):
        return Fault.SCENE
    if seen.outline > OUTLINED:
        return Fault.OUTLINED
    return Fault.EMPTY if is_empty(seen) else None


def is_empty(seen: Texture) -> bool:
    """Skin has relief, above the noise and the grey steps; if faint, it needs clear lines."""
    relief = seen.relief / max(0.008 * seen.level, seen.grain, 0.4)
    like_noise = seen.line_skew < 0.1 and seen.line_kurtosis < 3.7 and seen.line_strength < 5.4
    return like_noise or relief + 2 * min(max(seen.line_skew, 0), 0.4) < 1.1


def _shows_scene(seen: Texture, pixels: Pixels) -> bool:
    """By the log odds of a logistic fit of faces and rooms against enhanced palms."""
    odds = (
        9.5 * np.log(seen.outline + 0.01)
        + 3.2 * np.log(seen.squareness)
        - 2.8 * np.log(seen.lighting / seen.shading + 0.01)
        + 6.2 * seen.symmetry
        - 9.6 * seen.line_skew
        - 13.5
    )
    if not -4 < odds < 0:
        return bool(odds >= 0)
    from ..face.detection import shows_face  # few palms get this far

    return shows_face(pixels)
