"""Removes a subject or a sample from every table. `Store.empty_wal` finishes the work."""

import json
from collections.abc import Sequence
from dataclasses import replace

from .. import vault
from ..database import Connection
from ..register import cases, directory, galleries, models, samples, subjects
from ..register.galleries import GalleryRow
from ..register.subjects import AMONG
from . import accounts, copies, gallery_erasure, marks
from .redaction import Redactor

_PERSONAL = ("name", "bucket", "enrolled", "merged_into", "fields", "matched")


def ids_of(db: Connection, gallery: int, name: str) -> list[str]:
    """This id, and those that were merged into it."""
    subject = subjects.find(db, gallery, name)
    return _names(db, gallery, subject.number) if subject else [name]


def require_known(db: Connection, gallery: GalleryRow, name: str) -> None:
    """Someone who is not enrolled may still be in a job, a result or an index's pool."""
    query = "SELECT 1 FROM model_members JOIN models ON id = model WHERE bucket = ? AND gallery = ?"
    if not (
        subjects.find(db, gallery.id, name)
        or db.execute(query, (vault.bucket(name), gallery.id)).fetchone()
        or Redactor(db, gallery, name).finds_anything()
    ):
        subjects.get(db, gallery.id, name)


def erase_id(db: Connection, gallery: GalleryRow, name: str, since: int = 0) -> int:
    """Erase all that is held under an id and those merged into it. Returns how many samples went.

    The ledger's notes before `since` are taken to be redacted already.
    """
    for one in ids_of(db, gallery.id, name):
        Redactor(db, gallery, one).redact_rest(since)
        models.erase_member(db, gallery.id, vault.bucket(one))
        marks.note_subject(db, gallery.name, one)
    if not (subject := subjects.find(db, gallery.id, name)):
        _record(db, "(SELECT random() AS uid)", ())  # so that `count` changes
        return 0
    ids = [sample.id for sample in samples.of_subjects(db, gallery.id, [subject.number])]
    erase_samples(db, gallery.id, subject.number, ids)
    family = json.dumps(subjects.family(db, gallery.id, subject.number))
    _record(db, f"subjects WHERE gallery = ? AND number {AMONG}", (gallery.id, family))
    _remove_subject(db, gallery.id, subject.number)
    return len(ids)


def erase_samples(db: Connection, gallery: int, subject: int, ids: Sequence[int]) -> None:
    """Erase some of one subject's samples, and every model that may hold a copy of one."""
    _record(db, f"samples WHERE id {AMONG}", (json.dumps(list(ids)),))
    marks.note_samples(db, ids)
    _remove_samples(db, gallery, subject, ids)


def drop_replaced(db: Connection, gallery: int, subject: int, ids: Sequence[int]) -> None:
    """Remove samples whose files were enrolled again. To a backup, each pair is one sample."""
    db.execute(
        f"UPDATE samples SET uid = old.uid FROM samples AS old WHERE old.id {AMONG}"
        " AND (samples.gallery, samples.subject, samples.modality, samples.digest)"
        " = (old.gallery, old.subject, old.modality, old.digest)",
        (json.dumps(list(ids)),),
    )
    _remove_samples(db, gallery, subject, ids)


def count(db: Connection) -> int:
    return db.execute("SELECT coalesce(max(rowid), 0) FROM erasures").fetchone()[0]


def apply_recorded(db: Connection) -> int:
    """Remove from a backup what the `erasures` table names. Returns how many subjects went."""
    gone, removed = "uid IN (SELECT uid FROM erasures)", 0
    while gallery_erasure.erase_some(db):
        pass
    accounts.drop_void(db)
    query = f"SELECT gallery, number FROM subjects WHERE {gone} AND name"
    for gallery, number in db.execute(query).fetchall():
        # Parted first, since the erasure may have followed an unmerge.
        subject = subjects.by_number(db, gallery, [number])[number]
        if subject.merged_into is not None:
            subjects.unmerge(db, gallery, subject)
        while len(subjects.family(db, gallery, number)) > 1:
            subjects.unmerge(db, gallery, replace(subject, merged_into=None))
        own = samples.of_subjects(db, gallery, [number])
        _remove_samples(db, gallery, number, [sample.id for sample in own])
        removed += _remove_subject(db, gallery, number)
    query = f"SELECT gallery, subject, id FROM samples WHERE {gone}"
    for gallery, number, id in db.execute(query).fetchall():
        _remove_samples(db, gallery, number, [id])
        if not samples.of_subjects(db, gallery, [number]):
            removed += _remove_subject(db, gallery, number)
    return removed


def drop_models_of_outsiders(db: Connection) -> None:
    """For a backup: nothing tells whether someone in a pool, and not enrolled, was erased since."""
    query = (
        "SELECT DISTINCT id FROM models JOIN model_members ON model = id WHERE NOT EXISTS ("
        " SELECT 1 FROM subjects WHERE (gallery, bucket) = (models.gallery, model_members.bucket))"
    )
    for (model,) in db.execute(query).fetchall():
        models.make_stale(db, model)


def _record(db: Connection, rows: str, values: tuple) -> None:
    db.execute(f"INSERT OR IGNORE INTO erasures SELECT uid FROM {rows}", values)


def _names(db: Connection, gallery: int, number: int) -> list[str]:
    family = subjects.by_number(db, gallery, subjects.family(db, gallery, number))
    return [member.name for member in family.values()]


def _remove_samples(db: Connection, gallery: int, subject: int, ids: Sequence[int]) -> None:
    for name in _names(db, gallery, subject):
        models.erase_member(db, gallery, vault.bucket(name))
    query = f"DELETE FROM samples WHERE id {AMONG} RETURNING template, crop"
    rows = db.execute(query, (json.dumps(list(ids)),)).fetchall()
    vault.blank(db, [id for row in rows for id in row])
    models.blank_codes(db, ids)
    cases.erase(db, [case.id for case in cases.of_samples(db, ids)])
    galleries.log_change(db, gallery, [subject])


def _remove_subject(db: Connection, gallery: int, number: int) -> int:
    """Remove a subject who has no samples left, with those merged into it. Returns how many."""
    family = subjects.family(db, gallery, number)
    where, values = f"WHERE gallery = ? AND number {AMONG}", (gallery, json.dumps(family))
    copies.erase(db, gallery, family)
    cases.erase_parties(db, gallery, family)
    blobs = db.execute(f"SELECT name, fields FROM subjects {where}", values).fetchall()
    vault.blank(db, [id for row in blobs for id in row])
    emptied = ", ".join(f"{column} = NULL" for column in _PERSONAL)
    db.execute(f"UPDATE subjects SET {emptied} {where}", values)
    directory.refresh(db, gallery, family)
    query = (
        f"DELETE FROM distinct_pairs WHERE gallery = ? AND first {AMONG} RETURNING second, first"
    )
    mirrored = [(gallery, *pair) for pair in db.execute(query, values).fetchall()]
    db.executemany(
        "DELETE FROM distinct_pairs WHERE (gallery, first, second) = (?, ?, ?)", mirrored
    )
    galleries.log_change(db, gallery, [number], growth=-1)
    return len(family)
