"""Finds the faces in a photo with dlib's HOG detector, whichever way up they are."""

import threading
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from ...model_files import cached_file
from ..geometry import Face, turned_view

# The detector's window is 80 pixels, and its time grows with the area searched.
WINDOW = 80
COARSE_SIDE = 640
CLOSE_UP_SIDE = 140
SMALLEST_SIDE = 160
TURNS = (0, 90, 180, 270)
TILT = 35  # degrees; the detector itself allows for about 27
MARGIN = 32  # black pixels around a view, so that the window fits over a face at the edge
# Of the detector's scores. Upside down, 1 face in 100 scores over 0.4; upright, 95 score over 0.8.
SURE = 0.9
FULL_SCORE = 0.3
RETRIED = 0.1
LIKELY = 0.0
FAINT = -0.3
UPRIGHT_BONUS = 0.3
RIDGED = 0.32  # the share of a box's contrast in its finest detail; faces have about 0.15

_detecting = threading.Lock()  # a detector keeps the image that it is scanning in itself


@dataclass(frozen=True)
class HogFace(Face):
    is_best_guess: bool = False  # faint, but all that there is

    @property
    def is_usable(self) -> bool:
        return self.score >= LIKELY or self.is_best_guess

    @property
    def certainty(self) -> float:
        return min(1 + self.score - FULL_SCORE, 1)


def find_faces(photo: Image.Image) -> list[HogFace]:
    """The faces of a grey photo. Most photos take only the first, cheapest look."""
    longest = max(photo.size)
    scale = float(np.clip(longest, SMALLEST_SIDE, COARSE_SIDE)) / longest
    upright = _look(photo, scale, 0)
    views = [upright]
    if _best_score(upright) < SURE:
        views += [_look(photo, scale, turn) for turn in TURNS[1:]]
    faces = _best_view(views, LIKELY)
    if faces and scale < 1 and max(face.size for face in faces) * scale < 1.5 * WINDOW:
        # A neighbour who is only a little smaller would have been missed.
        turn = TURNS[views.index(faces)]
        return _best_view([_look(photo, 1.5 * scale, turn)], LIKELY) or faces
    return faces or _tilted(photo, scale) or _close_up(photo) or _distant(photo, scale)


def _tilted(photo: Image.Image, scale: float) -> list[HogFace]:
    """A leaning head, or a face that fell between two sizes of the window."""
    views = [_look(photo, 1.3 * scale, 0), _look(photo, scale, TILT), _look(photo, scale, -TILT)]
    return _best_view(views, RETRIED)


def _close_up(photo: Image.Image) -> list[HogFace]:
    """A face that fills the frame scores low, having no outline, and lower still in harsh light."""
    even = ImageOps.equalize(photo)
    views = [_look(even, CLOSE_UP_SIDE / max(photo.size), turn) for turn in TURNS]
    filling = [[face for face in view if face.size > 0.7 * min(photo.size)] for view in views]
    return _best_view(filling, LIKELY) or [replace(one, is_best_guess=True) for one in filling[0]]


def _distant(photo: Image.Image, scale: float) -> list[HogFace]:
    """Among so many more windows, only a sure face is not chance."""
    for turn in TURNS:
        if faces := _best_view([_look(photo, min(2.5 * scale, 2), turn)], SURE):
            return faces
    return []


def _best_view(views: list[list[HogFace]], threshold: float) -> list[HogFace]:
    passing = [faces for faces in views if _best_score(faces) >= threshold]
    return max(
        passing,
        key=lambda faces: _best_score(faces) + UPRIGHT_BONUS * (faces[0].rightward == 1),
        default=[],
    )


def _best_score(faces: list[HogFace]) -> float:
    return max((face.score for face in faces), default=-np.inf)


def _look(photo: Image.Image, scale: float, turn: int) -> list[HogFace]:
    """Search the photo resized by `scale` and turned anticlockwise by `turn` degrees."""
    view, (factor, offset) = turned_view(photo, scale, turn)
    with _detecting:
        boxes, scores, _ = _detector().run(np.pad(np.asarray(view), MARGIN), 0, FAINT)
    faces = []
    for box, score in zip(boxes, scores, strict=True):
        middle = complex(box.left() + box.right() + 1, box.top() + box.bottom() + 1) / 2
        centre = factor * (middle - MARGIN * (1 + 1j)) + offset
        faces.append(HogFace(centre, box.width() / scale, factor / abs(factor), score))
    return [face for face in faces if face.score >= SURE or not _is_ridged(photo, face)]


def _is_ridged(photo: Image.Image, face: Face) -> bool:
    """The blotches of 1 fingerprint in 50 pass for a doubtful face, but its ridges do not."""
    middle = face.middle_of(photo).resize((96, 96), Image.Resampling.BICUBIC)
    levels = np.asarray(middle, np.float32)
    detail = levels - np.asarray(middle.filter(ImageFilter.GaussianBlur(1.5)))
    return bool(detail.std() > RIDGED * levels.std())


@cache
def _detector() -> Any:
    """dlib takes 0.2 s to unpack its built-in detector, and 1 ms to read it from a file."""
    import dlib

    path = cached_file(
        f"dlib-{dlib.__version__}-frontal-faces.svm",
        lambda path: dlib.get_frontal_face_detector().save(str(path)),
    )
    return dlib.fhog_object_detector(str(path))
