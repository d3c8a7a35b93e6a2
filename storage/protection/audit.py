"""Who did what, and when. It holds no biometrics, and ids are looked up only when it is read."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from ..database import Connection
from ..register.galleries import GalleryRow


@dataclass(frozen=True)
class Event:
    at: float
    actor: str
    action: str
    gallery: str | None
    job: str | None
    subject: str | None
    erased: bool  # it concerned a subject who is no longer in the store


def record(
    db: Connection, actor: str, action: str, gallery: str | None = None, job: str | None = None
) -> None:
    values = (time.time(), actor, action, gallery, job)
    db.execute("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, NULL, NULL)", values)


def record_subjects(
    db: Connection,
    actor: str,
    action: str,
    gallery: GalleryRow,
    subjects: Iterable[int],
    job: str | None = None,
) -> None:
    now = time.time()
    db.executemany(
        "INSERT INTO audit SELECT NULL, ?, ?, ?, ?, ?, number, uid FROM subjects"
        " WHERE gallery = ? AND number = ?",
        [(now, actor, action, gallery.name, job, gallery.id, number) for number in subjects],
    )


def latest(
    db: Connection, gallery: str, limit: int, subjects: list[int] | None = None
) -> list[Event]:
    """The gallery's and the whole store's last events, or some subjects' own; oldest first."""
    # By the joined row, since a restore gives out again the numbers of those whom it drops.
    about = f"AND subjects.number IN ({','.join(map(str, subjects))})" if subjects else ""
    rows = db.execute(
        "SELECT at, actor, action, audit.gallery, job, data, audit.subject IS NOT NULL FROM audit"
        " LEFT JOIN galleries ON galleries.name = audit.gallery"
        " LEFT JOIN subjects ON subjects.gallery = galleries.id AND number = audit.subject"
        "   AND uid = subject_uid"
        " LEFT JOIN vault ON vault.id = subjects.name"
        f" WHERE coalesce(audit.gallery, ?1) = ?1 {about} ORDER BY audit.id DESC LIMIT ?2",
        (gallery, limit),
    ).fetchall()
    return [
        Event(at, actor, action, place, job, name, bool(personal) and name is None)
        for at, actor, action, place, job, name, personal in reversed(rows)
    ]
