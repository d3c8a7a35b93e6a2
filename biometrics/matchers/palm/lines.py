"""A palm's lines: Gabor responses, and the two descriptions that a template makes of them."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...arrays import Floats, Pixels

SIDE = 128  # every palm region is resized to this
ORIENTATIONS = 6
WAVELENGTH = 9.0  # pixels, like the next three
SIGMA_ACROSS = 2.9
SIGMA_ALONG = 4.5
MARGIN = 16
DARK_LEVEL = 8  # added before the logarithm, so that noise in shadows stays small
SKETCH_CELLS = 10
SKETCH_SIGMA = 3.0  # in responses, which lie 2 pixels apart
SKETCH_LENGTH = ORIENTATIONS * SKETCH_CELLS**2

_PADDED = SIDE + 2 * MARGIN
_LOW = _PADDED // 4  # the filters pass next to nothing above this frequency
_MIRRORED = np.pad(np.arange(SIDE), MARGIN, "symmetric")


def resize_region(pixels: Pixels) -> Pixels:
    if pixels.shape == (SIDE, SIDE):
        return pixels
    return np.asarray(Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BICUBIC))


def line_responses(pixels: Pixels) -> Floats:
    """A grey region to (6, 64, 64), negative where a dark line runs at that orientation."""
    # The logarithm turns uneven lighting into an offset, which the filters ignore.
    levels = np.log(resize_region(pixels).astype(np.float32) + DARK_LEVEL)
    levels = levels.take(_MIRRORED, axis=0).take(_MIRRORED, axis=1)
    responses = np.fft.irfft2(_low_spectrum(levels - levels.mean()) * _filter_spectra())
    inside = slice(MARGIN // 2, -MARGIN // 2)
    return responses[:, inside, inside].astype(np.float32)


def winners(responses: Floats) -> NDArray[np.intp]:
    """The orientation of the darkest line every 4 pixels: (32, 32)."""
    return responses[:, 1::2, 1::2].argmin(axis=0)


def competitive_code(responses: Floats) -> NDArray[np.bool_]:
    """The winners as (3, 32, 32) bits.

    Kong and Zhang, "Competitive coding scheme for palmprint verification" (2004): the number of
    bits in which two codes differ is the angle between their orientations, in steps of 30 degrees.
    """
    return (winners(responses) - np.arange(3)[:, None, None]) % ORIENTATIONS < 3


def sketch(responses: Floats) -> Floats:
    """Which orientations prevail around each of 10x10 places: (SKETCH_LENGTH,).

    It barely changes under a shift of a few pixels, so it needs no alignment.
    """
    size = responses.shape[-1]
    centres = (np.arange(SKETCH_CELLS) + 0.5) * size / SKETCH_CELLS - 0.5
    pooling = gaussian_weights(centres, size, SKETCH_SIGMA)
    energy = pooling @ np.sqrt(np.abs(responses)) @ pooling.T
    energy -= energy.mean(axis=0)
    strength = np.linalg.norm(energy, axis=0)
    return (energy / (strength + strength.mean() + 1e-9)).astype(np.float32).ravel()


def gaussian_weights(centres: np.ndarray, size: int, sigma: float) -> Floats:
    """(len(centres), size): each row averages the positions around its centre."""
    distances = np.abs(np.arange(size) - centres[:, None]) / sigma
    weights = np.exp(-0.5 * distances**2) * (distances < 6)  # denormal numbers are slow
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _low_spectrum(images: Floats) -> NDArray[np.complex64]:
    """The half of the frequencies each way whose inverse transform is every second pixel."""
    spectrum = np.fft.rfft2(images)[..., : _LOW + 1]
    return np.concatenate([spectrum[..., :_LOW, :], spectrum[..., -_LOW:, :]], axis=-2)


@cache
def _filter_spectra() -> NDArray[np.complex64]:
    x = np.fft.fftfreq(_PADDED, 1 / _PADDED)
    y = x[:, None]
    angles = np.arange(ORIENTATIONS)[:, None, None] * np.pi / ORIENTATIONS
    across = x * np.cos(angles) + y * np.sin(angles)
    along = y * np.cos(angles) - x * np.sin(angles)
    envelope = np.exp(-0.5 * ((across / SIGMA_ACROSS) ** 2 + (along / SIGMA_ALONG) ** 2))
    envelope /= envelope.sum(axis=(1, 2), keepdims=True)
    filters = envelope * np.cos(2 * np.pi * across / WAVELENGTH)
    filters -= envelope * filters.sum(axis=(1, 2), keepdims=True)
    return _low_spectrum(filters.astype(np.float32))
