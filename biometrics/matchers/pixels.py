"""The whole image as the template: the baseline of the correlation filter bank paper."""

import numpy as np
from PIL import Image, ImageOps

from ..errors import BadSampleError, ModelError
from ..formats.images import decode_image, encode_image
from ..samples import Extraction, Sample
from .embeddings import EmbeddingMatcher, pack, packed_bytes

SIDE = 64
KEPT_SIDE = 400
MODALITIES = ("face", "palm")


class PixelsMatcher(EmbeddingMatcher):
    """Correlates equalised 64x64 images. It finds nothing, so they must be cropped alike."""

    name = "pixels"
    length = SIDE * SIDE
    template_bytes = packed_bytes(length)
    grain = 1024

    def __init__(self, modality: str = "") -> None:
        if modality not in MODALITIES:
            raise ModelError("name the pixels matcher as pixels:face or pixels:palm")
        self.modality = modality
        self.version = f"{modality}-1"

    def extract(self, sample: Sample) -> Extraction:
        pixels = decode_image(sample.data, "RGB", KEPT_SIDE).pixels
        small = Image.fromarray(pixels).convert("L").resize((SIDE, SIDE), Image.Resampling.BICUBIC)
        levels = np.asarray(ImageOps.equalize(small), np.float32).reshape(1, -1)
        if np.ptp(levels) == 0:
            raise BadSampleError("the image is blank; capture it again")
        crop = sample.data if sample.kept else encode_image(pixels, "JPEG", quality=90)
        return Extraction(pack(levels - levels.mean()).tobytes(), crop, 1.0)
