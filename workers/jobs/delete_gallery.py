"""Erases a gallery, with its subjects, cases, models and jobs."""

import time

from ...storage.ledger import sweeper, tasks
from ...storage.protection import audit, gallery_erasure
from ...storage.protection.redaction import PAUSE_SECONDS
from ...storage.register import galleries
from ..admin.receipts import copies_of_gallery
from ..dispatch.work import Work
from ..requests import DeleteGallery
from ..results import Deleted


def run(work: Work, request: DeleteGallery) -> None:
    if not work.lease.cursor:
        with work.commit() as db:
            row = galleries.get(db, work.job.gallery)
            samples = sum(galleries.tallies(db, row.id).values())
            work.report(db, Deleted(row.subjects, samples, copies_of_gallery(db, row)))
            audit.record(db, work.job.actor, "erase gallery", row.name, work.job.id)
            gallery_erasure.withdraw(db, row, work.job.id)
            tasks.set_cursor(db, work.lease, 1)
    more = True
    while more:
        time.sleep(PAUSE_SECONDS)
        with work.commit() as db:
            more = gallery_erasure.erase_some(db)
    sweeper.drop_spent_inputs(work.store)
    work.store.empty_wal()
    work.finish()
