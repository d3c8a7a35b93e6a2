"""What outlasts a restore: the audit log, and the erasures that any copy at hand knows of.

A copy is the store that is being replaced, or another backup of it in the backup's folder.
"""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import sqlcipher3

from .. import keys
from ..database import PAGE_SIZE, Access, Connection, connect, format_version
from ..errors import StoreError, WrongKeyError
from ..register import galleries, samples, subjects
from . import erasure, marks

_NAMED = re.compile(
    r"idsieve-(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)-\d{6}(-(?P<uid>[0-9a-f]{8}))?(_\d+)?\.db$"
)
_EVENT = "at, actor, action, gallery, job, subject, subject_uid"


@dataclass
class Erasures:
    """What some copies know."""

    uids: set[tuple[int]] = field(default_factory=set)
    marks: set[tuple[int, float]] = field(default_factory=set)
    keep_images: dict[str, bool] = field(default_factory=dict)  # by the newest copy's galleries
    as_of: float = 0

    def learn(self, copy: Connection, *, newest: bool = False) -> None:
        self.uids.update(copy.execute("SELECT uid FROM erasures"))
        self.marks |= marks.every(copy)
        (last,) = copy.execute("SELECT at FROM audit ORDER BY id DESC").fetchone() or (0,)
        if newest or last > self.as_of:
            self.keep_images |= dict(copy.execute("SELECT name, keep_images FROM galleries"))
            self.as_of = last

    def learn_from_files(self, files: Iterable[Path], uid: str, known: set[str]) -> list[Path]:
        """Read those that are of this store. Returns those that no known key opens, or damaged."""
        unread = []
        for file in files:
            try:
                with closing(_open(file, known)) as copy:
                    if format_version(copy) and store_uid(copy) == uid:
                        self.learn(copy)
            except (StoreError, sqlcipher3.DatabaseError) as error:
                if getattr(error, "code", None) != "foreign_database":
                    unread.append(file)
        return unread

    def apply(self, db: Connection) -> int:
        """Erase all of it from a backup. Returns how many subjects went."""
        before = erasure.count(db)
        db.executemany("INSERT OR IGNORE INTO erasures VALUES (?)", self.uids)
        without_images = marks.apply(db, self.marks)
        if erasure.count(db) > before:
            erasure.drop_models_of_outsiders(db)
        for row in galleries.every(db):
            keep = self.keep_images.get(row.name, row.name not in without_images)
            if row.name in without_images or not keep:
                galleries.set_keep_images(db, row.id, keep)
                samples.drop_crops(db, row.id, range(subjects.issued(db, row.id)))
        return erasure.apply_recorded(db)


def store_uid(db: Connection) -> str:
    return db.execute("SELECT uid FROM store").fetchone()[0]


def file_stem(uid: str) -> str:
    return f"idsieve-{time.strftime('%Y%m%d-%H%M%S')}-{uid[:8]}"


def files_beside(backup: Path, uid: str, store: Path) -> Iterator[Path]:
    """The files in a backup's folder that may be later ones, by their size and under any name.

    Opening an encrypted file is slow, so those named after another store, or after a day that is
    earlier in any time zone, are left out.
    """
    own = _NAMED.match(backup.name)
    for file in sorted({*backup.parent.glob("*"), *backup.resolve().parent.glob("*")}):
        if named := _NAMED.match(file.name):
            earlier = own and _day(named) < _day(own) - 1
            if earlier or not uid.startswith(named["uid"] or ""):
                continue
        if file.is_file() and ".partial" not in file.name and not file.name.endswith("-shm"):
            size = file.stat().st_size
            known = file.samefile(backup) or (store.exists() and file.samefile(store))
            if size and size % PAGE_SIZE == 0 and not known:
                yield file


def _day(named: re.Match[str]) -> int:
    """Counted as if every month had 28 days, which can only bring two days closer."""
    return (int(named["year"]) * 12 + int(named["month"])) * 28 + min(int(named["day"]), 28)


def _open(file: Path, known: set[str]) -> Connection:
    *first, last = [None] if keys.is_plain(file) or not known else sorted(known)
    for key in first:
        try:
            return connect(file, key, Access.UNTOUCHED)
        except WrongKeyError:
            continue
    return connect(file, last, Access.UNTOUCHED)


def continue_from(current: Connection, db: Connection) -> int:
    """Bring the replaced store's audit log into a backup, and count who will be dropped."""
    query = "SELECT uid FROM subjects WHERE name"
    enrolled = set(current.execute(query))
    if enrolled and store_uid(current) != store_uid(db):
        raise StoreError(
            "the backup is of another store, and would replace everyone in this one;"
            " restore it into a new folder"
        )
    events = current.execute(f"SELECT {_EVENT} FROM audit")
    db.executemany(f"INSERT INTO audit ({_EVENT}) VALUES (?, ?, ?, ?, ?, ?, ?)", events)
    db.execute(f"DELETE FROM audit WHERE id NOT IN (SELECT min(id) FROM audit GROUP BY {_EVENT})")
    return len(enrolled - set(db.execute(query)))
