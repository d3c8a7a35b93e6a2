"""A cluster answers from one store. Redis keeps which: its uid for good, and its place for a while.

A copy of a store has the same uid, so the search worker also holds a lease for its folder.
A store with nobody in it takes only the lease, and gives way to one that was serving before.
"""

import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...storage.database import DATABASE_FILE, Store
from ...storage.register import galleries
from ..errors import JobError
from .connection import AWAY, cluster_name

HOLD_SECONDS = 15
_BOOT = Path("/proc/sys/kernel/random/boot_id")  # the same in all of a machine's containers


class WrongStoreError(JobError):
    """The cluster is served by another store, or by another copy of this one."""

    code = "wrong_store"


def store_name(store: Store) -> str:
    """The same for all who share the folder, by whatever path, and not for a copy of it."""
    return f"{store.uid}.{store.folder.stat().st_ino:x}"


class Binding:
    """While Redis is away nothing is known and nothing refused, as no call can come through."""

    def __init__(self, redis: Any, cluster_key: str) -> None:
        self._redis, prefix = redis, f"idsieve.{cluster_name(cluster_key)}"
        self._bound, self._held = f"{prefix}.store", f"{prefix}.holder"
        self._has_held = False

    def require_vacant(self, folder: Path) -> None:
        """Before a new store is made for the cluster."""
        if any(self._read()) and not (folder / DATABASE_FILE).exists():  # another worker's work
            raise WrongStoreError(
                f"there is no store in {folder}, and this cluster has one elsewhere",
                "not_home_node",
            )

    def require_own(self, store: Store) -> bool:
        """Refuse a store that is not the cluster's. Returns whether it is known to be."""
        bound, holder = self._read()
        _check(store, bound, holder, holder.partition(" ")[0] == store_name(store))
        return bool(bound or holder)

    def hold(self, store: Store) -> None:
        """Take or renew the right to answer the cluster's calls."""
        with suppress(*AWAY):
            own, used = _holder(store), any(row.subjects for row in galleries.every(store.db))

            def take(pipe: Any) -> None:
                bound, holder = _texts(pipe.mget(self._bound, self._held))
                # After Redis was emptied, a store that was started meanwhile may have come first.
                returning = self._has_held and used and not bound
                _check(store, store.uid if returning else bound, holder, holder == own)
                pipe.multi()
                pipe.set(self._held, own, ex=HOLD_SECONDS)
                if used:
                    pipe.set(self._bound, store.uid)

            self._redis.transaction(take, self._bound, self._held)
            self._has_held = True

    def require_held(self, store: Store) -> None:
        """Before each call. Nearly always it is one read."""
        if self._read()[1] != _holder(store):
            self.hold(store)

    def release(self, store: Store) -> None:
        with suppress(*AWAY):
            if self._read()[1] == _holder(store):
                self._redis.delete(self._held)

    def _read(self) -> list[str]:
        try:
            return _texts(self._redis.mget(self._bound, self._held))
        except AWAY:
            return ["", ""]


def _check(store: Store, bound: str, holder: str, is_holder: bool) -> None:
    if bound not in ("", store.uid):
        raise _another(store)
    if is_holder or not holder:
        return
    if holder.startswith(f"{store.uid}."):
        problem = f"another copy of the store in {store.folder} is serving this cluster"
        raise WrongStoreError(problem, "copied_store")
    if bound != store.uid:
        raise _another(store)


def _another(store: Store) -> WrongStoreError:
    return WrongStoreError(f"this cluster's store is not the one in {store.folder}")


def _holder(store: Store) -> str:
    machine = _BOOT.read_text().strip() if _BOOT.exists() else socket.gethostname()
    return f"{store_name(store)} {store.folder.stat().st_dev:x} {machine}"


def _texts(values: list[bytes | None]) -> list[str]:
    return [(value or b"").decode() for value in values]
