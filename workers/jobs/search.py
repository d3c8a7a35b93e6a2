"""Searches the resident gallery for each probe of a chunk."""

from ...biometrics.answers import Answer, Decision
from ...biometrics.search import search
from ...storage import audit, galleries, samples, subjects
from ...storage.database import Connection
from .. import fitting
from ..items import Item, by_subject
from ..requests import Queue, Search
from ..results import Candidate, Found, Probe, Refused, Searched
from ..work import Work, probe_sample


def run(work: Work, request: Search) -> None:
    if request.options.needs_index:
        fitting.build_missing_indexes(work)
    patient = work.lease.queue != Queue.SEARCH or request.options.needs_index
    committed = False
    while not committed:
        erasures = work.erasures()
        probes = [
            _answer(work, request, items, patient) for items in by_subject(work.items()).values()
        ]
        with work.commit(lightly=True) as db:  # after a power cut the search would just run again
            # After an erasure the answers might name, or be named after, someone who is gone.
            if committed := erasures == work.erasures():
                work.finish(Searched([_describe(work, db, request, *one) for one in probes]))


def _answer(
    work: Work, request: Search, items: list[Item], patient: bool
) -> tuple[list[Item], Answer | None]:
    with work.resident.current(patient) as (gallery, fitted):
        items = [fitted.checked(item) for item in items]
        probe = [probe_sample(item) for item in items if item.extraction]
        return items, search(gallery, probe, request.options) if probe else None


def _describe(
    work: Work, db: Connection, request: Search, items: list[Item], answer: Answer | None
) -> Probe:
    job, name = work.job, items[0].subject or items[0].file
    rejected = [item.rejection for item in items if item.error]
    if answer is None:
        error = "; ".join(f"{one.file}: {one.error}" for one in rejected)
        return Probe(refused=Refused(job.id, name, error))
    row = galleries.get(db, job.gallery)
    named = subjects.by_number(db, row.id, [ranked.subject for ranked in answer.ranking])
    candidates = [
        Candidate(rank, named[one.subject].name, one.score, one.traits)
        for rank, one in enumerate(answer.ranking, 1)
    ]
    if answer.decision == Decision.MATCH:
        audit.record_subjects(db, job.actor, "match", row, [answer.ranking[0].subject], job.id)
    decision, reason = answer.decision, answer.reason
    if decision == Decision.NO_MATCH and (doubts := [item.doubt for item in items if item.doubt]):
        decision = Decision.REVIEW
        reason = f"Nobody is plausible, but a sample may have been misread: {doubts[0]}."
    if decision == Decision.NO_MATCH and (held := samples.count_held(db, row.id)):
        reason += f" Held samples, {held} in all, were not searched."
    found = Found(
        job.id,
        name,
        decision,
        candidates,
        answer.gallery_size,
        answer.compared,
        answer.not_compared,
        reason,
        answer.threshold,
        answer.extrapolated,
        rejected,
        answer.plan if request.explain else None,
        answer.stages if request.explain else None,
    )
    return Probe(found)
