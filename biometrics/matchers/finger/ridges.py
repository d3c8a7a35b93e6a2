"""Finds where an image has ridges and how far apart they are, whatever its resolution.

Waves are measured in the image, then in it halved again and again. Each size answers for one
octave of periods, and the commonest period is taken for the ridges'.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from ...arrays import Pixels
from ...resolutions import DPI
from .waves import COARSEST, FINEST, STEP, WINDOW, Waves, strongest_waves

HALVINGS = 3  # enough for 4000 dpi
MAX_DOUBLED = 10_000_000  # pixels: a page at 300 dpi
PURE = 0.35  # the least share of a window's power that a clear ridge wave holds
EDGE_PERIOD = 10.8  # a lone edge or line passes for a wave longer than this, in a window's pixels
SPREAD = 1.4  # how far periods within one finger stray from its own, as a factor
FAINT = 0.15  # the contrast of a print's weak parts, as a share of its usual contrast
REACH = 4  # how many windows a weak part may lie from clear ridges
FRAGMENT = 0.1  # a patch nearby with this share of the largest's ridges is part of the print
SOLID_AREA = 100  # with less than this of unbroken ridges, all clear ones count
WHOLE_PRINT = 200  # a patch of this area, and half of the largest's, is a print of its own
SURE_AREA, SURE_FLOW, STRAIGHT = 150, 0.6, 0.95
SHARP = 0.55  # below this clarity, smudges and noise make the period read long,
SMUDGED_PERIOD = 11.7  # but not longer than this


@dataclass(frozen=True)
class Ridges:
    """The largest print in an image. Lengths are the image's own pixels."""

    period: float  # from one ridge to the next
    box: tuple[int, int, int, int]  # left, top, right, bottom
    area: float  # of clear ridges, in square periods: about 800 for a flat print
    prints: int  # how many there are in the image
    clarity: float  # 0 to 1: the mean purity of the clear ridges
    flow: float  # up to 1: how well directions agree from one window to the next; 0 for noise
    straightness: float  # 0 to 1: 1 if all ridges run the same way
    depth: float  # grey levels from ridge to valley, in the firmest tenth of the print

    @property
    def evidence(self) -> float:
        """The area of ridges that flow as skin's do. Stripes and lines of text have none."""
        return self.area * self.flow * (self.straightness < STRAIGHT)

    @property
    def is_sure(self) -> bool:
        """Whether the period and the box can be acted on."""
        return self.area >= SURE_AREA and self.flow >= SURE_FLOW and self.straightness < STRAIGHT

    def pull(self, dpi: float, shortest: float, longest: float) -> float:
        """The scale that brings the period at 500 dpi between two bounds, if it is known well."""
        period = self.period * DPI / dpi
        if not self.is_sure or (longest < period < SMUDGED_PERIOD and self.clarity < SHARP):
            return 1.0
        return min(max(period, shortest), longest) / period


def ridge_waves(pixels: Pixels) -> tuple[Waves, float, float] | None:
    """The waves of the image at the size that shows its ridges best, or None if nothing repeats.

    Also how many of the image's pixels make one at that size, and the ridges' rough period.
    """
    image = Image.fromarray(pixels)
    sizes = [1 << n for n in range(HALVINGS + 1) if min(pixels.shape) >= WINDOW << n]
    levels: dict[float, Waves] = {
        size: strongest_waves(np.asarray(image.reduce(size))) for size in sizes
    }
    period = _commonest_period(levels)
    if period is None:
        return None
    if period <= COARSEST / 2 and pixels.size <= MAX_DOUBLED:
        # A window over so many ridges sees them curve, and would take them for unclear.
        levels[0.5] = strongest_waves(resize(pixels, 2))
    size = min((size for size in levels if period / size <= COARSEST), default=max(levels))
    return levels[size], size, period


def find_ridges(pixels: Pixels) -> Ridges | None:
    """None if nothing in the image repeats."""
    if not (found := ridge_waves(pixels)):
        return None
    waves, size, period = found
    step = round(STEP * size)
    clear = (waves.purity > PURE) & (abs(np.log(waves.period * size / period)) < np.log(SPREAD))
    if not clear.any():
        return None
    cell = (step / period) ** 2
    solid = _solid(waves, clear)
    ridged = solid | (clear & (waves.period < EDGE_PERIOD))
    if solid.sum() * cell < SOLID_AREA:
        solid = clear
    patch, prints = _largest_patch(waves, clear, solid, cell)
    clear &= patch
    period = float(np.median(waves.period[solid & patch])) * size
    agreement = _agreement(waves.direction * clear)
    rows, columns = np.nonzero(patch)
    top, bottom = _span(rows, step, pixels.shape[0])
    left, right = _span(columns, step, pixels.shape[1])
    return Ridges(
        period=period,
        box=(left, top, right, bottom),
        area=float((ridged & patch).sum() * (step / period) ** 2),
        prints=prints,
        clarity=float(waves.purity[clear].mean()),
        flow=float(agreement.sum() / max(np.count_nonzero(agreement), 1)),
        straightness=float(abs(waves.direction[clear].mean())),
        depth=float(np.quantile(waves.depths(clear), 0.9)),
    )


def resize(pixels: Pixels, scale: float) -> Pixels:
    height, width = (max(round(side * scale), 1) for side in pixels.shape)
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.LANCZOS))


def _commonest_period(levels: dict[float, Waves]) -> float | None:
    votes, edges = np.zeros(60), np.linspace(1, 7, 61)  # in octaves
    for size, waves in levels.items():
        finest = FINEST if size == 1 else COARSEST / 2
        voters = (waves.purity > PURE) & (waves.period > finest) & (waves.period <= COARSEST)
        if voters.any():
            curved = 1.05 - abs(waves.direction[voters].mean())  # unlike borders and lines of text
            weights = (waves.purity**2 * (0.05 + _solid(waves, voters)))[voters] * curved
            votes += np.histogram(np.log2(waves.period[voters] * size), edges, weights=weights)[0]
    best = np.convolve(votes, np.hanning(9), "same").argmax()
    return float(2 ** edges[best : best + 2].mean()) if votes.any() else None


def _largest_patch(
    waves: Waves, clear: np.ndarray, solid: np.ndarray, cell: float
) -> tuple[np.ndarray, int]:
    """The windows of the largest print, weak parts included, and the number of prints.

    `cell` is the area that one window stands for.
    """
    from scipy.ndimage import binary_dilation, label

    textured = solid | (waves.contrast > FAINT * np.median(waves.contrast[solid]))
    seeds = binary_dilation(solid, iterations=2 * REACH) & clear & textured
    labels, _ = label(binary_dilation(seeds, iterations=REACH, mask=textured))
    areas = np.bincount(labels[solid]) * cell
    nearby = np.unique(
        labels[solid & binary_dilation(labels == areas.argmax(), iterations=2 * REACH)]
    )
    patch = np.isin(labels, nearby[areas[nearby] >= FRAGMENT * areas.max()])
    return patch, max(1, int((areas >= max(WHOLE_PRINT, areas.max() / 2)).sum()))


def _solid(waves: Waves, clear: np.ndarray) -> np.ndarray:
    """Where ridges continue both down and across, as the rules and letters of a form do not."""
    return _agreement(waves.direction * clear).min(axis=0) > SURE_FLOW


def _span(windows: np.ndarray, step: int, side: int) -> tuple[int, int]:
    """The pixels under some windows, less the blank rim of those that barely touch the print."""
    start, end = int(windows.min()) * step, (int(windows.max()) + WINDOW // STEP) * step
    return start + step // 2 if start else 0, end - step // 2 if end + step <= side else side


def _agreement(direction: np.ndarray) -> np.ndarray:
    """(2, rows, columns): from -1 to 1 with the next window down and across, 0 if there is none."""
    apart = WINDOW // STEP  # windows that overlap would agree on noise too
    padded = np.pad(direction, (0, apart))
    return (direction.conj() * [padded[apart:, :-apart], padded[:-apart, apart:]]).real
