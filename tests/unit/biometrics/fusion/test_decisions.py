from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from idsieve.biometrics.answers import Decision, Reason
from idsieve.biometrics.evaluation.decisions import (
    Finding,
    check_promises,
    identified_at,
    leading_mates,
)
from idsieve.biometrics.fusion.calibration import Calibration
from idsieve.biometrics.fusion.decision import (
    Crowd,
    Witness,
    clearly_different,
    decide,
    match_threshold,
)
from idsieve.biometrics.fusion.forecast import settled_share
from idsieve.biometrics.fusion.mates import Mates
from idsieve.biometrics.fusion.scores import from_chance, fuse, to_chance
from idsieve.biometrics.fusion.tail import Tail

TAIL = Tail(np.array([0.0, 45]), np.array([0.0, 45]), slope=1, seen=45)
WEAK = Calibration(TAIL, Mates.alike(58, 4, 0.005), tolerance=0.03)
# At the qualities 0.1, 0.4 and 1.
CURVES = Mates(np.array([[0.1, 0.4, 1], [25, 110, 300], [1.5, 3.5, 5], [0.1, 0.004, 0.001]]))
STRONG = Calibration(TAIL, CURVES, tolerance=0.005, qualities=np.linspace(0.5, 1, 9))
UNTRUSTED = replace(WEAK, trusted=False)
NOT_SHARED = np.nan
MATCH, NO_MATCH = Decision.MATCH, Decision.NO_MATCH


def decision(evidence, traits, size=100, fpir=0.001):
    """A review's code, or else the decision. By default the threshold is 50."""
    witnesses = [one if isinstance(one, Witness) else Witness(one) for one in traits]
    evidence = np.array(evidence, np.float32)
    evidence = evidence[:, np.argsort(-fuse(evidence), kind="stable")]
    qualities = np.array([[witness.quality] for witness in witnesses]) + 0 * evidence
    crowd = Crowd.of(size, fpir, witnesses)
    verdict = decide(evidence, qualities, witnesses, crowd)
    assert (verdict.code is not None) == (verdict.decision == Decision.REVIEW)
    return verdict.code or verdict.decision


@given(st.floats(1e-9, 0.5), st.integers(1, 10**7))
def test_the_threshold_gives_the_fpir(fpir, subjects):
    chance = to_chance(match_threshold(fpir, subjects))
    assert -np.expm1(subjects * np.log1p(-chance)) == pytest.approx(fpir)


@pytest.mark.parametrize(
    ("evidence", "expected"),
    [
        ([51, 20], MATCH),
        ([90, 51], Reason.SEVERAL_MATCH),
        ([49, 5], Reason.POSSIBLE_MATCH),
        ([27, 5], Reason.POSSIBLE_MATCH),
        ([15, 5], NO_MATCH),
        ([], NO_MATCH),
    ],
)
def test_one_trait(evidence, expected):
    assert decision([evidence], [WEAK]) == expected


@pytest.mark.parametrize(
    ("weak", "strong", "expected"),
    [
        ([35, 10], [35, 5], MATCH),  # neither passes alone
        ([23, 20], [150, 5], MATCH),  # a poor photo
        ([60, 0], [NOT_SHARED, 20], MATCH),
        ([25, 52], [150, 0], Reason.TRAITS_DISAGREE),  # another subject passes on one trait
        ([NOT_SHARED, 52], [150, 0], Reason.TRAITS_DISAGREE),
        ([12, 48], [150, 0], Reason.TRAITS_DISAGREE),  # the face is much more like another's
        ([90, 5], [15, 5], Reason.CONTRADICTION),  # a borrowed photo
        ([3, 5], [150, 5], Reason.CONTRADICTION),
        ([15, 15], [10, 5], NO_MATCH),
        ([30, 15], [3, 5], NO_MATCH),  # a good print overrules a face that is somewhat alike
        ([15, 30], [10, NOT_SHARED], Reason.POSSIBLE_MATCH),  # unless they have no print
    ],
)
def test_two_traits(weak, strong, expected):
    assert decision([weak, strong], [WEAK, STRONG]) == expected


def test_one_score_rules_out_a_good_sample_and_not_a_poor_one():
    evidence = [[47, 40]]
    assert decision(evidence, [Witness(STRONG, 0.9)], 10_000) == NO_MATCH
    assert decision(evidence, [Witness(STRONG, 0.4)], 10_000) == Reason.POOR_SAMPLE


def test_a_weak_trait_cannot_rule_out_a_large_gallery_without_a_second():
    assert decision([[55]], [WEAK], 10**6) == Reason.WEAK_TRAIT
    assert decision([[55, 3], [3, 55]], [WEAK, STRONG], 10**6) == NO_MATCH


def test_a_wide_tolerance_is_not_spent_on_mates_who_cannot_stand_out_from_the_crowd():
    face = Calibration(TAIL, Mates.alike(110, 5, 0.009), tolerance=0.045)
    assert decision([[32]], [face], 10**4) == NO_MATCH
    assert decision([[50]], [face], 10**6) == Reason.WEAK_TRAIT


def test_a_sample_too_poor_to_tell_neither_contradicts_nor_clears():
    poor = Witness(STRONG, 0.1)
    assert decision([[90], [2]], [WEAK, poor]) == MATCH
    assert decision([[2]], [poor]) == Reason.POOR_SAMPLE


def test_a_doubted_sample_clears_nobody_and_still_stops_a_match():
    doubted = Witness(STRONG, doubted=True)
    assert decision([[2]], [doubted]) == Reason.DOUBTFUL_SAMPLE
    assert decision([[90]], [doubted]) == MATCH
    assert decision([[2], [2]], [doubted, STRONG]) == NO_MATCH
    assert decision([[2], [90]], [doubted, STRONG]) == Reason.DOUBTFUL_SAMPLE


@given(st.floats(0, 100), st.floats(0, 100), st.floats(0.45, 1), st.integers(1, 6))
def test_a_weak_trait_never_clears_the_candidate_of_a_strong_one(weak, strong, quality, digits):
    print_, size = Witness(STRONG, quality), 10**digits
    if decision([[strong]], [print_], size) in (MATCH, Reason.POSSIBLE_MATCH):
        assert decision([[weak], [strong]], [WEAK, print_], size) != NO_MATCH


@given(st.floats(0, 100), st.floats(0, 50), st.floats(0, 1), st.integers(0, 6))
def test_more_evidence_or_less_quality_never_brings_no_match(evidence, more, quality, digits):
    size = 10**digits
    if decision([[evidence]], [Witness(STRONG, quality)], size) != NO_MATCH:
        assert decision([[evidence + more]], [Witness(STRONG, quality)], size) != NO_MATCH
        assert decision([[evidence]], [Witness(STRONG, quality / 2)], size) != NO_MATCH


@given(st.floats(0, 1000))
def test_an_untrusted_matcher_settles_nothing(evidence):
    assert decision([[evidence]], [UNTRUSTED]) == Reason.UNCALIBRATED
    assert decision([[evidence], [5]], [UNTRUSTED, STRONG]) == Reason.UNCALIBRATED
    assert not clearly_different(UNTRUSTED, evidence)


def test_a_trusted_trait_can_match_beside_an_untrusted_one():
    assert decision([[1, 2], [90, 5]], [UNTRUSTED, STRONG]) == MATCH


def test_a_rare_score_is_reviewed_however_well_mates_score():
    superb = replace(STRONG, mates=Mates.alike(900, 8, 0))
    assert decision([[48]], [superb]) == Reason.POSSIBLE_MATCH
    assert decision([[46]], [superb]) == NO_MATCH


@pytest.mark.parametrize("quality", [0.1, 0.3, 1])
def test_the_ratio_is_the_mates_density_over_the_strangers(quality):
    edges = np.linspace(0.01, 24, 2400)
    strangers = -np.diff(to_chance(edges))
    failures = CURVES.below(0, quality)
    mates = np.diff(CURVES.below(edges, quality)) + failures * strangers
    assert CURVES.ratio(edges[1:] - 0.005, quality) == pytest.approx(mates / strangers, rel=0.02)
    assert CURVES.below(CURVES.quantile(0.3, quality), quality) == pytest.approx(0.3)


@pytest.mark.parametrize("size", [10, 150])
def test_the_tolerance_bounds_the_lost_and_settled_share_predicts_the_decisions(size):
    random = np.random.default_rng(0)
    strangers = from_chance(random.random((800, size)))
    mates = WEAK.mates.quantile(random.random(800), 1)
    found = np.column_stack([mates, strangers[:, 1:]])
    enrolled, unknown = ([decision([row], [WEAK], size) for row in it] for it in (found, strangers))
    observed = enrolled.count(MATCH) / 800, unknown.count(NO_MATCH) / 800
    assert observed == pytest.approx(settled_share([WEAK], size, 0.001), abs=0.06)
    assert enrolled.count(NO_MATCH) / 800 < WEAK.tolerance


def test_samples_are_called_someone_elses_only_where_true_ones_are_rare():
    assert clearly_different(STRONG, [19, 21]).tolist() == [True, False]
    assert clearly_different(STRONG, [5, 19], quality=0.26).tolist() == [True, False]


def test_a_promise_is_kept_broken_or_not_shown():
    strangers = from_chance(np.linspace(0.0005, 1, 1000))
    findings = [promise.finding for promise in check_promises(strangers, 1)]
    assert findings == [Finding.KEPT, Finding.KEPT, Finding.NOT_SHOWN]
    assert check_promises(strangers + 6, 1)[0].finding == Finding.BROKEN


def test_a_mate_who_is_not_first_is_missed_at_any_threshold():
    mates = leading_mates(np.array([[50.0, 1], [99, 98], [9.5, 1], [5, 5]]), [0, 1, 0, 0])
    strangers = np.arange(1, 11)
    assert [identified_at(mates, strangers, fpir) for fpir in (0, 0.1, 1)] == [0.25, 0.5, 0.5]
