"""Finger minutiae records: ISO 19794-2 of 2005 and 2011, and ANSI 378 of 2004 and 2009.

The four share a signature and the layout of a minutia. They differ in their headers and in the
unit of an angle, and each ISO edition shares its version number with an ANSI one.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..errors import BadSampleError
from ..resolutions import DPI, check_dpi
from .contents import PER_CM, dpi_of
from .cursor import Cursor
from .minutiae import BIFURCATION, OTHER, Minutiae
from .signatures import is_record

__all__ = ["View", "is_record", "read_record", "read_views", "write_iso"]

PIXELS_PER_CM = 197  # 500 dpi, as records round it
ISO_STEP, ANSI_STEP = 2 * np.pi / 256, 2 * np.pi / 180  # radians in one unit of angle
UNREPORTED_QUALITY = 0.5
MAX_MINUTIAE = MAX_VIEWS = 255
MAX_COORDINATE = 0x3FFF  # 14 bits; the two above them in x hold the kind
ISO_2005_HEADER = struct.Struct(">8sI2x4HBx")
MINUTIA_FIELDS = [("x", ">u2"), ("y", ">u2"), ("angle", "u1"), ("quality", "u1")]
DAMAGED = "the minutiae record is damaged or cut short; export it again"


@dataclass(frozen=True)
class View:
    """One impression in a record."""

    finger_code: int  # 0 unknown, 1 to 5 right thumb to little finger, 6 to 10 left
    minutiae: Minutiae


def read_record(data: bytes) -> Minutiae:
    """The minutiae of a record that holds one view."""
    views = read_views(data)
    if len(views) > 1:
        raise BadSampleError(f"the record holds {len(views)} finger views; give one at a time")
    return views[0].minutiae


def read_views(data: bytes, dpi: int | None = None) -> list[View]:
    """Every view in a record: at least one. `dpi` is for a header whose own is unusable."""
    if not is_record(data):
        raise BadSampleError("not an ISO 19794-2 or ANSI 378 minutiae record")
    version = data[4:7]
    if version in (b" 20", b"020"):
        views = list(_views_of_2004_and_2005(data, dpi))
    elif version in (b"030", b"035"):
        views = list((_views_of_iso_2011 if _is_iso_2011(data) else _views_of_ansi_2009)(data, dpi))
    else:
        raise BadSampleError("the minutiae record's version is unknown; export ISO 19794-2:2005")
    if not views:
        raise BadSampleError("the minutiae record holds no finger; export it again")
    return views


def write_iso(minutiae: Minutiae, finger_code: int = 0) -> bytes:
    """An ISO 19794-2:2005 record of one view. It has room for the 255 best minutiae."""
    best = np.sort(np.argsort(-minutiae.quality, kind="stable")[:MAX_MINUTIAE])
    rows = np.empty(len(best), MINUTIA_FIELDS)
    rows["x"] = np.rint(minutiae.x[best]).clip(0, MAX_COORDINATE)
    rows["x"] |= minutiae.kind[best].astype(np.uint16) << 14
    rows["y"] = np.rint(minutiae.y[best]).clip(0, MAX_COORDINATE)
    rows["angle"] = np.rint(minutiae.angle[best] / ISO_STEP) % 256
    rows["quality"] = np.rint(100 * minutiae.quality[best]).clip(1, 100)  # 0 means unreported
    quality = round(rows["quality"].mean()) if len(rows) else 0
    view = bytes([finger_code, 0, quality, len(rows)]) + rows.tobytes() + bytes(2)
    size = (min(side, MAX_COORDINATE) for side in (minutiae.width, minutiae.height))
    length = ISO_2005_HEADER.size + len(view)
    header = ISO_2005_HEADER.pack(b"FMR\0 20\0", length, *size, PIXELS_PER_CM, PIXELS_PER_CM, 1)
    return header + view


def _views_of_2004_and_2005(data: bytes, dpi: int | None) -> Iterator[View]:
    # ISO gives the length in 4 bytes. ANSI gives it in 2, or in 4 after two zeros.
    high, low = Cursor(data, 8, DAMAGED).fields("HH")
    if ISO_2005_HEADER.size <= (high << 16 | low) <= len(data):
        cursor, step = Cursor(data, 14, DAMAGED), ISO_STEP
    else:
        cursor, step = Cursor(data, 16 if high else 20, DAMAGED), ANSI_STEP
        if (high or Cursor(data, 10, DAMAGED).fields("I")[0]) > len(data):
            raise BadSampleError(DAMAGED)
    *frame, views = cursor.fields("4HBx")
    for _ in range(views):
        code, count = cursor.fields("B2xB")
        yield View(code, _minutiae(cursor, count, frame, dpi, step))


def _views_of_ansi_2009(data: bytes, dpi: int | None) -> Iterator[View]:
    cursor = Cursor(data, 8, DAMAGED)
    length, views = cursor.fields("I6xBx")
    if length > len(data):
        raise BadSampleError(DAMAGED)
    for _ in range(views):
        code, *frame, count = cursor.fields("B7x4HB")
        yield View(code, _minutiae(cursor, count, frame, dpi, ANSI_STEP))


def _is_iso_2011(data: bytes) -> bool:
    """Only in ISO's layout does each view start with its length, and these add up to the whole."""
    length, views = Cursor(data, 8, DAMAGED).fields("IH")
    end = 15
    for _ in range(min(views, MAX_VIEWS)):
        end += int.from_bytes(data[end : end + 4])
    return views <= MAX_VIEWS and end == length <= len(data)


def _views_of_iso_2011(data: bytes, dpi: int | None) -> Iterator[View]:
    cursor = Cursor(data, 12, DAMAGED)
    views, certified = cursor.fields("HB")
    for _ in range(views):
        cursor.take(18)  # the view's length, its date and its sensor
        cursor.skip_list("B", 5)  # quality scores
        if certified:
            cursor.skip_list("B", 3)
        code, across, down, width, height, sizes, count = cursor.fields("BxHHxHHBB")
        if sizes >> 4 not in (5, 6):
            raise BadSampleError(DAMAGED)
        frame = [width, height, across, down]
        yield View(code, _minutiae(cursor, count, frame, dpi, ISO_STEP, sizes >> 4 == 6))


def _minutiae(
    cursor: Cursor,
    count: int,
    frame: list[int],
    dpi: int | None,
    step: float,
    with_quality: bool = True,
) -> Minutiae:
    """A view's minutiae, given its width, height and two resolutions. Skips its extensions."""
    width, height, *stated = frame
    layout = np.dtype(MINUTIA_FIELDS if with_quality else MINUTIA_FIELDS[:3])
    rows = np.frombuffer(cursor.take(count * layout.itemsize), layout)
    cursor.skip_list("H", 1)
    across, down = _resolution(stated, dpi)
    x = (rows["x"] & MAX_COORDINATE) * (PIXELS_PER_CM / across)
    y = (rows["y"] & MAX_COORDINATE) * (PIXELS_PER_CM / down)
    kind = rows["x"] >> 14
    percent = rows["quality"] if with_quality else np.zeros(count)
    quality = np.where((percent > 0) & (percent <= 100), percent / 100, UNREPORTED_QUALITY)
    return Minutiae(
        x.astype(np.float32),
        y.astype(np.float32),
        (rows["angle"] * step % (2 * np.pi)).astype(np.float32),
        np.where(kind > BIFURCATION, OTHER, kind).astype(np.uint8),
        quality.astype(np.float32),
        # Some vendors write one fixed image size, whatever the sensor.
        max(round(width * PIXELS_PER_CM / across), int(x.max(initial=0)) + 1),
        max(round(height * PIXELS_PER_CM / down), int(y.max(initial=0)) + 1),
    )


def _resolution(stated: list[int], dpi: int | None) -> tuple[float, float]:
    """Pixels per cm, across and down."""
    across, down = stated
    if all(dpi_of(per_cm, PER_CM) for per_cm in stated):
        return across, down
    if dpi is None:
        raise BadSampleError(
            f"the minutiae record gives {across} by {down} pixels per cm, which no scanner has"
            f" (500 dpi is {PIXELS_PER_CM}), so its true resolution is needed",
            "no_dpi",
        )
    return (check_dpi(dpi) * PIXELS_PER_CM / DPI,) * 2
