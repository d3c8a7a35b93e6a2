"""From a fingerprint file to its minutiae, its kept crop and its quality."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from ...formats.images import decode_image, encode_image
from ...formats.minutiae import DPI, Minutiae
from ...formats.minutiae_records import is_record, read_record
from ...samples import Sample
from .leader import find_minutiae

EXTRACTOR_VERSION = "1"


@dataclass(frozen=True)
class Print:
    minutiae: Minutiae
    crop: bytes  # an image at 500 dpi, or the minutiae record as it came
    quality: float  # 0 (barely usable) to 1


def extract_print(sample: Sample) -> Print:
    """Raise `BadSampleError` with the reason if the sample cannot be used."""
    if is_record(sample.data):
        minutiae, crop = read_record(sample.data), sample.data
    else:
        image = Image.fromarray(decode_image(sample.data, "L").pixels)
        width, height = (round(side * DPI / (sample.dpi or DPI)) for side in image.size)
        pixels = np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))
        minutiae, crop = find_minutiae(pixels), encode_image(pixels, "JPEG", dpi=DPI, quality=80)
    return Print(minutiae, crop, min(1.0, float(minutiae.quality.sum()) / 40))
