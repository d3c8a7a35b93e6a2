"""The database's own check: its pages, its blobs, and rows that must agree with each other."""

import io
import json
import zipfile

import sqlcipher3

from .. import vault
from ..database import Connection
from ..register import models
from ..register.subjects import AMONG

MAX_LISTED = 20

_RULES = {
    "samples have no template": "SELECT count(*) FROM samples LEFT JOIN vault"
    " ON vault.id = template WHERE checksum IS NULL OR length(data) IS NULL",
    "samples have lost their image": "SELECT count(*) FROM samples LEFT JOIN vault"
    " ON vault.id = crop WHERE crop AND checksum IS NULL",
    "samples belong to nobody": "SELECT count(*) FROM samples LEFT JOIN subjects"
    " ON subjects.gallery = samples.gallery AND number = subject"
    " WHERE name IS NULL OR merged_into IS NOT NULL",
    "galleries miscount their subjects": "SELECT count(*) FROM galleries WHERE subjects != ("
    " SELECT count(*) FROM subjects WHERE gallery = id AND name AND merged_into IS NULL)",
}


def problems(db: Connection) -> list[str]:
    """Each fault, with what to do about it."""
    if found := damage(db):
        return found
    counts = {fault: db.execute(query).fetchone()[0] for fault, query in _RULES.items()}
    return [f"{count} {fault}; restore a backup" for fault, count in counts.items() if count]


def damage(db: Connection) -> list[str]:
    """Bytes that are not as they were written."""
    try:
        faults = [line for (line,) in db.execute("PRAGMA integrity_check(1)") if line != "ok"]
        if not faults:
            return _damaged_blobs(db) + _damaged_models(db)
    except sqlcipher3.DatabaseError as error:
        faults = [str(error)]
    return [f"the database is damaged ({faults[0].splitlines()[-1]}); restore a backup"]


def _damaged_blobs(db: Connection) -> list[str]:
    if not (ids := vault.damaged(db)):
        return []
    listed = json.dumps(ids[:MAX_LISTED])
    rows = db.execute(
        "SELECT samples.id, CAST(data AS BLOB) FROM samples"
        " JOIN subjects ON subjects.gallery = samples.gallery AND number = subject"
        f" JOIN vault ON vault.id = name WHERE template {AMONG} OR crop {AMONG}",
        (listed, listed),
    )
    return [
        f"{len(ids)} stored ids, templates or images are damaged; restore a backup",
        *(
            f"sample {id} of subject {name.decode(errors='replace')} is damaged;"
            " without a backup, delete it and enroll it again"
            for id, name in rows
        ),
    ]


def _damaged_models(db: Connection) -> list[str]:
    """A model is a zip file of arrays, with checksums of its own."""
    found = []
    for id, kind in db.execute("SELECT id, kind FROM models WHERE state = 'live'").fetchall():
        try:
            sound = zipfile.ZipFile(io.BytesIO(models.data(db, id))).testzip() is None
        except (zipfile.BadZipFile, ValueError, TypeError, NotImplementedError):
            sound = False
        found += [f"a gallery's {kind} is damaged; restore a backup"] * (not sound)
    return found
