"""Renews, from the kept crops, the templates that another matcher or version made."""

from dataclasses import replace

from ...biometrics.errors import BadSampleError
from ...biometrics.kernels.threads import in_parallel
from ...biometrics.samples import Entry, Extracted, Rejected
from ...storage.database import Connection
from ...storage.ledger import tasks
from ...storage.register import galleries, models, samples, subjects
from ...storage.register.models import ModelState
from ...storage.register.samples import StoredSample
from ..dispatch.extraction import extract
from ..dispatch.work import Work
from ..gallery.calibrations import calibrate_where_due
from ..gallery.fitted import Fitted
from ..gallery.refitting import refit_stale
from ..requests import Reextract
from ..results import Reextracted

PAGE = 32


def run(work: Work, request: Reextract) -> None:
    fitted, after, done = work.resident.fitted(), work.lease.cursor, work.job.done
    stamps = [matcher.stamp for matcher in fitted.matchers.values()]
    counts = galleries.tallies(work.store.db, fitted.row.id)
    total = work.job.total or sum(n for (_, stamp), n in counts.items() if stamp not in stamps)
    while page := samples.stale_after(work.store.db, fitted.row.id, stamps, after, PAGE):
        items = _extract(work, fitted, page)
        after, done = page[-1].id, done + len(page)
        with work.commit() as db:
            work.report(db, _renew(db, fitted, page, items))
            tasks.set_cursor(db, work.lease, after)
            work.show_progress(done, total)
    refit_stale(work)
    calibrate_where_due(work)
    work.finish(Reextracted())


def _extract(work: Work, fitted: Fitted, page: list[StoredSample]) -> list[Extracted | Rejected]:
    crops = [samples.crop(work.store.db, sample.id) for sample in page]

    def one(sample: StoredSample, crop: bytes | None) -> Extracted | Rejected:
        entry = Entry("", f"sample {sample.id}", sample.modality, data=crop)
        if crop is None:
            return entry.rejected(BadSampleError("no image was kept; enroll its file again"))
        return extract(entry, fitted.row.matchers[sample.modality], kept=True)

    parts = in_parallel(lambda a, b: list(map(one, page[a:b], crops[a:b])), len(page))
    return [item for part in parts for item in part]


def _renew(
    db: Connection, fitted: Fitted, page: list[StoredSample], items: list[Extracted | Rejected]
) -> Reextracted:
    gallery, outcome = fitted.row.id, Reextracted()
    named = subjects.by_number(db, gallery, [sample.subject for sample in page])
    for sample, item in zip(page, items, strict=True):
        if isinstance(item, Extracted):
            samples.renew(db, gallery, sample.id, item.stamp, item.template, item.quality)
            outcome.renewed += 1
        elif sample.subject in named:
            outcome.rejected.append(replace(item, subject=named[sample.subject].name))
    changed = {sample.modality for sample in page}
    for model in models.of_gallery(db, gallery, ModelState.LIVE, ModelState.BUILDING):
        if not model.modality or model.modality in changed:
            models.make_stale(db, model.id)
    return outcome
