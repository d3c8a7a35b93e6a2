"""Whether a sample is a usable fingerprint, and how good a one.

A refused print is a person not found, so the checks aim at what is no fingerprint at all.
"""

import numpy as np

from ...arrays import Floats, Pixels, Templates
from ...errors import BadSampleError
from ...formats.minutiae import Minutiae
from .ridges import Ridges
from .template import CAPACITY, GRADES, HEADER, STRIDE, as_words

MIN_SIDE = 64  # pixels
BLANK_RANGE = 8  # grey levels
# Grey levels from ridge to valley. The faintest of 480 FVC prints has 42, and the same prints at
# 4% of their contrast have at most 19, with a sensor's noise.
RESIDUE_DEPTH = 20
MIN_MINUTIAE = 6
# The network finds doubtful minutiae in any texture. The less an image looks like ridges, the
# further their mean confidence must stand above that of such textures.
TEXTURE_CONFIDENCE = 0.36
RIDGE_EVIDENCE = (40, 150)
EXCESS = (0.55, 0.04)  # at each of those, and divided by the root of the minutiae's count
AMPLE_MINUTIAE = 25  # so many sure ones give a quality of 0.63
UNGRADED = 0.6  # the squared quality of a minutia that a record does not grade; ours average 0.74

NO_FINGERPRINT = (
    "no fingerprint was found: the image shows something else, or ridges too smudged to read; "
    "check the file and its modality, or capture the finger again"
)


def check_image(pixels: Pixels) -> None:
    height, width = pixels.shape
    if min(height, width) < MIN_SIDE:
        raise BadSampleError(
            f"the image is too small for a fingerprint ({width}x{height} pixels); "
            "use the whole scan, not a thumbnail"
        )
    if np.ptp(pixels) < BLANK_RANGE:
        raise BadSampleError("the image is blank; capture the finger again")


def check_depth(ridges: Ridges) -> None:
    """What the last finger left on a sensor reads as well as that finger, and would name it."""
    if ridges.depth < RESIDUE_DEPTH:
        raise BadSampleError(
            "no fingerprint was found: there are no ridges, or only the faint trace of an earlier "
            "finger; check the file, or wipe the sensor and capture the finger again",
            "not_a_capture",
        )


def check_fingerprint(minutiae: Minutiae, ridges: Ridges) -> None:
    excess = (minutiae.quality - TEXTURE_CONFIDENCE).sum() / max(len(minutiae), 1) ** 0.5
    if excess < np.interp(ridges.evidence, RIDGE_EVIDENCE, EXCESS):
        raise BadSampleError(NO_FINGERPRINT)


def check_count(minutiae: Minutiae) -> None:
    if len(minutiae) < MIN_MINUTIAE:
        raise BadSampleError(
            f"the print has too few minutiae ({len(minutiae)}, and {MIN_MINUTIAE} are needed); "
            "capture it again with more of the finger's pad on the sensor"
        )


def qualities(templates: Templates) -> Floats:
    """0 to 1, (n,): from the sum of squared minutia qualities, and 0 for a damaged template.

    Squaring lets one sure minutia outweigh several doubtful ones.
    """
    words = as_words(templates)
    counts, points = words[:, 0], words[:, HEADER::STRIDE].copy()
    held = np.arange(CAPACITY) < counts[:, None]
    grades = points >> 30 & 3
    sums = (np.square(GRADES[0]).take(grades) * held).sum(axis=1)
    ungraded = ((grades == 3) | ~held).all(axis=1)
    sums = np.where(ungraded, UNGRADED * held.sum(axis=1), sums)
    sound = (counts <= CAPACITY) & ~(points * ~held).any(axis=1) & (grades * held).any(axis=1)
    return (-np.expm1(-sums / AMPLE_MINUTIAE) * sound).astype(np.float32)
