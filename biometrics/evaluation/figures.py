"""Samples as they are drawn for a person to compare: paired off, in line, and at one scale."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product, zip_longest

import numpy as np

from ..answers import Reason
from ..arrays import Floats, Template
from ..errors import BadSampleError
from ..formats.images import decode_image, encode_image
from ..formats.minutiae_records import read_record
from ..formats.signatures import is_record
from ..matchers.base import Correspondence, Matcher
from .pages import data_url

LONGEST_SIDE = 1000  # pixels; a rolled finger at 500 dpi fits
MAX_PAIRS = 12  # of one modality
MAX_TRIED = 24  # samples of one modality on each side, the latest
FRAME = 400  # the side, in drawing units, of a sample that has no true scale
STROKE = 14  # pixels: the tail that shows a drawn minutia's direction


@dataclass(frozen=True)
class Drawing:
    """A picture in its own pixels. A minutiae record has a `path` in place of a `source`."""

    key: str
    box: tuple[float, float, float, float]  # left, top, width and height
    source: str = ""
    path: str = ""


@dataclass(frozen=True)
class Picture:
    modality: str
    position: str | None
    data: bytes | None  # an image or a minutiae record; None if no image was kept
    template: Template | None = None  # only if it is `matcher`'s
    matcher: Matcher | None = None
    sample: int | None = None

    @cached_property
    def drawing(self) -> Drawing | None:
        try:
            return _draw(self.data) if self.data else None
        except BadSampleError:  # a user's matcher may keep anything
            return None


@dataclass(frozen=True)
class Figure:
    picture: Picture
    matrix: Sequence[float] = (1, 0, 0, 1, 0, 0)  # from its pixels to the pair's view, as in SVG
    marks: Sequence[Sequence[float]] = ()  # in the view; the nth is the partner of the other's nth


@dataclass(frozen=True)
class Pair:
    """Two samples in one view. One that has no counterpart stands alone."""

    modality: str
    left: Figure | None
    right: Figure | None
    view: Sequence[float]  # as an SVG viewBox
    can_align: bool = False  # its matcher looked for shared features
    turn: int = 0  # degrees by which the left was turned, either way
    flipped: bool = False
    rescaled: bool = False


def pair_off(left: Sequence[Picture], right: Sequence[Picture], slip: str = "") -> list[Pair]:
    """Each sample beside the one most like it. `slip` is the code of the review, if any."""
    pairs = []
    for modality in sorted({one.modality for one in (*left, *right)}):
        ours, theirs = ([p for p in side if p.modality == modality] for side in (left, right))
        couples = list(_couples(ours[-MAX_TRIED:], theirs[-MAX_TRIED:], slip))
        pairs += [_pair(modality, one, other, slip) for one, other in couples[:MAX_PAIRS]]
    return sorted(pairs, key=lambda pair: not (pair.left and pair.right))


def _couples(
    ours: Sequence[Picture], theirs: Sequence[Picture], slip: str
) -> Iterator[tuple[Picture | None, Picture | None]]:
    def may_be_one(i: int, j: int) -> bool:
        positions = {ours[i].position, theirs[j].position} - {None}
        return len(positions) < 2 or slip in (Reason.OTHER_POSITION, Reason.MIRRORED)

    left, right = dict(enumerate(ours)), dict(enumerate(theirs))
    possible = [(i, j) for i, j in product(left, right) if may_be_one(i, j)]
    if len(possible) > 1:
        scores = [_scores(one, theirs, slip) for one in ours]
        possible.sort(key=lambda at: -scores[at[0]][at[1]])
    for i, j in possible:
        if i in left and j in right:
            yield left.pop(i), right.pop(j)
    yield from zip_longest(left.values(), ())
    yield from zip_longest((), right.values())


def _scores(one: Picture, others: Sequence[Picture], slip: str) -> Floats:
    scores = np.full(len(others), -np.inf, np.float32)
    usable = {n: other.template for n, other in enumerate(others) if other.template is not None}
    if one.matcher and one.template is not None and usable:
        templates, rows = np.stack(list(usable.values())), np.arange(len(usable))
        looks = one.matcher.other_looks(one.template).get(slip, ()) if slip else ()
        each = [one.matcher.compare(look, templates, rows) for look in (one.template, *looks)]
        scores[list(usable)] = np.max(each, axis=0)
    return scores


def _pair(modality: str, one: Picture | None, other: Picture | None, slip: str) -> Pair:
    left, right = (_centred(picture) if picture else None for picture in (one, other))
    plain = Pair(modality, left, right, _view(*filter(None, (left, right))))
    if not (one and other and one.drawing and other.drawing and one.matcher):
        return plain
    if one.template is None or other.template is None:
        return plain
    if fit := one.matcher.correspond(one.template, other.template, slip):
        return _aligned(one, other, fit)
    return replace(plain, can_align=type(one.matcher).correspond is not Matcher.correspond)


def _aligned(one: Picture, other: Picture, fit: Correspondence) -> Pair:
    (a, c, e), (b, d, f) = fit.placement.tolist()
    placed = fit.points @ fit.placement[:, :2].T + fit.placement[:, 2]
    order = np.argsort(fit.partners[:, 1])  # numbered from the top down
    left = Figure(one, (a, b, c, d, e, f), placed[order].tolist())
    right = Figure(other, marks=fit.partners[order].tolist())
    turn, area = abs(round(np.degrees(np.arctan2(-c, d)))), a * d - b * c
    flipped, rescaled = area < 0, abs(abs(area) - 1) > 0.1
    return Pair(one.modality, left, right, _view(left, right), True, turn, flipped, rescaled)


def _centred(picture: Picture) -> Figure:
    """A kept print is at 500 dpi. Any other crop is framed alike, whatever its pixels."""
    left, top, width, height = picture.drawing.box if picture.drawing else (0, 0, FRAME, FRAME)
    scale = 1 if picture.modality == "finger" else FRAME / max(width, height)
    x, y = -scale * (left + width / 2), -scale * (top + height / 2)
    return Figure(picture, (scale, 0, 0, scale, x, y))


def _view(*figures: Figure) -> list[float]:
    """The square that holds them all. A turned print's bare corners may fall outside."""
    ends = []
    for figure in figures:
        drawing = figure.picture.drawing
        left, top, width, height = drawing.box if drawing else (0, 0, FRAME, FRAME)
        matrix = np.reshape(figure.matrix, (3, 2))
        centre = np.array([left + width / 2, top + height / 2, 1]) @ matrix
        reach = np.hypot(*(matrix[:2] * [[width / 2], [height / 2]]))
        ends += [centre - reach, centre + reach, *figure.marks]
    low, high = np.min(ends, axis=0), np.max(ends, axis=0)
    side = (high - low).max()
    return np.round([*((low + high - side) / 2), side, side], 1).tolist()


def _draw(data: bytes) -> Drawing:
    """Encoding afresh drops the file's metadata, such as where a photo was taken."""
    key = "p" + hashlib.sha256(data).hexdigest()[:16]
    if not is_record(data):
        image = decode_image(data, "RGB", LONGEST_SIDE)
        height, width = (round(side / image.scale) for side in image.pixels.shape[:2])
        source = data_url("image/jpeg", encode_image(image.pixels, "JPEG", quality=88))
        return Drawing(key, (0, 0, width, height), source)
    if not len(minutiae := read_record(data)):
        raise BadSampleError("the record has no minutiae")
    x, y, angle = minutiae.x, minutiae.y, minutiae.angle
    strokes = zip(x, y, STROKE * np.cos(angle), -STROKE * np.sin(angle), strict=True)
    path = "".join(
        f"M{x:.0f} {y:.0f}l{dx:.0f} {dy:.0f}M{x - 3:.0f} {y - 3:.0f}h6v6h-6z"
        for x, y, dx, dy in strokes
    )
    # Placed by their own extent, since some vendors' records state a wrong image size.
    left, top, right, bottom = map(float, (x.min(), y.min(), x.max(), y.max()))
    margin = 2 * STROKE
    box = left - margin, top - margin, right - left + 2 * margin, bottom - top + 2 * margin
    return Drawing(key, box, path=path)
