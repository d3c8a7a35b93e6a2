"""Erases a subject or a sample, replaces what was derived from them, and empties the WAL."""

from ...storage import audit, erasure, galleries, ledger, samples, subjects, sweeper, tasks
from ...storage.database import Connection
from ...storage.errors import NotFoundError, StoreError
from ...storage.galleries import GalleryRow
from ...storage.safekeeping import remove_partial
from .. import fitting
from ..requests import Delete, Search
from ..results import Deleted
from ..work import Work


def run(work: Work, request: Delete) -> None:
    if not work.lease.cursor:
        with work.commit() as db:
            work.report(db, _erase(work, db, galleries.get(db, work.job.gallery), request))
            ledger.forbid_retries(db, Search.kind, work.job.gallery)  # a probe may be theirs
            tasks.set_cursor(db, work.lease, 1)
    sweeper.drop_spent_inputs(work.store)
    remove_partial(work.store.path)
    work.store.empty_wal()  # the subject's own bytes go now, whatever becomes of the refit
    if fitting.refit_stale(work):
        work.store.empty_wal()
    work.finish()


def _erase(work: Work, db: Connection, gallery: GalleryRow, request: Delete) -> Deleted:
    subject = subjects.get(db, gallery.id, request.subject)
    if subject.merged_into is not None:
        keeper = subjects.keeper(db, gallery.id, subject).name
        raise StoreError(
            f"{subject.name!r} is merged into {keeper!r}; delete that id to erase both, or unmerge"
        )
    own = [sample.id for sample in samples.of_subjects(db, gallery.id, [subject.number])]
    if request.sample is not None and request.sample not in own:
        raise NotFoundError(
            f"the subject has no sample {request.sample}; see `idsieve subject show`"
        )
    whole = request.sample is None or own == [request.sample]
    action = "erase subject" if whole else "erase sample"
    audit.record_subjects(db, work.job.actor, action, gallery, [subject.number], work.job.id)
    if whole or request.sample is None:
        return Deleted(1, erasure.erase_subject(db, gallery.id, subject.number))
    erasure.erase_samples(db, gallery.id, subject.number, [request.sample])
    return Deleted(0, 1)
