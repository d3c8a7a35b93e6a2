"""Writes what admission has let in: subjects, samples and their index codes."""

from ...biometrics.modalities import DEFAULT_MATCHERS
from ...biometrics.samples import Extracted
from ...storage.database import Connection
from ...storage.ledger.jobs import Job
from ...storage.protection import audit, erasure
from ...storage.register import galleries, models, samples, subjects
from ...storage.register.models import ModelKind
from ...storage.register.samples import NewSample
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
    if not (enrollees := [one for one in admission.enrollees if not one.refused]):
        return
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
            outcome.held.append(Held(sample.subject, id, sample.file, hold.reason, hold.code))
    outcome.subjects, outcome.samples = len(strangers), len(ids)
    changed = [enrollee.number for enrollee in enrollees if enrollee.number is not None]
    audit.record_subjects(db, job.actor, "enroll", row, changed, job.id)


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
