"""Runs the API and the desk: as `idsieve serve`, or as a child of `idsieve up`."""

import logging
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import closing

import msgspec

from ..biometrics.errors import SettingError
from ..workers.errors import USER_ERRORS, JobError
from ..workers.processes import pulse
from ..workers.processes.logs import log_as_json
from ..workers.service import Service
from ..workers.settings import Settings
from .listening import Listening

STOP_SECONDS = 5  # for requests under way. Their jobs are in the ledger, and are not lost.


def serve(settings: Settings, listening: Listening, on_ready: Callable[[str], None]) -> None:
    """Run until SIGINT or SIGTERM. `on_ready` gets the address once connections are taken."""
    import uvicorn

    from .app import create_app
    from .site import Site

    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes what it reads
    sys.setswitchinterval(0.0005)  # or a request waits 5 ms for the GIL at every step
    with closing(_bind(listening)) as listener, Service(settings) as service:
        config = uvicorn.Config(
            create_app(Site(service, listening.rate), listening),
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,  # longer than clients and proxies keep theirs
            timeout_graceful_shutdown=STOP_SECONDS,
            ssl_certfile=listening.certificate,
            ssl_keyfile=listening.key,
        )
        try:
            config.load()
        except (ssl.SSLError, OSError) as error:
            raise SettingError(f"the certificate or its key cannot be used: {error}") from None
        service.work_in_background()
        on_ready(listening.url(listener.getsockname()[1]))
        uvicorn.Server(config).run([listener])


def as_child(listening: Listening) -> list[str]:
    """The words after `python -m` that serve this under the supervisor."""
    return [__name__, msgspec.json.encode(listening).decode()]


def _bind(listening: Listening) -> socket.socket:
    family = socket.AF_INET6 if ":" in listening.host else socket.AF_INET
    try:
        return socket.create_server((listening.host, listening.port), family=family, backlog=2048)
    except OSError as error:
        where = f"{listening.host}, port {listening.port}"
        raise JobError(f"cannot listen on {where}: {error.strerror}", "cannot_listen") from None


if __name__ == "__main__":
    pulse.start()
    log_as_json()
    try:
        given = msgspec.json.decode(sys.argv[1], type=Listening)
        serve(Settings.from_environment(), given, lambda url: pulse.say(pulse.READY))
    except KeyboardInterrupt:
        pass
    except USER_ERRORS as error:
        pulse.say(str(error))
        sys.exit(1)
