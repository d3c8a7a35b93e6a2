"""`idsieve serve`, and the options of the HTTP server that `up` shares."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ..web.listening import DEFAULT_PORT, REQUESTS_A_MINUTE, Listening
from ..workers.processes.logs import log_as_json
from ..workers.service import Service
from ..workers.settings import Settings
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


def announce(session: Session, settings: Settings, url: str | None, *lines: str) -> str | None:
    """Say that it is ready. While the desk has no user, return and print the link to make one."""
    with Service(settings) as service:
        secret = url and service.door().invitation()
    link = f"{url}/setup#{secret}" if secret else None
    told = {"ready": True, "url": url, "store": str(settings.folder), "setup": link}
    first = [
        "Make the first admin with this link. It works once, within half an hour:",
        f"  {link}",
    ]
    session.show({key: one for key, one in told.items() if one}, *lines, *(first if link else []))
    sys.stdout.flush()
    return link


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
        announce(session, session.settings, url, f"Serving {folder} at {url}")

    where = listening(port, host, tls_cert, tls_key, proxy, rate)
    log_as_json()
    with suppress(KeyboardInterrupt):
        server.serve(session.settings, where, ready)
