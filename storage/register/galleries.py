"""Galleries: their settings, their counts, and the head of their change log."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from ..basics import Connection
from ..errors import NotFoundError
from ..tables import table

_COLUMNS = "id, name, matchers, keep_images, subjects, head, fields, second_opinion"


@dataclass(frozen=True)
class GalleryRow:
    id: int
    name: str
    matchers: dict[str, str]  # modality -> matcher spec, once chosen or first used
    keep_images: bool
    subjects: int
    head: int  # rises with every change to a subject
    fields: list[str]  # their names, in the order of their first use
    second_opinion: bool  # a case takes two verdicts


def _row(values: tuple) -> GalleryRow:
    id, name, matchers, keep_images, subjects, head, fields, second_opinion = values
    settings = json.loads(matchers), bool(keep_images)
    return GalleryRow(id, name, *settings, subjects, head, json.loads(fields), bool(second_opinion))


def every(db: Connection) -> list[GalleryRow]:
    query = f"SELECT {_COLUMNS} FROM galleries WHERE NOT deleted ORDER BY name"
    return [_row(row) for row in db.execute(query)]


def by_id(db: Connection, id: int) -> GalleryRow:
    return _row(db.execute(f"SELECT {_COLUMNS} FROM galleries WHERE id = ?", (id,)).fetchone())


def find(db: Connection, name: str) -> GalleryRow | None:
    row = db.execute(f"SELECT {_COLUMNS} FROM galleries WHERE name = ?", (name,)).fetchone()
    return row and _row(row)


def get(db: Connection, name: str) -> GalleryRow:
    if gallery := find(db, name):
        return gallery
    known = ", ".join(gallery.name for gallery in every(db))
    raise NotFoundError(f"there is no gallery named {name!r}; the store has {known}", "no_gallery")


def ensure(db: Connection, name: str) -> GalleryRow:
    db.execute("INSERT OR IGNORE INTO galleries (name) VALUES (?)", (name,))
    return get(db, name)


def choose_matchers(db: Connection, gallery: int, specs: dict[str, str]) -> None:
    db.execute(
        "UPDATE galleries SET matchers = json_patch(matchers, ?) WHERE id = ?",
        (json.dumps(specs), gallery),
    )


def set_keep_images(db: Connection, gallery: int, keep: bool) -> None:
    table(db, "galleries").update(gallery, {"keep_images": keep})


def set_second_opinion(db: Connection, gallery: int, wanted: bool) -> None:
    table(db, "galleries").update(gallery, {"second_opinion": wanted})


def tallies(db: Connection, gallery: int) -> dict[tuple[str, str], int]:
    """How many samples there are of each modality and matcher stamp."""
    rows = db.execute(
        "SELECT modality, stamp, samples FROM tallies WHERE gallery = ? AND samples", (gallery,)
    )
    return {(modality, stamp): samples for modality, stamp, samples in rows}


def log_change(db: Connection, gallery: int, subjects: Iterable[int], growth: int = 0) -> None:
    """Tell resident galleries to read these subjects again."""
    (head,) = db.execute(
        "UPDATE galleries SET head = head + 1, subjects = subjects + ? WHERE id = ? RETURNING head",
        (growth, gallery),
    ).fetchall()[0]
    db.executemany(
        "UPDATE subjects SET changed = ? WHERE gallery = ? AND number = ?",
        [(head, gallery, subject) for subject in subjects],
    )


def changed_since(db: Connection, gallery: int, head: int) -> list[int]:
    rows = db.execute(
        "SELECT number FROM subjects INDEXED BY subjects_by_change"
        " WHERE gallery = ? AND changed > ?",
        (gallery, head),
    )
    return sorted(number for (number,) in rows)
