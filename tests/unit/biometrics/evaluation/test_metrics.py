import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyeer.cmc_stats import get_cmc_curve
from pyeer.eer_stats import calculate_roc, get_eer_values
from scipy.optimize import brentq
from scipy.stats import binomtest
from sklearn.metrics import roc_curve

from idsieve.biometrics.errors import TooLittleDataError
from idsieve.biometrics.evaluation import metrics
from tests.support.cmc import cmc_curve

scores = st.lists(st.integers(-20, 20), min_size=1, max_size=40)


@pytest.fixture(scope="module", params=["face-C", "face-G", "finger-left", "finger-right"])
def bssr1(data, request):
    path = data / "scores" / "bssr1" / f"{request.param}.csv.gz"
    return np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(1, 518))


def test_equal_error_rate_agrees_with_pyeer(bssr1):
    genuine, impostor = np.diag(bssr1), bssr1[~np.eye(len(bssr1), dtype=bool)]
    _, false_matches, false_non_matches = calculate_roc(genuine, impostor)
    _, low, high, middle = get_eer_values(false_matches, false_non_matches)
    ours = metrics.equal_error_rate(genuine, impostor)
    assert low - 1e-12 <= ours <= high + 1e-12
    # Whole-number scores leave a wide interval: PyEER takes its middle, we interpolate.
    if np.any(bssr1 % 1):
        assert ours == pytest.approx(middle, abs=0.001)


def test_equal_error_rate_is_where_scikit_learns_roc_crosses(bssr1):
    false_matches, matches, _ = roc_curve(np.eye(len(bssr1)).ravel(), bssr1.ravel())
    crossing = brentq(lambda x: 1 - x - np.interp(x, false_matches, matches), 0, 1)
    ours = metrics.equal_error_rate(np.diag(bssr1), bssr1[~np.eye(len(bssr1), dtype=bool)])
    assert ours == pytest.approx(crossing)


def test_cmc_agrees_with_pyeer(bssr1):
    subjects = np.arange(len(bssr1))
    searches = {}
    for probe, row in enumerate(bssr1):
        order = np.lexsort((subjects == probe, -row))[:20]  # the mate comes last among ties
        searches[probe] = ([probe], [(subject, row[subject]) for subject in order])
    ours = cmc_curve(metrics.mate_ranks(bssr1, subjects), 20)
    assert ours == pytest.approx(get_cmc_curve(searches, 20))


@given(scores, scores)
def test_det_curve_agrees_with_scikit_learn(genuine, impostor):
    labels = [1] * len(genuine) + [0] * len(impostor)
    false_matches, matches, _ = roc_curve(labels, genuine + impostor, drop_intermediate=False)
    curve = metrics.det_curve(genuine, impostor)
    assert curve.false_match_rates == pytest.approx(false_matches[::-1])
    assert curve.false_non_match_rates == pytest.approx(1 - matches[::-1])


@given(scores, scores)
def test_swapping_genuine_and_impostor_mirrors_the_equal_error_rate(genuine, impostor):
    mirrored = 1 - metrics.equal_error_rate(impostor, genuine)
    assert metrics.equal_error_rate(genuine, impostor) == pytest.approx(mirrored)


def test_equal_error_rate_at_the_extremes():
    assert metrics.equal_error_rate([3, 4], [1, 2]) == 0
    assert metrics.equal_error_rate([1, 1], [1, 1]) == 0.5
    with pytest.raises(TooLittleDataError):
        metrics.equal_error_rate([], [1])


@pytest.mark.parametrize(("count", "trials"), [(0, 10), (3, 1000), (7, 7)])
def test_binomial_interval_agrees_with_scipy(count, trials):
    expected = binomtest(count, trials).proportion_ci()
    assert metrics.binomial_interval(count, trials) == pytest.approx(tuple(expected))


def test_a_persons_repeated_trials_do_not_narrow_the_interval():
    events = np.arange(50) < 10
    once = metrics.rate_by_person(events, np.arange(50))
    repeated = metrics.rate_by_person(np.repeat(events, 8), np.repeat(np.arange(50), 8))
    assert (once.low, once.high) == pytest.approx(metrics.binomial_interval(10, 50))
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high))
    assert (repeated.count, repeated.trials) == (80, 400)
