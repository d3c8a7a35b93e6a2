"""Mends the ledger after crashes, expires what is old, and knows which workers are alive."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from ..database import Connection, Store
from ..register import cases
from . import jobs, notes
from .jobs import JobState

MAX_CRASHES = 8
WORKER_SECONDS = 10  # a worker that stays silent this long is taken for dead


@dataclass(frozen=True)
class Worker:
    name: str
    role: str
    seen: float
    problem: str | None  # why it takes no work


def sweep(store: Store, is_dead: Callable[[str], bool]) -> None:
    """Looks before it takes the write lock, since nearly always there is nothing to do."""
    now = time.time()
    with store.read() as db:
        running = db.execute(
            "SELECT id, attempt, worker, lease_until FROM tasks WHERE state = 'running'"
        ).fetchall()
        abandoned = db.execute(
            "SELECT id FROM jobs WHERE state IN ('queued', 'running') AND NOT accepted"
            " AND touched < ?",
            (now - jobs.STAGING_SECONDS,),
        ).fetchall()
        expired = db.execute(
            "SELECT id FROM jobs WHERE state IN ('done', 'failed', 'cancelled') AND touched < ?"
            " LIMIT 500",
            (now - jobs.KEEP_SECONDS,),
        ).fetchall()
    for task, attempt, worker, lease_until in running:
        if lease_until < now or is_dead(worker):
            with store.write() as db:
                _requeue(db, task, attempt, lease_until)
    for (id,) in abandoned:
        with store.write() as db:
            job = jobs.get(db, id)
            silent = job.touched < now - jobs.STAGING_SECONDS
            if silent and not (job.accepted or job.state.ended):
                reason = "its command fell silent before all input was read; run the command again"
                jobs.end(db, id, JobState.FAILED, reason)
    if expired:
        with store.write() as db:
            for table, column in (("tasks", "job"), ("jobs", "id")):
                db.executemany(f"DELETE FROM {table} WHERE {column} = ?", expired)
            notes.expire(db, expired)
    if old := cases.with_expired_probes(store.db):
        with store.write() as db:
            cases.drop_probes(db, old)
        store.try_emptying_wal()
    drop_spent_inputs(store)
    forget_dead_workers(store, is_dead)


def forget_dead_workers(store: Store, is_dead: Callable[[str], bool]) -> None:
    for worker in workers(store.db):
        if is_dead(worker.name):
            with store.write() as db:
                report_gone(db, worker.name)


def drop_spent_inputs(store: Store) -> None:
    for job in _jobs_with_spent_inputs(store.db):
        gone = False
        while not gone:
            with store.write() as db:
                gone = jobs.drop_inputs(db, job)


def _jobs_with_spent_inputs(db: Connection) -> list[str]:
    spent, id = [], ""
    while id := db.execute("SELECT min(job) FROM inputs WHERE job > ?", (id,)).fetchone()[0]:
        job = jobs.find(db, id)
        retriable = job and job.state == JobState.FAILED and job.accepted
        if job is None or (job.state.ended and not retriable):
            spent.append(id)
    return spent


def _requeue(db: Connection, task: int, attempt: int, lease_until: float) -> None:
    # A probe may have killed the search worker, so an extraction process tries it next.
    rows = db.execute(
        "UPDATE tasks SET state = 'queued', crashes = crashes + 1,"
        " next_queue = iif(queue = 'search', queue, next_queue),"
        " queue = iif(queue = 'search', 'extract', queue)"
        " WHERE id = ? AND attempt = ? AND lease_until = ? AND state = 'running'"
        " RETURNING job, crashes",
        (task, attempt, lease_until),
    ).fetchall()
    for job, crashes in rows:
        if crashes >= MAX_CRASHES:
            reason = f"{crashes} workers in a row died on it; check the machine's memory"
            jobs.end(db, job, JobState.FAILED, reason, "crashed")


def report_alive(db: Connection, name: str, role: str, problem: str | None) -> None:
    now = time.time()
    db.execute("INSERT OR REPLACE INTO workers VALUES (?, ?, ?, ?)", (name, role, now, problem))
    db.execute("DELETE FROM workers WHERE seen < ?", (now - WORKER_SECONDS,))


def report_gone(db: Connection, name: str) -> None:
    db.execute("DELETE FROM workers WHERE name = ?", (name,))


def workers(db: Connection) -> list[Worker]:
    query = "SELECT * FROM workers WHERE seen > ? ORDER BY role, name"
    return [Worker(*row) for row in db.execute(query, (time.time() - WORKER_SECONDS,))]
