"""Finding, seeing and correcting a person. An address holds their number, never their id."""

from fastapi import Response

from ...biometrics.errors import SettingError
from ...workers import pictures, requests
from ...workers.admin.exports import subject_archive
from ...workers.callers import Role
from ...workers.validation import checked_id
from ..site import MAX_BODY
from . import jobs
from .counter import captures, given_fields
from .routing import Visit, page

ROWS, EVENTS = 50, 50


@page("GET", "/people", Role.REVIEWER)
def people(visit: Visit) -> Response:
    return _found(visit, "people")


@page("POST", "/people/find", Role.REVIEWER)
def find(visit: Visit) -> Response:
    return _found(visit, "found")


def _found(visit: Visit, template: str) -> Response:
    text, register = visit.form.get("text").strip(), visit.register
    found = register.find(text, ROWS + 1) if visit.summary else []
    numbers = register.numbers(one.subject for one in found) if found else {}
    return visit.show(template, found=found, numbers=numbers, text=text, rows=ROWS)


@page("GET", "/people/{number}", Role.REVIEWER)
def person(visit: Visit) -> Response:
    register = visit.register
    subject = register.subject(_id(visit))
    events = register.events(EVENTS + 1, subject.subject, visit.number("skip"))[::-1]
    shown = {one.sample: one for one in pictures.of_subject(register, subject.subject).pictures}
    numbers = register.numbers([subject.subject, *subject.merged, *subject.distinct])
    values = {"person": subject, "events": events, "pictures": shown, "numbers": numbers}
    return visit.show("person", rows=EVENTS, **values)


@page("POST", "/people/{number}/fields", Role.REVIEWER)
def set_fields(visit: Visit) -> Response:
    """Only what was changed on the page, so that someone else's correction stays."""
    form, given = visit.form, given_fields(visit)
    changes = {name: text for name, text in given.items() if text != form.get(f"was:{name}")}
    if form.get("new_name").strip() or form.get("new_value").strip():
        changes[form.get("new_name")] = form.get("new_value")
    visit.register.set_fields(_id(visit), changes)
    return _back(visit, "saved")


@page("POST", "/people/{number}/rename", Role.REVIEWER)
def rename(visit: Visit) -> Response:
    visit.register.rename(_id(visit), visit.form.get("new"))
    return _back(visit, "saved")


@page("POST", "/people/{number}/unmerge", Role.REVIEWER)
def unmerge(visit: Visit) -> Response:
    visit.register.unmerge(_id(visit))
    return _back(visit, "parted")


@page("GET", "/people/{number}/samples", Role.REVIEWER)
def add_samples_form(visit: Visit) -> Response:
    return visit.show("add_samples", person=visit.register.subject(_id(visit)))


@page("POST", "/people/{number}/samples", Role.REVIEWER, MAX_BODY)
def add_samples(visit: Visit) -> Response:
    return jobs.outcome(visit, jobs.start(visit, requests.Enroll(), captures(visit, _id(visit))))


@page("POST", "/people/{number}/export", Role.ADMIN)
def export(visit: Visit) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="export.zip"'}
    return Response(subject_archive(visit.register, _id(visit)), 200, headers, "application/zip")


@page("POST", "/people/{number}/erase", Role.ADMIN)
def erase(visit: Visit) -> Response:
    """One sample, or the person, whose id must be typed to show that they are the one meant."""
    id, sample, typed = _id(visit), visit.number("sample") or None, visit.form.get("subject")
    if not (sample or (typed.strip() and checked_id(typed) == id)):
        raise SettingError("that is not this person's id", "other_id")
    return visit.go(visit.url(f"/jobs/{jobs.start(visit, requests.Delete(id, sample))}"))


def _id(visit: Visit) -> str:
    return visit.register.id_of(visit.number())


def _back(visit: Visit, done: str) -> Response:
    return visit.go(visit.url(f"/people/{visit.number()}", done=done))
