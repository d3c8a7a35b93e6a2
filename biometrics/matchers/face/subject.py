"""Decides which face in a photo is its subject, or refuses to guess."""

from ...errors import BadSampleError
from .detection import LIKELY, Face

RIVAL = 0.65  # a face with this share of the first one's prominence might be the subject
FULL_ROOM = 1.2  # face sizes from its centre to the frame, beyond which a face is well inside
FULL_SCORE = 0.3


def choose_subject(
    faces: list[Face], frame: tuple[int, int], pick: int | None, scale: float
) -> Face:
    """`frame` is the width and height of the photo, which is `scale` times the size of its file."""
    if not faces:
        raise BadSampleError(
            "no face was found; use a well-lit photo in which the person looks at the camera"
        )
    first = most_prominent(faces, frame)
    bar = RIVAL * prominence(first, frame)
    rivals = [face for face in faces if prominence(face, frame) >= bar]
    listed = [face for face in faces if face.score >= LIKELY or face in rivals]
    listed.sort(key=lambda face: (face.centre.real, face.centre.imag))
    boxes = "; ".join(f"{n}: {_box(face, frame, scale)}" for n, face in enumerate(listed, 1))
    if pick is not None:
        if not 1 <= pick <= len(listed):
            raise BadSampleError(f"there is no face {pick} to pick; from the left they are {boxes}")
        return listed[pick - 1]
    if len(rivals) > 1:
        raise BadSampleError(
            f"several faces are about equally prominent ({boxes}); "
            "pick one by its number, or crop the photo"
        )
    return first


def most_prominent(faces: list[Face], frame: tuple[int, int]) -> Face:
    return max(faces, key=lambda face: prominence(face, frame))


def prominence(face: Face, frame: tuple[int, int]) -> float:
    """A face's size, less if it is near the frame's edge or doubtful.

    The distance from the middle is not used: it would make a subject of the middle one of three.
    """
    x, y = face.centre.real, face.centre.imag
    room = min(x, y, frame[0] - x, frame[1] - y) / face.size
    certainty = min(1 + face.score - FULL_SCORE, 1)
    return face.size * min(max(room, 0) / FULL_ROOM, 1) * certainty


def _box(face: Face, frame: tuple[int, int], scale: float) -> str:
    def span(middle: float, limit: int) -> str:
        low, high = max(middle - face.size / 2, 0), min(middle + face.size / 2, limit)
        return f"{low / scale:.0f}-{high / scale:.0f}"

    return f"x {span(face.centre.real, frame[0])}, y {span(face.centre.imag, frame[1])}"
