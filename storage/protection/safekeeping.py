"""Whole-store operations: backup, restore, and a change of key."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import sqlcipher3

from .. import keys
from ..database import (
    APPLICATION_ID,
    DATABASE_FILE,
    PAGE_SIZE,
    Connection,
    Store,
    beside,
    checkpoint,
    connect,
    format_version,
    locked,
    make_private_folder,
    transaction,
    upgrade,
)
from ..errors import DamagedError, NoRoomError, NotFoundError, StoreError, WrongKeyError
from ..register import galleries, models, samples, subjects
from . import audit, erasure, integrity

_LEDGER_TABLES = ("inputs", "notes", "tasks", "jobs", "workers")
_SIDE_FILES = ("-wal", "-shm", "-journal")
_EVENT = "at, actor, action, gallery, job, subject, subject_uid"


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
    with _replacing(target) as partial:
        _export(store.db, partial, store.key)
        with closing(connect(partial, store.key)) as copy:
            _drop_ledger(copy)
            if integrity.damage(copy):
                raise DamagedError(
                    "the store is damaged, so no backup was made; run `idsieve check`"
                )


def restore(
    folder: Path, key: str | None, source: Path, source_key: str | None, actor: str
) -> Restored:
    """Replace the store by a backup, keeping the store's audit log and repeating its erasures."""
    if not source.is_file():
        raise NotFoundError(f"there is no backup file {source}")
    with closing(_open_backup(source, source_key)) as old:
        make_private_folder(folder)
        path = folder / DATABASE_FILE
        with _alone(folder), _replacing(path) as partial:
            _export(old, partial, key)
            old.close()
            with closing(connect(partial, key)) as db:
                upgrade(db)
                _drop_ledger(db)  # a copy of the store's own file has one
                with transaction(db):
                    dropped = _carry_over(path, key, db) if path.exists() else 0
                    erased = erasure.apply_recorded(db)
                    _drop_unused_models(db)
                    audit.record(db, actor, "restore")
                return Restored(sum(row.subjects for row in galleries.every(db)), erased, dropped)


def _open_backup(source: Path, key: str | None) -> Connection:
    try:
        db = connect(source, None if keys.is_plain(source) else key)
        if format_version(db) and not integrity.damage(db):
            return db
        db.close()
    except WrongKeyError:
        raise WrongKeyError(
            f"{source} is under another key, or is no backup; nothing was changed."
            " Put its key in the file that IDSIEVE_BACKUP_KEY_FILE names"
        ) from None
    except DamagedError:
        pass
    raise DamagedError(f"{source} is damaged; nothing was changed. Restore another backup")


def _carry_over(path: Path, key: str | None, db: Connection) -> int:
    """Bring the replaced store's erasures and audit log into `db`; count who will be dropped."""
    try:
        with closing(connect(path, key)) as current:
            if not format_version(current):
                return 0
            upgrade(current)
            checkpoint(current)  # so that it is whole without its WAL
            with transaction(current, "BEGIN"):
                return _copy_history(current, db)
    except DamagedError:
        raise DamagedError(
            f"{path} is too damaged to tell who was deleted; nothing was changed. Restore into a"
            " new folder, and delete again whoever was deleted after the backup"
        ) from None


def _copy_history(current: Connection, db: Connection) -> int:
    query = "SELECT uid FROM subjects WHERE name"
    enrolled = set(current.execute(query))
    if enrolled and set(current.execute("SELECT * FROM store")) != set(
        db.execute("SELECT * FROM store")
    ):
        raise StoreError(
            "the backup is of another store, and would replace everyone in this one;"
            " restore it into a new folder"
        )
    uids = current.execute("SELECT uid FROM erasures")
    if db.executemany("INSERT OR IGNORE INTO erasures VALUES (?)", uids).rowcount > 0:
        erasure.drop_models_of_outsiders(db)
    events = current.execute(f"SELECT {_EVENT} FROM audit")
    db.executemany("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", events)
    db.execute(f"DELETE FROM audit WHERE id NOT IN (SELECT min(id) FROM audit GROUP BY {_EVENT})")
    for row in galleries.every(db):
        if (now := galleries.find(current, row.name)) and not now.keep_images:
            galleries.set_keep_images(db, row.id, False)
            samples.drop_crops(db, row.id, range(subjects.issued(db, row.id)))
    return len(enrolled - set(db.execute(query)))


def _drop_unused_models(db: Connection) -> None:
    db.execute("UPDATE models SET state = 'retired' WHERE state = 'building'")
    for row in db.execute("SELECT * FROM models WHERE state != 'live'").fetchall():
        while not models.drop_some(db, models.Model(*row)):
            pass


def _drop_ledger(db: Connection) -> None:
    db.execute("PRAGMA journal_mode = OFF")  # a partial file is thrown away if anything fails
    with transaction(db):
        for table in _LEDGER_TABLES:
            db.execute(f"DELETE FROM {table}")


def rekey(folder: Path, key: str | None, new_key: str, actor: str) -> None:
    """Write the store afresh under a new key, and swap it in. A plain store becomes encrypted."""
    Store(folder, key).close()
    path = folder / DATABASE_FILE
    with _alone(folder), _replacing(path) as partial:
        with closing(connect(path, key)) as db:
            checkpoint(db)
            _export(db, partial, new_key)
        with closing(connect(partial, new_key)) as db, transaction(db):
            audit.record(db, actor, "rekey")


def _export(db: Connection, target: Path, key: str | None) -> None:
    """Copy the rows as of one moment. What lies in the pages' unused space stays behind."""
    db.execute("ATTACH ? AS target KEY ?", (str(target), keys.raw_key(target, key) if key else ""))
    try:
        db.execute(f"PRAGMA target.{'cipher_' if key else ''}page_size = {PAGE_SIZE}")
        with transaction(db, "BEGIN"):
            db.execute(f"PRAGMA target.application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA target.user_version = {format_version(db)}")
            db.execute("SELECT sqlcipher_export('target')").fetchall()
    finally:
        db.execute("DETACH target")


@contextmanager
def _alone(folder: Path) -> Iterator[None]:
    busy = "the store is in use; stop `idsieve up`, its workers and other commands first"
    with locked(folder, "use.lock", fcntl.LOCK_EX, busy):
        yield


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A private file that takes `path`'s place once it is whole and on disk."""
    partial = beside(path, ".partial")
    try:
        remove_partial(path)
        partial.touch(0o600)
        yield partial
        _sync(partial)
        for suffix in _SIDE_FILES:  # SQLite would apply the old file's WAL to the new one
            beside(path, suffix).unlink(missing_ok=True)
        _sync(path.parent)
        partial.replace(path)
        _sync(path.parent)
    except NoRoomError:
        raise NoRoomError(f"{path} could not be written; is its disk full?") from None
    except sqlcipher3.DatabaseError as error:  # `sqlcipher_export` passes on only a message
        raise StoreError(
            f"{path} could not be written ({error}); nothing was changed."
            " Check the free space, and run `idsieve check`"
        ) from None
    finally:
        remove_partial(path)


def remove_partial(path: Path) -> None:
    """Remove what an interrupted backup, restore or rekey left beside `path`."""
    for suffix in ("", *_SIDE_FILES):
        beside(path, f".partial{suffix}").unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
