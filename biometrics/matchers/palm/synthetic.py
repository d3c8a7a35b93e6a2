"""Palm regions of people who do not exist, for the demo, tests and reference sets."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from ...arrays import Floats, Pixels
from .lines import SIDE

CANVAS = 160  # larger than a region, which moves about on it
# The heart, head and life lines: start, control point and end, as (x, y) shares of the canvas.
PRINCIPAL_LINES = np.array(
    [
        [(0.0, 0.35), (0.45, 0.38), (0.75, 0.1)],
        [(1.0, 0.35), (0.6, 0.4), (0.2, 0.68)],
        [(1.0, 0.4), (0.55, 0.55), (0.5, 1.0)],
    ]
)
WRINKLES = 150


def palm_image(person: int, impression: int, seed: int = 0) -> Pixels:
    """(128, 128) grey. Impressions of a person differ in position, lighting and noise."""
    skin = _skin(np.random.default_rng([seed, person]))
    random = np.random.default_rng([seed, person, impression, 1])
    turn = random.normal(0, 0.025)
    linear = np.eye(2) + np.array([[0, -turn], [turn, 0]]) + random.normal(0, 0.012, (2, 2))
    offset = CANVAS / 2 - linear @ np.full(2, SIDE / 2) + random.uniform(-3, 3, 2)
    affine = np.column_stack([linear, offset]).ravel().tolist()
    region = skin.transform((SIDE, SIDE), Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR)
    light = random.uniform(0.5, 0.75) * (1 + 0.08 * _clouds(random, 3, SIDE))
    light *= 1 + 0.015 * _clouds(random, 36, SIDE)
    levels = np.asarray(region) * light + random.normal(0, 1.5, (SIDE, SIDE))
    return levels.clip(0, 255).astype(np.uint8)


def _skin(random: np.random.Generator) -> Image.Image:
    principal = PRINCIPAL_LINES + random.normal(0, 0.07, PRINCIPAL_LINES.shape)
    if random.random() < 0.5:  # the other hand
        principal[..., 0] = 1 - principal[..., 0]
    # Wrinkles run in a few families, each in its own part of the palm.
    family = random.integers(8, size=WRINKLES)
    angles = random.uniform(0, np.pi, 8)[family] + random.normal(0, 0.2, WRINKLES)
    centres = random.uniform(0.1, 0.9, (8, 2))[family] + random.normal(0, 0.17, (WRINKLES, 2))
    halves = np.column_stack([np.cos(angles), np.sin(angles)])
    halves *= random.uniform(0.04, 0.2, (WRINKLES, 1))
    bends = centres + random.normal(0, 0.015, centres.shape)
    wrinkles = np.stack([centres - halves, bends, centres + halves], axis=1)

    along = np.linspace(0, 1, 10)[:, None]
    bezier = np.hstack([(1 - along) ** 2, 2 * along * (1 - along), along**2])
    creases = Image.new("L", (CANVAS, CANVAS), 230)
    draw = ImageDraw.Draw(creases)
    for curves, width, shades in (wrinkles, 1, (185, 220)), (principal, 2, (140, 180)):
        for points in bezier @ curves * CANVAS:
            draw.line(points.ravel().tolist(), int(random.integers(*shades)), width)
    mottle = 1 + 0.015 * _clouds(random, 48, CANVAS) + 0.04 * _clouds(random, 8, CANVAS)
    return Image.fromarray(np.asarray(creases.filter(ImageFilter.GaussianBlur(0.9))) * mottle)


def _clouds(random: np.random.Generator, cells: int, side: int) -> Floats:
    coarse = Image.fromarray(random.standard_normal((cells, cells), np.float32))
    return np.asarray(coarse.resize((side, side), Image.Resampling.BICUBIC))
