"""Slaps composed of single prints, laid out as a hand lays them on a scanner."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

# Pixels at 500 dpi from the highest fingertip down to each, for a right hand: index to little.
DROPS = ((60, 220), (0, 0), (10, 110), (220, 420))
MARGIN = 40
_FINGERS = ("index", "middle", "ring", "little")
POSITIONS = {  # from left to right
    "right-slap": tuple(f"right-{finger}" for finger in _FINGERS),
    "left-slap": tuple(f"left-{finger}" for finger in reversed(_FINGERS)),
    "thumbs": ("left-thumb", "right-thumb"),
}


@dataclass(frozen=True)
class Style:
    gap: tuple[int, int] = (20, 90)  # pixels between neighbours; they overlap below 0
    tilt: tuple[float, float] = (0, 8)  # degrees either way, of the whole hand
    splay: float = 5  # and of each finger
    phalanges: bool = False  # whether the next segment of each finger shows


def compose(prints, kind, seed, style=Style(), missing=()):
    """A slap, and the (x, y) of each print's middle in it. The prints go from left to right.

    They are dark on white, at 500 dpi. `kind` is a slap's position. Those whose places are in
    `missing` leave their room empty.
    """
    random = np.random.default_rng(seed)
    drops = {"right-slap": DROPS, "left-slap": DROPS[::-1], "thumbs": ((0, 80), (0, 80))}[kind]
    page, middles = np.full((1900, 3000), 255, np.uint8), []
    reached = np.full(len(page), -np.inf)  # by row, how far to the right the fingers so far go
    for place, (pixels, drop) in enumerate(zip(prints, drops, strict=True)):
        finger, middle = _finger(pixels, style, random)
        top, inked = MARGIN + random.integers(*drop, endpoint=True), _outline(finger)
        rows = slice(top, top + len(finger))
        first = np.where(inked.any(axis=1), inked.argmax(axis=1), np.inf)
        last = np.where(inked.any(axis=1), inked.shape[1] - inked[:, ::-1].argmax(axis=1), -np.inf)
        touching = max((reached[rows] - first).max(), reached.max() - first.min() - 40, 0)
        left = int(touching) + MARGIN * (place == 0) + random.integers(*style.gap) * (place > 0)
        reached[rows] = np.maximum(reached[rows], left + last)
        if place not in missing:
            under = page[rows, left : left + finger.shape[1]]
            np.minimum(under, finger, out=under)
        middles.append(middle + np.array([left, top]))
    height, width = np.flatnonzero(reached > 0)[-1] + MARGIN, int(reached.max()) + MARGIN
    tilt = random.choice([-1, 1]) * random.uniform(*style.tilt)
    return _turned(page[: max(height, 900), :width], np.array(middles), tilt)


def _finger(pixels, style, random):
    (box,) = ndimage.find_objects(_outline(pixels).astype(int))
    pixels = pixels[box]
    middle = np.array(pixels.shape[::-1]) / 2
    if style.phalanges:
        crease = np.full((random.integers(4, 70), pixels.shape[1]), 255, np.uint8)
        pixels = np.vstack([pixels, crease, _phalanx(pixels.shape[1], pixels.min(), random)])
    return _turned(pixels, middle, random.uniform(-style.splay, style.splay))


def _outline(pixels):
    """The largest patch of ink."""
    inked = ndimage.uniform_filter((pixels < 200).astype(np.float32), 21) > 0.12
    patches, _ = ndimage.label(inked)
    areas = np.bincount(patches.ravel())
    return inked & (areas > areas[1:].max() / 8)[patches]


def _phalanx(width, darkest, random):
    """Wavy ridges that run across the finger, in a rounded box with a few creases."""
    y, x = np.indices((random.integers(220, 380), width), np.float32)
    warp = ndimage.zoom(random.normal(0, 4, (7, 6)), (len(y) / 7, width / 6))
    slope, period = random.uniform(-0.5, 0.5), random.uniform(9, 11)
    ridges = np.sin(2 * np.pi * (y + slope * x + warp) / period) + random.normal(0, 0.4, y.shape)
    across, down = (2 * x / width - 1) / random.uniform(0.7, 0.95), 2 * y / len(y) - 1
    contact = np.clip(6 * (1 - across**4 - down**4), 0, 1) * random.uniform(0.5, 1)
    for row in random.integers(len(y), size=3):
        contact[row : row + random.integers(3, 9)] = 0
    return (255 - (255 - darkest) * contact * np.clip(ridges + 0.4, 0, 1)).astype(np.uint8)


def _turned(pixels, points, degrees):
    """An image turned counter-clockwise, and where some (x, y) in it go."""
    image = Image.fromarray(pixels)
    turned = image.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    moved = (points - np.array(image.size) / 2) @ np.array([[cos, -sin], [sin, cos]])
    return np.asarray(turned), moved + np.array(turned.size) / 2
