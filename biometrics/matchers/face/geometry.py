"""Where a face is in a photo, and how to cut it out upright with its features at fixed places.

Positions are complex numbers, x + iy, in pixels from the top left corner, so that a turn, a scaling
and a shift are `factor * z + offset`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

PORTRAIT_SIZE = (222, 254)  # of a kept crop
# The eyes' centres, the tip of the nose and the corners of the mouth, in a portrait.
PORTRAIT_POINTS = np.array(
    [84.05 + 99.1j, 136.98 + 99.1j, 110.51 + 129.06j, 86.91 + 155.52j, 134.11 + 155.52j]
)
CHIP_SIDE = 112  # of what SFace and the ArcFace family take
CHIP_POINTS = np.array(
    [38.79 + 52.2j, 74.03 + 52.0j, 56.53 + 72.24j, 42.05 + 92.87j, 71.23 + 92.7j]
)
# A face's box in a portrait, from the brow to the chin.
BOX_CENTRE = 111 + 124j
BOX_SIZE = 130


class Placement(NamedTuple):
    """Takes a position in a cut-out to its position in the photo."""

    factor: complex
    offset: complex

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self.factor * points + self.offset


@dataclass(frozen=True)
class Face:
    centre: complex
    size: float
    rightward: complex  # the direction of the line of the eyes: 1 in an upright photo
    score: float  # on its detector's own scale

    @property
    def certainty(self) -> float:
        """From 0 to 1, alike for every detector."""
        return self.score

    @property
    def is_usable(self) -> bool:
        """If not, it is too faint to be read, and may be no face at all."""
        return True

    @property
    def placement(self) -> Placement:
        """Of its portrait."""
        factor = self.rightward * self.size / BOX_SIZE
        return Placement(factor, self.centre - factor * BOX_CENTRE)

    def middle_of(self, photo: Image.Image) -> Image.Image:
        """The part of the photo from the eyes to the mouth, with no hair or background."""
        x, y, reach = self.centre.real, self.centre.imag, self.size / 3
        return photo.crop((x - reach, y - reach, x + reach, y + reach))


def fit_placement(cut_out: np.ndarray, photo: np.ndarray) -> Placement:
    """The least-squares similarity between two sets of the same points."""
    spread = cut_out - cut_out.mean()
    factor = np.vdot(spread, photo) / np.vdot(spread, spread)
    return Placement(complex(factor), complex(photo.mean() - factor * cut_out.mean()))


def cut(photo: Image.Image, placement: Placement, size: tuple[int, int]) -> Image.Image:
    """What lies outside the photo is black."""
    shrink = max(round(abs(placement.factor)), 1)  # interpolation alone would alias
    factor, offset = placement.factor / shrink, placement.offset / shrink
    affine = factor.real, -factor.imag, offset.real, factor.imag, factor.real, offset.imag
    smaller = photo.reduce(shrink) if shrink > 1 else photo
    return smaller.transform(size, Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR)


def turned_view(photo: Image.Image, scale: float, turn: int) -> tuple[Image.Image, Placement]:
    """The photo resized by `scale` and turned anticlockwise by `turn` degrees."""
    size = max(round(photo.width * scale), 1), max(round(photo.height * scale), 1)
    smooth = Image.Resampling.BILINEAR
    view = photo.resize(size, smooth).rotate(turn, smooth, expand=True)
    factor = complex(np.exp(1j * np.radians(turn))) / scale
    return view, Placement(factor, (complex(*photo.size) - factor * complex(*view.size)) / 2)
