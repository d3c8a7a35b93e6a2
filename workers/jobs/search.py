"""Searches the resident gallery for each probe of a chunk."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from ...biometrics.answers import Answer
from ...biometrics.arrays import Rows
from ...biometrics.samples import Extracted, Fields, Rejected, listed_errors
from ...biometrics.search.identify import search, search_within
from ...storage.database import Connection
from ...storage.register import fields, galleries, subjects
from ..cases.visits import record_search
from ..dispatch.chunks import Parts, by_subject
from ..dispatch.work import Work
from ..gallery.indexes import build_missing_indexes
from ..requests import Queue, Search
from ..results import Candidate, Found, Probe, Refused, Searched


def run(work: Work, request: Search) -> None:
    if request.options.needs_index:
        build_missing_indexes(work)
    patient = work.lease.queue != Queue.SEARCH or request.options.needs_index
    committed = False

    @cache
    def having(where: Fields) -> Rows:
        with work.store.read() as db:
            gallery = galleries.get(db, work.job.gallery).id
            return np.array(fields.having(db, gallery, dict(where)), np.int64)

    while not committed:
        erasures = work.erasures()
        probes = [
            _answer(work, request, items, patient, having)
            for items in by_subject(work.samples()).values()
        ]
        with work.commit(lightly=True) as db:  # after a power cut the search would just run again
            # After an erasure the answers might name, or be named after, someone who is gone.
            if committed := erasures == work.erasures():
                work.finish(Searched([_describe(work, db, request, *one) for one in probes]))


def _answer(
    work: Work,
    request: Search,
    items: list[Extracted | Rejected],
    patient: bool,
    having: Callable[[Fields], Rows],
) -> tuple[Parts, Answer | None]:
    # Before the gallery catches up, so that it knows every one of them.
    where = next((one.fields for one in items if isinstance(one, Extracted)), ())
    among = having(where) if where else None
    with work.resident.current(patient) as (gallery, fitted):
        probe = Parts.of(map(fitted.checked, items))
        if not probe.extracted:
            return probe, None
        if among is None:
            return probe, search(gallery, probe.extracted, request.options)
        return probe, search_within(gallery, probe.extracted, request.options, among)


def _describe(
    work: Work, db: Connection, request: Search, probe: Parts, answer: Answer | None
) -> Probe:
    job, rejected = work.job, probe.rejected
    name = probe.subject or rejected[0].file
    if answer is None:
        error = listed_errors(rejected)
        return Probe(refused=Refused(job.id, name, error, rejected[0].code))
    row = galleries.get(db, job.gallery)
    named = subjects.by_number(db, row.id, [ranked.subject for ranked in answer.ranking])
    candidates = [
        Candidate(rank, named[one.subject].name, one.score, one.traits, one.named)
        for rank, one in enumerate(answer.ranking, 1)
    ]
    found = Found(
        job.id,
        name,
        answer.decision,
        candidates,
        answer.gallery_size,
        answer.compared,
        answer.not_compared,
        answer.reason,
        answer.threshold,
        answer.extrapolated,
        rejected,
        answer.plan if request.explain else None,
        answer.stages if request.explain else None,
        answer.code,
        answer.next_step,
    )
    if request.where:
        others = max(row.subjects - answer.gallery_size, 0)
        told = f" The filter on {' and '.join(request.where)} left out {others:,} of the subjects."
        found = replace(found, reason=found.reason + told, left_out=others)
    return Probe(
        record_search(db, job, row, found, answer, probe.extracted if request.case else None)
    )
