"""A gallery in memory: every searchable template, with what was fitted to them."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TypeAlias

import numpy as np

from ..arrays import Codes, GrowingArray, Owners, Rows, Templates
from ..fusion.calibration import Calibration, shipped
from ..fusion.trained_bank import TrainedBank
from ..index.encoder import Encoder
from ..index.table import CodeTable
from ..matchers.base import Matcher, framings_of
from ..samples import Extracted

ENROLLED = 1  # the bit of a subject's trait mask that says the subject exists
DAMAGED = 2  # and that a template of theirs is damaged, so that its modality cannot rule them out
# Of one modality, so that every trait has a bit. Any more count as unknown, and meet every probe.
MAX_POSITIONS = 12


@dataclass(frozen=True)
class OtherThan:
    """The positions that a probe labelled with this one is not compared with."""

    position: str


Place: TypeAlias = str | OtherThan | None


def meets(place: Place, enrolled: str | None) -> bool:
    """Whether the two are one position, or either is unknown."""
    if isinstance(place, OtherThan):
        return not meets(place.position, enrolled)
    return place is None or enrolled in (None, place)


@dataclass(frozen=True)
class Batch:
    """Samples of one modality, with each subject's rows next to each other."""

    templates: Templates
    owners: Owners
    positions: list[str | None] | None = None  # None: all unknown
    codes: Codes | None = None  # under the shelf's encoder; None: compute them
    damaged: Sequence[int] = ()  # the rows whose templates are not as they were stored


@dataclass(frozen=True)
class Index:
    encoder: Encoder
    table: CodeTable


@dataclass(frozen=True)
class Costs:
    """Seconds of one core for one enrolled sample."""

    rows: int  # the shelf's size when they were measured
    compare: float
    screen: float
    scan: float | None  # the paper's t_rho; None without an index


class Shelf:
    """One modality's samples. A subject's rows are adjacent; a dropped row's owner is -1."""

    def __init__(self, matcher: Matcher) -> None:
        self.matcher = matcher
        self.calibration: Calibration = shipped(matcher)
        self.index: Index | None = None
        self.costs: Costs | None = None
        self.position_names: list[str | None] = [None]
        self._templates = GrowingArray(np.uint8, (matcher.template_bytes,))
        self._owners = GrowingArray(np.int32)
        self._positions = GrowingArray(np.uint8)
        self._intact = GrowingArray(np.bool_)
        self._spans = GrowingArray(np.int32, (2,))  # by subject: its first row, and how many
        # Both by position, until the next change: they cost a pass over every row.
        self._all_rows: dict[Place, Rows] = {}
        self._all_owners: dict[Place, Owners] = {}

    def __len__(self) -> int:
        return len(self._owners)

    @property
    def templates(self) -> Templates:
        return self._templates.rows

    @property
    def owners(self) -> Owners:
        return self._owners.rows

    @property
    def positions(self) -> np.ndarray:
        """Each row's place in `position_names`."""
        return self._positions.rows

    @property
    def intact(self) -> np.ndarray:
        return self._intact.rows

    def reserve(self, count: int) -> None:
        self._templates.reserve(count)
        if self.index:
            self.index.table.reserve(count)

    def use_encoder(self, encoder: Encoder, codes: Codes | None = None) -> None:
        table = CodeTable(encoder)
        if len(self):
            table.extend(encoder.encode(self.matcher, self.templates) if codes is None else codes)
        self.index, self.costs = Index(encoder, table), None

    def rows(self, position: Place, subjects: Rows | None = None) -> Rows:
        """The rows that a probe of this position may be compared with, of some or all subjects."""
        if subjects is None:
            if position not in self._all_rows:
                self._all_rows[position] = np.flatnonzero(self.owners_for(position) >= 0)
            return self._all_rows[position]
        first, counts = self._spans.rows[subjects].T.astype(np.int64)
        rows = np.repeat(first - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        return rows if position is None else rows[self.fits(position, rows)]

    def owners_for(self, position: Place) -> Owners:
        """`owners`, with -1 also where a probe of this position may not be compared."""
        if all(meets(position, name) for name in self.position_names):
            return self.owners
        if position not in self._all_owners:
            self._all_owners[position] = np.where(self.fits(position, slice(None)), self.owners, -1)
        return self._all_owners[position]

    def fits(self, position: Place, rows: Rows | slice) -> np.ndarray:
        allowed = [meets(position, name) for name in self.position_names]
        return np.array(allowed).take(self.positions[rows])

    def drop(self, subjects: Rows) -> None:
        _grow(self._spans, subjects)
        rows = self.rows(None, subjects)
        self.templates[rows], self.owners[rows], self._spans.rows[subjects] = 0, -1, 0
        self._all_rows, self._all_owners = {}, {}

    def add(self, batch: Batch) -> None:
        named = batch.positions or [None] * len(batch.owners)
        self.position_names += sorted(set(named) - set(self.position_names), key=str)
        del self.position_names[MAX_POSITIONS:]
        places = {name: place for place, name in enumerate(self.position_names)}
        subjects, first, counts = np.unique(batch.owners, return_index=True, return_counts=True)
        self._spans.rows[subjects] = np.column_stack([len(self) + first, counts])
        if self.index:
            codes = batch.codes
            if codes is None:
                codes = self.index.encoder.encode(self.matcher, batch.templates)
            self.index.table.extend(codes)
        self._templates.extend(batch.templates)
        self._owners.extend(batch.owners)
        self._intact.extend(~np.isin(np.arange(len(batch.owners)), batch.damaged))
        self._positions.extend(np.array([places.get(name, 0) for name in named], np.uint8))


class Gallery:
    """Subjects are small dense numbers. Any threads may search it while none changes it."""

    def __init__(self, matchers: Iterable[Matcher]) -> None:
        self.shelves = {matcher.modality: Shelf(matcher) for matcher in matchers}
        self.filter_bank: TrainedBank | None = None
        self.held: Gallery | None = None  # the samples that are held, under their subjects' numbers
        self.outdated: set[str] = set()  # modalities with templates that another matcher made
        self._bits: dict[tuple[str, str | None, int], int] = {}  # by modality, position, framing
        self._masks = GrowingArray(np.uint64)  # by subject: a bit for each trait that it has
        self._census: Counter[int] = Counter()  # how many subjects have each mask

    def __len__(self) -> int:
        return self.count(ENROLLED)

    def put(self, subjects: Rows, batches: Mapping[str, Batch]) -> None:
        """Make `batches` the samples of these distinct subjects, in place of any they had."""
        self.remove(subjects)
        masks = self._masks.rows
        masks[subjects] = ENROLLED
        for modality, batch in batches.items():
            shelf = self.shelves[modality]
            start = len(shelf)
            shelf.add(batch)
            framings = framings_of(shelf.matcher, batch.templates)
            for place, framing in product(np.unique(shelf.positions[start:]), np.unique(framings)):
                trait = modality, shelf.position_names[place], int(framing)
                own = (shelf.positions[start:] == place) & (framings == framing)
                masks[batch.owners[own]] |= np.uint64(
                    self._bits.setdefault(trait, 4 << len(self._bits))
                )
            harmed = batch.owners[list(batch.damaged)]
            masks[harmed] &= ~np.uint64(self.mask(modality, None))
            masks[harmed] |= np.uint64(DAMAGED)
        self._census.update(masks[subjects].tolist())

    def put_subject(self, subject: int, samples: Sequence[Extracted]) -> None:
        batches = {}
        for modality in {sample.modality for sample in samples}:
            mine = [sample for sample in samples if sample.modality == modality]
            templates = self.shelves[modality].matcher.stack([sample.template for sample in mine])
            owners = np.full(len(mine), subject, np.int32)
            batches[modality] = Batch(templates, owners, [sample.position for sample in mine])
        self.put(np.array([subject]), batches)

    def remove(self, subjects: Rows) -> None:
        _grow(self._masks, subjects)
        self._census.subtract(self._masks.rows[subjects].tolist())
        self._masks.rows[subjects] = 0
        for shelf in self.shelves.values():
            shelf.drop(subjects)

    def mask(self, modality: str, position: Place, framings: Container[int] = range(256)) -> int:
        """The bits of the enrolled traits that a probe's trait may be compared with."""
        return sum(
            bit
            for (other, name, framing), bit in self._bits.items()
            if other == modality and meets(position, name) and framing in framings
        )

    def count(self, mask: int) -> int:
        """How many subjects have any of these traits."""
        return sum(count for traits, count in self._census.items() if traits & mask)

    def census(self, subjects: Rows | None = None) -> dict[int, int]:
        """How many of some or all enrolled subjects have each set of traits."""
        if subjects is not None:
            masks, sizes = np.unique(self._masks.rows[subjects], return_counts=True)
            return dict(zip(masks.tolist(), sizes.tolist(), strict=True))
        return {mask: count for mask, count in self._census.items() if mask and count}

    def traits(self) -> list[tuple[str, str | None]]:
        """The modalities and positions that have been enrolled."""
        return list(dict.fromkeys(trait[:2] for trait in self._bits))

    def having(self, mask: int, subjects: Rows | None = None) -> Rows:
        """The subjects, among some or all, who have any of these traits."""
        if subjects is None:
            return np.flatnonzero(self._masks.rows & np.uint64(mask))
        subjects = subjects[subjects < len(self._masks)]
        return subjects[self._masks.rows[subjects] & np.uint64(mask) != 0]

    def samples_of(self, subject: int) -> list[Extracted]:
        """An enrolled subject as a probe."""
        return [
            Extracted(
                modality, shelf.position_names[shelf.positions[row]], shelf.templates[row].tobytes()
            )
            for modality, shelf in self.shelves.items()
            for row in shelf.rows(None, np.array([subject]))
            if shelf.intact[row]
        ]


def _grow(by_subject: GrowingArray, subjects: Rows) -> None:
    missing = int(subjects.max(initial=-1)) + 1 - len(by_subject)
    if missing > 0:
        by_subject.extend(np.zeros((missing, *by_subject.rows.shape[1:]), by_subject.rows.dtype))
