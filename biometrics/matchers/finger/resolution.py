"""Decides an image's resolution from what the user said, the file's tag and the ridges.

Periods here are pixels at 500 dpi. Real fingers span about 6 to 12.5, too wide a range to read a
resolution from, but narrow enough to tell a wrong one.
"""

from math import inf, log

from ...errors import BadSampleError
from ...resolutions import DPI, check_dpi, is_dpi
from .ridges import Ridges

TYPICAL_PERIOD = 9.0
USUAL_PERIODS = (7.5, 10.3)
LIKELY_PERIODS = (5.7, 13.5)  # what a tag, or the assumption of 500 dpi, may imply
POSSIBLE_PERIODS = (5.3, 14.0)  # what the user's word may imply
SMALL_PRINT = 250**2  # pixels
FINE_PERIOD = 7.2  # a small print that is finer is a child's, or was scanned at about 300 dpi,
FINE_PULLED_TO = 8.6  # and is enlarged to this period
BROAD_PRINT = 400**2  # pixels
LARGE_PRINT = 470**2  # pixels
COARSE_PERIOD = 11.3  # a large print that is coarser is more likely a fine one at 750 dpi
CAMERA_DPI = 400  # tags up to this, such as 300, are often a program's default
TAG_TRUST = 0.2  # how much less typical a higher tag may make the ridges, as a log ratio

UNCONFIRMED = (
    "its ridges do not confirm that it is a 500 dpi scan; give it again with its resolution stated"
)


def resolution(stated: int | None, tag: float | None, ridges: Ridges) -> float:
    """The dots per inch to work with. Raises `BadSampleError` rather than guess wildly."""
    if stated is not None:
        return _checked(stated, ridges)
    if tag and _believable(tag, ridges):
        return tag
    size = _size(ridges)
    enlarged = ridges.period > COARSE_PERIOD and size > LARGE_PRINT
    if ridges.is_sure and (enlarged or not _within(LIKELY_PERIODS, ridges.period)):
        raise BadSampleError(
            f"the ridges are {ridges.period:.1f} pixels apart, as in a scan at {_guess(ridges)}, "
            "and the file gives no believable resolution",
            "no_dpi",
        )
    # Unusual ridges are an unusual finger or another resolution. Meeting them part of the way
    # leaves either within the error of scale that the matcher tolerates.
    shortest, longest = USUAL_PERIODS
    if ridges.period < FINE_PERIOD and size < SMALL_PRINT:
        shortest = FINE_PULLED_TO
    return DPI / ridges.pull(DPI, shortest, longest)


def doubt(stated: int | None, tag: float | None, ridges: Ridges) -> str | None:
    """Why the assumption of 500 dpi may be wrong, for a print that is taken all the same."""
    if stated is not None or (tag and _believable(tag, ridges)):
        return None
    fine = ridges.period < FINE_PERIOD and _size(ridges) < SMALL_PRINT
    broad = ridges.period > USUAL_PERIODS[1] and _size(ridges) > BROAD_PRINT
    if fine or broad or ridges.period > COARSE_PERIOD or not ridges.is_sure:
        return UNCONFIRMED
    return None


def _size(ridges: Ridges) -> int:
    left, top, right, bottom = ridges.box
    return (right - left) * (bottom - top)


def _checked(stated: int, ridges: Ridges) -> int:
    period = ridges.period * DPI / check_dpi(stated)
    if ridges.is_sure and not _within(POSSIBLE_PERIODS, period):
        raise BadSampleError(
            f"at {stated} dpi the ridges would be {period * 25.4 / DPI:.2f} mm apart, and an "
            f"adult's are about 0.45; the scan looks like {_guess(ridges)}",
            "bad_dpi",
        )
    return stated


def _believable(tag: float, ridges: Ridges) -> bool:
    """Whether the tag explains the ridges better than 500 dpi does."""
    trust = TAG_TRUST if tag > CAMERA_DPI else 0
    better = _oddness(ridges.period * DPI / tag) - trust < _oddness(ridges.period)
    return better and is_dpi(tag)


def _oddness(period: float) -> float:
    return abs(log(period / TYPICAL_PERIOD)) if _within(LIKELY_PERIODS, period) else inf


def _within(bounds: tuple[float, float], period: float) -> bool:
    return bounds[0] <= period <= bounds[1]


def _guess(ridges: Ridges) -> str:
    return f"roughly {50 * round(DPI * ridges.period / TYPICAL_PERIOD / 50)} dpi"
