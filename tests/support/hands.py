"""Photos of hands on white, made to look as if they were taken in a room."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

from idsieve.biometrics.captures import split
from idsieve.biometrics.formats.images import encode_image
from idsieve.biometrics.matchers.palm.cutting import palm_square
from idsieve.biometrics.matchers.palm.finding import find_hand
from idsieve.biometrics.matchers.palm.views import Photo, View
from idsieve.biometrics.samples import Entry

from . import datasets


def cut_out(path):
    """The hand at half size, with its background transparent."""
    with Image.open(path) as file:
        photo = file.reduce(2)
    red, green, blue = np.moveaxis(np.asarray(photo).astype(int), 2, 0)
    patches, _ = ndimage.label(ndimage.binary_opening((red - blue > 14) & (red > green)))
    hand = ndimage.binary_fill_holes(patches == np.bincount(patches.ravel())[1:].argmax() + 1)
    photo.putalpha(Image.fromarray(hand).convert("L").filter(ImageFilter.GaussianBlur(1)))
    return photo


def clutter(random, size):
    """Press photos, which hold faces and other hands, under coloured shapes."""
    scene, strangers = Image.new("RGB", size), datasets.files("face/lfw-strangers")
    for left, top in np.ndindex(3, 3):
        with Image.open(strangers[random.integers(len(strangers))]) as photo:
            tile = photo.resize((size[0] // 3 + 1, size[1] // 3 + 1))
        scene.paste(tile, (left * tile.width, top * tile.height))
    for _ in range(25):
        colour = tuple(random.integers(256, size=3).tolist())
        corners = random.uniform(0, size) + random.normal(0, size[0] / 12, (4, 2))
        ImageDraw.Draw(scene).polygon(corners.ravel().tolist(), colour)
    return scene


def in_a_room(path, seed, size=(1280, 960)):
    """A JPEG of the hand at any angle, tilted, shrunk to 30 to 50%, on clutter, in dim light."""
    random = np.random.default_rng(seed)
    hand = cut_out(path).rotate(random.uniform(0, 360), Image.Resampling.BICUBIC, expand=True)
    hand = hand.crop(hand.getbbox())
    scale = random.uniform(0.6, 1) * np.array([1, random.uniform(0.88, 1)])
    hand = hand.resize(np.rint(hand.size * scale).astype(int).tolist(), Image.Resampling.LANCZOS)
    scene = clutter(random, size)
    place = random.uniform(0, np.subtract(size, hand.size))
    scene.paste(hand, place.astype(int).tolist(), hand)
    light = random.uniform(0.35, 0.8) * random.uniform(0.88, 1, 3)
    levels = np.asarray(scene) * light.astype(np.float32)
    levels += 2 * random.standard_normal(levels.shape, np.float32)
    return encode_image(levels.clip(0, 255).astype(np.uint8), "JPEG", quality=85)


def parts_of(photo, position=None):
    """What the product makes of a file's bytes or an image that is given as a palm."""
    data = (
        photo if isinstance(photo, bytes) else encode_image(np.asarray(photo), "JPEG", quality=92)
    )
    return split(Entry("someone", "photo", "palm", position).holding(data))


def square_of(photo, size=1.0):
    """The view of the palm region, enlarged by `size`, and the photo to take it from."""
    shown = Photo(photo)
    view = palm_square(find_hand(shown, thorough=True))
    return View(view.centre, view.up * size), shown


def as_fist(palm, back):
    """A drawn fist: the palm's fingers are cut off, and those of a hand's back laid over it."""
    square, photo = square_of(palm, 4)
    fist = np.array(photo.show(square, 600))
    fist[:215] = 255
    shown = Photo(back)
    joints = find_hand(shown, thorough=True).joints
    up = (joints[0] - joints[9]) * abs(joints[5] - joints[17]) / abs(joints[0] - joints[9])
    fingers = shown.show(View(joints[[5, 17]].mean(), 3.6 * up), 600)[350:560, 205:395]
    fingers = np.asarray(Image.fromarray(fingers).resize((190, 130)))
    skin = fingers[..., 0].astype(int) - fingers[..., 2] > 14
    fist[205:335, 205:395][skin] = fingers[skin]
    return Image.fromarray(fist)
