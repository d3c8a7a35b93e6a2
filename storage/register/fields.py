"""Fields: named texts about a subject, such as a name or a site."""

import json
from collections.abc import Iterable, Mapping

from ..database import Connection
from ..errors import StoreError
from . import directory, galleries, subjects
from .subjects import AMONG

MAX_FIELDS = 200  # of one gallery


def own(db: Connection, gallery: int, numbers: Iterable[int]) -> dict[int, dict[str, str]]:
    """What was stored under each of these very subjects, for those that have any."""
    rows = db.execute(
        "SELECT number, data FROM subjects JOIN vault ON vault.id = fields"
        f" WHERE gallery = ? AND number {AMONG}",
        (gallery, json.dumps(list(numbers))),
    )
    return {number: json.loads(data) for number, data in rows}


def of(db: Connection, gallery: int, number: int) -> dict[str, str]:
    """A subject's fields. Those merged into them fill in what they lack."""
    family = subjects.family(db, gallery, number)
    stored, joined = own(db, gallery, family), dict[str, str]()
    for member in family:
        joined |= {key: text for key, text in stored.get(member, {}).items() if key not in joined}
    return joined


def change(db: Connection, gallery: int, changes: Mapping[int, Mapping[str, str]]) -> list[int]:
    """Set each subject's fields, or with an empty text remove one. Returns who was changed."""
    names = galleries.by_id(db, gallery).fields
    used = (key for one in changes.values() for key, text in one.items() if text)
    if new := [key for key in dict.fromkeys(used) if key not in names]:
        if len(names := names + new) > MAX_FIELDS:
            raise StoreError(f"a gallery takes at most {MAX_FIELDS} fields", "too_large")
        db.execute("UPDATE galleries SET fields = ? WHERE id = ?", (json.dumps(names), gallery))
    before, changed = own(db, gallery, changes), []
    for number, given in changes.items():
        joined = before.get(number, {}) | dict(given)
        after = {key: joined[key] for key in names if joined.get(key)}
        if after != before.get(number, {}):
            text = json.dumps(after, ensure_ascii=False) if after else None
            subjects.replace_blob(db, gallery, number, "fields", text)
            changed.append(number)
    directory.refresh(db, gallery, changed)
    return changed


def having(db: Connection, gallery: int, values: Mapping[str, str]) -> list[int]:
    """The subjects whose fields, as `of` gives them, have all these values."""
    wanted = {key: directory.fold(text) for key, text in values.items()}
    found = set(directory.with_values(db, gallery, values))
    query = (
        "SELECT number, merged_into FROM subjects INDEXED BY subjects_merged"
        " WHERE gallery = ? AND merged_into IS NOT NULL"
    )
    merges = dict(db.execute(query, (gallery,)).fetchall())
    for keeper in set(merges.values()) - merges.keys() - found:
        joined = of(db, gallery, keeper)
        if all(directory.fold(joined.get(key, "")) == text for key, text in wanted.items()):
            found.add(keeper)
    return sorted(found - merges.keys())
