from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from idsieve.biometrics.answers import Decision
from idsieve.biometrics.evaluation.decisions import (
    Finding,
    check_promises,
    decision_rates,
    identified_at,
    leading_mates,
)
from idsieve.biometrics.fusion.calibration import MATE_SHARES, Calibration
from idsieve.biometrics.fusion.decision import (
    clearly_different,
    decide,
    match_threshold,
    review_floor,
    settled_share,
)
from idsieve.biometrics.fusion.scores import from_chance, to_chance
from idsieve.biometrics.fusion.tail import Tail

TAIL = Tail(np.array([0.0, 45]), np.array([0.0, 45]), slope=1, seen=45)
WEAK = Calibration(TAIL, np.array([2.0, 8, 14, 17, 21, 27, 32, 42, 52, 60, 90]))
STRONG = Calibration(TAIL, np.array([25.0, 40, 50, 55, 60, 70, 80, 110, 170, 220, 500]))
UNTRUSTED = replace(WEAK, trusted=False)
NOT_SHARED = np.nan


def decision(evidence, calibrations, size=100, fpir=0.001):
    """By default the threshold is 50."""
    return decide(np.array(evidence, np.float32), calibrations, size, fpir).decision


@given(st.floats(1e-9, 0.5), st.integers(1, 10**7))
def test_the_threshold_gives_the_fpir(fpir, subjects):
    chance = to_chance(match_threshold(fpir, subjects))
    assert -np.expm1(subjects * np.log1p(-chance)) == pytest.approx(fpir)


@pytest.mark.parametrize(
    ("evidence", "expected"),
    [
        ([51, 20], Decision.MATCH),
        ([90, 51], Decision.REVIEW),
        ([49, 5], Decision.REVIEW),
        ([25, 5], Decision.REVIEW),
        ([10, 5], Decision.NO_MATCH),
        ([], Decision.NO_MATCH),
    ],
)
def test_one_trait(evidence, expected):
    assert decision([evidence], [WEAK]) == expected


@pytest.mark.parametrize(
    ("weak", "strong", "expected"),
    [
        ([35, 10], [35, 5], Decision.MATCH),  # neither passes alone
        ([12, 20], [150, 5], Decision.MATCH),  # a poor photo
        ([60, 0], [NOT_SHARED, 20], Decision.MATCH),
        ([25, 52], [150, 0], Decision.REVIEW),  # another subject passes on one trait
        ([NOT_SHARED, 52], [150, 0], Decision.REVIEW),
        ([12, 40], [150, 0], Decision.REVIEW),  # the face is much more like another's
        ([90, 5], [8, 5], Decision.REVIEW),  # the palm is a stranger's
        ([15, 15], [10, 5], Decision.NO_MATCH),
        ([15, 22], [10, NOT_SHARED], Decision.REVIEW),  # plausible for a face alone
    ],
)
def test_two_traits(weak, strong, expected):
    assert decision([weak, strong], [WEAK, STRONG]) == expected


@given(st.floats(0, 1000))
def test_an_untrusted_matcher_settles_nothing(evidence):
    assert decision([[evidence]], [UNTRUSTED]) == Decision.REVIEW
    assert decision([[evidence], [5]], [UNTRUSTED, STRONG]) == Decision.REVIEW
    assert not clearly_different(UNTRUSTED, evidence)


def test_a_trusted_trait_can_match_beside_an_untrusted_one():
    assert decision([[1, 2], [90, 5]], [UNTRUSTED, STRONG]) == Decision.MATCH


def test_a_rare_score_is_reviewed_however_well_mates_score():
    assert review_floor([STRONG]) > 45
    assert decision([[35]], [STRONG]) == Decision.REVIEW


def test_a_threshold_beyond_the_data_is_marked():
    evidence = np.array([[99]], np.float32)
    assert not decide(evidence, [WEAK], 10, 0.001).extrapolated
    assert decide(evidence, [WEAK], 1000, 0.001).extrapolated


def test_a_second_trait_raises_the_floor():
    assert review_floor([WEAK]) == pytest.approx(14, abs=0.5)
    assert review_floor([WEAK]) < review_floor([WEAK, WEAK]) < review_floor([WEAK, STRONG])


@pytest.mark.parametrize("size", [10, 150])
def test_settled_share_predicts_the_decisions(size):
    random = np.random.default_rng(0)
    strangers = from_chance(random.random((2000, size)).min(axis=1))
    mates = np.interp(random.random(2000), MATE_SHARES, WEAK.genuine)
    enrolled = decision_rates(
        [decision([pair], [WEAK], size) for pair in zip(mates, strangers, strict=True)]
    )
    unknown = decision_rates([decision([[best]], [WEAK], size) for best in strangers])
    observed = enrolled[Decision.MATCH].value, unknown[Decision.NO_MATCH].value
    assert observed == pytest.approx(settled_share([WEAK], size, 0.001), abs=0.035)
    assert enrolled[Decision.NO_MATCH].value < 0.01


def test_samples_are_held_only_where_true_ones_are_rare():
    assert clearly_different(STRONG, 19)
    assert not clearly_different(STRONG, 21)
    poor = replace(WEAK, genuine=WEAK.genuine / 3)
    assert clearly_different(poor, 6)
    assert not clearly_different(poor, 8)


def test_a_promise_is_kept_broken_or_not_shown():
    strangers = from_chance(np.linspace(0.0005, 1, 1000))
    findings = [promise.finding for promise in check_promises(strangers, 1)]
    assert findings == [Finding.KEPT, Finding.KEPT, Finding.NOT_SHOWN]
    assert check_promises(strangers + 6, 1)[0].finding == Finding.BROKEN


def test_a_mate_who_is_not_first_is_missed_at_any_threshold():
    mates = leading_mates(np.array([[50.0, 1], [99, 98], [9.5, 1], [5, 5]]), [0, 1, 0, 0])
    strangers = np.arange(1, 11)
    assert [identified_at(mates, strangers, fpir) for fpir in (0, 0.1, 1)] == [0.25, 0.5, 0.5]
