"""Searches the resident gallery for each probe of a chunk."""

from ...biometrics.answers import Answer, Decision
from ...biometrics.samples import Extracted, Rejected
from ...biometrics.search.identify import search
from ...storage.database import Connection
from ...storage.protection import audit
from ...storage.register import galleries, subjects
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
    while not committed:
        erasures = work.erasures()
        probes = [
            _answer(work, request, items, patient) for items in by_subject(work.samples()).values()
        ]
        with work.commit(lightly=True) as db:  # after a power cut the search would just run again
            # After an erasure the answers might name, or be named after, someone who is gone.
            if committed := erasures == work.erasures():
                work.finish(Searched([_describe(work, db, request, *one) for one in probes]))


def _answer(
    work: Work, request: Search, items: list[Extracted | Rejected], patient: bool
) -> tuple[Parts, Answer | None]:
    with work.resident.current(patient) as (gallery, fitted):
        probe = Parts.of(map(fitted.checked, items))
        return probe, search(gallery, probe.extracted, request.options) if probe.extracted else None


def _describe(
    work: Work, db: Connection, request: Search, probe: Parts, answer: Answer | None
) -> Probe:
    job, rejected = work.job, probe.rejected
    name = probe.subject or rejected[0].file
    if answer is None:
        error = "; ".join(f"{one.file}: {one.error}" for one in rejected)
        return Probe(refused=Refused(job.id, name, error, rejected[0].code))
    row = galleries.get(db, job.gallery)
    named = subjects.by_number(db, row.id, [ranked.subject for ranked in answer.ranking])
    candidates = [
        Candidate(rank, named[one.subject].name, one.score, one.traits, one.named)
        for rank, one in enumerate(answer.ranking, 1)
    ]
    if answer.decision == Decision.MATCH:
        audit.record_subjects(db, job.actor, "match", row, [answer.ranking[0].subject], job.id)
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
    return Probe(found)
