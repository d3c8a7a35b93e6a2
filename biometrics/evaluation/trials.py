"""Runs the product's search for enrolled people and for strangers, who take turns in folds."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from math import ceil

import numpy as np

from ..answers import Decision, SearchOptions
from ..arrays import Floats, Rows
from ..fusion.decision import counted_size
from ..fusion.fitting import CALIBRATION_SAMPLES, fit_calibration
from ..fusion.forecast import Visit
from ..samples import Extracted
from ..search.gallery import Gallery
from ..search.identify import search
from ..search.probes import group_traits
from ..search.stages import weigh
from .population import Population

FOLDS = 5
RANKS = 20
MAX_PEOPLE = 2000  # of each kind. No error in 1,843 searches shows that an FPIR of 0.001 is kept.
WANTED_SEARCHES = 600  # fewer people than this each give several probes,
MAX_PROBES_EACH = 10  # up to this many
IMPOSTORS_EACH = 50
SECONDS = 30.0  # for each kind of search in each scenario


@dataclass(frozen=True)
class Trial:
    """One search, for someone who is enrolled or for a stranger."""

    person: int
    group: str | None
    scores: Floats  # against the mate, or for a stranger against a sample of the gallery
    rank: int  # the mate's; more than `RANKS` for a stranger, or a mate who is not listed
    best: float  # the first candidate's evidence
    decision: Decision
    visit: Visit | None = None  # what it takes to decide it again in a gallery of another size


@dataclass
class Trials:
    gallery_size: int
    unit: str = "evidence"  # of `Trial.scores`
    calibrated: bool = True  # if not, `Trial.best` and `Trial.decision` mean nothing
    counted: int = 0  # the size that its thresholds were set for, if that is more
    mated: list[Trial] = field(default_factory=list)
    strangers: list[Trial] = field(default_factory=list)


def run_trials(population: Population) -> dict[str, Trials]:
    """The trials of each of the population's scenarios."""
    everyone = np.arange(len(population))
    size = int(np.clip(len(population) // FOLDS, 1, MAX_PEOPLE))
    rounds = min(FOLDS, len(population), ceil(MAX_PEOPLE / size))
    folds = everyone // size
    scenarios = population.scenarios()
    results = {name: Trials(len(population) - size) for name in scenarios}
    for fold in range(rounds):
        gallery = population.enroll(everyone[folds != fold])
        _calibrate(gallery)
        mates = everyone[((folds + 1) % rounds == fold) & (folds != fold)]
        for name, modalities in scenarios.items():
            trials = results[name]
            trials.calibrated &= all(gallery.shelves[m].calibration.trusted for m in modalities)
            calibrations = [gallery.shelves[modality].calibration for modality in modalities]
            trials.counted = counted_size(len(gallery), calibrations)
            for enrolled, numbers in ((True, mates), (False, everyone[folds == fold])):
                deadline = time.monotonic() + SECONDS / rounds
                for number, probe in _probes(population, numbers, modalities, enrolled, rounds):
                    trial = _search(gallery, probe, number, population, enrolled)
                    (trials.mated if enrolled else trials.strangers).append(trial)
                    if time.monotonic() > deadline:
                        break
    return results


def _calibrate(gallery: Gallery) -> None:
    for shelf in gallery.shelves.values():
        if len(shelf):
            sample = shelf.templates[:CALIBRATION_SAMPLES], shelf.owners[:CALIBRATION_SAMPLES]
            shelf.calibration, _ = fit_calibration(shelf.matcher, *sample)


def _probes(
    population: Population, numbers: Rows, modalities: Sequence[str], enrolled: bool, rounds: int
) -> Iterator[tuple[int, list[Extracted]]]:
    """Everyone's first probe comes before anyone's second, since time may run out."""
    by_person = []
    for number in numbers.tolist():
        if probes := population.people[number].probes(modalities, enrolled):
            by_person.append([(number, probe) for probe in probes])
            if len(by_person) * rounds >= MAX_PEOPLE:
                break
    each = np.clip(WANTED_SEARCHES // max(len(by_person) * rounds, 1), 1, MAX_PROBES_EACH)
    for turn in zip_longest(*(probes[:each] for probes in by_person)):
        yield from filter(None, turn)


def _search(
    gallery: Gallery, probe: list[Extracted], number: int, population: Population, enrolled: bool
) -> Trial:
    answer = search(gallery, probe, SearchOptions(top=RANKS))
    listed = [candidate.subject for candidate in answer.ranking]
    rank = listed.index(number) + 1 if number in listed else RANKS + 1
    if enrolled:
        others = np.array([number])
    else:
        random, everyone = np.random.default_rng(number), len(population)
        others = np.sort(random.choice(everyone, min(IMPOSTORS_EACH, everyone), replace=False))
    traits = group_traits(gallery, probe)
    found, visit = weigh(traits, others), None
    if len(found.subjects):
        mate = (found.by_trait[:, 0], found.qualities[:, 0]) if enrolled else ()
        visit = Visit([trait.witness for trait in traits], *mate)
    best, group = answer.ranking[0].score if listed else 0.0, population.people[number].group
    return Trial(number, group, found.fused, rank, best, answer.decision, visit)
