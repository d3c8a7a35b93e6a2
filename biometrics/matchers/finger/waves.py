"""The strongest wave in each small window of an image. Ridges make one sharp spectral peak."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ...arrays import Floats, Pixels

WINDOW = 32
STEP = 16
FINEST, COARSEST = 2.8, 12.0  # the periods that a window can measure, in pixels
FLAT = 0.5  # a window that varies by fewer grey levels is blank
BATCH = 256  # windows that stay in the processor's cache together

# Half of the spectrum, in cycles a window, and a rim for the neighbours of a peak at its edge.
_V, _U = np.mgrid[-13:14, -1:13].astype(np.float32)
_RADIUS = np.hypot(_U, _V)
_ONCE = np.clip(_U + 0.5, 0, 1)  # counts each wave once, not its mirror image too
_UNSHADED = np.minimum(_RADIUS, 3)  # plays down uneven light and pressure
_TAPER = np.hanning(WINDOW + 2)[1:-1].astype(np.float32)
_DOWN, _ACROSS = (
    (np.exp(-2j * np.pi * np.outer(cycles, np.arange(WINDOW)) / WINDOW) * _TAPER).astype("c8")
    for cycles in (_V[:, 0], _U[0])
)
_ACROSS_AS_PAIRS = _ACROSS.T.copy().view(np.float32)


@dataclass(frozen=True)
class Waves:
    """Each array is (rows, columns) of windows, which lie STEP pixels apart."""

    period: Floats  # pixels
    direction: NDArray[np.complex64]  # exp(2i * angle), so that opposite ways are equal
    purity: Floats  # the wave's share of the window's power
    contrast: Floats  # the deviation of the window's fine detail, in grey levels
    pixels: Pixels  # the image

    def depths(self, chosen: np.ndarray) -> Floats:
        """The range of grey in the middle of some windows, with the sensor's noise evened out."""
        middles = sliding_window_view(self.pixels[STEP // 2 :, STEP // 2 :], (STEP, STEP))
        cells = middles[::STEP, ::STEP][np.nonzero(chosen)].astype(np.float32)
        cells = cells[:, ::2] + cells[:, 1::2]
        return np.ptp(cells[:, :, ::2] + cells[:, :, 1::2], axis=(1, 2)) / 4


def strongest_waves(pixels: Pixels) -> Waves:
    windows = sliding_window_view(pixels, (WINDOW, WINDOW))[::STEP, ::STEP]
    measures = np.zeros((4, *windows.shape[:2]), np.float32)
    rows, columns = np.nonzero(_varies(pixels))
    for start in range(0, len(rows), BATCH):
        row, column = rows[start : start + BATCH], columns[start : start + BATCH]
        measures[:, row, column] = _peaks(_power(windows[row, column]))
    u, v, purity, contrast = measures
    period = WINDOW / np.maximum(np.hypot(u, v), 0.5)
    direction = np.exp(2j * np.arctan2(v, u))
    return Waves(period, direction, purity * (contrast > FLAT), contrast, pixels)


def _varies(pixels: Pixels) -> np.ndarray:
    """Which windows need a spectrum. Much of a sensor's frame is one flat grey."""
    height, width = (side // STEP for side in pixels.shape)
    cells = pixels[: height * STEP, : width * STEP].reshape(height, STEP, width, STEP)
    varies = cells.max(axis=1).max(axis=2) - cells.min(axis=1).min(axis=2) > 2
    return varies[:-1, :-1] | varies[:-1, 1:] | varies[1:, :-1] | varies[1:, 1:]


def _power(windows: Pixels) -> Floats:
    """Spectra as products of small matrices, which BLAS keeps on the calling thread."""
    values = windows.astype(np.float32)
    values -= (values @ _TAPER @ _TAPER / _TAPER.sum() ** 2)[:, None, None]
    spectrum = _DOWN @ (values @ _ACROSS_AS_PAIRS).view(np.complex64)
    return spectrum.real**2 + spectrum.imag**2


def _peaks(power: Floats) -> Floats:
    """(4, windows): the peak's cycles across and down, its purity, and the contrast."""
    weighted = power * _UNSHADED
    inner = weighted[:, 1:-1, 1:-1]
    row, column = np.divmod(inner.reshape(len(power), -1).argmax(axis=1), inner.shape[2])
    down, across = np.indices((3, 3)).reshape(2, -1)
    around = (np.arange(len(power))[:, None], row[:, None] + down, column[:, None] + across)
    peak = power[around] + 1e-6
    u, v = (np.average(cycles[around[1:]], axis=1, weights=peak) for cycles in (_U, _V))
    purity = weighted[around].sum(axis=1) / (np.einsum("nvu,vu", weighted, _ONCE) + 1)
    detail = np.einsum("nvu,vu", power, _ONCE * (_RADIUS > 2))
    return np.stack([u, v, purity, np.sqrt(2 * detail) / (WINDOW * (_TAPER**2).sum())])
