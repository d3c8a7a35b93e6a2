"""Which workers take work, and which kind a job is waiting for in vain."""

import time
from collections.abc import Callable, Iterable, Sequence

from ...storage.ledger.sweeper import WORKER_SECONDS, Worker
from ..requests import Queue

_TAKEN_BY = {  # the first is the role to start, where there is none
    Queue.SEARCH: ("search",),
    Queue.RESIDENT: ("search",),
    Queue.UPKEEP: ("enroll",),
    Queue.EXTRACT: ("enroll", "extract"),
}


def lacking(workers: Sequence[Worker], queues: Iterable[str]) -> str | None:
    """In words: that one of these queues has no worker who takes work, and why if one says."""
    for roles in (_TAKEN_BY[Queue(queue)] for queue in sorted(queues)):
        problems = [worker.problem for worker in workers if worker.role in roles]
        if all(problems):
            return f"no {roles[0]} worker takes work" + "".join(f" ({p})" for p in problems[:1])
    return None


def are_reporting(workers: Callable[[], Sequence[Worker]], roles: set[str]) -> bool:
    """Whether each role has a sound worker that reports again. A frozen one's report lingers."""
    before, deadline = set(workers()), time.monotonic() + WORKER_SECONDS
    while time.monotonic() < deadline:
        sound = {worker for worker in workers() if not worker.problem}
        if roles <= {worker.role for worker in sound - before}:
            return True
        if not roles <= {worker.role for worker in sound}:
            break
        time.sleep(0.2)
    return False
