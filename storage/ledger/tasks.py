"""The workers' side of the ledger: claims, leases, and the fence that makes effects happen once."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from .. import vault
from ..database import Connection
from ..errors import LeaseLostError
from . import jobs

LEASE_SECONDS = 15


@dataclass(frozen=True)
class Lease:
    """One attempt at one task: a chunk of a job's inputs, or its closing step."""

    task: int
    attempt: int
    job: str
    ordinal: int
    queue: str
    closing: bool
    crashes: int  # workers that died on it since it last made progress
    cursor: int  # how far earlier attempts got
    size: int  # its inputs


def next_in_turn(db: Connection, queues: Sequence[str], job: str | None = None) -> int | None:
    """Jobs take turns by ordinal, so one new subject never waits behind a whole import."""
    heads = []
    for queue in queues:
        heads += db.execute(
            "SELECT ordinal, id FROM tasks WHERE state = 'queued' AND queue = ?1"
            " AND (?2 IS NULL OR job = ?2) ORDER BY ordinal, id LIMIT 1",
            (queue, job),
        ).fetchall()
    return min(heads)[1] if heads else None


def claim(db: Connection, queues: Sequence[str], worker: str, job: str | None) -> Lease | None:
    rows = db.execute(
        "UPDATE tasks SET state = 'running', attempt = attempt + 1, worker = ?, lease_until = ?"
        " WHERE id = ? RETURNING id, attempt, job, ordinal, queue, closing, crashes, cursor, size",
        (worker, time.time() + LEASE_SECONDS, next_in_turn(db, queues, job)),
    ).fetchall()
    if not rows:
        return None
    task, attempt, job, ordinal, queue, closing, *counts = rows[0]
    db.execute("UPDATE jobs SET state = 'running' WHERE id = ? AND state = 'queued'", (job,))
    return Lease(task, attempt, str(job), ordinal, queue, bool(closing), *counts)


def renew(db: Connection, lease: Lease) -> bool:
    cursor = db.execute(
        "UPDATE tasks SET lease_until = ? WHERE id = ? AND attempt = ? AND state = 'running'",
        (time.time() + LEASE_SECONDS, lease.task, lease.attempt),
    )
    return cursor.rowcount == 1


def fence(db: Connection, lease: Lease) -> None:
    """Begin every commit of a task's effects with this."""
    if not renew(db, lease):
        raise LeaseLostError(f"task {lease.task} is no longer this worker's")


def inputs(db: Connection, job: str, ordinal: int) -> dict[int, bytes]:
    """A chunk's inputs by their place. One whose subject was erased is empty."""
    query = "SELECT place, data FROM inputs WHERE job = ? AND ordinal = ? ORDER BY place"
    return {place: vault.unpadded(data) for place, data in db.execute(query, (job, ordinal))}


def tried(db: Connection, lease: Lease, times: int) -> list[int]:
    """The places of the inputs that so many workers began on, and did not come back from."""
    query = "SELECT place FROM inputs WHERE job = ? AND ordinal = ? AND tries >= ?"
    return [place for (place,) in db.execute(query, (lease.job, lease.ordinal, times))]


_INPUT = "WHERE job = ? AND ordinal = ? AND place = ? AND length(data)"


def note_try(db: Connection, lease: Lease, place: int) -> None:
    db.execute(f"UPDATE inputs SET tries = tries + 1 {_INPUT}", (lease.job, lease.ordinal, place))


def replace_input(db: Connection, lease: Lease, place: int, data: bytes) -> None:
    values = (vault.padded(data), lease.job, lease.ordinal, place)
    db.execute(f"UPDATE inputs SET tries = 0, data = ? {_INPUT}", values)
    # Progress forgives earlier crashes, but the task is still handled with care.
    db.execute("UPDATE tasks SET crashes = min(crashes, 1) WHERE id = ?", (lease.task,))


def set_cursor(db: Connection, lease: Lease, cursor: int) -> None:
    """Record how far the task has got, in the commit that got it there."""
    db.execute("UPDATE tasks SET cursor = ?, crashes = 0 WHERE id = ?", (cursor, lease.task))


def give_back(db: Connection, lease: Lease) -> None:
    """Queue the task again. A closing task has no chunk to keep its place by, so it goes last."""
    db.execute(
        "UPDATE tasks SET state = 'queued', ordinal = ordinal + closing WHERE id = ?", (lease.task,)
    )
    if lease.crashes:  # this worker did come back, so the sample in hand is not to blame
        query = "UPDATE inputs SET tries = 0 WHERE job = ? AND ordinal = ? AND tries"
        db.execute(query, (lease.job, lease.ordinal))


def finish(db: Connection, lease: Lease, keep_inputs: bool = False) -> None:
    """Pass the task to its next queue, or end it, and the job with its last task."""
    moved = db.execute(
        "UPDATE tasks SET queue = next_queue, next_queue = NULL, state = 'queued',"
        " crashes = iif(next_queue = 'search', crashes, 0)"
        " WHERE id = ? AND next_queue IS NOT NULL",
        (lease.task,),
    )
    if moved.rowcount:
        return
    query = "DELETE FROM tasks WHERE id = ? RETURNING size"
    (size,) = db.execute(query, (lease.task,)).fetchall()[0]
    db.execute("UPDATE jobs SET done = done + ? WHERE id = ?", (size, lease.job))
    if not (keep_inputs or lease.closing):
        db.execute("DELETE FROM inputs WHERE job = ? AND ordinal = ?", (lease.job, lease.ordinal))
    jobs.advance(db, lease.job)


def depths(db: Connection) -> dict[str, int]:
    """How many tasks wait in each queue."""
    query = "SELECT queue, count(*) FROM tasks WHERE state = 'queued' GROUP BY queue"
    return dict(db.execute(query).fetchall())


def count_in(db: Connection, queue: str) -> int:
    """The inputs of a queue's tasks, waiting or running."""
    query = "SELECT total(size) FROM tasks WHERE state IN ('queued', 'running') AND queue = ?"
    return int(db.execute(query, (queue,)).fetchone()[0])


def any_crashed(db: Connection, queue: str) -> bool:
    """Whether the queue has a task, waiting or running, that a worker died on."""
    query = "SELECT 1 FROM tasks WHERE state IN ('queued', 'running') AND queue = ? AND crashes"
    return bool(db.execute(query, (queue,)).fetchone())


def queued_for(db: Connection, job: str) -> list[str]:
    """The queues in which one of the job's next tasks waits."""
    query = "SELECT queue, state FROM tasks WHERE job = ? ORDER BY closing, ordinal LIMIT 64"
    return sorted({queue for queue, state in db.execute(query, (job,)) if state == "queued"})


def unattended(db: Connection, job: str) -> set[str]:
    """The queues of the job's next tasks that are queued, or whose worker has fallen silent."""
    rows = db.execute(
        "SELECT queue, state = 'queued' OR (state = 'running' AND lease_until < ?) FROM tasks"
        " WHERE job = ? ORDER BY closing, ordinal LIMIT 64",
        (time.time(), job),
    )
    return {queue for queue, waits in rows if waits}


def count_open(db: Connection, job: str, limit: int) -> int:
    query = "SELECT count(*) FROM (SELECT 1 FROM tasks WHERE job = ? LIMIT ?)"
    return db.execute(query, (job, limit)).fetchone()[0]
