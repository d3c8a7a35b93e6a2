"""The home node: what clients and extraction workers may ask of the machine with the store.

Other machines call the same methods through `remote`, so each takes and returns plain data, and
each may be called again after a lost reply.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..biometrics.matchers.registry import DEFAULT_MATCHERS, load_matcher
from ..storage import audit, erasure, galleries, ledger, samples, subjects, sweeper, tasks
from ..storage.database import Connection, Store
from ..storage.errors import LeaseLostError
from ..storage.ledger import Job, JobState
from ..storage.sweeper import Worker
from ..storage.tasks import Lease
from . import requests
from .errors import JobError
from .items import Item, decode_item, size_of
from .requests import Queue
from .status import Status, read_status

if TYPE_CHECKING:
    from .broker import Broker

OUTCOME_PAGE = 200
MAX_TRIES = 3  # a sample that was in hand when this many workers died is rejected
AHEAD = 64  # chunks that a waiting command stages before the workers


@dataclass(frozen=True)
class Submission:
    """A job's next chunk of inputs. With no items it only says that the submitter is alive."""

    job: str
    kind: str
    gallery: str
    actor: str
    params: str
    total: int  # inputs in the whole job
    detached: bool  # no chunk starts until the last is in
    ordinal: int = 0
    items: tuple[Item, ...] = ()
    last: bool = False


@dataclass(frozen=True)
class Progress:
    job: Job
    backlog: bool  # enough is staged for now
    workers: int
    outcomes: list[str]  # the first page, once the job is done


@dataclass(frozen=True)
class MatcherChoice:
    spec: str
    stamp: str


@dataclass(frozen=True)
class Assignment:
    """Samples to extract, by their place in the chunk."""

    lease: Lease
    items: dict[int, Item]
    matchers: dict[str, MatcherChoice]


class Home:
    def __init__(self, store: Store, broker: "Broker | None" = None) -> None:
        self.store, self.broker = store, broker

    # Clients

    def submit(self, submission: Submission) -> None:
        request = requests.decode(submission.kind, submission.params)
        if submission.items:
            self.store.require_room(size_of(submission.items))
        with self.store.write() as db:
            job = ledger.find(db, submission.job) or _open_job(db, submission, request)
            if job.accepted or job.state.ended:
                return
            if submission.ordinal > job.chunks:  # as when the store was restored meanwhile
                raise JobError("the store has lost the job's earlier input; run the command again")
            ledger.keep_staging(db, job.id, submission.total)
            if submission.items and submission.ordinal == job.chunks:
                inputs = [(item.subject or "", item.encode()) for item in submission.items]
                queues = _route(request, submission)
                ledger.add_chunk(db, job, inputs, queues, start=not submission.detached)
            if submission.last:
                ledger.accept(db, job.id, request.closing_queue)
        self.wake(job.id)

    def progress(self, job: str) -> Progress:
        with self.store.read() as db:
            found = ledger.get(db, job)
            outcomes = self.outcomes(job, 0) if found.state == JobState.DONE else []
            backlog = tasks.count_open(db, job, AHEAD) >= AHEAD
            return Progress(found, backlog, len(sweeper.workers(db)), outcomes)

    def outcomes(self, job: str, skip: int) -> list[str]:
        return ledger.outcomes(self.store.db, job, skip, OUTCOME_PAGE)

    def jobs(self, limit: int) -> list[Job]:
        return ledger.latest(self.store.db, limit)

    def cancel(self, job: str, actor: str) -> None:
        with self.store.write() as db:
            ledger.cancel(db, job)
            audit.record(db, actor, "job cancel", ledger.get(db, job).gallery, job)
        sweeper.drop_spent_inputs(self.store)
        self.announce(job)

    def retry(self, job: str, actor: str) -> None:
        with self.store.write() as db:
            ledger.retry(db, job)
            audit.record(db, actor, "job retry", ledger.get(db, job).gallery, job)
        self.wake(job)

    def status(self, gallery: str) -> Status:
        return read_status(self.store, gallery)

    def workers(self) -> list[Worker]:
        return sweeper.workers(self.store.db)

    # Workers

    def matchers(self) -> list[MatcherChoice]:
        """Every matcher that some gallery uses, or would use by default."""
        chosen = [g.matchers for g in galleries.every(self.store.db)]
        specs = {spec for own in chosen for spec in (DEFAULT_MATCHERS | own).values()}
        return [MatcherChoice(spec, load_matcher(spec).stamp) for spec in sorted(specs)]

    def claim(self, queues: list[str], worker: str, job: str | None) -> Lease | None:
        if tasks.next_in_turn(self.store.db, queues, job) is None:
            return None
        with self.store.write_lightly() as db:  # a claim that is undone is made again
            return tasks.claim(db, queues, worker, job)

    def assignment(self, lease: Lease) -> Assignment:
        with self.store.read() as db:
            job = ledger.get(db, lease.job)
            staged = tasks.inputs(db, lease.job, lease.ordinal)
            gallery, specs = galleries.find(db, job.gallery), self.matcher_specs(job)
        items, matchers = {}, {}
        for one in staged:
            item = decode_item(one)
            if item.sample is None:
                continue
            if item.modality not in specs:
                remedy = "choose one with `idsieve gallery set --matcher`"
                item = item.failed(f"the gallery has no matcher for {item.modality!r}; {remedy}")
            elif one.tries >= MAX_TRIES:
                item = item.failed("reading it crashed the worker; save it again in another format")
            else:
                spec = specs[item.modality]
                matchers[item.modality] = MatcherChoice(spec, load_matcher(spec).stamp)
                item = replace(item, stamp=matchers[item.modality].stamp)
                if gallery and job.kind == requests.Enroll.kind and self._has(gallery.id, item):
                    item = replace(item, sample=None)
            items[one.place] = item
        return Assignment(lease, items, matchers)

    def matcher_specs(self, job: Job) -> dict[str, str]:
        """By modality: the gallery's matchers, unless an evaluation names others."""
        gallery = galleries.find(self.store.db, job.gallery)
        request = requests.decode(job.kind, job.params)
        named = request.matchers if isinstance(request, requests.Evaluate) else []
        chosen = {load_matcher(spec).modality: spec for spec in named}
        return DEFAULT_MATCHERS | (gallery.matchers if gallery else {}) | chosen

    def _has(self, gallery: int, item: Item) -> bool:
        """Whether the file is enrolled already, which makes a repeated import quick."""
        if item.sample and (item.sample.dpi or item.sample.pick):
            return False  # they may be corrections, and only the template can tell
        with self.store.read() as db:
            if not (subject := subjects.find(db, gallery, item.subject or "")):
                return False
            own = samples.of_subjects(db, gallery, [subjects.keeper(db, gallery, subject).number])
        return any(map(item.is_enrolled_as, own))

    def note_try(self, lease: Lease, place: int) -> None:
        with self.store.write() as db:
            tasks.fence(db, lease)
            tasks.note_try(db, lease, place)

    def save_extracted(self, lease: Lease, items: dict[int, Item], finished: bool) -> None:
        with self.store.write() as db:
            tasks.fence(db, lease)
            for place, item in items.items():
                tasks.replace_input(db, lease, place, item.encode())
            if finished:
                tasks.finish(db, lease, keep_inputs=True)
        if finished:
            self.announce(lease.job)

    def renew(self, lease: Lease) -> None:
        with self.store.write() as db:
            tasks.renew(db, lease)

    def give_up(self, lease: Lease, error: str | None) -> None:
        """Fail the task's job with `error`, or with none leave the task to another worker."""
        try:
            with self.store.write() as db:
                tasks.fence(db, lease)
                if error:
                    ledger.end(db, lease.job, JobState.FAILED, error)
                else:
                    tasks.give_back(db, lease)
        except LeaseLostError:
            return
        self.announce(lease.job)

    def report_alive(self, worker: str, role: str, problem: str | None) -> None:
        with self.store.write() as db:
            sweeper.report_alive(db, worker, role, problem)

    def report_gone(self, worker: str) -> None:
        with self.store.write() as db:
            sweeper.report_gone(db, worker)

    # Redis

    def wake(self, job: str) -> None:
        if self.broker:
            for queue in tasks.queued_for(self.store.db, job):
                self.broker.wake(queue)

    def announce(self, job: str) -> None:
        if self.broker:
            self.broker.notify(job)
            self.wake(job)


def _open_job(db: Connection, submission: Submission, request: requests.Request) -> Job:
    if isinstance(request, requests.Enroll):
        galleries.ensure(db, submission.gallery)
    elif isinstance(request, requests.Delete):
        erasure.require_known(db, galleries.get(db, submission.gallery), request.subject)
    elif isinstance(request, requests.Verify):
        subjects.get(db, galleries.get(db, submission.gallery).id, request.subject)
    elif not isinstance(request, requests.Evaluate):
        galleries.get(db, submission.gallery)
    id, kind, actor = submission.job, submission.kind, submission.actor
    ledger.create(db, id, kind, submission.gallery, actor, submission.params)
    audit.record(db, actor, kind, submission.gallery, id)
    return ledger.get(db, id)


def _route(request: requests.Request, submission: Submission) -> tuple[str, str | None]:
    alone = submission.last and submission.ordinal == 0
    if request.urgent and alone and len({item.subject for item in submission.items}) == 1:
        return Queue.SEARCH, None
    return Queue.EXTRACT, request.chunk_queue
