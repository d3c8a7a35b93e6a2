"""Erases a subject or a sample, replaces what was derived from them, and empties the WAL."""

from ...storage.database import Connection
from ...storage.errors import NotFoundError, StoreError
from ...storage.ledger import jobs, notes, sweeper, tasks
from ...storage.protection import audit, erasure, partials
from ...storage.protection.redaction import Redactor
from ...storage.register import galleries, samples, subjects
from ...storage.register.galleries import GalleryRow
from ..admin.receipts import copies_of_subject
from ..dispatch.work import Work
from ..gallery.refitting import refit_stale
from ..requests import Delete, Search
from ..results import Deleted


def run(work: Work, request: Delete) -> None:
    if not work.lease.cursor:
        _erase(work, request)
    sweeper.drop_spent_inputs(work.store)
    partials.remove_abandoned(work.store.folder)
    work.store.empty_wal()  # the subject's own bytes go now, whatever becomes of the refit
    refit_stale(work)
    work.store.empty_wal()
    work.finish()


def _erase(work: Work, request: Delete) -> None:
    with work.store.read() as db:
        gallery, since = galleries.get(db, work.job.gallery), notes.id_of_params(db, work.job.id)
        ahead = _ids_to_erase(db, gallery, request)
    # Old results may be many, so they go first, outside the commit that every search waits for.
    for name in ahead:
        Redactor(db, gallery, name).redact_older(work.store, since)
    with work.commit() as db:
        ids = _ids_to_erase(db, gallery, request)
        found = subjects.find(db, gallery.id, request.subject)
        numbers, action = (
            [found.number] if found else [],
            "erase subject" if ids else "erase sample",
        )
        copies = copies_of_subject(db, gallery, found.number) if found else []
        audit.record_subjects(db, work.job.actor, action, gallery, numbers, work.job.id)
        if ids:
            count = erasure.erase_id(db, gallery, request.subject, since if ids == ahead else 0)
            work.report(db, Deleted(len(numbers), count, copies))
        else:
            assert found and request.sample is not None
            erasure.erase_samples(db, gallery.id, found.number, [request.sample])
            work.report(db, Deleted(0, 1, copies))
        jobs.forbid_retries(db, Search.kind, gallery.name)  # a probe may be theirs
        tasks.set_cursor(db, work.lease, 1)


def _ids_to_erase(db: Connection, gallery: GalleryRow, request: Delete) -> list[str]:
    """Empty if only a sample goes. A subject goes with their last sample."""
    if request.subject == notes.ERASED:
        raise NotFoundError("another job is deleting the subject, or has deleted it")
    subject = subjects.find(db, gallery.id, request.subject)
    if subject and subject.merged_into is not None:
        raise StoreError(
            f"subject {subject.name!r} is merged into subject"
            f" {subjects.keeper(db, gallery.id, subject).name!r};"
            " delete that id to erase both, or unmerge"
        )
    own = [s.id for s in samples.of_subjects(db, gallery.id, [subject.number])] if subject else []
    if request.sample not in (None, *own):
        raise NotFoundError(f"the subject has no sample {request.sample}", "no_sample")
    whole = request.sample is None or own == [request.sample]
    return erasure.ids_of(db, gallery.id, request.subject) if whole else []
