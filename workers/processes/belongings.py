"""What a supervisor notes in its store: its processes and its socket, for the next one to clear up.

A copy of the store has the same notes, so they also say which folder they were written in.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from ..transport.private_broker import SOCKET_FILE, socket_path
from .stopping import stop

PROCESSES_FILE = "up.json"


def note(folder: Path, processes: Iterable[psutil.Process]) -> None:
    known = [(process.pid, process.create_time()) for process in processes]
    with suppress(OSError):  # a full disk must not stop a restart
        _write(folder / PROCESSES_FILE, json.dumps({"folder": _place(folder), "processes": known}))


def note_socket(folder: Path, path: Path) -> None:
    if socket_path(folder) != path:
        _write(folder / SOCKET_FILE, str(path))


def clear_up(folder: Path) -> None:
    """A killed supervisor's children go on working, until the next one takes over."""
    with suppress(FileNotFoundError, ValueError):
        notes = json.loads((folder / PROCESSES_FILE).read_text())
        if isinstance(notes, dict) and notes["folder"] == _place(folder):
            stop(_still_running(notes["processes"])[::-1])
            if path := socket_path(folder):
                remove_socket(path)
    for name in (SOCKET_FILE, PROCESSES_FILE):
        (folder / name).unlink(missing_ok=True)


def remove_socket(path: Path) -> None:
    path.unlink(missing_ok=True)
    with suppress(OSError):
        path.parent.rmdir()


def _still_running(known: list[tuple[int, float]]) -> list[psutil.Process]:
    found = []
    for pid, created in known:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            if abs(process.create_time() - created) < 2:  # else the id was given out again
                found.append(process)
    return found


def _place(folder: Path) -> str:
    status = folder.stat()
    return f"{status.st_dev}:{status.st_ino}"


def _write(path: Path, text: str) -> None:
    partial = path.with_suffix(".new")
    partial.touch(0o600)
    partial.write_text(text)
    partial.replace(path)
