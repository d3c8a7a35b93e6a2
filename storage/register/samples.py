"""Samples: their templates and kept crops."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass

from .. import vault
from ..database import Connection
from . import cases, galleries
from .subjects import AMONG, keeper_of


@dataclass(frozen=True)
class NewSample:
    subject: int
    origin: int  # differs from `subject` when enrolled under an id that was merged away
    modality: str
    position: str | None
    stamp: str
    digest: int
    quality: float
    held: bool
    template: bytes
    crop: bytes | None


@dataclass(frozen=True)
class StoredSample:
    id: int
    subject: int
    modality: str
    position: str | None
    stamp: str
    digest: int
    quality: float
    held: bool
    enrolled: float
    has_crop: bool


_SELECT = (
    "SELECT id, subject, modality, position, stamp, digest, quality, held, enrolled,"
    " crop IS NOT NULL FROM samples"
)


def _stored(row: tuple) -> StoredSample:
    id, subject, modality, position, stamp, digest, quality, held, enrolled, has_crop = row
    return StoredSample(
        id,
        subject,
        modality,
        position,
        stamp,
        digest,
        quality,
        bool(held),
        enrolled,
        bool(has_crop),
    )


def add(db: Connection, gallery: int, samples: Sequence[NewSample]) -> list[int]:
    """Store samples, and return their ids."""
    templates = vault.put(db, [sample.template for sample in samples])
    crops = vault.put(db, [sample.crop for sample in samples])
    now, ids = time.time(), []
    for s, template, crop in zip(samples, templates, crops, strict=True):
        about = (s.subject, s.origin, s.modality, s.position, s.stamp, s.digest, s.quality, s.held)
        cursor = db.execute(
            "INSERT INTO samples VALUES (NULL, random(), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (gallery, *about, now, template, crop),
        )
        ids.append(cursor.lastrowid)
    galleries.log_change(db, gallery, {sample.subject for sample in samples})
    return ids


def of_subjects(db: Connection, gallery: int, subjects: Sequence[int]) -> list[StoredSample]:
    query = f"{_SELECT} WHERE gallery = ? AND subject {AMONG} ORDER BY subject, id"
    return [_stored(row) for row in db.execute(query, (gallery, json.dumps(list(subjects))))]


def find(db: Connection, gallery: int, id: int) -> StoredSample | None:
    row = db.execute(f"{_SELECT} WHERE id = ? AND +gallery = ?", (id, gallery)).fetchone()
    return row and _stored(row)


def owners_of(db: Connection, gallery: int, digest: int, data: bytes, limit: int = 5) -> list[int]:
    """The first subjects who have this file in searches, read as this very template."""
    rows = db.execute(
        "SELECT subject FROM samples INDEXED BY samples_by_file JOIN vault ON vault.id = template"
        " WHERE gallery = ? AND digest = ? AND NOT held AND data = ? LIMIT ?",
        (gallery, digest, data, limit),
    )
    return [subject for (subject,) in rows]


def all_exist(db: Connection, ids: Sequence[int]) -> bool:
    query = f"SELECT count(*) FROM samples WHERE id {AMONG}"
    return db.execute(query, (json.dumps(list(ids)),)).fetchone()[0] == len(ids)


def template(db: Connection, sample: int) -> bytes | None:
    return _blob(db, sample, "template")


def crop(db: Connection, sample: int) -> bytes | None:
    return _blob(db, sample, "crop")


def _blob(db: Connection, sample: int, column: str) -> bytes | None:
    query = f"SELECT data FROM samples JOIN vault ON vault.id = {column} WHERE samples.id = ?"
    row = db.execute(query, (sample,)).fetchone()
    return row and row[0]


def searchable(
    db: Connection, gallery: int, subjects: Sequence[int], modality: str, stamp: str, held: bool
) -> list[tuple[int, int, str | None, bytes, int]]:
    """Id, subject, position, template and checksum of the subjects' held samples, or the rest."""
    return db.execute(
        "SELECT samples.id, subject, position, CAST(data AS BLOB), checksum"
        " FROM samples JOIN vault ON vault.id = template"
        f" WHERE gallery = ? AND subject {AMONG} AND modality = ? AND stamp = ?"
        f" AND {'held' if held else 'NOT held'}"
        " ORDER BY subject, samples.id",
        (gallery, json.dumps(list(subjects)), modality, stamp),
    ).fetchall()


def templates_after(
    db: Connection, gallery: int, modality: str, stamp: str, after: int, limit: int
) -> list[tuple[int, bytes]]:
    """Ids and templates in the order of their ids, held ones too."""
    return db.execute(
        "SELECT samples.id, data FROM samples NOT INDEXED JOIN vault ON vault.id = template"
        " WHERE samples.id > ? AND gallery = ? AND modality = ? AND stamp = ?"
        " ORDER BY samples.id LIMIT ?",
        (after, gallery, modality, stamp, limit),
    ).fetchall()


def stale_after(
    db: Connection, gallery: int, stamps: Sequence[str], after: int, limit: int
) -> list[StoredSample]:
    """Samples whose templates none of these matchers made."""
    rows = db.execute(
        f"{_SELECT} NOT INDEXED WHERE id > ? AND gallery = ? AND stamp NOT {AMONG}"
        " ORDER BY id LIMIT ?",
        (after, gallery, json.dumps(list(stamps)), limit),
    )
    return [_stored(row) for row in rows]


def renew(
    db: Connection, gallery: int, sample: int, stamp: str, data: bytes, quality: float
) -> None:
    """Replace a sample's template, unless the sample was erased meanwhile."""
    old = db.execute("SELECT subject, template FROM samples WHERE id = ?", (sample,)).fetchone()
    if old:
        vault.blank(db, [old[1]])
        db.execute(
            "UPDATE samples SET stamp = ?, template = ?, quality = ? WHERE id = ?",
            (stamp, *vault.put(db, [data]), quality, sample),
        )
        galleries.log_change(db, gallery, [old[0]])


def place(db: Connection, gallery: int, sample: StoredSample, origin: int, held: bool) -> None:
    """Give a sample to the subject that it should have been enrolled under, or hold it again."""
    keeper = keeper_of(db, gallery, origin)
    query = "UPDATE samples SET subject = ?, origin = ?, held = ? WHERE id = ?"
    db.execute(query, (keeper, origin, held, sample.id))
    galleries.log_change(db, gallery, {sample.subject, keeper})


def count_owners(db: Connection, gallery: int, modality: str) -> int:
    query = "SELECT count(DISTINCT subject) FROM samples WHERE gallery = ? AND modality = ?"
    return db.execute(query, (gallery, modality)).fetchone()[0]


def holders(db: Connection, gallery: int) -> set[int]:
    """The subjects who have held samples."""
    query = "SELECT DISTINCT subject FROM samples WHERE gallery = ? AND held"
    return {subject for (subject,) in db.execute(query, (gallery,))}


def count_held(db: Connection, gallery: int) -> int:
    query = "SELECT count(*) FROM samples WHERE gallery = ? AND held"
    return db.execute(query, (gallery,)).fetchone()[0]


def drop_crops(db: Connection, gallery: int, subjects: Sequence[int]) -> None:
    where = f"WHERE gallery = ? AND subject {AMONG} AND crop IS NOT NULL"
    values = (gallery, json.dumps(list(subjects)))
    vault.blank(db, [id for (id,) in db.execute(f"SELECT crop FROM samples {where}", values)])
    db.execute(f"UPDATE samples SET crop = NULL {where}", values)
    cases.drop_probe_images(db, gallery)
