"""Finds the people enrolled twice, in slices that survive a crash and let enrollments through."""

import time
from dataclasses import replace

import msgspec
import numpy as np

from ...biometrics.answers import Reason
from ...biometrics.search.dedup import (
    Pair,
    enrollment_threshold,
    find_pairs,
    needs_index,
    pair_threshold,
)
from ...biometrics.search.gallery import ENROLLED, Gallery
from ...biometrics.search.wording import word_pair
from ...storage.ledger import jobs, tasks
from ...storage.register import galleries, subjects
from ..cases.opening import Opener
from ..dispatch.work import Work
from ..gallery.indexes import build_missing_indexes
from ..requests import Dedup
from ..results import Deduplicated, Duplicate, Group

SLICE_SECONDS = 2
BATCH = 64


def run(work: Work, request: Dedup) -> None:
    row = work.resident.fitted().row
    if needs_index(row.subjects):
        build_missing_indexes(work)
    threshold = pair_threshold(request.false_pairs, row.subjects)
    least = min(threshold, enrollment_threshold(row.subjects))
    issued, cursor = subjects.issued(work.store.db, row.id), work.lease.cursor
    pairs: list[Pair] = []
    until = time.monotonic() + SLICE_SECONDS
    while cursor < issued:
        with work.resident.current() as (gallery, _):
            numbers = np.arange(cursor, min(cursor + BATCH, issued))
            pairs += find_pairs(gallery, gallery.having(ENROLLED, numbers), least)
        cursor += len(numbers)
        if time.monotonic() >= until:
            break
    with work.resident.current() as (gallery, _):
        not_compared, extrapolated = _reach(gallery, threshold)
    with work.commit() as db:
        opener = Opener(db, galleries.by_id(db, row.id), work.job.actor, work.job.id)
        if pairs:  # their cases outlast the job, should it be stopped
            _sort_out(opener, pairs, threshold)
            work.report(db, pairs)
        if cursor < issued:
            jobs.set_progress(db, work.job.id, cursor, issued)
            tasks.set_cursor(db, work.lease, cursor)
            tasks.give_back(db, work.lease)
            return
        slices = jobs.take_outcomes(db, work.job.id)
        pairs = [pair for text in slices for pair in msgspec.json.decode(text, type=list[Pair])]
        groups, possible, placeholders = _sort_out(opener, pairs, threshold)
        reach = row.subjects, not_compared, round(threshold, 2), extrapolated
        work.finish(Deduplicated(groups, *reach, possible, placeholders))


def _sort_out(
    opener: Opener, pairs: list[Pair], threshold: float
) -> tuple[list[Group], list[Duplicate], list[Group]]:
    """The groups that pass, the pairs that only an enrollment would report, and placeholders."""
    shared = [pair for pair in pairs if pair.code == Reason.PLACEHOLDER]
    pairs = [pair for pair in pairs if pair.code != Reason.PLACEHOLDER]
    groups = _group(opener, [pair for pair in pairs if pair.other.score >= threshold])
    group_of = {name: group for group in groups for name in group.subjects}
    short = [pair for pair in pairs if pair.other.score < threshold]
    possible = [
        link
        for near in _group(opener, short, "possible")
        for link in near.pairs
        if link.subject not in group_of or group_of[link.subject] is not group_of.get(link.other)
    ]
    return groups, sorted(possible, key=lambda link: -link.score), _group(opener, shared)


def _reach(gallery: Gallery, threshold: float) -> tuple[int, bool]:
    """How many subjects have no calibrated template, and whether the threshold is extrapolated."""
    trusted = {m: s.calibration for m, s in gallery.shelves.items() if s.calibration.trusted}
    comparable = gallery.count(sum(gallery.mask(modality, None) for modality in trusted))
    return len(gallery) - comparable, any(threshold > one.seen for one in trusted.values())


def _duplicate(subject: str, other: str, pair: Pair) -> Duplicate:
    found, words = pair.other, word_pair(pair.code) if pair.code else ()
    return Duplicate(subject, other, found.score, found.traits, pair.code, *words)


def _group(opener: Opener, pairs: list[Pair], code: str = "likely") -> list[Group]:
    """Link the pairs into groups, the surest first, leaving out those settled meanwhile."""
    db, gallery = opener.db, opener.gallery.id
    numbers = {number for pair in pairs for number in (pair.subject, pair.other.subject)}
    named = subjects.by_number(db, gallery, subjects.present(db, gallery, sorted(numbers)))
    groups: dict[int, list[tuple[int, int]]] = {}
    links: dict[tuple[int, int], Duplicate] = {}
    for pair in sorted(pairs, key=lambda pair: -pair.other.score):
        first, second = ends = (
            min(pair.subject, pair.other.subject),
            max(pair.subject, pair.other.subject),
        )
        if ends in links or not named.keys() >= {*ends}:
            continue
        if second in subjects.distinct_from(db, gallery, first):
            continue
        case = opener.duplicate(second, replace(pair.other, subject=first), pair.code or code)
        links[ends] = replace(_duplicate(named[first].name, named[second].name, pair), case=case)
        kept, joined = groups.setdefault(first, []), groups.setdefault(second, [])
        if kept is not joined:
            groups |= {number: kept for link in [*joined, ends] for number in link}
            kept += joined
        kept.append(ends)
    return [
        Group(
            [named[number].name for number in sorted({n for link in group for n in link})],
            [links[link] for link in group],
        )
        for group in {id(group): group for group in groups.values()}.values()
    ]
