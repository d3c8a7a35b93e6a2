"""Tells a cropped palm region from the other images that people hand in by mistake.

Skin is evenly textured at every scale. The tests are ratios, since sensors differ in contrast.
"""

from functools import cache

import numpy as np

from ...arrays import Floats, Pixels
from ...errors import BadSampleError
from .lines import SIDE, gaussian_weights, resize_region

SMALLEST_SIDE = 64
LONGEST_SHAPE = 1.5  # the longer side over the shorter
# Standard deviations of grey levels: shading lies between 2.5 and 10 pixels, and detail below.
FAINTEST_SHADING = 0.6  # the faintest real palm had 2.5
STRONG_SHADING = 0.1  # of the mean level; palms have 0.04 unless enhanced, and faces 0.11 or more
STRONG_DETAIL = 0.07  # likewise
# Detail over shading: palms have about 0.7, sharpened ones up to 1.5, and fingerprints about 3.6.
FINE = 2.3
FINE_IF_STRONG = 1.7
# Steep slopes over ordinary ones: palms have about 2.7, and equalised ones up to 4.6.
OUTLINED = 7.0
OUTLINED_IF_STRONG = 4.8
FACE_LIKE = 3.3

REMEDY = "give a square crop of the middle of the palm, without fingers or background"


def check_region(pixels: Pixels, region: Pixels) -> None:
    """`region` is `pixels` as the matcher reads them."""
    if fault := _shape_fault(pixels) or _content_fault(pixels, region.astype(np.float32)):
        raise BadSampleError(f"not a palm region: {fault}; {REMEDY}")


def _shape_fault(pixels: Pixels) -> str | None:
    if max(pixels.shape) > LONGEST_SHAPE * min(pixels.shape):
        return "the image is far from square"
    if min(pixels.shape) < SMALLEST_SIDE:
        return f"the image is smaller than {SMALLEST_SIDE} pixels a side"
    return None


def _content_fault(pixels: Pixels, region: Floats) -> str | None:
    level, blurred = region.mean(), _blur(region, 2.5)
    shading = (blurred - _blur(region, 10)).std()
    lost_in_resizing = max(pixels.var() - resize_region(pixels).var(), 0)
    detail = np.sqrt((region - blurred).var() + lost_in_resizing)
    if shading < FAINTEST_SHADING and detail < FINE:
        return "the image is blank"
    if detail > shading * (FINE_IF_STRONG if detail > STRONG_DETAIL * level else FINE):
        return "it shows fine ridges or noise, as a fingerprint does, and no palm lines"
    down, across = np.gradient(_blur(region, 1))
    ordinary, steep = np.quantile(np.hypot(down, across), [0.4, 0.95])
    outline, strong = steep / (ordinary + 0.05), shading > STRONG_SHADING * level
    if strong and outline > FACE_LIKE and _shows_face(pixels):
        return "it shows a face"
    if outline > (OUTLINED_IF_STRONG if strong else OUTLINED):
        return "it shows an outline or bare patches, as from a whole hand, deep shadow or glare"
    return None


def _shows_face(pixels: Pixels) -> bool:
    from ..face.detection import shows_face  # few palms get this far

    return shows_face(pixels)


def _blur(region: Floats, sigma: float) -> Floats:
    return _gaussian(sigma) @ region @ _gaussian(sigma).T


@cache
def _gaussian(sigma: float) -> Floats:
    return gaussian_weights(np.arange(SIDE), SIDE, sigma)
