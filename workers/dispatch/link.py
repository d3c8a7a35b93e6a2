"""A process's way to the store and the workers, opened when it is first needed. For any threads."""

import threading
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from ...storage.database import DATABASE_FILE, Store
from ...storage.ledger.jobs import STAGING_SECONDS
from ..errors import BrokerError, JobError
from ..requests import Queue
from ..settings import Settings
from ..transport.private_broker import find_broker
from .home import Home
from .keeper import Keeper

if TYPE_CHECKING:
    from ..transport.broker import Broker
    from .inline import Inline

BACKGROUND_SECONDS = 0.2
WIND_UP_SECONDS = 20


class Link:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._lock, self._closing = threading.RLock(), ExitStack()
        self._home: Home | None = None
        self._inline: Inline | None = None
        self._keeper: Keeper | None = None
        self._closed = self._working = False

    @property
    def has_store(self) -> bool:
        return self.settings.is_remote or (self.settings.folder / DATABASE_FILE).exists()

    def home(self, create: bool = False) -> Home:
        with self._lock:
            if self._closed:
                raise JobError("the client is closed; make a new one", "closed")
            self._home = self._home or self._open(create)
            return self._home

    def _open(self, create: bool) -> Home:
        settings = self.settings
        if not settings.is_remote:
            return Home(self._closing.enter_context(settings.open_store(create=create)))
        from ..transport.remote import remote_home

        broker = self._new_broker(settings.broker or "", None)
        if problem := broker.problem():
            broker.close()
            raise BrokerError(problem)
        self._closing.callback(broker.close)
        return remote_home(broker, settings.cluster_key or "")

    def broker(self) -> "Broker | None":
        """The broker as it is now: it may come or go with `idsieve up`."""
        settings, home = self.settings, self.home()
        if not isinstance(home, Home):
            return home.broker
        url = settings.broker or find_broker(settings.folder)
        with self._lock:
            if url != (home.broker and home.broker.url):
                broker = self._new_broker(url, home.store) if url else None
                problem = settings.broker and broker and broker.problem()
                # While workers live, Redis is only restarting, and the ledger loses nothing.
                if problem and not home.workers():
                    raise BrokerError(problem)
                if broker:
                    self._closing.callback(broker.close)
                home.broker = broker
            broker = home.broker
        if broker and broker.binding:
            broker.binding.require_own(home.store)
        return broker

    def has_no_workers(self) -> bool:
        """Whether nothing shows that workers will ever come for a job that is left here."""
        broker, home = self.broker(), self.home()
        if self._working and broker is None:
            return False
        if not isinstance(home, Home) or (broker and not broker.binding) or home.workers():
            return False
        return not (broker and broker.binding and broker.binding.require_own(home.store))

    def _new_broker(self, url: str, store: Store | None) -> "Broker":
        from ..transport.broker import Broker

        return Broker(url, store, self.settings.cluster_key)

    def is_alone(self) -> bool:
        """Whether nothing but a thread that waits for a job will run it."""
        return not self._working and self.broker() is None and not self.home().workers()

    def work_in_background(self) -> None:
        def work(queues: list[Queue]) -> None:
            if self.broker() is None:
                self.inline.work_on(queues)

        self.home(create=True)
        self._working, inline = True, self.inline
        for queues in ([Queue.UPKEEP], [Queue.SEARCH, Queue.EXTRACT, Queue.RESIDENT]):
            keeper = Keeper(BACKGROUND_SECONDS)
            keeper.always(partial(work, queues))
            self._closing.callback(keeper.close, WIND_UP_SECONDS)
        self._closing.callback(inline.wind_up)

    @property
    def inline(self) -> "Inline":
        from .inline import Inline

        with self._lock:
            if self._inline is None:
                self._inline = Inline(self.settings, self.home())
                self._closing.callback(self._inline.close)
            return self._inline

    def done_with(self, job: str) -> None:
        if self._inline:
            self._inline.done_with(job)

    @property
    def keeper(self) -> Keeper:
        with self._lock:
            if self._keeper is None:
                self._keeper = Keeper(STAGING_SECONDS / 8)
                self._closing.callback(self._keeper.close)
            return self._keeper

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._closing.close()
