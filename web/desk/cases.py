"""The queue of cases, and one case with its verdict."""

from fastapi import Response

from ...workers import pictures, requests
from ...workers.callers import Role
from ...workers.cases.views import Kind, State, Verdict
from . import jobs
from .routing import Visit, page

ROWS = 25


@page("GET", "/cases", Role.REVIEWER)
def queue(visit: Visit) -> Response:
    show, skip = visit.query("show"), visit.number("skip")
    state = State(show) if show in list(State) else None
    filters = {"mine": show == "mine", "free": show == "free"}
    cases = visit.register.cases
    listed = cases.list(_kind(visit), state, ROWS + 1, skip, **filters) if visit.summary else []
    return visit.show("cases", cases=listed, rows=ROWS)


@page("POST", "/cases/next", Role.REVIEWER)
def take_next(visit: Visit) -> Response:
    return _onwards(visit, visit.number("passed"))


@page("POST", "/cases/find", Role.REVIEWER)
def find_duplicates(visit: Visit) -> Response:
    return visit.go(visit.url(f"/jobs/{jobs.start(visit, requests.Dedup())}"))


@page("GET", "/cases/{number}", Role.REVIEWER)
def case(visit: Visit) -> Response:
    register, number = visit.register, visit.number()
    view = register.cases.show(number)
    comparison = pictures.of_case(register, number, visit.number("with"))
    ids = [*filter(None, [view.subject]), *(one.subject for one in view.candidates)]
    values = {"case": view, "comparison": comparison, "numbers": register.numbers(ids)}
    return visit.show("case", **values)


@page("POST", "/cases/{number}/claim", Role.REVIEWER)
def claim(visit: Visit) -> Response:
    return _back(visit, visit.register.cases.claim(visit.number()).case)


@page("POST", "/cases/{number}/release", Role.REVIEWER)
def release(visit: Visit) -> Response:
    return _back(visit, visit.register.cases.release(visit.number()).case)


@page("POST", "/cases/{number}/skip", Role.REVIEWER)
def skip(visit: Visit) -> Response:
    _let_go(visit, visit.number())
    return _onwards(visit, visit.number("passed") + 1)


@page("POST", "/cases/{number}/decide", Role.REVIEWER)
def decide(visit: Visit) -> Response:
    form, verdict = visit.form, visit.form.get("verdict")
    same_as = form.get("subject") if verdict == Verdict.SAME else None
    view = visit.register.cases.decide(visit.number(), verdict, same_as, form.get("note"))
    done = verdict if view.state in (State.SETTLED, State.UNSURE) else "opinion"
    undoable = verdict != Verdict.UNSURE or view.state == State.UNSURE  # else it undoes others'
    return _onwards(visit, visit.number("passed"), done=done, case=undoable and view.case)


@page("POST", "/cases/{number}/reopen", Role.REVIEWER)
def reopen(visit: Visit) -> Response:
    cases = visit.register.cases
    cases.reopen(visit.number())
    if visit.number("leaving"):  # the case that followed the verdict
        _let_go(visit, visit.number("leaving"))
    if cases.show(visit.number()).state == State.OPEN:
        cases.claim(visit.number())
    return _back(visit, visit.number(), done="reopened")


def _let_go(visit: Visit, number: int) -> None:
    if visit.register.cases.show(number).claimed_by == visit.who.name:
        visit.register.cases.release(number)


def _kind(visit: Visit) -> Kind | None:
    return Kind(visit.query("kind")) if visit.query("kind") in list(Kind) else None


def _back(visit: Visit, number: int, **told: object) -> Response:
    return visit.go(visit.url(f"/cases/{number}", kind=_kind(visit), **told))


def _onwards(visit: Visit, passed: int, **told: object) -> Response:
    """To the next case. `passed` counts those that the reviewer has skipped."""
    if view := visit.register.cases.claim_next(_kind(visit), passed):
        return _back(visit, view.case, passed=passed, **told)
    return visit.go(visit.url("/cases", **told or {"done": "no_more"}))
