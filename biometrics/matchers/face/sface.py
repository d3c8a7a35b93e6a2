"""The default face matcher: YuNet finds the photo's subject, and SFace embeds their face.

A template is a packed vector, then its quality as a byte.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from ...arrays import Floats, Pixels, Rows, Template, Templates
from ...errors import BadSampleError
from ...formats.images import decode_image
from ...samples import Extraction, Sample
from ..embeddings import EmbeddingMatcher, cosines, pack, packed_bytes, random_directions
from ..model_files import find_models
from ..model_list import SFACE, YUNET
from .detection import Landmarked, kept_face, new_face
from .geometry import CHIP_POINTS, CHIP_SIDE, PORTRAIT_SIZE, cut, fit_placement
from .photos import LONGEST_SIDE, exposed, exposure, kept_crop
from .quality import UNREADABLE, assess, measure_chip, measure_framing
from .sface_network import embed_chips

# What all faces share, and three ways in which spoilt ones do; from `benchmarks.fit_faces`.
COMMON_DIRECTIONS = Path(__file__).with_name("common_directions.json")
# Two poor photos of different people are alike, though a poor one and a good one are not. So a
# pair's distance grows by the product of these, which go by each side's quality byte.
POORNESS = np.interp(np.arange(256) / 255, [0.4, 0.8], [0.48, 0]).astype(np.float32)


class SFaceMatcher(EmbeddingMatcher):
    name, version, modality = "sface", "1", "face"
    length = 128

    @property
    def template_bytes(self) -> int:  # type: ignore[override]
        return packed_bytes(self.length) + 1

    def extract(self, sample: Sample) -> Extraction:
        _find_models()
        decoded = decode_image(sample.data, "RGB", LONGEST_SIDE)
        photo = Image.fromarray(decoded.pixels)
        face = kept_face(photo) if sample.kept else new_face(photo, sample.pick, decoded.scale)
        gamma = exposure(photo, face)
        chip, views = cut_views(photo, face, gamma)
        vectors, strengths = embed_chips(views)
        own = without_common(vectors.mean(axis=0))
        length = float(np.linalg.norm(own))
        framing = measure_framing(face.points, photo.size, face.size)
        quality, doubt = assess(length, framing | measure_chip(chip, strengths[0]))
        if doubt and length < UNREADABLE and not sample.kept:
            raise BadSampleError(doubt, "unreadable_face")
        level = round(255 * quality)
        template = pack(self.vector(views, own)[None]).tobytes() + bytes([level])
        portrait = exposed(cut(photo, face.placement, PORTRAIT_SIZE), gamma)
        return Extraction(template, kept_crop(portrait), level / 255, doubt)

    def vector(self, views: Pixels, own: Floats) -> Floats:
        """What the template holds, given the chip's views and SFace's vector of them."""
        return own

    def compare(self, probe: Template, templates: Templates, rows: Rows) -> Floats:
        return cosines(probe[:-1], templates, rows, POORNESS[probe[-1]] * POORNESS)

    def smooth(self, probe: Template, templates: Templates, rows: Rows) -> Floats:
        """Plain cosines, which are linear in the probe, as an index's transforms assume."""
        return cosines(probe[:-1], templates, rows)

    def qualities(self, templates: Templates) -> Floats:
        return (templates[:, -1] / 255).astype(np.float32)

    def generate(self, count: int, seed: int) -> Templates:
        return self.templates_of(random_directions(count, self.length, seed), np.ones(count))

    def templates_of(self, vectors: Floats, qualities: np.ndarray) -> Templates:
        return np.column_stack([pack(vectors), np.rint(255 * qualities).astype(np.uint8)])


def cut_views(photo: Image.Image, face: Landmarked, gamma: float) -> tuple[Image.Image, Pixels]:
    """The chip as it was exposed, and what is embedded: it brightened, and its mirror image."""
    chip = cut(photo, fit_placement(CHIP_POINTS, face.points), (CHIP_SIDE, CHIP_SIDE))
    levels = np.asarray(exposed(chip, gamma))
    return chip, np.array([levels, levels[:, ::-1]])


def without_common(vectors: Floats) -> Floats:
    return vectors - vectors @ _common() @ _common().T


@cache
def _common() -> Floats:
    """(128, 4), orthonormal."""
    return np.linalg.qr(np.array(json.loads(COMMON_DIRECTIONS.read_text()), np.float32).T)[0]


@cache
def _find_models() -> None:
    """Both at once, so that an offline machine hears of all that it lacks."""
    find_models([YUNET, SFACE])
