"""A Celery worker's check on itself, once a second."""

import psutil
from celery import signals
from celery.worker import state

from ...storage.database import Store
from ..errors import JobError
from ..settings import Settings
from ..transport.broker import Broker
from ..transport.connection import AWAY
from .vitals import InPlace, Spell, Stopped, end


class Watch:
    """`processes` is the size of its pool. The search worker has none, and takes every message."""

    def __init__(
        self,
        settings: Settings,
        broker: Broker,
        store: Store | None,
        queues: list[str],
        processes: int | None,
    ) -> None:
        self._broker, self._store, self._queues, self._processes = broker, store, queues, processes
        self._in_place, self._stopped = store and InPlace(store), Stopped(settings)
        self._limit, self._deafness, self._heard = settings.frozen_seconds, Spell(), False
        signals.task_received.connect(self._hear, weak=False)

    def __call__(self) -> None:
        try:
            if self._in_place:
                self._in_place.require()
            if self._processes:
                self._stopped.kill_frozen(psutil.Process().children())
            elif self._store and self._broker.binding:
                self._broker.binding.hold(self._store)
        except JobError as error:
            end(str(error))
        if self._deafness.lasted(self._ignores_messages()) > self._limit:
            end(f"it has taken none of its waiting messages for {self._limit:g} s")

    def _hear(self, **_: object) -> None:
        self._heard = True

    def _ignores_messages(self) -> bool:
        """As when its connection was cut without a word, or Celery's loop hangs."""
        heard, self._heard = self._heard, False
        busy = self._processes and len(state.reserved_requests) >= self._processes
        if heard or busy or state.should_stop is not None:
            return False
        try:
            return any(map(self._broker.redis.llen, self._queues))
        except AWAY:
            return False
