"""The progress bar of a command that waits for its job."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from ..workers.dispatch.home import Progress
from .terminal import warn

QUIET_SECONDS = 0.5  # a job that ends sooner shows no bar
NO_WORKER_SECONDS = 8


class _Bar:
    def __init__(self, closing: ExitStack) -> None:
        self._closing, self._started = closing, time.monotonic()
        self._bar: Any = None
        self._warned = False

    def show(self, progress: Progress) -> None:
        job, waited = progress.job, time.monotonic() - self._started
        if progress.lacking and waited > NO_WORKER_SECONDS and not self._warned:
            self._warned = True
            warn(f"Job {job.id} waits for a worker: {progress.lacking}. See `idsieve status`.")
        if waited < QUIET_SECONDS or not sys.stderr.isatty():
            return
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress as RichProgress

            self._bar = RichProgress(
                console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            self._closing.enter_context(self._bar).add_task(job.kind)
        self._bar.update(0, completed=min(job.done, job.total), total=job.total or None)


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None]]:
    with ExitStack() as closing:
        yield _Bar(closing).show
