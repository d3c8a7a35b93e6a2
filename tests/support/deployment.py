"""Drives the installed `idsieve` command, and real Redis servers."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from idsieve.workers.client import Client
from idsieve.workers.settings import Settings
from idsieve.workers.transport.private_broker import find_server

IDSIEVE = str(Path(sys.executable).with_name("idsieve"))
_SHARED = ("IDSIEVE_MODELS", "IDSIEVE_CACHE")


class Node:
    """One machine's view: a store folder, which need not exist, and an environment."""

    def __init__(self, folder: Path, **variables: str) -> None:
        self.folder, self.store = folder, folder / "store"
        folder.mkdir(parents=True, exist_ok=True)
        inherited = os.environ.items()
        self.env = {k: v for k, v in inherited if k in _SHARED or not k.startswith("IDSIEVE_")}
        self.env |= {"IDSIEVE_STORE": str(self.store), **variables}
        self.log = folder / "processes.log"

    def run(self, *words: object, status: int | None = 0) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [IDSIEVE, *map(str, words)],
            env=self.env,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=1800,
        )
        if status not in (None, done.returncode) or "Traceback" in done.stderr:
            raise AssertionError(f"{words} exited {done.returncode}:\n{done.stdout}{done.stderr}")
        return done

    def lines(self, *words: object, status: int | None = 0) -> list[Any]:
        return list(map(json.loads, self.run(*words, "--json", status=status).stdout.splitlines()))

    def json(self, *words: object, status: int | None = 0) -> Any:
        (value,) = self.lines(*words, status=status)
        return value

    @property
    def settings(self) -> Settings:
        given = (self.env.get(f"IDSIEVE_{name}") for name in ("BROKER", "KEY", "CLUSTER_KEY"))
        return Settings(self.store, *given)

    def client(self, gallery: str = "default") -> Client:
        return Client(self.settings, gallery)

    @contextmanager
    def process(self, *words: object) -> Iterator[psutil.Popen]:
        """A command in the background, stopped on the way out."""
        with self.log.open("a") as log:
            command = [IDSIEVE, *map(str, words)]
            with running(command, env=self.env, stdout=log, stderr=log) as process:
                yield process

    @contextmanager
    def up(self, *words: object) -> Iterator[psutil.Popen]:
        with self.process("up", *words) as process:
            wait_for(lambda: process.poll() is not None or self.workers() >= 2)
            if process.poll() is not None:
                raise AssertionError(self.log.read_text())
            yield process

    def workers(self) -> int:
        with self.client() as client:
            return client.status().workers


@contextmanager
def running(command: list[str], **options: Any) -> Iterator[psutil.Popen]:
    process = psutil.Popen(command, stdin=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        descendants = []
        with suppress(psutil.NoSuchProcess, TimeoutError):
            descendants = process.children(recursive=True)
            process.terminate()
            wait_for(lambda: process.poll() is not None, 20)
        for leftover in (process, *descendants):
            with suppress(psutil.NoSuchProcess):
                leftover.kill()
        process.communicate()


def cluster_variables(port: int) -> dict[str, str]:
    """All that the machines of one cluster share."""
    key = secrets.token_hex(32)
    return {"IDSIEVE_BROKER": f"redis://127.0.0.1:{port}", "IDSIEVE_CLUSTER_KEY": key}


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def redis_server(port: int, *options: str) -> Iterator[psutil.Popen]:
    """A Redis on loopback that keeps nothing on disk."""
    command = [find_server() or "redis-server", "--bind", "127.0.0.1", "--port", str(port)]
    with running([*command, "--save", "", *options], stdout=subprocess.DEVNULL) as server:
        wait_for(lambda: _listens(port))
        yield server


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition: Callable[[], Any], seconds: float = 90) -> Any:
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not so after {seconds} s")
        time.sleep(0.05)
    return value
