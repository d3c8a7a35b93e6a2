"""The home node: what clients and extraction workers may ask of the machine with the store.

Other machines call the same methods through `remote`, so each takes and returns plain data, and
each may be called again after a lost reply.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...biometrics.captures import describes_itself
from ...biometrics.matchers.registry import load_matcher
from ...biometrics.modalities import DEFAULT_MATCHERS
from ...biometrics.samples import Entry, Extracted
from ...storage.database import Connection, Store
from ...storage.errors import LeaseLostError
from ...storage.ledger import jobs, sweeper, tasks
from ...storage.ledger.jobs import Job, JobState
from ...storage.ledger.sweeper import Worker
from ...storage.ledger.tasks import Lease
from ...storage.protection import audit, erasure
from ...storage.register import fields, galleries, samples, subjects
from .. import requests
from ..admin.status import Status, read_status
from ..errors import ConflictError, JobError
from ..requests import Queue
from ..results import Enrolled
from ..validation import known_field
from . import health
from .chunks import Parts, Row, decode_row, encode_row, size_of

if TYPE_CHECKING:
    from ..transport.broker import Broker

OUTCOME_PAGE = 200
MAX_TRIES = 3  # a sample that was in hand when this many workers died is rejected
AHEAD = 64  # chunks that a waiting command stages before the workers


@dataclass(frozen=True)
class Submission:
    """A job's next chunk of inputs. With no rows it only says that the submitter is alive."""

    job: str
    kind: str
    gallery: str
    actor: str
    params: str
    total: int  # inputs in the whole job
    detached: bool  # no chunk starts until the last is in
    ordinal: int = 0
    rows: tuple[Row, ...] = ()
    last: bool = False
    fingerprint: int = 0  # of the whole job, if its id came from a key that may be sent again


@dataclass(frozen=True)
class Progress:
    job: Job
    backlog: bool  # enough is staged for now
    workers: int
    outcomes: list[str]  # the first page, once the job is done
    lacking: str | None = None  # in words, the worker that it waits for in vain
    has_fields: bool = False  # its gallery


@dataclass(frozen=True)
class MatcherChoice:
    spec: str
    stamp: str


@dataclass(frozen=True)
class Assignment:
    """Files to extract, by their place in the chunk."""

    entries: dict[int, Entry]
    deadly: list[int]  # the places of those that have killed too many workers
    matchers: dict[str, MatcherChoice]
    enrolled: list[Extracted]  # what their subjects have already, without the templates
    probes: bool = False  # whether they are searched for or verified, and so never enrolled


class Home:
    def __init__(self, store: Store, broker: "Broker | None" = None) -> None:
        self.store, self.broker = store, broker

    # Clients

    def submit(self, submission: Submission) -> bool:
        """True if that made a new gallery."""
        request = requests.decode(submission.kind, submission.params)
        if submission.rows:
            self.store.require_room(size_of(submission.rows))
        with self.store.write() as db:
            missing = galleries.find(db, submission.gallery) is None
            job = jobs.find(db, submission.job) or _open_job(db, submission, request)
            if (job.fingerprint or 0) != submission.fingerprint:
                raise ConflictError("that key was used for another request", "key_reused")
            if job.accepted or job.state.ended:
                return False
            if made := missing and isinstance(request, requests.Enroll):
                jobs.add_outcome(db, job.id, 0, requests.to_json(Enrolled(new_gallery=True)))
            if submission.ordinal > job.chunks:  # as when the store was restored meanwhile
                raise JobError("the store has lost the job's earlier input; run the command again")
            jobs.keep_staging(db, job.id, submission.total)
            if submission.rows and submission.ordinal == job.chunks:
                inputs = [(row.subject or "", encode_row(row)) for row in submission.rows]
                queues = _route(request, submission)
                jobs.add_chunk(db, job, inputs, queues, start=not submission.detached)
            if submission.last:
                jobs.accept(db, job.id, request.closing_queue)
        self.wake(job.id)
        return made

    def progress(self, job: str) -> Progress:
        with self.store.read() as db:
            found = jobs.get(db, job)
            outcomes = self.outcomes(job, 0) if found.state == JobState.DONE else []
            backlog = tasks.count_open(db, job, AHEAD) >= AHEAD
            waits = tasks.unattended(db, job) if self.broker and not found.state.ended else ()
            workers = sweeper.workers(db)
            row = galleries.find(db, found.gallery) if outcomes else None
            lacking, has_fields = health.lacking(workers, waits), bool(row and row.fields)
            return Progress(found, backlog, len(workers), outcomes, lacking, has_fields)

    def fields(self, gallery: str, ids: list[str]) -> dict[str, dict[str, str]]:
        with self.store.read() as db:
            row = galleries.get(db, gallery).id
            found = filter(None, (subjects.find(db, row, id) for id in ids))
            return {s.name: fields.of(db, row, subjects.keeper(db, row, s).number) for s in found}

    def outcomes(self, job: str, skip: int) -> list[str]:
        return jobs.outcomes(self.store.db, job, skip, OUTCOME_PAGE)

    def jobs(self, limit: int, actor: str | None, galleries: list[str]) -> list[Job]:
        return jobs.latest(self.store.db, limit, None, actor, galleries)

    def cancel(self, job: str, actor: str) -> None:
        with self.store.write() as db:
            found = jobs.get(db, job)
            if found.state == JobState.RUNNING and requests.KINDS[found.kind].erases:
                raise ConflictError("an erasure that has begun cannot be stopped")
            jobs.cancel(db, job)
            audit.record(db, actor, "job cancel", found.gallery, job)
        sweeper.drop_spent_inputs(self.store)
        self.announce(job)

    def retry(self, job: str, actor: str) -> None:
        with self.store.write() as db:
            jobs.retry(db, job)
            audit.record(db, actor, "job retry", jobs.get(db, job).gallery, job)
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
            job = jobs.get(db, lease.job)
            staged = tasks.inputs(db, lease.job, lease.ordinal)
            rows = {place: decode_row(data) for place, data in staged.items()}
            entries = {place: row for place, row in rows.items() if isinstance(row, Entry)}
            deadly = tasks.tried(db, lease, MAX_TRIES) if lease.crashes else []
            specs, names = self.matcher_specs(job), {entry.subject for entry in entries.values()}
            enrolled = _enrolled(db, job.gallery, names) if job.kind == requests.Enroll.kind else []
        matchers = {
            modality: MatcherChoice(spec, load_matcher(spec).stamp)
            for modality, spec in specs.items()
            if any(one.modality == modality or describes_itself(one) for one in entries.values())
        }
        probes = job.kind in (requests.Search.kind, requests.Verify.kind)
        return Assignment(entries, deadly, matchers, enrolled, probes)

    def matcher_specs(self, job: Job) -> dict[str, str]:
        """By modality: the gallery's matchers, unless an evaluation names others."""
        gallery = galleries.find(self.store.db, job.gallery)
        request = requests.decode(job.kind, job.params)
        named = request.matchers if isinstance(request, requests.Evaluate) else []
        chosen = {load_matcher(spec).modality: spec for spec in named}
        return DEFAULT_MATCHERS | (gallery.matchers if gallery else {}) | chosen

    def note_try(self, lease: Lease, place: int) -> None:
        with self.store.write() as db:
            tasks.fence(db, lease)
            tasks.note_try(db, lease, place)

    def save_extracted(self, lease: Lease, parts: dict[int, Parts], finished: bool) -> None:
        with self.store.write() as db:
            tasks.fence(db, lease)
            for place, row in parts.items():
                tasks.replace_input(db, lease, place, encode_row(row))
            if finished:
                tasks.finish(db, lease, keep_inputs=True)
        if finished:
            self.announce(lease.job)

    def renew(self, lease: Lease) -> None:
        with self.store.write() as db:
            tasks.renew(db, lease)

    def give_up(self, lease: Lease, error: str | None, code: str | None) -> None:
        """Fail the task's job with `error`, or with none leave the task to another worker."""
        try:
            with self.store.write() as db:
                tasks.fence(db, lease)
                if error:
                    jobs.end(db, lease.job, JobState.FAILED, error, code)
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


def _enrolled(db: Connection, name: str, ids: set[str]) -> list[Extracted]:
    gallery = galleries.get(db, name).id
    return [
        Extracted(one.modality, one.position, b"", stamp=one.stamp, subject=id, digest=one.digest)
        for id in ids
        if (subject := subjects.find(db, gallery, id))
        for one in samples.of_subjects(db, gallery, [subjects.keeper(db, gallery, subject).number])
    ]


def _open_job(db: Connection, submission: Submission, request: requests.Request) -> Job:
    if isinstance(request, requests.Enroll):
        galleries.ensure(db, submission.gallery)
    elif isinstance(request, requests.Delete):
        erasure.require_known(db, galleries.get(db, submission.gallery), request.subject)
    elif isinstance(request, requests.Verify):
        subjects.get(db, galleries.get(db, submission.gallery).id, request.subject)
    elif isinstance(request, requests.Search):
        row = galleries.get(db, submission.gallery)
        for name in request.where:
            known_field(row, name)
    elif not isinstance(request, requests.Evaluate):
        galleries.get(db, submission.gallery)
    id, kind, actor = submission.job, submission.kind, submission.actor
    jobs.create(db, id, kind, submission.gallery, actor, submission.params, submission.fingerprint)
    audit.record(db, actor, kind, submission.gallery, id)
    return jobs.get(db, id)


def _route(request: requests.Request, submission: Submission) -> tuple[str, str | None]:
    alone = submission.last and submission.ordinal == 0
    if request.urgent and alone and len({row.subject for row in submission.rows}) == 1:
        return Queue.SEARCH, None
    return Queue.EXTRACT, request.chunk_queue
