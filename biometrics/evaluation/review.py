"""The page on which a person compares a probe with its candidates, or likely duplicates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from ..arrays import Pixels
from ..errors import BadSampleError
from ..formats.images import decode_image, encode_image
from ..formats.minutiae import Minutiae
from ..formats.minutiae_records import read_record
from ..formats.signatures import is_record
from .pages import data_url, render

THUMBNAIL_SIDE = 400  # a print's ridges stay visible


@dataclass(frozen=True)
class Picture:
    modality: str
    position: str | None
    data: bytes | None  # an image or a minutiae record; None if no image was kept

    @property
    def trait(self) -> str:
        return f"{self.modality}, {self.position}" if self.position else self.modality


@dataclass(frozen=True)
class Panel:
    """One person: a probe or a subject."""

    label: str
    note: str
    pictures: Sequence[Picture]


@dataclass(frozen=True)
class Case:
    heading: str
    note: str
    panels: Sequence[Panel]


def review_page(title: str, cases: Sequence[Case]) -> str:
    return render("review.html", title=title, cases=cases, aligned=_aligned, thumbnail=_thumbnail)


def _aligned(case: Case) -> dict[str, list[list[Picture]]]:
    """For each trait, each panel's pictures of it.

    A sample of unknown position may be any of them, so then its whole modality shares one row.
    """
    pictures = [picture for panel in case.panels for picture in panel.pictures]
    unplaced = {picture.modality for picture in pictures if not picture.position}

    def row(picture: Picture) -> str:
        return picture.modality if picture.modality in unplaced else picture.trait

    return {
        name: [[p for p in panel.pictures if row(p) == name] for panel in case.panels]
        for name in sorted(set(map(row, pictures)))
    }


def _thumbnail(data: bytes) -> str | None:
    """Encoding afresh drops the file's metadata, such as where a photo was taken."""
    try:
        if is_record(data):
            pixels = _draw(read_record(data))
        else:
            pixels = decode_image(data, "RGB", THUMBNAIL_SIDE).pixels
    except BadSampleError:
        return None
    return data_url("image/jpeg", encode_image(pixels, "JPEG", quality=85))


def _draw(minutiae: Minutiae) -> Pixels:
    """Each minutia as a ring, with a stroke in its direction."""
    image = Image.new("RGB", (THUMBNAIL_SIDE, THUMBNAIL_SIDE), "whitesmoke")
    pen = ImageDraw.Draw(image)
    pen.text((8, 6), f"A minutiae record, not an image: {len(minutiae)} points", "black")
    if len(minutiae):
        # Placed by their own extent, since some vendors' records state a wrong image size.
        points = np.column_stack([minutiae.x, minutiae.y]).astype(np.float64)
        points -= (points.min(axis=0) + points.max(axis=0)) / 2
        points = THUMBNAIL_SIDE * (0.5 + 0.4 * points / max(points.max(), THUMBNAIL_SIDE / 2))
        for (x, y), angle in zip(points.tolist(), minutiae.angle.tolist(), strict=True):
            pen.circle((x, y), 3, outline="navy")
            pen.line((x, y, x + 12 * np.cos(angle), y - 12 * np.sin(angle)), "navy")
    return np.asarray(image)
