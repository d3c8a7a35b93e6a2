"""The Redis that `idsieve up` runs for one store, and how other commands find it."""

import fcntl
import shutil
from pathlib import Path

from ...storage.database import locked
from ...storage.errors import StoreError

SOCKET_FILE = "broker.path"  # in the store; it names the socket
UP_LOCK = "up.lock"


def find_server() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


def server_command(server: str, path: Path) -> list[str]:
    """No port and no file: the ledger holds everything, so Redis need keep nothing."""
    options = {"port": "0", "unixsocket": path, "unixsocketperm": "600", "dir": path.parent}
    options |= {"save": "", "appendonly": "no", "loglevel": "warning"}
    return [
        server,
        *(part for name, value in options.items() for part in (f"--{name}", str(value))),
    ]


def socket_path(folder: Path) -> Path | None:
    try:
        return Path((folder / SOCKET_FILE).read_text())
    except FileNotFoundError:
        return None


def find_broker(folder: Path) -> str | None:
    """The private broker's URL while `up` runs. Nobody restarts what a killed one left running."""
    path = socket_path(folder)
    return f"unix://{path}" if path and _is_up(folder) else None


def _is_up(folder: Path) -> bool:
    try:
        with locked(folder, UP_LOCK, fcntl.LOCK_SH, StoreError("running"), 0):
            return False
    except StoreError:
        return True
