import re
import subprocess
import sys
from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from idsieve.biometrics.evaluation.figures import LONGEST_SIDE, Picture, pair_off
from idsieve.biometrics.evaluation.review import Case, Panel, compare, review_page, weigh
from idsieve.biometrics.formats.images import encode_image
from idsieve.biometrics.formats.minutiae_records import write_iso
from idsieve.biometrics.matchers.finger.synthetic import finger_templates
from idsieve.biometrics.matchers.finger.template import unpack
from idsieve.biometrics.matchers.registry import load_matcher

PHOTO = encode_image(np.full((1200, 900), 90, np.uint8), "PNG")


def page_of(left, right, traits=None, fields=({}, {})):
    panels = Panel("001", left, fields[0]), Panel("002", right, fields[1])
    return review_page("Review", [Case("Group 1", "", [compare(*panels, 0, traits or {}, 1000)])])


def finger(person, impression, position=None):
    (template,) = finger_templates(np.array([person]), impression, 0)
    record = write_iso(unpack(template))
    return Picture("finger", position, record, template, load_matcher("minutiae"), person)


def couples(pairs, key):
    return [tuple(side and key(side.picture) for side in (p.left, p.right)) for p in pairs]


def test_like_traits_stand_side_by_side_and_the_rest_alone():
    face, left, right = (
        Picture(*trait, PHOTO) for trait in (("face", None), ("palm", "left"), ("palm", "right"))
    )
    pairs = pair_off([right, face], [face, left])
    named = couples(pairs, lambda picture: picture.position or "face")
    assert named == [("face", "face"), ("right", None), (None, "left")]
    assert len(pair_off([right], [left], "other_position")) == 1


def test_fingers_without_positions_find_their_mates():
    pairs = pair_off([finger(n, 0) for n in (1, 2, 3)], [finger(n, 1) for n in (3, 4, 1)])
    found = dict(zip(couples(pairs, lambda picture: picture.sample), pairs, strict=True))
    assert set(found) == {(1, 1), (3, 3), (2, 4)}
    assert found[2, 4].can_align and not found[2, 4].left.marks
    for pair in (found[1, 1], found[3, 3]):
        marks, (left, top, side, _) = np.array([pair.left.marks, pair.right.marks]), pair.view
        assert marks.shape[1] > 10 and np.median(np.hypot(*(marks[0] - marks[1]).T)) < 12
        assert (np.abs(marks - [left + side / 2, top + side / 2]) <= side / 2 + 0.1).all()


def test_a_picture_is_embedded_once_small_and_without_its_metadata():
    exif, file = Image.Exif(), BytesIO()
    exif[0x010E] = "taken at home"
    Image.new("L", (1500, 2000), 90).save(file, "JPEG", exif=exif)
    picture = Picture("face", None, file.getvalue())
    page = page_of([picture], [picture])
    (data,) = map(b64decode, re.findall(r'href="data:image/jpeg;base64,(.*?)"', page))
    assert max(Image.open(BytesIO(data)).size) <= LONGEST_SIDE and b"at home" not in data
    assert page.count("<use") == 1


def test_a_minutiae_record_is_drawn_with_its_pairs():
    page = page_of([finger(1, 0)], [finger(1, 1)], {"finger/left-ring": 200})
    assert page.count("<path id") == 2 and "minutiae are paired" in page
    assert "Left ring finger: strong likeness" in page and "Score 200" in page


def test_fields_that_differ_are_marked_in_words():
    fields = {"name": "ANN", "born": "1990", "site": "north"}, {"name": "Ann", "born": "1991"}
    assert re.findall(r"(\w+)</bdi> <span[^>]*>≠ differs", page_of([], [], None, fields)) == [
        "Born"
    ]


@pytest.mark.parametrize(
    ("score", "size", "weight"),
    [(5, 2, "none"), (50, 50, "strong"), (50, 5000, "moderate"), (50, 10**6, "weak")],
)
def test_a_likeness_weighs_less_among_more_people(score, size, weight):
    assert weigh("face", score, size).weight == weight


@given(st.floats(-1e4, 1e4), st.integers(0, 10**8))
def test_any_score_can_be_told(score, size):
    assert 1 <= weigh("face", score, size).one_in <= 10**9


def test_what_cannot_be_shown_says_why():
    page = page_of([Picture("face", None, None)], [Picture("face", None, PHOTO[:99])])
    assert re.search("No image was kept.*cannot be shown", page, re.DOTALL)
    assert "nothing to review" in review_page("Review", [])


def test_users_text_stays_text():
    text = '"><b>{{ 007 }}</b>'
    panel = Panel(text, [Picture(text, text, PHOTO)], {text: text})
    page = review_page(text, [Case(text, text, [compare(panel, panel, 1, {text: 1}, 1)])])
    assert "<b>" not in page
    assert "&#34;&gt;&lt;b&gt;{{ 007 }}" in page


def test_it_does_not_load_matplotlib():
    code = "import sys, idsieve.biometrics.evaluation.review; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
