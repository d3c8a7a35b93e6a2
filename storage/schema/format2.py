"""Format 2: cases, fields and accounts, and what format 1 left untidy or unsaid."""

import json
import time
import unicodedata
from typing import Any

from msgspec import msgpack
from sqlite_utils import Database

from .. import vault
from ..register import directory
from .scripts import run

_PASTED_MARKS = "\u200b\u200e\u200f\u202a\u202c\ufeff"


def m002_cases_fields_and_accounts(db: Database) -> None:
    _convert_inputs_and_record_matchers(db)
    _tidy_ids(db)
    for table, column in (("galleries", "name"), ("jobs", "gallery"), ("audit", "gallery")):
        untidy = f"{column} != trim({column})"
        db.execute(f"UPDATE OR IGNORE {table} SET {column} = trim({column}) WHERE {untidy}")
    galleries, subjects, jobs = map(db.table, ("galleries", "subjects", "jobs"))
    galleries.add_column("fields", str, not_null_default="[]")  # JSON: their names, in order
    galleries.add_column("second_opinion", int, not_null_default=0)
    galleries.add_column("deleted", int, not_null_default=0)
    subjects.add_column("fields", int)  # in the vault, as JSON
    subjects.add_column("matched", float)
    jobs.add_column("code", str).add_column("fingerprint", int)
    db.table("samples").create_index(["gallery", "digest"], "samples_by_file")
    for script in (
        _MARKS,
        _PLACES,
        _DIRECTORY,
        _CASES,
        _ACCOUNTS,
        _COUNTS,
        _LAST_MATCHES,
        _NEXT_TEMPLATES,
    ):
        run(db, script)
    for row in list(galleries.rows):
        directory.build(db.conn, row["id"])
    _cases_of_earlier_findings(db)


def _convert_inputs_and_record_matchers(db: Database) -> None:
    """Format 1 left a default matcher unsaid until it had stored a sample, and staged parts."""
    used = set(db.execute("SELECT name, modality FROM galleries JOIN tallies ON gallery = id"))
    waiting = "SELECT inputs.rowid, gallery, kind FROM inputs JOIN jobs ON id = job"
    for id, gallery, kind in db.execute(f"{waiting} WHERE length(data)").fetchall():
        item = msgpack.decode(vault.unpadded(db.table("inputs").get(id)["data"]))
        data = vault.padded(msgpack.encode(_as_entry_or_parts(**item)))
        db.table("inputs").update(id, {"data": data})
        if kind == "enroll":
            used.add((gallery, item["modality"]))
    released = {"face": "dlib-face", "finger": "minutiae", "palm": "competitive-code"}
    for row in list(db.table("galleries").rows):
        own = {name: spec for name, spec in released.items() if (row["name"], name) in used}
        db.table("galleries").update(row["id"], {"matchers": own | json.loads(row["matchers"])})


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


def _cases_of_earlier_findings(db: Database) -> None:
    """A held sample waits for a verdict. A pair recorded as distinct has one, to be reopened."""
    held = "SELECT gallery, id, subject FROM samples WHERE held"
    for gallery, sample, subject in db.execute(held).fetchall():
        _add_case(db, gallery, [subject], kind="held", state="open", sample=sample)
    pairs = "SELECT * FROM distinct_pairs WHERE first < second"
    for gallery, first, second in db.execute(pairs).fetchall():
        settled = {"state": "settled", "verdict": "different", "kept": first, "other": second}
        _add_case(db, gallery, [first, second], kind="duplicate", **settled)


def _add_case(db: Database, gallery: int, subjects: list[int], **own: Any) -> None:
    about = {"gallery": gallery, "code": "earlier", "opened": time.time(), "actor": "upgrade"}
    id = db.table("cases").insert(about | own).last_rowid
    db.table("case_subjects").insert_all(
        {"id": id, "rank": rank, "gallery": gallery, "subject": subject}
        for rank, subject in enumerate(subjects)
    )


_NEXT_TEMPLATES = """
    CREATE TABLE next_templates (   -- of the matcher that a gallery is moving to
        sample INTEGER PRIMARY KEY,
        stamp TEXT NOT NULL,
        quality REAL NOT NULL,
        template INTEGER NOT NULL    -- in the vault
    )

    CREATE TRIGGER erase_next_template AFTER DELETE ON samples BEGIN
        UPDATE vault SET checksum = NULL, data = NULL
        WHERE id = (SELECT template FROM next_templates WHERE sample = old.id);
        DELETE FROM next_templates WHERE sample = old.id;
    END
"""

_MARKS = """
    CREATE TABLE marks (            -- erasures by name: see protection/marks.py
        mark INTEGER, at REAL, PRIMARY KEY (mark, at)
    ) WITHOUT ROWID

    INSERT OR IGNORE INTO marks SELECT 0, at FROM audit WHERE action = 'restore'
"""

_PLACES = """
    CREATE TABLE places (           -- where copies were written: see protection/copies.py
        subject_uid INTEGER, at REAL, place INTEGER NOT NULL, PRIMARY KEY (subject_uid, at)
    ) WITHOUT ROWID
"""

_DIRECTORY = """
    CREATE TABLE directory (gallery INTEGER, page INTEGER, data BLOB, UNIQUE (gallery, page))
"""

_CASES = """
    CREATE TABLE cases (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        gallery INTEGER NOT NULL,
        kind TEXT NOT NULL,
        state TEXT NOT NULL,
        code TEXT NOT NULL,          -- why it was opened
        words INTEGER,               -- in the vault: a search's own reason and next step
        score REAL NOT NULL DEFAULT 0,
        sample INTEGER,              -- the held one
        opened REAL NOT NULL,
        actor TEXT NOT NULL,
        job TEXT,
        claimant TEXT,
        claimed_until REAL NOT NULL DEFAULT 0,
        verdict TEXT,                -- this and the rest: what settled it, and how to undo that
        kept INTEGER,
        other INTEGER,
        matched_before REAL
    )

    CREATE INDEX cases_by_turn ON cases (gallery, score DESC, id)
    WHERE state NOT IN ('settled', 'moot')

    CREATE INDEX cases_by_state ON cases (gallery, state)

    CREATE INDEX cases_by_sample ON cases (sample) WHERE sample IS NOT NULL

    CREATE TABLE case_subjects (
        id INTEGER,                  -- the case's
        rank INTEGER,                -- 0 is the subject in question, and the rest are candidates
        gallery INTEGER NOT NULL,
        subject INTEGER NOT NULL,
        score REAL NOT NULL DEFAULT 0,
        traits TEXT NOT NULL DEFAULT '{}',
        PRIMARY KEY (id, rank)
    ) WITHOUT ROWID

    CREATE INDEX cases_by_subject ON case_subjects (gallery, subject)

    CREATE TABLE case_probes (
        id INTEGER,
        place INTEGER,
        modality TEXT NOT NULL,
        position TEXT,
        stamp TEXT NOT NULL,
        digest INTEGER NOT NULL,
        template INTEGER NOT NULL,   -- in the vault
        crop INTEGER,                -- in the vault
        expires REAL NOT NULL,
        PRIMARY KEY (id, place)
    ) WITHOUT ROWID

    CREATE INDEX probes_by_age ON case_probes (expires)

    CREATE TABLE verdicts (
        id INTEGER NOT NULL,         -- the case's
        at REAL NOT NULL,
        actor TEXT NOT NULL,
        verdict TEXT NOT NULL,
        subject INTEGER,             -- for 'same'
        note INTEGER,                -- in the vault
        undone INTEGER NOT NULL DEFAULT 0
    )

    CREATE INDEX verdicts_by_case ON verdicts (id)
"""

_ACCOUNTS = """
    CREATE TABLE accounts (
        uid INTEGER NOT NULL UNIQUE, -- random, and listed in `erasures` once its secret is void
        kind TEXT NOT NULL,
        name TEXT NOT NULL COLLATE NOCASE,
        role TEXT NOT NULL,
        galleries TEXT NOT NULL,     -- JSON; empty for all
        created REAL NOT NULL,
        secret TEXT NOT NULL UNIQUE, -- hashed
        UNIQUE (kind, name)
    )

    CREATE TABLE sessions (
        secret TEXT PRIMARY KEY, account INTEGER NOT NULL, began REAL NOT NULL, used REAL NOT NULL
    )
"""

# Every time zone's day starts at a quarter of an hour.
_COUNTS = """
    CREATE INDEX audit_by_subject ON audit (subject_uid) WHERE subject_uid IS NOT NULL

    CREATE INDEX audit_of_backups ON audit (at) WHERE action = 'backup'

    CREATE TABLE counts (
        gallery TEXT, quarter INTEGER, action TEXT, personal INTEGER, events INTEGER NOT NULL,
        PRIMARY KEY (gallery, quarter, action, personal)
    ) WITHOUT ROWID

    CREATE VIEW counted AS SELECT id, gallery, CAST(at / 900 AS INTEGER) AS quarter,
        iif(action = 'enroll' AND EXISTS (
            SELECT 1 FROM audit AS earlier
            WHERE subject_uid = audit.subject_uid AND action = 'enroll' AND id < audit.id
        ), 'enroll more', action) AS action,
        subject NOT NULL AS personal, at, subject, subject_uid
    FROM audit WHERE gallery NOT NULL

    INSERT INTO counts
    SELECT gallery, quarter, action, personal, count(*) FROM counted GROUP BY 1, 2, 3, 4

    CREATE TRIGGER count_insert AFTER INSERT ON audit BEGIN
        INSERT INTO counts SELECT gallery, quarter, action, personal, 1 FROM counted
        WHERE id = new.id ON CONFLICT DO UPDATE SET events = events + 1;
    END

    CREATE TRIGGER count_delete BEFORE DELETE ON audit BEGIN
        UPDATE counts SET events = events - 1 WHERE (gallery, quarter, action, personal)
        = (SELECT gallery, quarter, action, personal FROM counted WHERE id = old.id);
    END
"""

_LAST_MATCHES = """
    UPDATE subjects SET matched = last.at FROM (
        SELECT subject_uid, max(at) AS at FROM audit
        WHERE action IN ('match', 'verify: match') GROUP BY subject_uid
    ) AS last WHERE uid = last.subject_uid AND name
"""
