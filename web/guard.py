"""What holds for every request, of the API and the desk alike: who may connect, and the headers."""

from ipaddress import ip_address

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from .listening import Listening
from .problems import HttpError, problem

# Unless a route gives its own.
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, listening: Listening) -> None:
        self._app: ASGIApp = app
        self._only = [] if listening.certificate else listening.networks
        if listening.proxies:
            trusted = [str(network) for network in listening.networks]
            self._app = ProxyHeadersMiddleware(app, trusted)  # type: ignore[arg-type, assignment]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = False

        async def send_with_headers(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started, headers = True, MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            self._require_proxy(scope)
            await self._app(scope, receive, send_with_headers)
        except ClientDisconnect:
            pass
        except Exception as error:  # uvicorn would log its message, which may name someone
            response = problem(error)
            if not started:
                await response(scope, receive, send_with_headers)

    def _require_proxy(self, scope: Scope) -> None:
        """Without TLS, nobody on the network may go round the proxy."""
        if self._only:
            peer = ip_address(scope["client"][0])
            peer = getattr(peer, "ipv4_mapped", None) or peer
            if not (peer.is_loopback or any(peer in network for network in self._only)):
                raise HttpError("connect through the server's proxy", "not_through_proxy")
