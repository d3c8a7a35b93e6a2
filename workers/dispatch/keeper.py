"""One thread that does things at intervals, such as renewing leases."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("idsieve")


class Keeper:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._due: dict[Callable[[], object], float] = {}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._loop, name="keeper", daemon=True)
        self._thread.start()

    @contextmanager
    def repeating(self, call: Callable[[], object]) -> Iterator[None]:
        self._due[call] = time.monotonic() + self._seconds
        try:
            yield
        finally:
            del self._due[call]

    def always(self, call: Callable[[], object]) -> None:
        self._due[call] = 0

    def close(self, patience: float = 0) -> None:
        self._stopped.set()
        self._thread.join(max(self._seconds, patience))

    def _loop(self) -> None:
        while not self._stopped.wait(self._seconds):
            for call, due in list(self._due.items()):
                try:
                    if due <= time.monotonic():
                        call()
                except Exception as error:  # a full disk or a silent broker may mend
                    log.warning("upkeep failed", extra={"cause": type(error).__name__})
