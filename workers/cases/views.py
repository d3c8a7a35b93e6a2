"""A case as people and programs see it. The JSON output has the same fields."""

from dataclasses import dataclass

from ...biometrics.answers import Reason
from ...biometrics.search.wording import word_pair
from ...storage.database import Connection
from ...storage.register import cases, fields, galleries, subjects
from ...storage.register.cases import Case, Opinion
from ...storage.register.cases import Kind as Kind
from ...storage.register.cases import State as State
from ...storage.register.cases import Verdict as Verdict
from ..results import Candidate

REASONS = {
    "likely": "The two seem to be one person.",
    "possible": "The two are alike, but short of a match.",
    "asked": "Someone asked to merge the two, or to tell them apart.",
    "misfit": "The sample does not look like the subject's others.",
    "other": "The sample looks like another subject's.",
    "outdated": "The subject's templates were outdated, so the sample could not be checked.",
    "too_many": "The id has more different fingers or palms than a person has.",
    "earlier": "It dates from before the store kept cases.",
}
QUESTIONS = {
    Kind.DUPLICATE: "Are these two the same person?",
    Kind.HELD: "Whose sample is this?",
    Kind.SEARCH: "Is the visitor one of these people?",
}


@dataclass(frozen=True)
class ProbePart:
    modality: str
    position: str | None
    image_kept: bool


@dataclass(frozen=True)
class VerdictGiven:
    verdict: Verdict
    same_as: str | None
    by: str
    at: float
    note: str | None
    undone: bool


@dataclass(frozen=True)
class CaseView:
    case: int
    kind: Kind
    state: State
    question: str
    code: str
    reason: str
    score: float
    opened: float
    opened_by: str
    claimed_by: str | None
    subject: str | None  # whom it is about, unless it is a search's
    fields: dict[str, str]
    sample: int | None  # the held one
    candidates: list[Candidate]
    probe: list[ProbePart]  # empty once it is erased
    verdict: Verdict | None  # that settled it
    verdicts: list[VerdictGiven]  # while it waits for a second opinion, only your own


def view(db: Connection, case: Case, viewer: str) -> CaseView:
    parties, opinions = cases.parties(db, case.id), cases.opinions(db, case.id)
    named = subjects.by_number(db, case.gallery, [party.subject for party in parties])
    shown = [
        Candidate(
            p.rank,
            named[p.subject].name,
            p.score,
            p.traits,
            bool(p.rank),
            fields.of(db, case.gallery, p.subject),
        )
        for p in parties
    ]
    own = shown.pop(0) if parties[0].rank == 0 else None
    verdicts = [
        VerdictGiven(
            Verdict(one.verdict),
            None if one.subject is None else named[one.subject].name,
            one.actor,
            one.at,
            one.note or None,
            one.undone,
        )
        for one in opinions
        if one.actor == viewer or not _is_blind(db, case, one)
    ]
    return CaseView(
        case.id,
        Kind(case.kind),
        State(case.state),
        QUESTIONS[Kind(case.kind)],
        case.code,
        " ".join(cases.words(db, case) or [_reason(case.code)]),
        case.score,
        case.opened,
        case.actor,
        case.claimed_by,
        own.subject if own else None,
        own.fields if own else {},
        case.sample,
        shown,
        [ProbePart(s.modality, s.position, bool(s.crop)) for s in cases.probe(db, case.id)],
        Verdict(case.verdict) if case.verdict else None,
        verdicts,
    )


def _is_blind(db: Connection, case: Case, opinion: Opinion) -> bool:
    """Until two have answered, neither learns what anyone said, even before a reopening."""
    if case.state in (State.OPEN, State.UNSURE) and opinion.verdict != Verdict.UNSURE:
        return galleries.by_id(db, case.gallery).second_opinion
    return case.state == State.WAITING


def _reason(code: str) -> str:
    if code in REASONS:
        return REASONS[code]
    return word_pair(Reason(code))[0]
