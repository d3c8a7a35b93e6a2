"""The schema, as sqlite-utils migrations. A released migration never changes; add the next one.

`PRAGMA user_version` counts the applied ones, so opening a current store does not import this.
"""

import json
import secrets
import textwrap
import unicodedata
from typing import Any

from msgspec import msgpack
from sqlite_utils import Database, Migrations

from . import vault

migrations = Migrations("idsieve")

_PASTED_MARKS = "\u200b\u200e\u200f\u202a\u202c\ufeff"


def migrate(connection: Any) -> None:
    """Apply what is pending, inside the caller's transaction."""
    db = Database(connection, execute_plugins=False)
    migrations.apply(db)
    db.execute(f"PRAGMA user_version = {len(migrations.applied(db))}")


def _run(db: Database, script: str) -> None:
    """`executescript` would commit the caller's transaction. Blank lines separate statements."""
    for statement in textwrap.dedent(script).strip().split("\n\n"):
        db.execute(statement)


@migrations()
def m001_galleries_and_ledger(db: Database) -> None:
    _run(db, _GALLERIES)
    _run(db, _LEDGER)
    db.table("store").insert({"uid": secrets.token_hex(8)})
    db.table("galleries").insert({"name": "default"})


@migrations()
def m002_matchers_and_parts(db: Database) -> None:
    """Format 1 left a default matcher unsaid until it had stored a sample, and staged parts."""
    used = set(db.execute("SELECT name, modality FROM galleries JOIN tallies ON gallery = id"))
    waiting = "SELECT inputs.rowid, gallery, kind FROM inputs JOIN jobs ON id = job"
    for id, gallery, kind in db.execute(f"{waiting} WHERE length(data)").fetchall():
        item = msgpack.decode(vault.unpadded(db.table("inputs").get(id)["data"]))
        data = vault.padded(msgpack.encode(_as_entry_or_parts(**item)))
        db.table("inputs").update(id, {"data": data})
        if kind == "enroll":
            used.add((gallery, item["modality"]))
    _run(db, _MARKS)
    released = {"face": "dlib-face", "finger": "minutiae", "palm": "competitive-code"}
    for row in list(db.table("galleries").rows):
        own = {name: spec for name, spec in released.items() if (row["name"], name) in used}
        db.table("galleries").update(row["id"], {"matchers": own | json.loads(row["matchers"])})
    db.table("jobs").add_column("code", str)
    db.table("samples").create_index(["gallery", "digest"], "samples_by_file")
    _tidy_ids(db)
    for table, column in (("galleries", "name"), ("jobs", "gallery"), ("audit", "gallery")):
        untidy = f"{column} != trim({column})"
        db.execute(f"UPDATE OR IGNORE {table} SET {column} = trim({column}) WHERE {untidy}")


def _tidy_ids(db: Database) -> None:
    """Format 1 stored ids from Python as they came, in forms that nobody can ask for."""
    named = "FROM subjects JOIN vault ON vault.id = name"
    odd = f"SELECT gallery, number, name, data {named} WHERE data GLOB '*[^!-~]*'"
    for gallery, number, blob, old in db.execute(odd).fetchall():
        new = unicodedata.normalize("NFC", old.strip().strip(_PASTED_MARKS).strip())
        new = "".join(" " if unicodedata.category(c) == "Cc" else c for c in new).strip()
        if new == old:
            continue
        taken = f"SELECT 1 {named} WHERE gallery = ? AND bucket = ? AND data = ?"
        while not new or db.execute(taken, [gallery, vault.bucket(new), new]).fetchone():
            new += f"~{number}"
        vault.blank(db.conn, [blob])
        renamed = {"name": vault.put(db.conn, [new])[0], "bucket": vault.bucket(new)}
        db.table("subjects").update((gallery, number), renamed)
        db.execute(
            "INSERT OR IGNORE INTO model_members SELECT ?, model FROM model_members"
            " WHERE bucket = ?",
            [vault.bucket(new), vault.bucket(old)],
        )


def _as_entry_or_parts(sample: Any, extraction: Any, error: str | None, **rest: Any) -> Any:
    if error:
        return [[], [rest | {"error": error}]]
    if sample:
        return rest | sample | {"path": rest["file"]}
    return [[rest | (extraction or {"template": b""})], []]


_GALLERIES = """
    CREATE TABLE store (uid TEXT NOT NULL)

    CREATE TABLE vault (id INTEGER PRIMARY KEY, checksum INTEGER, data BLOB)

    CREATE TABLE galleries (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        matchers TEXT NOT NULL DEFAULT '{}',  -- JSON: modality -> matcher spec
        keep_images INTEGER NOT NULL DEFAULT 1,
        subjects INTEGER NOT NULL DEFAULT 0,
        head INTEGER NOT NULL DEFAULT 0       -- the change log's last entry
    )

    CREATE TABLE subjects (
        gallery INTEGER NOT NULL,
        number INTEGER NOT NULL,
        uid INTEGER NOT NULL,        -- random, so that it means the same in every backup
        name INTEGER,                -- in the vault; NULL once erased
        bucket INTEGER,              -- a short hash of the name, to look it up by
        enrolled REAL,
        merged_into INTEGER,
        changed INTEGER NOT NULL,    -- the change log: the gallery's head at its last change
        PRIMARY KEY (gallery, number)
    ) WITHOUT ROWID

    CREATE INDEX subjects_by_name ON subjects (gallery, bucket)

    CREATE INDEX subjects_by_change ON subjects (gallery, changed)

    CREATE INDEX subjects_merged ON subjects (gallery, merged_into) WHERE merged_into IS NOT NULL

    CREATE TABLE samples (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        uid INTEGER NOT NULL,
        gallery INTEGER NOT NULL,
        subject INTEGER NOT NULL,
        origin INTEGER NOT NULL,     -- the subject that it was enrolled under, for unmerge
        modality TEXT NOT NULL,
        position TEXT,
        stamp TEXT NOT NULL,         -- the matcher's name and version
        digest INTEGER NOT NULL,     -- of the file, so that enrolling it again adds nothing
        quality REAL NOT NULL,
        held INTEGER NOT NULL,
        enrolled REAL NOT NULL,
        template INTEGER NOT NULL,   -- in the vault
        crop INTEGER                 -- in the vault
    )

    CREATE INDEX samples_by_subject ON samples (gallery, subject, modality)

    CREATE INDEX samples_held ON samples (gallery, subject) WHERE held

    CREATE TABLE tallies (
        gallery INTEGER, modality TEXT, stamp TEXT, samples INTEGER NOT NULL,
        PRIMARY KEY (gallery, modality, stamp)
    ) WITHOUT ROWID

    CREATE TRIGGER tally_insert AFTER INSERT ON samples BEGIN
        INSERT INTO tallies VALUES (new.gallery, new.modality, new.stamp, 1)
        ON CONFLICT DO UPDATE SET samples = samples + 1;
    END

    CREATE TRIGGER tally_delete AFTER DELETE ON samples BEGIN
        UPDATE tallies SET samples = samples - 1
        WHERE (gallery, modality, stamp) = (old.gallery, old.modality, old.stamp);
    END

    CREATE TRIGGER tally_update AFTER UPDATE OF stamp ON samples BEGIN
        UPDATE tallies SET samples = samples - 1
        WHERE (gallery, modality, stamp) = (old.gallery, old.modality, old.stamp);
        INSERT INTO tallies VALUES (new.gallery, new.modality, new.stamp, 1)
        ON CONFLICT DO UPDATE SET samples = samples + 1;
    END

    CREATE TABLE distinct_pairs (
        gallery INTEGER, first INTEGER, second INTEGER, PRIMARY KEY (gallery, first, second)
    ) WITHOUT ROWID

    CREATE TABLE models (           -- an index model's codes are in the table codes_<id>
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        gallery INTEGER NOT NULL,
        kind TEXT NOT NULL,
        modality TEXT NOT NULL,
        stamp TEXT NOT NULL,
        state TEXT NOT NULL,
        fitted_on INTEGER NOT NULL,  -- samples in the gallery at the time
        recipe TEXT NOT NULL         -- JSON: how to fit it again
    )

    CREATE TABLE model_data (model INTEGER PRIMARY KEY, data BLOB NOT NULL)

    CREATE TABLE model_members (bucket INTEGER, model INTEGER, PRIMARY KEY (bucket, model))
    WITHOUT ROWID

    CREATE TABLE erasures (uid INTEGER NOT NULL UNIQUE)  -- of subjects and samples

    CREATE TABLE audit (
        id INTEGER PRIMARY KEY,
        at REAL NOT NULL,
        actor TEXT NOT NULL,
        action TEXT NOT NULL,
        gallery TEXT,
        job TEXT,
        subject INTEGER,             -- its number, which names nobody once it is erased
        subject_uid INTEGER
    )
"""

_MARKS = """
    CREATE TABLE marks (            -- erasures by name: see protection/marks.py
        mark INTEGER, at REAL, PRIMARY KEY (mark, at)
    ) WITHOUT ROWID

    INSERT OR IGNORE INTO marks SELECT 0, at FROM audit WHERE action = 'restore'
"""

_LEDGER = """
    CREATE TABLE jobs (
        id TEXT PRIMARY KEY,
        kind TEXT NOT NULL,
        gallery TEXT NOT NULL,
        actor TEXT NOT NULL,
        state TEXT NOT NULL,
        accepted INTEGER NOT NULL,   -- all of its input is here
        chunks INTEGER NOT NULL,
        total INTEGER NOT NULL,
        done INTEGER NOT NULL,
        created REAL NOT NULL,
        touched REAL NOT NULL,       -- last staged to, or finished
        params INTEGER NOT NULL,     -- in notes
        error INTEGER                -- in notes
    ) WITHOUT ROWID

    CREATE INDEX jobs_by_state ON jobs (state, touched)

    CREATE INDEX jobs_by_age ON jobs (created)

    CREATE TABLE tasks (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        job TEXT NOT NULL,
        ordinal INTEGER NOT NULL,    -- its place in the job; lower goes first, across jobs too
        queue TEXT NOT NULL,
        next_queue TEXT,
        closing INTEGER NOT NULL,    -- runs once the job's other tasks are done
        size INTEGER NOT NULL,
        state TEXT NOT NULL,
        attempt INTEGER NOT NULL DEFAULT 0,
        crashes INTEGER NOT NULL DEFAULT 0,
        cursor INTEGER NOT NULL DEFAULT 0,
        worker TEXT,
        lease_until REAL
    )

    CREATE INDEX tasks_by_turn ON tasks (state, queue, ordinal)

    CREATE INDEX tasks_by_job ON tasks (job, closing, ordinal)

    CREATE TABLE inputs (
        job TEXT, ordinal INTEGER, place INTEGER,
        bucket INTEGER NOT NULL,     -- of the subject id that it came with
        tries INTEGER NOT NULL DEFAULT 0,
        data BLOB NOT NULL,
        UNIQUE (job, ordinal, place)
    )

    CREATE INDEX inputs_by_subject ON inputs (bucket)

    CREATE TABLE notes (
        id INTEGER PRIMARY KEY,
        job TEXT,                    -- NULL once it has expired
        ordinal INTEGER,             -- of the task, for an outcome
        data TEXT
    )

    CREATE INDEX notes_by_job ON notes (job, ordinal) WHERE job IS NOT NULL

    CREATE TABLE workers (
        name TEXT PRIMARY KEY, role TEXT NOT NULL, seen REAL NOT NULL, problem TEXT
    )
"""
