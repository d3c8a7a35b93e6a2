"""Decides an image's resolution from what the user said, the file's tag and the ridges.

Periods here are pixels at 500 dpi. Real fingers span about 6 to 12.5, too wide a range to read a
resolution from, but narrow enough to tell a wrong one.
"""

from dataclasses import dataclass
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

STATE_IT = "give it again with its true resolution stated"


@dataclass(frozen=True)
class Resolution:
    dpi: float  # to work with
    doubt: str | None = None


def resolution(stated: int | None, tag: float | None, ridges: Ridges, guess: bool) -> Resolution:
    """Where the ridges contradict all that is known, it is refused, or guessed from them alone.

    A guess is within a quarter of the truth for most fingers: enough to search, but not to enroll.
    """
    if stated is not None:
        found, problem = _stated(check_dpi(stated), ridges)
    elif tag and _believable(tag, ridges):
        return Resolution(tag)
    else:
        found, problem = _assumed(ridges)
    if not problem:
        return found
    if not ridges.is_sure:
        return Resolution(found.dpi, f"{problem}; {STATE_IT}")
    if not guess:
        raise BadSampleError(problem, "no_dpi" if stated is None else "bad_dpi")
    return Resolution(DPI * ridges.period / TYPICAL_PERIOD, f"{problem}; {STATE_IT}")


def _stated(dpi: int, ridges: Ridges) -> tuple[Resolution, str | None]:
    """The user's word, and how the ridges contradict it."""
    period = ridges.period * DPI / dpi
    problem = (
        f"the scan looks like {_guess(ridges)}: at {dpi} its ridges would be "
        f"{period * 25.4 / DPI:.2f} mm apart, and an adult's are about 0.45"
    )
    return Resolution(dpi), None if _within(POSSIBLE_PERIODS, period) else problem


def _assumed(ridges: Ridges) -> tuple[Resolution, str | None]:
    """500 dpi or near it, and how the ridges contradict that."""
    left, top, right, bottom = ridges.box
    size, period = (right - left) * (bottom - top), ridges.period
    if not _within(LIKELY_PERIODS, period) or (period > COARSE_PERIOD and size > LARGE_PRINT):
        return Resolution(DPI), (
            f"the ridges are {period:.1f} pixels apart, as in a scan at {_guess(ridges)}, "
            "and the file gives no believable resolution"
        )
    # Unusual ridges are an unusual finger or another resolution. Meeting them part of the way
    # leaves either within the error of scale that the matcher tolerates.
    shortest, longest = USUAL_PERIODS
    fine = period < FINE_PERIOD and size < SMALL_PRINT
    broad = period > COARSE_PERIOD or (period > longest and size > BROAD_PRINT)
    dpi = DPI / ridges.pull(DPI, FINE_PULLED_TO if fine else shortest, longest)
    doubt = f"its ridges do not confirm that it is a 500 dpi scan; {STATE_IT}"
    return Resolution(dpi, doubt if fine or broad or not ridges.is_sure else None), None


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
