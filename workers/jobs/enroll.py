"""Checks a chunk of extracted samples, and commits its subjects whole."""

import secrets

from ...biometrics.kernels.threads import CORES, limit_threads
from ...biometrics.modalities import DEFAULT_MATCHERS
from ...biometrics.samples import Extracted
from ...storage.database import Connection
from ...storage.ledger import jobs, tasks
from ...storage.protection import audit, erasure
from ...storage.register import galleries, models, samples, subjects
from ...storage.register.models import ModelKind
from ...storage.register.samples import NewSample
from ..dispatch.work import Work
from ..gallery import fitting
from ..gallery.admission import Enrollee, check_duplicates, hold_misfits, sort_out
from ..gallery.fitted import Fitted
from ..requests import BuildIndex, Duplicates, Enroll, to_json
from ..results import Enrolled, Held


def run(work: Work, request: Enroll) -> None:
    # The checks hold for one state of the gallery. If another commit comes first they are made
    # again, and that is what catches one person enrolled twice at the same moment.
    committed = bool(work.lease.cursor)
    while not committed:
        with work.store.read() as db:
            fitted, items, outcome = work.resident.fitted(), work.samples(), Enrolled()
            enrollees = list(sort_out(db, fitted, items, outcome))
        hold_misfits(fitted, enrollees)
        if request.duplicates != Duplicates.IGNORE:
            with limit_threads(CORES if len(enrollees) == 1 else 1):  # an import leaves a core free
                check_duplicates(work, fitted, enrollees, request.duplicates, outcome)
        accepted = [enrollee for enrollee in enrollees if not enrollee.refused]
        codes = _encode(fitted, [item for enrollee in accepted for item in enrollee.new])
        with work.commit() as db:
            if committed := work.resident.fitted() == fitted:
                _store(work, db, fitted, accepted, codes, outcome)
                work.report(db, outcome)
                tasks.set_cursor(db, work.lease, 1)
    _keep_up(work)


def _encode(fitted: Fitted, items: list[Extracted]) -> list[bytes | None]:
    def code(item: Extracted) -> bytes | None:
        encoder, matcher = fitted.encoder(item.modality), fitted.matcher(item.modality)
        return bytes(encoder.encode(matcher, matcher.stack([item.template]))) if encoder else None

    return list(map(code, items))


def _store(
    work: Work,
    db: Connection,
    fitted: Fitted,
    enrollees: list[Enrollee],
    codes: list[bytes | None],
    outcome: Enrolled,
) -> None:
    if not enrollees:
        return
    row = fitted.row
    strangers = [enrollee for enrollee in enrollees if enrollee.number is None]
    numbers = subjects.create(db, row.id, [enrollee.name for enrollee in strangers])
    for enrollee, number in zip(strangers, numbers, strict=True):
        enrollee.origin = enrollee.number = number
    listed = [(one, place, item) for one in enrollees for place, item in enumerate(one.new)]
    first_used = {item.modality for _, _, item in listed} - set(row.matchers)
    galleries.choose_matchers(db, row.id, {name: DEFAULT_MATCHERS[name] for name in first_used})
    ids = samples.add(db, row.id, [_new_sample(*one, row.keep_images) for one in listed])
    for enrollee in enrollees:
        if enrollee.replaced and enrollee.number is not None:
            gone = [one.id for one in enrollee.replaced.values()]
            erasure.drop_replaced(db, row.id, enrollee.number, gone)
    for id, code, (enrollee, place, item) in zip(ids, codes, listed, strict=True):
        if code and (index := fitted.model(ModelKind.INDEX, item.modality)):
            models.add_codes(db, index.id, [(id, code)])
        if item.doubt:
            outcome.doubted.append(item.rejected(item.doubt, "doubted"))
        if place in enrollee.held:
            outcome.held.append(Held(enrollee.name, id, item.file, enrollee.held[place]))
    outcome.subjects, outcome.samples = len(strangers), len(ids)
    changed = [enrollee.number for enrollee in enrollees if enrollee.number is not None]
    audit.record_subjects(db, work.job.actor, "enroll", row, changed, work.job.id)


def _new_sample(enrollee: Enrollee, place: int, item: Extracted, keep_image: bool) -> NewSample:
    assert enrollee.number is not None and enrollee.origin is not None
    before = enrollee.replaced.get(place)
    return NewSample(
        enrollee.number,
        enrollee.origin,
        item.modality,
        item.position or (before.position if before else None),
        item.stamp,
        item.digest,
        item.quality,
        place in enrollee.held,
        item.template,
        item.crop if keep_image else None,
    )


def _keep_up(work: Work) -> None:
    """Refit what the gallery has outgrown. An index can take minutes, so it is a job of its own."""
    fitting.calibrate_where_due(work)
    with work.commit() as db:
        id, gallery = secrets.token_hex(8), work.job.gallery
        due = fitting.indexes_due(work) and not jobs.is_under_way(db, BuildIndex.kind, gallery)
        if due:
            jobs.create(db, id, BuildIndex.kind, gallery, work.job.actor, to_json(BuildIndex()))
            jobs.accept(db, id, BuildIndex.closing_queue)
        work.finish()
    if due:
        work.home.wake(id)
