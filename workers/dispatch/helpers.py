"""Extraction in processes of a command's own: on every core, and a crash takes only one sample."""

import select
import signal
import subprocess
import sys

import psutil

from ...biometrics.kernels.threads import CORES
from ..errors import USER_ERRORS, JobError
from ..processes import vitals
from ..processes.stopping import stop
from ..requests import Queue
from ..settings import Settings
from .home import Home
from .runner import IDLE_SECONDS, Runner


class Helpers:
    def __init__(self, settings: Settings) -> None:
        # With a process on every core, BLAS's spinning threads make extraction far slower.
        self._environment = {"OPENBLAS_NUM_THREADS": "1"} | settings.environment()
        self._stopped, self._running = vitals.Stopped(settings), list[psutil.Popen]()

    def keep_running(self) -> None:
        if any((helper.poll() or 0) > 0 for helper in self._running):
            raise JobError("an extraction process stopped with an error")
        self._stopped.kill_frozen(self._running)
        for crashed in [helper for helper in self._running if helper.poll() is not None]:
            crashed.communicate()
            self._running.remove(crashed)
        while len(self._running) < CORES:
            command = [sys.executable, "-m", __name__]
            self._running.append(
                psutil.Popen(command, stdin=subprocess.PIPE, env=self._environment)
            )

    def stop(self) -> None:
        stop(self._running)
        while self._running:
            self._running.pop().communicate()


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
