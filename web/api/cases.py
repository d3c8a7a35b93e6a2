"""The routes of cases, and of verdicts that come without a case's number."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Response
from msgspec import Meta

from ...workers.callers import Role
from ...workers.cases.views import CaseView, Kind, State, Verdict
from ...workers.validation import checked_id
from .bodies import Body, Id
from .jobs import Limit
from .people import PICTURE, One, picture
from .routing import GALLERY, Call, route

CASE = GALLERY + "/cases/{number}"

Skip = Annotated[int, Meta(ge=0, le=10**9)]


class Filter(Body):
    kind: Kind | None = None
    state: State | None = None
    mine: Annotated[bool, Meta(description="Only those that you have claimed.")] = False
    free: Annotated[bool, Meta(description="Only those that you could take next.")] = False
    limit: Limit = 100
    skip: Skip = 0


@route("GET", f"{GALLERY}/cases", Role.REVIEWER, list[CaseView])
def list_cases(call: Call, body: Filter) -> Sequence[CaseView]:
    """List the cases that need a verdict, the likeliest first, or those in one state."""
    paging = body.limit, body.skip
    return call.register.cases.list(body.kind, body.state, *paging, mine=body.mine, free=body.free)


@route("GET", CASE, Role.REVIEWER, CaseView)
def show_case(call: Call) -> CaseView:
    """Show a case's question, people and verdicts."""
    return call.register.cases.show(call.number())


@route("GET", CASE + "/probe/{place}", Role.REVIEWER, PICTURE)
def probe_picture(call: Call) -> Response:
    """The picture of a sample of a case's probe, counted from 0. The look is audited."""
    return picture(call.register.cases.probe(call.number(), call.number("place")).crop)


@route("POST", f"{CASE}/claim", Role.REVIEWER, CaseView)
def claim_case(call: Call) -> CaseView:
    """Keep others off a case for a quarter of an hour."""
    return call.register.cases.claim(call.number())


@route("POST", f"{CASE}/release", Role.REVIEWER, CaseView)
def release_case(call: Call) -> CaseView:
    """End your claim on a case."""
    return call.register.cases.release(call.number())


class Decision(Body):
    verdict: Verdict
    subject: Id | None = None
    note: str | None = None


@route("POST", f"{CASE}/decide", Role.REVIEWER, CaseView)
def decide_case(call: Call, body: Decision) -> CaseView:
    """Give a verdict. With `same`, `subject` says who it is; of two duplicates, the id to keep."""
    subject = None if body.subject is None else str(body.subject)
    return call.register.cases.decide(call.number(), body.verdict, subject, body.note)


@route("POST", f"{CASE}/reopen", Role.REVIEWER, CaseView)
def reopen_case(call: Call) -> CaseView:
    """Undo a case's verdict, and what it did."""
    return call.register.cases.reopen(call.number())


class Two(One):
    other: Id


@route("POST", f"{GALLERY}/merge", Role.REVIEWER, dict[str, str | list[str]])
def merge(call: Call, body: Two) -> object:
    """Join two subjects under the id of `subject`. With `waiting`, a second person must agree."""
    kept, other = checked_id(body.subject), checked_id(body.other)
    done = call.register.merge(kept, other)
    return {"subject": kept, "merged": other} if done else {"waiting": [kept, other]}


@route("POST", f"{GALLERY}/unmerge", Role.REVIEWER, dict[str, str])
def unmerge(call: Call, body: One) -> object:
    """Undo a merge, given either of its ids."""
    kept, parted = call.register.unmerge(checked_id(body.subject))
    return {"subject": kept, "parted": parted}


@route("POST", f"{GALLERY}/distinct", Role.REVIEWER, dict[str, list[str]])
def distinct(call: Call, body: Two) -> object:
    """Record that two subjects are different people."""
    ids = [checked_id(body.subject), checked_id(body.other)]
    return {"distinct" if call.register.mark_distinct(*ids) else "waiting": ids}
