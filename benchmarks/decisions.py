"""Do decisions keep their promise? Real searches, on people whom the shipped values never saw.

Each row draws galleries at random, calibrates them as a store would, and searches for enrolled
people and strangers. Draws reuse people, so the bounds are somewhat narrower than they should be.
`python -m benchmarks.decisions WORD` runs only the cases whose name begins so.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from rich.console import Console
from rich.table import Table

from idsieve.biometrics.answers import Answer, Decision, SearchOptions
from idsieve.biometrics.evaluation.decisions import (
    FPIRS,
    TOLERANCE,
    Finding,
    Promise,
    check_promises,
    identified_at,
    leading_mates,
)
from idsieve.biometrics.fusion.decision import counted_size, match_threshold
from idsieve.biometrics.fusion.forecast import settled_share
from idsieve.biometrics.fusion.scores import fuse
from idsieve.biometrics.fusion.tail import fit_tail
from idsieve.biometrics.matchers.base import score_matrix
from idsieve.biometrics.search.enrollment import check_fit
from idsieve.biometrics.search.identify import search
from tests.support import datasets

from .people import Population, chimeric, enroll, population, shares
from .results import Result

STRANGERS, MATES = 2000, 800  # searches for each row
DRAWS = 5  # galleries for each row, at least
FORECASTS = 3  # of those, for which `status` is asked
OPTIONS = SearchOptions(top=1)
TITLES = "enrolled: match / review / no_match", "strangers: the same", "status predicts"


@dataclass(frozen=True)
class Case:
    """The targets are in %, and the last two are for the largest gallery."""

    name: str
    parts: Callable[[], list[Population]]  # one population, or two to be made chimeric
    sizes: Sequence[int]
    lost: float
    matched: float | None = None
    cleared: float | None = None


@dataclass
class Trials:
    strangers: list[Answer] = field(default_factory=list)
    mates: list[Answer] = field(default_factory=list)
    misnamed: int = 0
    counted: int = 1  # the size that the thresholds are set for
    forecasts: list[tuple[float, float]] = field(default_factory=list)


def faces(spec: str | None = None) -> Population:
    return population("face/lfw", "face/lfw-strangers", spec=spec)


CASES = (
    Case("faces", lambda: [faces()], (1, 10, 100, 540), 2, 88, 85),
    Case("ORL faces", lambda: [population("face/orl")], (4, 10, 30), 2),
    Case("Yale B faces", lambda: [population("face/yale-b")], (4, 10, 30), 2),
    Case("dlib faces", lambda: [faces("dlib-face")], (10, 100, 540), 2),
    Case("palms", lambda: [population("palm/tongji")], (10, 180), 0.5, 99, 97),
    Case("fingers", lambda: [population(datasets.CROSSMATCH)], (10, 40), 0.5, 99, 97),
    Case("chimeric face + palm", lambda: [faces(), population("palm/tongji")], (180,), 0.5, 98, 97),
)


def try_galleries(parts: Sequence[Population], size: int) -> Trials:
    random, trials = np.random.default_rng(size), Trials()
    for draw in count():
        if draw >= DRAWS and len(trials.strangers) >= STRANGERS and len(trials.mates) >= MATES:
            break
        source = parts[0] if len(parts) == 1 else chimeric(parts[0], parts[1], random)
        people = [source.people[place] for place in random.permutation(len(source.people))]
        people.sort(key=lambda person: not person.enrolled)
        gallery = enroll(source.matchers, [person.enrolled for person in people[:size]])
        if draw < FORECASTS:
            calibrations = [shelf.calibration for shelf in gallery.shelves.values()]
            trials.counted = counted_size(size, calibrations)
            trials.forecasts.append(settled_share(calibrations, size, OPTIONS.fpir))
        if draw < DRAWS or len(trials.strangers) < STRANGERS:
            outside = [probe for person in people[size:] for probe in person.probes]
            for place in random.permutation(len(outside))[: min(STRANGERS // DRAWS, 8 * size)]:
                trials.strangers.append(search(gallery, outside[place], OPTIONS))
        for subject, person in enumerate(people[: min(size, MATES // DRAWS)]):
            if draw < DRAWS or len(trials.mates) < MATES:
                answer = search(
                    gallery, person.probes[random.integers(len(person.probes))], OPTIONS
                )
                trials.mates.append(answer)
                wrong = answer.decision == Decision.MATCH and answer.ranking[0].subject != subject
                trials.misnamed += wrong
    return trials


def look_alikes() -> Iterator[Result]:
    """Each stranger is searched for among the 1 to 4 people who are most like that very photo."""
    source = faces()
    matcher, visits = source.matchers[0], [person.probes[0] for person in source.people]
    templates = matcher.stack([visit[0].template for visit in visits])
    scores = score_matrix(matcher.compare, templates, templates)
    np.fill_diagonal(scores, -np.inf)
    matched = []
    for number, (probe, nearest) in enumerate(zip(visits, np.argsort(-scores), strict=True)):
        gallery = enroll([matcher], [visits[other] for other in nearest[: 1 + number % 4]])
        matched.append(search(gallery, probe, OPTIONS).decision == Decision.MATCH)
    note = (
        f"limit; {sum(matched)} of {len(matched)} strangers named, among their nearest of as many"
    )
    yield Result(
        "look-alikes: observed over promised FPIR",
        np.mean(matched) / OPTIONS.fpir,
        TOLERANCE,
        "x",
        note,
    )


def held_shares(source: Population) -> tuple[float, float]:
    """How often a sample is held: under its own subject's id, and under a mistyped one."""
    people = [person for person in source.people if person.enrolled]
    gallery = enroll(source.matchers, [person.enrolled for person in people])
    held = [
        [
            bool(check_fit(gallery, subject, probe).misfits)
            for subject in (own, (own + 7) % len(people))
        ]
        for own, person in enumerate(people)
        for probe in person.probes
    ]
    own, mistyped = np.mean(held, axis=0)
    return own, mistyped


def bssr1(names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Mates' and strangers' fused evidence on half of the people, with tails from the others."""
    traits = []
    for name in names:
        path = datasets.DATA / "scores" / "bssr1" / f"{name}.csv.gz"
        scores = np.genfromtxt(path, delimiter=",", skip_header=1)[:, 1:]
        fitting, tested = scores[::2, ::2], scores[1::2, 1::2]
        traits.append(fit_tail(fitting[~np.eye(len(fitting), dtype=bool)]).evidence(tested).ravel())
    fused = fuse(np.array(traits)).reshape(tested.shape)
    mates = leading_mates(fused, np.arange(len(fused)))
    np.fill_diagonal(fused, 0)
    return mates, fused.max(axis=1)


def _observed(promise: Promise) -> str:
    note = "" if promise.finding == Finding.KEPT else f" {promise.finding}"
    return f"{promise.observed.value:.4f} ({promise.observed.high:.4f}){note}"


def _run_case(case: Case, table: Table) -> Iterator[Result]:
    name, parts, worst, lost, error = case.name, case.parts(), 0.0, 0.0, 0.0
    for size in case.sizes:
        trials = try_galleries(parts, size)
        # The first candidate is a second look's hit if there is one, so those count too.
        scores = [answer.ranking[0].score for answer in trials.strangers]
        promises = check_promises(scores, trials.counted)
        mates, strangers = shares(trials.mates), shares(trials.strangers)
        predicted = 100 * np.mean(trials.forecasts, axis=0)
        cells = (" / ".join(f"{x:.1f}" for x in row) for row in (mates, strangers, predicted))
        table.add_row(name, str(size), *map(_observed, promises), *cells, str(trials.misnamed))
        worst = max(worst, *(promise.observed.value / promise.fpir for promise in promises))
        lost = max(lost, mates[2])
        error = max(error, *abs(predicted - [mates[0], strangers[2]]))
    note = "limit; the worst gallery size"
    yield Result(f"{name}: observed over promised FPIR", worst, TOLERANCE, "x", note)
    yield Result(f"{name}: enrolled people given no_match", lost, case.lost, "%", note)
    yield Result(f"{name}: error of status's prediction", error, 10, "points", note)
    accepted = np.prod([part.accepted for part in parts])
    note = (
        f"target; among {size}; the {1 - accepted:.1%} of probes that are refused count as misses"
    )
    if case.matched and case.cleared:
        yield Result(f"{name}: matched", accepted * mates[0], case.matched, "%", note, False)
        yield Result(f"{name}: cleared", accepted * strangers[2], case.cleared, "%", note, False)
    if case.matched and len(parts) == 1:
        own, mistyped = held_shares(parts[0])
        note = f"target; {own:.1%} of true samples are held too"
        yield Result(f"{name}: mistyped ids caught", 100 * mistyped, 99, "%", note, False)


def run(words: Sequence[str] = ("",)) -> Iterator[Result]:
    table = Table("", "gallery", *(f"FPIR {fpir} (bound)" for fpir in FPIRS), *TITLES, "misnamed")
    for case in CASES:
        if any(case.name.startswith(word) for word in words):
            yield from _run_case(case, table)
    if any("look-alikes".startswith(word) for word in words):
        yield from look_alikes()
    same_people = Table("BSSR1", *map(str, FPIRS), "identified at 0.01", "at an observed 0.01")
    face, left, right = "face-C", "finger-left", "finger-right"
    for names in ([face], [right], [face, right], [left, right], [face, left, right]):
        mates, strangers = bssr1(names)
        promises = check_promises(strangers, len(strangers) - 1)
        named = np.mean(mates >= match_threshold(0.01, len(mates)))
        rates = f"{named:.1%}", f"{identified_at(mates, strangers, 0.01):.1%}"
        same_people.add_row(" + ".join(names), *map(_observed, promises), *rates)
    Console(width=240).print(table, same_people)


if __name__ == "__main__":
    print(*run(sys.argv[1:] or [""]), sep="\n")
