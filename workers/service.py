"""The one front door. Every interface says who is asking, and the service checks and records it."""

import hashlib
import logging
import math
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import msgspec

from ..biometrics.errors import SettingError
from ..storage.ledger import jobs
from ..storage.ledger.jobs import Job, JobState
from ..storage.ledger.sweeper import Worker
from .admin.receipts import with_id
from .admin.status import Status
from .callers import Caller, Role
from .dispatch.chunks import Row, read_chunks
from .dispatch.described import describe
from .dispatch.health import are_reporting
from .dispatch.home import OUTCOME_PAGE, Progress, Submission
from .dispatch.link import Link
from .errors import USER_ERRORS, BrokerError, JobFailedError, JobTimeoutError
from .errors import explaining_errors as explained
from .requests import KINDS, Delete, Request, to_json
from .settings import Settings
from .sources import Listing
from .validation import checked_id, checked_listing, checked_request, gallery_name, typed

if TYPE_CHECKING:  # a search needs neither, and each takes a while to import
    from .admin.accounts import Accounts, Door
    from .register import Register

R = TypeVar("R")

POLL_SECONDS = 0.5
UNATTENDED = 3  # times the limit for a frozen worker, which is enough to replace one

log = logging.getLogger("idsieve")


@dataclass(frozen=True)
class Patience:
    """How a caller waits."""

    timeout: float | None = None
    on_progress: Callable[[Progress], None] = lambda progress: None
    since: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        if self.timeout is not None and not (
            isinstance(self.timeout, int | float) and self.timeout > 0
        ):
            raise SettingError("a timeout must be a number of seconds above 0")

    def left(self, job: str) -> float:
        seconds = self.since + (self.timeout or math.inf) - time.monotonic()
        if seconds <= 0:
            raise JobTimeoutError(f"job {job} did not end within {self.timeout:g} s")
        return seconds


class Service:
    """One store, for any number of threads and callers.

    Jobs go to the workers behind `IDSIEVE_BROKER` or `idsieve up`, or else run in this process.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings, self._link = settings, Link(settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._link.close()

    def register(self, who: Caller, gallery: str, *, create: bool = False) -> "Register":
        """What is read or changed at once, without a job."""
        self.settings.require_store_here()
        from .register import Register

        return Register(self._link.home(create).store, gallery, who=who)

    def accounts(self, who: Caller, *, create: bool = False) -> "Accounts":
        self.settings.require_store_here()
        from .admin.accounts import Accounts

        return Accounts(self._link.home(create).store, who)

    def door(self) -> "Door":
        """Tells who is asking. It counts wrong passwords, so a server keeps one."""
        self.settings.require_store_here()
        from .admin.accounts import Door

        return Door(self._link.home(create=True).store)

    @explained()
    def run(
        self,
        who: Caller,
        gallery: str,
        request: Request[R],
        listing: Listing | None = None,
        patience: Patience | None = None,
    ) -> R:
        """Run a job and return its result. An interruption or a timeout cancels what is left."""
        job, patience = secrets.token_hex(8), patience or Patience()
        try:
            self._submit(job, who, gallery, request, listing, patience)
            result = self._finish(job, patience, just_submitted=request.urgent)
        except (KeyboardInterrupt, SystemExit, JobTimeoutError):
            with suppress(*USER_ERRORS):
                if not request.erases:  # half an erasure is worse than a whole one
                    self._link.home().cancel(job, who.name)
            raise
        finally:
            self._link.done_with(job)
        if not request.urgent and self._link.is_alone():
            self._link.inline.finish_others(aside=patience.timeout is not None)
        if isinstance(request, Delete):
            return cast(R, with_id(result, checked_id(request.subject)))
        return result

    @explained()
    def detach(
        self,
        who: Caller,
        gallery: str,
        request: Request[Any],
        listing: Listing | None = None,
        key: str | None = None,
    ) -> str:
        """Hand a job to the workers, and return its id once all its input is committed.

        The same `key` from the same caller names the same job, for as long as jobs are kept.
        """
        job = secrets.token_hex(8) if key is None else _hash(who.name, key).hex()
        self._submit(job, who, gallery, request, listing, None, keyed=key is not None)
        return job

    def work_in_background(self) -> None:
        """For a server: whenever there is no broker, run detached jobs and keep galleries ready."""
        self._link.work_in_background()

    def unfinished_jobs(self, limit: int) -> int:
        """How many jobs wait or run, counted up to `limit`."""
        return jobs.count_unfinished(self._link.home().store.db, limit)

    @explained()
    def wait(self, who: Caller, job: str, patience: Patience | None = None) -> Any:
        """Wait for a job to end, and return its result. Raises `JobFailedError` if it failed."""
        self._link.broker()
        if (progress := self.progress(who, job)).job.state.ended:
            return self._result(progress)
        try:
            return self._finish(job, patience or Patience())
        finally:
            self._link.done_with(job)

    @explained()
    def job(self, who: Caller, job: str) -> Job:
        return self.progress(who, job).job

    @explained()
    def progress(self, who: Caller, job: str) -> Progress:
        progress = self._link.home().progress(str(job))
        if not _may_see(who, progress.job):
            raise jobs.unknown(job)
        return progress

    @explained()
    def result(self, who: Caller, job: str) -> Any:
        """The result of a job that is done, without waiting."""
        return self._result(self.progress(who, job))

    @explained()
    def jobs(self, who: Caller, limit: int) -> list[Job]:
        own = None if who.role == Role.ADMIN else who.name
        listed = self._link.home().jobs(typed("limit", limit, int), own, list(who.galleries))
        return [job for job in listed if _may_see(who, job)]

    @explained()
    def cancel(self, who: Caller, job: str) -> None:
        self._link.broker()
        self._link.home().cancel(self.job(who, job).id, who.name)

    @explained()
    def retry(self, who: Caller, job: str, detached: bool = False) -> None:
        """Queue what is left of a failed job. Unless it is `detached`, `wait` for it next."""
        self._prepare(detached)
        self._link.home().retry(self.job(who, job).id, who.name)

    @explained()
    def status(self, who: Caller, gallery: str) -> Status:
        who.require(Role.ADMIN, gallery := gallery_name(gallery))
        if not self._link.has_store:
            return Status(gallery, advice=[f"There is no store in {self.settings.folder} yet."])
        status = self._link.home().status(gallery)
        return status if who.may(Role.ADMIN, None) else replace(status, failures=[])

    @explained()
    def workers(self, who: Caller, gallery: str) -> list[Worker] | None:
        """Those that report, without the cost of a `status`. None if jobs run in this process."""
        who.require(Role.ADMIN, gallery_name(gallery))
        reporting = self._link.home().workers()
        return reporting if reporting or self._link.broker() else None

    def has_worker_here(self, role: str) -> bool:
        """Whether this machine runs a worker of that role that takes work; "all" is `up`'s two."""
        from .dispatch.runner import machine_name

        def here() -> list[Worker]:
            every, prefix = self._link.home().workers(), f"{machine_name()}:"
            return [w for w in every if w.name.removeprefix("remote/").startswith(prefix)]

        every_role = {"extract"} if self.settings.is_remote else {"search", "enroll"}
        if (broker := self._link.broker()) and broker.problem():
            return False
        return are_reporting(here, every_role if role == "all" else {role})

    def _submit(
        self,
        job: str,
        who: Caller,
        gallery: str,
        request: Request[Any],
        listing: Listing | None,
        patience: Patience | None,  # None: detached
        keyed: bool = False,
    ) -> None:
        request = checked_request(request)
        who.require(request.role, gallery := gallery_name(gallery))
        listing = checked_listing(request, listing or Listing([], []))
        home, detached = self._link.home(create=request.makes_store), patience is None
        self._prepare(detached)
        if detached and not self.settings.is_remote:
            home.store.require_room(_size_on_disk(listing) // 2)
        total = len(listing.entries) + len(listing.rejections)
        params = to_json(request.for_ledger())
        empty = Submission(job, request.kind, gallery, who.name, params, total, detached)
        if keyed:
            empty = replace(empty, fingerprint=_fingerprint(gallery, request, listing))

        def submit(submission: Submission) -> None:
            if home.submit(submission):
                log.warning("Made a new gallery, %r.", gallery)

        # The sweeper must hear from a submitter, however long it reads or waits.
        with self._link.keeper.repeating(lambda: submit(empty)):
            for ordinal, (rows, last) in enumerate(_marking_last(read_chunks(listing))):
                submit(replace(empty, ordinal=ordinal, rows=tuple(rows), last=last))
                if last:
                    break
                progress = self._until(job, patience, lambda now: detached or not now.backlog)
                if progress.job.state.ended:
                    self._result(progress)

    def _prepare(self, detached: bool) -> None:
        if not detached:
            self._link.broker()
        elif self._link.has_no_workers():  # which finds the broker too
            raise BrokerError("no worker would run a detached job", "no_worker")

    def _finish(self, job: str, patience: Patience, just_submitted: bool = False) -> Any:
        try:
            if just_submitted and (broker := self._link.home().broker):
                # Asking at once would cost a call to the home node.
                broker.wait_for_notice(job, min(POLL_SECONDS, patience.left(job)))
            return self._result(self._until(job, patience, lambda progress: False))
        except BrokerError as error:
            raise BrokerError(f"{error}. Job {job} is not lost", "job_waits") from None

    def _until(
        self, job: str, patience: Patience | None, enough: Callable[[Progress], bool]
    ) -> Progress:
        home, patience = self._link.home(), patience or Patience()
        attended = time.monotonic()
        while True:
            progress = home.progress(job)
            patience.on_progress(progress)
            if progress.job.state.ended or enough(progress):
                return progress
            left = patience.left(job)
            if not progress.lacking:
                attended = time.monotonic()
            elif time.monotonic() > attended + UNATTENDED * self.settings.frozen_seconds:
                raise BrokerError(progress.lacking, "no_worker")
            if (broker := home.broker) is None:
                self._link.inline.step(progress.job, left)
            elif not broker.wait_for_notice(job, min(POLL_SECONDS, left)):
                self._link.broker()

    def _result(self, progress: Progress) -> Any:
        job, outcomes = progress.job, progress.outcomes
        if job.state != JobState.DONE:
            problem = f"{job.error} (job {job.id})" if job.error else f"job {job.id} is {job.state}"
            raise JobFailedError(problem, job.code if job.error else job.state)
        page = outcomes
        while len(page) == OUTCOME_PAGE:
            page = self._link.home().outcomes(job.id, len(outcomes))
            outcomes = outcomes + page
        result = KINDS[job.kind].collect(outcomes)
        if progress.has_fields:
            describe(result, partial(self._link.home().fields, job.gallery))
        return result


def _hash(*values: object) -> bytes:
    return hashlib.sha256(msgspec.msgpack.encode(values, enc_hook=str)).digest()[:8]


def _fingerprint(gallery: str, request: Request[Any], listing: Listing) -> int:
    entries = [_hash(entry) for entry in listing.entries]
    return int.from_bytes(
        _hash(gallery, request.kind, request, entries, listing.fields), signed=True
    )


def _may_see(who: Caller, job: Job) -> bool:
    own = job.actor == who.name
    return who.may(KINDS[job.kind].role if own else Role.ADMIN, job.gallery)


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
