"""Do decisions keep their promise? Real searches, on people whom the shipped values never saw.

Each row draws galleries at random, calibrates them as a store would, and searches for enrolled
people and strangers. Draws reuse people, so the bounds are somewhat narrower than they should be.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from rich.console import Console
from rich.table import Table

from idsieve.biometrics.answers import Decision, SearchOptions
from idsieve.biometrics.evaluation.decisions import (
    FPIRS,
    TOLERANCE,
    Finding,
    Promise,
    check_promises,
    decision_rates,
    identified_at,
    leading_mates,
)
from idsieve.biometrics.fusion.decision import match_threshold
from idsieve.biometrics.fusion.scores import fuse
from idsieve.biometrics.fusion.tail import fit_tail
from idsieve.biometrics.search.enrollment import check_fit
from idsieve.biometrics.search.identify import search
from tests.support import datasets

from .people import Population, chimeric, enroll, population
from .results import Result

STRANGERS, MATES = 3000, 1000  # searches for each row
DRAWS = 10  # galleries for each row, at least
BY_DEFAULT, AT_ONE_PERCENT = SearchOptions(top=1), SearchOptions(top=1, fpir=0.01)
TITLES = (
    "identified at 0.01",  # first, and above the threshold for a promised FPIR of 0.01
    "as match",  # less those that a second passing subject or a trait at odds sends to review
    "at observed 0.01",
    "enrolled: match / review / no_match",  # by default, in %
    "strangers: the same",
)


@dataclass
class Trials:
    strangers: list[float] = field(default_factory=list)  # the best candidate's evidence
    mates: list[float] = field(default_factory=list)
    matched: list[bool] = field(default_factory=list)  # rightly matched, when asked for FPIR 0.01
    stranger_decisions: list[Decision] = field(default_factory=list)
    mate_decisions: list[Decision] = field(default_factory=list)


def try_galleries(parts: Sequence[Population], size: int, strangers: int = STRANGERS) -> Trials:
    """Search galleries of `size`, drawn from one population or from two made chimeric."""
    random, trials = np.random.default_rng(size), Trials()
    for draw in count():
        if draw >= DRAWS and len(trials.strangers) >= strangers and len(trials.mates) >= MATES:
            break
        source = parts[0] if len(parts) == 1 else chimeric(parts[0], parts[1], random)
        people = [source.people[place] for place in random.permutation(len(source.people))]
        people.sort(key=lambda person: not person.enrolled)
        gallery = enroll(source.matchers, [person.enrolled for person in people[:size]])
        outside = [probe for person in people[size:] for probe in person.probes]
        for place in random.permutation(len(outside))[: min(strangers // DRAWS, 4 * size)]:
            answer = search(gallery, outside[place], BY_DEFAULT)
            trials.strangers.append(answer.ranking[0].score)
            trials.stranger_decisions.append(answer.decision)
        for subject, person in enumerate(people[: min(size, 2 * MATES // DRAWS)]):
            if draw < DRAWS or len(trials.mates) < MATES:
                probe = person.probes[random.integers(len(person.probes))]
                answer = search(gallery, probe, AT_ONE_PERCENT)
                first = answer.ranking[0]
                trials.mates.append(first.score if first.subject == subject else -np.inf)
                trials.matched.append(
                    first.subject == subject and answer.decision == Decision.MATCH
                )
                trials.mate_decisions.append(search(gallery, probe, BY_DEFAULT).decision)
    return trials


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


def _shares(decisions: Sequence[Decision]) -> str:
    return " / ".join(f"{100 * rate.value:.1f}" for rate in decision_rates(decisions).values())


def run() -> Iterator[Result]:
    faces, palms = population("face/lfw", "face/lfw-strangers"), population("palm/tongji")
    # Name, populations, gallery sizes, and the targets in %: identified, and lost to no_match.
    cases = (
        ("faces", [faces], (10, 100, 200, 540), 75, 3),
        ("palms", [palms], (10, 50, 180), 98, 1),
        ("CrossMatch fingers", [population(datasets.CROSSMATCH)], (10, 40), 99, 1),
        ("chimeric face + palm", [faces, palms], (10, 50, 180), 99.5, 1),
    )
    table = Table("", "gallery", *(f"FPIR {fpir} (bound)" for fpir in FPIRS), box=None)
    for title in TITLES:
        table.add_column(title)
    for name, parts, sizes, identified, lost in cases:
        worst, most_lost = 0.0, 0.0
        for size in sizes:
            trials = try_galleries(parts, size)
            promises, matched = check_promises(trials.strangers, size), np.mean(trials.matched)
            named = np.mean(np.array(trials.mates) >= match_threshold(0.01, size))
            best = identified_at(trials.mates, trials.strangers, 0.01)
            rates = _shares(trials.mate_decisions), _shares(trials.stranger_decisions)
            cells = *map(_observed, promises), *(f"{x:.1%}" for x in (named, matched, best)), *rates
            table.add_row(name, str(size), *cells)
            worst = max(worst, *(promise.observed.value / promise.fpir for promise in promises))
            missed = decision_rates(trials.mate_decisions)[Decision.NO_MATCH]
            most_lost = max(most_lost, missed.value)
        refused = 1 - np.prod([part.accepted for part in parts])
        note = f"target; gallery of {size}; a further {refused:.1%} of probes are refused"
        yield Result(f"{name}: identified at FPIR 0.01", 100 * named, identified, "%", note, False)
        note = "limit; the worst gallery size"
        yield Result(f"{name}: observed over promised FPIR", worst, TOLERANCE, "x", note)
        yield Result(f"{name}: enrolled people given no_match", 100 * most_lost, lost, "%", note)
        if len(parts) == 1:
            own, mistyped = held_shares(parts[0])
            note = f"target; {own:.1%} of true samples are held too"
            yield Result(f"{name}: mistyped ids caught", 100 * mistyped, 99, "%", note, False)

    face, left, right = "face-C", "finger-left", "finger-right"
    for names in ([face], [right], [face, right], [left, right], [face, left, right]):
        mates, strangers = bssr1(names)
        promises = check_promises(strangers, len(strangers) - 1)
        named = np.mean(mates >= match_threshold(0.01, len(mates)))
        shares = f"{named:.1%}", "", f"{identified_at(mates, strangers, 0.01):.1%}"
        table.add_row(
            f"BSSR1 {'+'.join(names)}", str(len(mates)), *map(_observed, promises), *shares
        )
    Console(width=240).print(table)
