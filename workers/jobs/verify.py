"""Checks a probe against one subject."""

from ...biometrics.answers import Decision
from ...biometrics.samples import Extracted
from ...biometrics.search.gallery import Gallery
from ...biometrics.search.identify import verify
from ...storage.errors import NotFoundError
from ...storage.ledger.notes import ERASED
from ...storage.protection import audit
from ...storage.register import subjects
from ..dispatch.chunks import Parts
from ..dispatch.work import Work
from ..gallery.resident import read_subject
from ..requests import Verify
from ..results import Verified

_REASONS = {
    Decision.MATCH: "The samples are this subject's.",
    Decision.REVIEW: "The samples may be this subject's, but a person should look.",
    Decision.NO_MATCH: "The samples are not this subject's.",
}


def run(work: Work, request: Verify) -> None:
    with work.store.read() as db:
        fitted = work.resident.fitted()
        if not (claimed := subjects.find(db, fitted.row.id, request.subject)):
            raise NotFoundError("the subject was deleted while the job waited")
        number = subjects.keeper(db, fitted.row.id, claimed).number
        enrolled = read_subject(db, fitted, number)
        items, rejected = Parts.of(map(fitted.checked, work.samples()))
    if errors := [f"{item.file}: {item.error}" for item in rejected]:
        result = Verified(request.subject, error="; ".join(errors))
    else:
        gallery = fitted.new_gallery(sample.modality for sample in enrolled)
        gallery.put_subject(0, enrolled)
        result = _judge(gallery, items, request)
    with work.commit() as db:
        if not subjects.by_number(db, fitted.row.id, [number]):
            result = Verified(ERASED, error="the subject has been deleted")
        action = f"verify: {result.decision or 'error'}"
        audit.record_subjects(db, work.job.actor, action, fitted.row, [number], work.job.id)
        work.finish(result)


def _judge(gallery: Gallery, items: list[Extracted], request: Verify) -> Verified:
    judged = verify(gallery, items, 0, request.fmr)
    if judged is None:
        error = "the subject has no searchable sample of these traits; see `idsieve subject show`"
        return Verified(request.subject, error=error)
    found, verdict = judged[0].ranked(0), judged[1]
    return Verified(
        request.subject,
        verified=verdict.decision == Decision.MATCH,
        decision=verdict.decision,
        reason=_REASONS[verdict.decision],
        score=found.score,
        traits=found.traits,
        threshold=round(verdict.threshold, 2),
        extrapolated=verdict.extrapolated,
    )
