"""Runs jobs in a command's own process, through the same ledger, when there is no broker."""

import math
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress

import psutil

from ...biometrics.kernels.threads import CORES
from ...storage.ledger import sweeper, tasks
from ...storage.ledger.jobs import Job
from ..errors import USER_ERRORS, JobError
from ..processes import vitals
from ..processes.stopping import stop
from ..requests import Queue
from ..settings import Settings
from .home import Home
from .runner import Runner, is_dead

HELPERS_FROM = 40  # inputs: about here, using every core repays starting the processes
IDLE_SECONDS = 0.02


class Inline:
    """Whichever threads wait for jobs do the work, as many at a time as there are cores."""

    def __init__(self, settings: Settings, home: Home) -> None:
        self._settings, self._runner = settings, Runner(home, settings.task_seconds)
        self._stopped = vitals.Stopped(settings)
        self._helpers: list[psutil.Popen] = []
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
        db, turn = self._runner.home.store.db, object()
        try:
            while not self._winding_up:
                extracting = Queue.EXTRACT in queues
                large = extracting and tasks.count_in(db, Queue.EXTRACT) >= HELPERS_FROM
                helped = (self._after_crash() and extracting) or large
                helped |= turn in self._helped and tasks.count_in(db, Queue.EXTRACT) > 0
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
        """Extraction in processes of its own: on every core, and a crash takes only one sample."""
        with self._lock:
            self._helped.add(owner)
            if any((helper.poll() or 0) > 0 for helper in self._helpers):
                raise JobError("an extraction process stopped with an error")
            self._stopped.kill_frozen(self._helpers)
            for crashed in [helper for helper in self._helpers if helper.poll() is not None]:
                crashed.communicate()
                self._helpers.remove(crashed)
            command = [sys.executable, "-m", __name__]
            # With a process on every core, BLAS's spinning threads make extraction far slower.
            env = {"OPENBLAS_NUM_THREADS": "1"} | self._settings.environment()
            while len(self._helpers) < CORES:
                self._helpers.append(psutil.Popen(command, stdin=subprocess.PIPE, env=env))

    def done_with(self, owner: object) -> None:
        with self._lock:
            self._helped.discard(owner)
            if self._helped:
                return
            stop(self._helpers)
            while self._helpers:
                self._helpers.pop().communicate()

    def close(self) -> None:
        self._aside.shutdown(cancel_futures=True)
        self._helped.clear()
        self.done_with(None)
        self._runner.close()


def _help() -> None:
    """Extract until the parent stops this process, or dies and so closes its standard input."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # its task is given back, not lost
    settings = Settings.from_environment()
    runner = Runner(Home(settings.open_store()), settings.task_seconds, replaceable=True)
    vitals.die_if_locked_up(settings)
    wait = 0.0
    while not select.select([sys.stdin], [], [], wait)[0]:
        wait = 0 if runner.run_next([Queue.EXTRACT]) else IDLE_SECONDS


if __name__ == "__main__":
    try:
        _help()
    except USER_ERRORS as error:
        sys.exit(f"error: {error}")
