"""WSQ, the FBI's compression of fingerprints (IAFIS-IC-0110, version 3.1): the decoder.

Arithmetic is in single precision and in the order of NIST's decoder, so the pixels equal its own.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Pixels
from ..errors import BadSampleError
from .cursor import Cursor
from .wsq_kernels import decode_block, join_bands

END, FRAME, BLOCK, TRANSFORM, QUANTISATION, HUFFMAN, RESTARTS, COMMENT = range(0xFFA1, 0xFFA9)
MAX_SEGMENTS, MAX_RESTARTS = 200, 10_000  # encoders write about ten, and none
SMALLEST_SIDE = 32  # five halvings leave a pixel
DAMAGED = "the WSQ image is damaged or cut short; copy or capture it again"
CODED_DATA_END = re.compile(rb"\xff[^\0\xb0-\xb7]|\Z")
RESTART = re.compile(rb"\xff[\xb0-\xb7]")

# How the image is split into its 64 subbands: a list is four quarters, in reading order.
Tree: TypeAlias = "list[Tree] | None"
_FOUR: Tree = [None] * 4
_SIXTEEN: Tree = [_FOUR] * 4
_LOWEST: Tree = [[_FOUR, None, None, None], _FOUR, _FOUR, _FOUR]
SUBBANDS: Tree = [[_LOWEST, _SIXTEEN, _SIXTEEN, None], _FOUR, _FOUR, _FOUR]
CODED_SUBBANDS = 60


@dataclass
class Wsq:
    """A file's segments. `parse` fills them in."""

    height: int = 0
    width: int = 0
    dpi: float | None = None  # from NIST's comment, which not every encoder writes
    shift: np.float32 = field(default_factory=np.float32)
    scale: np.float32 = field(default_factory=np.float32)
    filters: tuple[Floats, Floats] | None = None  # lowpass and highpass synthesis, all taps
    bin_centre: np.float32 = field(default_factory=np.float32)
    bins: list[tuple[np.float32, np.float32]] = field(default_factory=list)  # width, zero's width
    blocks: list[tuple[bytes, bytes]] = field(default_factory=list)  # Huffman table, coded data


@dataclass(frozen=True)
class _Band:
    height: int
    width: int
    # Highpass filtering mirrors a spectrum, so such a band's highpass half comes first.
    mirrored_down: bool = False
    mirrored_across: bool = False

    def quarters(self) -> list["_Band"]:
        heights = _halves(self.height, self.mirrored_down)
        widths = _halves(self.width, self.mirrored_across)
        return [_Band(heights[y], widths[x], y == 1, x == 1) for y in (0, 1) for x in (0, 1)]


def parse(data: bytes) -> Wsq:
    """The segments, which tell the size before any memory is spent on it."""
    wsq, cursor = Wsq(), Cursor(data, 2, DAMAGED)
    tables: dict[int, bytes] = {}
    for _ in range(MAX_SEGMENTS):
        if (marker := cursor.fields("H")[0]) == END:
            break
        body = cursor.take(cursor.fields("H")[0] - 2)
        segment = Cursor(body, 0, DAMAGED)
        if marker == FRAME:
            wsq.height, wsq.width = segment.fields("2xHH")
            wsq.shift, wsq.scale = _scaled(segment), _scaled(segment)
        elif marker == TRANSFORM:
            wsq.filters = _synthesis_filters(segment)
        elif marker == QUANTISATION:
            wsq.bin_centre = _scaled(segment)
            wsq.bins = [(_scaled(segment), _scaled(segment)) for _ in range(CODED_SUBBANDS)]
        elif marker == HUFFMAN:
            while segment.offset < len(body):
                (number,), counts = segment.fields("B"), segment.take(16)
                tables[number] = counts + segment.take(sum(counts))
        elif marker == BLOCK and (table := tables.get(segment.fields("B")[0])):
            end = next(CODED_DATA_END.finditer(data, cursor.offset)).start()
            intervals = RESTART.split(cursor.take(end - cursor.offset), MAX_RESTARTS)
            wsq.blocks += [(table, one) for one in intervals]
        elif marker == COMMENT:
            if stated := re.match(rb"NIST_COM.*?\nPPI (\d{1,5})\b", body, re.S):
                wsq.dpi = float(stated[1]) or None
        elif marker != RESTARTS:
            raise BadSampleError(DAMAGED)
    if not (wsq.filters and wsq.bins and min(wsq.height, wsq.width) >= SMALLEST_SIDE):
        raise BadSampleError(DAMAGED)
    return wsq


def decode(wsq: Wsq) -> Pixels:
    """(height, width)"""
    whole = _Band(wsq.height, wsq.width)
    with np.errstate(all="ignore"):  # damaged tables may overflow
        levels = _reconstruct(whole, SUBBANDS, _subbands(wsq, list(_leaves(whole, SUBBANDS))), wsq)
        levels *= wsq.scale
        levels += wsq.shift
        levels += 0.5
        return levels.clip(0, 255, out=levels).astype(np.uint8)


def _scaled(segment: Cursor, layout: str = "BH") -> np.float32:
    """A decimal exponent, then the digits."""
    exponent, digits = segment.fields(layout)
    value = np.float32(digits)
    for _ in range(exponent):
        value = np.float32(float(value) / 10)
    return value


def _synthesis_filters(segment: Cursor) -> tuple[Floats, Floats]:
    """Each is the other band's analysis filter with every second sign changed."""
    filters = []
    for length in segment.fields("BB"):
        if length % 2 == 0:
            raise BadSampleError("the WSQ image has filters of a rare kind; save it as PNG")
        right = np.zeros(length // 2 + 1, np.float32)  # the file holds the half from the centre on
        for tap in range(len(right)):
            negative = bool(segment.fields("B")[0]) != bool(tap % 2)
            right[tap] = (-1 if negative else 1) * _scaled(segment, "BI")
        filters.append(np.concatenate([right[:0:-1], right]))
    return filters[1], filters[0]


def _halves(length: int, mirrored: bool) -> tuple[int, int]:
    low, high = (length + 1) // 2, length // 2
    return (high, low) if mirrored else (low, high)


def _leaves(band: _Band, tree: Tree) -> Iterator[_Band]:
    if tree is None:
        yield band
    else:
        for quarter, branch in zip(band.quarters(), tree, strict=True):
            yield from _leaves(quarter, branch)


def _subbands(wsq: Wsq, bands: list[_Band]) -> Iterator[Floats]:
    """Each subband's coefficients. One whose bins have no width was left out."""
    sizes = [
        band.height * band.width * bool(q) for band, (q, _) in zip(bands, wsq.bins, strict=False)
    ]
    coded = np.split(_bin_numbers(wsq, sum(sizes)), np.cumsum(sizes))
    for at, band in enumerate(bands):
        if at >= CODED_SUBBANDS or not sizes[at]:
            yield np.zeros((band.height, band.width), np.float32)
            continue
        width, zero_width = wsq.bins[at]
        numbers = coded[at].reshape(band.height, band.width).astype(np.float32)
        sign = np.sign(numbers)
        numbers -= sign * wsq.bin_centre
        numbers *= width
        numbers += sign * (zero_width / 2)
        yield numbers


def _bin_numbers(wsq: Wsq, count: int) -> NDArray[np.int32]:
    numbers, filled = np.zeros(count, np.int32), 0
    for table, coded in wsq.blocks:
        bits = np.frombuffer(coded.replace(b"\xff\0", b"\xff"), np.uint8)
        filled = decode_block(bits, np.frombuffer(table, np.uint8), numbers, filled)
        if filled < 0:
            break
    if filled != count:
        raise BadSampleError(DAMAGED)
    return numbers


def _reconstruct(band: _Band, tree: Tree, subbands: Iterator[Floats], wsq: Wsq) -> Floats:
    if tree is None:
        return next(subbands)
    parts = [_reconstruct(*one, subbands, wsq) for one in zip(band.quarters(), tree, strict=True)]

    def joined(first: Floats, second: Floats, mirrored: bool) -> Floats:
        low, high = (second, first) if mirrored else (first, second)
        return join_bands(low, high, *wsq.filters or ())

    # Each join transposes, so the first two work down and the third across.
    left, right = (joined(parts[x], parts[2 + x], band.mirrored_down) for x in (0, 1))
    return joined(left, right, band.mirrored_across)
