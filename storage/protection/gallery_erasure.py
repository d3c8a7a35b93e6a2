"""Erases a whole gallery: out of reach in one commit, and then out of the file in short ones."""

import json

from .. import vault
from ..database import Connection
from ..ledger import notes
from ..register import cases, galleries, models
from ..register.galleries import GalleryRow
from ..register.subjects import AMONG
from ..tables import table
from . import copies, marks

PAGE = 500  # subjects in one commit


def withdraw(db: Connection, gallery: GalleryRow, job: str) -> None:
    """Free the gallery's name, and forget its jobs but this one.

    Its row stays, under a name that nobody can type, so that a new gallery gets another number.
    """
    query = "DELETE FROM jobs WHERE gallery = ? AND id != ? RETURNING id"
    others = db.execute(query, (gallery.name, job)).fetchall()
    db.executemany("DELETE FROM tasks WHERE job = ?", others)
    notes.expire(db, others)
    table(db, "galleries").update(gallery.id, {"name": f"\n{gallery.id}", "deleted": 1})
    db.execute("UPDATE models SET state = 'retired' WHERE gallery = ?", (gallery.id,))
    db.execute("INSERT INTO erasures VALUES (random())")  # so that searches under way notice
    table(db, "counts").delete_where("gallery = ?", [gallery.name])
    marks.note_gallery(db, gallery.name)
    galleries.ensure(db, "default")


def erase_some(db: Connection) -> bool:
    """Erase a part of what withdrawn galleries still hold. False once nothing is left."""
    for (gallery,) in db.execute("SELECT id FROM galleries WHERE deleted").fetchall():
        for model in models.of_gallery(db, gallery, *models.ModelState):
            models.drop_some(db, model)
            return True
        query = "SELECT number FROM subjects WHERE gallery = ? LIMIT ?"
        if numbers := [number for (number,) in db.execute(query, (gallery, PAGE))]:
            _erase_subjects(db, gallery, numbers)
            return True
        for name in ("directory", "distinct_pairs", "tallies"):
            table(db, name).delete_where("gallery = ?", [gallery])
        table(db, "galleries").update(gallery, {"fields": [], "subjects": 0})
    return False


def _erase_subjects(db: Connection, gallery: int, numbers: list[int]) -> None:
    copies.erase(db, gallery, numbers)
    cases.erase(db, [case.id for case in cases.about(db, gallery, numbers)])
    tables = ("samples", "subject", "template, crop"), ("subjects", "number", "name, fields")
    for name, column, blobs in tables:
        query = f"DELETE FROM {name} WHERE gallery = ? AND {column} {AMONG} RETURNING uid, {blobs}"
        rows = db.execute(query, (gallery, json.dumps(numbers))).fetchall()
        db.executemany("INSERT OR IGNORE INTO erasures VALUES (?)", [row[:1] for row in rows])
        vault.blank(db, [blob for row in rows for blob in row[1:]])
