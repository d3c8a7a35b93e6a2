"""A palm's template: its sketch as a packed vector, and then its competitive code.

Two bytes of the sketch's padding hold notes. The first templates have none, and read as ordinary.
"""

import numpy as np

from ...arrays import Floats, Rows, Template, Templates
from ..embeddings import SCALE_BYTES, ZERO, pack, packed_bytes
from .comparison import CODE_BYTES, pack_code, unpack_code
from .lines import ORIENTATIONS, SKETCH_CELLS, SKETCH_LENGTH, competitive_code, sketch

SKETCH_BYTES = packed_bytes(SKETCH_LENGTH)
TEMPLATE_BYTES = SKETCH_BYTES + CODE_BYTES
QUALITY_AT, FRAMING_AT = SKETCH_LENGTH, SKETCH_LENGTH + 1
QUALITY_STEPS = 100
UNNOTED_QUALITY = 0.8
OWN_CROP, FROM_PHOTO = 0, 1


def make_template(responses: Floats, quality: float, framing: int) -> bytes:
    packed = pack(sketch(responses)[None])[0]
    packed[QUALITY_AT], packed[FRAMING_AT] = round(quality * QUALITY_STEPS), ZERO + framing
    return packed.tobytes() + pack_code(competitive_code(responses)).tobytes()


def bare_sketch(template: Template) -> Template:
    """The packed sketch without the notes, so that a cosine with it ignores the other's too."""
    packed = template[:SKETCH_BYTES].copy()
    packed[SKETCH_LENGTH:-SCALE_BYTES] = ZERO
    return packed


def qualities(templates: Templates) -> Floats:
    noted = templates[:, QUALITY_AT]
    known = np.where(noted == ZERO, UNNOTED_QUALITY, noted / QUALITY_STEPS)
    return known.clip(0, 1).astype(np.float32)


def framings(templates: Templates, rows: Rows | slice = slice(None)) -> np.ndarray:
    return templates[rows, FRAMING_AT] & FROM_PHOTO


def mirrored(template: Template) -> Template:
    """Of the region flipped from left to right, which takes the orientation k to -k."""
    flipped = template.copy()
    energy = template[:SKETCH_LENGTH].reshape(ORIENTATIONS, SKETCH_CELLS, SKETCH_CELLS)
    flipped[:SKETCH_LENGTH] = energy[-np.arange(ORIENTATIONS), :, ::-1].ravel()
    first, second, third = unpack_code(template[SKETCH_BYTES:])[..., ::-1]
    flipped[SKETCH_BYTES:] = pack_code(np.array([~second, ~first, third]))
    return flipped
