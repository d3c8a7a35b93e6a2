"""Where the store and the broker are, and the keys. Keys never come from arguments."""

import getpass
import os
import socket
from dataclasses import dataclass, field
from pathlib import Path

from platformdirs import user_data_path

from ..storage.database import DATABASE_FILE, Store
from .errors import JobError

_NOT_TEXT = "it is not text; `openssl rand -hex 32` makes a key"


@dataclass(frozen=True)
class Settings:
    folder: Path
    broker: str | None = field(default=None, repr=False)  # a Redis URL, perhaps with a password
    key: str | None = field(default=None, repr=False)
    cluster_key: str | None = field(default=None, repr=False)

    @classmethod
    def from_environment(cls, folder: Path | str | None = None) -> "Settings":
        folder = folder or os.environ.get("IDSIEVE_STORE") or user_data_path("idsieve")
        broker = read_secret("IDSIEVE_BROKER")
        keys = read_secret("IDSIEVE_KEY"), read_secret("IDSIEVE_CLUSTER_KEY")
        return cls(Path(folder).expanduser().absolute(), broker, *keys)

    @property
    def is_remote(self) -> bool:
        """Whether the store is on another machine, which is reached through the broker."""
        return bool(self.broker and self.cluster_key) and not (self.folder / DATABASE_FILE).exists()

    def require_store_here(self) -> None:
        if self.is_remote:
            raise JobError("this needs the store itself; do it on the home node", "not_home")

    def open_store(self, *, create: bool = False) -> Store:
        return Store(self.folder, self.key, create=create)

    def environment(self) -> dict[str, str]:
        """The environment in which another process has these settings."""
        secrets = {"BROKER": self.broker, "KEY": self.key, "CLUSTER_KEY": self.cluster_key}
        values = dict(os.environ, IDSIEVE_STORE=str(self.folder))
        for name, secret in secrets.items():
            values |= {f"IDSIEVE_{name}": secret or "", f"IDSIEVE_{name}_FILE": ""}
        return values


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
