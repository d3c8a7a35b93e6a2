"""Writes what admission has let in: subjects, samples, index codes, fields and cases."""

from dataclasses import replace

from ...biometrics.modalities import DEFAULT_MATCHERS
from ...biometrics.samples import Extracted, Rejected
from ...biometrics.search.enrollment import Likeness
from ...storage.database import Connection
from ...storage.ledger.jobs import Job
from ...storage.protection import audit, erasure
from ...storage.register import fields, galleries, models, samples, subjects
from ...storage.register.models import ModelKind
from ...storage.register.samples import NewSample
from ..cases.opening import Opener
from ..results import Held
from .admission import Admission, Enrollee


def index_codes(admission: Admission) -> list[bytes | None]:
    """The code of each sample that will be stored, made before the store is locked."""
    fitted = admission.fitted

    def code(sample: Extracted) -> bytes | None:
        encoder, matcher = fitted.encoder(sample.modality), fitted.matcher(sample.modality)
        return bytes(encoder.encode(matcher, matcher.stack([sample.template]))) if encoder else None

    return [code(sample) for one in admission.enrollees if not one.refused for sample in one.new]


def store(db: Connection, job: Job, admission: Admission, codes: list[bytes | None]) -> None:
    row, opener = admission.fitted.row, Opener(db, admission.fitted.row, job.actor, job.id)
    accepted = [one for one in admission.enrollees if not one.refused]
    known = [one for one in (*accepted, *admission.unchanged) if one.number is not None]
    strangers = [one for one in accepted if one.number is None]
    if accepted:
        _store_samples(db, admission, accepted, codes, opener)
    fields.change(db, row.id, {s.origins[id]: s.fields[id] for s in strangers for id in s.fields})
    updated = fields.change(db, row.id, _field_changes(db, admission, known))
    admission.outcome.updated = len(updated)
    _report_lookalikes(admission, opener)
    done = {"enroll": _numbers(accepted), "fields set": updated}
    for action, numbers in done.items():
        audit.record_subjects(db, job.actor, action, row, numbers, job.id)


def _numbers(enrollees: list[Enrollee]) -> list[int]:
    return [one.number for one in enrollees if one.number is not None]


def _field_changes(
    db: Connection, admission: Admission, known: list[Enrollee]
) -> dict[int, dict[str, str]]:
    """A mistyped id must not name anyone, so a field changes only on a sample's word.

    It stays with the id that it came under, so that undoing a merge gives each their own.
    """
    changes = {}
    for one, id in [(each, id) for each in known for id in each.fields]:
        number, given = one.origins[id], one.fields[id]
        if one.returning or one.recognised:
            changes[number] = given
        elif not given.items() <= fields.of(db, admission.fitted.row.id, number).items():
            why = "its fields were left out, as nothing shows that it is this subject's"
            admission.outcome.doubted.append(Rejected(one.file, id, why, "fields_left_out"))
    return changes


def _report_lookalikes(admission: Admission, opener: Opener) -> None:
    outcome = admission.outcome
    for one in admission.lookalikes:
        likely, case = one.likeness == Likeness.LIKELY, None
        if one.of.number is not None and one.ranked and not one.of.refused:
            code = one.code or ("likely" if likely else "possible")
            case = opener.duplicate(one.of.number, one.ranked, code)
        (outcome.duplicates if likely else outcome.possible).append(replace(one.pair, case=case))


def _store_samples(
    db: Connection,
    admission: Admission,
    enrollees: list[Enrollee],
    codes: list[bytes | None],
    opener: Opener,
) -> None:
    fitted, row, outcome = admission.fitted, admission.fitted.row, admission.outcome
    strangers = [enrollee for enrollee in enrollees if enrollee.number is None]
    numbers = subjects.create(db, row.id, [enrollee.name for enrollee in strangers])
    for enrollee, number in zip(strangers, numbers, strict=True):
        enrollee.origins[enrollee.name] = enrollee.number = number
    listed = [(one, place, sample) for one in enrollees for place, sample in enumerate(one.new)]
    first_used = {sample.modality for _, _, sample in listed} - set(row.matchers)
    galleries.choose_matchers(db, row.id, {name: DEFAULT_MATCHERS[name] for name in first_used})
    ids = samples.add(db, row.id, [_new_sample(*one, row.keep_images) for one in listed])
    for enrollee in enrollees:
        if enrollee.replaced and enrollee.number is not None:
            gone = [one.id for one in enrollee.replaced.values()]
            erasure.drop_replaced(db, row.id, enrollee.number, gone)
    for id, code, (enrollee, place, sample) in zip(ids, codes, listed, strict=True):
        if code and (index := fitted.model(ModelKind.INDEX, sample.modality)):
            models.add_codes(db, index.id, [(id, code)])
        if sample.doubt:
            outcome.doubted.append(sample.rejected(sample.doubt, "doubted"))
        if hold := enrollee.held.get(place):
            case = opener.held(enrollee.origins[sample.subject], id, hold.code, hold.other)
            outcome.held.append(Held(sample.subject, id, sample.file, hold.reason, hold.code, case))
    outcome.subjects, outcome.samples = len(strangers), len(ids)


def _new_sample(enrollee: Enrollee, place: int, sample: Extracted, keep_image: bool) -> NewSample:
    assert enrollee.number is not None
    before = enrollee.replaced.get(place)
    return NewSample(
        enrollee.number,
        enrollee.origins[sample.subject],
        sample.modality,
        sample.position or (before.position if before else None),
        sample.stamp,
        sample.digest,
        sample.quality,
        place in enrollee.held,
        sample.template,
        sample.crop if keep_image else None,
    )
