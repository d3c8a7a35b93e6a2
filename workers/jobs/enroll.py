"""Checks a chunk of extracted samples, and commits its subjects whole."""

import secrets

from ...biometrics.kernels.threads import CORES, limit_threads
from ...storage.ledger import jobs, tasks
from ..dispatch.work import Work
from ..gallery.admission import hold_misfits, sort_out
from ..gallery.calibrations import calibrate_where_due
from ..gallery.duplicates import check_duplicates
from ..gallery.indexes import indexes_due
from ..gallery.storing import index_codes, store
from ..requests import BuildIndex, Duplicates, Enroll, to_json


def run(work: Work, request: Enroll) -> None:
    committed = bool(work.lease.cursor)
    while not committed:
        committed = _admit(work, request.duplicates, request.only_new)
    calibrate_where_due(work)
    _finish_and_index(work)


def _admit(work: Work, policy: Duplicates, only_new: bool) -> bool:
    """One enrollment, stage by stage. False if another commit came first, so it must be repeated.

    That is what catches one person enrolled twice at the same moment.
    """
    with work.store.read() as db:
        admission = sort_out(db, work.resident.fitted(), work.samples(), only_new)
    hold_misfits(admission)
    if policy != Duplicates.IGNORE:
        with limit_threads(CORES if len(admission.enrollees) == 1 else 1):  # imports leave a core
            check_duplicates(work, admission, policy)
    codes = index_codes(admission)
    with work.commit() as db:
        if work.resident.fitted() != admission.fitted:
            return False
        store(db, work.job, admission, codes)
        work.report(db, admission.outcome)
        tasks.set_cursor(db, work.lease, 1)
    return True


def _finish_and_index(work: Work) -> None:
    """An index that the gallery has outgrown can take minutes, so it is a job of its own."""
    with work.commit() as db:
        id, gallery = secrets.token_hex(8), work.job.gallery
        due = indexes_due(work) and not jobs.is_under_way(db, BuildIndex.kind, gallery)
        if due:
            jobs.create(db, id, BuildIndex.kind, gallery, work.job.actor, to_json(BuildIndex()))
            jobs.accept(db, id, BuildIndex.closing_queue)
        work.finish()
    if due:
        work.home.wake(id)
