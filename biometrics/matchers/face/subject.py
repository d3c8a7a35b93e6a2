"""Decides which face in a photo is its subject, or refuses to guess."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from PIL import Image, ImageFilter

from ...errors import BadSampleError
from .geometry import Face, Placement, cut

F = TypeVar("F", bound=Face)

RIVAL = 0.65  # a face with this share of the first one's prominence might be the subject
SMALLEST_RIVAL = 0.55  # of the first one's size
FULL_ROOM = 1.2  # face sizes from its centre to the frame, beyond which a face is well inside
SMALLEST_FACE = 40  # pixels
COPY = 0.8  # how well the detail of two prints of one portrait correlates
ASIDE = 0.22  # of the photo's width, from its middle
PLAIN = 12  # grey levels between the parts of a page or a wall
DARK = 40  # the median grey level of a dark photo
PAPER = 150  # the darkest grey level of a page


def choose_subject(faces: Sequence[F], photo: Image.Image, pick: int | None, scale: float) -> F:
    """The photo is `scale` times the size of its file."""
    frame = photo.size
    listed = [face for face in faces if face.is_usable]
    if not listed and np.median(np.asarray(photo.convert("L"))) < DARK:
        raise BadSampleError(
            "no face was found, and the photo is dark; take it again with light on the face",
            "no_face",
        )
    if not listed:
        raise BadSampleError(
            "no face was found; use a well-lit photo in which the person looks at the camera, "
            "with nothing over the face",
            "no_face",
        )
    listed.sort(key=lambda face: (face.centre.real, face.centre.imag))
    boxes = "; ".join(f"{n}: {_box(face, frame, scale)}" for n, face in enumerate(listed, 1))
    if pick is None:
        face = _unrivalled(listed, photo, boxes)
        _check_not_a_bystander(face, faces, photo, boxes)
    elif 1 <= pick <= len(listed):
        face = listed[pick - 1]
    else:
        raise BadSampleError(f"there is no face {pick} to pick; from the left they are {boxes}")
    if face.size < SMALLEST_FACE:
        raise BadSampleError(
            f"the face is only {int(face.size / scale)} pixels wide and needs "
            f"{SMALLEST_FACE / scale:.0f}; use a closer or larger photo",
            "small_face",
        )
    return face


def most_prominent(faces: Sequence[F], frame: tuple[int, int]) -> F:
    return max(faces, key=lambda face: prominence(face, frame))


def prominence(face: Face, frame: tuple[int, int]) -> float:
    """A face's size, less if it is near the frame's edge or doubtful.

    The distance from the middle is not used: it would make a subject of the middle one of three.
    """
    x, y = face.centre.real, face.centre.imag
    room = min(x, y, frame[0] - x, frame[1] - y) / face.size
    return face.size * min(max(room, 0) / FULL_ROOM, 1) * face.certainty


def _unrivalled(faces: list[F], photo: Image.Image, boxes: str) -> F:
    """A passport repeats its portrait faintly. Of such copies, the strongest is taken."""
    first = most_prominent(faces, photo.size)
    bar = RIVAL * prominence(first, photo.size)
    rivals = [face for face in faces if prominence(face, photo.size) >= bar]
    rivals = [face for face in rivals if face.size >= SMALLEST_RIVAL * first.size]
    if len(rivals) == 1:
        return first
    details = [_detail(photo, face) for face in rivals]
    strongest = int(np.argmax([detail.std() for detail in details]))
    if all(_likeness(details[strongest], detail) >= COPY for detail in details):
        return rivals[strongest]
    raise BadSampleError(
        f"several faces are about equally prominent ({boxes}); "
        "pick one by its number, or crop the photo",
        "several_faces",
    )


def _detail(photo: Image.Image, face: Face) -> np.ndarray:
    """The middle of its portrait at a third of the size, without the shading."""
    factor, offset = face.placement
    small = cut(photo, Placement(3 * factor, offset + factor * (39 + 46j)), (48, 48))
    fine, coarse = (small.convert("L").filter(ImageFilter.GaussianBlur(n)) for n in (1, 3))
    return np.asarray(fine, np.float32) - np.asarray(coarse)


def _likeness(one: np.ndarray, other: np.ndarray) -> float:
    """Their best correlation, with one moved by up to two pixels."""
    middle = one[2:-2, 2:-2]
    moved = np.lib.stride_tricks.sliding_window_view(other, middle.shape).reshape(-1, middle.size)
    lengths = np.linalg.norm(moved, axis=1) * np.linalg.norm(middle) + 1e-6
    return float((moved @ middle.ravel() / lengths).max())


def _check_not_a_bystander(
    face: Face, faces: Sequence[Face], photo: Image.Image, boxes: str
) -> None:
    """The subject may have been missed, for looking away or being covered."""
    middle = complex(*photo.size) / 2
    across = abs(((face.centre - middle) / face.rightward).real)
    width = abs(photo.width * face.rightward.real) + abs(photo.height * face.rightward.imag)
    overshadowed = any(
        not other.is_usable
        and other.size > face.size
        and abs(other.centre - middle) < abs(face.centre - middle) - face.size / 2
        for other in faces
    )
    aside = across > ASIDE * width and not _has_empty_middle(photo)
    if across > face.size / 2 and (overshadowed or aside):
        raise BadSampleError(
            f"the only clear face may be a bystander's, as it is away from the middle ({boxes}); "
            "if it is the right one, pick it by its number or crop the photo",
            "several_faces",
        )


def _has_empty_middle(photo: Image.Image) -> bool:
    """Whether the middle of the photo is paper, or the plain background of the whole."""
    small = photo.convert("L").resize((192, 192), Image.Resampling.BOX)
    without_print = small.filter(ImageFilter.MaxFilter(5))
    patches = np.asarray(without_print.reduce(8), np.float32)
    middle = patches[6:18, 6:18]
    level = np.median(middle)
    if np.median(abs(middle - level)) > PLAIN:
        return False
    return bool(level >= PAPER or np.median(abs(patches - level)) <= PLAIN)


def _box(face: Face, frame: tuple[int, int], scale: float) -> str:
    def span(middle: float, limit: int) -> str:
        low, high = max(middle - face.size / 2, 0), min(middle + face.size / 2, limit)
        return f"{low / scale:.0f}-{high / scale:.0f}"

    return f"x {span(face.centre.real, frame[0])}, y {span(face.centre.imag, frame[1])}"
