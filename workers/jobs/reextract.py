"""Renews, from the kept crops, the templates that another matcher or version made."""

from ...biometrics.samples import Extracted, Rejected
from ...storage.database import Connection
from ...storage.ledger import tasks
from ...storage.register import galleries, samples, subjects
from ...storage.register.samples import StoredSample
from ..dispatch.work import Work
from ..gallery.calibrations import calibrate_where_due
from ..gallery.moving import PAGE, from_kept, move, outdate_models
from ..gallery.refitting import refit_stale
from ..requests import Reextract
from ..results import Reextracted


def run(work: Work, request: Reextract) -> None:
    if request.matcher:
        move(work, request.matcher)
    else:
        _renew_outdated(work)
    calibrate_where_due(work)
    refit_stale(work)
    work.finish(Reextracted())


def _renew_outdated(work: Work) -> None:
    """They are not being searched, so each is put to use as soon as it is made."""
    fitted, after, done = work.resident.fitted(), work.lease.cursor, work.job.done
    stamps = [matcher.stamp for matcher in fitted.matchers.values()]
    counts = galleries.tallies(work.store.db, fitted.row.id)
    total = work.job.total or sum(n for (_, stamp), n in counts.items() if stamp not in stamps)
    while page := samples.stale_after(work.store.db, fitted.row.id, stamps, after, PAGE):
        made = from_kept(work, {one.id: fitted.row.matchers[one.modality] for one in page})
        after, done = page[-1].id, done + len(page)
        with work.commit() as db:
            work.report(db, _renew(db, fitted.row.id, page, made))
            tasks.set_cursor(db, work.lease, after)
            work.show_progress(done, total)


def _renew(
    db: Connection, gallery: int, page: list[StoredSample], made: dict[int, Extracted | Rejected]
) -> Reextracted:
    outcome = Reextracted()
    named = subjects.by_number(db, gallery, [sample.subject for sample in page])
    for sample in page:
        item = made.get(sample.id)
        if isinstance(item, Extracted):
            samples.renew(db, gallery, sample.id, item.stamp, item.template, item.quality)
            outcome.renewed += 1
        elif sample.subject in named:
            error = item.error if item else "no image was kept; enroll its file again"
            outcome.rejected.append(
                Rejected(f"sample {sample.id}", named[sample.subject].name, error)
            )
    outdate_models(db, gallery, {sample.modality for sample in page})
    return outcome
