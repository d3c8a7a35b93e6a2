"""The ledger's texts, which may name people: jobs' parameters, errors and outcomes.

Like the vault's, these rows are never moved (see `vault`). Unlike those they expire, and the space
is used again.
"""

from collections.abc import Iterable

from ..database import PAGE_SIZE, Connection

ERASED = "[erased]"  # what is read in place of an erased id
GAP = "\x7f"  # what is stored there: one byte, so that no row grows
TEXT = f"rtrim(replace(data, char({ord(GAP)}), '{ERASED}'))"
JOBS = (  # the jobs table, with its texts
    "(SELECT id, kind, gallery, actor, state, accepted, chunks, total, done, created, touched,"
    f" (SELECT {TEXT} FROM notes WHERE notes.id = params),"
    f" (SELECT {TEXT} FROM notes WHERE notes.id = error), code, fingerprint FROM jobs)"
)

# Deleting a row rebalances up to three pages, and a blank row takes at least 6 bytes of one.
_REACH = 3 * PAGE_SIZE // 6


def add(db: Connection, job: str, text: str, ordinal: int | None = None) -> int:
    """Store a text and return its id. Only outcomes have an ordinal."""
    return db.execute("INSERT INTO notes VALUES (NULL, ?, ?, ?)", (job, ordinal, text)).lastrowid


def next_id(db: Connection) -> int:
    return db.execute("SELECT coalesce(max(id), 0) + 1 FROM notes").fetchone()[0]


def id_of_params(db: Connection, job: str) -> int:
    return db.execute("SELECT params FROM jobs WHERE id = ?", (job,)).fetchone()[0]


def overwrite(db: Connection, id: int, old: str, new: str) -> None:
    """Replace a text by one that is no longer. At the same length SQLite writes it in place."""
    spaces = " " * (len(old.encode()) - len(new.encode()))
    db.execute("UPDATE notes SET data = ? WHERE id = ?", (new + spaces, id))


def drop_outcomes(db: Connection, job: str) -> None:
    db.execute("UPDATE notes SET job = NULL, data = NULL WHERE job = ? AND ordinal >= 0", (job,))


def expire(db: Connection, jobs: Iterable[tuple[str]]) -> None:
    """Blank these jobs' notes, and delete the blank rows that lie far enough behind all others."""
    db.executemany("UPDATE notes SET job = NULL, data = NULL WHERE job = ?", jobs)
    db.execute(
        "DELETE FROM notes WHERE id < coalesce("
        "  (SELECT id FROM notes NOT INDEXED WHERE job IS NOT NULL ORDER BY id LIMIT 1),"
        "  (SELECT max(id) FROM notes)) - ?",
        (_REACH,),
    )
