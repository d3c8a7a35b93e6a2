"""The minutiae of an ANSI/NIST type-9 record, in the three blocks that no vendor owns."""

import numpy as np

from ..errors import BadSampleError
from ..resolutions import DPI, check_dpi
from .contents import resolution_of, unsupported
from .minutiae import BIFURCATION, ENDING, OTHER, Minutiae
from .minutiae_records import MAX_COORDINATE, UNREPORTED_QUALITY
from .nist_records import Record

PIXELS_PER_UNIT = DPI / 2540  # the standard and extended blocks measure in hundredths of a mm
LATENT_IMPRESSIONS = ("4", "5", "6", "7")
KINDS = {"A": ENDING, "E": ENDING, "1": ENDING, "B": BIFURCATION, "2": BIFURCATION}
# x and y in pixels at 500 dpi, degrees as in `Minutiae`, the kind's code, quality from 0 to 1
Point = tuple[float, float, float, str, float]


def read_type_9(record: Record, dpi: int | None) -> tuple[list[int], Minutiae]:
    """The codes of the fingers that it may be, and its minutiae."""
    if record.text(3).lstrip("0") in LATENT_IMPRESSIONS:
        raise unsupported("a latent print")
    if rows := record.rows(137):
        codes, points = record.rows(134), _incits_378(rows, record, dpi)
    elif rows := record.rows(331):
        codes, points = record.rows(302), _extended(rows)
    elif rows := record.rows(12):
        codes, points = record.rows(6), _standard(rows)
    else:
        raise BadSampleError(
            "the record has no minutiae, or only in a vendor's own fields; export them as INCITS"
            " 378 (M1), or export the image"
        )
    x, y, degrees, kinds, qualities = map(np.array, zip(*points, strict=True))
    if min(x.min(), y.min()) < 0 or max(x.max(), y.max()) > MAX_COORDINATE:
        raise ValueError("a minutia lies outside any image")
    minutiae = Minutiae(
        x.astype(np.float32),
        y.astype(np.float32),
        np.radians(degrees).astype(np.float32),
        np.array([KINDS.get(kind, OTHER) for kind in kinds], np.uint8),
        qualities.astype(np.float32),
        int(x.max()) + 1,
        int(y.max()) + 1,
    )
    return [int(row[0]) for row in codes], minutiae


def _incits_378(rows: list[list[str]], record: Record, dpi: int | None) -> list[Point]:
    """Field 137: pixels from the top left, angles in steps of two degrees."""
    stated = resolution_of(*(int(record.text(tag) or 0) for tag in (131, 132, 130)))
    if not (stated or dpi):
        problem = "the minutiae are in pixels of no stated size, so their resolution is needed"
        raise BadSampleError(problem, "no_dpi")
    across, down = (DPI / one for one in stated or (check_dpi(dpi or 0),) * 2)
    return [
        (int(x) * across, int(y) * down, 2 * int(angle) % 360, kind, _percent(quality))
        for _, x, y, angle, kind, quality, *_ in ([*row, ""] for row in rows)
    ]


def _extended(rows: list[list[str]]) -> list[Point]:
    """Field 331: from the top left of the region of interest."""
    return [
        (int(x) * PIXELS_PER_UNIT, int(y) * PIXELS_PER_UNIT, int(angle) % 360, kind, _percent(""))
        for x, y, angle, kind, *_ in ([*row, ""] for row in rows)
    ]


def _standard(rows: list[list[str]]) -> list[Point]:
    """Field 12: XXXXYYYYTTT from the bottom left, and pointing the other way."""
    if not all(len(row[1]) in (11, 13) for row in rows):
        raise ValueError("a minutia is not of 11 digits, or of 13")
    half = (len(rows[0][1]) - 3) // 2
    top = max(int(row[1][half:-3]) for row in rows)
    return [
        (
            int(digits[:half]) * PIXELS_PER_UNIT,
            (top - int(digits[half:-3])) * PIXELS_PER_UNIT,
            (int(digits[-3:]) + 180) % 360,
            kind,
            _confidence(quality),
        )
        for _, digits, quality, kind, *_ in ([*row, "", ""] for row in rows)
    ]


def _percent(text: str) -> float:
    return int(text) / 100 if text and 0 < int(text) <= 100 else UNREPORTED_QUALITY


def _confidence(text: str) -> float:
    """0 is marked by hand, 1 by a machine that does not say how surely, then 2 (best) to 63."""
    return (64 - int(text)) / 62 if text and 2 <= int(text) <= 63 else UNREPORTED_QUALITY
