"""The palm matcher: competitive code on a cropped palm region."""

import numpy as np

from ...arrays import Floats, Rows, Template, Templates
from ...formats.images import decode_image, encode_image
from ...samples import Extraction, Sample
from ..base import Matcher
from ..embeddings import cosines, pack, packed_bytes, unpack
from .comparison import CODE_BYTES, agreements, pack_code
from .lines import SKETCH_LENGTH, competitive_code, line_responses, sketch
from .region import check_region
from .synthetic import palm_image

KEPT_SIDE = 256
KEPT_QUALITY = 92
SKETCH_BYTES = packed_bytes(SKETCH_LENGTH)
CLEAR_LINES = 0.03  # the mean winning response of a sharp, well-lit palm


class CompetitiveCodeMatcher(Matcher):
    """A template is the palm's sketch, for index codes, and then its competitive code."""

    name = "competitive-code"
    version = "1"
    modality = "palm"
    template_bytes = SKETCH_BYTES + CODE_BYTES
    takes_parts = True
    grain = 1024

    def extract(self, sample: Sample) -> Extraction:
        pixels = decode_image(sample.data, "L", KEPT_SIDE).pixels
        if not sample.kept:
            check_region(pixels)
        responses = line_responses(pixels)
        crop = sample.data if sample.kept else encode_image(pixels, "JPEG", quality=KEPT_QUALITY)
        quality = float(np.clip(-responses.min(axis=0).mean() / CLEAR_LINES, 0, 1))
        return Extraction(_template(responses), crop, quality)

    def compare(self, probe: Template, templates: Templates, rows: Rows) -> Floats:
        return agreements(probe, templates, rows)

    def smooth(self, probe: Template, templates: Templates, rows: Rows) -> Floats:
        return cosines(probe[:SKETCH_BYTES], templates, rows)

    def vectors(self, templates: Templates) -> Floats:
        return unpack(templates, SKETCH_LENGTH)

    def generate(self, count: int, seed: int) -> Templates:
        images = (palm_image(person, 0, seed) for person in range(count))
        return self.stack([_template(line_responses(image)) for image in images])


def _template(responses: Floats) -> bytes:
    return (
        pack(sketch(responses)[None]).tobytes() + pack_code(competitive_code(responses)).tobytes()
    )
