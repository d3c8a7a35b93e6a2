"""Erasures that a backup cannot know by a random number, because a restore came between.

Whoever a restore drops and is enrolled again has one number in the store, and another in later
backups. So a store that was ever restored also keeps a hash of what was erased, with the time.
Other stores keep no such hash of an id, since a guessed id can be tested against it.
"""

import hashlib
import json
import time
from collections.abc import Iterable, Sequence

from ..database import Connection
from ..register import galleries
from ..register.subjects import AMONG

_RESTORED = 0  # the mark of a restore itself
_EVERYONE = ""  # which is nobody's id
_NAMED = "JOIN galleries ON galleries.id = subjects.gallery JOIN vault ON vault.id = subjects.name"
_SUBJECTS = f"SELECT uid, enrolled, galleries.name, data FROM subjects {_NAMED}"
_SAMPLES = (
    "SELECT samples.uid, samples.enrolled, galleries.name, data, modality, digest FROM samples"
    f" JOIN subjects ON (subjects.gallery, number) = (samples.gallery, origin) {_NAMED}"
)


def note_restore(db: Connection) -> None:
    _add(db, [_RESTORED])


def note_subject(db: Connection, gallery: str, name: str) -> None:
    if _was_restored(db):
        _add(db, [_mark(gallery, name)])


def note_samples(db: Connection, ids: Sequence[int]) -> None:
    if _was_restored(db):
        rows = db.execute(f"{_SAMPLES} WHERE samples.id {AMONG}", (json.dumps(list(ids)),))
        _add(db, [_mark(*what) for _, _, *what in rows])


def note_rename(db: Connection, gallery: int, number: int) -> None:
    """A backup knows the subject by an id that may now be given to another, and then erased."""
    query = "SELECT uid FROM subjects WHERE gallery = ? AND number = ?"
    _add(db, [_mark(*db.execute(query, (gallery, number)).fetchone())])


def note_gallery(db: Connection, gallery: str) -> None:
    _add(db, [_mark(gallery, _EVERYONE)])


def note_images(db: Connection, gallery: str) -> None:
    _add(db, [_mark(gallery)])


def every(db: Connection) -> set[tuple[int, float]]:
    """A backup of format 1 has none."""
    if not db.execute("SELECT 1 FROM sqlite_schema WHERE name = 'marks'").fetchone():
        return set()
    return set(db.execute("SELECT mark, at FROM marks"))


def apply(db: Connection, marks: set[tuple[int, float]]) -> set[str]:
    """Record as erased what a backup has under marks that are news to it.

    Returns the galleries whose images were erased.
    """
    new = sorted(marks - every(db))
    db.executemany("INSERT INTO marks VALUES (?, ?)", new)
    latest = {mark: at for mark, at in new if mark != _RESTORED}
    known = {mark for mark, _ in marks}

    def is_erased(uid: int, since: float, gallery: str, *what: str | int) -> bool:
        by_id = since <= latest.get(_mark(gallery, *what), 0) and _mark(uid) not in known
        return by_id or since <= latest.get(_mark(gallery, _EVERYONE), 0)

    for query in (_SUBJECTS, _SAMPLES) if latest else ():
        erased = [row[:1] for row in db.execute(query) if is_erased(*row)]
        db.executemany("INSERT OR IGNORE INTO erasures VALUES (?)", erased)
    return {row.name for row in galleries.every(db) if _mark(row.name) in latest}


def _was_restored(db: Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM marks WHERE mark = ?", (_RESTORED,)).fetchone())


def _add(db: Connection, marks: Iterable[int]) -> None:
    db.executemany("INSERT OR IGNORE INTO marks VALUES (?, ?)", [(m, time.time()) for m in marks])


def _mark(*what: str | int) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(what).encode()).digest()[:8], signed=True)
