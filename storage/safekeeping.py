"""Whole-store operations: backup, restore, a change of key, and the database's own check."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import sqlcipher3

from . import audit, erasure, models
from .database import (
    DATABASE_FILE,
    PAGE_SIZE,
    Connection,
    Store,
    connect,
    format_version,
    locked,
    make_private_folder,
    transaction,
    upgrade,
)
from .errors import NoRoomError, NotFoundError, StoreError, WrongKeyError

_LEDGER_TABLES = ("inputs", "outcomes", "tasks", "jobs", "workers")


@dataclass(frozen=True)
class Restored:
    subjects: int
    erased_again: int  # subjects in the backup who were erased after it was made
    dropped: int  # subjects in the replaced store who are not in the backup


def backup(store: Store, target: Path, actor: str) -> None:
    """Copy the store as of one moment, under the same key, without the job ledger."""
    if target.exists():
        raise StoreError(f"{target} exists; name a new file, so that no backup is overwritten")
    with store.write() as db:
        audit.record(db, actor, "backup")
    with _replacing(target) as partial, closing(connect(partial, store.key)) as copy:
        store.db.backup(copy)
        copy.execute("PRAGMA journal_mode = OFF")
        for table in _LEDGER_TABLES:
            copy.execute(f"DELETE FROM {table}")


def restore(
    folder: Path, key: str | None, source: Path, source_key: str | None, actor: str
) -> Restored:
    """Replace the store by a backup, keeping the store's audit log and repeating its erasures."""
    if not source.is_file():
        raise NotFoundError(f"there is no backup file {source}")
    make_private_folder(folder)
    path = folder / DATABASE_FILE
    with _alone(folder), _replacing(path) as partial:
        with closing(connect(source, source_key)) as old:
            if not format_version(old) or _damage(old):
                raise StoreError(
                    f"{source} is damaged or is no idsieve backup; nothing was changed"
                )
            _export(old, partial, key)
        with closing(connect(partial, key)) as db:
            upgrade(db)
            dropped = _carry_over(path, key, db) if path.exists() else 0
            with transaction(db):
                erased = erasure.apply_recorded(db)
                for row in db.execute("SELECT * FROM models WHERE state != 'live'").fetchall():
                    while not models.drop_some(db, models.Model(*row)):
                        pass
                audit.record(db, actor, "restore")
            (subjects,) = db.execute("SELECT sum(subjects) FROM galleries").fetchone()
    return Restored(subjects, erased, dropped)


def _carry_over(path: Path, key: str | None, db: Connection) -> int:
    """Bring the replaced store's erasures and audit log into `db`; count who will be dropped."""
    try:
        with closing(connect(path, key)) as current, transaction(db):
            if (
                current.execute("SELECT * FROM store").fetchall()
                != db.execute("SELECT * FROM store").fetchall()
            ):
                if current.execute("SELECT sum(subjects) FROM galleries").fetchone()[0]:
                    raise _OtherStoreError
            else:
                db.execute("DELETE FROM audit")
            events = current.execute(
                "SELECT at, actor, action, gallery, job, subject, subject_uid FROM audit"
            )
            db.executemany("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", events)
            uids = current.execute("SELECT uid FROM erasures")
            db.executemany("INSERT OR IGNORE INTO erasures VALUES (?)", uids)
            query = "SELECT uid FROM subjects WHERE name"
            return len(set(current.execute(query)) - set(db.execute(query)))
    except _OtherStoreError:
        raise StoreError(
            f"the backup is of another store, and would replace everyone in {path.parent};"
            " restore it into a new folder"
        ) from None
    except WrongKeyError:
        raise
    except (StoreError, sqlcipher3.DatabaseError) as error:
        raise StoreError(
            f"the erasures recorded in {path} cannot be read ({error}); restore into a new folder,"
            " and delete again whoever was deleted after the backup"
        ) from None


class _OtherStoreError(Exception):
    pass


def rekey(folder: Path, key: str | None, new_key: str, actor: str) -> None:
    """Write the store afresh under a new key, and swap it in. A plain store becomes encrypted."""
    Store(folder, key).close()
    path = folder / DATABASE_FILE
    with _alone(folder), _replacing(path) as partial:
        with closing(connect(path, key)) as db:
            _export(db, partial, new_key)
        with closing(connect(partial, new_key)) as db:
            audit.record(db, actor, "rekey")


def problems(db: Connection) -> list[str]:
    """Faults in the file, and rows that disagree with each other."""
    if damage := _damage(db):
        return damage
    checks = {
        "samples have no template": "SELECT count(*) FROM samples LEFT JOIN vault"
        " ON vault.id = template WHERE data IS NULL",
        "samples have lost their image": "SELECT count(*) FROM samples JOIN vault"
        " ON vault.id = crop WHERE data IS NULL",
        "samples belong to nobody": "SELECT count(*) FROM samples LEFT JOIN subjects"
        " ON subjects.gallery = samples.gallery AND number = subject"
        " WHERE name IS NULL OR merged_into IS NOT NULL",
        "galleries miscount their subjects": "SELECT count(*) FROM galleries WHERE subjects != ("
        " SELECT count(*) FROM subjects WHERE gallery = id AND name AND merged_into IS NULL)",
    }
    counts = {fault: db.execute(query).fetchone()[0] for fault, query in checks.items()}
    return [f"{count} {fault}" for fault, count in counts.items() if count]


def _damage(db: Connection) -> list[str]:
    try:
        return [line for (line,) in db.execute("PRAGMA integrity_check(20)") if line != "ok"]
    except sqlcipher3.DatabaseError as error:
        return [f"the database is damaged: {error}"]


def _export(db: Connection, target: Path, key: str | None) -> None:
    db.execute("ATTACH ? AS target KEY ?", (str(target), key or ""))
    db.execute(f"PRAGMA target.{'cipher_' if key else ''}page_size = {PAGE_SIZE}")
    db.execute("SELECT sqlcipher_export('target')").fetchall()
    db.execute(f"PRAGMA target.user_version = {format_version(db)}")
    db.execute("DETACH target")


@contextmanager
def _alone(folder: Path) -> Iterator[None]:
    busy = "the store is in use; stop `idsieve up`, its workers and other commands first"
    with locked(folder, "use.lock", fcntl.LOCK_EX, busy):
        yield


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A private file that takes `path`'s place once it is whole and on disk."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        remove_partial(path)
        partial.touch(0o600)
        yield partial
        _sync(partial)
        partial.replace(path)
        _sync(path.parent)
    except sqlcipher3.OperationalError as error:
        raise NoRoomError(f"{path} could not be written ({error}); nothing was changed") from None
    finally:
        remove_partial(path)


def remove_partial(path: Path) -> None:
    """Remove what an interrupted backup, restore or rekey left beside `path`."""
    for suffix in ("", "-journal", "-wal", "-shm"):
        path.with_name(f"{path.name}.partial{suffix}").unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
