"""A gallery's cases, as one reviewer works through them."""

import time
from collections.abc import Sequence

from ...biometrics.errors import SettingError
from ...storage.database import Connection
from ...storage.errors import NotFoundError
from ...storage.protection import audit
from ...storage.register import cases
from ...storage.register.cases import Case, Kind, ProbeSample, State, Verdict
from ...storage.register.galleries import GalleryRow
from ..access import Access, keeper_named
from ..callers import Role
from ..errors import ConflictError
from ..validation import checked_note, typed
from . import verdicts
from .effects import Effects
from .views import CaseView, view

CLAIM_SECONDS = 15 * 60


class Cases(Access):
    def list(
        self,
        kind: Kind | None = None,
        state: State | None = None,
        limit: int = 100,
        skip: int = 0,
        *,
        mine: bool = False,
        free: bool = False,
    ) -> Sequence[CaseView]:
        """The unsettled cases, likeliest first, unless a state is named.

        `mine` keeps those that the caller has claimed, and `free` those that they could take next.
        """
        kind, state = typed("kind", kind, Kind | None), typed("state", state, State | None)
        me, (limit, skip) = self.who.name, typed("limit or skip", (limit, skip), tuple[int, int])
        with self.reading(Role.REVIEWER) as (db, row):
            filters = kind, state, me if mine else None, me if free else None
            return [view(db, case, me) for case in cases.listing(db, row.id, limit, skip, *filters)]

    def count(self) -> dict[str, int]:
        """The unsettled cases, by kind."""
        with self.reading(Role.REVIEWER) as (db, row):
            return cases.count_unsettled(db, row.id)

    def show(self, number: int) -> CaseView:
        with self.reading(Role.REVIEWER) as (db, row):
            return view(db, _case(db, row, number), self.who.name)

    def probe(self, number: int, place: int) -> ProbeSample:
        """One sample of a search's probe, counted from 0. The look is audited."""
        with self.writing(Role.REVIEWER, lightly=True) as (db, row):
            samples = cases.probe(db, _case(db, row, number).id)
            if not 0 <= place < len(samples):
                raise NotFoundError(
                    "the case's probe is erased, or has no such sample", "no_sample"
                )
            audit.record(db, self.who.name, "picture", row.name, f"case {number}")
            return samples[place]

    def claim(self, number: int) -> CaseView:
        """Keep others off a case for a quarter of an hour."""
        with self.writing(Role.REVIEWER, lightly=True) as (db, row):
            verdicts.require_free(_case(db, row, number), self.who.name)
            until = time.time() + CLAIM_SECONDS
            cases.change(db, number, claimant=self.who.name, claimed_until=until)
            return self.show(number)

    def claim_next(self, kind: Kind | None = None, skip: int = 0) -> CaseView | None:
        """Claim the likeliest case that the caller could answer. No two are given the same."""
        with self.writing(Role.REVIEWER, lightly=True) as (db, row):
            for case in cases.listing(db, row.id, 1, skip, kind, free_for=self.who.name):
                until = time.time() + CLAIM_SECONDS
                cases.change(db, case.id, claimant=self.who.name, claimed_until=until)
                return self.show(case.id)
        return None

    def release(self, number: int) -> CaseView:
        """Give up a claim. An admin may end anyone's."""
        with self.writing(Role.REVIEWER, lightly=True) as (db, row):
            if _case(db, row, number).claimed_by not in (None, self.who.name):
                self.who.require(Role.ADMIN, self.gallery)
            cases.change(db, number, claimant=None, claimed_until=0)
            return self.show(number)

    def decide(
        self, number: int, verdict: str, same_as: str | None = None, note: str | None = None
    ) -> CaseView:
        """`same_as` names the candidate for "same"; of two duplicates, the id that is kept.

        It may be left out where there is one answer: a held sample's subject, or the one candidate.
        """
        if verdict not in list(Verdict) or (same_as is not None and verdict != Verdict.SAME):
            raise SettingError("a verdict is different, unsure, or same with a subject's id")
        with self.writing(Role.REVIEWER) as (db, row):
            case = _case(db, row, number)
            subject = None if same_as is None else keeper_named(db, row, same_as).number
            if verdict == Verdict.SAME and subject is None:
                parties = cases.parties(db, number)
                if len(parties) > 1 and case.kind != Kind.DUPLICATE:
                    raise SettingError(f"case {number} has several candidates; say which it is")
                subject = parties[-1].subject
            given = Verdict(verdict), subject, checked_note(note)
            state = verdicts.decide(db, row, self.who.name, case, *given)
            decided = self.show(number)
        if state == State.SETTLED and case.kind == Kind.SEARCH:
            self.store.try_emptying_wal()
        return decided

    def reopen(self, number: int) -> CaseView:
        """Undo a case's verdicts, and what they did."""
        with self.writing(Role.REVIEWER) as (db, row):
            case = _case(db, row, number)
            if case.state in (State.OPEN, State.MOOT):
                raise ConflictError(f"case {number} has no verdict of its own to undo", "open")
            if case.state in (State.WAITING, State.DISPUTED) and not any(
                one.actor == self.who.name and not one.undone for one in cases.opinions(db, number)
            ):
                self.who.require(Role.ADMIN, self.gallery)
            Effects(db, row, self.who.name).undo(case)
            first = [cases.parties(db, number)[0].subject]
            audit.record_subjects(db, self.who.name, "case reopened", row, first, f"case {number}")
            return self.show(number)


def _case(db: Connection, gallery: GalleryRow, number: int) -> Case:
    return cases.get(db, gallery.id, typed("a case's number", number, int))
