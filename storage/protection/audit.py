"""Who did what, and when. It holds no biometrics, and ids are looked up only when it is read."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..database import Connection
from ..register.galleries import GalleryRow
from ..register.subjects import AMONG

_SUBJECTS = (
    "LEFT JOIN galleries ON galleries.name = audit.gallery"
    " LEFT JOIN subjects ON subjects.gallery = galleries.id AND number = audit.subject"
    " AND uid = subject_uid"
)


@dataclass(frozen=True)
class Event:
    at: float
    actor: str
    action: str
    gallery: str | None
    job: str | None  # or "case N"
    subject: str | None
    erased: bool  # it concerned a subject who is no longer in the store


def record(
    db: Connection, actor: str, action: str, gallery: str | None = None, job: str | None = None
) -> float:
    values = (time.time(), actor, action, gallery, job)
    db.execute("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, NULL, NULL)", values)
    return values[0]


def record_subjects(
    db: Connection,
    actor: str,
    action: str,
    gallery: GalleryRow,
    subjects: Iterable[int],
    job: str | None = None,
) -> float:
    """Returns the events' time."""
    now = time.time()
    db.executemany(
        "INSERT INTO audit SELECT NULL, ?, ?, ?, ?, ?, number, uid FROM subjects"
        " WHERE gallery = ? AND number = ?",
        [(now, actor, action, gallery.name, job, gallery.id, number) for number in subjects],
    )
    return now


def latest(
    db: Connection,
    gallery: str,
    limit: int,
    subjects: list[int] | None = None,
    skip: int = 0,
    whole_store: bool = True,
) -> list[Event]:
    """The gallery's and the whole store's last events, or some subjects' own; oldest first."""
    # By uid, since a restore gives out again the numbers of those whom it drops.
    about = (
        "subject_uid IN (SELECT uid FROM subjects JOIN galleries ON id = gallery"
        f" WHERE galleries.name = ?1 AND number IN ({','.join(map(str, subjects))}))"
        if subjects
        else f"coalesce(audit.gallery, {'?1' if whole_store else 'NULL'}) = ?1"
    )
    rows = db.execute(
        "SELECT at, actor, action, audit.gallery, job, data, audit.subject IS NOT NULL FROM audit"
        f" {_SUBJECTS} LEFT JOIN vault ON vault.id = subjects.name"
        f" WHERE {about} ORDER BY audit.id DESC LIMIT ?2 OFFSET ?3",
        (gallery, limit, skip),
    ).fetchall()
    return [
        Event(at, actor, action, place, job, name, bool(personal) and name is None)
        for at, actor, action, place, job, name, personal in reversed(rows)
    ]


def backups_since(db: Connection, since: float) -> list[Event]:
    query = "SELECT at, actor FROM audit WHERE action = 'backup' AND at >= ? ORDER BY at"
    rows = db.execute(query, (since,))
    return [Event(at, actor, "backup", None, None, None, False) for at, actor in rows]


def of_actions(db: Connection, gallery: str, actions: Sequence[str]) -> list[Event]:
    query = f"SELECT DISTINCT at, actor, action FROM audit WHERE gallery = ? AND action {AMONG}"
    rows = db.execute(query, (gallery, json.dumps(actions)))
    return [Event(at, actor, action, gallery, None, None, False) for at, actor, action in rows]


def began(db: Connection, gallery: str) -> float:
    """When the last gallery of this name was erased, or 0."""
    query = "SELECT max(at) FROM audit WHERE action = 'erase gallery' AND gallery = ?"
    return db.execute(query, (gallery,)).fetchone()[0] or 0


def counts(db: Connection, gallery: str, since: float) -> Iterator[tuple[str, str, bool, int]]:
    """Local day, action, whether it concerned a subject, and how many there were."""
    return db.execute(
        "SELECT date(quarter * 900, 'unixepoch', 'localtime'), action, personal, sum(events)"
        " FROM counts WHERE gallery = ? AND quarter >= ? GROUP BY 1, 2, 3",
        (gallery, since // 900),
    )


def counts_by_field(
    db: Connection, gallery: str, since: float, actions: Sequence[str], field: str
) -> Iterator[tuple[str, str, bool, int, str | None]]:
    """The same, with the subject's value of a field. It reads the whole log."""
    return db.execute(
        "SELECT date(at, 'unixepoch', 'localtime'), action, audit.subject NOT NULL, count(*),"
        " coalesce(json_extract(data, ?1), (SELECT max(json_extract(data, ?1))"
        "   FROM subjects AS merged INDEXED BY subjects_merged"
        "   JOIN vault ON vault.id = merged.fields"
        "   WHERE merged.gallery = subjects.gallery AND merged.merged_into = subjects.number))"
        f" FROM counted AS audit {_SUBJECTS}"
        " LEFT JOIN vault ON vault.id = subjects.fields"
        f" WHERE audit.gallery = ? AND at >= ? AND action {AMONG} GROUP BY 1, 2, 3, 5",
        (f'$."{field}"', gallery, since, json.dumps(actions)),
    )
