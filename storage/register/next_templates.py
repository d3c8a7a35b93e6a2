"""Templates of a gallery's next matcher, made beside the live ones and swapped in all at once.

A trigger erases each with its sample.
"""

from .. import vault
from ..database import Connection
from . import galleries

_OF_TRAIT = "SELECT id FROM samples WHERE gallery = ?1 AND modality = ?2"


def awaiting(
    db: Connection, gallery: int, modality: str, stamp: str, after: int, limit: int
) -> list[int]:
    """The first samples that have a kept image, and no template of this stamp yet."""
    rows = db.execute(
        "SELECT id FROM samples NOT INDEXED LEFT JOIN next_templates AS next ON sample = id"
        " WHERE id > ? AND gallery = ? AND modality = ? AND crop IS NOT NULL"
        " AND samples.stamp != ?4 AND next.stamp IS NOT ?4 ORDER BY id LIMIT ?",
        (after, gallery, modality, stamp, limit),
    )
    return [id for (id,) in rows]


def count_without_image(db: Connection, gallery: int, modality: str, stamp: str) -> int:
    query = f"SELECT count(*) FROM ({_OF_TRAIT} AND stamp = ?3 AND crop IS NULL)"
    return db.execute(query, (gallery, modality, stamp)).fetchone()[0]


def add(db: Connection, sample: int, stamp: str, data: bytes, quality: float) -> None:
    """Nothing is stored if the sample was erased meanwhile."""
    if db.execute("SELECT 1 FROM samples WHERE id = ?", (sample,)).fetchone():
        query = "DELETE FROM next_templates WHERE sample = ? RETURNING template"
        vault.blank(db, [id for (id,) in db.execute(query, (sample,)).fetchall()])
        values = sample, stamp, quality, *vault.put(db, [data])
        db.execute("INSERT INTO next_templates VALUES (?, ?, ?, ?)", values)


def swap_in(db: Connection, gallery: int, modality: str, stamp: str) -> int:
    """Put those of this stamp in their samples' place, and erase all others. Returns how many."""
    ours = "id = sample AND gallery = ?1 AND modality = ?2"
    db.execute(
        "UPDATE vault SET checksum = NULL, data = NULL WHERE id IN ("
        " SELECT iif(next.stamp = ?3, samples.template, next.template)"
        f" FROM next_templates AS next CROSS JOIN samples ON {ours})",
        (gallery, modality, stamp),
    )
    swapped = db.execute(
        "UPDATE samples SET (stamp, template, quality) = (next.stamp, next.template, next.quality)"
        f" FROM next_templates AS next WHERE {ours} AND next.stamp = ?3",
        (gallery, modality, stamp),
    ).rowcount
    db.execute(f"DELETE FROM next_templates WHERE sample IN ({_OF_TRAIT})", (gallery, modality))
    galleries.log_change(db, gallery, [])
    return swapped
