"""Places a face's portrait by dlib's five landmarks."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..geometry import BOX_CENTRE, BOX_SIZE, PORTRAIT_SIZE, Face, Placement, cut, fit_placement

CHIP_SIDE = 150
CHIP_CORNER = (36, 52)  # of dlib's 150x150 face chip within a portrait
# The outer and inner corners of the eye on the right, the same on the left, and the base of the
# nose, where dlib's `get_face_chip` puts them.
LANDMARKS = np.array(
    [85.96 + 21.35j, 64.61 + 22.9j, 12.06 + 21.37j, 33.41 + 22.91j, 49.01 + 62.78j]
)
LANDMARKS += complex(*CHIP_CORNER) + (25.5 + 25.5j)  # the chip's padding, and half a pixel


def place_face(photo: Image.Image, face: Face, predictor: Path) -> Placement:
    """Where the portrait of `face` lies in the grey `photo`."""
    placement = face.placement
    portrait = np.asarray(cut(photo, placement, PORTRAIT_SIZE))
    # The predictor errs differently on the mirror image, so the mean of both is steadier.
    mirrored = _landmarks(np.ascontiguousarray(portrait[:, ::-1]), predictor)
    unmirrored = PORTRAIT_SIZE[0] - mirrored[[2, 3, 0, 1, 4]].conj()
    found = (_landmarks(portrait, predictor) + unmirrored) / 2
    return fit_placement(LANDMARKS, placement(found))


def _landmarks(portrait: np.ndarray, predictor: Path) -> np.ndarray:
    import dlib

    centre = dlib.point(round(BOX_CENTRE.real), round(BOX_CENTRE.imag))
    shape = _predictor(predictor)(portrait, dlib.centered_rect(centre, BOX_SIZE, BOX_SIZE))
    return np.array([complex(point.x + 0.5, point.y + 0.5) for point in shape.parts()])


@cache
def _predictor(path: Path) -> Any:
    import dlib

    return dlib.shape_predictor(str(path))
