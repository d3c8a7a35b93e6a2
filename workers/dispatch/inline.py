"""Runs jobs in a command's own process, through the same ledger, when there is no broker."""

import select
import signal
import subprocess
import sys
import time

from ...biometrics.kernels.threads import CORES
from ...storage.ledger import sweeper, tasks
from ...storage.ledger.jobs import Job
from ..errors import USER_ERRORS, JobError
from ..requests import Queue
from ..settings import Settings
from .home import Home
from .runner import Runner, is_dead

HELPERS_FROM = 40  # inputs: about here, using every core repays starting the processes
IDLE_SECONDS = 0.02


class Inline:
    def __init__(self, settings: Settings, home: Home) -> None:
        self._settings, self._runner = settings, Runner(home)
        self._helpers: list[subprocess.Popen[bytes]] = []
        self._swept = 0.0

    def step(self, job: Job) -> None:
        """Run one task, or wait a moment for the processes that have the job's others."""
        large = job.chunks > 0 and job.total >= HELPERS_FROM
        if not self._run_next(job.id, helped=self._after_crash() or large):
            time.sleep(IDLE_SECONDS)

    def finish_others(self) -> None:
        """Run what no worker is there for: upkeep, and the jobs of commands that were killed."""
        while True:
            helped = self._after_crash()
            if not self._run_next(None, helped):
                if not helped:
                    break
                time.sleep(IDLE_SECONDS)
        self.stop_helpers()

    def _after_crash(self) -> bool:
        """Whether a sample that waits may have killed a process. It must not kill this one."""
        store = self._runner.home.store
        if time.monotonic() > self._swept + 1:
            sweeper.sweep(store, is_dead)
            self._swept = time.monotonic()
        return tasks.any_crashed(store.db, Queue.EXTRACT)

    def _run_next(self, job: str | None, helped: bool) -> bool:
        if helped:
            self._keep_helpers()
        queues = [queue for queue in Queue if not (helped and queue == Queue.EXTRACT)]
        return self._runner.run_next(queues, job)

    def _keep_helpers(self) -> None:
        """Extraction in processes of its own: on every core, and a crash takes only one sample."""
        if any((helper.poll() or 0) > 0 for helper in self._helpers):
            raise JobError("an extraction process stopped with an error")
        for crashed in [helper for helper in self._helpers if helper.poll() is not None]:
            crashed.communicate()
            self._helpers.remove(crashed)
        command = [sys.executable, "-m", __name__]
        # With a process on every core, BLAS's spinning threads make extraction many times slower.
        environment = {"OPENBLAS_NUM_THREADS": "1"} | self._settings.environment()
        while len(self._helpers) < CORES:
            self._helpers.append(subprocess.Popen(command, stdin=subprocess.PIPE, env=environment))

    def stop_helpers(self) -> None:
        for helper in self._helpers:
            helper.terminate()
        while self._helpers:
            self._helpers.pop().communicate()

    def close(self) -> None:
        self.stop_helpers()
        self._runner.close()


def _help() -> None:
    """Extract until the parent stops this process, or dies and so closes its standard input."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # its task is given back, not lost
    runner = Runner(Home(Settings.from_environment().open_store()))
    wait = 0.0
    while not select.select([sys.stdin], [], [], wait)[0]:
        wait = 0 if runner.run_next([Queue.EXTRACT]) else IDLE_SECONDS


if __name__ == "__main__":
    try:
        _help()
    except USER_ERRORS as error:
        sys.exit(f"error: {error}")
