"""What all routes share: the service, who is asking, and the limits on asking."""

import hmac
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

import anyio
from fastapi import Request

from ..workers.callers import Caller
from ..workers.errors import SignInError, TooManyError, explaining_errors
from ..workers.service import Service
from ..workers.throttle import Throttle
from .listening import REQUESTS_A_MINUTE
from .problems import HttpError

T = TypeVar("T")

COOKIE = "idsieve_session"
CSRF_HEADER = "X-CSRF-Token"
MAX_BODY = 150 * 10**6  # the largest file that is read, in base64
MAX_HELD_BYTES = 1000 * 10**6  # of all requests' bodies together
MAX_WAITING = 128  # requests at one time
BODY_SECONDS = 60  # of silence, in the middle of a body


class Site:
    def __init__(self, service: Service, rate: int = REQUESTS_A_MINUTE) -> None:
        self.service, self.door = service, service.door()
        self._rate = Throttle(rate, 60, "requests")
        self._threads = anyio.CapacityLimiter(MAX_WAITING + 16)
        self._waiting = self._held_bytes = 0

    async def in_thread(self, call: Callable[[], T]) -> T:
        """The service blocks, so all that touches it runs on a thread."""
        return await anyio.to_thread.run_sync(explaining_errors()(call), limiter=self._threads)

    async def caller(self, request: Request) -> tuple[Caller, str | None]:
        """Who is asking, and their session if they came with the cookie and not a token."""
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        session = None if scheme else request.cookies.get(COOKIE)
        if scheme.lower() == "bearer":  # it only reads, which never waits for a lock
            with explaining_errors():
                who = self.door.by_token(token.strip())
        elif session:
            who = await self.in_thread(lambda: self.door.by_session(session))
        else:
            raise SignInError("the request has no credentials")
        self._rate.count(who.name)
        return who, session

    @asynccontextmanager
    async def admitted(self, request: Request, limit: int = MAX_BODY) -> AsyncIterator[bytes]:
        """A place among the waiting requests, and the request's body. It stays in memory."""
        if self._waiting >= MAX_WAITING:
            raise TooManyError(f"{MAX_WAITING} requests are waiting already; try again shortly")
        _check_size(int(request.headers.get("Content-Length", 0)), limit)
        parts, size, stream = [], 0, request.stream()
        self._waiting += 1
        try:
            while part := await _next_part(stream):
                parts.append(part)
                size, self._held_bytes = size + len(part), self._held_bytes + len(part)
                _check_size(size, limit)
                if self._held_bytes > MAX_HELD_BYTES:
                    raise TooManyError("too much is being uploaded at once; try again shortly")
            body, parts = b"".join(parts), []
            yield body
        finally:
            self._waiting, self._held_bytes = self._waiting - 1, self._held_bytes - size


def csrf_token(session: str) -> str:
    """Another site can make a browser send the cookie, but cannot learn this."""
    return hmac.new(session.encode(errors="replace"), b"csrf", "sha256").hexdigest()


def require_csrf(session: str, given: str | None) -> None:
    if not hmac.compare_digest(
        csrf_token(session).encode(), (given or "").encode(errors="replace")
    ):
        raise HttpError("the request did not come from one of the desk's own pages", "bad_csrf")


async def _next_part(stream: AsyncIterator[bytes]) -> bytes:
    with anyio.move_on_after(BODY_SECONDS):
        return await anext(stream, b"")
    raise HttpError(f"nothing more of the request came for {BODY_SECONDS} s", "too_slow")


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise HttpError(f"the request is over the limit of {limit / 10**6:g} MB", "too_large")
