"""The overview, imports, the workers, accounts and the audit log."""

from datetime import date, timedelta

from fastapi import Response

from ...biometrics.errors import SettingError
from ...workers import requests
from ...workers.admin.accounts import Kind, new_password
from ...workers.admin.summary import Counts, summarise
from ...workers.callers import Role
from ...workers.dispatch.health import lacking
from ...workers.sources import list_upload
from ..site import MAX_BODY
from . import jobs
from .charts import bars
from .routing import Visit, page

DAYS, EVENTS, JOBS = 30, 50, 30
MAX_FILES = 20_000


@page("GET", "/admin", Role.ADMIN)
def overview(visit: Visit) -> Response:
    days = [date.today() - timedelta(back) for back in reversed(range(DAYS))]
    counted = summarise(visit.register, days[0]) if visit.summary else []
    by_day = {one.day: one for one in counted}
    counts = [by_day.get(str(day), Counts(str(day))) for day in days]
    return visit.show("overview", days=days, counts=counts, bars=bars)


@page("GET", "/admin/status", Role.ADMIN)
def status(visit: Visit) -> Response:
    """It takes longer as the gallery grows, so the overview asks for it afterwards."""
    return visit.show("status", status=visit.service.status(visit.who, visit.gallery))


@page("POST", "/admin/settings", Role.ADMIN)
def settings(visit: Visit) -> Response:
    visit.register.configure(second_opinion=bool(visit.form.get("second_opinion")))
    return visit.go(visit.url("/admin", done="saved"))


@page("GET", "/admin/import", Role.ADMIN)
def import_form(visit: Visit) -> Response:
    return visit.show("import", max_body=MAX_BODY, max_files=MAX_FILES)


@page("POST", "/admin/import", Role.ADMIN, MAX_BODY, MAX_FILES + 1)
def import_spreadsheet(visit: Visit) -> Response:
    form = visit.form
    if not (sheet := next((one for one in form.uploads if one.name == "sheet"), None)):
        raise SettingError("choose a spreadsheet")
    files: dict[str, bytes] = {}
    for one in (one for one in form.uploads if one is not sheet):
        if files.setdefault(one.file, one.data) != one.data:
            raise SettingError("two different files have one name; choose their whole folder")
    fields = [name for name in form.get("fields").split(",") if name.strip()]
    about = form.get("modality") or None, visit.number("dpi") or None, fields
    listing = list_upload(sheet.file, sheet.data, files, *about)
    job = jobs.start(visit, requests.Enroll(), listing)
    return visit.show("importing", id=job, ignored=listing.ignored)


@page("GET", "/admin/workers", Role.ADMIN)
def workers(visit: Visit) -> Response:
    service, who = visit.service, visit.who
    reporting = service.workers(who, visit.gallery)
    fault = lacking(reporting or [], requests.Queue)
    return visit.show("workers", workers=reporting, lacking=fault, jobs=service.jobs(who, JOBS))


@page("GET", "/admin/audit", Role.ADMIN)
def audit(visit: Visit) -> Response:
    register = visit.register
    events = register.events(EVENTS + 1, skip=visit.number("skip"))[::-1] if visit.summary else []
    numbers = register.numbers(one.subject for one in events if one.subject) if events else {}
    return visit.show("audit", events=events, numbers=numbers, rows=EVENTS)


@page("GET", "/admin/accounts", Role.ADMIN)
def accounts(visit: Visit) -> Response:
    return _accounts(visit, "accounts")


@page("POST", "/admin/accounts/add", Role.ADMIN)
def add_account(visit: Visit) -> Response:
    form, accounts = visit.form, visit.service.accounts(visit.who)
    if form.get("role") not in list(Role):
        raise SettingError("choose a role")
    name, role, galleries = form.get("name"), Role(form.get("role")), form.all("galleries")
    if (kind := _kind(visit)) == Kind.USER:
        accounts.add_user(name, role, secret := new_password(), galleries)
    else:
        secret = accounts.create_token(name, role, galleries)
    return _accounts(visit, "account_lists", kind=kind, name=name, secret=secret)


@page("POST", "/admin/accounts/password", Role.ADMIN)
def reset_password(visit: Visit) -> Response:
    name, secret = visit.form.get("name"), new_password()
    visit.service.accounts(visit.who).set_password(name, secret)
    return _accounts(visit, "account_lists", kind=Kind.USER, name=name, secret=secret)


@page("POST", "/admin/accounts/remove", Role.ADMIN)
def remove_account(visit: Visit) -> Response:
    visit.service.accounts(visit.who).remove(_kind(visit), visit.form.get("name"))
    return visit.go(visit.url("/admin/accounts", done="removed"))


def _kind(visit: Visit) -> Kind:
    return Kind.TOKEN if visit.form.get("kind") == Kind.TOKEN else Kind.USER


def _accounts(visit: Visit, template: str, **made: str) -> Response:
    accounts = visit.service.accounts(visit.who)
    return visit.show(template, accounts={kind: accounts.every(kind) for kind in Kind}, made=made)
