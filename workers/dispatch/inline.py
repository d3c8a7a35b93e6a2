"""Runs jobs in a command's own process, through the same ledger, when there is no broker."""

import math
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING

from ...biometrics.kernels.threads import CORES
from ...storage.ledger import sweeper, tasks
from ...storage.ledger.jobs import Job
from ..requests import Queue
from ..settings import Settings
from .home import Home
from .runner import IDLE_SECONDS, Runner, is_dead

if TYPE_CHECKING:
    from .helpers import Helpers

HELPERS_FROM = 40  # inputs: about here, using every core repays starting the processes


class Inline:
    """Whichever threads wait for jobs do the work, as many at a time as there are cores."""

    def __init__(self, settings: Settings, home: Home) -> None:
        self._settings, self._runner = settings, Runner(home, settings.task_seconds)
        self._helpers: Helpers | None = None
        self._helped: set[object] = set()  # the jobs that the helpers are kept for
        self._lock = threading.Lock()
        self._cores = threading.Semaphore(CORES)
        self._resident = threading.Lock()  # enrollments side by side would only undo each other
        self._aside = ThreadPoolExecutor(CORES + 2, "inline")
        self._ran, self._winding_up = threading.Condition(), False
        self._swept = 0.0

    def step(self, job: Job, seconds: float = math.inf) -> None:
        """Run one task, or wait a moment for whoever has the job's others.

        A task cannot be interrupted, so with a time limit it runs on another thread.
        """
        if seconds < math.inf:
            with suppress(TimeoutError):
                self._aside.submit(self.step, job).result(seconds)
            return
        large = job.chunks > 0 and job.total >= HELPERS_FROM
        if not self._run_next(job.id, job.id, helped=self._after_crash() or large):
            with self._ran:
                self._ran.wait(IDLE_SECONDS)

    def work_on(self, queues: list[Queue]) -> None:
        """Run every job's tasks from these queues, as a worker would, until there are none."""
        db, turn, extracting = self._runner.home.store.db, object(), Queue.EXTRACT in queues
        try:
            while not self._winding_up:
                waiting = tasks.count_in(db, Queue.EXTRACT) if extracting else 0
                enough = 1 if turn in self._helped else HELPERS_FROM  # once begun, they finish
                helped = (self._after_crash() and extracting) or waiting >= enough
                if self._run_next(None, turn, helped, queues):
                    continue
                if not helped:
                    break
                time.sleep(IDLE_SECONDS)
        finally:
            self.done_with(turn)
        if Queue.RESIDENT in queues and not self._winding_up:
            self._runner.residents.warm_up()

    def wind_up(self) -> None:
        self._winding_up = True

    def finish_others(self, aside: bool = False) -> None:
        """Run what no worker is there for: upkeep, and the jobs of commands that were killed."""
        if aside:
            self._aside.submit(self.finish_others)
            return
        turn = object()
        try:
            while True:
                helped = self._after_crash()
                if not self._run_next(None, turn, helped):
                    if not helped:
                        break
                    time.sleep(IDLE_SECONDS)
        finally:
            self.done_with(turn)

    def _after_crash(self) -> bool:
        """Whether a sample that waits may have killed a process. It must not kill this one."""
        store = self._runner.home.store
        if time.monotonic() > self._swept + 1:
            self._swept = time.monotonic()
            sweeper.sweep(store, is_dead)
        return tasks.any_crashed(store.db, Queue.EXTRACT)

    def _run_next(
        self, job: str | None, owner: object, helped: bool, among: Iterable[Queue] = Queue
    ) -> bool:
        if helped:
            self._keep_helpers(owner)
        db = self._runner.home.store.db
        queues = [queue for queue in among if not (helped and queue == Queue.EXTRACT)]
        if not (due := [queue for queue in queues if tasks.next_in_turn(db, [queue], job)]):
            return False
        # Upkeep takes minutes, and must not hold what a search or an enrollment waits for.
        quick = [queue for queue in due if queue != Queue.UPKEEP]
        gate = self._resident if Queue.RESIDENT in due else self._cores if quick else nullcontext()
        with gate:
            ran = self._runner.run_next(quick or due, job)
        with self._ran:
            self._ran.notify_all()
        return ran

    def _keep_helpers(self, owner: object) -> None:
        from .helpers import Helpers

        with self._lock:
            self._helped.add(owner)
            self._helpers = self._helpers or Helpers(self._settings)
            self._helpers.keep_running()

    def done_with(self, owner: object) -> None:
        with self._lock:
            self._helped.discard(owner)
            if self._helpers and not self._helped:
                self._helpers.stop()

    def close(self) -> None:
        self._aside.shutdown(cancel_futures=True)
        self._helped.clear()
        self.done_with(None)
        self._runner.close()
