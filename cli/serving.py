"""`idsieve serve`, and the options of the HTTP server that `up` shares."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ..web.listening import DEFAULT_PORT, REQUESTS_A_MINUTE, Listening
from ..workers.processes.logs import log_as_json
from .session import Session, command, group

app = group("")

Host = Annotated[
    str, typer.Option(metavar="ADDRESS", help="Beyond loopback it takes --tls-cert or --proxy.")
]
Certificate = Annotated[Path | None, typer.Option(metavar="FILE", help="Serve HTTPS, with this.")]
Key = Annotated[Path | None, typer.Option(metavar="FILE", help="The certificate's key.")]
Proxies = Annotated[
    list[str] | None,
    typer.Option(metavar="ADDRESS", help="The proxy that adds TLS, or its network. Repeats."),
]
Rate = Annotated[int, typer.Option(min=1, metavar="N", help="Requests a minute for each account.")]


def listening(
    port: int, host: str, cert: Path | None, key: Path | None, proxy: list[str] | None, rate: int
) -> Listening:
    proxies = tuple(one.strip() for text in proxy or [] for one in text.split(","))
    return Listening(
        port, host, str(cert) if cert else None, str(key) if key else None, proxies, rate
    )


@command(app, "idsieve serve --port 8000")
def serve(
    session: Session,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="P", help="0 takes any that is free.")
    ] = DEFAULT_PORT,
    host: Host = Listening.host,
    tls_cert: Certificate = None,
    tls_key: Key = None,
    proxy: Proxies = None,
    rate: Rate = REQUESTS_A_MINUTE,
) -> None:
    """Serve the desk and the HTTP API. It needs no Redis, and uses the workers if they run."""
    from ..web import server

    def ready(url: str) -> None:
        folder = str(session.settings.folder)
        session.show({"ready": True, "url": url, "store": folder}, f"Serving {folder} at {url}")
        sys.stdout.flush()

    where = listening(port, host, tls_cert, tls_key, proxy, rate)
    log_as_json()
    with suppress(KeyboardInterrupt):
        server.serve(session.settings, where, ready)
