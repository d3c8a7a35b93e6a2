"""What is fitted to a gallery: index generations with their codes, calibrations, filter banks."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from .. import vault
from ..database import Connection
from .subjects import AMONG


class ModelKind(StrEnum):
    INDEX = "index"
    CALIBRATION = "calibration"
    PRIOR = "prior"  # a calibration from samples outside the gallery, which its own start from
    FILTER_BANK = "filter-bank"


class ModelState(StrEnum):
    BUILDING = "building"  # beside the live one, not yet used
    LIVE = "live"
    RETIRED = "retired"  # replaced; its codes are being dropped
    STALE = "stale"  # out of use, as when a member was erased; its recipe says how to fit it again


@dataclass(frozen=True)
class Model:
    id: int
    gallery: int
    kind: str
    modality: str  # empty for a filter bank, which spans them
    stamp: str
    state: str
    fitted_on: int
    recipe: str


def of_gallery(db: Connection, gallery: int, *states: ModelState) -> list[Model]:
    query = f"SELECT * FROM models WHERE gallery = ? AND state {AMONG} ORDER BY id"
    return [Model(*row) for row in db.execute(query, (gallery, json.dumps(states)))]


def state_of(db: Connection, model: int) -> str | None:
    row = db.execute("SELECT state FROM models WHERE id = ?", (model,)).fetchone()
    return row and row[0]


def data(db: Connection, model: int) -> bytes:
    query = "SELECT data FROM model_data WHERE model = ?"
    return vault.unpadded(db.execute(query, (model,)).fetchone()[0])


def begin(db: Connection, model: Model, data: bytes, buckets: Iterable[int]) -> int:
    """Store a model, not yet live, and return its id. `buckets` are its members' ids, hashed."""
    id = db.execute(
        "INSERT INTO models VALUES (NULL, ?, ?, ?, ?, 'building', ?, ?)",
        (model.gallery, model.kind, model.modality, model.stamp, model.fitted_on, model.recipe),
    ).lastrowid
    db.execute("INSERT INTO model_data VALUES (?, ?)", (id, vault.padded(data)))
    db.executemany("INSERT INTO model_members VALUES (?, ?)", [(b, id) for b in set(buckets)])
    if model.kind == ModelKind.INDEX:
        db.execute(f"CREATE TABLE codes_{id} (sample INTEGER PRIMARY KEY, code BLOB)")
    return id


def make_live(db: Connection, model: int) -> None:
    """Swap a model in, and retire the ones that it replaces, abandoned builds included."""
    db.execute(
        "UPDATE models SET state = 'retired' WHERE (id < ?1 OR state = 'live')"
        " AND (gallery, kind, modality) ="
        " (SELECT gallery, kind, modality FROM models WHERE id = ?1)",
        (model,),
    )
    db.execute("UPDATE models SET state = 'live' WHERE id = ?", (model,))


def retire(db: Connection, model: int) -> None:
    db.execute("UPDATE models SET state = 'retired' WHERE id = ?", (model,))


def make_stale(db: Connection, model: int) -> None:
    """Take a model out of use and drop its data. If it was live, it is to be fitted again."""
    db.execute(
        "UPDATE models SET state = iif(state IN ('live', 'stale'), 'stale', 'retired')"
        " WHERE id = ?",
        (model,),
    )
    _drop_data(db, model)


def erase_member(db: Connection, gallery: int, bucket: int) -> None:
    query = (
        "SELECT id FROM model_members JOIN models ON id = model WHERE bucket = ? AND gallery = ?"
    )
    for (model,) in db.execute(query, (bucket, gallery)).fetchall():
        make_stale(db, model)


def drop_some(db: Connection, model: Model, limit: int = 10_000) -> bool:
    """Drop a part of a model that is out of use, in a short commit. True when nothing is left."""
    if model.id in _with_codes(db):
        table = f"codes_{model.id}"
        query = f"DELETE FROM {table} WHERE sample IN (SELECT sample FROM {table} LIMIT ?)"
        if db.execute(query, (limit,)).rowcount == limit:
            return False
        db.execute(f"DROP TABLE {table}")
    _drop_data(db, model.id)
    db.execute("DELETE FROM models WHERE id = ? AND state = 'retired'", (model.id,))
    return True


def _drop_data(db: Connection, model: int) -> None:
    db.execute("DELETE FROM model_data WHERE model = ?", (model,))
    db.execute("DELETE FROM model_members WHERE model = ?", (model,))


def _with_codes(db: Connection) -> list[int]:
    rows = db.execute("SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB 'codes_*'")
    return [int(name.removeprefix("codes_")) for (name,) in rows]


def add_codes(db: Connection, model: int, codes: Iterable[tuple[int, bytes]]) -> None:
    """Append codes, in the order of their samples' ids, skipping samples erased meanwhile."""
    db.executemany(f"INSERT INTO codes_{model} SELECT id, ?2 FROM samples WHERE id = ?1", codes)


def codes(db: Connection, model: int, samples: Sequence[int]) -> list[bytes | None]:
    """Each sample's code, or None where it has none."""
    rows = db.execute(
        f"SELECT code FROM json_each(?) LEFT JOIN codes_{model} ON sample = value",
        (json.dumps(list(samples)),),
    )
    return [code for (code,) in rows]


def blank_codes(db: Connection, samples: Sequence[int]) -> None:
    for model in _with_codes(db):
        query = f"UPDATE codes_{model} SET code = NULL WHERE sample {AMONG}"
        db.execute(query, (json.dumps(list(samples)),))
