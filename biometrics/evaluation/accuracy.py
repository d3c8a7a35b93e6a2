"""From trials to error rates and curves, each with its counts and confidence interval."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..answers import Decision, SearchOptions
from ..fusion.decision import match_threshold
from ..fusion.forecast import simulate
from .decisions import FPIRS, Finding, Promise, miss_curve
from .metrics import DetCurve, Rate, det_curve, equal_error_rate, rate_by_person
from .trials import RANKS, Trial, Trials

BINS = 60
POINTS = 40
MAX_GROUPS = 20
STRICT_FMR = 0.001
MAX_SIMULATED = 1000  # searches of each kind, for a forecast


@dataclass(frozen=True)
class Point:
    x: float
    y: Rate


@dataclass(frozen=True)
class Verification:
    unit: str
    equal_error_rate: Rate
    genuine_count: int
    impostor_count: int
    edges: np.ndarray  # (BINS + 1,)
    genuine: np.ndarray  # (BINS,) counts
    impostor: np.ndarray  # (BINS,) counts
    det: list[Point]  # false non-matches by false match rate
    threshold: float  # the lowest that at most `STRICT_FMR` of these impostors reach
    rejected: Rate  # genuine scores below it


@dataclass(frozen=True)
class Risk:
    """What happened at the threshold for one promised FPIR."""

    fpir: float
    observed: Rate
    finding: Finding
    missed: Rate


@dataclass(frozen=True)
class OpenSet:
    """The outcomes are the product's decisions at its default FPIR."""

    named: Rate  # this and the next three: of enrolled people's searches
    misnamed: Rate
    reviewed: Rate
    lost: Rate
    strangers_named: Rate
    strangers_reviewed: Rate
    risks: list[Risk]
    misses: list[Point]  # by observed FPIR


@dataclass(frozen=True)
class Forecast:
    """The same searches decided again among `size` subjects, with simulated strangers."""

    size: int
    named: Rate  # this and the next two: of enrolled people's searches
    reviewed: Rate
    lost: Rate
    strangers_reviewed: Rate


@dataclass(frozen=True)
class Accuracy:
    """A part is None or empty where the data are too few for it."""

    gallery_size: int
    people: int
    verification: Verification | None
    cmc: list[Point]
    open_set: OpenSet | None
    groups: dict[str, "Accuracy"]
    forecast: Forecast | None = None  # only if a size was asked for

    @property
    def expected(self) -> OpenSet | Forecast | None:
        """The decisions at the size that was asked for, or else at the one measured."""
        return self.forecast or self.open_set


def summarise(trials: Trials, size: int | None = None) -> Accuracy:
    def only(group: str) -> Trials:
        mated = [trial for trial in trials.mated if trial.group == group]
        strangers = [trial for trial in trials.strangers if trial.group == group]
        return replace(trials, mated=mated, strangers=strangers)

    sizes = Counter(trial.group for trial in trials.mated + trials.strangers if trial.group)
    largest = sorted(group for group, _ in sizes.most_common(MAX_GROUPS))
    whole = _summarise(trials, {group: _summarise(only(group), {}) for group in largest})
    return replace(whole, forecast=_forecast(trials, size) if size and whole.open_set else None)


def _forecast(trials: Trials, size: int) -> Forecast | None:
    def again(kind: list[Trial]) -> list[Trial]:
        known = [trial for trial in kind if trial.visit]
        drawn = known[:: -(-len(known) // MAX_SIMULATED) or 1]
        decisions = simulate((t.visit for t in drawn if t.visit), size, SearchOptions.fpir)
        return [replace(trial, decision=now) for trial, now in zip(drawn, decisions, strict=True)]

    mated, strangers = again(trials.mated), again(trials.strangers)
    if not (mated and strangers):
        return None
    return Forecast(
        size,
        _share(mated, lambda t: t.decision == Decision.MATCH),
        _share(mated, lambda t: t.decision == Decision.REVIEW),
        _share(mated, lambda t: t.decision == Decision.NO_MATCH),
        _share(strangers, lambda t: t.decision == Decision.REVIEW),
    )


def _summarise(trials: Trials, groups: dict[str, Accuracy]) -> Accuracy:
    people, ranks = [t.person for t in trials.mated], np.array([t.rank for t in trials.mated])
    depth = min(RANKS, trials.gallery_size) if people else 0
    return Accuracy(
        trials.gallery_size,
        len({trial.person for trial in trials.mated + trials.strangers}),
        _verification(trials),
        [Point(rank, rate_by_person(ranks <= rank, people)) for rank in range(1, depth + 1)],
        _open_set(trials) if trials.calibrated and trials.strangers else None,
        groups,
    )


def _verification(trials: Trials) -> Verification | None:
    genuine, impostor = (
        np.concatenate([[], *(trial.scores for trial in kind)])
        for kind in (trials.mated, trials.strangers)
    )
    if not len(genuine) or not len(impostor):
        return None
    people = [trial.person for trial in trials.mated for _ in trial.scores]
    equal = equal_error_rate(genuine, impostor)
    # The interval is that of the false non-matches at this point. It is the wider of the two.
    errors = np.argsort(np.argsort(genuine)) < round(equal * len(genuine))
    edges = np.histogram_bin_edges(np.r_[genuine, impostor], BINS)
    curve = det_curve(genuine, impostor)
    threshold = float(curve.thresholds[curve.false_match_rates <= STRICT_FMR][0])
    return Verification(
        trials.unit,
        replace(rate_by_person(errors, people), value=equal),
        len(genuine),
        len(impostor),
        edges,
        np.histogram(genuine, edges)[0],
        np.histogram(impostor, edges)[0],
        _trade_off(curve, genuine, people, len(impostor)),
        threshold,
        rate_by_person(genuine < threshold, people),
    )


def _open_set(trials: Trials) -> OpenSet:
    mated, strangers = trials.mated, trials.strangers

    def risk(fpir: float) -> Risk:
        threshold = match_threshold(fpir, max(trials.gallery_size, trials.counted))
        observed = _share(strangers, lambda t: t.best >= threshold)
        missed = _share(mated, lambda t: t.rank > 1 or t.best < threshold)
        return Risk(fpir, observed, Promise(fpir, observed).finding, missed)

    misses = []
    if mated:
        leading = np.array([trial.best if trial.rank == 1 else -np.inf for trial in mated])
        curve = miss_curve(leading, [trial.best for trial in strangers])
        misses = _trade_off(curve, leading, [trial.person for trial in mated], len(strangers))
    return OpenSet(
        _share(mated, lambda t: t.decision == Decision.MATCH and t.rank == 1),
        _share(mated, lambda t: t.decision == Decision.MATCH and t.rank > 1),
        _share(mated, lambda t: t.decision == Decision.REVIEW),
        _share(mated, lambda t: t.decision == Decision.NO_MATCH),
        _share(strangers, lambda t: t.decision == Decision.MATCH),
        _share(strangers, lambda t: t.decision == Decision.REVIEW),
        [risk(fpir) for fpir in FPIRS],
        misses,
    )


def _share(trials: Sequence[Trial], happened: Callable[[Trial], bool]) -> Rate:
    return rate_by_person([happened(trial) for trial in trials], [t.person for t in trials])


def _trade_off(
    curve: DetCurve, genuine: np.ndarray, people: list[int], impostors: int
) -> list[Point]:
    """The curve at false rates from the smallest that the data can show up to 1."""
    rates = np.geomspace(1 / impostors, 1, POINTS)
    thresholds = curve.thresholds[np.searchsorted(-curve.false_match_rates, -rates - 1e-12)]
    return [
        Point(float(rate), rate_by_person(genuine < threshold, people))
        for rate, threshold in zip(rates, thresholds, strict=True)
    ]
