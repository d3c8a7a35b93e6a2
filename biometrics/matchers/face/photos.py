"""What every face matcher does with a photo: its size limit, its exposure and the crop it keeps."""

import numpy as np
from PIL import Image

from ...formats.images import encode_image
from .geometry import Face

LONGEST_SIDE = 1600
KEPT_QUALITY = 88
DIM_LEVEL = 0.4  # of white; 1 in 10 well-exposed faces is a little darker


def exposure(photo: Image.Image, face: Face) -> float:
    """The gamma that lifts a dim face. Left dark, different people's faces embed alike."""
    level = np.asarray(face.middle_of(photo).convert("L")).mean() / 255
    return float(np.log(DIM_LEVEL) / np.log(np.clip(level, 0.01, DIM_LEVEL)))


def exposed(image: Image.Image, gamma: float) -> Image.Image:
    if gamma == 1:
        return image
    curve = np.rint(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8)
    return Image.fromarray(curve.take(np.asarray(image)))


def kept_crop(portrait: Image.Image) -> bytes:
    return encode_image(np.asarray(portrait), "JPEG", quality=KEPT_QUALITY)
