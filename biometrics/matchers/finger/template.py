"""The template: 549 little-endian 32-bit words.

    0    the number of minutiae
    1    the image's width, and its height << 16
    2    the x, and the y << 16, from which positions are counted
    3..  the signs of the spectrum: bit n of a word is row n of its column
    19.. for each minutia: its point, then the words of its descriptor

A point is x, y << 10, angle << 20 (256 to the turn), kind << 28 and quality grade << 30.
"""

import math

import numpy as np
from numba import njit

from ...arrays import Floats, Template, Templates
from ...formats.minutiae import Minutiae
from ...kernels.compiling import helper, kernel
from ...kernels.lanes import LANES, Vector
from .descriptors import WORDS, describe
from .spectrum import ROWS, spectrum_of

CAPACITY = 106  # minutiae
SIGNS = 3
HEADER = SIGNS + LANES
STRIDE = 1 + WORDS
TEMPLATE_WORDS = HEADER + CAPACITY * STRIDE
TEMPLATE_BYTES = 4 * TEMPLATE_WORDS

SPAN = 1024  # pixels that a position can cover: 52 mm, more than a rolled finger
GRADES = np.array([[0.3, 0.55, 0.8, 0.97]], np.float32)  # the qualities that a point can hold
LEAST_QUALITY = 0.2
EDGE_PENALTY = 1 / 500  # quality lost a pixel from the centre, when choosing which to keep


def as_words(templates: Template | Templates) -> np.ndarray:
    """(samples, TEMPLATE_WORDS) int32, always read-only so that kernels compile once."""
    if templates.dtype != np.uint8 or templates.shape[-1] != TEMPLATE_BYTES:
        raise ValueError(f"a finger template is {TEMPLATE_BYTES} bytes")
    words = np.ascontiguousarray(templates).view("<i4").reshape(-1, TEMPLATE_WORDS)
    words.flags.writeable = False
    return words


def pack(minutiae: Minutiae) -> Template:
    """Past `CAPACITY`, keeps the sure and central minutiae, which a plain print will share."""
    words = np.zeros(TEMPLATE_WORDS, "<i4")
    if len(minutiae):
        x, y = np.rint(minutiae.x), np.rint(minutiae.y)
        centre_x, centre_y = (np.quantile(v, 0.5, method="lower") for v in (x, y))
        left, top = (int(np.clip(centre - SPAN // 2, 0, 0xFFFF)) for centre in (centre_x, centre_y))
        # Vendors grade on scales of their own, or not at all.
        best = minutiae.quality.max()
        quality = np.maximum(minutiae.quality / best if best else np.ones(len(x)), LEAST_QUALITY)
        order = np.argsort(
            EDGE_PENALTY * np.hypot(x - centre_x, y - centre_y) - quality, stable=True
        )
        columns = np.array([x - left, y - top, minutiae.angle, quality, minutiae.kind], np.float32)
        fill(words, np.ascontiguousarray(columns[:, order]))
        words.view("<u2")[4:6] = left, top
    words.view("<u2")[2:4] = np.minimum([minutiae.width, minutiae.height], 0xFFFF)
    return words.view(np.uint8)


@kernel
def fill(words: np.ndarray, columns: Floats) -> None:
    """Write the first minutiae that fit, of (5, n): x, y, angle, quality and kind."""
    count = 0
    for source in range(columns.shape[1]):
        if 0 <= columns[0, source] <= SPAN - 1 and 0 <= columns[1, source] <= SPAN - 1:
            for field in range(5):
                columns[field, count] = columns[field, source]
            count += 1
    x, y, angle = columns[0, :count], columns[1, :count], columns[2, :count]
    quality, kind = columns[3, :count], columns[4, :count]
    words[0] = min(count, CAPACITY)
    spectrum = spectrum_of(x, y, angle, quality)
    for row in range(ROWS):
        for lane in range(LANES):
            words[SIGNS + lane] |= (spectrum[row, lane] > 0) << row
    descriptors = describe(x, y, angle, quality, min(count, CAPACITY))
    for n in range(len(descriptors)):
        grade = 0
        while grade < 3 and 2 * quality[n] > GRADES[0, grade] + GRADES[0, grade + 1]:
            grade += 1
        point = round(x[n]) | round(y[n]) << 10 | (round(angle[n] * 256 / math.tau) & 255) << 20
        words[HEADER + n * STRIDE] = point | int(kind[n]) << 28 | grade << 30
        for word in range(WORDS):
            words[HEADER + n * STRIDE + 1 + word] = descriptors[n, word]


def split(points: Vector) -> tuple[Vector, ...]:
    """x, y, angle, kind and grade, of an array of points or, compiled, of lanes of them."""
    return (
        points & 1023,
        points >> 10 & 1023,
        points >> 20 & 255,
        points >> 28 & 3,
        points >> 30 & 3,
    )


split_lanes = helper(split)


@njit(inline="always")
def count_of(words: np.ndarray, row: int) -> int:
    """Bounded, so that a damaged template cannot send a kernel outside its arrays."""
    return max(0, min(words[row, 0], CAPACITY))


def unpack(template: Template) -> Minutiae:
    words = as_words(template)[0]
    x, y, angle, kind, grade = split(words[HEADER::STRIDE][: max(words[0], 0)])
    width, height, left, top = words.view("<u2")[2:6].tolist()
    x, y, angle = np.array([x + left, y + top, angle * math.tau / 256], np.float32)
    return Minutiae(x, y, angle, kind.astype(np.uint8), GRADES[0, grade], width, height)
