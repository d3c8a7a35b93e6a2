"""Real photos of faces, as images and as samples."""

import numpy as np
from PIL import Image

from idsieve.biometrics.formats.images import encode_image
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.samples import Sample
from tests.support.datasets import DATA


def reporting_folders():
    """The LFW people who were used for no setting."""
    return [one for n, one in enumerate(sorted((DATA / "face/lfw").iterdir())) if n // 2 % 2]


def photo(person, number=0):
    return Image.open(DATA / f"face/lfw/{person:04}/{number:02}.jpg").convert("RGB")


def sample(image, **options):
    return Sample(encode_image(np.asarray(image), "JPEG", quality=95), **options)


def likeness(one, other, spec="sface"):
    """The score of two samples or images."""
    matcher = load_matcher(spec)
    samples = (each if isinstance(each, Sample) else sample(each) for each in (one, other))
    probe, enrolled = matcher.stack([matcher.extract(each).template for each in samples])
    return float(matcher.compare(probe, enrolled[None], np.arange(1))[0])
