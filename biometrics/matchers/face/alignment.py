"""Cuts a face out of a photo as a portrait: upright, with eyes and nose at fixed places.

Positions are complex numbers, so that a turn, a scaling and a shift are `factor * z + offset`.
"""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import dlib
import numpy as np
from PIL import Image

from .detection import Face

PORTRAIT_SIZE = (222, 254)
CHIP_SIDE = 150
CHIP_CORNER = (36, 52)  # of dlib's 150x150 face chip within a portrait
# The outer and inner corners of the eye on the right, the same on the left, and the base of the
# nose, where dlib's `get_face_chip` puts them.
LANDMARKS = np.array(
    [85.96 + 21.35j, 64.61 + 22.9j, 12.06 + 21.37j, 33.41 + 22.91j, 49.01 + 62.78j]
)
# The eyes' centres, the tip of the nose and the corners of the mouth of dlib's mean face, likewise.
FEATURES = np.array([22.55 + 21.6j, 75.48 + 21.6j, 49.01 + 51.56j, 25.41 + 78.02j, 72.61 + 78.02j])
_ORIGIN = complex(*CHIP_CORNER) + (25.5 + 25.5j)  # the chip's padding, and half a pixel
LANDMARKS += _ORIGIN
FEATURES += _ORIGIN
# The detector's box around a typical face of a portrait.
BOX_CENTRE = 111 + 124j
BOX_SIZE = 130


class Placement(NamedTuple):
    """Takes a position in a cut-out to its position in the photo."""

    factor: complex
    offset: complex


def fit_placement(cut_out: np.ndarray, photo: np.ndarray) -> Placement:
    """The least-squares similarity between two sets of the same points."""
    spread = cut_out - cut_out.mean()
    factor = np.vdot(spread, photo) / np.vdot(spread, spread)
    return Placement(factor, photo.mean() - factor * cut_out.mean())


def cut(photo: Image.Image, placement: Placement, size: tuple[int, int]) -> Image.Image:
    """What lies outside the photo is black."""
    shrink = max(round(abs(placement.factor)), 1)  # interpolation alone would alias
    factor, offset = placement.factor / shrink, placement.offset / shrink
    affine = factor.real, -factor.imag, offset.real, factor.imag, factor.real, offset.imag
    return photo.reduce(shrink).transform(
        size, Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR
    )


def place_face(photo: Image.Image, face: Face, predictor: Path) -> Placement:
    """Where the portrait of `face` lies in the grey `photo`."""
    factor = face.rightward * face.size / BOX_SIZE
    placement = Placement(factor, face.centre - factor * BOX_CENTRE)
    portrait = np.asarray(cut(photo, placement, PORTRAIT_SIZE))
    # The predictor errs differently on the mirror image, so the mean of both is steadier.
    mirrored = _landmarks(np.ascontiguousarray(portrait[:, ::-1]), predictor)
    unmirrored = PORTRAIT_SIZE[0] - mirrored[[2, 3, 0, 1, 4]].conj()
    found = (_landmarks(portrait, predictor) + unmirrored) / 2
    return fit_placement(LANDMARKS, placement.factor * found + placement.offset)


def _landmarks(portrait: np.ndarray, predictor: Path) -> np.ndarray:
    centre = dlib.point(round(BOX_CENTRE.real), round(BOX_CENTRE.imag))
    shape = _predictor(predictor)(portrait, dlib.centered_rect(centre, BOX_SIZE, BOX_SIZE))
    return np.array([complex(point.x + 0.5, point.y + 0.5) for point in shape.parts()])


@cache
def _predictor(path: Path) -> Any:
    return dlib.shape_predictor(str(path))
