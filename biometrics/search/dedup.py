"""Finds people who are enrolled twice, by searching for each subject among the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..answers import Ranked
from ..arrays import Rows
from ..fusion.scores import from_chance
from ..index.retrieval import retrieve_many
from ..index.settings import Fusion
from ..kernels.threads import in_parallel
from .gallery import Gallery
from .plan import fastest_measure
from .probes import Trait, group_traits
from .stages import index_channels, leading_subjects, weigh

# Up to this many subjects every pair is screened. Past it, each subject gets an index shortlist.
EVERY_PAIR = 8000
SHORTLIST = 4000
FINALISTS = 6  # for each trait. A duplicate passes a high threshold, so it leads the screen too.


@dataclass(frozen=True)
class Pair:
    subject: int
    other: Ranked


def pair_threshold(false_pairs: float, subjects: int) -> float:
    """The score that this many pairs of different people are expected to reach, among all pairs.

    A pair is found from either side, so it counts twice.
    """
    return float(from_chance(min(false_pairs / max(subjects * (subjects - 1), 1), 0.001)))


def find_pairs(gallery: Gallery, subjects: Rows, threshold: float) -> list[Pair]:
    """The pairs that pass, for each of `subjects` against the whole gallery."""

    def search_some(start: int, stop: int) -> list[Pair]:
        numbers = subjects[start:stop].tolist()
        probes = [_trusted_traits(gallery, subject) for subject in numbers]
        lists = _shortlists(gallery, probes)
        found = zip(numbers, probes, lists, strict=True)
        return [pair for probe in found for pair in _pairs(*probe, threshold)]

    return [pair for part in in_parallel(search_some, len(subjects), grain=8) for pair in part]


def _trusted_traits(gallery: Gallery, subject: int) -> list[Trait]:
    traits = group_traits(gallery, gallery.samples_of(subject))
    return [trait for trait in traits if trait.shelf.calibration.trusted]


def needs_index(subjects: int) -> bool:
    return subjects > EVERY_PAIR


def _shortlists(gallery: Gallery, probes: Sequence[Sequence[Trait]]) -> Sequence[Rows | None]:
    shelves = [shelf for shelf in gallery.shelves.values() if len(shelf)]
    if not needs_index(len(gallery)) or not all(shelf.index for shelf in shelves):
        return [None] * len(probes)
    channels = [index_channels(traits, {}) for traits in probes]
    found = retrieve_many(channels, fastest_measure(shelves), Fusion.CONCAT, SHORTLIST)
    return [np.sort(subjects).astype(np.int64) for subjects in found]


def _pairs(subject: int, traits: list[Trait], among: Rows | None, threshold: float) -> list[Pair]:
    finalists = [np.empty(0, np.int64)]
    for trait in traits:
        rows = trait.shelf.rows(trait.position, among)
        if len(rows):
            scores = trait.best_scores(trait.shelf.matcher.screen, rows)
            finalists.append(leading_subjects(trait.shelf, rows, scores, FINALISTS + 1))
    evidence = weigh(traits, np.setdiff1d(np.concatenate(finalists), [subject]))
    return [Pair(subject, evidence.ranked(n)) for n in range((evidence.fused >= threshold).sum())]
