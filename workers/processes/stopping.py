"""Ends processes, with all that they started, in a bounded time."""

import time
from collections.abc import Sequence
from contextlib import suppress

import psutil

from ..dispatch.runner import has_ended

GRACE_SECONDS = 5  # for a task to finish; one that is cut off runs again later


def stop(processes: Sequence[psutil.Process], *, gently: bool = True) -> None:
    descendants = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            descendants += process.children(recursive=True)
            process.terminate()
    if gently:
        _wait(processes)
    for process in (*processes, *descendants):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    _wait([*processes, *descendants])


def _wait(processes: Sequence[psutil.Process]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    while any(p.is_running() and not has_ended(p.pid) for p in processes):
        if time.monotonic() > deadline:
            return
        time.sleep(0.005)
