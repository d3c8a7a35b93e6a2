"""From a fingerprint file to its minutiae and its kept crop."""

from dataclasses import dataclass, replace

from ...arrays import Pixels
from ...errors import BadSampleError
from ...formats.images import decode_image, encode_image
from ...formats.minutiae import Minutiae
from ...formats.minutiae_records import is_record, read_record
from ...resolutions import DPI
from ...samples import Sample
from .leader import SIDE_STEP, find_minutiae
from .quality import NO_FINGERPRINT, check_count, check_depth, check_fingerprint, check_image
from .resolution import resolution
from .ridges import Ridges, find_ridges, resize

EXTRACTOR_VERSION = "5"

MAX_AREA = 1_000_000  # pixels at 500 dpi; a rolled finger's box on a card has 600,000
NETWORK_PERIODS = (7.0, 8.3)  # wider ridges cost the network more time and gain nothing
MIN_ZOOM = 0.75
SLACK = 12  # pixels of margin that may be cut to spare the network a whole step of size
CROP_QUALITY = 70


@dataclass(frozen=True)
class Print:
    minutiae: Minutiae  # in the coordinates of the crop
    crop: bytes  # a JPEG of the print at 500 dpi, or the minutiae record as it came
    doubt: str | None = None  # about its resolution


def extract_print(sample: Sample) -> Print:
    """Raise `BadSampleError` with the reason if the sample cannot be used."""
    doubted = None
    if is_record(sample.data):
        minutiae, crop = read_record(sample.data), sample.data
    elif sample.kept:
        pixels, crop = decode_image(sample.data, "L").pixels, sample.data
        minutiae = _read_minutiae(pixels, _zoom(find_ridges(pixels), DPI))
    else:
        minutiae, crop, doubted = _from_scan(sample)
    if not sample.kept:
        check_count(minutiae)
    return Print(minutiae, crop, doubted)


def _from_scan(sample: Sample) -> tuple[Minutiae, bytes, str | None]:
    image = decode_image(sample.data, "L")
    check_image(image.pixels)
    ridges = find_ridges(image.pixels)
    if ridges is None:
        raise BadSampleError(NO_FINGERPRINT)
    check_depth(ridges)
    found = resolution(sample.dpi, image.dpi, ridges, guess=sample.probe)
    dpi = found.dpi
    pixels = resize(_cut_out(image.pixels, ridges, dpi), DPI / dpi)
    minutiae = _read_minutiae(pixels, _zoom(ridges, dpi))
    check_fingerprint(minutiae, ridges)
    crop = encode_image(pixels, "JPEG", dpi=DPI, quality=CROP_QUALITY)
    return minutiae, crop, found.doubt


def _cut_out(pixels: Pixels, ridges: Ridges, dpi: float) -> Pixels:
    """The print alone. A poor one keeps its whole frame, since its outline is a guess."""
    largest = MAX_AREA * (dpi / DPI) ** 2
    if not ridges.is_sure and pixels.size <= largest:
        return pixels
    left, top, right, bottom = ridges.box
    pixels = pixels[top:bottom, left:right]
    if ridges.prints == 1 and pixels.size <= largest:
        return pixels
    if not ridges.is_sure:
        raise BadSampleError(NO_FINGERPRINT)
    raise BadSampleError(
        "the image holds several prints that are no slap, or more ridges than one finger has; "
        "crop it to one finger or one slap"
    )


def _zoom(ridges: Ridges | None, dpi: float) -> float:
    """The scale, from 500 dpi, at which the network reads these ridges best for its time."""
    return max(ridges.pull(dpi, *NETWORK_PERIODS), MIN_ZOOM) if ridges else 1.0


def _read_minutiae(pixels: Pixels, zoom: float) -> Minutiae:
    zoomed = resize(pixels, zoom)
    rows, columns = map(_trimmed, zoomed.shape)
    found = find_minutiae(zoomed[rows, columns])
    height, width = pixels.shape
    x = (found.x + columns.start + 0.5) * (width / zoomed.shape[1]) - 0.5
    y = (found.y + rows.start + 0.5) * (height / zoomed.shape[0]) - 0.5
    return replace(
        found, x=x.clip(0, width - 1), y=y.clip(0, height - 1), width=width, height=height
    )


def _trimmed(side: int) -> slice:
    excess = side % SIDE_STEP
    cut = excess if excess <= SLACK and side > SIDE_STEP else 0
    return slice(cut // 2, side - cut + cut // 2)
