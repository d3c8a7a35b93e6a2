"""Runs jobs in a command's own process, through the same ledger, when there is no broker."""

import select
import signal
import subprocess
import sys
import time

from ..biometrics.threads import CORES
from ..storage import sweeper
from ..storage.ledger import Job
from .errors import USER_ERRORS, JobError
from .home import Home
from .requests import Queue
from .runner import Runner, is_dead
from .settings import Settings

HELPERS_FROM = 40  # inputs: about here, using every core repays starting the processes
IDLE_SECONDS = 0.02


class Inline:
    def __init__(self, settings: Settings, home: Home) -> None:
        self._settings, self._runner = settings, Runner(home)
        self._helpers: list[subprocess.Popen[bytes]] = []
        self._swept = 0.0

    def step(self, job: Job) -> None:
        """Run one task, or wait a moment for the processes that have the job's others."""
        if time.monotonic() > self._swept + 1:
            sweeper.sweep(self._runner.home.store, is_dead)
            self._swept = time.monotonic()
        queues = list(Queue)
        if job.chunks and job.total >= HELPERS_FROM:
            self._keep_helpers()
            queues.remove(Queue.EXTRACT)
        if not self._runner.run_next(queues, job.id):
            time.sleep(IDLE_SECONDS)

    def finish_others(self) -> None:
        """Run what no worker is there for: upkeep, and the jobs of commands that were killed."""
        while self._runner.run_next(list(Queue)):
            pass

    def _keep_helpers(self) -> None:
        """Extraction in processes of its own: on every core, and a crash takes only one sample."""
        if any((helper.poll() or 0) > 0 for helper in self._helpers):
            raise JobError("an extraction process stopped with an error")
        for crashed in [helper for helper in self._helpers if helper.poll() is not None]:
            crashed.communicate()
            self._helpers.remove(crashed)
        command, environment = [sys.executable, "-m", __name__], self._settings.environment()
        while len(self._helpers) < CORES:
            self._helpers.append(subprocess.Popen(command, stdin=subprocess.PIPE, env=environment))

    def stop_helpers(self) -> None:
        while self._helpers:
            with self._helpers.pop() as helper:
                helper.terminate()

    def close(self) -> None:
        self.stop_helpers()
        self._runner.close()


def _help() -> None:
    """Extract until the parent stops this process, or dies and so closes its standard input."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    runner = Runner(Home(Settings.from_environment().open_store()))
    wait = 0.0
    while not select.select([sys.stdin], [], [], wait)[0]:
        wait = 0 if runner.run_next([Queue.EXTRACT]) else IDLE_SECONDS


if __name__ == "__main__":
    try:
        _help()
    except USER_ERRORS as error:
        sys.exit(f"error: {error}")
