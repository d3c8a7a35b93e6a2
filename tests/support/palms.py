"""Palm regions spoiled as captures spoil them, and frames that hold no palm."""

from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from scipy import ndimage


def posed(image, degrees, size=1.0, mode="nearest"):
    """Turned and scaled about its centre. `mode` is SciPy's, for what comes in from outside."""
    angle, centre = np.radians(degrees), (np.array(image.size[::-1]) - 1) / 2
    linear = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) / size
    offset = centre - linear @ centre
    return Image.fromarray(ndimage.affine_transform(np.asarray(image), linear, offset, mode=mode))


def cropped(image, share, place=0.5):
    spare = (1 - share) * image.width
    return image.crop((spare * place,) * 2 + (image.width - spare * (1 - place),) * 2)


def noisy(image, sigma, gain=1.0):
    levels = np.asarray(image) * gain
    random = np.random.default_rng(int(levels.sum()))
    return Image.fromarray(random.normal(levels, sigma).clip(0, 255).astype(np.uint8))


def compressed(image, quality):
    file = BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)


def shaken(image, pixels):
    return Image.fromarray(ndimage.uniform_filter1d(np.asarray(image), pixels, axis=0))


POSES = {
    "as taken": lambda image: image,
    "turned 8 degrees": lambda image: posed(image, 8),
    "turned 10 degrees": lambda image: posed(image, -10, mode="mirror"),
    "turned 15 degrees": lambda image: image.rotate(15, Image.Resampling.BICUBIC),
    "turned 20 degrees": lambda image: image.rotate(-20, Image.Resampling.BILINEAR, fillcolor=255),
    "cropped to 85%": lambda image: cropped(image, 0.85),
    "cropped to 85%, in a corner": lambda image: cropped(image, 0.85, 0),
    "20% smaller": lambda image: posed(image, 0, 0.8, "constant"),
    "20% larger and turned 20 degrees": lambda image: posed(image, 20, 1.2),
    "turned a quarter": lambda image: image.rotate(90),
    "upside down": lambda image: image.rotate(180),
    "turned a quarter and 12 degrees": lambda image: posed(image, -102),
}
FLAWS = {
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(2)),
    "very blurred": lambda image: image.filter(ImageFilter.GaussianBlur(4)),
    "shaken": lambda image: shaken(image, 9),
    "noisy": lambda image: noisy(image, 6),
    "dark and noisy": lambda image: noisy(image, 2, 0.2),
    "overexposed": lambda image: noisy(image, 0, 245 / np.median(image)),
    "compressed": lambda image: compressed(image, 20),
    "enlarged from 40 pixels": lambda image: image.resize((40, 40)).resize(image.size),
    "equalised": ImageOps.equalize,
}


def empty_frame(seed, side=128):
    """What a sensor sees with no hand: uneven light and noise, perhaps with dust or bands."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j] - random.normal(0, 0.25, (2, 1, 1))
    light = np.exp(-random.uniform(0, 0.9) * (x**2 + y**2)) * (1 + random.uniform(-0.2, 0.2) * x)
    levels = light * random.uniform(15, 230)
    grain = ndimage.gaussian_filter(random.normal(size=x.shape), random.choice([0, 0, 0.7, 1.5]))
    levels += grain / grain.std() * random.choice([0, 0.5, 1, 2, 4])
    levels += random.normal(size=(side, 1)) * random.choice([0, 0, 0, 1])
    dust = Image.new("L", (side, side))
    for place in random.uniform(0, side, (random.choice([0, 0, 3, 12]), 2)):
        ImageDraw.Draw(dust).circle(tuple(place), random.uniform(1, 3), 60)
    levels *= 1 - np.asarray(dust.filter(ImageFilter.GaussianBlur(1))) / 255
    frame = Image.fromarray(levels.clip(0, 255).astype(np.uint8))
    return compressed(frame, int(random.integers(50, 95))) if random.random() < 0.4 else frame
