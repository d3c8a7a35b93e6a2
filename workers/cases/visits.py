"""What an answer leaves behind: a line in the audit log, the time of a match, perhaps a case."""

import time
from dataclasses import replace

from ...biometrics.answers import Answer, Decision, Reason
from ...biometrics.samples import Extracted
from ...storage.database import Connection
from ...storage.ledger.jobs import Job
from ...storage.protection import audit
from ...storage.register import subjects
from ...storage.register.galleries import GalleryRow
from ..results import Found
from .opening import Opener


def record_search(
    db: Connection,
    job: Job,
    gallery: GalleryRow,
    found: Found,
    answer: Answer,
    probe: list[Extracted] | None,
) -> Found:
    """With the `probe`, a review opens a case, unless its candidates cannot be the visitor."""
    if found.decision == Decision.MATCH:
        number = answer.ranking[0].subject
        audit.record_subjects(db, job.actor, found.decision, gallery, [number], job.id)
        return replace(found, last_matched=note_visit(db, gallery, number))
    audit.record(db, job.actor, found.decision, gallery.name, job.id)
    if not (probe and found.code and answer.ranking) or found.code == Reason.LEFT_OUT:
        return found
    opener = Opener(db, gallery, job.actor, job.id)
    named = [one for one in answer.ranking if one.named] or answer.ranking
    return replace(found, case=opener.search(probe, named, found.code, [found.reason]))


def note_visit(db: Connection, gallery: GalleryRow, number: int) -> float | None:
    """Returns the time of the visit before. Of two at the same moment, one learns of the other."""
    before = subjects.last_matched(db, gallery.id, number)
    subjects.note_match(db, gallery.id, number, time.time())
    return before
