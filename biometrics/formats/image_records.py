"""Image records: ISO 19794-4 (fingers) and 19794-5 (faces) of 2005 and 2011, and ANSI 381 and 385.

Devices often get the outer lengths wrong, so a record is read by the innermost length that it has.
"""

from collections.abc import Iterator
from itertools import islice

from ..errors import BadSampleError
from .contents import (
    MAX_CAPTURES,
    Capture,
    Unusable,
    finger_position,
    raw_image,
    resolution_of,
)
from .cursor import Cursor

DAMAGED = "the image record is damaged or cut short; export it again"
UNPACKED, PACKED = 0, 1  # the codes of uncompressed pixels. Other images tell their own format.
FINGER_VIEW_HEADER = 14  # bytes, in 2005


def read_image_record(data: bytes) -> list[Capture | Unusable]:
    """One item for each image, in the file's order."""
    layout = data[:3], data[4:7]
    if layout not in READERS:
        raise BadSampleError("the image record's version is unknown; export that of 2005 or 2011")
    items = list(islice(READERS[layout](data), MAX_CAPTURES + 1))
    if not items:
        raise BadSampleError("the record holds no image; export it again")
    if len(items) > MAX_CAPTURES:
        raise BadSampleError(f"the record holds over {MAX_CAPTURES} images", "too_large")
    return items


def _fingers_of_2005(data: bytes) -> Iterator[Capture | Unusable]:
    end = int.from_bytes(data[8:14])
    # ANSI 381 has the same version, and four more bytes of header.
    start = next((start for start in (32, 36) if _views_fill(data, start, end)), 32)
    cursor = Cursor(data, start - 14, DAMAGED)
    fingers, units, across, down, depth, compression = cursor.fields("BB4xHHBB2x")
    number = 0
    # The count is of fingers, and each may have several views.
    while number < fingers or cursor.offset + FINGER_VIEW_HEADER < min(end, len(data)):
        length, code, width, height = cursor.fields("IB4xHHx")
        image, number = cursor.take(length - FINGER_VIEW_HEADER), number + 1
        frame = width, height, depth, compression
        yield _finger(number, image, code, frame, resolution_of(across, down, units))


def _views_fill(data: bytes, at: int, end: int) -> bool:
    for _ in range(MAX_CAPTURES):
        at += max(int.from_bytes(data[at : at + 4]), FINGER_VIEW_HEADER)
        if at >= end:
            break
    return at == end


def _fingers_of_2011(data: bytes) -> Iterator[Capture | Unusable]:
    cursor = Cursor(data, 12, DAMAGED)
    views, certified = cursor.fields("HBx")
    for number in range(1, views + 1):
        end = _skip_to_details(cursor)
        if certified:
            cursor.skip_list("B", 3)
        code, units, across, down, depth, compression, width, height = cursor.fields("BxB4xHHBBxHH")
        image = cursor.take(cursor.fields("I")[0])
        frame = width, height, depth, compression
        yield _finger(number, image, code, frame, resolution_of(across, down, units))
        cursor.offset = max(cursor.offset, end)  # past segmentation, annotations and comments


def _faces_of_2005(data: bytes) -> Iterator[Capture | Unusable]:
    cursor = Cursor(data, 12, DAMAGED)
    for number in range(1, cursor.fields("H")[0] + 1):
        start = cursor.offset
        length, landmarks = cursor.fields("IH")
        cursor.take(14 + 8 * landmarks + 12)  # the person's looks, landmarks, the image's kind
        yield Capture(f"view {number}", "face", cursor.take(start + length - cursor.offset))


def _faces_of_2011(data: bytes) -> Iterator[Capture | Unusable]:
    cursor = Cursor(data, 12, DAMAGED)
    for number in range(1, cursor.fields("H3x")[0] + 1):
        end = _skip_to_details(cursor)
        cursor.take(15 + 8 * cursor.fields("H")[0] + 11)  # as in 2005, with other sizes
        yield Capture(f"view {number}", "face", cursor.take(cursor.fields("I")[0]))
        cursor.offset = max(cursor.offset, end)  # past 3D data


def _skip_to_details(cursor: Cursor) -> int:
    """Skip the date, sensor and qualities that start every view of 2011. Returns the view's end."""
    end = cursor.offset + cursor.fields("I14x")[0]
    cursor.skip_list("B", 5)
    return end


def _finger(
    number: int, image: bytes, code: int, frame: tuple[int, ...], resolution: tuple[int, int] | None
) -> Capture | Unusable:
    label, (width, height, depth, compression) = f"view {number}", frame
    try:
        position = finger_position([code])
        if not image:
            raise BadSampleError("the view holds no image, as for a missing or bandaged finger")
        if compression in (UNPACKED, PACKED):
            image = raw_image(image, width, height, depth, compression == PACKED)
    except BadSampleError as error:
        return Unusable(label, str(error))
    return Capture(label, "finger", image, position, resolution)


READERS = {
    (b"FIR", b"010"): _fingers_of_2005,
    (b"FIR", b"020"): _fingers_of_2011,
    (b"FAC", b"010"): _faces_of_2005,
    (b"FAC", b"020"): _faces_of_2005,  # as amended in 2009
    (b"FAC", b"030"): _faces_of_2011,
}
