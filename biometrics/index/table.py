"""The resident codes of one modality, laid out for scanning."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..arrays import Codes, Floats
from ..kernels.compiling import kernel
from .discretisation import unpack
from .encoder import Encoder
from .settings import Measure

BLOCK = 8192  # rows; a plane's run is then long enough to stream, and a block fits in L2
BLOCK_WORDS = BLOCK // 64
LINE = 64  # bytes in a cache line


class Layout(NamedTuple):
    """The first `rows` rows of these arrays never change.

    Bits are sliced: plane `p` of a block holds bit `p` of each of its rows, so a scan reads only
    the bits that a probe needs. After the code's own planes come one of zeros, and then the binary
    digits of each row's number of zero bits. What the codes do not hold has no width.
    """

    rows: int
    planes: NDArray[np.int64]  # (blocks, planes, BLOCK_WORDS)
    levels: NDArray[np.uint8]  # (rows, length padded to whole cache lines)
    scales: Floats  # (rows,) 1 over the norm of the centred levels, or 0 if they are constant


class CodeTable:
    """Append-only. One thread may extend it while others scan the `layout` that they took."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self.layout = self._allocate(0)

    def __len__(self) -> int:
        return self.layout.rows

    def reserve(self, count: int) -> None:
        """Make room for `count` rows. Spare rows cost no memory until they are written."""
        old = self.layout
        if count > len(old.scales):
            new = self._allocate(2 * count)
            blocks = -(-old.rows // BLOCK)
            new.planes[:blocks] = old.planes[:blocks]
            new.levels[: old.rows] = old.levels[: old.rows]
            new.scales[: old.rows] = old.scales[: old.rows]
            self.layout = new._replace(rows=old.rows)

    def extend(self, codes: Codes) -> None:
        encoder, settings = self.encoder, self.encoder.settings
        if codes.shape[1:] != (encoder.code_bytes,):
            raise ValueError(f"codes of {encoder.code_bytes} bytes expected, not {codes.shape}")
        self.reserve(len(self) + len(codes))
        layout = self.layout
        for start in range(0, len(codes), BLOCK):
            packed, bits = np.hsplit(codes[start : start + BLOCK], [encoder.level_bytes])
            rows = slice(layout.rows + start, layout.rows + start + len(packed))
            if settings.supports(Measure.PEARSON):
                levels = unpack(packed, encoder.length, settings.depth)
                layout.levels[rows, : encoder.length] = levels
                _measure_rows(layout.levels[rows], encoder.length, layout.scales[rows])
            if settings.supports(Measure.HAMMING):
                digits = np.unpackbits(bits, axis=1)
                _slice_rows(digits, layout.planes, rows.start)
        self.layout = layout._replace(rows=layout.rows + len(codes))

    def _allocate(self, rows: int) -> Layout:
        settings, blocks = self.encoder.settings, -(-rows // BLOCK)
        planes = settings.bits + 1 + settings.bits.bit_length()
        width = -(-self.encoder.length // LINE) * LINE
        return Layout(
            0,
            _zeros((blocks, planes * settings.supports(Measure.HAMMING), BLOCK_WORDS), np.int64),
            _zeros((blocks * BLOCK, width * settings.supports(Measure.PEARSON)), np.uint8),
            _zeros((blocks * BLOCK,), np.float32),
        )


def _zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line: otherwise every vector load would straddle two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + LINE, np.uint8)
    start = -memory.ctypes.data % LINE
    return memory[start : start + size].view(dtype).reshape(shape)


@kernel
def _measure_rows(levels: NDArray[np.uint8], length: int, scales: Floats) -> None:
    for row in range(len(levels)):
        total = squares = 0
        for column in range(length):
            level: Any = np.int64(levels[row, column])
            total += level
            squares += level * level
        spread = length * squares - total * total
        scales[row] = np.sqrt(length / spread) if spread else 0


@kernel
def _slice_rows(digits: NDArray[np.uint8], planes: NDArray[np.int64], first: int) -> None:
    """Write `digits`, (n, bits) of 0 or 1, as the rows from `first` on."""
    bits = digits.shape[1]
    words = np.zeros(planes.shape[1], np.int64)
    for index in range(len(digits)):
        row = first + index
        lane, zeros = row % 64, bits
        for bit in range(bits):
            digit = np.int64(digits[index, bit])
            words[bit] |= digit << lane
            zeros -= digit
        for place in range(len(words) - bits - 1):
            words[bits + 1 + place] |= (zeros >> place & 1) << lane
        if lane == 63 or index == len(digits) - 1:
            for plane in range(len(words)):
                planes[row // BLOCK, plane, row % BLOCK // 64] |= words[plane]
                words[plane] = 0
