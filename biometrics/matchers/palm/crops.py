"""A palm region as an image: how it is read for the matcher, and kept."""

from functools import cached_property
from io import BytesIO

from PIL import Image

from ...arrays import Pixels
from .lines import resize_region
from .padding import without_padding
from .region import Fault, is_empty, shape_fault, texture_fault
from .texture import Texture, measure

KEPT_SIDE = 256
KEPT_QUALITY = 92
PHOTO_MARK = b"idsieve: a palm cut from a photo"  # a JPEG comment, which outlasts the template


class Crop:
    def __init__(self, pixels: Pixels, from_photo: bool = False) -> None:
        self.pixels, self.from_photo = pixels, from_photo
        self._resized = resize_region(pixels)
        self.region = without_padding(self._resized, from_photo)

    @cached_property
    def texture(self) -> Texture:
        return measure(self.region)

    def fault(self) -> Fault | None:
        """Why it is no palm region. One that was cut from a hand can only lack lines."""
        if self.from_photo:
            return Fault.SMOOTH if is_empty(self.texture) else None
        larger = self.pixels.size > self._resized.size
        lost = max(float(self.pixels.var() - self._resized.var()), 0) if larger else 0
        return shape_fault(self.pixels) or texture_fault(self.texture, self.pixels, lost)

    def doubt(self) -> str | None:
        """Of a photo's region that holds more than skin, as when the hand was misread."""
        if self.from_photo and texture_fault(self.texture, self.pixels, 0):
            return "something covers or shades the palm; hold it open and flat, in even light"
        return None


def encode_region(pixels: Pixels, from_photo: bool = False) -> bytes:
    file, comment = BytesIO(), PHOTO_MARK if from_photo else b""
    Image.fromarray(pixels).save(file, "JPEG", quality=KEPT_QUALITY, comment=comment)
    return file.getvalue()


def is_from_photo(data: bytes) -> bool:
    return PHOTO_MARK in data[:100]
