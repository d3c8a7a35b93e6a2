"""A database file that is still being written, and takes its name only once it is whole."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlcipher3

from ..database import beside
from ..errors import NoRoomError, StoreError

_SIDE_FILES = ("-wal", "-shm", "-journal")
_PARTIAL, _LOCK = ".partial", ".partial-lock"
_POINTER = ".writing"  # a link in the store to a backup under way


class NameTakenError(StoreError):
    """The file exists, or another process is writing it."""

    code = "file_exists"


@contextmanager
def writing(path: Path, *, replace: bool) -> Iterator[Path]:
    """A private file that takes `path`'s place once it is whole and on disk."""
    try:
        with _claimed(path) as partial:
            if not replace and os.path.lexists(path):
                raise NameTakenError(f"{path} exists; name a new file, so that none is overwritten")
            partial.touch(0o600, exist_ok=False)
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
            f"{path} could not be written ({error}); nothing was changed. Its disk may be full,"
            " or the store damaged",
            "not_written",
        ) from None


@contextmanager
def pointed_at(path: Path, store: Path) -> Iterator[None]:
    """Lets the store's next erasure or backup find the partial file, if this process is killed."""
    pointer = store / f"{secrets.token_hex(4)}{_POINTER}"
    with suppress(OSError):  # the store's disk may be full
        pointer.symlink_to(beside(path.absolute(), _LOCK))
    try:
        yield
    finally:
        pointer.unlink(missing_ok=True)


def remove_abandoned(folder: Path) -> None:
    """Remove what killed backups, restores and changes of key left in a folder, or pointed at."""
    pointers = {link: link.readlink() for link in folder.glob(f"*{_POINTER}") if link.is_symlink()}
    left = {*folder.glob(f"*{_LOCK}"), *folder.glob(f"idsieve*.db{_PARTIAL}"), *pointers.values()}
    for file in left:
        with suppress(NameTakenError, OSError):  # its writer lives, or its disk is unplugged
            if file.exists():
                with _claimed(file.with_suffix("")):
                    pass
    for link, lock in pointers.items():
        if lock.parent.exists() and not lock.exists():
            link.unlink(missing_ok=True)


@contextmanager
def _claimed(path: Path) -> Iterator[Path]:
    """One process at a time has the name. The lock is a file of its own, as SQLite locks too."""
    lock = beside(path, _LOCK)
    with os.fdopen(os.open(lock, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have removed it since it was opened.
            held = os.path.samestat(os.fstat(file.fileno()), lock.stat())
        except (BlockingIOError, FileNotFoundError):
            held = False
        if not held:
            raise NameTakenError(f"another process is writing {path}; name a new file")
        try:
            _remove_partial(path)
            yield beside(path, _PARTIAL)
        finally:
            _remove_partial(path)
            lock.unlink()


def _remove_partial(path: Path) -> None:
    for suffix in ("", *_SIDE_FILES):
        beside(path, _PARTIAL + suffix).unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if hasattr(fcntl, "F_FULLFSYNC"):  # macOS's `fsync` leaves it in the drive's cache
            with suppress(OSError):  # as on a network disk
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)
