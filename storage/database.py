"""Opens a store, and gives out transactions."""

import fcntl
import shutil
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import Self

import sqlcipher3

from . import keys
from .basics import PAGE_SIZE, Connection
from .errors import DamagedError, NoRoomError, NotFoundError, StoreError, WrongKeyError

DATABASE_FILE = "idsieve.db"
APPLICATION_ID = int.from_bytes(b"idsv")
FORMAT_VERSION = 2
BUSY_SECONDS = 60
SPARE_BYTES = 64 * 2**20  # kept free, so that accepted jobs can finish and be erased


class Access(StrEnum):
    """Ways to open a file, as SQLite's URIs spell them."""

    WRITE = "mode=rw"
    READ = "mode=ro"
    UNTOUCHED = "mode=ro&immutable=1"  # with no locks, and no files made beside it
    ALONE = "mode=rw&vfs=unix-excl"  # with the WAL's index in memory, so it needs no room on disk


def connect(path: Path, key: str | None, access: Access = Access.WRITE) -> Connection:
    """Open one database file, and refuse it untouched unless this version can read it."""
    with explaining_errors():
        if access == Access.WRITE and beside(path, "-wal").exists():  # it would be checkpointed
            _open(path, key, Access.READ).close()
        db = _open(path, key, access)
        db.execute("PRAGMA fullfsync = ON")  # macOS's `fsync` leaves a commit in the drive's cache
        for pragma in ("secure_delete = ON", "synchronous = FULL", "temp_store = MEMORY"):
            db.execute(f"PRAGMA {pragma}")
        db.execute(f"PRAGMA journal_size_limit = {SPARE_BYTES}")
    return db


def _open(path: Path, key: str | None, access: Access) -> Connection:
    uri = f"{path.absolute().as_uri()}?{access}"
    db = sqlcipher3.connect(
        uri, BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )
    try:
        db.execute("PRAGMA cipher_log_level = NONE")
        if key:
            db.execute(f'PRAGMA key = "{keys.raw_key(path, key)}"')
        db.execute(f"PRAGMA {'cipher_' if key else ''}page_size = {PAGE_SIZE}")
        _check_format(db, path)
    except BaseException as error:
        db.close()
        if _code(error) == sqlcipher3.SQLITE_NOTADB:
            raise WrongKeyError(_key_problem(path, key)) from None
        raise
    return db


def _check_format(db: Connection, path: Path) -> None:
    query = "SELECT * FROM pragma_application_id, pragma_user_version, pragma_schema_version"
    application, version, changes = db.execute(query).fetchone()
    if application != APPLICATION_ID and (application or version or changes):
        raise StoreError(
            f"{path} is another program's database; check the path", "foreign_database"
        )
    if version > FORMAT_VERSION:
        raise StoreError(f"{path} was written by a newer idsieve (format {version}); upgrade")


def _key_problem(path: Path, key: str | None) -> str:
    if keys.is_plain(path):
        if not key:
            return f"{path} is damaged; restore a backup into a new folder"
        return (
            f"a key is set, but {path} is not encrypted; to encrypt it, unset the key and run"
            " `idsieve rekey` with the key in IDSIEVE_NEW_KEY_FILE"
        )
    if not key:
        return f"{path} is encrypted, or is not idsieve's; set IDSIEVE_KEY_FILE or IDSIEVE_KEY"
    return f"the key does not open {path}; if it is the right key, the file is damaged"


def format_version(db: Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def _code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


@contextmanager
def explaining_errors() -> Iterator[None]:
    """Turn SQLite's errors into ones that say what to do."""
    try:
        yield
    except sqlcipher3.DatabaseError as error:
        match _code(error):
            case sqlcipher3.SQLITE_FULL | sqlcipher3.SQLITE_IOERR:
                problem = f"the store could not be written ({error}); is the disk full?"
                raise NoRoomError(problem) from None
            case sqlcipher3.SQLITE_BUSY:
                problem = f"another process kept the store locked for {BUSY_SECONDS} s; try again"
                raise NoRoomError(problem) from None
            case sqlcipher3.SQLITE_CORRUPT | sqlcipher3.SQLITE_NOTADB:
                raise DamagedError(f"the store is damaged ({error}); restore a backup") from None
            case sqlcipher3.SQLITE_READONLY | sqlcipher3.SQLITE_CANTOPEN:
                problem = f"the store cannot be used ({error}); check its owner and permissions"
                raise StoreError(problem) from None
        raise


@contextmanager
def transaction(db: Connection, begin: str = "BEGIN IMMEDIATE") -> Iterator[Connection]:
    if db.in_transaction:
        yield db
        return
    with explaining_errors():
        try:
            db.execute(begin)
            yield db
            db.execute("COMMIT")
        finally:
            if db.in_transaction:
                db.execute("ROLLBACK")


def checkpoint(db: Connection) -> bool:
    """Move the WAL's pages into the database, and cut it to nothing. False if others kept it."""
    with explaining_errors():
        return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]


def upgrade(db: Connection) -> None:
    if format_version(db) < FORMAT_VERSION:
        from .schema import migrate

        with transaction(db):
            migrate(db)
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")


@contextmanager
def locked(
    folder: Path, name: str, mode: int, busy: StoreError, seconds: float | None = None
) -> Iterator[None]:
    """Hold a lock that the system frees if the process dies. Raises `busy` after `seconds`."""
    deadline = time.monotonic() + (BUSY_SECONDS if seconds is None else seconds)
    (folder / name).touch(0o600)
    with (folder / name).open("rb") as file:
        while True:
            try:
                fcntl.flock(file, mode | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise busy from None
                time.sleep(0.005)
        yield


def _kept(doing: str) -> StoreError:
    problem = f"another process has been {doing} the store for {BUSY_SECONDS} s; try again"
    return StoreError(problem, "busy")


def make_private_folder(folder: Path) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        with suppress(PermissionError):  # another user's, as a volume may be; files stay private
            folder.chmod(0o700)


class _Held:
    """A thread's connection, which is closed when the thread ends."""

    def __init__(self, db: Connection) -> None:
        self.db, self.close = db, weakref.finalize(self, db.close)
        self.close.atexit = False  # a daemon thread may still be using it


class Store:
    """One folder with one database. Each thread gets its own connection."""

    def __init__(self, folder: Path, key: str | None = None, *, create: bool = False) -> None:
        self.folder, self.key, self.path = folder, key, folder / DATABASE_FILE
        if not self.path.exists():
            if not create:
                raise NotFoundError(f"there is no store in {folder}", "no_store")
            make_private_folder(folder)
        self._local = threading.local()
        self._connections: weakref.WeakSet[_Held] = weakref.WeakSet()
        # Shared with other users of the store; `restore` and `rekey` need it alone.
        self._in_use = locked(folder, "use.lock", fcntl.LOCK_SH, _kept("restoring or rekeying"))
        self._in_use.__enter__()
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def _prepare(self) -> None:
        # Changing the journal mode ignores the busy timeout, so first users take turns.
        turn = locked(self.folder, "open.lock", fcntl.LOCK_EX, _kept("opening or converting"))
        with turn, explaining_errors():
            if not self.path.exists():
                self.path.touch(0o600)  # the WAL gets the same permissions
            self.db.execute("PRAGMA journal_mode = WAL")
            upgrade(self.db)
            self.uid: str = self.db.execute("SELECT uid FROM store").fetchone()[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def db(self) -> Connection:
        if not hasattr(self._local, "held"):
            self._local.held = _Held(connect(self.path, self.key))
            self._connections.add(self._local.held)
        return self._local.held.db

    def read(self) -> AbstractContextManager[Connection]:
        """One consistent view of the store."""
        return transaction(self.db, "BEGIN")

    def write(self) -> AbstractContextManager[Connection]:
        """The store's one write lock. Every search needs it too, so hold it briefly."""
        return transaction(self.db)

    @contextmanager
    def write_lightly(self) -> Iterator[Connection]:
        """A commit that a power cut may undo, and so need not wait for the disk."""
        self.db.execute("PRAGMA synchronous = NORMAL")
        try:
            with self.write() as db:
                yield db
        finally:
            self.db.execute("PRAGMA synchronous = FULL")

    def require_room(self, size: int) -> None:
        free = shutil.disk_usage(self.folder).free
        if free < 2 * size + SPARE_BYTES:  # once in the WAL and once in the database
            needed = (2 * size + SPARE_BYTES) // 2**20
            raise NoRoomError(f"{self.folder} has {free // 2**20} MB free, and needs {needed} MB")

    def try_emptying_wal(self) -> None:
        """Someone waits, so if a long read is in the way, later commits will overwrite the WAL."""
        with suppress(NoRoomError):
            self.empty_wal(seconds=1)

    def empty_wal(self, seconds: float = 10 * BUSY_SECONDS) -> None:
        """Move every commit into the database file, and cut off the old pages in the WAL."""
        deadline = time.monotonic() + seconds
        # The checkpoint blocks writers while it waits for readers, so it waits in short turns.
        self.db.execute("PRAGMA busy_timeout = 50")
        try:
            while not checkpoint(self.db):
                if time.monotonic() > deadline:
                    raise NoRoomError("a long read, such as a backup, keeps old pages in the WAL")
                time.sleep(0.1)
        finally:
            self.db.execute(f"PRAGMA busy_timeout = {1000 * BUSY_SECONDS}")

    def close(self) -> None:
        while self._connections:
            self._connections.pop().close()
        self._in_use.__exit__(None, None, None)
