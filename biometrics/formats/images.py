"""Image files as people bring them, to upright 8-bit pixels, and pixels to compact files."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from itertools import islice
from math import ceil, inf
from typing import Literal, TypeAlias

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence, TiffImagePlugin

from ..arrays import Pixels
from ..errors import BadSampleError
from ..resolutions import is_dpi
from .repairs import repaired
from .signatures import WHAT_IS_READ, image_format, other_kind

MAX_PIXELS = 80_000_000
DECODERS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "PPM", "WEBP", "JPEG2000", "AVIF", "HEIF")
WITH_MAIN_IMAGE = ("MPO", "HEIF")  # phones add depth and gain maps behind the photo
WHITE_LEVELS = (1, 2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)  # in a deep grey file
WHITE_IS_ZERO = 0  # a TIFF's photometric interpretation
SQUARE, MOST_OBLONG = 1.02, 5  # a pixel's sides, as a ratio: more than that is a wrong tag
TOO_LARGE = f"the image is over the limit of {MAX_PIXELS // 10**6} megapixels; save a smaller copy"
TURNS = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

Resolution: TypeAlias = tuple[float, float]  # dots per inch, across and down


@dataclass(frozen=True)
class Decoded:
    pixels: Pixels  # square, whatever the file's were
    dpi: float | None  # the file's tag, at the file's own scale, however unlikely
    scale: float  # the size of `pixels` over the size of the file's image


def decode_image(
    data: bytes,
    mode: Literal["L", "RGB"],
    longest: int | None = None,
    resolution: Resolution | None = None,
) -> Decoded:
    """The upright image in `data`, shrunk if need be so that no side exceeds `longest`.

    `resolution` is what the record around the image states. It replaces the file's tag.
    """
    _register_plugins()
    try:
        try:
            return _decode(data, mode, longest, resolution)
        except (OSError, ValueError, SyntaxError):
            if (again := repaired(data)) == data:
                raise
            return _decode(again, mode, longest, resolution)
    except BadSampleError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise BadSampleError(TOO_LARGE, "too_large") from None
    except MemoryError:
        raise BadSampleError("the image does not fit in memory; save a smaller copy") from None
    except Exception as error:  # decoders raise a dozen unrelated types
        raise _refusal(data, error) from error


def is_oblong(resolution: Resolution) -> bool:
    """Whether it is a scanner's, with more dots one way than the other."""
    low, high = sorted(resolution)
    return is_dpi(high) and SQUARE * low < high <= MOST_OBLONG * low


def image_size(data: bytes) -> tuple[int, int]:
    """The width and height in square pixels, from the header alone; zeros if it is unreadable."""
    _register_plugins()
    try:
        if image_format(data) == "WSQ":
            from .wsq import parse

            return (parsed := parse(data)).width, parsed.height
        with Image.open(BytesIO(repaired(data)), formats=DECODERS) as image:
            tag = _dpi_tag(image)
            return _square_size(image, tag) if tag and is_oblong(tag) else image.size
    except Exception:
        return 0, 0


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

    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    # Pillow lists this kind of 16-bit grey for one byte order only.
    big_endian = (TiffImagePlugin.MM, WHITE_IS_ZERO, (1,), 1, (16,), ())
    TiffImagePlugin.OPEN_INFO.setdefault(big_endian, ("I;16B", "I;16B"))
    # Pillow warns of odd metadata and of sizes that are refused here, without the file's name.
    warnings.filterwarnings("ignore", module=r"PIL\.")


def _refusal(data: bytes, error: Exception) -> BadSampleError:
    """Only a file that surely ends too soon is called damaged."""
    kind, format = other_kind(data), image_format(data)
    if kind and (kind.is_binary or not format):
        problem = f"the file is {kind.name}; {kind.remedy}"
    elif not format:
        problem = "the file is of no known format; if it is raw pixels, save them as PNG"
    elif "truncated" in str(error).lower():
        return BadSampleError("the image is damaged or cut short; copy or capture it again")
    else:
        return BadSampleError(
            f"the {format} image cannot be decoded: it is cut short, altered or of a rare kind;"
            " copy it again, or open it and save it as PNG"
        )
    return BadSampleError(f"{problem}. These are read: {WHAT_IS_READ}", "unknown_format")


def _decode(data: bytes, mode: str, longest: int | None, resolution: Resolution | None) -> Decoded:
    with _open(data) as image:
        _check_size(*image.size)
        if _has_more_pages(image):
            problem = "the file holds several pages or frames; save each as its own file"
            raise BadSampleError(problem)
        resolution = resolution or _dpi_tag(image)
        oblong = resolution is not None and is_oblong(resolution)
        if image.format == "TIFF" and _orientation(image) > 4 and resolution and oblong:
            resolution = resolution[1], resolution[0]  # Pillow turns a TIFF as it loads it
        side = max(image.size)
        if longest and side > longest and not oblong:
            draft = ceil(image.width * longest / side), ceil(image.height * longest / side)
            image.draft(mode, draft)
        image.load()
        turn = TURNS.get(_orientation(image))
        image = _in_mode(image, mode)
        if resolution and oblong:
            image = image.resize(_square_size(image, resolution), Image.Resampling.LANCZOS)
            resolution = (max(resolution),) * 2
            side = max(image.size)
        if turn is not None:
            image = image.transpose(turn)
        if longest:
            image.thumbnail((longest, longest), Image.Resampling.LANCZOS)
        return Decoded(
            np.array(image), resolution[0] if resolution else None, max(image.size) / side
        )


def _open(data: bytes) -> Image.Image:
    if image_format(data) != "WSQ":
        return Image.open(BytesIO(data), formats=DECODERS)
    from . import wsq

    parsed = wsq.parse(data)
    _check_size(parsed.width, parsed.height)
    image = Image.fromarray(wsq.decode(parsed))
    image.info["dpi"] = (parsed.dpi or 0,) * 2
    return image


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise BadSampleError(TOO_LARGE, "too_large")


def _has_more_pages(image: Image.Image) -> bool:
    if image.format in WITH_MAIN_IMAGE or not getattr(image, "is_animated", False):
        return False
    if image.format != "TIFF":
        return True
    later = islice(ImageSequence.Iterator(image), 1, None)
    only_previews = all(page.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1 for page in later)
    image.seek(0)
    return not only_previews


def _dpi_tag(image: Image.Image) -> Resolution | None:
    with suppress(ArithmeticError, TypeError, ValueError):
        across, down = map(float, image.info.get("dpi", (0, 0)))
        if 0 < across < inf:
            return across, down if 0 < down < inf else across
    return None


def _orientation(image: Image.Image) -> int:
    with suppress(Exception):  # viewers show a photo whose EXIF is spoilt
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def _square_size(image: Image.Image, resolution: Resolution) -> tuple[int, int]:
    """At the finer of its two resolutions."""
    sides = zip(image.size, resolution, strict=True)
    width, height = (round(side * max(resolution) / dpi) for side, dpi in sides)
    _check_size(width, height)
    return width, height


def _in_mode(image: Image.Image, mode: str) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        tags = getattr(image, "tag_v2", {})
        image = Image.fromarray(_to_8_bits(np.asarray(image)))
        # Pillow turns only shallow ones into positives.
        if tags.get(ExifTags.Base.PhotometricInterpretation) == WHITE_IS_ZERO:
            image = ImageOps.invert(image)
    if image.has_transparency_data:
        return _on_paper(image.convert("RGBA"), mode)
    if image.mode == "LAB":
        image = image.convert("RGB")
    return image if image.mode == mode else image.convert(mode)


def _on_paper(image: Image.Image, mode: str) -> Image.Image:
    alpha, colours = image.getchannel("A"), image.convert(mode)
    if len(set(alpha.getextrema())) == 1:  # scanners leave the fourth byte of a pixel at zero
        return colours
    paper = Image.new(mode, image.size, "white")
    paper.paste(colours, mask=alpha)
    if paper.convert("L").getextrema()[0] == 255:  # white ink: the picture is its outline alone
        return ImageOps.invert(alpha).convert(mode)
    return paper


def _to_8_bits(values: np.ndarray) -> Pixels:
    """Pillow would clip at 255, and keeping the high byte would leave a 12-bit scan near black."""
    levels = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0).clip(min=0)
    brightest = float(levels.max())
    levels *= 255 / next((white for white in WHITE_LEVELS if brightest <= white), brightest)
    return np.rint(levels, out=levels).astype(np.uint8)
