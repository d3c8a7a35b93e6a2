"""What the matcher reads from a template alone: its quality, and its other looks."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from idsieve.biometrics.formats.images import encode_image
from idsieve.biometrics.formats.minutiae_records import write_iso
from idsieve.biometrics.matchers.base import score_matrix
from idsieve.biometrics.matchers.finger.looks import scaled
from idsieve.biometrics.matchers.finger.matcher import MinutiaeMatcher
from idsieve.biometrics.matchers.finger.synthetic import finger_templates
from idsieve.biometrics.matchers.finger.synthetic_images import finger_image
from idsieve.biometrics.matchers.finger.template import pack, unpack
from idsieve.biometrics.samples import Sample

MATCHER = MinutiaeMatcher()


def template_of(pixels):
    return MATCHER.stack([MATCHER.extract(Sample(encode_image(pixels, "BMP"))).template])


def test_quality_follows_the_sum_of_squared_minutia_qualities():
    templates = finger_templates(range(50), 0)
    sums = np.array([np.square(unpack(one).quality).sum() for one in templates])
    assert MATCHER.qualities(templates) == pytest.approx(1 - np.exp(-sums / 25), abs=1e-5)
    assert MATCHER.qualities(templates[:0]).shape == (0,)


def test_an_image_and_a_record_have_the_quality_of_their_template():
    graded = unpack(finger_templates([3], 0)[0])
    ungraded = replace(graded, quality=np.full(len(graded), 0.5, np.float32))
    files = [encode_image(finger_image(1, 0), "BMP"), write_iso(graded), write_iso(ungraded)]
    made = [MATCHER.extract(Sample(file)) for file in files]
    qualities = MATCHER.qualities(MATCHER.stack([one.template for one in made]))
    assert [one.quality for one in made] == qualities.tolist()
    assert qualities[2] == pytest.approx(1 - np.exp(-0.6 * len(graded) / 25))


@given(st.integers(0, 2**32 - 1))
def test_a_damaged_template_has_no_quality_and_harmless_looks(seed):
    random = np.random.default_rng(seed)
    damaged = np.repeat(finger_templates([0], 0), 5, axis=0)
    damaged[0], damaged[1], damaged[2] = 0, 255, random.integers(256, size=damaged.shape[1])
    damaged[3, 12:], damaged[4, 0] = 0, damaged[4, 0] // 2
    assert not MATCHER.qualities(damaged).any()
    for template in damaged:
        assert MATCHER.other_looks(template)["mirrored"].shape == (1, MATCHER.template_bytes)


def test_the_mirrored_look_of_a_mirrored_image_matches():
    mate, plain = (template_of(finger_image(1, n)) for n in (1, 0))
    mirrored = template_of(finger_image(1, 0)[:, ::-1])
    probes = np.vstack([plain, mirrored, MATCHER.other_looks(mirrored[0])["mirrored"]])
    usual, slipped, mended = score_matrix(MATCHER.compare, probes, mate)[:, 0]
    assert slipped < 15 and mended > 0.8 * usual


@pytest.mark.parametrize("error", [0.5, 0.6, 0.67, 0.75, 1.33, 1.5, 1.67])
def test_a_look_at_another_resolution_finds_the_mate(error):
    gallery, found = finger_templates(range(20), 0), []
    for probe in finger_templates(range(20), 1):
        looks = MATCHER.other_looks(pack(scaled(unpack(probe), error)))["resolution"]
        found.append(score_matrix(MATCHER.compare, looks, gallery).max(axis=0).argmax())
    assert np.mean(found == np.arange(20)) >= 0.9
