"""`idsieve up`: keeps a Redis and both kinds of worker running until it is told to stop."""

import fcntl
import json
import logging
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import psutil

from ...storage.database import Store, locked
from ...storage.errors import NoRoomError, StoreError
from ...storage.ledger import sweeper
from ..dispatch.runner import has_ended, is_dead
from ..errors import BrokerError
from ..settings import Settings
from ..transport import private_broker
from ..transport.broker import Broker

PROCESSES_FILE = "up.json"  # in the store, so that the next `up` can stop what a killed one left
GRACE_SECONDS = 5  # for a task to finish; one that is cut off runs again later
RESTART_SECONDS = 1
STARTUP_FAILURES = 3

log = logging.getLogger("idsieve")


def supervise(
    settings: Settings, options: list[str], on_ready: Callable[[], None] = lambda: None
) -> None:
    """Run until SIGINT, SIGTERM or SIGHUP. `options` go to each worker's command."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stopping.set())
    folder = settings.folder
    with (
        settings.open_store(create=True) as store,
        _only_one(folder),
        _broker(settings) as (url, commands),
    ):
        for role in ("search", "enroll"):
            commands[role] = [sys.executable, "-m", f"{__package__}.worker", role, *options]
        children = _Children(folder, commands, replace(settings, broker=url).environment())
        try:
            ready = False
            while not stopping.is_set():
                children.restart_stopped(give_up=not ready)
                if not ready and _roles_alive(store) >= {"search", "enroll"}:
                    ready = True
                    on_ready()
                stopping.wait(0.1)
        finally:
            children.stop()
            with suppress(NoRoomError):
                sweeper.forget_dead_workers(store, is_dead)


def _only_one(folder: Path) -> AbstractContextManager[None]:
    """A command that looks for `up` holds the lock for an instant, so one try is not enough."""
    busy = StoreError("a supervisor is already running for this store", "already_up")
    return locked(folder, private_broker.UP_LOCK, fcntl.LOCK_EX, busy, 0.5)


def _roles_alive(store: Store) -> set[str]:
    return {worker.role for worker in sweeper.workers(store.db) if not is_dead(worker.name)}


@contextmanager
def _broker(settings: Settings) -> Iterator[tuple[str, dict[str, list[str]]]]:
    """The broker's URL, and the command that starts it if it is ours."""
    folder = settings.folder
    _stop_leftovers(folder)
    if settings.broker:
        if problem := Broker(settings.broker, None, None).problem():
            raise BrokerError(problem)
        yield settings.broker, {}
        return
    if not (server := private_broker.find_server()):
        raise BrokerError(
            "no redis-server or valkey-server is on PATH; install one, or set IDSIEVE_BROKER."
            " Every other command works without one."
        )
    # Not in the store or TMPDIR: a socket's path may have only about 100 bytes.
    path = Path(tempfile.mkdtemp(prefix="idsieve-", dir="/tmp")) / "redis.sock"
    _write_private(folder / private_broker.SOCKET_FILE, str(path))
    try:
        yield f"unix://{path}", {"redis": private_broker.server_command(server, path)}
    finally:
        _remove_socket(folder)


class _Children:
    def __init__(
        self, folder: Path, commands: dict[str, list[str]], environment: dict[str, str]
    ) -> None:
        self._folder, self._commands, self._environment = folder, commands, environment
        self._running: dict[str, psutil.Popen] = {}
        self._started = dict.fromkeys(commands, -float("inf"))
        self._failures = 0

    def restart_stopped(self, give_up: bool) -> None:
        for name, command in self._commands.items():
            process = self._running.get(name)
            if process and process.poll() is None:
                continue
            if time.monotonic() < self._started[name] + RESTART_SECONDS:
                continue
            if process:
                log.warning("restarting", extra={"child": name, "exit": process.returncode})
                self._failures += process.returncode > 0
                if give_up and self._failures >= STARTUP_FAILURES:
                    raise BrokerError(f"the {name} process does not start: {shlex.join(command)}")
            self._started[name] = time.monotonic()
            self._running[name] = psutil.Popen(
                command, env=self._environment, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
            )
            known = [(child.pid, child.create_time()) for child in self._running.values()]
            with suppress(OSError):  # a full disk must not stop the restart
                _write_private(self._folder / PROCESSES_FILE, json.dumps(known))

    def stop(self) -> None:
        _stop([process for name, process in self._running.items() if name != "redis"])
        _stop(list(self._running.values()))
        for process in self._running.values():
            process.poll()
        (self._folder / PROCESSES_FILE).unlink(missing_ok=True)


def _stop(processes: list[psutil.Process]) -> None:
    descendants = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            descendants += process.children(recursive=True)
            process.terminate()
    _wait(processes)
    for process in processes + descendants:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    _wait(processes + descendants)


def _wait(processes: list[psutil.Process]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    while any(p.is_running() and not has_ended(p.pid) for p in processes):
        if time.monotonic() > deadline:
            return
        time.sleep(0.02)


def _stop_leftovers(folder: Path) -> None:
    """A killed supervisor's children go on working, until the next one takes over."""
    leftovers = []
    with suppress(FileNotFoundError):
        for pid, created in json.loads((folder / PROCESSES_FILE).read_text()):
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(pid)
                if abs(process.create_time() - created) < 2:  # else the id was given out again
                    leftovers.append(process)
    _stop(leftovers[::-1])
    _remove_socket(folder)


def _remove_socket(folder: Path) -> None:
    if path := private_broker.socket_path(folder):
        (folder / private_broker.SOCKET_FILE).unlink()
        path.unlink(missing_ok=True)
        with suppress(OSError):
            path.parent.rmdir()


def _write_private(path: Path, text: str) -> None:
    partial = path.with_suffix(".new")
    partial.touch(0o600)
    partial.write_text(text)
    partial.replace(path)


if __name__ == "__main__":
    supervise(Settings.from_environment(), ["0", "0"])
