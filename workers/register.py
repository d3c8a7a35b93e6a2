"""What is read or changed at once, without a job: subjects, galleries and the audit log."""

import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..biometrics.matchers.registry import load_matcher
from ..biometrics.modalities import DEFAULT_MATCHERS
from ..storage.database import Connection, Store
from ..storage.errors import NotFoundError
from ..storage.protection import audit, marks
from ..storage.protection.audit import Event
from ..storage.register import galleries, samples, subjects
from ..storage.register.galleries import GalleryRow
from ..storage.register.subjects import Subject
from .callers import Caller
from .errors import JobError
from .settings import Settings
from .validation import checked_id, gallery_name

CROP_PAGE = 500

log = logging.getLogger("idsieve")


@dataclass(frozen=True)
class SubjectSummary:
    subject: str
    samples: int
    modalities: dict[str, int]
    held: int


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


@dataclass(frozen=True)
class GallerySummary:
    gallery: str
    subjects: int
    samples: int
    keep_images: bool
    matchers: dict[str, str]


class Register:
    """One gallery of a store on this machine, as one caller may use it."""

    def __init__(
        self,
        store: Path | str | Settings | Store | None = None,
        gallery: str = "default",
        *,
        create: bool = False,
        who: Caller | None = None,
    ) -> None:
        self.gallery, self.who = gallery_name(gallery), who or Caller.local()
        self._closing = ExitStack()
        if not isinstance(store, Store):
            settings = store if isinstance(store, Settings) else Settings.from_environment(store)
            settings.require_store_here()
            store = self._closing.enter_context(settings.open_store(create=create))
        self.store: Store = store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def subjects(
        self, held_only: bool = False, without: str | None = None
    ) -> Iterator[SubjectSummary]:
        """All subjects, or only those with held samples, or with no sample of a modality."""
        db = self.store.db
        for name, listed in subjects.listing(db, self._row(db).id, held_only):
            own = json.loads(listed)
            modalities = dict(Counter(modality for modality, _ in own))
            if without not in modalities:
                yield SubjectSummary(name, len(own), modalities, sum(held for _, held in own))

    def subject(self, name: str) -> SubjectDetail:
        """The subject of this id, or the one that it was merged into."""
        with self.store.read() as db:
            gallery, subject = self._row(db).id, self._keeper(db, name)

            def names(numbers: Sequence[int] | set[int]) -> list[str]:
                return sorted(one.name for one in subjects.by_number(db, gallery, numbers).values())

            own = [
                SampleDetail(
                    s.id,
                    s.modality,
                    s.position,
                    s.stamp,
                    round(s.quality, 3),
                    s.held,
                    s.has_crop,
                    s.enrolled,
                )
                for s in samples.of_subjects(db, gallery, [subject.number])
            ]
            merged = names(subjects.family(db, gallery, subject.number)[1:])
            distinct = names(subjects.distinct_from(db, gallery, subject.number))
            return SubjectDetail(subject.name, subject.enrolled, merged, distinct, own)

    def image(self, sample: int) -> bytes | None:
        return samples.crop(self.store.db, sample)

    def confirm(self, name: str, sample: int | None = None) -> list[int]:
        """Let the subject's held samples, or one of them, into searches."""
        with self.store.write() as db:
            own = self.subject(name).samples
            ids = [one.sample for one in own if one.held and sample in (None, one.sample)]
            if not ids:
                raise NotFoundError("the subject has no such held sample", "no_sample")
            number = self._keeper(db, name).number
            samples.release(db, self._row(db).id, number, ids)
            self.record("confirm", name)
        return ids

    def merge(self, kept: str, merged: str) -> None:
        with self.store.write() as db:
            gallery = self._row(db).id
            subjects.merge(
                db,
                gallery,
                *(subjects.get(db, gallery, checked_id(name)) for name in (kept, merged)),
            )
            self.record("merge", kept, merged)

    def unmerge(self, name: str) -> tuple[str, str]:
        """Undo a merge, given either id. Returns the kept id, and the one parted from it."""
        with self.store.write() as db:
            gallery, kept = self._row(db).id, self._keeper(db, name).name
            parted = subjects.unmerge(db, gallery, subjects.get(db, gallery, checked_id(name))).name
            for one in (kept, parted):
                if not self.subject(one).samples:
                    raise JobError(
                        f"{one!r} would be left with no sample; enroll one under that id first"
                    )
            self.record("unmerge", kept, parted)
        return kept, parted

    def mark_distinct(self, first: str, second: str) -> None:
        with self.store.write() as db:
            numbers = (self._keeper(db, name).number for name in (first, second))
            subjects.mark_distinct(db, self._row(db).id, *numbers)
            self.record("distinct", first, second)

    def galleries(self) -> list[GallerySummary]:
        with self.store.read() as db:
            return [
                GallerySummary(
                    row.name,
                    row.subjects,
                    sum(galleries.tallies(db, row.id).values()),
                    row.keep_images,
                    DEFAULT_MATCHERS | row.matchers,
                )
                for row in galleries.every(db)
            ]

    def configure(self, matchers: Sequence[str] = (), keep_images: bool | None = None) -> None:
        """Choose matchers, by spec. Turning `keep_images` off erases the images kept so far."""
        specs = {load_matcher(spec).modality: spec for spec in map(_absolute, matchers)}
        with self.store.write() as db:
            if galleries.find(db, self.gallery) is None:
                log.warning("Made a new gallery, %r.", self.gallery)
            row = galleries.ensure(db, self.gallery)
            galleries.choose_matchers(db, row.id, specs)
            if keep_images is not None:
                galleries.set_keep_images(db, row.id, keep_images)
            if keep_images is False:
                marks.note_images(db, row.name)
            audit.record(db, self.who.name, "gallery set", self.gallery)
        if keep_images is False:
            numbers = range(subjects.issued(self.store.db, row.id))
            for start in numbers[::CROP_PAGE]:
                with self.store.write() as db:
                    samples.drop_crops(db, row.id, numbers[start : start + CROP_PAGE])
            self.store.empty_wal()

    def events(self, limit: int = 100, name: str | None = None) -> list[Event]:
        with self.store.read() as db:
            about = name and subjects.family(db, self._row(db).id, self._keeper(db, name).number)
            return audit.latest(db, self.gallery, limit, about or None)

    def record(self, action: str, *names: str) -> None:
        """Add to the audit log what was done with these subjects."""
        with self.store.write() as db:
            row = self._row(db)
            numbers = [subjects.get(db, row.id, checked_id(name)).number for name in names]
            audit.record_subjects(db, self.who.name, action, row, numbers)

    def _row(self, db: Connection) -> GalleryRow:
        return galleries.get(db, self.gallery)

    def _keeper(self, db: Connection, name: str) -> Subject:
        gallery = self._row(db).id
        return subjects.keeper(db, gallery, subjects.get(db, gallery, checked_id(name)))


def _absolute(spec: str) -> str:
    """A model's path must mean the same in every later command, wherever that is run."""
    name, _, argument = spec.partition(":")
    is_path = name != "pixels" and argument and Path(argument).exists()
    return f"{name}:{Path(argument).resolve()}" if is_path else spec
