"""Signing in and out, the first admin, and a user's own password."""

import re

from fastapi import Response

from ...biometrics.errors import SettingError
from ...workers.callers import Role
from ..site import COOKIE, CSRF_HEADER, csrf_token
from .assets import asset
from .routing import Visit, page

_OWN_ADDRESS = re.compile(r"/(\w[\w/?=&%+.~-]*)?", re.ASCII)


@page("GET", "/static/{version}/{name}", None)
def static(visit: Visit) -> Response:
    return asset(visit.request.path_params["name"])


@page("GET", "/sign-in", None)
def sign_in_form(visit: Visit) -> Response:
    return visit.show("sign_in", first_run=not visit.site.door.has_users())


@page("POST", "/sign-in", None)
def sign_in(visit: Visit) -> Response:
    form = visit.form
    session = visit.site.door.sign_in(form.get("name"), form.get("password"), _address(visit))
    back = form.get("next")
    return _enter(visit, session, back if _OWN_ADDRESS.fullmatch(back) else "/")


@page("GET", "/setup", None)
def setup_form(visit: Visit) -> Response:
    """The link's secret follows a `#`, so that it reaches no log on the way."""
    return visit.go("/sign-in") if visit.site.door.has_users() else visit.show("setup")


@page("POST", "/setup", None)
def setup(visit: Visit) -> Response:
    door, name, password = visit.site.door, visit.form.get("name"), _new_password(visit)
    door.require_invitation(visit.form.get("invitation"))
    door.add_first_admin(name, password)
    return _enter(visit, door.sign_in(name, password, _address(visit)), "/?done=setup")


@page("POST", "/sign-out", Role.CLERK)
def sign_out(visit: Visit) -> Response:
    visit.site.door.sign_out(visit.session or "")
    response = visit.go("/sign-in")
    response.delete_cookie(COOKIE)
    return response


@page("GET", "/account", Role.CLERK)
def account(visit: Visit) -> Response:
    return visit.show("account")


@page("POST", "/account/password", Role.CLERK)
def change_password(visit: Visit) -> Response:
    old, new = visit.form.get("old"), _new_password(visit)
    session = visit.site.door.change_password(visit.who, old, new, _address(visit))
    return _enter(visit, session, visit.url("/account", done="saved"))


def _new_password(visit: Visit) -> str:
    if visit.form.get("password") != visit.form.get("again"):
        raise SettingError("the two passwords differ", "passwords_differ")
    return visit.form.get("password")


def _address(visit: Visit) -> str:
    return visit.request.client.host if visit.request.client else ""


def _enter(visit: Visit, session: str, address: str) -> Response:
    response, secure = visit.go(address), visit.request.url.scheme == "https"
    response.set_cookie(COOKIE, session, secure=secure, httponly=True, samesite="lax")
    response.headers[CSRF_HEADER] = csrf_token(session)  # for a page that stays open
    return response
