"""The resident gallery: a cache in memory that catches up from the change log before each use."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from fasteners import ReaderWriterLock

from ...biometrics.answers import SearchOptions
from ...biometrics.arrays import Codes, GrowingArray, Rows, Templates
from ...biometrics.errors import BadSampleError
from ...biometrics.index.encoder import Encoder
from ...biometrics.index.table import CodeTable
from ...biometrics.matchers.base import Matcher
from ...biometrics.modalities import position_of
from ...biometrics.samples import Extracted, Sample
from ...biometrics.search.gallery import ENROLLED, Batch, Gallery, Index, Shelf
from ...biometrics.search.identify import search
from ...storage import vault
from ...storage.database import Connection, Store
from ...storage.register import galleries, models, samples, subjects
from ...storage.register.models import ModelKind
from .fitted import Fitted, Loaded

PAGE = 4096  # subjects or codes read at once
QUICK_ROWS = 20_000  # a new index generation of more rows is not loaded while someone waits


class Resident:
    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, name
        self._models: Loaded = {}
        self._reading_models = threading.Lock()
        self._applied: Fitted | None = None  # what `_gallery` reflects
        self._gallery = Gallery([])
        self._ids: dict[str, GrowingArray] = {}  # each shelf row's sample
        self._warm: dict[str, tuple[Shelf, Encoder | None]] = {}
        self._lock = ReaderWriterLock()
        self._updating = threading.Lock()
        self._loading_index = threading.Lock()

    def fitted(self) -> Fitted:
        """The matchers and models as they are now, without loading any subject."""
        with self._reading_models, self._store.read() as db:
            return Fitted.read(db, self._name, self._models)

    @contextmanager
    def current(self, patient: bool = True) -> Iterator[tuple[Gallery, Fitted]]:
        """The gallery with every commit so far. Unless `patient`, a large index may lag."""
        fitted = self._catch_up()
        for modality, shelf in list(self._gallery.shelves.items()):
            quick = patient or len(shelf) <= QUICK_ROWS
            if quick and _encoder_of(shelf) is not fitted.encoder(modality):
                self._load_index(modality)
        with self._lock.read_lock():
            assert self._applied is not None
            yield self._gallery, self._applied

    def warm_up(self) -> None:
        """Catch up, and load each matcher's model and kernels, so that no search waits for that."""
        with self.current() as (gallery, _):
            for modality, shelf in gallery.shelves.items():
                state, rows = (shelf, _encoder_of(shelf)), shelf.rows(None)
                if len(rows) and self._warm.get(modality) != state:
                    self._warm[modality] = state
                    probe = Extracted(modality, None, shelf.templates[rows[0]].tobytes())
                    search(gallery, [probe], SearchOptions())
                    if crop := samples.crop(self._store.db, int(self._ids[modality].rows[rows[0]])):
                        shelf.matcher.extract(Sample(crop, kept=True))

    def _catch_up(self) -> Fitted:
        with self._updating, self._store.read() as db:
            fitted, applied = self.fitted(), self._applied
            if fitted == applied:
                return fitted
            with self._lock.write_lock():
                self._applied = None  # if this fails halfway, the next call starts afresh
                same = applied and applied.row.id == fitted.row.id  # a name may be used again
                if same and applied and applied.matchers.items() <= fitted.matchers.items():
                    changed: Sequence[int] = galleries.changed_since(
                        db, fitted.row.id, applied.row.head
                    )
                else:
                    self._gallery, self._ids = Gallery([]), {}
                    changed = range(subjects.issued(db, fitted.row.id))
                self._add_shelves(db, fitted)
                self._load(db, fitted, changed)
                _load_held(db, fitted, self._gallery, changed)
                self._gallery.outdated = _outdated(db, fitted)
                fitted.equip(self._gallery)
                self._applied = fitted
        return fitted

    def _add_shelves(self, db: Connection, fitted: Fitted) -> None:
        for modality, matcher in fitted.matchers.items():
            if modality not in self._gallery.shelves:
                self._gallery.shelves[modality] = shelf = Shelf(matcher)
                self._ids[modality] = GrowingArray(np.int64)
                if encoder := fitted.encoder(modality):
                    shelf.use_encoder(encoder)
                shelf.reserve(
                    galleries.tallies(db, fitted.row.id).get((modality, matcher.stamp), 0)
                )
            elif fitted.encoder(modality) is None:
                self._gallery.shelves[modality].index = None

    def _load(self, db: Connection, fitted: Fitted, changed: Sequence[int]) -> None:
        """A page is laid out in memory, which takes as long as reading, while the next is read."""
        with ThreadPoolExecutor(1) as placer:
            placing = None
            for start in range(0, len(changed), PAGE):
                numbers = changed[start : start + PAGE]
                page = self._read_page(db, fitted, numbers)
                if placing:
                    placing.result()
                if start + PAGE < len(changed):
                    placing = placer.submit(self._place, numbers, *page)
                else:
                    self._place(numbers, *page)

    def _read_page(
        self, db: Connection, fitted: Fitted, numbers: Sequence[int]
    ) -> tuple[Rows, dict[str, Batch]]:
        batches = {}
        for modality, shelf in self._gallery.shelves.items():
            ids, batch = read_batch(db, fitted.row.id, numbers, shelf.matcher)
            if ids:
                codes = None
                if shelf.index and shelf.index.encoder is fitted.encoder(modality):
                    codes = _read_codes(db, fitted, modality, ids, batch.templates)
                batches[modality] = replace(batch, codes=codes)
                self._ids[modality].extend(np.array(ids))
        return np.array(subjects.present(db, fitted.row.id, numbers), np.int64), batches

    def _place(self, numbers: Sequence[int], present: Rows, batches: dict[str, Batch]) -> None:
        self._gallery.remove(np.setdiff1d(numbers, present))
        self._gallery.put(present, batches)

    def _load_index(self, modality: str) -> None:
        """Read a new generation's codes beside the old ones, while searches go on."""
        with self._loading_index:
            shelf, ids = self._gallery.shelves[modality], self._ids[modality]
            encoder = self.fitted().encoder(modality)
            if encoder is None or encoder is _encoder_of(shelf):
                return
            table = CodeTable(encoder)
            table.reserve(len(shelf))

            def read_page() -> bool:
                rows = slice(len(table), min(len(table) + PAGE, len(shelf)))
                with self._store.read() as db:
                    fitted = self.fitted()
                    if rows.start == rows.stop or fitted.encoder(modality) is not encoder:
                        return False
                    page = ids.rows[rows].tolist()
                    table.extend(_read_codes(db, fitted, modality, page, shelf.templates[rows]))
                return True

            while read_page():
                pass
            with self._updating, self._lock.write_lock():
                while read_page():
                    pass
                if len(table) == len(shelf):
                    shelf.index, shelf.costs = Index(encoder, table), None


class Residents:
    """One `Resident` for each gallery that has been asked for."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._by_name: dict[str, Resident] = {}

    def get(self, gallery: str) -> Resident:
        return self._by_name.setdefault(gallery, Resident(self._store, gallery))

    def warm_up(self) -> None:
        """Keep every gallery ready, and let go of those that were deleted."""
        names = [row.name for row in galleries.every(self._store.db)]
        for gone in set(self._by_name) - set(names):
            del self._by_name[gone]
        for name in names:
            self.get(name).warm_up()


def read_batch(
    db: Connection, gallery: int, numbers: Sequence[int], matcher: Matcher, held: bool = False
) -> tuple[list[int], Batch]:
    """The ids and the searchable samples that these subjects have for one matcher, or the held."""
    rows = samples.searchable(db, gallery, numbers, matcher.modality, matcher.stamp, held)
    ids, owners, positions, stored, checksums = zip(*rows, strict=True) if rows else ((),) * 5
    intact, blank = list(map(vault.is_intact, stored, checksums)), bytes(matcher.template_bytes)
    templates = matcher.stack(
        [one if ok else blank for one, ok in zip(stored, intact, strict=True)]
    )
    spelled = {text: _position(matcher.modality, text) for text in set(positions)}
    named, damaged = [spelled[text] for text in positions], np.flatnonzero(np.logical_not(intact))
    return list(ids), Batch(templates, np.array(owners, np.int32), named, damaged=damaged.tolist())


def _position(modality: str, stored: str | None) -> str | None:
    """A store of format 1 may hold any text. What is no position is an unknown one."""
    try:
        return position_of(modality, stored)
    except BadSampleError:
        return None


def read_subject(db: Connection, fitted: Fitted, number: int) -> list[Extracted]:
    """One subject's searchable samples, for the work that needs no resident gallery."""
    return _read_alone(db, fitted, number, held=False).samples_of(0)


def gallery_of_one(db: Connection, fitted: Fitted, number: int) -> Gallery:
    """A gallery in which this subject is alone, as number 0."""
    gallery = _read_alone(db, fitted, number, held=False)
    gallery.held = _read_alone(db, fitted, number, held=True)
    return gallery


def _read_alone(db: Connection, fitted: Fitted, number: int, held: bool) -> Gallery:
    batches = _read_batches(db, fitted, [number], held)
    gallery = fitted.new_gallery(batches)
    alone = {name: replace(batch, owners=0 * batch.owners) for name, batch in batches.items()}
    gallery.put(np.zeros(1, np.int64), alone)
    return gallery


def _read_batches(
    db: Connection, fitted: Fitted, numbers: Sequence[int], held: bool
) -> dict[str, Batch]:
    matchers = fitted.matchers.items()
    batches = {name: read_batch(db, fitted.row.id, numbers, one, held)[1] for name, one in matchers}
    return {name: batch for name, batch in batches.items() if len(batch.owners)}


def _load_held(db: Connection, fitted: Fitted, gallery: Gallery, changed: Sequence[int]) -> None:
    held = gallery.held = gallery.held or Gallery([])
    for modality, matcher in fitted.matchers.items():
        held.shelves.setdefault(modality, Shelf(matcher))
    if len(held):
        held.remove(held.having(ENROLLED, np.array(changed, np.int64)))
    if numbers := sorted(samples.holders(db, fitted.row.id).intersection(changed)):
        held.put(np.array(numbers), _read_batches(db, fitted, numbers, held=True))
    fitted.equip(held)


def _outdated(db: Connection, fitted: Fitted) -> set[str]:
    counts = galleries.tallies(db, fitted.row.id)
    return {name for name, stamp in counts if stamp != fitted.matcher(name).stamp}


def _encoder_of(shelf: Shelf) -> Encoder | None:
    return shelf.index.encoder if shelf.index else None


def _read_codes(
    db: Connection, fitted: Fitted, modality: str, ids: list[int], templates: Templates
) -> Codes:
    """Stored codes. A sample without one, erased since or renewed under the build, is encoded."""
    model, encoder = fitted.live[ModelKind.INDEX, modality]
    stored = models.codes(db, model.id, ids)
    blank = bytes(encoder.code_bytes)
    joined = bytearray().join([code or blank for code in stored])
    codes = np.frombuffer(joined, np.uint8).reshape(len(ids), -1)
    if missing := [row for row, code in enumerate(stored) if code is None]:
        codes[missing] = encoder.encode(fitted.matchers[modality], templates[missing])
    return codes
