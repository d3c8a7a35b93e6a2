"""The routes of galleries, status, the audit log and accounts."""

from datetime import date

from ...workers.admin.accounts import Account, Kind
from ...workers.admin.status import Status
from ...workers.admin.summary import Counts, summarise
from ...workers.callers import Caller, Role
from ...workers.register import Event, GallerySummary
from .bodies import Body
from .cases import Skip
from .jobs import Limit
from .routing import GALLERY, Call, route


@route("GET", "/v1/me", Role.CLERK, Caller)
def who_am_i(call: Call) -> Caller:
    """Your name, role and galleries."""
    return call.who


@route("GET", "/v1/galleries", Role.CLERK, list[GallerySummary])
def list_galleries(call: Call) -> list[GallerySummary]:
    """List the galleries that you may use."""
    return call.service.register(call.who, "default").galleries()


class OfGallery(Body):
    gallery: str = "default"


@route("GET", "/v1/status", Role.ADMIN, Status)
def status(call: Call, body: OfGallery) -> Status:
    """Show a gallery, how much review its searches need, and the workers."""
    with call.service.register(call.who, body.gallery).reading(Role.ADMIN):  # it must exist
        return call.service.status(call.who, body.gallery)


class Page(Body):
    limit: Limit = 100
    skip: Skip = 0


@route("GET", f"{GALLERY}/audit", Role.ADMIN, list[Event])
def audit(call: Call, body: Page) -> list[Event]:
    """The last events of the audit log, oldest first. `skip` goes further back."""
    return call.register.events(body.limit, skip=body.skip)


class Period(Body):
    since: date | None = None
    by: str | None = None


@route("GET", f"{GALLERY}/summary", Role.ADMIN, list[Counts])
def summary(call: Call, body: Period) -> list[Counts]:
    """Count enrollments, decisions and cases by day, and perhaps by a field."""
    return summarise(call.register, body.since, body.by)


class Named(Body):
    name: str


class NewToken(Named):
    role: Role
    galleries: list[str] = []


class NewUser(NewToken, kw_only=True):
    password: str


@route("GET", "/v1/users", Role.ADMIN, list[Account])
def list_users(call: Call) -> list[Account]:
    """List the users."""
    return call.service.accounts(call.who).every(Kind.USER)


@route("POST", "/v1/users", Role.ADMIN, Account)
def add_user(call: Call, body: NewUser) -> Account:
    """Add a user."""
    accounts = call.service.accounts(call.who)
    return accounts.add_user(body.name, body.role, body.password, body.galleries)


@route("POST", "/v1/users/remove", Role.ADMIN, dict[str, str])
def remove_user(call: Call, body: Named) -> object:
    """Remove a user, and sign them out."""
    return {"removed": call.service.accounts(call.who).remove(Kind.USER, body.name).name}


@route("GET", "/v1/tokens", Role.ADMIN, list[Account])
def list_tokens(call: Call) -> list[Account]:
    """List the tokens, by name."""
    return call.service.accounts(call.who).every(Kind.TOKEN)


@route("POST", "/v1/tokens", Role.ADMIN, dict[str, str])
def create_token(call: Call, body: NewToken) -> object:
    """Make a token. It is shown this once."""
    token = call.service.accounts(call.who).create_token(body.name, body.role, body.galleries)
    return {"token": token, "name": body.name.strip(), "role": body.role}


@route("POST", "/v1/tokens/revoke", Role.ADMIN, dict[str, str])
def revoke_token(call: Call, body: Named) -> object:
    """Make a token useless, at once."""
    return {"revoked": call.service.accounts(call.who).remove(Kind.TOKEN, body.name).name}
