"""Finds subjects by text. Each has a line of their id and fields, folded, on a page of many.

Searching the pages' bytes takes some tens of nanoseconds a subject, and finds any part of a word.
An index of words would be quicker still, but would leave them behind in its b-tree (see `vault`).
"""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from .. import vault
from ..basics import Connection
from . import galleries

LINES = 1024
_FIRST_MARK = 0xE000  # a character of private use says which field follows
_END = "\x1f"
# Latin, Greek and Cyrillic accents, and the vowel points of Hebrew and Arabic, are often left out.
_IGNORED = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u0652\u0640\u200c\u200d\ue000-\uf8ff]")
_PLAIN = str.maketrans("\u0131\xf8\u0142\u0111\u2019", "iold'")  # these do not decompose


def fold(text: str) -> str:
    """The text without the differences of case, accents and spacing."""
    if not text.isascii():
        text = _IGNORED.sub("", unicodedata.normalize("NFKD", text.casefold())).translate(_PLAIN)
    return " ".join(text.lower().split())


def build(db: Connection, gallery: int) -> None:
    query = "SELECT number FROM subjects WHERE gallery = ? AND name ORDER BY number"
    refresh(db, gallery, [number for (number,) in db.execute(query, (gallery,))])


def refresh(db: Connection, gallery: int, numbers: Iterable[int]) -> None:
    """Write these subjects' lines again, from their ids and fields as they are now."""
    marks = _marks(galleries.by_id(db, gallery).fields)
    for page, own in groupby(sorted(numbers), lambda number: number // LINES):
        query = "SELECT data FROM directory WHERE gallery = ? AND page = ?"
        row = db.execute(query, (gallery, page)).fetchone()
        lines = vault.unpadded(row[0]).split(b"\n") if row else [b""] * LINES
        for number, name, fields in db.execute(
            "SELECT number, names.data, fields.data FROM json_each(?2) CROSS JOIN subjects"
            " ON gallery = ?1 AND number = value LEFT JOIN vault AS names ON names.id = name"
            " LEFT JOIN vault AS fields ON fields.id = subjects.fields",
            (gallery, json.dumps(list(own))),
        ):
            cells = [marks[key] + fold(text) for key, text in json.loads(fields or "{}").items()]
            lines[number % LINES] = _END.join([fold(name or ""), *cells, ""]).encode()
        db.execute(
            "INSERT INTO directory VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET data = excluded.data",
            (gallery, page, vault.padded(b"\n".join(lines))),
        )


def with_words(db: Connection, gallery: int, text: str) -> Iterator[int]:
    """The subjects whose id or fields hold every word of the text, merged ones included."""
    words = sorted(set(fold(text).encode(errors="replace").split()), key=len, reverse=True)
    return _holding(db, gallery, words) if words else iter(())


def with_values(db: Connection, gallery: int, values: Mapping[str, str]) -> Iterator[int]:
    """The subjects whose fields have all of these values, merged ones included."""
    marks = _marks(galleries.by_id(db, gallery).fields)
    cells = [(marks[key] + fold(text) + _END).encode() for key, text in values.items()]
    return _holding(db, gallery, cells)


def _marks(fields: Sequence[str]) -> dict[str, str]:
    return {name: chr(_FIRST_MARK + place) for place, name in enumerate(fields)}


def _holding(db: Connection, gallery: int, needles: list[bytes]) -> Iterator[int]:
    query = "SELECT page, data FROM directory WHERE gallery = ? ORDER BY page"
    for page, padded in db.execute(query, (gallery,)):
        data = vault.unpadded(padded)
        if not all(needle in data for needle in needles):
            continue
        rarest = min(needles, key=data.count) if len(needles) > 1 else needles[0]
        number, end = page * LINES, 0
        while (at := data.find(rarest, end)) >= 0:
            number += data.count(b"\n", end, at)
            start, end = data.rfind(b"\n", 0, at) + 1, data.find(b"\n", at)
            end = len(data) if end < 0 else end
            if len(needles) == 1 or all(data.find(one, start, end) >= 0 for one in needles):
                yield number
