"""The palm matcher: competitive code on a palm region."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats, Pixels, Rows, Template, Templates
from ...formats.images import decode_image
from ...samples import Extraction, Sample
from ..base import Matcher
from ..embeddings import cosines, unpack
from . import template as layout
from .comparison import agreements
from .crops import KEPT_SIDE, Crop, encode_region, is_from_photo
from .lines import SKETCH_LENGTH, line_responses
from .poses import posed_scores
from .quality import judge
from .smoothness import chance_factors
from .synthetic import palm_image

# With this taken off, a stranger's best pose reaches a score a fifth as often as the upright codes
# do. So one calibration holds with and without poses; `python -m benchmarks palms` checks that.
POSE_COST = 0.014
# Cutting by the joints lays strangers' main lines on each other. On the settings half of the hands,
# their upright scores lay this much above the calibration at every level.
PHOTO_COST = 0.01


class CompetitiveCodeMatcher(Matcher):
    name = "competitive-code"
    version = "1"
    modality = "palm"
    template_bytes = layout.TEMPLATE_BYTES
    takes_parts = True
    grain = 256
    reframe = (
        "capture the palm as the enrolled ones were: all as photos of the whole hand, "
        "or all as cropped regions"
    )

    def extract(self, sample: Sample) -> Extraction:
        crop = Crop(decode_image(sample.data, "L", KEPT_SIDE).pixels, is_from_photo(sample.data))
        if not sample.kept and (fault := crop.fault()):
            raise fault.error()
        kept = sample.data if sample.kept or crop.from_photo else encode_region(crop.pixels)
        framing = layout.FROM_PHOTO if crop.from_photo else layout.OWN_CROP
        made = _describe(crop.region, framing)
        return replace(made, crop=kept, doubt=made.doubt or crop.doubt())

    def compare(self, probe: Template, templates: Templates, rows: Rows) -> Floats:
        posed = posed_scores(probe, templates, rows) - np.float32(POSE_COST)
        from_photo = layout.framings(probe[np.newaxis]) | layout.framings(templates, rows)
        upright = agreements(probe, templates, rows) - from_photo * np.float32(PHOTO_COST)
        return np.maximum(upright, posed) / chance_factors(probe, templates, rows)

    def smooth(self, probe: Template, templates: Templates, rows: Rows) -> Floats:
        return cosines(layout.bare_sketch(probe), templates, rows)

    def qualities(self, templates: Templates) -> Floats:
        return layout.qualities(templates)

    def framings(self, templates: Templates) -> np.ndarray:
        return layout.framings(templates)

    def other_looks(self, template: Template) -> dict[str, Templates]:
        return {"mirrored": layout.mirrored(template)[np.newaxis]}

    def vectors(self, templates: Templates) -> Floats:
        return unpack(templates, SKETCH_LENGTH)

    def generate(self, count: int, seed: int) -> Templates:
        images = (palm_image(person, 0, seed) for person in range(count))
        return self.stack([_describe(image).template for image in images])


def _describe(region: Pixels, framing: int = layout.OWN_CROP) -> Extraction:
    responses = line_responses(region)
    quality, doubt = judge(region, responses)
    quality = round(quality * layout.QUALITY_STEPS) / layout.QUALITY_STEPS
    return Extraction(layout.make_template(responses, quality, framing), b"", quality, doubt)
