"""Checks a chunk of extracted samples, and commits its subjects whole."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...biometrics.answers import Ranked
from ...biometrics.enrollment import find_matches, find_misfits
from ...biometrics.gallery import Gallery, ProbeSample
from ...biometrics.matchers.registry import DEFAULT_MATCHERS
from ...biometrics.threads import CORES, limit_threads
from ...storage import audit, erasure, galleries, ledger, models, samples, subjects, tasks
from ...storage.database import Connection
from ...storage.models import ModelKind
from ...storage.samples import NewSample
from .. import fitting
from ..fitted import Fitted
from ..items import Item, by_subject
from ..requests import BuildIndex, Duplicates, Enroll, to_json
from ..resident import read_subject
from ..results import Duplicate, Enrolled, Held
from ..work import Work, probe_sample


@dataclass
class Enrollee:
    """One subject of the chunk, and what the checks make of their samples."""

    name: str
    origin: int | None = None  # the subject of that id, if there is one
    number: int | None = None  # the same, or the one that it was merged into
    new: list[Item] = field(default_factory=list)
    replaced: list[int] = field(default_factory=list)  # the same files under an older matcher
    earlier: list[ProbeSample] = field(default_factory=list)
    held: set[int] = field(default_factory=set)  # places in `new`
    refused: bool = False

    @property
    def searchable(self) -> list[ProbeSample]:
        return [probe_sample(item) for n, item in enumerate(self.new) if n not in self.held]


def run(work: Work, request: Enroll) -> None:
    # The checks hold for one state of the gallery. If another commit comes first they are made
    # again, and that is what catches one person enrolled twice at the same moment.
    committed = bool(work.lease.cursor)
    while not committed:
        with work.store.read() as db:
            fitted, items, outcome = work.resident.fitted(), work.items(), Enrolled()
            enrollees = list(_sort_out(db, fitted, items, outcome))
        chunk = fitted.new_gallery(item.modality for one in enrollees for item in one.new)
        for place, enrollee in enumerate(enrollees):
            chunk.put_subject(place, [s for s in enrollee.earlier if s.modality in chunk.shelves])
            enrollee.held = find_misfits(chunk, place, list(map(probe_sample, enrollee.new)))
        if request.duplicates != Duplicates.IGNORE:
            with limit_threads(CORES if len(enrollees) == 1 else 1):  # an import leaves a core free
                _check_duplicates(work, fitted, enrollees, request.duplicates, outcome)
        accepted = [enrollee for enrollee in enrollees if not enrollee.refused]
        codes = _encode(fitted, [item for enrollee in accepted for item in enrollee.new])
        with work.commit() as db:
            if committed := work.resident.fitted() == fitted:
                _store(work, db, fitted, accepted, codes, outcome)
                work.report(db, outcome)
                tasks.set_cursor(db, work.lease, 1)
    _keep_up(work)


def _sort_out(
    db: Connection, fitted: Fitted, items: list[Item], outcome: Enrolled
) -> Iterator[Enrollee]:
    """Set aside what is rejected or enrolled already."""
    gallery = fitted.row.id
    outcome.rejected += [item.rejection for item in items if item.error]
    for name, own in by_subject(item for item in items if not item.error).items():
        enrollee, stored = Enrollee(name), {}
        if subject := subjects.find(db, gallery, name):
            enrollee.origin = subject.number
            enrollee.number = number = subjects.keeper(db, gallery, subject).number
            enrollee.earlier = read_subject(db, fitted, number)
            stored = {(s.modality, s.digest): s for s in samples.of_subjects(db, gallery, [number])}
        taken = set()
        for item in own:
            key = item.modality, item.digest
            if key in taken or (key in stored and stored[key].stamp == item.stamp):
                outcome.unchanged += 1
            elif fitted.checked(item).error:
                outcome.rejected.append(fitted.checked(item).rejection)
            else:
                taken.add(key)
                enrollee.new.append(item)
                enrollee.replaced += [stored[key].id] if key in stored else []
        if enrollee.new:
            yield enrollee


def _check_duplicates(
    work: Work, fitted: Fitted, enrollees: list[Enrollee], policy: Duplicates, outcome: Enrolled
) -> None:
    """Search for each subject in the gallery, and among those before them in the chunk."""
    before: Gallery = fitted.new_gallery(item.modality for one in enrollees for item in one.new)
    for place, enrollee in enumerate(enrollees):
        probe, size = enrollee.searchable, fitted.row.subjects + place
        with work.resident.current() as (gallery, _):
            found = find_matches(gallery, probe, size)
        matches = _named(work.store.db, fitted, enrollee, found)
        matches += [(enrollees[one.subject].name, one) for one in find_matches(before, probe, size)]
        outcome.duplicates += [
            Duplicate(enrollee.name, name, one.score, one.traits) for name, one in matches
        ]
        if matches and policy == Duplicates.REFUSE:
            enrollee.refused = True
            reason = f"refused as a likely duplicate of subject {matches[0][0]}"
            outcome.rejected += [item.failed(reason).rejection for item in enrollee.new]
        else:
            before.put_subject(place, probe)


def _named(
    db: Connection, fitted: Fitted, enrollee: Enrollee, found: list[Ranked]
) -> list[tuple[str, Ranked]]:
    if not found:
        return []
    others = subjects.by_number(db, fitted.row.id, [one.subject for one in found])
    if enrollee.number is not None:
        for number in {
            enrollee.number,
            *subjects.distinct_from(db, fitted.row.id, enrollee.number),
        }:
            others.pop(number, None)
    return [(others[one.subject].name, one) for one in found if one.subject in others]


def _encode(fitted: Fitted, items: list[Item]) -> list[bytes | None]:
    def code(item: Item) -> bytes | None:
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
            erasure.drop_replaced(db, row.id, enrollee.number, enrollee.replaced)
    for id, code, (enrollee, place, item) in zip(ids, codes, listed, strict=True):
        if code and (index := fitted.model(ModelKind.INDEX, item.modality)):
            models.add_codes(db, index.id, [(id, code)])
        if place in enrollee.held:
            outcome.held.append(Held(enrollee.name, id, item.file))
    outcome.subjects, outcome.samples = len(strangers), len(ids)
    changed = [enrollee.number for enrollee in enrollees if enrollee.number is not None]
    audit.record_subjects(db, work.job.actor, "enroll", row, changed, work.job.id)


def _new_sample(enrollee: Enrollee, place: int, item: Item, keep_image: bool) -> NewSample:
    assert item.extraction and enrollee.number is not None and enrollee.origin is not None
    return NewSample(
        enrollee.number,
        enrollee.origin,
        item.modality,
        item.position,
        item.stamp,
        item.digest,
        item.extraction.quality,
        place in enrollee.held,
        item.extraction.template,
        item.extraction.crop if keep_image else None,
    )


def _keep_up(work: Work) -> None:
    """Refit what the gallery has outgrown. An index can take minutes, so it is a job of its own."""
    fitting.calibrate_where_due(work)
    with work.commit() as db:
        id, gallery = secrets.token_hex(8), work.job.gallery
        due = fitting.indexes_due(work) and not ledger.is_under_way(db, BuildIndex.kind, gallery)
        if due:
            ledger.create(db, id, BuildIndex.kind, gallery, work.job.actor, to_json(BuildIndex()))
            ledger.accept(db, id, BuildIndex.closing_queue)
        work.finish()
    if due:
        work.home.wake(id)
