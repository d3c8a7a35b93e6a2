"""Image files as people bring them, to upright 8-bit pixels, and pixels to compact files."""

from dataclasses import dataclass
from functools import cache
from io import BytesIO
from math import ceil
from typing import Literal

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ..arrays import Pixels
from ..errors import BadSampleError

MAX_PIXELS = 80_000_000
DECODERS = ("JPEG", "PNG", "TIFF", "BMP", "PPM", "WEBP", "JPEG2000", "HEIF", "WSQ")
FORMAT_NAMES = "JPEG, PNG, TIFF, BMP, PGM, WebP, HEIC, JPEG 2000 or WSQ"


@dataclass(frozen=True)
class Decoded:
    pixels: Pixels
    dpi: float | None  # the file's tag, at the file's own scale, however unlikely
    scale: float  # the size of `pixels` over the size of the file's image


def decode_image(data: bytes, mode: Literal["L", "RGB"], longest: int | None = None) -> Decoded:
    """The upright image in `data`, shrunk if need be so that no side exceeds `longest`."""
    _register_plugins()
    try:
        with Image.open(BytesIO(data), formats=DECODERS) as image:
            return _decode(image, mode, longest)
    except BadSampleError:
        raise
    except UnidentifiedImageError:
        raise BadSampleError(f"not an image, or a damaged one; use {FORMAT_NAMES}") from None
    except Exception as error:  # decoders raise a dozen unrelated types on damaged files
        raise BadSampleError(
            f"the image is damaged or cut short ({error}); copy or capture it again"
        ) from error


def encode_image(
    pixels: Pixels, format: str, *, dpi: float | None = None, quality: int | None = None
) -> bytes:
    """A PNG, JPEG or WEBP file of the pixels and nothing else. WEBP cannot hold a `dpi`."""
    options: dict[str, object] = {}
    if dpi is not None:
        options["dpi"] = (dpi, dpi)
    if quality is not None:
        options["quality"] = quality
    file = BytesIO()
    Image.fromarray(pixels).save(file, format, **options)
    return file.getvalue()


@cache
def _register_plugins() -> None:
    import pi_heif
    import wsq  # noqa: F401

    pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def _decode(image: Image.Image, mode: str, longest: int | None) -> Decoded:
    if image.width * image.height > MAX_PIXELS:
        raise BadSampleError("too large")
    dpi, side = image.info.get("dpi"), max(image.size)
    if longest and side > longest:
        image.draft(mode, (ceil(image.width * longest / side), ceil(image.height * longest / side)))
    ImageOps.exif_transpose(image, in_place=True)
    image = image.convert(mode)
    if longest:
        image.thumbnail((longest, longest), Image.Resampling.LANCZOS)
    return Decoded(np.array(image), float(dpi[0]) if dpi else None, max(image.size) / side)
