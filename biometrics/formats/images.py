"""Image files as people bring them, to upright 8-bit pixels, and pixels to compact files."""

import warnings
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from itertools import islice
from math import ceil, inf
from typing import Literal

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence, UnidentifiedImageError

from ..arrays import Pixels
from ..errors import BadSampleError
from .wsq_decoder import decode_wsq

MAX_PIXELS = 80_000_000
DECODERS = ("JPEG", "PNG", "TIFF", "BMP", "PPM", "WEBP", "JPEG2000", "HEIF", "WSQ")
FORMAT_NAMES = "JPEG, PNG, TIFF, BMP, PGM, WebP, HEIC, JPEG 2000 or WSQ"
WITH_MAIN_IMAGE = ("MPO", "HEIF")  # phones add depth and gain maps behind the photo
WHITE_LEVELS = (1, 2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)  # in a deep grey file
TOO_LARGE = f"the image is over the limit of {MAX_PIXELS // 10**6} megapixels; save a smaller copy"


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
            return _decode(image, data, mode, longest)
    except BadSampleError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise BadSampleError(TOO_LARGE) from None
    except MemoryError:
        raise BadSampleError("the image does not fit in memory; save a smaller copy") from None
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
    import pillow_heif
    import wsq  # noqa: F401

    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    # Pillow warns of odd metadata and of sizes that are refused here, without the file's name.
    warnings.filterwarnings("ignore", module=r"PIL\.")


def _decode(image: Image.Image, data: bytes, mode: str, longest: int | None) -> Decoded:
    if image.width * image.height > MAX_PIXELS:
        raise BadSampleError(TOO_LARGE)
    if _has_more_pages(image):
        raise BadSampleError("the file holds several pages or frames; save each as its own file")
    dpi, side = _dpi_tag(image), max(image.size)
    if image.format == "WSQ":
        pixels, dpi = decode_wsq(data)
        image = Image.fromarray(pixels)
    if longest and side > longest:
        image.draft(mode, (ceil(image.width * longest / side), ceil(image.height * longest / side)))
    ImageOps.exif_transpose(image, in_place=True)
    image = _in_mode(image, mode)
    if longest:
        image.thumbnail((longest, longest), Image.Resampling.LANCZOS)
    return Decoded(np.array(image), dpi, max(image.size) / side)


def _has_more_pages(image: Image.Image) -> bool:
    if image.format in WITH_MAIN_IMAGE or not getattr(image, "is_animated", False):
        return False
    if image.format != "TIFF":
        return True
    later = islice(ImageSequence.Iterator(image), 1, None)
    only_previews = all(page.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1 for page in later)
    image.seek(0)
    return not only_previews


def _dpi_tag(image: Image.Image) -> float | None:
    across = float(image.info.get("dpi", (0, 0))[0])
    return across if 0 < across < inf else None


def _in_mode(image: Image.Image, mode: str) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_to_8_bits(np.asarray(image)))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        paper = Image.new(mode, image.size, "white")
        paper.paste(image, mask=image)
        return paper
    return image if image.mode == mode else image.convert(mode)


def _to_8_bits(values: np.ndarray) -> Pixels:
    """Pillow would clip at 255, and keeping the high byte would leave a 12-bit scan near black."""
    levels = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0).clip(min=0)
    brightest = float(levels.max())
    levels *= 255 / next((white for white in WHITE_LEVELS if brightest <= white), brightest)
    return np.rint(levels, out=levels).astype(np.uint8)
