"""Real samples, spoilt as captures are, for the low end of the quality curves and for `slips`."""

from collections.abc import Callable
from dataclasses import replace
from io import BytesIO

import numpy as np
from PIL import Image

from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.matchers.base import Matcher
from idsieve.biometrics.matchers.face.detection import new_face
from idsieve.biometrics.matchers.finger.quality import MIN_MINUTIAE
from idsieve.biometrics.matchers.finger.template import pack, unpack
from idsieve.biometrics.samples import Extracted, Sample
from tests.support import palms, spoiling

Spoil = Callable[[Image.Image], Image.Image]


def spoilt(
    matcher: Matcher, sample: Extracted, spoil: Spoil, dpi: int | None = None
) -> Extracted | None:
    """The sample as a probe, read again from its spoilt file. None if that is refused."""
    try:
        with Image.open(sample.file) as image:
            changed = spoil(image.convert("RGB" if sample.modality == "face" else "L"))
        changed.save(file := BytesIO(), "PNG", compress_level=0)
        found = matcher.extract(Sample(file.getvalue(), dpi, probe=True))
    except BadSampleError:
        return None
    return replace(sample, template=found.template, doubt=found.doubt)


def of_face(spoil: Callable, random: np.random.Generator) -> Spoil:
    return lambda photo: spoil(photo, new_face(photo, None, 1).points, random)


def spoilt_face(
    matcher: Matcher, sample: Extracted, random: np.random.Generator
) -> Extracted | None:
    return spoilt(matcher, sample, of_face(random.choice(spoiling.FITTED), random))


def spoilt_palm(
    matcher: Matcher, sample: Extracted, random: np.random.Generator
) -> Extracted | None:
    return spoilt(matcher, sample, random.choice(list(palms.FLAWS.values())))


def partial_print(_: Matcher, sample: Extracted, random: np.random.Generator) -> Extracted | None:
    """The minutiae on one side of a line, as when a finger is half off the sensor."""
    whole, angle = unpack(np.frombuffer(sample.template, np.uint8)), random.uniform(0, 2 * np.pi)
    along = whole.x * np.cos(angle) + whole.y * np.sin(angle)
    kept = along < np.quantile(along, random.uniform(0.25, 0.7))
    part = {name: own[kept] for name, own in vars(whole).items() if isinstance(own, np.ndarray)}
    if kept.sum() < MIN_MINUTIAE:
        return None
    return replace(sample, template=pack(replace(whole, **part)).tobytes())
