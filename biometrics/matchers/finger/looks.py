"""A template as it would be had its print not been mirrored, or been read at another resolution."""

import math
from dataclasses import replace

import numpy as np

from ...arrays import Template, Templates
from ...formats.minutiae import Minutiae
from .template import pack, unpack

# Nine in ten FVC mates still match at a scale of 0.8 or 1.3, so these cover errors of 0.55 to 2.
SCALES = (0.66, 1.5)
WIDEST_SCALES = (*SCALES, 2)
# A 500 dpi scan that was stated as 1,000 is read at half its size. Few true prints are so small.
HALVED_SPAN = 220  # pixels


def other_looks(template: Template) -> dict[str, Templates]:
    minutiae = unpack(template)
    halved = len(minutiae) and max(np.ptp(minutiae.x), np.ptp(minutiae.y)) < HALVED_SPAN
    scales = WIDEST_SCALES if halved else SCALES
    return {
        "mirrored": pack(mirrored(minutiae))[None],
        "resolution": np.stack([pack(scaled(minutiae, scale)) for scale in scales]),
    }


def mirrored(minutiae: Minutiae) -> Minutiae:
    x = minutiae.x.max(initial=0) - minutiae.x
    return replace(minutiae, x=x, angle=(math.pi - minutiae.angle) % math.tau)


def scaled(minutiae: Minutiae, scale: float) -> Minutiae:
    x, y = ((v - v.min(initial=np.inf)) * scale for v in (minutiae.x, minutiae.y))
    width, height = (math.ceil(v.max(initial=0)) + 1 for v in (x, y))
    return replace(minutiae, x=x, y=y, width=width, height=height)
