"""What is read or changed at once, without a job: subjects, galleries and the audit log."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

from ..biometrics.matchers.registry import absolute_spec, load_matcher
from ..biometrics.modalities import DEFAULT_MATCHERS, modality_of
from ..storage.database import Connection, Store
from ..storage.errors import NotFoundError
from ..storage.ledger import jobs, notes
from ..storage.protection import audit, copies, marks
from ..storage.protection.audit import Event
from ..storage.protection.redaction import Redactor
from ..storage.register import cases, directory, fields, galleries, samples, subjects
from ..storage.register.cases import State, Verdict
from ..storage.register.galleries import GalleryRow
from ..storage.register.samples import StoredSample
from ..storage.register.subjects import Subject
from .access import Access, keeper_named, named
from .callers import Caller, Role
from .cases.effects import Effects
from .cases.opening import Opener
from .cases.queue import Cases
from .cases.verdicts import decide
from .errors import ConflictError
from .requests import Delete
from .settings import Settings
from .sources.entries import printable
from .validation import checked_fields, checked_id, gallery_name, typed

CROP_PAGE = 500

log = logging.getLogger("idsieve")


@dataclass(frozen=True)
class SubjectSummary:
    subject: str
    samples: int
    modalities: dict[str, int]
    held: int
    fields: dict[str, str]


@dataclass(frozen=True)
class SampleDetail:
    sample: int
    modality: str
    position: str | None
    matcher: str
    quality: float
    held: bool
    image_kept: bool
    enrolled: float


@dataclass(frozen=True)
class SubjectDetail:
    subject: str
    enrolled: float
    merged: list[str]  # other ids of the same person
    distinct: list[str]  # subjects recorded as other people
    samples: list[SampleDetail]
    fields: dict[str, str]
    last_matched: float | None
    cases: list[int]


@dataclass(frozen=True)
class GallerySummary:
    gallery: str
    subjects: int
    samples: int
    keep_images: bool
    matchers: dict[str, str]
    fields: list[str]
    second_opinion: bool


class Register(Access):
    """One gallery of a store on this machine, as one caller may use it."""

    def __init__(
        self,
        store: Path | str | Settings | Store | None = None,
        gallery: str = "default",
        *,
        create: bool = False,
        who: Caller | None = None,
    ) -> None:
        gallery, self._closing = gallery_name(gallery), ExitStack()
        if not isinstance(store, Store):
            settings = store if isinstance(store, Settings) else Settings.from_environment(store)
            settings.require_store_here()
            store = self._closing.enter_context(settings.open_store(create=create))
        super().__init__(store, gallery, who or Caller.local())
        self.cases = Cases(store, gallery, self.who)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    # Looking

    def subjects(
        self, held_only: bool = False, without: str | None = None
    ) -> Iterator[SubjectSummary]:
        """All subjects, or only those with held samples, or with no sample of a modality."""
        self.who.require(Role.REVIEWER, self.gallery)
        db, lacking = self.store.db, without and modality_of(without)
        listed = _summaries(db, galleries.get(db, self.gallery), held_only)
        return (one for one in listed if lacking not in one.modalities)

    def find(self, text: str, limit: int = 100) -> list[SubjectSummary]:
        """Those whose id or fields hold every word, whatever its case or accents.

        The subject with that very id comes first. With no text, the latest are listed.
        """
        text, limit = str(text), typed("limit", limit, int)
        with self.reading(Role.REVIEWER) as (db, row):
            exact = subjects.find(db, row.id, printable(text.strip()))
            hits = chain([exact.number] if exact else [], directory.with_words(db, row.id, text))
            found: dict[int, None] = {}
            for number in hits if text.strip() else subjects.latest(db, row.id, limit):
                found[subjects.keeper_of(db, row.id, number)] = None
                if len(found) >= limit:
                    break
            return [one for number in found for one in _summaries(db, row, False, [number])]

    def subject(self, name: str) -> SubjectDetail:
        """The subject of this id, or the one that it was merged into."""
        with self.reading(Role.REVIEWER) as (db, row):
            subject = keeper_named(db, row, name)
            number, family = subject.number, subjects.family(db, row.id, subject.number)

            def names(numbers: Sequence[int] | set[int]) -> list[str]:
                return sorted(one.name for one in subjects.by_number(db, row.id, numbers).values())

            return SubjectDetail(
                subject.name,
                subject.enrolled,
                names(family[1:]),
                names(subjects.distinct_from(db, row.id, number)),
                list(map(_detail, samples.of_subjects(db, row.id, [number]))),
                fields.of(db, row.id, number),
                subjects.last_matched(db, row.id, number),
                [case.id for case in cases.about(db, row.id, family)],
            )

    def numbers(self, names: Iterable[str]) -> dict[str, int]:
        """The number of each id that is enrolled. It tells nothing, so it may go into a URL."""
        with self.reading(Role.REVIEWER) as (db, row):
            found = (subjects.find(db, row.id, name) for name in set(names))
            return {subject.name: subject.number for subject in found if subject}

    def id_of(self, number: int) -> str:
        with self.reading(Role.REVIEWER) as (db, row):
            for subject in subjects.by_number(db, row.id, [number]).values():
                return subject.name
        raise NotFoundError("that person is not in the gallery, or has been erased", "no_subject")

    def image(self, sample: int) -> bytes | None:
        """A sample's kept picture, if it has one. The look is audited."""
        with self.writing(Role.REVIEWER, lightly=True) as (db, row):
            if not (0 < sample < 2**63 and (stored := samples.find(db, row.id, sample))):
                return None
            audit.record_subjects(db, self.who.name, "picture", row, [stored.subject])
            return samples.crop(db, sample)

    def events(self, limit: int = 100, name: str | None = None, skip: int = 0) -> list[Event]:
        """The audit log, or one subject's history."""
        with self.reading(Role.REVIEWER if name else Role.ADMIN) as (db, row):
            about = (
                subjects.family(db, row.id, keeper_named(db, row, name).number) if name else None
            )
            whole_store = self.who.may(Role.ADMIN, None)
            return audit.latest(db, self.gallery, limit, about, skip, whole_store)

    def galleries(self) -> list[GallerySummary]:
        """Those that the caller may use."""
        with self.store.read() as db:
            return [
                GallerySummary(
                    row.name,
                    row.subjects,
                    sum(galleries.tallies(db, row.id).values()),
                    row.keep_images,
                    DEFAULT_MATCHERS | row.matchers,
                    row.fields,
                    row.second_opinion,
                )
                for row in galleries.every(db)
                if self.who.may(Role.CLERK, row.name)
            ]

    # Changing a subject

    def set_fields(self, name: str, values: Mapping[str, object]) -> dict[str, str]:
        """Set some of a subject's fields. An empty value removes one. Returns them all."""
        changes = checked_fields(values)
        with self.writing(Role.REVIEWER) as (db, row):
            family = subjects.family(db, row.id, number := keeper_named(db, row, name).number)
            stored, each = fields.own(db, row.id, family), defaultdict[int, dict[str, str]](dict)
            for key, text in changes.items():  # what is removed is the value that shows
                holders = [] if text else [n for n in family if key in stored.get(n, ())]
                each[next(iter(holders), number)][key] = text
            if fields.change(db, row.id, each):
                audit.record_subjects(db, self.who.name, "fields set", row, [number])
            return fields.of(db, row.id, number)

    def rename(self, name: str, new: str) -> str:
        """Give a subject another id. Earlier results forget the old one, which is then free."""
        with self.reading(Role.REVIEWER) as (db, row):
            _, ledger = _renamable(db, row, name, new := checked_id(new))
            since = notes.next_id(db)
        ledger.redact_older(self.store, since)
        with self.writing(Role.REVIEWER) as (db, row):
            subject, ledger = _renamable(db, row, name, new)
            subjects.rename(db, row.id, subject, new)
            ledger.redact_rest(since)
            marks.note_rename(db, row.id, subject.number)
            audit.record_subjects(db, self.who.name, "rename", row, [subject.number])
        return new

    # Verdicts, given without naming their case. Each returns whether it took effect, which waits
    # where the gallery asks for a second opinion.

    def confirm(self, name: str, sample: int | None = None) -> list[int]:
        """Let the subject's held samples, or one of them, into searches. Returns those let in."""
        with self.writing(Role.REVIEWER) as (db, row):
            number = keeper_named(db, row, name).number
            own = samples.of_subjects(db, row.id, [number])
            if not (ids := [one.id for one in own if one.held and sample in (None, one.id)]):
                raise NotFoundError("the subject has no such held sample", "no_sample")
            asked = cases.of_samples(db, ids)
            return [
                case.sample or 0
                for case in [case for case in asked if case.state != State.SETTLED] or asked
                if decide(db, row, self.who.name, case, Verdict.SAME, number) == State.SETTLED
            ]

    def merge(self, kept: str, merged: str) -> bool:
        with self.writing(Role.REVIEWER) as (db, row):
            first, second = (named(db, row, name) for name in (kept, merged))
            subjects.require_mergeable(db, row.id, first, second)
            return self._decide_pair(db, row, first.number, second.number, Verdict.SAME)

    def mark_distinct(self, first: str, second: str) -> bool:
        with self.writing(Role.REVIEWER) as (db, row):
            one, other = (keeper_named(db, row, name).number for name in (first, second))
            if one == other:
                problem = "name two different subjects; if they were merged, unmerge them first"
                raise ConflictError(problem, "contradiction")
            known = other in subjects.distinct_from(db, row.id, one)
            return known or self._decide_pair(db, row, one, other, Verdict.DIFFERENT)

    def _decide_pair(
        self, db: Connection, row: GalleryRow, kept: int, other: int, verdict: Verdict
    ) -> bool:
        case = Opener(db, row, self.who.name).asked(other, kept)
        given = case, verdict, kept if verdict == Verdict.SAME else None
        return decide(db, row, self.who.name, *given) == State.SETTLED

    def unmerge(self, name: str) -> tuple[str, str]:
        """Undo a merge, given either id. Returns the kept id, and the one parted from it."""
        with self.writing(Role.REVIEWER) as (db, row):
            kept = keeper_named(db, row, name).name
            parted = Effects(db, row, self.who.name).part(named(db, row, name).number)
            return kept, subjects.by_number(db, row.id, [parted])[parted].name

    # The gallery

    def configure(
        self,
        matchers: Sequence[str] = (),
        keep_images: bool | None = None,
        second_opinion: bool | None = None,
    ) -> None:
        """Choose matchers, by spec. Turning `keep_images` off erases the images kept so far."""
        self.who.require(Role.ADMIN, self.gallery)
        specs = {load_matcher(spec).modality: spec for spec in map(absolute_spec, matchers)}
        with self.store.write() as db:
            if galleries.find(db, self.gallery) is None:
                log.warning("Made a new gallery, %r.", self.gallery)
            row = galleries.ensure(db, self.gallery)
            galleries.choose_matchers(db, row.id, specs)
            if keep_images is not None:
                galleries.set_keep_images(db, row.id, keep_images)
            if keep_images is False:
                marks.note_images(db, row.name)
            if second_opinion is not None:
                galleries.set_second_opinion(db, row.id, second_opinion)
            audit.record(db, self.who.name, "gallery set", self.gallery)
        if keep_images is False:
            numbers = range(subjects.issued(self.store.db, row.id))
            for start in numbers[::CROP_PAGE]:
                with self.store.write() as db:
                    samples.drop_crops(db, row.id, numbers[start : start + CROP_PAGE])
            self.store.empty_wal()

    def record(self, action: str, *names: str, place: Path | None = None) -> None:
        """Note that these subjects' data has left the store, and that of their merged ids."""
        with self.writing(Role.ADMIN) as (db, row):
            keepers = [keeper_named(db, row, name).number for name in names]
            numbers = [n for keeper in keepers for n in subjects.family(db, row.id, keeper)]
            at = audit.record_subjects(db, self.who.name, action, row, numbers)
            if place:
                copies.note_place(db, at, printable(place.absolute()), row.id, numbers)


def _renamable(db: Connection, row: GalleryRow, name: str, new: str) -> tuple[Subject, Redactor]:
    subject = named(db, row, name)
    if subjects.find(db, row.id, new):
        raise ConflictError(f"there is a subject {new!r} already", "id_taken")
    ledger = Redactor(db, row, subject.name)
    if ledger.finds_inputs() or jobs.is_under_way(db, Delete.kind, row.name):
        raise ConflictError("a job may still need that id; let it end, or cancel it")
    return subject, ledger


def _summaries(
    db: Connection, row: GalleryRow, held_only: bool, numbers: list[int] | None = None
) -> Iterator[SubjectSummary]:
    for number, name, listed in subjects.listing(db, row.id, held_only, numbers):
        own = json.loads(listed)
        modalities = dict(Counter(modality for modality, _ in own))
        texts = fields.of(db, row.id, number) if row.fields else {}
        yield SubjectSummary(name, len(own), modalities, sum(held for _, held in own), texts)


def _detail(s: StoredSample) -> SampleDetail:
    quality = round(s.quality, 3)
    return SampleDetail(
        s.id, s.modality, s.position, s.stamp, quality, s.held, s.has_crop, s.enrolled
    )
