"""What a verdict does to the register, and how that is undone."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...storage.database import Connection
from ...storage.protection import audit
from ...storage.register import cases, samples, subjects
from ...storage.register.cases import Case, Kind, State, Verdict
from ...storage.register.galleries import GalleryRow
from ..errors import ConflictError
from .opening import between


@dataclass(frozen=True)
class Effects:
    db: Connection
    gallery: GalleryRow
    actor: str

    def check(self, case: Case, verdict: Verdict) -> None:
        """A verdict that contradicts an earlier one needs that one reopened."""
        if case.kind != Kind.DUPLICATE or verdict == Verdict.UNSURE:
            return
        first, second = self._pair(case)
        if first == second and verdict == Verdict.DIFFERENT:
            raise ConflictError("the two are merged; unmerge them first", "contradiction")
        if verdict == Verdict.SAME and self._are_distinct(first, second):
            earlier = between(self.db, self.gallery.id, first, second)[0]
            problem = f"case {earlier.id} found them to be different people; reopen it first"
            raise ConflictError(problem, "contradiction")

    def apply(self, case: Case, verdict: Verdict, same_as: int | None) -> None:
        kept = None if same_as is None else self._keeper(same_as)
        cases.change(self.db, case.id, state=State.SETTLED, verdict=verdict, kept=kept)
        if case.kind == Kind.DUPLICATE:
            self._settle_pair(case, kept)
        elif case.kind == Kind.HELD and same_as is not None:
            self._place(case, same_as, held=False)
        elif kept is not None:
            before = subjects.last_matched(self.db, self.gallery.id, kept)
            cases.change(self.db, case.id, matched_before=before)
            subjects.note_match(self.db, self.gallery.id, kept, max(case.opened, before or 0))
        cases.drop_probes(self.db, [case.id])

    def undo(self, case: Case) -> None:
        db, gallery, kept, other = self.db, self.gallery.id, case.kept, case.other
        self._reopen(case)
        if kept is None:
            return
        if case.kind == Kind.HELD:
            self._place(case, cases.parties(db, case.id)[0].subject, held=True)
        elif other is None:
            if subjects.last_matched(db, gallery, kept) == case.opened:
                subjects.note_match(db, gallery, kept, case.matched_before)
        elif case.verdict == Verdict.DIFFERENT:
            subjects.unmark_distinct(db, gallery, kept, other)
            self.reconcile([kept, other])
        elif self._keeper(other) != other:
            self.part(other)

    def part(self, number: int) -> int:
        """Undo a merge, given either subject. Returns the one who was parted from the other."""
        db, gallery, keeper = self.db, self.gallery.id, self._keeper(number)
        subject = subjects.by_number(db, gallery, [number])[number]
        matched = subjects.last_matched(db, gallery, keeper)
        parted = subjects.unmerge(db, gallery, subject).number
        for one in (keeper, parted):  # it may have been either
            subjects.note_match(db, gallery, one, matched)
        self._require_samples([keeper, parted])
        for case in cases.about(db, gallery, subjects.family(db, gallery, parted)):
            if (case.kind, case.verdict) != (Kind.DUPLICATE, Verdict.SAME):
                continue
            if case.other == parted:
                self._reopen(case)
            elif len(set(self._pair(case))) > 1:
                problem = f"the verdict of case {case.id} rests on that merge; reopen it first"
                raise ConflictError(problem, "contradiction")
        self._record("unmerge", [keeper, parted])
        self.reconcile([keeper, parted])
        return parted

    def reconcile(self, numbers: Iterable[int]) -> None:
        """Set aside these people's cases that verdicts have answered, and bring back the others."""
        db, gallery, asked = self.db, self.gallery.id, set()
        people = {n for one in numbers for n in subjects.family(db, gallery, self._keeper(one))}
        for case in cases.about(db, gallery, people):
            if case.kind != Kind.DUPLICATE or case.state == State.SETTLED:
                continue
            first, second = pair = tuple(sorted(self._pair(case)))
            moot = first == second or pair in asked or self._are_distinct(first, second)
            asked.add(pair)
            if moot != (case.state == State.MOOT):
                cases.undo_opinions(db, case.id)
                cases.change(db, case.id, state=State.MOOT if moot else State.OPEN)

    def _settle_pair(self, case: Case, kept: int | None) -> None:
        db, gallery, pair = self.db, self.gallery.id, self._pair(case)
        first, second = reversed(pair) if kept == pair[1] else pair
        if kept is None:  # of the very subjects that were asked about, should they be parted later
            first, second = (party.subject for party in cases.parties(db, case.id))
            subjects.mark_distinct(db, gallery, first, second)
        else:
            both = subjects.by_number(db, gallery, pair)
            subjects.merge(db, gallery, both[first], both[second])
        cases.change(db, case.id, kept=first, other=second)
        self._record("distinct" if kept is None else "merge", [first, second])
        self.reconcile(pair)

    def _reopen(self, case: Case) -> None:
        cases.undo_opinions(self.db, case.id)
        cases.change(self.db, case.id, state=State.OPEN, verdict=None, kept=None, other=None)

    def _place(self, case: Case, owner: int, held: bool) -> None:
        sample = samples.find(self.db, self.gallery.id, case.sample or 0)
        assert sample is not None  # its erasure takes its case along
        samples.place(self.db, self.gallery.id, sample, owner, held)
        self._require_samples([sample.subject])
        self._record("hold" if held else "confirm", [owner])

    def _require_samples(self, numbers: list[int]) -> None:
        for one in subjects.by_number(self.db, self.gallery.id, numbers).values():
            if not samples.of_subjects(self.db, self.gallery.id, [one.number]):
                raise ConflictError(
                    f"{one.name!r} would be left with no sample; enroll one under that id first"
                )

    def _pair(self, case: Case) -> tuple[int, int]:
        first, second = (self._keeper(party.subject) for party in cases.parties(self.db, case.id))
        return first, second

    def _keeper(self, number: int) -> int:
        return subjects.keeper_of(self.db, self.gallery.id, number)

    def _are_distinct(self, first: int, second: int) -> bool:
        return second in subjects.distinct_from(self.db, self.gallery.id, first)

    def _record(self, action: str, numbers: list[int]) -> None:
        audit.record_subjects(self.db, self.actor, action, self.gallery, numbers)
