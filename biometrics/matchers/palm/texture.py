"""Measures that tell skin from other things. Most are ratios, since sensors differ in contrast."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ...arrays import Floats, Pixels
from .lines import DARK_LEVEL, SIDE, gaussian_weights

HALF = SIDE // 2
DIRECTIONS = 12
_AXES = [0, DIRECTIONS // 2]


@dataclass(frozen=True)
class Texture:
    level: float  # the mean grey level
    # Standard deviations of grey levels: below 2.5 pixels, from there to 10, and above.
    detail: float
    shading: float
    lighting: float
    relief: float  # the median of what is left of the shading when any smooth light is taken off
    grain: float  # the median of what is a little finer than that
    outline: float  # steep slopes over ordinary ones
    symmetry: float  # the correlation of the shading with its mirror image
    # Of the responses to long lines. Noise has a skew of 0 and a kurtosis of 3.
    line_skew: float  # positive if they are dark
    line_kurtosis: float
    line_strength: float  # over that of all detail
    squareness: float  # those along the image's edges over the others


def measure(region: Pixels) -> Texture:
    """On a grid of every second pixel."""
    levels, basis = region.astype(np.float32), _polynomials()
    sharp, soft, broad = (_blur(levels, sigma) for sigma in (1, 2.5, 10))
    shading = soft - broad
    shading -= shading.mean()
    uneven = levels - basis @ (basis.T @ levels @ basis) @ basis.T
    relief = _blur(uneven, 3)
    down, across = _slope() @ levels @ _gaussian(1).T, _gaussian(1) @ levels @ _slope().T
    slopes = np.sort(down * down + across * across, axis=None)
    ordinary, steep = np.sqrt(slopes[[int(0.4 * slopes.size), int(0.95 * slopes.size)]])
    spread = float(np.vdot(shading, shading)) + 1e-3
    return Texture(
        float(soft.mean()),
        float((levels[::2, ::2] - soft).std()),
        (spread / shading.size) ** 0.5,
        float(broad.std()),
        _typical(relief),
        _typical(_blur(uneven, 1) - relief),
        float(steep / (ordinary + 0.05)),
        float(np.vdot(shading, shading[:, ::-1])) / spread,
        *_long_lines(np.log((sharp + DARK_LEVEL) / (soft + DARK_LEVEL))),
    )


def shading_of(levels: Floats) -> float:
    return float((_blur(levels, 2.5) - _blur(levels, 10)).std())


def _long_lines(detail: Floats) -> tuple[float, float, float, float]:
    """Specks are clipped and the axes left out, as dust, bands and JPEG blocks are no lines."""
    clipped = (detail / (_typical(detail) + 1e-6)).clip(-3, 3)
    responses = np.fft.irfft2(np.fft.rfft2(clipped) * _line_spectra())[:, 3:-3, 3:-3]
    squares = responses * responses
    power, slanted = squares.mean(axis=(1, 2)) + 1e-9, np.delete(np.arange(DIRECTIONS), _AXES)
    cubes, fourths = (np.einsum("kyx,kyx->k", squares, one) for one in (responses, squares))
    variance, count = power[slanted].mean(), squares[0].size
    return (
        float(-cubes[slanted].mean() / count / variance**1.5),
        float(fourths[slanted].mean() / count / variance**2),
        float(variance**0.5 / (clipped.std() + 1e-6)),
        float(np.sqrt(power[_AXES].max() / np.sort(power)[DIRECTIONS // 2])),
    )


def _typical(values: Floats) -> float:
    return float(np.sort(np.abs(values), axis=None)[values.size // 2])


def _blur(region: Floats, sigma: float) -> Floats:
    return _gaussian(sigma) @ region @ _gaussian(sigma).T


@cache
def _gaussian(sigma: float) -> Floats:
    return gaussian_weights(np.arange(0, SIDE, 2), SIDE, sigma)


@cache
def _slope() -> Floats:
    return np.gradient(gaussian_weights(np.arange(SIDE), SIDE, 1), axis=0)[::2].copy()


@cache
def _polynomials() -> Floats:
    """(SIDE, 6), orthonormal. They follow any lamp's and lens's falloff."""
    return np.linalg.qr(np.vander(np.linspace(-1, 1, SIDE), 6))[0].astype(np.float32)


@cache
def _line_spectra() -> Floats:
    x = np.fft.fftfreq(HALF, 1 / HALF)
    angles = np.arange(DIRECTIONS)[:, None, None] * np.pi / DIRECTIONS
    across = (x * np.cos(angles) + x[:, None] * np.sin(angles)) / 1.1
    along = (x[:, None] * np.cos(angles) - x * np.sin(angles)) / 7
    filters = np.exp(-0.5 * (along**2 + across**2)) * (1 - across**2)
    return np.fft.rfft2(filters - filters.mean(axis=0)).real.astype(np.float32)
