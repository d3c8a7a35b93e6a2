from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from idsieve.biometrics.formats.images import encode_image
from idsieve.biometrics.matchers.base import score_matrix
from idsieve.biometrics.matchers.palm.comparison import agreements
from idsieve.biometrics.matchers.palm.poses import posed_scores
from idsieve.biometrics.matchers.palm.synthetic import palm_image
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.samples import Sample
from tests.support.palms import FLAWS, POSES, posed

MATCHER = load_matcher("competitive-code")
GALLERY = MATCHER.generate(20, seed=0)
EVERYONE = np.arange(len(GALLERY))


def extract(image, kept=False):
    return MATCHER.extract(Sample(encode_image(np.asarray(image), "BMP"), kept=kept))


def templates_of(images, kept=False):
    return MATCHER.stack([extract(image, kept).template for image in images])


def generated(person):
    return Image.fromarray(palm_image(person, 0))


def as_released(templates):
    without_notes = templates.copy()
    without_notes[:, 600:640] = 128
    return without_notes


@cache
def real(data, name, spoil=lambda image: image, kept=False):
    folders = sorted((data / "palm/tongji").iterdir())[2:122:4]
    return templates_of((spoil(Image.open(folder / name)) for folder in folders), kept)


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 19), st.floats(-20, 20), st.floats(0.8, 1.2), st.integers(0, 3))
def test_either_palm_may_be_turned_and_scaled(person, degrees, size, quarters):
    probe = templates_of([posed(generated(person), degrees + 90 * quarters, size, "constant")])
    scores = MATCHER.compare(probe[0], GALLERY, EVERYONE)
    assert scores[person] > 0.3 > 0.23 > np.delete(scores, person).max()
    assert MATCHER.compare(GALLERY[person], probe, EVERYONE[:1]) > 0.28


@given(st.lists(st.integers(0, 19), max_size=40))
def test_a_score_does_not_depend_on_the_other_rows(rows):
    probe, rows = GALLERY[3], np.array(rows, np.int64)
    everyone = MATCHER.compare(probe, GALLERY, EVERYONE)
    np.testing.assert_array_equal(MATCHER.compare(probe, GALLERY, rows), everyone[rows])


def test_the_mirrored_look_undoes_a_mirror():
    [probe] = templates_of([ImageOps.mirror(generated(4))])
    [look] = MATCHER.other_looks(probe)["mirrored"]
    assert MATCHER.compare(probe, GALLERY, EVERYONE).max() < 0.23
    assert MATCHER.compare(look, GALLERY, EVERYONE)[4] > 0.6
    assert MATCHER.smooth(look, GALLERY, EVERYONE)[4] > 0.9
    np.testing.assert_array_equal(MATCHER.other_looks(look)["mirrored"][0], probe)


def test_templates_without_notes_score_as_those_with_them():
    old = as_released(GALLERY)
    for kernel in MATCHER.compare, MATCHER.smooth:
        np.testing.assert_array_equal(
            score_matrix(kernel, GALLERY, GALLERY), score_matrix(kernel, old, old)
        )
    np.testing.assert_array_equal(MATCHER.vectors(old), MATCHER.vectors(GALLERY))
    assert not MATCHER.framings(old).any()
    assert (MATCHER.qualities(old) > 0.7).all()


@pytest.mark.parametrize("byte", [0, 255])
def test_a_template_of_one_byte_matches_nobody(byte):
    damaged = np.full((1, MATCHER.template_bytes), byte, np.uint8)
    assert MATCHER.compare(damaged[0], GALLERY, EVERYONE).max() < 0.2
    assert MATCHER.compare(damaged[0], damaged, EVERYONE[:1]) < 0.25


@pytest.mark.parametrize("pose", POSES)
def test_real_palms_are_found_in_every_pose(data, pose):
    scores = score_matrix(MATCHER.compare, real(data, "b0.png", POSES[pose]), real(data, "a0.png"))
    assert (scores.diagonal() > 0.24).mean() >= 0.9
    assert scores[~np.eye(len(scores), dtype=bool)].max() < 0.24


def test_poses_leave_the_strangers_tail_where_calibrations_expect_it(data):
    probes, gallery = real(data, "b0.png"), real(data, "a0.png")
    strangers = ~np.eye(len(probes), dtype=bool)
    upright, posed, both = (
        score_matrix(kernel, probes, gallery)[strangers]
        for kernel in (agreements, posed_scores, MATCHER.compare)
    )
    assert (posed > 0).mean() > 0.05
    assert (both > np.quantile(upright, 0.98)).mean() < 0.028


@pytest.mark.parametrize("flaw", ["blurred", "very blurred", "shaken"])
def test_strangers_with_the_same_flaw_do_not_resemble_each_other(data, flaw):
    templates = real(data, "b0.png", FLAWS[flaw], kept=True)
    scores = score_matrix(MATCHER.compare, templates, templates)
    assert np.quantile(scores[~np.eye(len(scores), dtype=bool)], 0.99) < 0.22


@pytest.mark.parametrize("flaw", ["very blurred", "noisy", "overexposed"])
def test_a_flaw_lowers_the_quality_that_the_template_holds(data, flaw):
    image = Image.open(data / "palm/tongji/003/a0.png")
    sharp, flawed = extract(image), extract(FLAWS[flaw](image), kept=True)
    assert sharp.doubt is None and sharp.quality > 0.9 > 0.8 > flawed.quality
    held = MATCHER.qualities(MATCHER.stack([sharp.template, flawed.template]))
    np.testing.assert_allclose(held, [sharp.quality, flawed.quality], atol=1e-6)
