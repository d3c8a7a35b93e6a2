"""The Python client for jobs. The CLI does everything through it and through `Register`."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from ..biometrics.errors import SettingError
from ..storage.database import DATABASE_FILE
from ..storage.ledger.jobs import STAGING_SECONDS, Job, JobState
from .admin.status import Status
from .dispatch.chunks import Row, read_chunks
from .dispatch.home import OUTCOME_PAGE, Home, Progress, Submission
from .dispatch.keeper import Keeper
from .errors import USER_ERRORS, BrokerError, JobFailedError
from .requests import KINDS, Delete, Enroll, Evaluate, Request, to_json
from .settings import Settings, actor
from .sources import Listing
from .transport.private_broker import find_broker

if TYPE_CHECKING:
    from .dispatch.inline import Inline
    from .transport.broker import Broker

R = TypeVar("R")

POLL_SECONDS = 0.5


class Client:
    """Submits jobs for one gallery, and waits for them. For one thread at a time.

    Jobs go to the workers behind `IDSIEVE_BROKER` or `idsieve up`, or else run in this process.
    """

    def __init__(
        self,
        store: Path | str | Settings | None = None,
        gallery: str = "default",
        on_progress: Callable[[Progress], None] = lambda progress: None,
    ) -> None:
        self.settings = store if isinstance(store, Settings) else Settings.from_environment(store)
        self.gallery, self.on_progress = gallery, on_progress
        self._closing = ExitStack()
        self._create = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing.close()

    def run(self, request: Request[R], listing: Listing | None = None) -> R:
        """Run a job and return its result. An interruption cancels what is left of it."""
        job = secrets.token_hex(8)
        try:
            self._submit(job, request, listing, detached=False)
            if request.urgent and self._broker:  # asking at once would cost a call to the home node
                self._broker.wait_for_notice(job, POLL_SECONDS)
            result = self.wait(job)
        except (KeyboardInterrupt, SystemExit):
            with suppress(*USER_ERRORS):
                if not isinstance(request, Delete):  # half an erasure is worse than a whole one
                    self.cancel(job)
            raise
        if not request.urgent and self._alone():
            self._inline.finish_others()
        return result

    def detach(self, request: Request[Any], listing: Listing | None = None) -> str:
        """Hand a job to the workers, and return its id once all its input is committed."""
        job = secrets.token_hex(8)
        self._submit(job, request, listing, detached=True)
        return job

    def wait(self, job: str) -> Any:
        """Wait for a job to end, and return its result. Raises `JobFailedError` if it failed."""
        self._check_broker()
        try:
            return self._result(self._until(job, lambda progress: False))
        except BrokerError as error:
            raise BrokerError(f"{error}. The job is not lost: `idsieve job wait {job}`") from None
        finally:
            if "_inline" in vars(self):
                self._inline.stop_helpers()

    def job(self, job: str) -> Job:
        return self._home.progress(job).job

    def result(self, job: str) -> Any:
        """The result of a job that is done, without waiting."""
        return self._result(self._home.progress(job))

    def jobs(self, limit: int = 20) -> list[Job]:
        return self._home.jobs(limit)

    def cancel(self, job: str) -> None:
        self._home.cancel(job, actor())

    def retry(self, job: str, detached: bool = False) -> None:
        """Queue what is left of a failed job. Unless it is `detached`, `wait` for it next."""
        self._prepare(detached)
        self._home.retry(job, actor())

    def status(self) -> Status:
        if self.settings.is_remote or (self.settings.folder / DATABASE_FILE).exists():
            return self._home.status(self.gallery)
        return Status(self.gallery, advice=[f"There is no store in {self.settings.folder} yet."])

    def has_worker_here(self, role: str) -> bool:
        """Whether this machine runs a worker of that role, or of any for "all", that takes work."""
        from .dispatch.runner import machine_name

        here = f"{machine_name()}:"
        workers = [
            w for w in self._home.workers() if w.name.removeprefix("remote/").startswith(here)
        ]
        return any(role in (worker.role, "all") and not worker.problem for worker in workers)

    def _submit(
        self, job: str, request: Request[Any], listing: Listing | None, detached: bool
    ) -> None:
        listing = listing or Listing([], [])
        if request.chunk_queue and not (listing.entries or listing.rejections):
            raise SettingError(f"{request.kind} needs at least one sample")
        self._create = isinstance(request, Enroll | Evaluate)
        self._prepare(detached)
        if detached and not self.settings.is_remote:
            self._home.store.require_room(_size_on_disk(listing) // 2)
        total = len(listing.entries) + len(listing.rejections)
        empty = Submission(
            job, request.kind, self.gallery, actor(), to_json(request), total, detached
        )
        # The sweeper must hear from a submitter, however long it reads or waits.
        with self._keeper.repeating(lambda: self._home.submit(empty)):
            for ordinal, (rows, last) in enumerate(_marking_last(read_chunks(listing))):
                self._home.submit(replace(empty, ordinal=ordinal, rows=tuple(rows), last=last))
                if last:
                    break
                progress = self._until(job, lambda now: detached or not now.backlog)
                if progress.job.state.ended:
                    self._result(progress)

    def _prepare(self, detached: bool) -> None:
        self._check_broker()
        if detached and self._alone():
            raise BrokerError("no worker would run a detached job; start `idsieve up` first")

    def _alone(self) -> bool:
        return self._broker is None and not self._home.workers()

    def _until(self, job: str, enough: Callable[[Progress], bool]) -> Progress:
        while True:
            progress = self._home.progress(job)
            self.on_progress(progress)
            if progress.job.state.ended or enough(progress):
                return progress
            if self._broker is None:
                self._inline.step(progress.job)
            elif not self._broker.wait_for_notice(job, POLL_SECONDS):
                self._check_broker()

    def _result(self, progress: Progress) -> Any:
        job, outcomes = progress.job, progress.outcomes
        if job.state != JobState.DONE:
            raise JobFailedError(
                f"{job.error} (job {job.id})" if job.error else f"job {job.id} is {job.state}"
            )
        page = outcomes
        while len(page) == OUTCOME_PAGE:
            page = self._home.outcomes(job.id, len(outcomes))
            outcomes = outcomes + page
        return KINDS[job.kind].collect(outcomes)

    def _check_broker(self) -> None:
        """Find the broker, which may come or go with `idsieve up`."""
        settings, home = self.settings, self._home
        if settings.is_remote:
            return
        url = settings.broker or find_broker(settings.folder)
        if url != (home.broker and home.broker.url):
            broker = self._new_broker(url, home.store.uid) if url else None
            problem = settings.broker and broker and broker.problem()
            # While workers live, Redis is only restarting, and the ledger loses nothing meanwhile.
            if problem and not home.workers():
                raise BrokerError(problem)
            home.broker = broker

    @property
    def _broker(self) -> "Broker | None":
        return self._home.broker

    @cached_property
    def _home(self) -> Home:
        settings = self.settings
        if settings.is_remote:
            from .transport.remote import remote_home

            broker = self._new_broker(settings.broker or "", None)
            if problem := broker.problem():
                raise BrokerError(problem)
            return remote_home(broker, settings.cluster_key or "")
        return Home(self._closing.enter_context(settings.open_store(create=self._create)))

    def _new_broker(self, url: str, store_uid: str | None) -> "Broker":
        from .transport.broker import Broker

        broker = Broker(url, store_uid, self.settings.cluster_key)
        self._closing.callback(broker.close)
        return broker

    @cached_property
    def _inline(self) -> "Inline":
        from .dispatch.inline import Inline

        inline = Inline(self.settings, self._home)
        self._closing.callback(inline.close)
        return inline

    @cached_property
    def _keeper(self) -> Keeper:
        keeper = Keeper(STAGING_SECONDS / 8)
        self._closing.callback(keeper.close)
        return keeper


def _marking_last(chunks: Iterator[list[Row]]) -> Iterator[tuple[list[Row], bool]]:
    """With no chunks there is one empty one, so that the job is still submitted."""
    current = next(chunks, [])
    for following in chunks:
        yield current, False
        current = following
    yield current, True


def _size_on_disk(listing: Listing) -> int:
    size = 0
    for entry in listing.entries:
        with suppress(OSError, ValueError):  # reading it will name the cause
            size += len(entry.data or b"") or Path(entry.path).stat().st_size
    return size
