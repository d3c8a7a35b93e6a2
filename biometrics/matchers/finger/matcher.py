"""The fingerprint matcher."""

import numpy as np

from ...arrays import Floats, Rows, Template, Templates
from ...errors import BadSampleError
from ...formats.minutiae_records import write_iso
from ...samples import Extraction, Sample
from ..base import Correspondence, Matcher
from .alignment import correspond
from .comparison import compare_scores
from .extraction import EXTRACTOR_VERSION, extract_print
from .looks import other_looks
from .quality import qualities
from .screen import screen_scores, smooth_scores
from .settings import Settings
from .synthetic import finger_templates
from .template import CAPACITY, TEMPLATE_BYTES, as_words, pack, unpack

TEMPLATE_VERSION = "2"
SETTINGS = Settings()


class MinutiaeMatcher(Matcher):
    name = "minutiae"
    version = f"{TEMPLATE_VERSION}.{EXTRACTOR_VERSION}"
    modality = "finger"
    template_bytes = TEMPLATE_BYTES
    takes_parts = True
    grain = 64  # about 1 ms of full comparisons, so that a shortlist is shared among threads

    def extract(self, sample: Sample) -> Extraction:
        found = extract_print(sample)
        template = pack(found.minutiae)
        if 2 * len(unpack(template)) < min(len(found.minutiae), CAPACITY):
            raise BadSampleError(
                "the minutiae are spread far wider than one finger; "
                "give one finger at a time, and check the resolution"
            )
        quality = float(qualities(template)[0])
        return Extraction(template.tobytes(), found.crop, quality, found.doubt)

    def compare(self, probe: Template, templates: Templates, rows: Rows) -> Floats:
        return compare_scores(*_checked(probe, templates, rows), SETTINGS)

    def screen(self, probe: Template, templates: Templates, rows: Rows) -> Floats:
        return screen_scores(*_checked(probe, templates, rows))

    def smooth(self, probe: Template, templates: Templates, rows: Rows) -> Floats:
        return smooth_scores(*_checked(probe, templates, rows))

    def qualities(self, templates: Templates) -> Floats:
        return qualities(templates)

    def other_looks(self, template: Template) -> dict[str, Templates]:
        return other_looks(template)

    def correspond(self, probe: Template, other: Template, slip: str = "") -> Correspondence | None:
        return correspond(probe, other, slip, SETTINGS)

    def generate(self, count: int, seed: int) -> Templates:
        # Negative numbers, so that references are never the people of a synthetic gallery.
        return finger_templates(-1 - np.arange(count), 0, seed)

    def export(self, template: Template) -> tuple[str, bytes]:
        return ".iso", write_iso(unpack(template))


def _checked(
    probe: Template, templates: Templates, rows: Rows
) -> tuple[np.ndarray, np.ndarray, Rows]:
    """The kernels' arguments, each of one type. The kernels check no bounds."""
    rows = np.array(rows, np.int64)
    if len(rows) and rows.view(np.uint64).max() >= len(templates):
        raise IndexError(f"a row lies outside the {len(templates)} templates")
    return as_words(probe), as_words(templates), rows
