"""Takes one person's verdict on a case, and settles it once enough people agree."""

import time

from ...biometrics.errors import SettingError
from ...storage.database import Connection
from ...storage.protection import audit
from ...storage.register import cases, subjects
from ...storage.register.cases import Case, Kind, Opinion, State, Verdict
from ...storage.register.galleries import GalleryRow
from ..errors import ConflictError
from .effects import Effects


def decide(
    db: Connection,
    gallery: GalleryRow,
    actor: str,
    case: Case,
    verdict: Verdict,
    same_as: int | None = None,
    note: str | None = None,
) -> State:
    """`same_as` is the subject that the case's probe, sample or other subject is the same as."""
    effects = Effects(db, gallery, actor)
    effects.check(case, verdict)
    require_free(case, actor)
    party = None if same_as is None else _party(db, case, same_as)
    earlier = [one for one in cases.opinions(db, case.id) if _counts(one)]
    if any(one.actor == actor for one in earlier):
        raise ConflictError(f"case {case.id} has your verdict, and needs another person's")
    opinion = Opinion(time.time(), actor, verdict, party, note)
    state = _state_after(case, earlier, opinion, gallery.second_opinion)
    cases.add_opinion(db, case.id, opinion)
    cases.change(db, case.id, state=state, claimant=None, claimed_until=0)
    # The log must not tell a first opinion to whoever gives the second.
    told = state == State.SETTLED or verdict == Verdict.UNSURE
    about = cases.parties(db, case.id)[0].subject if party is None or not told else party
    action = f"verdict: {verdict}" if told else "opinion"
    audit.record_subjects(db, actor, action, gallery, [about], f"case {case.id}")
    if state == State.SETTLED:
        effects.apply(case, verdict, party)
    return state


def require_free(case: Case, actor: str) -> None:
    if case.state == State.SETTLED:
        raise ConflictError(f"case {case.id} is settled already; reopen it first", "settled")
    if case.state == State.MOOT:
        raise ConflictError(f"case {case.id} is answered or asked by another case", "settled")
    if case.claimed_by not in (None, actor):
        raise ConflictError(f"{case.claimed_by} has claimed case {case.id}", "claimed")


def _party(db: Connection, case: Case, subject: int) -> int:
    keeper = subjects.keeper_of(db, case.gallery, subject)
    for party in cases.parties(db, case.id):
        if subjects.keeper_of(db, case.gallery, party.subject) == keeper:
            return party.subject
    raise SettingError(f"that subject is not in case {case.id}")


def _counts(opinion: Opinion) -> bool:
    return not opinion.undone and opinion.verdict != Verdict.UNSURE


def _state_after(case: Case, earlier: list[Opinion], new: Opinion, twice: bool) -> State:
    if new.verdict == Verdict.UNSURE:
        return State(case.state) if earlier else State.UNSURE
    if not twice or len(earlier) > 1:
        return State.SETTLED
    if not earlier:
        return State.WAITING
    # Two who find a pair to be one person agree, whichever id each would keep.
    same_subject = case.kind == Kind.DUPLICATE or earlier[0].subject == new.subject
    return State.SETTLED if earlier[0].verdict == new.verdict and same_subject else State.DISPUTED
