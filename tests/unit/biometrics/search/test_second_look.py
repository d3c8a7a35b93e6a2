"""What stands between a search and no_match: slips, held samples, damage and doubt."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from idsieve.biometrics.answers import Decision, Mode, Reason, SearchOptions
from idsieve.biometrics.index.settings import IndexSettings
from idsieve.biometrics.index.training import fit_encoder
from idsieve.biometrics.matchers.finger import looks
from idsieve.biometrics.matchers.finger.synthetic import finger_templates
from idsieve.biometrics.matchers.finger.template import pack, unpack
from idsieve.biometrics.search import dedup, plan, second_look
from idsieve.biometrics.search.enrollment import Likeness, find_matches
from idsieve.biometrics.search.gallery import Batch, Gallery
from idsieve.biometrics.search.identify import search, verify
from idsieve.biometrics.search.wording import Facts, word_review
from tests.support.fingers import FINGER, LEFT, RIGHT, finger, gallery_of, hands

DEFAULT, SIZE = SearchOptions(), 400


def changed(sample, change):
    minutiae = change(unpack(np.frombuffer(sample.template, np.uint8)))
    return replace(sample, template=pack(minutiae).tobytes())


SLIPS = {
    Reason.MIRRORED: lambda sample: changed(sample, looks.mirrored),
    Reason.RESOLUTION: lambda sample: changed(sample, lambda found: looks.scaled(found, 1.6)),
    Reason.OTHER_POSITION: lambda sample: replace(sample, position="right-middle"),
}


def named(answer):
    return [one.subject for one in answer.ranking if one.named]


@pytest.fixture(scope="module")
def indexed():
    gallery, owners = Gallery([FINGER]), np.arange(2 * SIZE, dtype=np.int32) // 2
    templates = finger_templates(np.arange(2 * SIZE), 0)
    gallery.put(np.arange(SIZE), {"finger": Batch(templates, owners, [RIGHT, LEFT] * SIZE)})
    encoder, _ = fit_encoder(FINGER, IndexSettings(), templates, owners)
    gallery.shelves["finger"].use_encoder(encoder)
    return gallery


@pytest.mark.parametrize("slip", SLIPS)
def test_search_verify_enroll_and_dedup_all_name_the_person_and_the_slip(slip):
    # Subject 2 lacks the trait, which must not keep the others from a second look.
    gallery, probe = gallery_of(hands(0), hands(1), hands(2)[1:]), [SLIPS[slip](hands(1, 1)[0])]
    for answer in search(gallery, probe, DEFAULT), verify(gallery, probe, 1, 1e-4):
        assert (answer.decision, answer.code, named(answer)) == (Decision.REVIEW, slip, [1])
    assert verify(gallery, probe, 0, 1e-4).code != slip
    (match,) = find_matches(gallery, probe, 3).matches
    assert (match.found.subject, match.likeness, match.answer.code) == (1, Likeness.LIKELY, slip)
    gallery.put_subject(3, probe)
    pairs = dedup.find_pairs(gallery, np.arange(4), dedup.enrollment_threshold(4))
    assert {(frozenset([p.subject, p.other.subject]), p.code) for p in pairs} == {
        (frozenset([1, 3]), slip)
    }


@pytest.mark.parametrize("mode", list(Mode))
def test_every_mode_takes_the_second_look(indexed, mode):
    probe = [SLIPS[Reason.MIRRORED](hands(7, 1)[0])]
    answer = search(indexed, probe, SearchOptions(mode=mode))
    assert (answer.code, named(answer)) == (Reason.MIRRORED, [7])


def test_a_large_gallery_takes_it_through_the_index_with_the_best_finger(indexed, monkeypatch):
    for module in plan, second_look:
        monkeypatch.setattr(module, "THOROUGH", 100)
    monkeypatch.setattr(indexed.shelves["finger"], "costs", plan.Costs(2 * SIZE, 1e-3, 1e-4, 1e-7))
    screened, screen = [], FINGER.screen
    monkeypatch.setattr(FINGER, "screen", lambda *a: screened.append(len(a[2])) or screen(*a))
    answer = search(indexed, list(map(SLIPS[Reason.MIRRORED], hands(7, 1))), DEFAULT)
    assert (answer.code, named(answer)) == (Reason.MIRRORED, [7])
    assert sum(screened) < 4 * SIZE  # 2 for the first look, and 8 if it were thorough


def test_a_slip_explains_a_contradiction():
    gallery, (right, left) = gallery_of(hands(0), hands(1)), hands(1, 1)
    for probe, code in [
        ([right, SLIPS[Reason.MIRRORED](left)], Reason.MIRRORED),
        ([right, hands(9)[1]], Reason.CONTRADICTION),
    ]:
        for answer in search(gallery, probe, DEFAULT), verify(gallery, probe, 1, 1e-4):
            assert (answer.code, named(answer)) == (code, [1])


@pytest.mark.parametrize("stranger", range(50, 56))
def test_a_strangers_unlabelled_finger_stops_a_match_too(stranger):
    answer = search(gallery_of([finger(0), finger(1)]), [finger(0, 1), finger(stranger)], DEFAULT)
    assert answer.code == Reason.CONTRADICTION


def test_whoever_gave_a_held_sample_is_not_new_and_not_matched():
    gallery = gallery_of(hands(0), hands(1))
    gallery.held = gallery_of([], [finger(70, 0, LEFT)])
    answer = search(gallery, [finger(70, 1, RIGHT)], DEFAULT)
    assert (answer.code, named(answer)) == (Reason.HELD_SAMPLE, [1])
    assert search(gallery, hands(40), DEFAULT).decision == Decision.NO_MATCH
    (match,) = find_matches(gallery, [finger(70, 1)], 2).matches
    assert match.likeness == Likeness.POSSIBLE  # so that it can be enrolled under the right id


def test_a_damaged_template_rules_nobody_out_and_the_intact_one_still_matches():
    gallery, templates = Gallery([FINGER]), finger_templates([0, 1], 0)
    templates[1] = 0
    gallery.put(np.array([0]), {"finger": Batch(templates, np.zeros(2, np.int32), damaged=[1])})
    assert search(gallery, [finger(0, 1)], DEFAULT).decision == Decision.MATCH
    lost = [finger(1, 1)]
    for answer in search(gallery, lost, DEFAULT), verify(gallery, lost, 0, 1e-4):
        assert (answer.code, answer.not_compared) == (Reason.DAMAGED_TEMPLATE, 1)


def test_a_doubt_keeps_search_and_verify_from_no_match_and_gives_the_next_step():
    gallery, doubted = gallery_of(hands(0)), replace(hands(9)[0], doubt="it is wet; dry it")
    for answer in search(gallery, [doubted], DEFAULT), verify(gallery, [doubted], 0, 1e-4):
        assert (answer.code, answer.next_step) == (Reason.DOUBTFUL_SAMPLE, "Dry it.")
        assert "it is wet" in answer.reason
    assert search(gallery, [doubted, hands(9)[1]], DEFAULT).decision == Decision.NO_MATCH


def test_those_who_were_not_compared_are_counted_and_the_next_step_reaches_them():
    gallery = gallery_of(hands(0), hands(1)[1:], hands(2)[1:])
    answer = search(gallery, hands(9)[:1], DEFAULT)
    assert (
        answer.next_step == "Capture a left index finger too: 2 people have no right index finger."
    )
    assert find_matches(gallery, hands(9)[:1], 3).not_compared == 2
    gallery.outdated = {"finger"}
    assert search(gallery, hands(9)[:1], DEFAULT).code == Reason.OUTDATED_TEMPLATES


def test_a_placeholder_is_reported_as_such_and_hides_no_duplicate():
    filler = finger(99, 0, LEFT)
    gallery = gallery_of(*([hands(person)[0], filler] for person in range(4)))
    assert search(gallery, [filler], DEFAULT).code == Reason.PLACEHOLDER
    assert search(gallery, [finger(99, 1, LEFT)], DEFAULT).code == Reason.SEVERAL_MATCH
    again = [hands(2, 1)[0], filler]
    own, shared = find_matches(gallery, again, 4).matches
    assert (own.found.subject, own.answer.code, shared.answer.code) == (2, None, Reason.PLACEHOLDER)
    gallery.put_subject(4, again)
    pairs = dedup.find_pairs(gallery, np.arange(5), 40)
    assert {pair.subject for pair in pairs if not pair.code} == {2, 4}
    assert {pair.subject for pair in pairs if pair.code == Reason.PLACEHOLDER} == set(range(5))


@given(st.integers(0, 99), st.integers(1, 30))
def test_enrollment_names_whoever_a_search_names(indexed, person, kept):
    def few(minutiae):
        arrays = {k: v[: kept + 5] for k, v in vars(minutiae).items() if isinstance(v, np.ndarray)}
        return replace(minutiae, **arrays)

    probe = [changed(hands(person, 1)[0], few)]
    answer, check = search(indexed, probe, DEFAULT), find_matches(indexed, probe, SIZE)
    assert [match.found.subject for match in check.matches] == named(answer)
    assert bool(check.matches) == (answer.decision != Decision.NO_MATCH)


@pytest.mark.parametrize("mode", [Mode.AUTO, Mode.EXHAUSTIVE, Mode.HAMMING])
def test_a_search_among_some_subjects_is_that_of_a_gallery_of_only_them(indexed, mode):
    some, options = np.arange(0, SIZE, 8), SearchOptions(mode=mode)
    alone = gallery_of(*map(hands, some))
    for person in 8, 9, 80:
        expected = search(alone, hands(person, 1), DEFAULT)
        answer = search(indexed, hands(person, 1), options, np.r_[some[::-1], 8, 10**6])
        assert (answer.decision, answer.threshold) == (expected.decision, expected.threshold)
        assert (answer.gallery_size, named(answer)) == (len(some), some[named(expected)].tolist())
        assert {one.subject for one in answer.ranking} <= set(some)
    assert search(indexed, hands(8, 1), options, some[:0]).ranking == []


@pytest.mark.parametrize("code", list(Reason))
def test_every_review_has_a_reason_and_a_next_step_that_name_no_command(code):
    for other in None, "iris":
        for words in word_review(code, Facts("face", other, 2)):
            assert words[0].isupper() or words[0].isdigit()
            assert words.endswith(".") and not any(part in words for part in ("{", "--", "`"))
