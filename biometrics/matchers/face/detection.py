"""Finds the faces in a photo, whatever their size and whichever way up they are.

A glance over the whole photo proposes faces. A close look at each, cut out upright at the size that
the detector knows best, confirms it and places its features.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageOps

from ...arrays import Pixels
from ...errors import BadSampleError
from ..model_files import present_file
from ..model_list import YUNET
from .geometry import (
    BOX_CENTRE,
    BOX_SIZE,
    PORTRAIT_POINTS,
    PORTRAIT_SIZE,
    Face,
    Placement,
    cut,
    fit_placement,
    turned_view,
)
from .subject import choose_subject, most_prominent, prominence
from .yunet import detect

GLANCES = (160, 416, 1088)  # the photo's longer side in each; time grows with the area
WELL_SEEN = 40  # a face's size in a glance at which a somewhat smaller neighbour is seen too
TURNS = (90, 180, 270)
MOST_CANDIDATES = 24  # of one glance
MINOR = 0.45  # a face with less of the first one's prominence at a glance will be no rival
CLOSE_SIDE = 96
CLOSE_POINTS = (PORTRAIT_POINTS - 110.5 - 114j) * 0.47 + CLOSE_SIDE / 2 * (1 + 1j)
MIRRORED = [1, 0, 2, 4, 3]
CLOSE_LOOKS = 4  # at most
SETTLED = 0.15  # the turn and change of scale below which one more close look changes nothing
# Of the detector's scores, at a close look. Ordinary faces score 0.90 to 0.95, and 0.29 to 0.90
# upside down. A hand scores up to 0.85 at a glance.
SURE = 0.905
ACCEPTED = 0.75
FAINT = 0.4
UPRIGHT_BONUS = 0.03


@dataclass(frozen=True)
class Landmarked(Face):
    points: np.ndarray  # in the photo, in the order of PORTRAIT_POINTS

    @classmethod
    def at(cls, points: np.ndarray, score: float, box: float = 1) -> "Landmarked":
        """In profile the features close up, and the size of the detector's `box` is truer."""
        factor, offset = fit_placement(PORTRAIT_POINTS, points)
        size, rightward = max(abs(factor) * BOX_SIZE, box), np.exp(1j * np.angle(factor))
        return cls(factor * BOX_CENTRE + offset, size, rightward, score, points)

    @property
    def placement(self) -> Placement:
        return fit_placement(PORTRAIT_POINTS, self.points)

    @property
    def certainty(self) -> float:
        return float(np.interp(self.score, [0, ACCEPTED, SURE], [0, 0.7, 1]))

    @property
    def is_usable(self) -> bool:
        return self.score >= ACCEPTED


def new_face(photo: Image.Image, pick: int | None, scale: float) -> Landmarked:
    """An RGB photo's subject. Faces are numbered, and photos refused, only after a full search."""
    if pick is None:
        with suppress(BadSampleError):
            return choose_subject(_glance(photo), photo, None, scale)
    return choose_subject(find_faces(photo), photo, pick, scale)


def kept_face(crop: Image.Image) -> Landmarked:
    """A kept crop holds a face, so if none is detected it is taken to be framed as a portrait."""
    if crop.size != PORTRAIT_SIZE and (faces := [one for one in find_faces(crop) if one.is_usable]):
        return most_prominent(faces, crop.size)
    offsets = (PORTRAIT_POINTS - complex(*PORTRAIT_SIZE) / 2) * min(crop.size) / PORTRAIT_SIZE[0]
    return _look_closely(crop, Landmarked.at(complex(*crop.size) / 2 + offsets, 0))


def find_faces(photo: Image.Image) -> list[Landmarked]:
    """All the faces of an RGB photo, with those that are too faint to be used."""
    faces = _search(photo)
    if not any(face.is_usable for face in faces):  # as in deep shadow or haze
        faces = _distinct(faces + _search(ImageOps.equalize(photo.convert("L")).convert("RGB")))
    return faces


def shows_face(pixels: Pixels) -> bool:
    """Whether a face fills much of an image. False if the detector would have to be downloaded."""
    if not present_file(YUNET):
        return False
    photo = Image.fromarray(pixels).convert("RGB")
    faces = _faces(photo, CLOSE_SIDE / max(photo.size), [0, *TURNS])
    return any(face.is_usable for face in faces)


def _glance(photo: Image.Image) -> list[Landmarked]:
    """The faces of an ordinary portrait, cheaply. Nothing, if it is any other kind of photo."""
    scale = GLANCES[0] / max(photo.size)
    faces = _proposed(photo, scale, 0)
    bar = MINOR * max((prominence(face, photo.size) for face in faces), default=0)
    faces = _confirmed(photo, [face for face in faces if prominence(face, photo.size) >= bar])
    return faces if _is_enough(faces, scale) else []


def _look_closely(photo: Image.Image, face: Landmarked) -> Landmarked:
    """The face with its features placed anew. It scores 0 if there is none after all."""
    middle = CLOSE_SIDE / 2 * (1 + 1j)
    for _ in range(CLOSE_LOOKS):
        placement = fit_placement(CLOSE_POINTS, face.points)
        view = np.asarray(cut(photo, placement, (CLOSE_SIDE, CLOSE_SIDE)))
        # The detector errs differently on the mirror image, so the mean of both is steadier.
        seen = [
            [one for one in found if abs(one.centre - middle) < CLOSE_SIDE / 4]
            for found in detect(np.array([view, view[:, ::-1]]), FAINT)
        ]
        if not all(seen):
            return replace(face, score=0)
        plain, mirrored = seen[0][0], seen[1][0]
        points = (plain.points + CLOSE_SIDE - mirrored.points[MIRRORED].conj()) / 2
        box = abs(placement.factor) * plain.size
        face = Landmarked.at(placement(points), (plain.score + mirrored.score) / 2, box)
        if abs(fit_placement(CLOSE_POINTS, points).factor - 1) < SETTLED:
            break
    return face


def _search(photo: Image.Image) -> list[Landmarked]:
    faces: list[Landmarked] = []
    for side in GLANCES:
        scale = side / max(photo.size)
        faces = _distinct(faces + _faces(photo, scale, [0]))
        if not _is_enough(faces, np.inf):
            faces = _distinct(faces + _faces(photo, scale, TURNS))
        if side > GLANCES[0] and (scale >= 1 or _is_enough(faces, scale)):
            break
    return faces


def _is_enough(faces: list[Landmarked], scale: float) -> bool:
    """Whether a sure face is well seen, and nothing doubtful is much larger."""
    largest = max((face.size for face in faces if face.score >= SURE), default=0)
    if not largest or largest * scale < WELL_SEEN:
        return False
    return all(face.size < 1.25 * largest for face in faces)


def _faces(photo: Image.Image, scale: float, turns: Iterable[int]) -> list[Landmarked]:
    return _confirmed(photo, [face for turn in turns for face in _proposed(photo, scale, turn)])


def _proposed(photo: Image.Image, scale: float, turn: int) -> list[Landmarked]:
    view, placement = turned_view(photo, scale, turn)
    found = detect(np.asarray(view)[None], FAINT)[0][:MOST_CANDIDATES]
    return [Landmarked.at(placement(one.points), one.score, one.size / scale) for one in found]


def _confirmed(photo: Image.Image, proposed: list[Landmarked]) -> list[Landmarked]:
    """One that a close look does not confirm stays, as a faint face."""
    looks = ((face, _look_closely(photo, face)) for face in proposed)
    return _distinct(
        [close if close.score else replace(face, score=FAINT) for face, close in looks]
    )


def _distinct(faces: list[Landmarked]) -> list[Landmarked]:
    """Of several sightings of one face, the surest."""

    def merit(face: Face) -> float:
        return face.score + UPRIGHT_BONUS * (face.rightward.real > 0.7)

    kept: list[Landmarked] = []
    for face in sorted(faces, key=merit, reverse=True):
        if all(abs(face.centre - one.centre) > max(face.size, one.size) / 2 for one in kept):
            kept.append(face)
    return kept
