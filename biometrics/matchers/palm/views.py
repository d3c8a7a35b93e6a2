"""Squares of a photo at any angle. A place is the complex number x + iy, with y running down."""

from dataclasses import dataclass

import numpy as np
from PIL import Image


@dataclass(frozen=True)
class View:
    centre: complex
    up: complex  # from the middle of the lower edge to that of the upper one
    mirrored: bool = False

    def place(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The photo's places for the view's own, which run from 0 to 1."""
        rightward = self.up * (-1j if self.mirrored else 1j)
        return self.centre + (x - 0.5) * rightward - (y - 0.5) * self.up


class Photo:
    """Keeps halved copies, so that a small view of much of it is smooth and cheap."""

    def __init__(self, image: Image.Image) -> None:
        self.size = image.size
        self._halved = [image]

    def margins(self, places: np.ndarray) -> np.ndarray:
        """How far inside the frame each place lies."""
        beyond = complex(*self.size) - places
        return np.min([places.real, places.imag, beyond.real, beyond.imag], axis=0)

    def show(
        self, view: View, side: int, resample: Image.Resampling = Image.Resampling.BILINEAR
    ) -> np.ndarray:
        """(side, side, ...), black outside the photo."""
        halvings = int(max(np.log2(abs(view.up) / side) + 0.3, 0))
        while len(self._halved) <= halvings:
            self._halved.append(self._halved[-1].reduce(2))
        corner, right, lower = view.place(np.array([0, 1, 0]), np.array([0, 0, 1])) / 2**halvings
        terms = np.array([(right - corner) / side, (lower - corner) / side, corner])
        affine = Image.Transform.AFFINE, [*terms.real, *terms.imag]
        return np.asarray(self._halved[halvings].transform((side, side), *affine, resample))
