import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from idsieve.biometrics.errors import TooLittleDataError
from idsieve.biometrics.fusion.scores import best_of, from_chance, fuse, to_chance
from idsieve.biometrics.fusion.tail import Tail, fit_tail, strictest


def impostors(*shape):
    return from_chance(np.random.default_rng(0).random(shape)).astype(np.float32)


@given(st.lists(st.floats(0.1, 300), min_size=1, max_size=12))
def test_fusion_is_fishers_method(traits):
    expected = from_chance(stats.combine_pvalues(to_chance(traits), "fisher").pvalue + 1e-300)
    fused = fuse(np.array([*traits, np.nan], np.float32)[:, None])[0]
    assert min(fused, 3000) == pytest.approx(expected, abs=0.01)


def test_a_missing_trait_gives_an_impostor_no_edge():
    evidence = impostors(3, 300_000)
    evidence[0, :200_000] = evidence[1, :100_000] = np.nan
    for group in fuse(evidence).reshape(3, -1):
        assert np.mean(group >= 20) == pytest.approx(0.01, rel=0.1)


def test_no_shared_trait_is_no_evidence():
    assert fuse(np.full((2, 1), np.nan, np.float32)).tolist() == [0]


def test_more_samples_give_an_impostor_no_edge():
    best = best_of(impostors(5, 100_000).max(axis=0), 5)
    assert np.mean(best >= 20) == pytest.approx(0.01, rel=0.1)


def test_strong_evidence_is_not_flattened():
    assert best_of([0, 50, 5000], 10) == pytest.approx([0, 40, 4990], abs=0.01)
    weaker, stronger = fuse(np.array([[4000, 5000], [0, 0]], np.float32))
    assert stronger - weaker == pytest.approx(1000, abs=2)


@pytest.mark.parametrize(
    "law", [stats.norm(), stats.expon(), stats.gumbel_r(), stats.beta(8, 20), stats.gamma(3)]
)
def test_a_tail_is_true_within_the_data_and_cautious_beyond(law):
    tail = fit_tail(law.rvs(100_000, random_state=0))
    assert tail.seen == pytest.approx(40, abs=0.5)
    within, beyond = np.array([3, 10, 20, 30]), np.array([50, 70, 90])
    assert tail.evidence(law.isf(to_chance(within))) == pytest.approx(within, abs=1)
    granted = tail.evidence(law.isf(to_chance(beyond)))
    assert (granted < beyond + 1).all()  # the last knot rests on 10 scores
    assert (np.diff(granted) > 3).all()


def test_tied_scores_get_their_true_chance():
    law = stats.poisson(3)
    tail = fit_tail(law.rvs(100_000, random_state=0))
    scores = np.arange(16)
    assert (tail.evidence(scores) < from_chance(law.sf(scores - 1)) + 1).all()


def test_a_mass_of_zeros_does_not_steepen_the_tail():
    scores = np.r_[np.zeros(19_600), np.random.default_rng(0).exponential(size=400)]
    assert fit_tail(scores).evidence(10) < from_chance(0.02 * np.exp(-10))


@pytest.mark.parametrize("scores", [np.arange(50), np.ones(1000), np.full(1000, np.nan)])
def test_scores_that_show_no_tail_are_refused(scores):
    with pytest.raises(TooLittleDataError, match="impostor scores"):
        fit_tail(scores)


@given(st.floats(0, 500))
def test_score_at_inverts_evidence(evidence):
    tail = Tail.from_arrays(fit_tail(impostors(1000)).arrays())
    assert tail.evidence(tail.score_at(evidence)) == pytest.approx(evidence, abs=0.01)


def test_the_strictest_tail_grants_the_least():
    tails = [fit_tail(impostors(1000)), fit_tail(impostors(5000) / 2 + 8)]
    scores = np.linspace(-5, 100, 200)
    least = np.min([tail.evidence(scores) for tail in tails], axis=0)
    assert (strictest(tails).evidence(scores) <= least + 0.01).all()
