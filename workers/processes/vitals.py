"""What a worker watches in itself. It ends when it can no longer work, so that it is replaced."""

import logging
import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NoReturn

import psutil

from ...storage.database import Store
from ...storage.ledger.tasks import LEASE_SECONDS
from ..dispatch.keeper import Keeper
from ..errors import JobError
from ..settings import Settings
from . import pulse

log = logging.getLogger("idsieve")


def end(cause: str) -> NoReturn:
    """At once, and from any thread. The sweeper gives out again what was in hand."""
    log.error("stopped", extra={"cause": cause})
    pulse.say(cause)
    os._exit(1)


def die_if_locked_up(settings: Settings) -> None:
    """Code that keeps the GIL stops every thread that watches, so the kernel keeps the time."""
    seconds = LEASE_SECONDS + settings.task_seconds
    Keeper(1).always(lambda: signal.setitimer(signal.ITIMER_REAL, seconds))


class Spell:
    """How long something has been so. A gap between two looks, as after Ctrl-Z, counts little."""

    LONGEST_GAP = 3

    def __init__(self) -> None:
        self._seconds, self._looked = 0.0, time.monotonic()

    def lasted(self, still: bool) -> float:
        last, self._looked = self._looked, time.monotonic()
        self._seconds = self._seconds + min(self._looked - last, self.LONGEST_GAP) if still else 0
        return self._seconds


class Stopped:
    """Child processes that a signal has stopped. Each keeps a core's place, and perhaps a lock."""

    def __init__(self, settings: Settings) -> None:
        self._limit = settings.frozen_seconds * 5 / 3  # one that only pauses has lost its lease
        self._spells: dict[int, Spell] = {}

    def kill_frozen(self, children: Iterable[psutil.Process]) -> None:
        spells = {}
        for child in children:
            with suppress(psutil.NoSuchProcess):
                if child.status() == psutil.STATUS_STOPPED:
                    spells[child.pid] = spell = self._spells.get(child.pid) or Spell()
                    if spell.lasted(True) > self._limit:
                        child.kill()
        self._spells = spells


class InPlace:
    """An open store goes on answering after its folder was removed, or another put there."""

    def __init__(self, store: Store) -> None:
        self._path, self._opened = store.path, store.path.stat()

    def require(self) -> None:
        with suppress(FileNotFoundError):
            if os.path.samestat(self._path.stat(), self._opened):
                return
        problem = f"the store in {self._path.parent} was moved, removed or replaced while in use"
        raise JobError(problem, "store_moved")
