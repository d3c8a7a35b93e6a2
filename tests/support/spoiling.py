"""Ways to spoil a photo of a face. Each takes the photo, its five points and a random generator.

Covers are drawn, and so are cleaner than real ones.
"""

from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy.ndimage import uniform_filter1d

from idsieve.biometrics.matchers.face.geometry import CHIP_POINTS, fit_placement

CLOTH = [(160, 200, 230), (240, 240, 240), (25, 25, 28), (90, 130, 100), (130, 130, 130)]


def _cover(photo, points, outlines, colour, rng, opacity=1.0):
    """`outlines` are in a chip's pixels. The cloth has folds, and the photo's own softness."""
    placement, shape = fit_placement(CHIP_POINTS, points), Image.new("L", photo.size)
    for outline in outlines:
        corners = [(z.real, z.imag) for z in placement(np.array(outline))]
        ImageDraw.Draw(shape).polygon(corners, fill=round(255 * opacity))
    folds = Image.fromarray(rng.normal(0, rng.uniform(0, 14), (40, 12)).astype(np.float32))
    shade = np.asarray(folds.resize(photo.size, Image.Resampling.BICUBIC))[..., None]
    soft = shape.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1)))
    return Image.composite(_image(np.array(colour) + shade), photo, soft)


def _image(levels):
    return Image.fromarray(np.clip(levels, 0, 255).astype(np.uint8))


def _oval(centre, width, height):
    turns = np.linspace(0, 2 * np.pi, 24)
    return centre + width * np.cos(turns) + 1j * height * np.sin(turns)


def _cloth(rng):
    return CLOTH[rng.integers(len(CLOTH))] if rng.random() < 0.7 else rng.integers(0, 256, 3)


def masked(photo, points, rng):
    top = 1j * rng.uniform(56, 66)
    outline = [14 + 6j + top, 56 + top, 98 + 6j + top, 92 + 100j, 70 + 120j, 42 + 120j, 20 + 100j]
    return _cover(photo, points, [outline], _cloth(rng), rng)


def sunglasses(photo, points, rng):
    width, height = rng.uniform(13, 17), rng.uniform(9, 14)
    lenses = [_oval(eye + 1j, width, height) for eye in CHIP_POINTS[:2]]
    bridge = [14 + 47j, 98 + 47j, 98 + 50j, 14 + 50j]
    tint, opacity = rng.integers(5, 45, 3), rng.uniform(0.9, 1)
    return _cover(photo, points, [*lenses, bridge], tint, rng, opacity)


def hand(photo, points, rng):
    """A patch of the face's own colour, over the mouth, an eye or a cheek."""
    cheek = fit_placement(CHIP_POINTS, points)(np.array(36 + 72j))
    skin = photo.getpixel((int(cheek.real), int(cheek.imag)))
    centre = rng.choice([56 + 92j, 32 + 60j, 80 + 60j, 84 + 86j])
    return _cover(photo, points, [_oval(centre, 30, 26)], skin, rng)


def blurred(photo, points, rng):
    return photo.filter(ImageFilter.GaussianBlur(rng.uniform(1.5, 6)))


def shaken(photo, points, rng):
    levels = np.asarray(photo, np.float32)
    return _image(uniform_filter1d(levels, int(rng.integers(7, 24)), axis=int(rng.integers(2))))


def enlarged(photo, points, rng):
    small = photo.reduce(int(rng.integers(3, 10)))
    return small.resize(photo.size, int(rng.choice([0, 2, 3])))


def dark(photo, points, rng):
    levels = np.asarray(photo) * rng.uniform(0.04, 0.25)
    return _image(levels + rng.normal(0, rng.uniform(0, 4), levels.shape))


def washed_out(photo, points, rng):
    return _image(np.asarray(photo) * rng.uniform(1.6, 3.2) + rng.uniform(0, 50))


def grainy(photo, points, rng):
    levels = np.asarray(photo)
    return _image(
        levels + rng.normal(0, rng.uniform(12, 45), (*levels.shape[:2], rng.choice([1, 3])))
    )


def compressed(photo, points, rng):
    photo.save(file := BytesIO(), "JPEG", quality=int(rng.integers(2, 12)))
    return Image.open(file).convert("RGB")


def cut_off(photo, points, rng):
    (x, y), reach = (points[2].real, points[2].imag), abs(points[1] - points[0])
    shift = rng.uniform(0.1, 0.7) * reach
    boxes = (
        (0, 0, x + shift, photo.height),
        (0, 0, photo.width, y + shift),
        (0, y - shift - 8, *photo.size),
    )
    return photo.crop(boxes[rng.integers(3)])


def squeezed(photo, points, rng):
    share = rng.uniform(0.55, 0.75) ** rng.choice([-1, 1])
    return photo.resize((round(photo.width * share), photo.height))


def scarf(photo, points, rng):
    """Patterned cloth over the nose and mouth and around the brow."""
    for outline in [8 + 66j, 104 + 66j, 100 + 130j, 12 + 130j], [8, 104, 104 + 36j, 8 + 36j]:
        photo = _cover(photo, points, [outline], _cloth(rng), rng)
    dots = [_oval(complex(x, y), 3, 3) for x in range(18, 100, 11) for y in range(74, 125, 11)]
    return _cover(photo, points, dots, _cloth(rng), rng)


def eye_bar(photo, points, rng):
    return _cover(photo, points, [[12 + 42j, 100 + 42j, 100 + 62j, 12 + 62j]], _cloth(rng), rng)


def side_lit(photo, points, rng):
    across = (np.arange(photo.width) - points[2].real) * rng.choice([-1, 1])
    light = rng.uniform(0.03, 0.15) + 1.1 / (1 + np.exp(across / 5))
    return _image(np.asarray(photo) * light[:, None])


def photocopied(photo, points, rng):
    grey = np.asarray(photo.convert("L"), np.float32)
    level = np.median(grey[90:170, 90:160]) * rng.uniform(0.75, 0.95)
    return _image(128 + (grey - level) * rng.uniform(4, 20)).convert("RGB")


def swung(photo, points, rng):
    """Shaken along a slanting line."""
    turn = rng.uniform(20, 70) * rng.choice([-1, 1])
    return shaken(photo.rotate(turn, Image.Resampling.BICUBIC), points, rng).rotate(-turn, 3)


def hazy(photo, points, rng):
    glow = Image.blend(photo, photo.filter(ImageFilter.GaussianBlur(9)), rng.uniform(0.5, 0.85))
    return Image.blend(glow, Image.new("RGB", photo.size, "white"), rng.uniform(0.2, 0.6))


def tinted(photo, points, rng):
    return _image(np.asarray(photo) * rng.permutation([1.3, 0.5, 0.15]))


def capped(photo, points, rng):
    peak = 1j * rng.uniform(44, 56)
    return _cover(photo, points, [[-20j, 112 - 20j, 116 + peak, -4 + peak]], _cloth(rng), rng)


def stamped(photo, points, rng):
    """Lines of ink across the face, as on an identity card."""
    starts = rng.uniform(10, 110, (6, 2)) * 1j + [0, 112]
    lines = [[left, right, right + 3j, left + 3j] for left, right in starts]
    return _cover(photo, points, lines, (60, 40, 140), rng, 0.8)


FITTED = (
    masked,
    sunglasses,
    hand,
    blurred,
    enlarged,
    dark,
    washed_out,
    grainy,
    compressed,
    cut_off,
)
ALSO_SEEN = (shaken, squeezed, eye_bar, side_lit)  # the quality's limits were set on these too
UNSEEN = (scarf, photocopied, swung, hazy, tinted, capped, stamped)  # used for no setting
