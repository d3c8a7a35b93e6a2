"""The minutiae of one finger, as extractors find them and as standard records hold them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats

OTHER, ENDING, BIFURCATION = 0, 1, 2


@dataclass(frozen=True)
class Minutiae:
    """Lengths are pixels at 500 dpi, from the top left corner, with y pointing down.

    Angles follow ISO 19794-2: counter-clockwise as seen on screen, so that a minutia points
    along (cos angle, -sin angle) in image coordinates.
    """

    x: Floats  # (n,)
    y: Floats  # (n,)
    angle: Floats  # (n,) radians
    kind: NDArray[np.uint8]  # (n,) OTHER, ENDING or BIFURCATION
    quality: Floats  # (n,) 0 to 1
    width: int
    height: int

    def __len__(self) -> int:
        return len(self.x)
