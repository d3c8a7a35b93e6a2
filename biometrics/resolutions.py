"""The resolutions that a print may have, wherever one is stated. Light to import."""

from .errors import BadSampleError

DPI = 500  # what prints are brought to, and what is assumed of a scan that says nothing
LOWEST_DPI, HIGHEST_DPI = 200, 4000  # which leaves out the 1, 72 and 96 that programs write


def is_dpi(value: float) -> bool:
    return LOWEST_DPI <= value <= HIGHEST_DPI


def check_dpi(value: int) -> int:
    if not is_dpi(value):
        raise BadSampleError(
            f"a print must be scanned at {LOWEST_DPI} to {HIGHEST_DPI} dpi, not {value}", "bad_dpi"
        )
    return value
