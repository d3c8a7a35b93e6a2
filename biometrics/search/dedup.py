"""Finds people who are enrolled twice, by searching for each subject among the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..answers import Ranked, Reason, SearchOptions
from ..arrays import Rows
from ..fusion.decision import counted_size, match_threshold
from ..fusion.scores import from_chance
from ..index.retrieval import retrieve_many
from ..index.settings import Fusion
from ..kernels.threads import in_parallel
from .gallery import Gallery
from .placeholders import holders
from .plan import fastest_measure
from .probes import Trait, group_traits
from .scope import Scope
from .second_look import hits_among, looks_at
from .stages import index_channels, leading_subjects, weigh

# Up to this many subjects every pair is screened. Past it, each subject gets an index shortlist.
EVERY_PAIR = 8000
SHORTLIST = 4000
SECOND_SHORTLIST = 1000  # for each second look; a pair has two chances, one from either side
FINALISTS = 6  # for each trait. A duplicate passes a high threshold, so it leads the screen too.


@dataclass(frozen=True)
class Pair:
    subject: int
    other: Ranked
    code: Reason | None = None  # a slip that hid it, or that they share a placeholder


def pair_threshold(false_pairs: float, subjects: int) -> float:
    """The score that this many pairs of different people are expected to reach, among all pairs.

    A pair is found from either side, so it counts twice.
    """
    return float(from_chance(min(false_pairs / max(subjects * (subjects - 1), 1), 0.001)))


def enrollment_threshold(subjects: int) -> float:
    """The score at which an enrollment calls two of so many subjects likely duplicates."""
    return match_threshold(SearchOptions.fpir, counted_size(subjects - 1, []))


def find_pairs(gallery: Gallery, subjects: Rows, threshold: float) -> list[Pair]:
    """The pairs that pass, for each of `subjects` against the whole gallery."""
    scope = Scope(gallery)

    def search_some(start: int, stop: int) -> list[Pair]:
        probes = {n: _trusted_traits(gallery, n) for n in subjects[start:stop].tolist()}
        lists = _shortlists(scope, list(probes.values()), SHORTLIST)
        found = zip(probes.items(), lists, strict=True)
        pairs = [pair for probe, among in found for pair in _pairs(*probe, among, threshold)]
        for pair in pairs:
            if not pair.code:
                probes.pop(pair.subject, None)
        return pairs + _second_pairs(scope, probes, threshold)

    return [pair for part in in_parallel(search_some, len(subjects), grain=8) for pair in part]


def _trusted_traits(gallery: Gallery, subject: int) -> list[Trait]:
    traits = group_traits(gallery, gallery.samples_of(subject))
    return [trait for trait in traits if trait.shelf.calibration.trusted]


def needs_index(subjects: int) -> bool:
    return subjects > EVERY_PAIR


def _shortlists(
    scope: Scope, probes: Sequence[Sequence[Trait]], length: int
) -> Sequence[Rows | None]:
    shelves = [shelf for shelf in scope.gallery.shelves.values() if len(shelf)]
    if not needs_index(len(scope)) or not all(shelf.index for shelf in shelves):
        return [None] * len(probes)
    channels = [index_channels(scope, traits, {}) for traits in probes]
    found = retrieve_many(channels, fastest_measure(shelves), Fusion.CONCAT, length)
    return [np.sort(subjects).astype(np.int64) for subjects in found]


def _finalists(subject: int, traits: Sequence[Trait], among: Rows | None) -> Rows:
    finalists = [np.empty(0, np.int64)]
    for trait in traits:
        if len(rows := trait.shelf.rows(trait.position, among)):
            scores = trait.best_scores(trait.shelf.matcher.screen, rows)
            finalists.append(leading_subjects(trait.shelf, rows, scores, FINALISTS + 1))
    return np.setdiff1d(np.concatenate(finalists), [subject])


def _pairs(subject: int, traits: list[Trait], among: Rows | None, threshold: float) -> list[Pair]:
    """One trait is enough, as at enrollment. A placeholder is reported, and links nobody."""
    finalists = _finalists(subject, traits, among)
    evidence, pairs = weigh(traits, finalists), []
    for trait, found in zip(list(traits), evidence.by_trait, strict=True):
        if len(others := holders(trait, evidence.subjects[found >= threshold])):
            shared = weigh([trait], others)
            pairs += [
                Pair(subject, shared.ranked(n), Reason.PLACEHOLDER) for n in range(len(others))
            ]
            traits.remove(trait)
    evidence = weigh(traits, finalists) if pairs else evidence
    evidence = evidence.by(evidence.strengths())
    passing = range((evidence.fused >= threshold).sum())
    return pairs + [Pair(subject, evidence.ranked(place)) for place in passing]


def _second_pairs(scope: Scope, probes: dict[int, list[Trait]], threshold: float) -> list[Pair]:
    """The second look of a search, with all the probes' shortlists drawn together."""
    looks = {subject: looks_at(scope, traits) for subject, traits in probes.items()}
    scouts = [(n, look, list(look.scouts())) for n, own in looks.items() for look in own]
    lists = _shortlists(scope, [traits for *_, traits in scouts], SECOND_SHORTLIST)
    return [
        Pair(subject, hit.found, hit.slip)
        for (subject, look, traits), among in zip(scouts, lists, strict=True)
        for hit in hits_among(
            look, _finalists(subject, traits, among), len(looks[subject]), threshold
        )
    ]
