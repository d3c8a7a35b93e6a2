"""Subjects: the user's ids, merges, and pairs known to be different people."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from .. import vault
from ..database import Connection
from ..errors import NotFoundError, StoreError
from ..tables import table
from . import directory, galleries

AMONG = "IN (SELECT value FROM json_each(?))"  # takes a list of numbers as one parameter
_SELECT = (
    "SELECT number, data, enrolled, merged_into FROM subjects {} JOIN vault ON vault.id = name"
    " WHERE gallery = ?"
)


@dataclass(frozen=True)
class Subject:
    number: int  # dense within the gallery, and never used again
    name: str  # the user's own id
    enrolled: float
    merged_into: int | None


def find(db: Connection, gallery: int, name: str) -> Subject | None:
    query = _SELECT.format("INDEXED BY subjects_by_name") + " AND bucket = ? AND data = ?"
    row = db.execute(query, (gallery, vault.bucket(name), name)).fetchone()
    return row and Subject(*row)


def get(db: Connection, gallery: int, name: str) -> Subject:
    if subject := find(db, gallery, name):
        return subject
    raise NotFoundError(f"the gallery has no subject {name!r}", "no_subject")


def by_number(db: Connection, gallery: int, numbers: Iterable[int]) -> dict[int, Subject]:
    """Those that have not been erased."""
    query = f"{_SELECT.format('')} AND number {AMONG}"
    return {row[0]: Subject(*row) for row in db.execute(query, (gallery, json.dumps([*numbers])))}


def keeper(db: Connection, gallery: int, subject: Subject) -> Subject:
    """The subject that holds this one's samples: itself, unless it was merged."""
    while (number := subject.merged_into) is not None:
        subject = by_number(db, gallery, [number])[number]
    return subject


def keeper_of(db: Connection, gallery: int, number: int) -> int:
    return keeper(db, gallery, by_number(db, gallery, [number])[number]).number


def family(db: Connection, gallery: int, number: int) -> list[int]:
    """A subject and all that were merged into it, the latest merge first."""
    merged = db.execute(
        "SELECT number FROM subjects INDEXED BY subjects_merged"
        " WHERE gallery = ? AND merged_into = ? ORDER BY changed DESC",
        (gallery, number),
    ).fetchall()
    return [number, *(member for (other,) in merged for member in family(db, gallery, other))]


def issued(db: Connection, gallery: int) -> int:
    """One more than the highest subject number."""
    query = "SELECT coalesce(max(number) + 1, 0) FROM subjects WHERE gallery = ?"
    return db.execute(query, (gallery,)).fetchone()[0]


def present(db: Connection, gallery: int, numbers: Sequence[int]) -> list[int]:
    """Those that are neither erased nor merged away."""
    rows = db.execute(
        f"SELECT number FROM subjects WHERE gallery = ? AND number {AMONG}"
        " AND name IS NOT NULL AND merged_into IS NULL",
        (gallery, json.dumps(list(numbers))),
    )
    return [number for (number,) in rows]


def create(db: Connection, gallery: int, names: Sequence[str]) -> list[int]:
    """Add subjects that are not there yet. The caller adds their samples in the same commit."""
    first, now = issued(db, gallery), time.time()
    numbers = list(range(first, first + len(names)))
    rows = zip(numbers, vault.put(db, names), map(vault.bucket, names), strict=True)
    db.executemany(
        "INSERT INTO subjects VALUES (?, ?, random(), ?, ?, ?, NULL, 0, NULL, NULL)",
        [(gallery, *row, now) for row in rows],
    )
    galleries.log_change(db, gallery, [], growth=len(names))
    directory.refresh(db, gallery, numbers)
    return numbers


def rename(db: Connection, gallery: int, subject: Subject, name: str) -> None:
    """To an id that nobody has."""
    replace_blob(db, gallery, subject.number, "name", name)
    old, new = vault.bucket(subject.name), vault.bucket(name)
    table(db, "subjects").update((gallery, subject.number), {"bucket": new})
    db.execute(  # so that erasure still finds the models that hold something of them
        "INSERT OR IGNORE INTO model_members SELECT ?, model FROM model_members"
        " JOIN models ON id = model WHERE bucket = ? AND gallery = ?",
        (new, old, gallery),
    )
    directory.refresh(db, gallery, [subject.number])
    galleries.log_change(db, gallery, [])


def replace_blob(db: Connection, gallery: int, number: int, column: str, text: str | None) -> None:
    where, key = "WHERE gallery = ? AND number = ?", (gallery, number)
    vault.blank(db, db.execute(f"SELECT {column} FROM subjects {where}", key).fetchone())
    db.execute(f"UPDATE subjects SET {column} = ? {where}", (*vault.put(db, [text]), *key))


def last_matched(db: Connection, gallery: int, number: int) -> float | None:
    """When a search or a verification last named this person, under any of their ids."""
    query = f"SELECT max(matched) FROM subjects WHERE gallery = ? AND number {AMONG}"
    return db.execute(query, (gallery, json.dumps(family(db, gallery, number)))).fetchone()[0]


def note_match(db: Connection, gallery: int, number: int, at: float | None) -> None:
    query = "UPDATE subjects SET matched = ? WHERE gallery = ? AND number = ?"
    db.execute(query, (at, gallery, number))


def listing(
    db: Connection, gallery: int, held_only: bool, numbers: Sequence[int] | None
) -> Iterator[tuple]:
    """Number, name, and a JSON list of (modality, held) for the samples, in enrollment order."""
    held = "AND number IN (SELECT subject FROM samples WHERE gallery = ?1 AND held)" * held_only
    some = "?2 IS NULL" if numbers is None else "number IN (SELECT value FROM json_each(?2))"
    return db.execute(
        "SELECT number, data, (SELECT json_group_array(json_array(modality, held)) FROM samples"
        "   WHERE samples.gallery = subjects.gallery AND subject = number)"
        " FROM subjects JOIN vault ON vault.id = name"
        f" WHERE gallery = ?1 AND merged_into IS NULL {held} AND {some} ORDER BY number",
        (gallery, None if numbers is None else json.dumps(numbers)),
    )


def latest(db: Connection, gallery: int, limit: int) -> list[int]:
    query = "SELECT number FROM subjects WHERE gallery = ? AND name AND merged_into IS NULL"
    return [n for (n,) in db.execute(f"{query} ORDER BY number DESC LIMIT ?", (gallery, limit))]


def require_mergeable(db: Connection, gallery: int, kept: Subject, merged: Subject) -> None:
    for subject in (kept, merged):
        if subject.merged_into is not None:
            into = keeper(db, gallery, subject).name
            raise StoreError(f"{subject.name!r} is already merged into {into!r}")
    if kept == merged:
        raise StoreError("name two different subjects")


def merge(db: Connection, gallery: int, kept: Subject, merged: Subject) -> None:
    require_mergeable(db, gallery, kept, merged)
    db.execute(
        "UPDATE samples SET subject = ? WHERE gallery = ? AND subject = ?",
        (kept.number, gallery, merged.number),
    )
    _point(db, gallery, merged.number, kept.number)
    galleries.log_change(db, gallery, [kept.number, merged.number], growth=-1)


def unmerge(db: Connection, gallery: int, subject: Subject) -> Subject:
    """Part a merged subject from its keeper, or a keeper from the last one merged into it."""
    holder = keeper(db, gallery, subject)
    if subject == holder:
        others = family(db, gallery, holder.number)[1:]
        if not others:
            raise StoreError(f"{subject.name!r} was not merged with anyone")
        subject = by_number(db, gallery, others)[others[0]]
    members = json.dumps(family(db, gallery, subject.number))
    db.execute(
        f"UPDATE samples SET subject = ? WHERE gallery = ? AND subject = ? AND origin {AMONG}",
        (subject.number, gallery, holder.number, members),
    )
    _point(db, gallery, subject.number, None)
    galleries.log_change(db, gallery, [holder.number, subject.number], growth=1)
    return subject


def _point(db: Connection, gallery: int, number: int, into: int | None) -> None:
    query = "UPDATE subjects SET merged_into = ? WHERE gallery = ? AND number = ?"
    db.execute(query, (into, gallery, number))


def mark_distinct(db: Connection, gallery: int, first: int, second: int) -> None:
    rows = [(gallery, first, second), (gallery, second, first)]
    db.executemany("INSERT OR IGNORE INTO distinct_pairs VALUES (?, ?, ?)", rows)


def unmark_distinct(db: Connection, gallery: int, first: int, second: int) -> None:
    rows = [(gallery, first, second), (gallery, second, first)]
    db.executemany("DELETE FROM distinct_pairs WHERE (gallery, first, second) = (?, ?, ?)", rows)


def distinct_from(db: Connection, gallery: int, number: int) -> set[int]:
    """The subjects recorded as other people than this one, through any merges."""
    rows = db.execute(
        f"SELECT second FROM distinct_pairs WHERE gallery = ? AND first {AMONG}",
        (gallery, json.dumps(family(db, gallery, number))),
    ).fetchall()
    others = by_number(db, gallery, [other for (other,) in rows]).values()
    return {keeper(db, gallery, other).number for other in others} - {number}
