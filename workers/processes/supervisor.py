"""`idsieve up`: keeps a Redis and both kinds of worker running until it is told to stop."""

import fcntl
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from ...storage.database import locked
from ...storage.errors import NoRoomError, StoreError
from ...storage.ledger import sweeper
from ..dispatch.runner import is_dead
from ..errors import BrokerError, JobError
from ..settings import Settings
from ..transport import connection, private_broker
from . import belongings
from .children import Child, Program
from .stopping import stop
from .vitals import InPlace
from .worker import make_store


def workers(concurrency: int = 0, metrics_port: int = 0) -> dict[str, list[str]]:
    options = str(concurrency), str(metrics_port)
    return {role: [f"{__package__}.worker", role, *options] for role in ("search", "enroll")}


def supervise(
    settings: Settings,
    modules: Mapping[str, list[str]],
    on_ready: Callable[[], None] = lambda: None,
) -> None:
    """Run until SIGINT, SIGTERM or SIGHUP.

    `modules` gives each child's name with the words that follow `python -m`. Such a module reads
    its settings from the environment, calls `pulse.start`, and later says `pulse.READY`.
    """
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stopping.set())
    if settings.broker and (problem := connection.problem(settings.broker)):
        raise BrokerError(problem)
    make_store(settings)
    folder, busy = (
        settings.folder,
        StoreError("workers are already running for this store", "already_up"),
    )
    with (
        settings.open_store() as store,
        # A command that looks for `up` holds the lock for an instant, so one try is not enough.
        locked(folder, private_broker.UP_LOCK, fcntl.LOCK_EX, busy, 0.5),
        _broker(settings, in_place := InPlace(store)) as (url, servers),
    ):
        environment = replace(settings, broker=url).environment()
        ours = [
            Program(name, [sys.executable, "-m", *words], environment, settings.frozen_seconds)
            for name, words in modules.items()
        ]
        children, ready = list(map(Child, servers + ours)), False
        try:
            while not stopping.is_set():
                in_place.require()
                for child in children:
                    if child.tend(give_up=not ready):
                        belongings.note(folder, (one.process for one in children if one.process))
                if not ready and all(child.ready for child in children):
                    ready = True
                    on_ready()
                stopping.wait(0.1)
        finally:
            for group in (children[len(servers) :], children):  # the workers first
                stop([child.process for child in group if child.process])
            for child in children:
                child.close()
            with suppress(NoRoomError):
                sweeper.forget_dead_workers(store, is_dead)


@contextmanager
def _broker(settings: Settings, in_place: InPlace) -> Iterator[tuple[str, list[Program]]]:
    """The broker's URL, and its program if it is ours to run."""
    belongings.clear_up(settings.folder)
    path = None
    try:
        if settings.broker:
            yield settings.broker, []
            return
        if not (server := private_broker.find_server()):
            raise BrokerError(
                "no redis-server or valkey-server is on PATH; install one, or set IDSIEVE_BROKER."
                " Every other command works without one."
            )
        # Not in the store or TMPDIR: a socket's path may have only about 100 bytes.
        path = Path(tempfile.mkdtemp(prefix="idsieve-", dir="/tmp")) / "redis.sock"
        belongings.note_socket(settings.folder, path)
        yield f"unix://{path}", [_redis(settings, server, path)]
    finally:
        with suppress(JobError):
            in_place.require()  # or the notes there are another supervisor's
            belongings.clear_up(settings.folder)
        if path:
            belongings.remove_socket(path)


def _redis(settings: Settings, server: str, path: Path) -> Program:
    def answers() -> bool:
        with suppress(OSError):
            belongings.note_socket(settings.folder, path)
        return connection.problem(f"unix://{path}") is None

    def prepare() -> None:
        path.parent.mkdir(0o700, exist_ok=True)  # a cleaner of /tmp may have taken it
        if path.parent.lstat().st_uid != os.getuid():
            raise BrokerError(f"{path.parent} was removed, and is now another user's")

    # It needs none of our keys, and from 7.2 on it stops if the locale is not installed.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("IDSIEVE_")}
    command, limit = private_broker.server_command(server, path), settings.frozen_seconds / 3
    return Program("redis", command, environment | {"LC_ALL": "C"}, limit, answers, prepare)


if __name__ == "__main__":
    supervise(Settings.from_environment(), workers())
