"""Removes a subject or a sample from every table. `Store.empty_wal` finishes the work."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from . import galleries, models, samples, subjects, vault
from .database import Connection
from .subjects import AMONG

ERASED = "[erased]"
_ID_FIELDS = {"subject", "subjects", "other"}
_TEXT_FIELDS = {"probe", "file", "error"}


def erase_subject(db: Connection, gallery: int, number: int) -> int:
    """Erase a subject, and those merged into it. Returns how many samples went."""
    members = subjects.by_number(db, gallery, subjects.family(db, gallery, number))
    if not members:
        return 0
    ids = [sample.id for sample in samples.of_subjects(db, gallery, [number])]
    erase_samples(db, gallery, number, ids)
    where, values = f"WHERE gallery = ? AND number {AMONG}", (gallery, json.dumps([*members]))
    db.execute(f"INSERT OR IGNORE INTO erasures SELECT uid FROM subjects {where}", values)
    vault.blank(db, [id for (id,) in db.execute(f"SELECT name FROM subjects {where}", values)])
    db.execute(
        "UPDATE subjects SET name = NULL, bucket = NULL, enrolled = NULL, merged_into = NULL "
        + where,
        values,
    )
    for column in ("first", "second"):
        db.execute(f"DELETE FROM distinct_pairs WHERE gallery = ? AND {column} {AMONG}", values)
    galleries.log_change(db, gallery, [number], growth=-1)
    for member in members.values():
        _redact_ledger(db, gallery, member.name)
    vault.rewrite(db, "outcomes")
    vault.rewrite(db, "jobs")
    return len(ids)


def erase_samples(db: Connection, gallery: int, subject: int, ids: Sequence[int]) -> None:
    """Erase some of one subject's samples, and every model that may hold a copy of one."""
    for member in subjects.by_number(db, gallery, subjects.family(db, gallery, subject)).values():
        models.erase_member(db, gallery, vault.bucket(member.name))
    db.execute(
        f"INSERT OR IGNORE INTO erasures SELECT uid FROM samples WHERE id {AMONG}",
        (json.dumps(list(ids)),),
    )
    query = f"DELETE FROM samples WHERE id {AMONG} RETURNING template, crop"
    rows = db.execute(query, (json.dumps(list(ids)),)).fetchall()
    vault.blank(db, [id for row in rows for id in row])
    models.blank_codes(db, ids)
    galleries.log_change(db, gallery, [subject])


def count(db: Connection) -> int:
    return db.execute("SELECT coalesce(max(rowid), 0) FROM erasures").fetchone()[0]


def apply_recorded(db: Connection) -> int:
    """Erase whatever the `erasures` table names and is still here. Returns how many subjects."""
    gone = "uid IN (SELECT uid FROM erasures)"
    rows = db.execute(f"SELECT gallery, number FROM subjects WHERE {gone} AND name").fetchall()
    for gallery, number in rows:
        for subject in subjects.by_number(db, gallery, [number]).values():
            # Parted first, since the erasure may have followed an unmerge.
            if subject.merged_into is not None:
                subjects.unmerge(db, gallery, subject)
            while len(subjects.family(db, gallery, number)) > 1:
                subjects.unmerge(db, gallery, subjects.by_number(db, gallery, [number])[number])
            erase_subject(db, gallery, number)
    query = f"SELECT gallery, subject, id FROM samples WHERE {gone}"
    for gallery, subject, id in db.execute(query).fetchall():
        erase_samples(db, gallery, subject, [id])
    return len(rows)


def _redact_ledger(db: Connection, gallery: int, name: str) -> None:
    # The id as a word of its own, as in a file's path.
    word = re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])")

    def redact(field: str, text: str) -> str:
        if field in _ID_FIELDS:
            return ERASED if text == name else text
        return word.sub(ERASED, text) if field in _TEXT_FIELDS else text

    ours = "SELECT jobs.id FROM jobs JOIN galleries ON name = gallery WHERE galleries.id = ?2"
    needle = json.dumps(name, ensure_ascii=False)[1:-1]
    for table, key, job, column in (
        ("outcomes", "rowid", "job", "data"),
        ("jobs", "id", "id", "params"),
    ):
        query = (
            f"SELECT {key}, {column} FROM {table} WHERE instr({column}, ?1) AND {job} IN ({ours})"
        )
        for row, text in db.execute(query, (needle, gallery)).fetchall():
            clean = json.dumps(_map_strings(json.loads(text), "", redact), ensure_ascii=False)
            db.execute(f"UPDATE {table} SET {column} = ? WHERE {key} = ?", (clean, row))
    query = "SELECT id, error FROM jobs WHERE instr(error, ?)"
    for id, error in db.execute(query, (name,)).fetchall():
        db.execute("UPDATE jobs SET error = ? WHERE id = ?", (redact("error", error), id))
    # Inputs that still wait under this id are emptied, and their job reports them as erased.
    db.execute(
        f"UPDATE inputs SET data = x'', bucket = 0 WHERE bucket = ?1 AND job IN ({ours})",
        (vault.bucket(name), gallery),
    )


def _map_strings(value: Any, field: str, change: Callable[[str, str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_strings(item, key, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_strings(item, field, change) for item in value]
    return change(field, value) if isinstance(value, str) else value
