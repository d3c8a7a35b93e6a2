"""Format 1: galleries and the job ledger."""

import secrets

from sqlite_utils import Database

from .scripts import run


def m001_galleries_and_ledger(db: Database) -> None:
    run(db, _GALLERIES)
    run(db, _LEDGER)
    db.table("store").insert({"uid": secrets.token_hex(8)})
    db.table("galleries").insert({"name": "default"})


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
