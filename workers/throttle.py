"""Counts what each caller has done lately, and refuses what is over the limit."""

import threading
import time
from collections import deque
from collections.abc import Hashable
from itertools import takewhile

from .errors import TooManyError


class Throttle:
    def __init__(self, limit: int, seconds: float, what: str) -> None:
        self._limit, self._seconds, self._what = limit, seconds, what
        self._times: dict[Hashable, deque[float]] = {}  # the least recently used first
        self._lock = threading.Lock()

    def count(self, key: Hashable) -> None:
        now = time.monotonic()
        with self._lock:
            for idle in list(
                takewhile(lambda k: self._times[k][-1] < now - self._seconds, self._times)
            ):
                del self._times[idle]
            times = self._times.get(key) or deque(maxlen=self._limit)
            if len(times) == self._limit and (wait := times[0] + self._seconds - now) > 0:
                raise TooManyError(f"too many {self._what}; try again in {wait + 0.5:.0f} s", wait)
            times.append(now)
            self._times.pop(key, None)
            self._times[key] = times

    def forgive(self, key: Hashable) -> None:
        """Take back the last count."""
        with self._lock:
            if times := self._times.get(key):
                times.pop()
                if not times:
                    del self._times[key]
