"""Slaps of generated fingers, and NIST's ten-print card."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from idsieve.biometrics.captures import split
from idsieve.biometrics.formats.images import encode_image
from idsieve.biometrics.formats.minutiae_records import write_iso
from idsieve.biometrics.matchers.base import score_matrix
from idsieve.biometrics.matchers.finger.fingertips import find_hand
from idsieve.biometrics.matchers.finger.hands import positions
from idsieve.biometrics.matchers.finger.matcher import MinutiaeMatcher
from idsieve.biometrics.matchers.finger.ridges import resize
from idsieve.biometrics.matchers.finger.skin import find_skin
from idsieve.biometrics.matchers.finger.synthetic import finger_templates
from idsieve.biometrics.matchers.finger.synthetic_images import finger_image
from idsieve.biometrics.matchers.finger.template import unpack
from idsieve.biometrics.modalities import FINGER
from idsieve.biometrics.samples import Entry, Rejected
from tests.support.slaps import POSITIONS, Style, compose

MATCHER = MinutiaeMatcher()
# On white, as a slap's scanner shows them.
PRINTS = [np.minimum(finger_image(person, 0), 235) + 20 for person in range(4)]
SPREAD = Style()
CROWDED = Style(gap=(-20, 0), tilt=(20, 30), phalanges=True)
PAIR = np.hstack(PRINTS[:2])[60:, 90:]


def slap(kind="right-slap", seed=0, style=SPREAD, missing=()):
    return compose(PRINTS[: len(POSITIONS[kind])], kind, seed, style, missing)[0]


def entry(pixels, position=None, dpi=None):
    return Entry("7", "slap.bmp", "finger", position, dpi).holding(encode_image(pixels, "BMP"))


def told(pixels, position=None, dpi=None):
    return [part.position for part in split(entry(pixels, position, dpi))]


def templates(parts):
    return MATCHER.stack([MATCHER.extract(part.sample).template for part in parts])


@pytest.mark.parametrize(("kind", "dpi"), [("left-slap", 500), ("thumbs", 1000)])
def test_touching_tilted_fingers_are_cut_out_and_match(kind, dpi):
    parts = split(entry(resize(slap(kind, 1, CROWDED), dpi / 500), kind, dpi))
    mates = templates(entry(finger_image(person, 1)) for person in range(len(parts)))
    scores = score_matrix(MATCHER.compare, templates(parts), mates)
    assert tuple(part.position for part in parts) == POSITIONS[kind]
    assert scores.diagonal().min() > 30 > scores[~np.eye(len(parts), dtype=bool)].max()


@settings(max_examples=12)
@given(
    st.sampled_from(FINGER.slaps),
    st.integers(0, 1000),
    st.builds(
        Style, st.sampled_from([(-15, 0), (0, 90)]), st.just((0, 35)), st.just(5), st.booleans()
    ),
)
def test_each_fingertip_is_found_where_it_was_laid(kind, seed, style):
    pixels, middles = compose(PRINTS[: len(POSITIONS[kind])], kind, seed, style)
    skin = find_skin(pixels, None)
    hand = find_hand(skin, len(middles))
    found = [tip.middle * np.exp(1j * hand.turn) * skin.cell for tip in hand.tips]
    assert tuple(positions(hand, kind)) == POSITIONS[kind]
    assert abs(found - middles @ [1, 1j]).max() < 120


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_slap_on_its_side_or_upside_down_keeps_its_positions(quarters):
    skin = find_skin(np.rot90(slap(style=Style(phalanges=True)), quarters).copy(), None)
    hand = find_hand(skin, 4)
    assert np.cos(hand.turn + quarters * np.pi / 2) > 0.9
    assert tuple(positions(hand, "right-slap")) == POSITIONS["right-slap"]


@pytest.mark.parametrize(
    ("kind", "missing", "expected"),
    [
        ("right-slap", (1,), ["right-index", "right-ring", "right-little"]),
        ("left-slap", (1,), ["left-little", "left-middle", "left-index"]),
        ("right-slap", (0,), [None] * 3),
        ("right-slap", (3,), [None] * 3),
        ("left-slap", (0, 2), [None] * 2),
        ("thumbs", (0,), [None]),
    ],
)
def test_with_fingers_missing_only_sure_positions_are_given(kind, missing, expected):
    assert told(slap(kind, missing=missing), kind) == expected


def test_a_residue_among_the_fingers_is_no_finger():
    ghost = (255 - 0.04 * (255 - PRINTS[3])).astype(np.uint8)
    pixels = np.hstack([slap(missing=(3,)), np.full((len(slap()), 320), 255, np.uint8)])
    pixels[300:684, -320:] = ghost
    assert told(pixels, "right-slap") == [None] * 3


def test_a_slap_that_belies_its_label_has_no_positions():
    assert told(slap(), "thumbs") == [None] * 4
    assert told(slap(), "right-index") == [None] * 4
    small = resize(PRINTS[0], 0.8)
    left_hand = np.full((1000, 1500), 255, np.uint8)
    corners = (20, 560), (340, 90), (720, 20), (1100, 110)
    for (left, top), pixels in zip(corners, (small, *PRINTS[1:]), strict=True):
        left_hand[top : top + len(pixels), left : left + pixels.shape[1]] = pixels
    assert told(left_hand, "right-slap") == [None] * 4
    assert tuple(told(left_hand, "left-slap")) == POSITIONS["left-slap"]


@pytest.mark.parametrize(("kind", "style"), [("right-slap", CROWDED), ("thumbs", Style((60, 90)))])
def test_an_unlabelled_slap_is_recognised(kind, style):
    assert told(slap(kind, style=style)) == [None] * len(POSITIONS[kind])


def test_a_single_print_is_left_as_it_is():
    scarred = PRINTS[0].copy()
    scarred[:, 150:165] = 255
    with_phalanx = slap(style=Style(phalanges=True), missing=(0, 2, 3))
    framed = [np.pad(pixels, 250, constant_values=255) for pixels in (PRINTS[1], scarred)]
    for pixels in (
        PRINTS[0],
        resize(PRINTS[0], 2.2),
        with_phalanx,
        np.rot90(with_phalanx),
        *framed,
    ):
        assert split(entry(pixels)) == [entry(pixels)]


def test_a_part_is_known_again_whatever_the_slap_is_called():
    labelled, unlabelled, other = (
        [part.digest for part in split(entry(slap(seed=seed), kind))]
        for seed, kind in ((0, "right-slap"), (0, None), (1, None))
    )
    assert labelled == unlabelled and len({*labelled, *other}) == 8


@pytest.mark.parametrize("cuts", [True, False])
def test_no_part_has_a_slaps_position_whatever_the_file_and_the_matcher(cuts):
    blank = entry(np.full((900, 1600), 255, np.uint8), "left-slap")
    record = write_iso(unpack(finger_templates([0], 0)[0]), 13)
    files = [blank, entry(PRINTS[0], "thumbs"), entry(PRINTS[0][:9], "thumbs")]
    files += [blank.holding(record), replace(blank.holding(record), position=None)]
    for one in files:
        assert [part.position for part in split(one, lambda modality: cuts)] == [None]
    assert len(split(entry(slap(), "right-slap"), lambda modality: cuts)) == 4


@settings(max_examples=30)
@given(st.integers(1, 330), st.integers(1, 550), st.floats(0.3, 2.5), st.sampled_from(FINGER.slaps))
def test_any_corner_of_two_prints_gives_parts_with_finger_positions(height, width, scale, kind):
    corner = resize(PAIR[:height, :width], scale)
    assert set(told(corner, kind)) <= {None, *POSITIONS[kind]}


def test_a_sheet_full_of_ridges_is_left_to_be_refused():
    sheet = entry(np.tile(PRINTS[0][100:280, 80:240], (12, 13)))
    assert split(sheet) == [sheet]


def test_two_hands_in_one_image_are_refused():
    (refusal,) = split(entry(np.hstack([slap()] * 2)))
    assert isinstance(refusal, Rejected) and "8 fingers" in refusal.error


def test_nists_plain_fingers_match_their_rolled_ones(data):
    card = (data / "formats/ansi-nist/type-4-tpcard.an2").read_bytes()
    parts = split(Entry("7", "card.an2", None).holding(card))
    rolled = [part for part in parts[:10] if "thumb" not in part.position]
    plain = [part for part in parts[10:] if "thumb" not in part.position]
    scores = score_matrix(MATCHER.compare, templates(plain), templates(rolled))
    assert [rolled[n].position for n in scores.argmax(axis=1)] == [part.position for part in plain]
    assert len(plain) == 8 and scores.max(axis=1).min() > 30
    for part in rolled:
        assert len(split(replace(part, position=None))) == 1
