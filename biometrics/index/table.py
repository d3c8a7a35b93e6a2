"""The resident codes of one modality."""

import numpy as np

from ..arrays import Codes, GrowingArray
from .encoder import Encoder


class CodeTable:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self.codes = GrowingArray(np.uint8, (encoder.code_bytes,))

    def __len__(self) -> int:
        return len(self.codes)

    def reserve(self, count: int) -> None:
        self.codes.reserve(count)

    def extend(self, codes: Codes) -> None:
        self.codes.extend(codes)
