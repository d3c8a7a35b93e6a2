"""What a job's module gets for one task: its inputs, its gallery, and the way to commit."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from ..biometrics.gallery import ProbeSample
from ..storage import erasure, ledger, tasks
from ..storage.database import Connection
from ..storage.tasks import Lease
from . import requests
from .home import Home
from .items import Item, decode_item
from .resident import Resident, Residents


class Work:
    def __init__(
        self, home: Home, lease: Lease, residents: Residents, extracted: dict[int, Item]
    ) -> None:
        self.home, self.store, self.lease = home, home.store, lease
        self.job = ledger.get(self.store.db, lease.job)
        self.request = requests.decode(self.job.kind, self.job.params)
        self._residents, self._extracted = residents, extracted

    @cached_property
    def resident(self) -> Resident:
        return self._residents.get(self.job.gallery)

    def items(self) -> list[Item]:
        """The chunk's extracted inputs as they are now: a subject's erasure empties theirs."""
        staged = tasks.inputs(self.store.db, self.job.id, self.lease.ordinal)
        return [(one.data and self._extracted.get(one.place)) or decode_item(one) for one in staged]

    def all_items(self) -> Iterator[Item]:
        """For a closing task: the whole job's extracted inputs."""
        for ordinal in range(self.job.chunks):
            yield from map(decode_item, tasks.inputs(self.store.db, self.job.id, ordinal))

    def erasures(self) -> int:
        """A number that changes whenever something is erased."""
        return erasure.count(self.store.db)

    @contextmanager
    def commit(self, lightly: bool = False) -> Iterator[Connection]:
        """A transaction that commits only if the task is still this worker's."""
        with (self.store.write_lightly if lightly else self.store.write)() as db:
            tasks.fence(db, self.lease)
            yield db

    def report(self, db: Connection, outcome: object) -> None:
        ledger.add_outcome(db, self.job.id, self.lease.ordinal, requests.to_json(outcome))

    def finish(self, outcome: object = None) -> None:
        """End the task, inside the commit that holds its effects if there is one."""
        with self.commit() as db:
            if outcome is not None:
                self.report(db, outcome)
            tasks.finish(db, self.lease)

    def show_progress(self, done: int, total: int) -> None:
        with self.commit() as db:
            ledger.set_progress(db, self.job.id, done, total)


def probe_sample(item: Item) -> ProbeSample:
    template = np.frombuffer(bytearray(item.template), np.uint8)
    return ProbeSample(item.modality, item.position, template)
