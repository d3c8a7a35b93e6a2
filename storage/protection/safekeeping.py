"""Whole-store operations: backup, restore, and a change of key."""

import fcntl
import itertools
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .. import keys
from ..database import (
    APPLICATION_ID,
    DATABASE_FILE,
    PAGE_SIZE,
    Access,
    Connection,
    Store,
    checkpoint,
    connect,
    format_version,
    locked,
    make_private_folder,
    transaction,
    upgrade,
)
from ..errors import DamagedError, NoRoomError, NotFoundError, StoreError, WrongKeyError
from ..register import galleries, models
from . import audit, copies, history, integrity, marks, partials

_LEDGER_TABLES = ("inputs", "notes", "tasks", "jobs", "workers")


@dataclass(frozen=True)
class Restored:
    subjects: int
    erased_again: int  # subjects in the backup who were erased after it was made
    dropped: int  # subjects in the replaced store who are not in the backup
    unread: tuple[str, ...] = ()  # files beside the backup, which may know of other erasures


def backup(folder: Path, key: str | None, target: Path, actor: str) -> Path:
    """Copy the store as of one moment, under the same key, without the job ledger.

    Returns the new file. In a folder it is named after the time and the store.
    """
    with _even_on_a_full_disk(folder, key) as db:
        with suppress(NoRoomError), transaction(db):
            at = audit.record(db, actor, "backup")
            if format_version(db) > 1:  # a full disk may have kept it from being converted
                copies.note_place(db, at, str(target.absolute()).encode(errors="replace").decode())
        in_folder = target.is_dir()
        target.parent.mkdir(0o700, parents=True, exist_ok=True)
        for place in (folder, target if in_folder else target.parent):
            partials.remove_abandoned(place)
        if not in_folder:
            return _write_backup(db, key, target, folder)
        name = history.file_stem(history.store_uid(db))
        suffixes = itertools.chain([""], (f"_{n}" for n in itertools.count(2)))
        while True:
            with suppress(partials.NameTakenError):
                return _write_backup(db, key, target / f"{name}{next(suffixes)}.db", folder)


@contextmanager
def _even_on_a_full_disk(folder: Path, key: str | None) -> Iterator[Connection]:
    with ExitStack() as held:
        try:
            db = held.enter_context(Store(folder, key)).db
        except NoRoomError:  # for the WAL's index, so nobody has it open; or for a migration
            held.enter_context(_alone(folder))
            db = held.enter_context(closing(connect(folder / DATABASE_FILE, key, Access.ALONE)))
        yield db


def _write_backup(db: Connection, key: str | None, target: Path, store: Path) -> Path:
    with partials.writing(target, replace=False) as partial, partials.pointed_at(target, store):
        _export(db, partial, key)
        with closing(connect(partial, key)) as copy:
            _drop_ledger(copy)
            if integrity.damage(copy):
                raise DamagedError("the store is damaged, so no backup was made", "not_written")
    return target


def restore(
    folder: Path, key: str | None, source: Path, source_key: str | None, actor: str
) -> Restored:
    """Replace the store by a backup, keeping the store's audit log and repeating its erasures."""
    if not source.is_file():
        raise NotFoundError(f"there is no backup file {source}")
    path, erasures = folder / DATABASE_FILE, history.Erasures()
    with closing(_open_backup(source, source_key)) as old:
        erasures.learn(old)
        uid, known = history.store_uid(old), {*filter(None, (key, source_key))}
        unread = erasures.learn_from_files(history.files_beside(source, uid, path), uid, known)
        make_private_folder(folder)
        with _alone(folder), partials.writing(path, replace=True) as partial:
            _export(old, partial, key)
            old.close()
            with closing(connect(partial, key)) as db:
                _drop_ledger(db)  # a copy of the store's own file has one
                upgrade(db)
                with transaction(db):
                    dropped = _carry_over(path, key, db, erasures) if path.exists() else 0
                    erased = erasures.apply(db)
                    _drop_unused_models(db)
                    marks.note_restore(db)
                    audit.record(db, actor, "restore")
                subjects = sum(row.subjects for row in galleries.every(db))
    return Restored(subjects, erased, dropped, tuple(map(str, unread)))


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


def _carry_over(path: Path, key: str | None, db: Connection, erasures: history.Erasures) -> int:
    """Read the replaced store's erasures, bring its audit log into `db`, and count who is lost."""
    try:
        with closing(connect(path, key)) as current:
            if not format_version(current):
                return 0
            upgrade(current)
            checkpoint(current)  # so that it is whole without its WAL
            with transaction(current, "BEGIN"):
                if history.store_uid(current) == history.store_uid(db):
                    erasures.learn(current, newest=True)
                return history.continue_from(current, db)
    except DamagedError:
        raise DamagedError(
            f"{path} is too damaged to tell who was deleted; nothing was changed. Restore into a"
            " new folder, and delete again whoever was deleted after the last backup"
        ) from None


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
    with _alone(folder), partials.writing(path, replace=True) as partial:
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
    busy = StoreError("the store is in use", "in_use")
    with locked(folder, "use.lock", fcntl.LOCK_EX, busy, 0):
        yield
