"""Seeded images of fingers that belong to nobody, for the demo and the tests.

Ridges grow from random seeds under oriented filters, and minutiae form where the growths meet
(Cappelli, Maio and Maltoni's method). An impression is a moved, bent, partial and noisy view.
"""

from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from ...arrays import Floats, Pixels
from ...kernels.compiling import fast_kernel

HEIGHT, WIDTH = 384, 320  # of an impression, at 500 dpi
SKIN = (256, 224)  # of the whole finger, grown at half of that resolution
RIDGE_PERIODS = np.linspace(4.1, 5.3, 7)  # at half resolution
DIRECTIONS = 32
SIDE = 11  # of a ridge filter
TAPS = 128  # its SIDE x SIDE weights, and zeros to fill whole vectors
SEEDS = 260
GROWTH_STEPS = 14

TURN = 0.2  # these three are standard deviations: radians,
SHIFT = 28.0  # pixels,
BEND = 4.0  # and pixels of smooth skin distortion


def finger_image(person: int, impression: int, seed: int = 0) -> Pixels:
    """One impression of one person's finger: (HEIGHT, WIDTH), dark ridges, 500 dpi."""
    random = np.random.default_rng([seed, person, impression, 1])
    ridges = _place(_skin(person, seed), random)
    return _press(ridges, _contact(random), random)


@lru_cache(maxsize=8)
def _skin(person: int, seed: int) -> Floats:
    """The whole finger at 500 dpi, from -1 in a valley to 1 on a ridge."""
    random = np.random.default_rng([seed, person])
    direction = np.round(_ridge_flow(random) / np.pi * DIRECTIONS).astype(np.intp) % DIRECTIONS
    period = random.uniform(1.5, 4.5) + 1.2 * _smooth_noise(random, SKIN, 50)
    period = np.clip(np.round(period), 0, len(RIDGE_PERIODS) - 1).astype(np.intp)
    ridges = np.zeros(SKIN, np.float32)
    ridges.flat[random.integers(ridges.size, size=SEEDS)] = 1
    for _ in range(GROWTH_STEPS):
        padded = np.pad(np.clip(3 * ridges, -1, 1), (SIDE // 2, SIDE // 2 + 1))
        ridges = _filter(padded, _ridge_filters(), period, direction)
    return _resize(ridges, (2 * SKIN[0], 2 * SKIN[1]))


def _ridge_flow(random: np.random.Generator) -> np.ndarray:
    """Ridge angles of an arch, a loop or a whorl, by Sherlock and Monro's zeros and poles."""
    y, x = np.indices(SKIN, np.float32)
    z = (x - SKIN[1] / 2) + 1j * (y - SKIN[0] / 2)
    angle = 0.1 * _smooth_noise(random, SKIN, 60)
    cores = random.choice(3, p=[0.06, 0.62, 0.32])
    if cores == 0:
        rise = random.uniform(0.5, 1.1) * np.clip(0.7 - z.imag / 110, 0, 1.3)
        return angle + np.arctan(rise * np.sin(z.real / 42))
    side = random.choice([-1, 1])
    for number in range(cores):
        core = complex(random.normal(0, 6), random.uniform(-25, -8) + 28 * number)
        delta = complex(side * random.uniform(25, 75), random.uniform(40, 80))
        angle = angle + (np.angle(z - core) - np.angle(z - delta)) / 2
        side = -side
    return angle


@lru_cache(maxsize=1)
def _ridge_filters() -> Floats:
    """Gabor filters of unit gain, (periods, DIRECTIONS, TAPS), column by column."""
    x, y = np.indices((SIDE, SIDE)).reshape(2, -1) - SIDE // 2
    angle = np.arange(DIRECTIONS)[:, None] * np.pi / DIRECTIONS
    across = y * np.cos(angle) - x * np.sin(angle)
    wave = np.cos(2 * np.pi * across / RIDGE_PERIODS[:, None, None])
    filters = wave * np.exp(-(x * x + y * y) / (2 * 2.3**2))
    filters /= (filters * wave).sum(axis=2, keepdims=True)
    return np.pad(filters, [(0, 0), (0, 0), (0, TAPS - SIDE**2)]).astype(np.float32)


@fast_kernel
def _filter(padded: Floats, filters: Floats, period: np.ndarray, direction: np.ndarray) -> Floats:
    filtered = np.empty(period.shape, np.float32)
    for y in range(period.shape[0]):
        # Transposed, the band under a row of filters makes each window one contiguous run.
        band = padded[y : y + SIDE].T.copy().ravel()
        for x in range(period.shape[1]):
            chosen, window = filters[period[y, x], direction[y, x]], band[x * SIDE :]
            total = np.float32(0)
            for tap in range(len(chosen)):
                total += chosen[tap] * window[tap]
            filtered[y, x] = total
    return filtered


def _place(skin: Floats, random: np.random.Generator) -> Floats:
    """The part of the skin that lies over the sensor, turned and distorted."""
    from scipy.ndimage import map_coordinates

    y, x = np.ogrid[-HEIGHT // 2 : HEIGHT // 2, -WIDTH // 2 : WIDTH // 2]
    turn = random.normal(0, TURN)
    turned = [y * np.cos(turn) + x * np.sin(turn), x * np.cos(turn) - y * np.sin(turn)]
    coordinates = [
        axis + side / 2 + random.normal(0, SHIFT) + BEND * _smooth_noise(random, axis.shape, 130)
        for axis, side in zip(turned, skin.shape, strict=True)
    ]
    return map_coordinates(skin, coordinates, order=1, cval=-1)


def _contact(random: np.random.Generator) -> Floats:
    """How firmly each pixel touches, 0 to 1: a ragged oval, crossed by a few creases."""
    shape = (HEIGHT, WIDTH)
    y, x = np.ogrid[-HEIGHT // 2 : HEIGHT // 2, -WIDTH // 2 : WIDTH // 2]
    radius = np.hypot(y / random.uniform(135, 190), x / random.uniform(100, 145))
    oval = np.clip(8 * (1 - radius + 0.04 * _smooth_noise(random, shape, 40)), 0, 1)
    creases = Image.new("F", (WIDTH, HEIGHT), 1)
    for _ in range(random.poisson(3)):
        start = random.uniform(0, (WIDTH, HEIGHT))
        end = start + random.normal(0, (70, 30))
        ImageDraw.Draw(creases).line([*start, *end], 0.2, int(random.integers(2, 5)))
    return (oval * np.asarray(creases)).astype(np.float32)


def _press(ridges: Floats, contact: Floats, random: np.random.Generator) -> Pixels:
    """Ink the ridges: broken where the skin is dry, run together where it is wet."""
    shape = ridges.shape
    wetness = random.normal(0, 0.25) + 0.3 * _smooth_noise(random, shape, 45)
    grain = random.uniform(0.25, 0.55) * _smooth_noise(random, shape, 3)
    ink = np.clip(0.5 + 0.8 * (ridges + wetness + grain + contact - 1), 0, 1) * contact
    grey = 245 - random.uniform(150, 230) * ink + 3 * random.standard_normal(shape, np.float32)
    return np.clip(grey, 0, 255).astype(np.uint8)


def _smooth_noise(random: np.random.Generator, shape: tuple[int, ...], scale: int) -> Floats:
    coarse = [side // scale + 2 for side in shape]
    return _resize(random.standard_normal(coarse, np.float32), shape)


def _resize(values: Floats, shape: tuple[int, ...]) -> Floats:
    return np.asarray(
        Image.fromarray(values).resize((shape[1], shape[0]), Image.Resampling.BICUBIC)
    )
