"""Checks a probe against one subject."""

from dataclasses import replace

from ...biometrics.answers import Answer, Decision, Ranked, Reason
from ...biometrics.samples import listed_errors
from ...biometrics.search.identify import verify
from ...storage.errors import NotFoundError
from ...storage.ledger.notes import ERASED
from ...storage.protection import audit
from ...storage.register import subjects
from ..cases.visits import note_visit
from ..dispatch.chunks import Parts
from ..dispatch.work import Work
from ..gallery.resident import gallery_of_one
from ..requests import Verify
from ..results import Verified


def run(work: Work, request: Verify) -> None:
    with work.store.read() as db:
        fitted = work.resident.fitted()
        if not (claimed := subjects.find(db, fitted.row.id, request.subject)):
            raise NotFoundError("the subject was deleted while the job waited")
        number = subjects.keeper(db, fitted.row.id, claimed).number
        gallery = gallery_of_one(db, fitted, number)
        items, rejected = Parts.of(map(fitted.checked, work.samples()))
    if rejected:
        result = Verified(request.subject, error=listed_errors(rejected))
    else:
        result = _describe(request.subject, verify(gallery, items, 0, request.fmr))
    with work.commit() as db:
        if not subjects.by_number(db, fitted.row.id, [number]):
            result = Verified(ERASED, error="the subject has been deleted")
        if result.verified:
            result = replace(result, last_matched=note_visit(db, fitted.row, number))
        action = f"verify: {result.decision or 'error'}"
        audit.record_subjects(db, work.job.actor, action, fitted.row, [number], work.job.id)
        work.finish(result)


def _describe(subject: str, answer: Answer) -> Verified:
    if answer.code in (Reason.MISSING_TRAIT, Reason.OUTDATED_TEMPLATES):
        return Verified(subject, error="the subject has no searchable sample of these traits")
    found = next(iter(answer.ranking), Ranked(0, 0, {}))
    return Verified(
        subject,
        verified=answer.decision == Decision.MATCH,
        decision=answer.decision,
        reason=answer.reason,
        score=found.score,
        traits=found.traits,
        threshold=answer.threshold,
        extrapolated=answer.extrapolated,
        code=answer.code,
        next_step=answer.next_step,
    )
