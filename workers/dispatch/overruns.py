"""A task's time limit. A thread cannot be stopped, so a task that overruns ends its process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ...storage.ledger.tasks import Lease
from ..errors import JobError
from ..requests import Queue

PROBE = 0.4  # of the limit: someone waits, and a search worker has warmed up
FILES = 50  # a chunk of more gets more time
WHOLE_GALLERY = 100  # times the limit, for fitting, evaluating and the like: 8 hours by default

_endings: list[Callable[[JobError], None]] = []


class Timer:
    """The time since a task began or last committed, counted in turns so that Ctrl-Z costs none."""

    def __init__(self, lease: Lease, task_seconds: float, in_worker: bool) -> None:
        share = PROBE if in_worker and lease.queue == Queue.SEARCH else 1
        share = WHOLE_GALLERY if lease.closing else max(share, lease.size / FILES)
        self.limit, self._spent = task_seconds * share, 0.0

    def restart(self) -> None:
        self._spent = 0

    def is_up_after(self, seconds: float) -> bool:
        self._spent += seconds
        return self._spent >= self.limit


@contextmanager
def ending_with(end: Callable[[JobError], None]) -> Iterator[None]:
    """For a command that runs its own tasks. Someone else's program is never ended."""
    _endings.append(end)
    try:
        yield
    finally:
        _endings.remove(end)


def end_command(error: JobError) -> None:
    for end in _endings[-1:]:
        end(error)
