"""The table of the desk's pages, and the steps that each request takes before its page sees it.

The desk's script sends every form, and marks its requests. They get a part of a page, or a
`Location` to go to; status 202 means "show this, and ask `Location` again".
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from starlette.requests import ClientDisconnect

from ...biometrics.modalities import FINGER
from ...workers.admin.accounts import IDLE_SECONDS
from ...workers.callers import Caller, Role
from ...workers.errors import SignInError
from ...workers.register import GallerySummary, Register
from ...workers.service import Service
from ..forms import MAX_PARTS, Form, read_form
from ..problems import HttpError, explain
from ..site import CSRF_HEADER, Site, csrf_token, require_csrf
from .assets import VERSION
from .languages import Languages

SCRIPT_HEADER = "X-Desk"
DEFAULT_GALLERY = "default"
MAX_PLAIN_BODY = 10**6  # of a form that takes no files
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:;"
        " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Permissions-Policy": "camera=(self), microphone=(), geolocation=()",
}


@dataclass
class Visit:
    """One request to the desk."""

    site: Site
    languages: Languages
    request: Request
    caller: Caller | None = None
    session: str | None = None
    form: Form = field(default_factory=Form)

    @property
    def service(self) -> Service:
        return self.site.service

    @property
    def who(self) -> Caller:
        assert self.caller  # only a page without a role has none
        return self.caller

    @property
    def by_script(self) -> bool:
        return SCRIPT_HEADER in self.request.headers

    @cached_property
    def galleries(self) -> dict[str, GallerySummary]:
        every = self.service.register(self.who, DEFAULT_GALLERY).galleries()
        return {one.gallery: one for one in every}

    @cached_property
    def choices(self) -> list[str]:
        """The galleries to work in. The desk opens on the first, so an empty one comes last."""
        names = list(self.who.galleries or self.galleries) or [DEFAULT_GALLERY]
        return sorted(names, key=lambda name: (name not in self.peopled, name != DEFAULT_GALLERY))

    @property
    def peopled(self) -> list[str]:
        return [name for name, one in self.galleries.items() if one.subjects]

    @property
    def gallery(self) -> str:
        """It is part of each address, so that two tabs never mix up two galleries."""
        if (name := self.query("g") or self.choices[0]) not in self.choices:
            raise HttpError("there is no such gallery for this account", "not_found")
        return name

    @property
    def summary(self) -> GallerySummary | None:
        return self.galleries.get(self.gallery)

    @cached_property
    def open_cases(self) -> dict[str, int]:
        return self.register.cases.count() if self.summary else {}

    @property
    def register(self) -> Register:
        return self.service.register(self.who, self.gallery)

    def query(self, name: str) -> str:
        return self.request.query_params.get(name, "")

    def number(self, name: str = "number") -> int:
        """From the path, the query or the form; 0 if it is in none."""
        text = self.request.path_params.get(name) or self.query(name) or self.form.get(name) or "0"
        if not (text.isascii() and text.isdigit() and len(text) < 16):
            raise HttpError(f"{name} must be a whole number", "malformed")
        return int(text)

    def url(self, path: str, **query: object) -> str:
        named = self.caller and len(self.choices) > 1
        given = {k: v for k, v in ({"g": named and self.gallery} | query).items() if v}
        return f"{path}?{urlencode(given)}" if given else path

    def go(self, address: str) -> Response:
        return Response(None, 204 if self.by_script else 303, {"Location": address})

    def show(self, template: str, status: int = 200, /, **values: Any) -> Response:
        templates = self.languages.templates(self.request.headers.get("Accept-Language", ""))
        shared = {
            "visit": self,
            "url": self.url,
            "may": lambda role: self.who.may(Role(role), self.gallery),
            "csrf": csrf_token(self.session) if self.session else "",
            "assets": f"/static/{VERSION}",
            "idle_seconds": IDLE_SECONDS,
            "finger_positions": FINGER.positions + FINGER.slaps,
            "drawn": set(),
        }
        page = templates.get_template(f"{template}.html").render(shared | values)
        return HTMLResponse(page.encode(errors="replace"), status, HEADERS)

    def show_error(self, error: Exception) -> Response:
        """It asks the store nothing, since the store may be what is wrong."""
        status, code, detail = explain(error)
        if code == "not_signed_in" and not self.by_script:
            here = self.request.url
            back = f"{here.path}?{here.query}".rstrip("?") if self.request.method == "GET" else ""
            return self.go("/sign-in" + f"?{urlencode({'next': back})}" * (len(back) > 1))
        stranger = Visit(self.site, self.languages, self.request)
        template = "problem" if self.by_script else "error"
        response = stranger.show(template, status, code=code, detail=detail)
        response.headers["X-Code"] = code
        return response


Handler = Callable[[Visit], Response]


@dataclass(frozen=True)
class Page:
    method: str
    path: str
    role: Role | None  # the lowest that may ask; None is anyone. The service checks it again.
    handle: Handler
    max_body: int
    max_parts: int

    def endpoint(
        self, site: Site, languages: Languages
    ) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            visit = Visit(site, languages, request)
            try:
                return await self._answer(visit)
            except ClientDisconnect:
                return Response(status_code=400)
            except Exception as error:
                return visit.show_error(error)

        return endpoint

    async def _answer(self, visit: Visit) -> Response:
        site, request, posted = visit.site, visit.request, self.method == "POST"
        # Signing in has no session to make a token of, so the browser's own word must do.
        if posted and request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
            raise HttpError("the request came from another site", "bad_csrf")
        if self.role:
            visit.caller, visit.session = await site.caller(request)
            if not visit.session:
                raise SignInError("the desk is for users; a token is for the API")
            if posted:
                require_csrf(visit.session, request.headers.get(CSRF_HEADER))
            visit.who.require(self.role, next(iter(visit.who.galleries), None))
        async with site.admitted(request, self.max_body) as body:
            if posted:
                visit.form = await read_form(request, body, self.max_parts)
            return await site.in_thread(lambda: self.handle(visit))


PAGES: list[Page] = []


def page(
    method: str,
    path: str,
    role: Role | None,
    max_body: int = MAX_PLAIN_BODY,
    max_parts: int = MAX_PARTS,
) -> Callable[[Handler], Handler]:
    def register(handle: Handler) -> Handler:
        PAGES.append(Page(method, path, role, handle, max_body, max_parts))
        return handle

    return register
