"""Tells a cropped palm region from the other images that people hand in by mistake."""

from ...arrays import Pixels
from ...errors import BadSampleError


def check_region(pixels: Pixels) -> None:
    if min(pixels.shape) < 48 or pixels.std() < 1:
        raise BadSampleError("not a palm region: the image is tiny or blank")
