"""What files that hold samples have in common: ANSI/NIST transactions and ISO image records."""

from dataclasses import dataclass

import numpy as np

from ..errors import BadSampleError
from ..modalities import FINGER_CODES
from ..resolutions import is_dpi

PER_INCH, PER_CM = 1, 2  # the scale units of both standards; 0 gives no scale
MISTAKEN_UNITS = range(481, 1201)  # scanners' dots per inch, written where pixels per cm belong
MAX_CAPTURES = 255
PALM_CODES = range(20, 39)


@dataclass(frozen=True)
class Capture:
    label: str  # such as "record 3 (type 14)"
    modality: str
    data: bytes  # an image file, or a minutiae record
    position: str | None = None
    resolution: tuple[int, int] | None = None  # dots per inch, across and down


@dataclass(frozen=True)
class Unusable:
    label: str
    reason: str
    code: str = BadSampleError.code


def dpi_of(density: float, units: int) -> int | None:
    """None if no scanner has it."""
    dpi = round(density * {PER_INCH: 1, PER_CM: 2.54}.get(units, 0))
    return dpi if is_dpi(dpi) and not (units == PER_CM and density in MISTAKEN_UNITS) else None


def resolution_of(across: float, down: float, units: int) -> tuple[int, int] | None:
    """Some writers fill in the first alone."""
    first = dpi_of(across, units)
    return (first, dpi_of(down, units) or first) if first else None


def finger_position(codes: list[int]) -> str | None:
    """Several codes are guesses at one finger, which leaves it unknown."""
    for code in codes:
        if code not in FINGER_CODES:
            raise unsupported("a scanned palm" if code in PALM_CODES else f"finger position {code}")
    return FINGER_CODES[codes[0]] if len(set(codes)) == 1 else None


def raw_image(
    pixels: bytes, width: int, height: int, depth: int = 8, packed: bool = False
) -> bytes:
    """Uncompressed pixels as a PGM or PPM file. `packed` ones have no spare bits between them."""
    count = width * height
    if packed and 0 < depth <= 16 and depth % 8 and len(pixels) == -(-count * depth // 8):
        bits = np.unpackbits(np.frombuffer(pixels, np.uint8), count=count * depth)
        values = np.zeros(count, np.uint16)
        for place in range(depth):
            values <<= 1
            values |= bits[place::depth]
        pixels = values.astype(">u2" if depth > 8 else np.uint8).tobytes()
    if 0 < depth < 8:
        pixels = pixels.translate(bytes(min(v * 255 // (2**depth - 1), 255) for v in range(256)))
    header = {
        count: b"P5 %d %d 255\n",
        2 * count: b"P5 %d %d 65535\n",
        3 * count: b"P6 %d %d 255\n",
    }
    if min(width, height) < 1 or len(pixels) not in header:
        raise unsupported("an uncompressed image that is not grey or RGB of its stated size")
    return header[len(pixels)] % (width, height) + pixels


def unsupported(what: str) -> BadSampleError:
    return BadSampleError(f"{what} is not supported; only fingers and faces are read")
