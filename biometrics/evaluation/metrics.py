"""Error rates from scores. Higher scores are more alike, and a score at the threshold passes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arrays import Rows
from ..errors import TooLittleDataError

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Rate:
    """A share of trials, with its confidence interval."""

    count: int
    trials: int
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class DetCurve:
    """The detection error trade-off, at rising thresholds. The last one passes nothing."""

    thresholds: NDArray[np.float64]
    false_match_rates: NDArray[np.float64]
    false_non_match_rates: NDArray[np.float64]


def binomial_interval(count: float, trials: float) -> tuple[float, float]:
    """The two-sided Clopper-Pearson interval, which assumes independent trials."""
    from scipy.special import betaincinv

    tail = (1 - CONFIDENCE) / 2
    low = betaincinv(count, trials - count + 1, tail) if count else 0.0
    high = betaincinv(count + 1, trials - count, 1 - tail) if count < trials else 1.0
    return float(low), float(high)


def searches_to_show(share: float) -> int:
    """How many trials with no error it takes for the interval to end at this share."""
    return int(np.ceil(np.log((1 - CONFIDENCE) / 2) / np.log1p(-share)))


def percent(share: float) -> str:
    """To three digits, but never rounded up to 100%."""
    return f"{min(100 * share, 100 if share == 1 else 99.9):.3g}%"


def with_interval(found: Rate) -> str:
    return f"{percent(found.value)} ({percent(found.low)} to {percent(found.high)})"


def rate(count: int, trials: int) -> Rate:
    count, trials = int(count), int(trials)
    return Rate(count, trials, count / max(trials, 1), *binomial_interval(count, trials))


def rate_by_person(events: ArrayLike, people: ArrayLike) -> Rate:
    """The share of true `events`, where one person's trials may be alike.

    The interval is for as many independent trials as would vary as much (Korn and Graubard).
    """
    events, person = np.asarray(events, bool), np.unique(people, return_inverse=True)[1]
    count, trials = int(events.sum()), len(events)
    share, effect = count / max(trials, 1), 1.0
    if 0 < count < trials:
        excess = np.bincount(person, events - share)
        effect = max(effect, float(excess @ excess) / (count * (1 - share)))
    return Rate(count, trials, share, *binomial_interval(count / effect, trials / effect))


def det_curve(genuine: ArrayLike, impostor: ArrayLike) -> DetCurve:
    genuine, impostor = np.sort(genuine, axis=None), np.sort(impostor, axis=None)
    if not len(genuine) or not len(impostor):
        raise TooLittleDataError("error rates need at least one genuine and one impostor score")
    thresholds = np.append(np.union1d(genuine, impostor).astype(np.float64), np.inf)
    return DetCurve(
        thresholds,
        1 - np.searchsorted(impostor, thresholds) / len(impostor),
        np.searchsorted(genuine, thresholds) / len(genuine),
    )


def equal_error_rate(genuine: ArrayLike, impostor: ArrayLike) -> float:
    """Where the DET curve, drawn straight between thresholds, has both errors equal: 0 to 1."""
    curve = det_curve(genuine, impostor)
    excess = curve.false_non_match_rates - curve.false_match_rates
    return float(np.interp(0, excess, curve.false_match_rates))


def mate_ranks(scores: np.ndarray, mates: ArrayLike) -> Rows:
    """The rank, from 1, of column `mates[probe]` in each row of `scores` (probes, subjects).

    A tie counts against the mate, so a matcher that gives everyone one score identifies nobody.
    """
    genuine = scores[np.arange(len(scores)), np.asarray(mates)]
    return (scores >= genuine[:, None]).sum(axis=1)
