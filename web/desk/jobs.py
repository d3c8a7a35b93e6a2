"""Starts a job for a form, and shows how it goes and how it ended."""

import secrets
from contextlib import suppress
from typing import Any

from fastapi import Response

from ...workers import pictures, requests, results
from ...workers.callers import Role
from ...workers.errors import JobTimeoutError
from ...workers.service import Patience
from ...workers.sources import Listing
from ..problems import HttpError
from .routing import Visit, page

WAIT_SECONDS = 2  # before the page says that it waits, and why
ROWS = 200  # of an import's findings, on one page


def start(visit: Visit, request: requests.Request[Any], listing: Listing | None = None) -> str:
    """A form has one key until it is changed, so sending it twice makes one job."""
    key = visit.form.get("key") or secrets.token_hex()
    return visit.service.detach(visit.who, visit.gallery, request, listing, key)


def outcome(visit: Visit, id: str) -> Response:
    """Someone who sent the form waits at a desk. Bulk work is followed without waiting."""
    service, who = visit.service, visit.who
    if (job := service.job(who, id)).gallery != visit.gallery:
        raise HttpError("that job belongs to another gallery", "not_found")
    at_desk = visit.request.method == "POST" or bool(visit.query("desk"))
    if at_desk:
        with suppress(JobTimeoutError):
            service.wait(who, id, Patience(WAIT_SECONDS))
    if not (progress := service.progress(who, id)).job.state.ended:
        waiting = visit.show(
            "waiting", 202, job=progress.job, lacking=progress.lacking, at_desk=at_desk
        )
        waiting.headers["Location"] = visit.url(f"/jobs/{id}", desk=int(at_desk))
        return waiting
    match result := service.result(who, id):
        case results.Searched():
            return _answer(visit, result.or_raise())
        case results.Enrolled() if at_desk:
            return visit.show("enrolled", result=result.or_raise())
        case results.Enrolled():
            return visit.show("imported", result=result, id=id, rows=ROWS)
    return visit.show("finished", kind=job.kind, result=result)


def _answer(visit: Visit, found: results.Found) -> Response:
    shown = pictures.of_search(visit.service, visit.who, found.job)
    named = [one.subject for one in found.candidates if one.named]
    numbers = visit.register.numbers(named) if visit.who.may(Role.REVIEWER, visit.gallery) else {}
    return visit.show("answer", found=found, pictures=shown, numbers=numbers)


@page("GET", "/jobs/{id}", Role.CLERK)
def job(visit: Visit) -> Response:
    id = visit.request.path_params["id"]
    if visit.by_script:
        return outcome(visit, id)
    return visit.show("job", job=visit.service.job(visit.who, id))


@page("POST", "/jobs/{id}/cancel", Role.CLERK)
def cancel(visit: Visit) -> Response:
    visit.service.cancel(visit.who, visit.request.path_params["id"])
    return Response(status_code=204)


@page("POST", "/jobs/{id}/retry", Role.ADMIN)
def retry(visit: Visit) -> Response:
    visit.service.retry(visit.who, id := visit.request.path_params["id"], detached=True)
    return visit.go(visit.url(f"/jobs/{id}"))
