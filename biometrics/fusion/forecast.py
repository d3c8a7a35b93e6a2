"""Predicts the decisions in a gallery of any size, by deciding simulated searches."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..answers import Decision
from ..arrays import Floats
from .calibration import Calibration
from .decision import WEIGHED, Crowd, Witness, decide, match_threshold
from .scores import from_chance, fuse

SEARCHES = 250  # of each kind: the standard error of a share is then at most 3 points
RIVALS = 2 * WEIGHED  # the best strangers on each trait that a simulated search meets


@dataclass(frozen=True)
class Visit:
    """A probe, and what it gets against its mate if it has one: each (traits,)."""

    witnesses: Sequence[Witness]
    evidence: Floats | None = None
    qualities: Floats | None = None


def settled_share(
    calibrations: Sequence[Calibration], subjects: int, fpir: float
) -> tuple[float, float]:
    """The shares of enrolled people's and of strangers' searches that need no review."""
    if not all(calibration.trusted for calibration in calibrations):
        trusted = [calibration for calibration in calibrations if calibration.trusted]
        return settled_share(trusted, subjects, fpir)[0] if trusted else 0.0, 0.0
    returning = list(_usual_visits(calibrations))
    new = (Visit(visit.witnesses) for visit in returning)
    enrolled, strangers = (Counter(simulate(each, subjects, fpir)) for each in (returning, new))
    return enrolled[Decision.MATCH] / SEARCHES, strangers[Decision.NO_MATCH] / SEARCHES


def matched_share(calibration: Calibration, subjects: int, fpir: float) -> float:
    """The share of mates who pass the threshold on one trait. Quick, unlike `settled_share`."""
    pairs = np.minimum.outer(calibration.qualities, calibration.qualities)
    missed = calibration.mates.below(match_threshold(fpir, subjects), pairs).mean()
    return float(1 - missed) * calibration.trusted


def simulate(visits: Iterable[Visit], subjects: int, fpir: float) -> Iterator[Decision]:
    """Each visit's decision among so many subjects, who all have the probe's traits."""
    random = np.random.default_rng(0)
    for visit in visits:
        witnesses, enrolled = visit.witnesses, visit.evidence is not None
        evidence, qualities = _strangers(witnesses, subjects - enrolled, random)
        if visit.evidence is not None and visit.qualities is not None:
            evidence = np.column_stack([visit.evidence, evidence])
            qualities = np.column_stack([visit.qualities, qualities])
        order = np.argsort(-fuse(evidence))
        crowd = Crowd.of(subjects, fpir, witnesses)
        yield decide(evidence[:, order], qualities[:, order], witnesses, crowd).decision


def _usual_visits(calibrations: Sequence[Calibration]) -> Iterator[Visit]:
    """Returning people whose samples are like the gallery's, drawn evenly."""
    random, even = np.random.default_rng(1), (np.arange(SEARCHES) + 0.5) / SEARCHES
    traits = []
    for calibration in calibrations:
        probes, enrolled = random.choice(calibration.qualities, (2, SEARCHES))
        pairs = np.minimum(probes, enrolled)
        mates = calibration.unmoved or calibration.mates
        traits.append([probes, mates.quantile(random.permutation(even), pairs), pairs])
    for probes, evidence, pairs in np.transpose(traits, (2, 1, 0)):
        yield Visit(list(map(Witness, calibrations, probes)), evidence, pairs)


def _strangers(
    witnesses: Sequence[Witness], subjects: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The evidence and qualities of the strangers who lead on some trait: (traits, strangers)."""
    chances = random.random((len(witnesses), min(subjects, RIVALS * len(witnesses))))
    if subjects > chances.shape[1]:
        for trait, own in enumerate(chances):
            # The smallest of many uniform draws are apart by exponential gaps (Renyi, 1953).
            gaps = random.exponential(size=RIVALS) / (subjects - np.arange(RIVALS))
            own[trait * RIVALS :][:RIVALS] = -np.expm1(-np.cumsum(gaps))
    slack = np.array([[witness.calibration.slack] for witness in witnesses])
    qualities = [
        np.minimum(random.choice(witness.calibration.qualities, chances.shape[1]), witness.quality)
        for witness in witnesses
    ]
    return slack * from_chance(chances), np.array(qualities)
