"""Where exports, reports and backups were written. A path may name its subject, so it goes too."""

import json
from collections.abc import Sequence

from .. import vault
from ..database import Connection
from ..register.subjects import AMONG

_STORE = 0  # in place of a subject, for a backup
_OF_SUBJECTS = f"(SELECT uid FROM subjects WHERE gallery = ? AND number {AMONG})"


def note_place(
    db: Connection, at: float, place: str, gallery: int = 0, subjects: Sequence[int] = ()
) -> None:
    """`at` is the time of its event in the audit log."""
    found = db.execute(f"SELECT * FROM {_OF_SUBJECTS}", (gallery, json.dumps(subjects))).fetchall()
    for (uid,) in found if subjects else [(_STORE,)]:
        db.execute("INSERT INTO places VALUES (?, ?, ?)", (uid, at, *vault.put(db, [place])))


def places(db: Connection, gallery: int, subjects: Sequence[int]) -> dict[float, str]:
    """Those of these subjects' copies and of all backups, by their time."""
    rows = db.execute(
        "SELECT at, data FROM places JOIN vault ON id = place"
        f" WHERE subject_uid IN (SELECT {_STORE} UNION ALL SELECT * FROM {_OF_SUBJECTS})",
        (gallery, json.dumps(subjects)),
    )
    return dict(rows.fetchall())


def erase(db: Connection, gallery: int, subjects: Sequence[int]) -> None:
    query = f"DELETE FROM places WHERE subject_uid IN {_OF_SUBJECTS} RETURNING place"
    vault.blank(db, [id for (id,) in db.execute(query, (gallery, json.dumps(subjects))).fetchall()])
