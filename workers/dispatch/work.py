"""What a job's module gets for one task: its inputs, its gallery, and the way to commit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from ...biometrics.samples import Extracted, Rejected
from ...storage.database import Connection
from ...storage.ledger import jobs, tasks
from ...storage.ledger.tasks import Lease
from ...storage.protection import erasure
from .. import requests
from ..gallery.resident import Resident, Residents
from .chunks import Parts, decode_row
from .home import Home


class Work:
    def __init__(
        self,
        home: Home,
        lease: Lease,
        residents: Residents,
        extracted: dict[int, Parts],
        on_commit: Callable[[], None] = lambda: None,
    ) -> None:
        self.home, self.store, self.lease = home, home.store, lease
        self.job = jobs.get(self.store.db, lease.job)
        self.request = requests.decode(self.job.kind, self.job.params)
        self._residents, self._extracted, self._on_commit = residents, extracted, on_commit

    @cached_property
    def resident(self) -> Resident:
        return self._residents.get(self.job.gallery)

    def samples(self) -> list[Extracted | Rejected]:
        """The chunk's inputs as they are now: a subject's erasure empties theirs."""
        return list(self._chunk(self.lease.ordinal))

    def all_samples(self) -> Iterator[Extracted | Rejected]:
        """For a closing task: the whole job's inputs, without their crops."""
        for ordinal in range(self.job.chunks):
            for one in self._chunk(ordinal):
                yield replace(one, crop=b"") if isinstance(one, Extracted) else one

    def _chunk(self, ordinal: int) -> Iterator[Extracted | Rejected]:
        for place, data in tasks.inputs(self.store.db, self.job.id, ordinal).items():
            parts = (data and self._extracted.get(place)) or decode_row(data)
            assert isinstance(parts, Parts)
            yield from parts.extracted
            yield from parts.rejected

    def erasures(self) -> int:
        """A number that changes whenever something is erased."""
        return erasure.count(self.store.db)

    @contextmanager
    def commit(self, lightly: bool = False) -> Iterator[Connection]:
        """A transaction that commits only if the task is still this worker's."""
        with (self.store.write_lightly if lightly else self.store.write)() as db:
            tasks.fence(db, self.lease)
            yield db
        self._on_commit()

    def report(self, db: Connection, outcome: object) -> None:
        jobs.add_outcome(db, self.job.id, self.lease.ordinal, requests.to_json(outcome))

    def finish(self, outcome: object = None) -> None:
        """End the task, inside the commit that holds its effects if there is one."""
        with self.commit() as db:
            if outcome is not None:
                self.report(db, outcome)
            tasks.finish(db, self.lease)

    def show_progress(self, done: int, total: int) -> None:
        with self.commit() as db:
            jobs.set_progress(db, self.job.id, done, total)
