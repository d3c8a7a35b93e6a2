"""Where skin touched a slap's scanner, on a grid whose cells are about one ridge wide."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image, ImageChops, ImageFilter
from scipy import ndimage

from ...arrays import Floats, Pixels
from ...resolutions import DPI
from .resolution import TYPICAL_PERIOD, USUAL_PERIODS
from .ridges import PURE, SPREAD, ridge_waves
from .waves import STEP, Waves

CELL = 8  # pixels at 500 dpi. Lengths below are cells.
ADULT_PERIODS = (6.0, 12.0)  # pixels at 500 dpi
RIDGED = 0.22  # the least purity of a window on skin; the dots of a dry finger have little more
LEAST_CONTRAST = 2.0  # grey levels
GHOST = 0.08  # of the fingers' contrast; what is fainter was left on the glass by earlier ones
COVERED = 0.4  # the share of such windows around a cell on skin
MOST_CELLS, MOST_SKIN = 1_000_000, 50_000  # more than a sheet of A3, and than two hands' fingers
THINNEST = 4  # the radius of the smallest patch of skin; writing and a form's rules are thinner
PAD = 200  # the area of a patch that counts by itself,
NEAR = 5  # and how far from one a smaller patch may lie


@dataclass(frozen=True)
class Skin:
    """Each array is (rows, columns) of cells."""

    mask: np.ndarray
    ink: Floats  # 0 to 1, which dips in the crack between two fingers that touch
    direction: np.ndarray  # of clear ridges, as in `Waves`, and otherwise 0
    depth: Floats  # of clear ridges, in grey levels
    cell: float  # a cell's side, in the image's pixels
    dpi: float | None  # what was said, or else 500, if the ridges of all the fingers bear it out

    @cached_property
    def places(self) -> np.ndarray:
        """x + iy."""
        y, x = np.indices(self.mask.shape)
        return np.asarray(x + 1j * y)


def find_skin(pixels: Pixels, dpi: float | None) -> Skin | None:
    """None if there is none, or far too much for a slap.

    `dpi` is what the user or the file says, and counts only if the ridges bear it out.
    """
    if not (found := ridge_waves(pixels)):
        return None
    waves, size, period = found
    fitting = abs(np.log(waves.period * size / period)) < np.log(SPREAD * 1.1)
    fitting &= waves.contrast > LEAST_CONTRAST
    clear = fitting & (waves.purity > PURE)
    if not clear.any():
        return None
    fitting &= waves.contrast > GHOST * np.quantile(waves.contrast[clear], 0.75)
    clear &= fitting
    period = float(np.median(waves.period[clear])) * size
    cell = CELL * _scale(period, dpi)
    if pixels.size > MOST_CELLS * cell**2 or min(pixels.shape) < THINNEST * cell:
        return None

    def on_cells(values: np.ndarray, step: float, first: float, order: int = 1) -> np.ndarray:
        """From values that lie `step` pixels of the waves' image apart, beginning at `first`."""
        ratio, shape = cell / size / step, tuple(int(side / cell) for side in pixels.shape)
        start = ratio / 2 - first / step
        return ndimage.affine_transform(
            values, [ratio] * 2, start, shape, order=order, mode="nearest"
        )

    depth = np.zeros(clear.shape, np.float32)
    depth[clear] = waves.depths(clear)
    ridged = on_cells((fitting & (waves.purity > RIDGED)).astype(np.float32), STEP, STEP)
    ink = _ink(on_cells(_detail(waves), STEP / 4, STEP / 8))
    mask = _patches(ndimage.uniform_filter(ridged * ink, 5) > COVERED)
    if not 0 < mask.sum() <= MOST_SKIN:
        return None
    direction, depth = (on_cells(v, STEP, STEP, 0) for v in (waves.direction * clear, depth))
    return Skin(mask, ink * mask, direction, depth, cell, _confirmed(period, dpi))


def _confirmed(period: float, dpi: float | None) -> float | None:
    usual = (
        d for d in (dpi, DPI) if d and USUAL_PERIODS[0] <= period * DPI / d <= USUAL_PERIODS[1]
    )
    return next(usual, None)


def _scale(period: float, dpi: float | None) -> float:
    """The image's pixels to one at 500 dpi. A child's fine ridges are scaled like a poor scan's."""
    for scale in ((dpi or DPI) / DPI, 1):
        if ADULT_PERIODS[0] <= period / scale <= ADULT_PERIODS[1]:
            return period / float(np.clip(period / scale, *USUAL_PERIODS))
    return period / TYPICAL_PERIOD


def _detail(waves: Waves) -> Floats:
    """How much the grey varies from ridge to ridge, for each square of 4 pixels."""
    image = Image.fromarray(waves.pixels)
    detail = ImageChops.difference(image, image.filter(ImageFilter.BoxBlur(3)))
    return ndimage.uniform_filter(np.asarray(detail.reduce(STEP // 4), np.float32), 3)


def _ink(detail: Floats) -> Floats:
    """Detail beside that of the skin around it, since fingers press unequally."""
    around = ndimage.uniform_filter(ndimage.maximum_filter(detail, 5), 5)
    return np.clip(detail / (0.6 * around + 0.5), 0, 1)


def _patches(mask: np.ndarray) -> np.ndarray:
    """The broad patches of a mask and their outliers, without holes."""
    mask = ndimage.binary_fill_holes(mask)
    mask = _within(~_within(~mask, THINNEST), THINNEST)
    patches, _ = ndimage.label(mask)
    broad = mask & (np.bincount(patches.ravel()) >= PAD)[patches]
    return mask & np.isin(patches, patches[_within(broad, NEAR)])


def _within(mask: np.ndarray, reach: float) -> np.ndarray:
    """The cells that are no further than `reach` from a mask."""
    return ndimage.distance_transform_edt(~mask) <= reach if mask.any() else mask
