"""The ledger under any order of claims, deaths, late commits, cancellations and retries."""

import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, precondition, rule

from idsieve.biometrics.samples import Entry
from idsieve.storage.database import Store
from idsieve.storage.errors import LeaseLostError, NotFoundError, StoreError
from idsieve.storage.ledger import jobs, sweeper, tasks
from idsieve.storage.ledger.jobs import JobState
from idsieve.workers.dispatch.home import Home, Submission
from idsieve.workers.errors import JobError
from idsieve.workers.requests import Enroll, Evaluate, Queue, to_json


def submissions(job, request, chunks, detached=False):
    empty = Submission(job, request.kind, "default", "me", to_json(request), chunks, detached)
    return [
        replace(empty, ordinal=n, rows=(Entry(f"{n}", "file", "palm"),), last=n == chunks - 1)
        for n in range(chunks)
    ]


def sweep(store):
    sweeper.sweep(store, lambda worker: False)


def age(store, seconds):
    """Let time pass, as the ledger sees it."""
    store.db.execute("UPDATE tasks SET lease_until = lease_until - ?", (seconds,))
    store.db.execute("UPDATE jobs SET touched = touched - ?", (seconds,))


class Ledger(RuleBasedStateMachine):
    jobs = Bundle("jobs")

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.store = Store(Path(self.folder.name), create=True)
        self.db, self.home = self.store.db, Home(self.store)
        self.db.execute("PRAGMA synchronous = OFF")
        self.planned, self.steps, self.sent = {}, {}, Counter()
        self.leases = []  # every one ever given: any of them may wake up and try to commit
        self.valid = set()
        self.effects, self.final = Counter(), {}

    @rule(target=jobs, closing=st.booleans(), chunks=st.integers(1, 3), detached=st.booleans())
    def begin(self, closing, chunks, detached):
        job = f"job-{len(self.planned)}"
        self.planned[job] = submissions(job, Evaluate() if closing else Enroll(), chunks, detached)
        self.steps[job] = {(n, Queue.EXTRACT) for n in range(chunks)}
        self.steps[job] |= (
            {(0, Queue.UPKEEP)} if closing else {(n, Queue.RESIDENT) for n in range(chunks)}
        )
        self.submit(job, again=False)
        return job

    @rule(job=jobs, again=st.booleans())
    def submit(self, job, again):
        self.sent[job] = min(self.sent[job] + (not again), len(self.planned[job]))
        self.home.submit(self.planned[job][self.sent[job] - 1])

    @rule()
    def claim(self):
        if lease := self.home.claim(list(Queue), "worker", None):
            assert lease.task not in {held.task for held in self.valid}
            job = jobs.get(self.db, lease.job)
            assert job.accepted or not self.planned[job.id][0].detached
            if lease.closing:
                assert self.steps[job.id] - self.done(job.id) == {(0, Queue.UPKEEP)}
            else:
                assert len(tasks.inputs(self.db, job.id, lease.ordinal)) == 1
            self.leases.append(lease)
            self.valid.add(lease)

    @precondition(lambda self: self.leases)
    @rule(back=st.integers(0, 3))
    def commit(self, back):
        lease, passed = self.leases[~back % len(self.leases)], False
        with suppress(LeaseLostError), self.store.write() as db:
            tasks.fence(db, lease)
            tasks.finish(db, lease, keep_inputs=lease.queue == Queue.EXTRACT)
            self.effects[lease.job, 0 if lease.closing else lease.ordinal, lease.queue] += 1
            passed = True
        assert passed == (lease in self.valid)
        self.valid.discard(lease)

    @precondition(lambda self: self.leases)
    @rule(back=st.integers(0, 3), error=st.sampled_from([None, "broken"]))
    def give_up(self, back, error):
        lease = self.leases[~back % len(self.leases)]
        self.home.give_up(lease, error, None)
        if error and lease in self.valid:
            assert jobs.get(self.db, lease.job).state == JobState.FAILED
            self.revoke(lease.job)
        self.valid.discard(lease)

    @rule()
    def leases_run_out(self):
        age(self.store, tasks.LEASE_SECONDS + 1)
        sweep(self.store)
        self.valid.clear()

    @rule(job=jobs)
    def cancel(self, job):
        with suppress(StoreError):
            self.home.cancel(job, "me")
            self.revoke(job)

    @rule(job=jobs)
    def retry(self, job):
        before = jobs.get(self.db, job)
        if before.state == JobState.FAILED and before.accepted:
            self.home.retry(job, "me")
        else:
            with pytest.raises(StoreError):
                self.home.retry(job, "me")

    def revoke(self, job):
        self.valid = {lease for lease in self.valid if lease.job != job}

    def done(self, job):
        return {(ordinal, queue) for own, ordinal, queue in self.effects if own == job}

    @invariant()
    def each_step_happens_once_and_an_end_is_final(self):
        assert set(self.effects.values()) <= {1}
        for job in jobs.latest(self.db, 99):
            assert self.final.get(job.id, job.state) == job.state
            assert (job.state == JobState.DONE) == (self.done(job.id) == self.steps[job.id])
            if job.state in (JobState.DONE, JobState.CANCELLED):
                self.final[job.id] = job.state
                assert not self.db.execute(
                    "SELECT 1 FROM inputs WHERE job = ?", (job.id,)
                ).fetchone()

    def teardown(self):
        """Whatever went before, one healthy worker ends every job."""
        with self.folder, self.store:
            for _ in range(2):
                self.leases_run_out()
            for job in jobs.latest(self.db, 99, JobState.FAILED):
                self.retry(job.id)
            while tasks.depths(self.db):
                self.claim()
                self.commit(0)
            self.each_step_happens_once_and_an_end_is_final()
            for job in jobs.latest(self.db, 99):
                assert job.id in self.final or (job.state == JobState.FAILED and not job.accepted)


TestLedger = Ledger.TestCase
TestLedger.settings = settings(max_examples=50, stateful_step_count=50)


@pytest.fixture
def home(tmp_path):
    with Store(tmp_path, create=True) as store:
        yield Home(store)


def test_a_job_that_keeps_killing_its_worker_fails_and_later_expires(home):
    home.submit(*submissions("job", Enroll(), 1))
    for _ in range(sweeper.MAX_CRASHES):
        assert home.claim(list(Queue), "worker", None)
        sweeper.sweep(home.store, lambda worker: True)
    assert "died on it" in home.progress("job").job.error
    assert tasks.inputs(home.store.db, "job", 0)
    age(home.store, jobs.KEEP_SECONDS + 1)
    sweep(home.store)
    assert not tasks.inputs(home.store.db, "job", 0)
    with pytest.raises(NotFoundError):
        home.progress("job")


def test_a_renewed_lease_is_left_alone(home):
    home.submit(*submissions("job", Enroll(), 1))
    lease = home.claim(list(Queue), "worker", None)
    for _ in range(3):
        age(home.store, tasks.LEASE_SECONDS / 2)
        sweep(home.store)
        home.renew(lease)
    assert home.claim(list(Queue), "other", None) is None


def test_a_job_that_misses_a_chunk_is_never_accepted(home):
    first, _, last = submissions("job", Enroll(), 3)
    home.submit(first)
    with pytest.raises(JobError, match="earlier input"):
        home.submit(last)
    assert not home.progress("job").job.accepted


def test_jobs_take_turns(home):
    for submission in submissions("import", Enroll(), 4):
        home.submit(submission)
    order = [home.claim([Queue.EXTRACT], "worker", None).job]
    home.submit(*submissions("desk", Enroll(), 1))
    order += [home.claim([Queue.EXTRACT], "worker", None).job for _ in range(2)]
    assert order == ["import", "desk", "import"]
