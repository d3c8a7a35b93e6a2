"""The table of routes, and the steps that each request takes before its route sees it."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_type_hints

import msgspec
from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from ...workers.callers import Caller, Role
from ...workers.register import Register
from ...workers.service import Service
from ...workers.shown import shown
from ...workers.validation import gallery_name
from ..forms import Upload
from ..problems import HttpError, problem
from ..site import CSRF_HEADER, MAX_BODY, Site, require_csrf
from .bodies import Body, Samples, converted, from_texts, read_body

F = TypeVar("F", bound=Callable[..., Any])

GALLERY = "/v1/galleries/{gallery}"
MAX_PLAIN_BODY = 10**6  # of a request that takes no samples


@dataclass(frozen=True)
class Call:
    """One request, once it is known to be allowed."""

    service: Service
    who: Caller
    request: Request
    uploads: list[Upload] = field(default_factory=list)

    @property
    def gallery(self) -> str:
        return self.request.path_params["gallery"]

    @property
    def register(self) -> Register:
        return self.service.register(self.who, self.gallery)

    def number(self, name: str = "number") -> int:
        text = self.request.path_params[name]
        if not (text.isascii() and text.isdigit() and len(text) < 19):
            raise HttpError(f"the path's {name} is not a number", "not_found")
        return int(text)


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    role: Role  # the lowest that may ask. The service checks it again.
    handle: Callable[..., Any]
    takes: type[Body]  # its body, or for a GET its query
    gives: Any  # a type, or the media type of a file
    is_job: bool

    @property
    def summary(self) -> str:
        return inspect.getdoc(self.handle) or ""

    def endpoint(self, site: Site) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            try:
                return await self._answer(site, request)
            except ClientDisconnect:
                return Response(status_code=400)
            except Exception as error:
                return problem(error)

        return endpoint

    async def _answer(self, site: Site, request: Request) -> Response:
        who, session = await site.caller(request)
        if session and self.method != "GET":
            require_csrf(session, request.headers.get(CSRF_HEADER))
        gallery = request.path_params.get("gallery")
        who.require(
            self.role, gallery_name(gallery) if gallery else next(iter(who.galleries), None)
        )
        query = self.takes if self.method == "GET" else Body
        given = converted(from_texts(request.query_params.multi_items(), query), query)
        uploads: list[Upload] = []
        limit = MAX_BODY if issubclass(self.takes, Samples) else MAX_PLAIN_BODY
        async with site.admitted(request, limit) as body:
            if self.method != "GET":
                given, uploads = await read_body(request, body, self.takes)
            call = Call(site.service, who, request, uploads)
            arguments = (call,) if self.takes is Body else (call, given)
            return await site.in_thread(lambda: as_response(self.handle(*arguments)))


ROUTES: list[Route] = []


def route(method: str, path: str, role: Role, gives: Any, is_job: bool = False) -> Callable[[F], F]:
    """Register `handle(call)`, or `handle(call, body)` with the body's type annotated."""

    def register(handle: F) -> F:
        takes = get_type_hints(handle).get("body", Body)
        ROUTES.append(Route(method, path, role, handle, takes, gives, is_job))
        return handle

    return register


def as_response(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    if isinstance(value, Response):
        return value
    return Response(msgspec.json.encode(shown(value)), status, headers, "application/json")
