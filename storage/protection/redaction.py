"""Takes an id out of the ledger, and leaves other people's results as they are."""

import re
import time
from typing import Any

import msgspec

from .. import vault
from ..database import Connection, Store
from ..ledger import notes
from ..ledger.notes import GAP
from ..register import subjects
from ..register.galleries import GalleryRow

# An id shorter than this may be anyone's file number or a year, so it is not looked for in paths.
TELLING_DIGITS, TELLING_LETTERS = 6, 4
BATCH = 250  # notes in one commit
PAUSE_SECONDS = 0.02  # between commits, since SQLite's writers poll for the lock and do not queue

_ID_FIELDS = {"subject", "subjects", "other", "probe"}
_TEXT_FIELDS = {"probe", "file", "error"}
_OURS = "EXISTS (SELECT 1 FROM jobs WHERE jobs.id = job AND gallery = :gallery)"
_WAITING = f"bucket = :bucket AND instr(data, CAST(:name AS BLOB)) AND {_OURS}"


class Redactor:
    def __init__(self, db: Connection, gallery: GalleryRow, name: str) -> None:
        self._db, self._gallery, self._name = db, gallery, name
        self._values = {"gallery": gallery.name, "name": name, "bucket": vault.bucket(name)}
        # Messages give an id after the word "subject": in quotes, or as their last word.
        self._cited = re.compile(rf"(?<=subject )({re.escape(repr(name))}|{re.escape(name)} *$)")
        self._word = re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])")
        self._telling = len(name) >= (TELLING_DIGITS if name.isdigit() else TELLING_LETTERS)

    def finds_inputs(self) -> bool:
        query = f"SELECT 1 FROM inputs WHERE {_WAITING}"
        return bool(self._db.execute(query, self._values).fetchone())

    def finds_anything(self) -> bool:
        return self.finds_inputs() or any(self._redacted(id) for id in self._suspects())

    def redact_older(self, store: Store, before: int) -> None:
        """Redact the notes before this one, in short commits that let searches through."""
        ids = [id for id in self._suspects() if id < before]
        for start in range(0, len(ids), BATCH):
            time.sleep(PAUSE_SECONDS)
            with store.write():
                self._redact(ids[start : start + BATCH])

    def redact_rest(self, since: int) -> None:
        """Redact the notes from this one on, and empty the inputs that wait under the id."""
        self._redact(self._suspects(since))
        query = f"UPDATE inputs SET data = x'', bucket = 0 WHERE {_WAITING} RETURNING job"
        jobs = set(self._db.execute(query, self._values))
        # A closing task has read all its job's inputs, such as an index's pool, so it starts again.
        self._db.executemany(
            "UPDATE tasks SET state = 'queued' WHERE job = ? AND closing AND state = 'running'",
            jobs,
        )

    def _suspects(self, since: int = 0) -> list[int]:
        """The notes that may mention the id. Each form costs one more pass over their text."""
        name = self._name
        forms = {name if self._telling else f"subject {name}", f"subject {name!r}"}
        forms |= {*map(_escaped, forms), f'"{_escaped(name)}"'}
        forms -= {form for form in forms for part in forms - {form} if part in form}
        needles = {f"form{n}": form for n, form in enumerate(forms)}
        holds = " OR ".join(f"instr(data, :{key})" for key in needles)
        query = f"SELECT id FROM notes WHERE id >= :since AND ({holds}) AND {_OURS}"
        return [id for (id,) in self._db.execute(query, self._values | needles | {"since": since})]

    def _redact(self, ids: list[int]) -> None:
        for id in ids:
            if change := self._redacted(id):
                notes.overwrite(self._db, id, *change)

    def _redacted(self, id: int) -> tuple[str, str] | None:
        """A note's text as it is and as it should be, if they differ."""
        row = self._db.execute("SELECT data FROM notes WHERE id = ? AND job NOT NULL", (id,))
        for (old,) in row.fetchall():
            try:
                value = msgspec.json.decode(old)
            except msgspec.DecodeError:  # a job's error is plain text
                clean = self._text(old, "")
                return (old, clean) if clean != old else None
            if (clean := self._value(value, "", "")) != value:
                return old, msgspec.json.encode(clean).decode()
        return None

    def _value(self, value: Any, field: str, owner: str) -> Any:
        """`owner` is the subject or the probe that the enclosing record is about."""
        if isinstance(value, dict):
            owner = str(value.get("subject") or value.get("probe") or owner)
            return {key: self._value(item, key, owner) for key, item in value.items()}
        if isinstance(value, list):
            return [self._value(item, field, owner) for item in value]
        if not (value and isinstance(value, str)):
            return value
        if field in _ID_FIELDS and value == self._name:
            return GAP
        if field in _TEXT_FIELDS:
            return GAP if owner == self._name else self._text(value, owner)
        return value

    def _text(self, text: str, owner: str) -> str:
        text = self._cited.sub(GAP, text)
        if not self._telling or (self._name in owner and self._is_enrolled(owner)):
            return text
        return self._word.sub(GAP, text)

    def _is_enrolled(self, name: str) -> bool:
        return subjects.find(self._db, self._gallery.id, name) is not None


def _escaped(text: str) -> str:
    return msgspec.json.encode(text).decode()[1:-1]
