"""Where the store and the broker are, the keys, and time limits. Keys never come from arguments."""

import getpass
import os
import socket
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from ..storage.database import DATABASE_FILE, Store
from .errors import JobError

_LIMITS = {"frozen_seconds": "IDSIEVE_FROZEN_SECONDS", "task_seconds": "IDSIEVE_TASK_SECONDS"}
_NOT_TEXT = "it is not text; `openssl rand -hex 32` makes a key"


@dataclass(frozen=True)
class Settings:
    folder: Path
    broker: str | None = field(default=None, repr=False)  # a Redis URL, perhaps with a password
    key: str | None = field(default=None, repr=False)
    cluster_key: str | None = field(default=None, repr=False)
    frozen_seconds: float = 15  # a process that gives no sign of life for this long is replaced
    task_seconds: float = 300  # for a chunk of files, with room for first downloads and compiling

    @classmethod
    def from_environment(cls, folder: Path | str | None = None) -> "Settings":
        folder = folder or os.environ.get("IDSIEVE_STORE") or user_data_path("idsieve")
        broker = read_secret("IDSIEVE_BROKER")
        keys = read_secret("IDSIEVE_KEY"), read_secret("IDSIEVE_CLUSTER_KEY")
        settings = cls(Path(folder).expanduser().absolute(), broker, *keys)
        limits: dict[str, Any] = {n: _seconds(_LIMITS[n], getattr(cls, n)) for n in _LIMITS}
        return replace(settings, **limits)

    @property
    def in_cluster(self) -> bool:
        return bool(self.broker and self.cluster_key)

    @property
    def is_remote(self) -> bool:
        """Whether the store is on another machine, which is reached through the broker."""
        return self.in_cluster and not (self.folder / DATABASE_FILE).exists()

    def require_store_here(self) -> None:
        if self.is_remote:
            raise JobError("this needs the store itself; do it on the home node", "not_home")

    def open_store(self, *, create: bool = False) -> Store:
        """In a cluster, only the cluster's own store is opened, and no second one is made."""
        if not (self.broker and self.cluster_key):
            return Store(self.folder, self.key, create=create)
        from .transport.binding import Binding
        from .transport.connection import connect

        with closing(connect(self.broker)) as redis, ExitStack() as refused:
            binding = Binding(redis, self.cluster_key)
            if create:
                binding.require_vacant(self.folder)
            store = refused.enter_context(Store(self.folder, self.key, create=create))
            binding.require_own(store)
            refused.pop_all()
        return store

    def environment(self) -> dict[str, str]:
        """The environment in which another process has these settings."""
        secrets = {"BROKER": self.broker, "KEY": self.key, "CLUSTER_KEY": self.cluster_key}
        values = dict(os.environ, IDSIEVE_STORE=str(self.folder))
        for name, secret in secrets.items():
            values |= {f"IDSIEVE_{name}": secret or "", f"IDSIEVE_{name}_FILE": ""}
        return values | {variable: str(getattr(self, name)) for name, variable in _LIMITS.items()}


def _seconds(name: str, default: float) -> float:
    with suppress(ValueError):
        if 1 <= (seconds := float(os.environ.get(name) or default)) <= 10**6:
            return seconds
    raise JobError(f"{name} must be a number of seconds from 1 to 1000000")


def read_secret(name: str) -> str | None:
    """The variable's value, or the text of the file that `<name>_FILE` names."""
    value, file = os.environ.get(name), os.environ.get(f"{name}_FILE")
    if value and file:
        raise JobError(f"set {name} or {name}_FILE, not both")
    if not file:
        return (value or "").strip() or None
    try:
        value = Path(file).expanduser().read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeDecodeError) as error:
        cause = getattr(error, "strerror", _NOT_TEXT)
        raise JobError(f"{name}_FILE names {file}, which cannot be read: {cause}") from None
    if "\0" in value:  # it could not be passed on to workers in their environment
        raise JobError(f"{name}_FILE names {file}, which cannot be read: {_NOT_TEXT}")
    if not value:
        raise JobError(f"{name}_FILE names {file}, which is empty")
    return value


def actor() -> str:
    """Who is acting, for the audit log."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = str(os.getuid())
    return os.environ.get("IDSIEVE_ACTOR") or f"{user}@{socket.gethostname()}"
