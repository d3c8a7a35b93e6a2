"""Names for the arrays that cross modules, and an array that grows in place."""

from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Template: TypeAlias = NDArray[np.uint8]  # (template_bytes,)
Templates: TypeAlias = NDArray[np.uint8]  # (samples, template_bytes), C-contiguous
Codes: TypeAlias = NDArray[np.uint8]  # (samples, code_bytes), as they are stored
Rows: TypeAlias = NDArray[np.int64]  # (n,) row numbers
Owners: TypeAlias = NDArray[np.int32]  # (samples,) the subject number of each row
Floats: TypeAlias = NDArray[np.float32]
Pixels: TypeAlias = NDArray[np.uint8]  # (height, width) grey or (height, width, 3) RGB


class GrowingArray:
    """Rows that are only ever appended, so that a view taken earlier stays valid in any thread."""

    def __init__(self, dtype: DTypeLike, row_shape: tuple[int, ...] = ()) -> None:
        self._buffer = np.empty((0, *row_shape), dtype)
        self.rows: np.ndarray = self._buffer

    def __len__(self) -> int:
        return len(self.rows)

    def reserve(self, count: int) -> None:
        """Make room for `count` rows. Spare rows cost no memory until they are written."""
        if count > len(self._buffer):
            buffer = np.empty((2 * count, *self._buffer.shape[1:]), self._buffer.dtype)
            buffer[: len(self)] = self.rows
            self._buffer, self.rows = buffer, buffer[: len(self)]

    def extend(self, rows: np.ndarray) -> None:
        end = len(self) + len(rows)
        self.reserve(end)
        self._buffer[len(self) : end] = rows
        self.rows = self._buffer[:end]
