"""The counter. Captures stay in the browser, which sends them again with each step."""

from fastapi import Response

from ...biometrics.errors import SettingError
from ...biometrics.samples import Rejected
from ...workers import requests
from ...workers.callers import Role
from ...workers.pictures import Capture, check_capture
from ...workers.sources import Listing
from ...workers.sources.cells import subject_in
from ...workers.validation import checked_fields
from ..api.bodies import Samples
from ..site import MAX_BODY
from . import jobs
from .routing import Visit, page

FIELD = "field:"  # begins the name of a field's input


@page("GET", "/", Role.CLERK)
def counter(visit: Visit) -> Response:
    return visit.show("counter")


@page("POST", "/counter/check", Role.CLERK, MAX_BODY)
def check(visit: Visit) -> Response:
    if len(entries := captures(visit, "probe").entries) != 1:
        raise SettingError("a check takes one file")
    parts = check_capture(visit.register, entries[0])
    read = [one for one in parts if isinstance(one, Capture)]
    faults = [one.error for one in parts if isinstance(one, Rejected)]
    faults += [one.doubt for one in read if one.doubt]
    return visit.show("capture", read=read, faults=list(dict.fromkeys(faults)))


@page("POST", "/counter/identify", Role.CLERK, MAX_BODY)
def identify(visit: Visit) -> Response:
    if not visit.summary:
        return visit.show("answer", found=None)
    request = requests.Search(case=bool(visit.form.get("case")))
    return jobs.outcome(visit, jobs.start(visit, request, captures(visit, "probe")))


@page("POST", "/counter/enroll", Role.CLERK, MAX_BODY)
def enroll(visit: Visit) -> Response:
    subject = subject_in(visit.form.get("subject"))
    listing = captures(visit, subject)
    listing.fields[subject] = checked_fields(given_fields(visit))
    return jobs.outcome(visit, jobs.start(visit, requests.Enroll(only_new=True), listing))


def captures(visit: Visit, subject: str) -> Listing:
    return Samples(dpi=visit.number("dpi") or None).listing(subject, visit.form.uploads)


def given_fields(visit: Visit) -> dict[str, str]:
    texts = visit.form.texts
    return {name.removeprefix(FIELD): text for name, text in texts if name.startswith(FIELD)}
