"""Claims tasks and runs them. Celery workers and in-process commands both use it."""

import logging
import os
import signal
import socket
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from ...storage.errors import LeaseLostError, NoRoomError
from ...storage.ledger.tasks import LEASE_SECONDS, Lease
from ..errors import USER_ERRORS, BrokerError, JobError
from ..requests import Queue
from ..settings import Settings
from . import overruns
from .extraction import OtherMatcherError, extract_chunk
from .home import Home
from .keeper import Keeper

if TYPE_CHECKING:
    from ..gallery.resident import Residents

IDLE_SECONDS = 0.02  # between looks at the ledger, where no broker says that there is work
RENEW_SECONDS = LEASE_SECONDS / 6

log = logging.getLogger("idsieve")

# These are no fault of the job's, so another attempt may succeed.
PASSING_ERRORS = (NoRoomError, BrokerError, OtherMatcherError)


@cache
def machine_name() -> str:
    """Containers may share a host name and not their process ids, so Linux adds the namespace."""
    namespace = Path("/proc/self/ns/pid")
    return socket.gethostname() + (f".{namespace.stat().st_ino:x}" if namespace.exists() else "")


def worker_name(remote: bool = False) -> str:
    """Two machines may share a host name, so `is_dead` must never take a remote one for local."""
    return f"{'remote/' * remote}{machine_name()}:{os.getpid()}"


def is_dead(worker: str) -> bool:
    """True if it was a process on this machine and is gone, so its lease need not run out first."""
    machine, _, pid = worker.rpartition(":")
    return machine == machine_name() and int(pid) != os.getpid() and has_ended(int(pid))


def has_ended(pid: int) -> bool:
    import psutil

    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess) and not psutil.pid_exists(pid)


class Runner:
    """`replaceable` says that another process will be started if this one ends."""

    def __init__(
        self, home: Home, task_seconds: float = Settings.task_seconds, replaceable: bool = False
    ) -> None:
        self.home, self.name = home, worker_name(remote=not isinstance(home, Home))
        self.keeper = Keeper(RENEW_SECONDS)
        self._task_seconds, self._replaceable = task_seconds, replaceable
        self._lock = threading.Lock()
        self._residents: Residents | None = None

    @property
    def residents(self) -> "Residents":
        from ..gallery.resident import Residents

        with self._lock:
            self._residents = self._residents or Residents(self.home.store)
            return self._residents

    def run_next(self, queues: Sequence[str], job: str | None = None) -> bool:
        """Run one task from these queues, of any job or only this one. False if there is none."""
        lease = self.home.claim(list(queues), self.name, job)
        if lease is None:
            return False
        started, about = time.perf_counter(), {"job": lease.job, "queue": lease.queue}
        timer = overruns.Timer(lease, self._task_seconds, self._replaceable)
        try:
            with self.keeper.repeating(lambda: self._mind(lease, timer)):
                self._run(lease, timer)
        except LeaseLostError:
            log.info("task dropped", extra=about)
        except (*PASSING_ERRORS, KeyboardInterrupt, SystemExit):
            with suppress(*PASSING_ERRORS):
                self.home.give_up(lease, None, None)
            raise
        except Exception as error:
            # Its message may hold a subject's id, so it goes to the ledger and not to the log.
            expected = isinstance(error, USER_ERRORS)
            trace = None if expected else "".join(traceback.format_tb(error.__traceback__))
            log.error("job failed", extra=about | {"cause": type(error).__name__, "trace": trace})
            code = getattr(error, "code", None) if expected else None
            self.home.give_up(lease, str(error) if expected else repr(error), code)
        else:
            ms = round(1000 * (time.perf_counter() - started), 1)
            log.debug("task done", extra=about | {"ms": ms})
        return True

    def _mind(self, lease: Lease, timer: overruns.Timer) -> None:
        if timer.is_up_after(RENEW_SECONDS):
            self._overrun(lease, timer.limit)
        else:
            self.home.renew(lease)

    def _overrun(self, lease: Lease, limit: float) -> None:
        error = JobError(f"a task made no progress for {limit:g} s", "overrun")
        # A sample that stalls its decoder is found like one that crashes it, and fails alone.
        if not (self._replaceable and lease.queue == Queue.EXTRACT):
            with suppress(*PASSING_ERRORS):
                self.home.give_up(lease, str(error), error.code)
        if self._replaceable:
            log.error("task overran", extra={"job": lease.job, "queue": lease.queue})
            os.kill(os.getpid(), signal.SIGKILL)
        overruns.end_command(JobError(f"{error} (job {lease.job})", error.code))

    def _run(self, lease: Lease, timer: overruns.Timer) -> None:
        if lease.queue == Queue.EXTRACT:
            self.home.save_extracted(lease, extract_chunk(self.home, lease), True)
            return
        from .work import Work

        extracted = extract_chunk(self.home, lease) if lease.queue == Queue.SEARCH else {}
        work = Work(self.home, lease, self.residents, extracted, timer.restart)
        import_module(f"..jobs.{work.job.kind}", __package__).run(work, work.request)
        self.home.announce(lease.job)

    def close(self) -> None:
        self.keeper.close()
