"""The search of an in-memory gallery, on generated fingers."""

from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from idsieve.biometrics.answers import Decision, FusionMethod, Mode, Reason, SearchOptions
from idsieve.biometrics.errors import SettingError
from idsieve.biometrics.index.settings import IndexSettings
from idsieve.biometrics.index.training import fit_encoder
from idsieve.biometrics.matchers.finger.synthetic import finger_templates
from idsieve.biometrics.matchers.finger.template import pack, unpack
from idsieve.biometrics.samples import Extracted
from idsieve.biometrics.search import dedup, plan
from idsieve.biometrics.search.enrollment import Likeness, check_fit, find_matches
from idsieve.biometrics.search.gallery import ENROLLED, Batch, Gallery
from idsieve.biometrics.search.identify import search, verify
from idsieve.biometrics.search.probes import group_traits
from idsieve.biometrics.search.scope import Scope
from idsieve.biometrics.search.stages import leading_subjects
from tests.support.fingers import FINGER, LEFT, RIGHT, finger, gallery_of, hands

SIZE = 600


@pytest.fixture(scope="module")
def indexed():
    """Subject n has the fingers 2n and 2n + 1."""
    gallery, owners = Gallery([FINGER]), np.arange(2 * SIZE, dtype=np.int32) // 2
    templates = finger_templates(np.arange(2 * SIZE), 0)
    gallery.put(np.arange(SIZE), {"finger": Batch(templates, owners, [RIGHT, LEFT] * SIZE)})
    gallery.shelves["finger"].use_encoder(
        fit_encoder(FINGER, IndexSettings(), templates, owners)[0]
    )
    return gallery


@pytest.fixture
def index_always_pays(monkeypatch):
    monkeypatch.setattr(plan, "_index_pays", lambda *_: True)


def test_every_default_path_gives_exhaustive_searchs_answer(indexed, index_always_pays):
    for person in [*range(0, SIZE, 20), *range(SIZE, SIZE + 15)]:
        for probe in hands(person, 1), hands(person, 1)[:1]:
            everyone = search(indexed, probe, SearchOptions(mode=Mode.EXHAUSTIVE))
            assert everyone.compared == SIZE
            answer = search(indexed, probe, SearchOptions())
            assert answer.compared < SIZE
            assert (answer.decision, answer.code) == (everyone.decision, everyone.code)
            if everyone.decision == Decision.MATCH:
                assert answer.ranking[0] == everyone.ranking[0]
                assert answer.ranking[0].subject == person


def test_auto_never_says_no_match_where_exhaustive_search_says_review(indexed, index_always_pays):
    codes = set()
    for person, kept in zip(range(45), cycle(range(6, 15))):
        whole = unpack(finger_templates([2 * person], 1)[0])
        parts = {k: v[:kept] for k, v in vars(whole).items() if isinstance(v, np.ndarray)}
        probe = [Extracted("finger", RIGHT, pack(replace(whole, **parts)).tobytes())]
        everyone = search(indexed, probe, SearchOptions(mode=Mode.EXHAUSTIVE))
        codes.add(everyone.code)
        if everyone.decision != Decision.NO_MATCH:
            assert search(indexed, probe, SearchOptions()).decision != Decision.NO_MATCH
    assert {Reason.POSSIBLE_MATCH, Reason.POOR_SAMPLE} <= codes


def test_a_shortlist_that_drops_the_mate_is_widened(indexed, index_always_pays, monkeypatch):
    monkeypatch.setattr("idsieve.biometrics.search.nomination.retrieve", lambda *_: np.arange(10))
    answer = search(indexed, hands(300, 1), SearchOptions())
    assert (answer.decision, answer.ranking[0].subject) == (Decision.MATCH, 300)
    assert "everyone was searched" in answer.plan


@pytest.mark.parametrize("mode", [Mode.PEARSON, Mode.SPEARMAN, Mode.KENDALL, Mode.HAMMING])
@pytest.mark.parametrize("fusion", list(FusionMethod)[:3])
def test_each_measure_and_fusion_rule_finds_mates_within_its_shortlist(indexed, mode, fusion):
    options = SearchOptions(mode=mode, fusion=fusion, shortlist=90)
    answers = [search(indexed, hands(person, 1), options) for person in range(10)]
    assert all(answer.compared <= 90 for answer in answers)
    assert sum(answer.ranking[0].subject == n for n, answer in enumerate(answers)) >= 8


def test_a_users_own_shortlist_never_rules_everyone_out(indexed):
    for options in SearchOptions(shortlist=3), SearchOptions(index_thresholds={"": 50.0}):
        answer = search(indexed, hands(SIZE + 1), options)
        assert answer.decision == Decision.REVIEW
        assert answer.compared <= 3


def test_a_higher_index_threshold_compares_fewer(indexed):
    low, high = (
        search(indexed, hands(7, 1), SearchOptions(index_thresholds={"finger": threshold}))
        for threshold in (1.5, 2.5)
    )
    assert low.compared > high.compared >= 1
    assert high.ranking[0].subject == 7
    with pytest.raises(SettingError, match="for finger too"):
        search(indexed, hands(7, 1), SearchOptions(index_thresholds={"face": 2}))


def test_a_position_meets_only_the_same_or_an_unknown_one():
    gallery = gallery_of([finger(1, 0, RIGHT)], [finger(1, 0, LEFT)], [finger(1, 0, None)])
    for position, expected in (RIGHT, {0, 2}), (LEFT, {1, 2}), (None, {0, 1, 2}):
        answer = search(gallery, [finger(1, 0, position)], SearchOptions())
        assert {one.subject for one in answer.ranking} == expected
        assert (answer.compared, answer.not_compared) == (len(expected), 3 - len(expected))
        assert answer.decision == Decision.REVIEW  # more than one passes


def test_a_search_that_left_someone_out_never_answers_no_match():
    stranger = [finger(99, 0, RIGHT)]
    assert search(gallery_of(hands(0)), stranger, SearchOptions()).decision == Decision.NO_MATCH
    answer = search(gallery_of(hands(0), [finger(5, 0, LEFT)], []), stranger, SearchOptions())
    assert (answer.decision, answer.not_compared) == (Decision.REVIEW, 2)


def test_swapped_hands_are_neither_matched_nor_lost():
    gallery = gallery_of(hands(0), hands(1))
    swapped = [finger(2, 1, LEFT), finger(3, 1, RIGHT)]
    answer = search(gallery, swapped, SearchOptions())
    assert (answer.decision, answer.ranking[0].subject) == (Decision.REVIEW, 1)
    assert find_matches(gallery, swapped, 2).matches[0].found.subject == 1


def test_a_probe_whose_samples_are_of_two_people_is_no_match_for_either():
    gallery, probe = gallery_of(hands(0)), [hands(0, 1)[0], hands(9)[0]]
    assert search(gallery, probe, SearchOptions()).decision == Decision.REVIEW
    assert verify(gallery, probe, 0, 1e-4).decision == Decision.REVIEW


def test_fingers_that_point_at_two_people_give_review(indexed):
    answer = search(indexed, [hands(3)[0], hands(4)[1]], SearchOptions())
    assert answer.decision == Decision.REVIEW
    assert {one.subject for one in answer.ranking[:2]} == {3, 4}


def test_two_impressions_of_one_finger_count_once_and_two_fingers_twice():
    gallery = gallery_of(hands(0))
    assert len(group_traits(gallery, [finger(0, 0), finger(0, 0)])) == 1
    assert len(group_traits(gallery, [finger(0, 0), finger(1, 0)])) == 2
    # One enrolled finger of unknown position must not speak for both of a probe's traits.
    single = gallery_of([finger(0)])
    twice = search(single, [finger(0, 1, RIGHT), finger(0, 1, LEFT)], SearchOptions())
    assert (
        twice.ranking[0].score <= search(single, [finger(0, 1)], SearchOptions()).ranking[0].score
    )


def test_a_probe_of_many_unlabelled_fingers_finds_a_subject_who_has_one():
    gallery = gallery_of(*([finger(number)] for number in range(20)))
    answer = search(gallery, [finger(n) for n in (100, 101, 7, 102, 103)], SearchOptions())
    assert answer.ranking[0].subject == 7
    assert answer.decision != Decision.NO_MATCH


def test_verification_uses_all_of_a_subjects_samples():
    gallery = gallery_of([finger(1), finger(2)], [finger(3)])
    assert verify(gallery, [finger(2)], 0, 1e-4).decision == Decision.MATCH
    assert verify(gallery, [finger(3)], 0, 1e-4).decision != Decision.MATCH
    assert verify(gallery_of(hands(0)[:1]), hands(0)[1:], 0, 1e-4).code == Reason.MISSING_TRAIT


_SAMPLES = st.lists(st.tuples(st.integers(0, 30), st.sampled_from([None, RIGHT, LEFT])), max_size=3)


@given(st.lists(st.tuples(st.integers(0, 8), st.none() | _SAMPLES), max_size=25))
def test_the_gallery_equals_a_dictionary_after_any_changes(changes):
    gallery, expected = Gallery([FINGER]), {}
    for subject, own in changes:
        if own is None:
            gallery.remove(np.array([subject]))
            expected.pop(subject, None)
        else:
            expected[subject] = [finger(number, 0, position) for number, position in own]
            gallery.put_subject(subject, expected[subject])
    assert gallery.having(ENROLLED).tolist() == sorted(expected)
    assert len(gallery) == len(expected)
    for subject, own in expected.items():
        found = gallery.samples_of(subject)
        assert [(s.position, bytes(s.template)) for s in found] == [
            (s.position, bytes(s.template)) for s in own
        ]
    shelf = gallery.shelves["finger"]
    able = {n for n, own in expected.items() if any(s.position != LEFT for s in own)}
    assert set(shelf.owners[shelf.rows(RIGHT)]) == able
    assert gallery.count(gallery.mask("finger", RIGHT)) == len(able)


@given(st.integers(0, 2**32 - 1), st.integers(1, 700))
def test_leading_subjects_are_those_of_a_full_sort(indexed, seed, count):
    shelf = indexed.shelves["finger"]
    rows, scores = shelf.rows(None), np.random.default_rng(seed).permutation(2 * SIZE)
    expected = np.argsort(-scores.reshape(SIZE, 2).max(axis=1))[:count]
    assert leading_subjects(shelf, rows, scores.astype(np.float32), count).tolist() == [*expected]


@pytest.mark.parametrize(
    ("earlier", "new", "misfits"),
    [
        ([finger(0)], [finger(0, 1)], set()),
        ([finger(0)], [finger(9)], {0}),  # a mistyped id
        (hands(0)[:1], hands(9), {0, 1}),  # so is the finger that nothing could be compared with
        (hands(0)[:1], hands(0, 1), set()),
        ([finger(0)], [finger(0, 1), finger(9)], set()),  # the id is right, so this is a new finger
        ([], [finger(0), finger(9)], set()),
        ([], [finger(9, 0, RIGHT), finger(0, 0, RIGHT), finger(0, 1, RIGHT)], {0}),
        (hands(0), [hands(0, 1)[0], hands(9)[1]], {1}),
    ],
)
def test_which_new_samples_are_held(earlier, new, misfits):
    assert check_fit(gallery_of(earlier), 0, new).misfits == misfits


def test_one_matching_trait_is_enough_for_a_duplicate(indexed):
    (match,) = find_matches(indexed, [hands(5)[0], hands(900)[1]], SIZE).matches
    assert (match.found.subject, match.likeness) == (5, Likeness.LIKELY)
    assert find_matches(indexed, hands(900), SIZE).matches == []


@pytest.mark.parametrize("every_pair", [10**6, 10])
def test_dedup_finds_the_planted_pairs_with_and_without_the_index(indexed, monkeypatch, every_pair):
    monkeypatch.setattr(dedup, "EVERY_PAIR", every_pair)
    monkeypatch.setattr(dedup, "SHORTLIST", 30)
    gallery = gallery_of(*(hands(person) for person in range(100)), hands(7, 1), hands(50, 1))
    gallery.shelves["finger"].use_encoder(indexed.shelves["finger"].index.encoder)
    pairs = dedup.find_pairs(gallery, np.arange(102), dedup.pair_threshold(0.01, 102))
    assert {frozenset((pair.subject, pair.other.subject)) for pair in pairs} == {
        frozenset((7, 100)),
        frozenset((50, 101)),
    }


def test_the_plan_follows_equation_1(indexed):
    shelf, traits = indexed.shelves["finger"], group_traits(indexed, hands(0))

    def indexed_traits(screen, scan):
        shelf.costs = plan.Costs(len(shelf), compare=1e-3, screen=screen, scan=scan)
        return len(plan.choose_plan(Scope(indexed), traits, SearchOptions()).indexed)

    try:
        assert indexed_traits(screen=1e-4, scan=1e-6) == 2
        assert indexed_traits(screen=1e-4, scan=1e-4) == 0  # a code costs as much as a match
        assert indexed_traits(screen=1e-7, scan=1e-9) == 0  # everyone takes no time anyway
    finally:
        shelf.costs = None


@pytest.mark.parametrize(
    "change", [{"fpir": 0}, {"fpir": float("nan")}, {"top": 0}, {"shortlist": 0}]
)
def test_impossible_options_are_refused(change):
    with pytest.raises(SettingError):
        replace(SearchOptions(), **change)
