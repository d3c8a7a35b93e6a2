"""The job ledger: jobs, their inputs and their outcomes. `tasks` holds the workers' side."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from .. import vault
from ..database import Connection
from ..errors import NotFoundError, StoreError
from . import notes

KEEP_SECONDS = 7 * 24 * 3600  # results, and failed jobs' inputs
STAGING_SECONDS = 20  # a submitter that stays silent this long is taken for dead


class JobState(StrEnum):
    QUEUED = "queued"  # no worker has begun it
    RUNNING = "running"  # some of its tasks have been claimed
    DONE = "done"  # its effects are committed and its input is dropped
    FAILED = "failed"  # stopped by an error; its input is kept for a retry
    CANCELLED = "cancelled"  # stopped by the user; what it had committed stays

    @property
    def ended(self) -> bool:
        return self not in (JobState.QUEUED, JobState.RUNNING)


@dataclass(frozen=True)
class Job:
    id: str
    kind: str
    gallery: str
    actor: str
    state: JobState
    accepted: bool
    chunks: int
    total: int
    done: int
    created: float
    touched: float
    params: str
    error: str | None
    code: str | None  # the error's
    fingerprint: int | None  # of its request and inputs, if its id came from a caller's key


def _job(row: tuple) -> Job:
    id, kind, gallery, actor, state, accepted, *rest = row
    return Job(id, kind, gallery, actor, JobState(state), bool(accepted), *rest)


def find(db: Connection, id: str) -> Job | None:
    row = db.execute(f"SELECT * FROM {notes.JOBS} WHERE id = ?", (id,)).fetchone()
    return row and _job(row)


def get(db: Connection, id: str) -> Job:
    if job := find(db, id):
        return job
    raise unknown(id)


def unknown(id: str) -> NotFoundError:
    days = KEEP_SECONDS // 86400
    return NotFoundError(f"there is no job {id!r}; a job is forgotten {days} days after it ends")


def latest(
    db: Connection,
    limit: int,
    state: JobState | None = None,
    actor: str | None = None,
    galleries: Sequence[str] = (),
) -> list[Job]:
    where = "state = ?2 ORDER BY touched" if state else "?2 IS NULL ORDER BY created"
    rows = db.execute(
        f"SELECT * FROM {notes.JOBS} WHERE actor = coalesce(?3, actor)"
        " AND (?4 = '[]' OR gallery IN (SELECT value FROM json_each(?4)))"
        f" AND {where} DESC LIMIT ?1",
        (limit, state, actor, json.dumps(galleries)),
    )
    return [_job(row) for row in rows]


def is_under_way(db: Connection, kind: str, gallery: str) -> bool:
    query = "SELECT 1 FROM jobs WHERE state IN ('queued', 'running') AND kind = ? AND gallery = ?"
    return bool(db.execute(query, (kind, gallery)).fetchone())


def create(
    db: Connection, id: str, kind: str, gallery: str, actor: str, params: str, fingerprint: int = 0
) -> None:
    now = time.time()
    db.execute(
        "INSERT INTO jobs VALUES (?, ?, ?, ?, 'queued', 0, 0, 0, 0, ?, ?, ?, NULL, NULL, ?)",
        (id, kind, gallery, actor, now, now, notes.add(db, id, params), fingerprint),
    )


def add_chunk(
    db: Connection,
    job: Job,
    inputs: Sequence[tuple[str, bytes]],
    queues: tuple[str, str | None],
    start: bool,
) -> None:
    """Stage one task with its inputs, each a subject id and its data. `start` queues it now."""
    db.execute(
        "INSERT INTO tasks (job, ordinal, queue, next_queue, closing, size, state)"
        " VALUES (?, ?, ?, ?, 0, ?, ?)",
        (job.id, job.chunks, *queues, len(inputs), "queued" if start else "waiting"),
    )
    db.executemany(
        "INSERT INTO inputs VALUES (?, ?, ?, ?, 0, ?)",
        [
            (job.id, job.chunks, place, vault.bucket(subject), vault.padded(data))
            for place, (subject, data) in enumerate(inputs)
        ],
    )
    db.execute("UPDATE jobs SET chunks = chunks + 1 WHERE id = ?", (job.id,))


def keep_staging(db: Connection, id: str, total: int) -> None:
    db.execute("UPDATE jobs SET touched = ?, total = ? WHERE id = ?", (time.time(), total, id))


def accept(db: Connection, id: str, closing_queue: str | None) -> None:
    """All input is staged: from this commit on the job will end, whatever the submitter does."""
    db.execute("UPDATE jobs SET accepted = 1 WHERE id = ?", (id,))
    if closing_queue:
        db.execute(
            "INSERT INTO tasks (job, ordinal, queue, closing, size, state)"
            " VALUES (?, 0, ?, 1, 0, 'waiting')",
            (id, closing_queue),
        )
    _release(db, id)


def _release(db: Connection, id: str) -> None:
    db.execute(
        "UPDATE tasks SET state = 'queued' WHERE job = ? AND closing = 0 AND +state = 'waiting'",
        (id,),
    )
    advance(db, id)


def advance(db: Connection, id: str) -> None:
    """Once an accepted job has no chunk left, queue its closing task, or else end it."""
    query = "SELECT closing FROM tasks WHERE job = ? ORDER BY closing LIMIT 1"
    first = db.execute(query, (id,)).fetchone()
    if not get(db, id).accepted:
        return
    if first is None:
        end(db, id, JobState.DONE)
    elif first[0]:
        db.execute("UPDATE tasks SET state = 'queued' WHERE job = ? AND +state = 'waiting'", (id,))


def end(
    db: Connection, id: str, state: JobState, error: str | None = None, code: str | None = None
) -> None:
    db.execute(
        "UPDATE jobs SET state = ?, error = ?, code = ?, touched = ? WHERE id = ?",
        (state, notes.add(db, id, error) if error else None, code, time.time(), id),
    )
    if state == JobState.FAILED and get(db, id).accepted:
        db.execute("UPDATE tasks SET state = 'waiting' WHERE job = ?", (id,))
        return
    db.execute("DELETE FROM tasks WHERE job = ?", (id,))
    drop_inputs(db, id)
    if state == JobState.DONE:
        db.execute("UPDATE jobs SET done = total WHERE id = ?", (id,))


def drop_inputs(db: Connection, id: str, limit: int = 256) -> bool:
    """Drop as many as fit in a short commit; the sweeper does the rest. True if none are left."""
    query = "DELETE FROM inputs WHERE rowid IN (SELECT rowid FROM inputs WHERE job = ? LIMIT ?)"
    return db.execute(query, (id, limit)).rowcount < limit


def cancel(db: Connection, id: str) -> None:
    job = get(db, id)
    if job.state in (JobState.DONE, JobState.CANCELLED):
        raise StoreError(f"job {id} is already {job.state}")
    end(db, id, JobState.CANCELLED)


def retry(db: Connection, id: str) -> None:
    job = get(db, id)
    if job.state != JobState.FAILED:
        raise StoreError(f"job {id} is {job.state}; only a failed job can be retried")
    if not job.accepted:
        raise StoreError(f"job {id} no longer has all its input; run its command again")
    db.execute("UPDATE jobs SET state = 'queued', error = NULL, code = NULL WHERE id = ?", (id,))
    db.execute("UPDATE tasks SET crashes = 0 WHERE job = ?", (id,))
    _release(db, id)


def forbid_retries(db: Connection, kind: str, gallery: str) -> None:
    """Let the sweeper drop the inputs that failed jobs of this kind still keep."""
    query = "UPDATE jobs SET accepted = 0 WHERE state = 'failed' AND kind = ? AND gallery = ?"
    db.execute(query, (kind, gallery))


def set_progress(db: Connection, id: str, done: int, total: int) -> None:
    db.execute("UPDATE jobs SET done = ?, total = ? WHERE id = ?", (done, total, id))


def add_outcome(db: Connection, id: str, ordinal: int, data: str) -> None:
    notes.add(db, id, data, ordinal)


def outcomes(db: Connection, id: str, skip: int = 0, limit: int = -1) -> list[str]:
    query = f"SELECT {notes.TEXT} FROM notes WHERE job = ? AND ordinal >= 0"
    query += " ORDER BY ordinal, id LIMIT ? OFFSET ?"
    return [data for (data,) in db.execute(query, (id, limit, skip))]


def take_outcomes(db: Connection, id: str) -> list[str]:
    taken = outcomes(db, id)
    notes.drop_outcomes(db, id)
    return taken


def count_unfinished(db: Connection, limit: int) -> int:
    query = "SELECT count(*) FROM (SELECT 1 FROM jobs WHERE state IN ('queued', 'running') LIMIT ?)"
    return db.execute(query, (limit,)).fetchone()[0]


def count_by_state(db: Connection) -> dict[str, int]:
    return dict(db.execute("SELECT state, count(*) FROM jobs GROUP BY state").fetchall())
