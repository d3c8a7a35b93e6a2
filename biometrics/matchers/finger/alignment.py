"""Turns one print into line with another, by the very pairs that the full comparison scored.

The map is rigid. Bending a print to fit would make strangers look more alike than they are.
"""

from collections.abc import Iterator

import numpy as np

from ...arrays import Floats, Template
from ..base import Correspondence
from .comparison import compare_pairs
from .looks import WIDEST_SCALES, mirrored, scaled
from .settings import Settings
from .template import CAPACITY, as_words, pack, unpack

LEAST_SCORE = 12.0  # any two prints pair a few minutiae; 999 in 1,000 FVC impostors stay under 9


def correspond(
    probe: Template, other: Template, slip: str, settings: Settings
) -> Correspondence | None:
    best, found, row = LEAST_SCORE, None, np.zeros(1, np.int64)
    for look, stretch, shift in _looks(probe, slip):
        mates = np.full(CAPACITY, -1, np.int32)
        score = compare_pairs(as_words(look), as_words(other), row, settings, mates)[0]
        if score > best:
            paired = np.flatnonzero(mates >= 0)
            points, partners = _points(look)[paired], _points(other)[mates[paired]]
            turn = _rotation(points, partners)
            move = partners.mean(axis=0) + turn @ (shift - points.mean(axis=0))
            placement = np.column_stack([turn * stretch, move])
            best, found = score, Correspondence((points - shift) / stretch, partners, placement)
    return found


def _looks(probe: Template, slip: str) -> Iterator[tuple[Template, Floats, Floats]]:
    """Each template to try. Its points are the probe's, times a stretch, plus a shift."""
    minutiae, pair = unpack(probe), lambda x, y: np.array([x, y], np.float32)
    yield probe, pair(1, 1), pair(0, 0)
    if slip == "mirrored" and len(minutiae):
        yield pack(mirrored(minutiae)), pair(-1, 1), pair(minutiae.x.max(), 0)
    for scale in WIDEST_SCALES if slip == "resolution" and len(minutiae) else ():
        corner = pair(minutiae.x.min(), minutiae.y.min())
        yield pack(scaled(minutiae, scale)), pair(scale, scale), -scale * corner


def _points(template: Template) -> Floats:
    minutiae = unpack(template)
    return np.column_stack([minutiae.x, minutiae.y])


def _rotation(points: Floats, partners: Floats) -> Floats:
    """By least squares: (2, 2)."""
    ours, theirs = ((one - one.mean(axis=0)) @ [1, 1j] for one in (points, partners))
    angle = np.angle(np.vdot(ours, theirs))
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]], np.float32)
