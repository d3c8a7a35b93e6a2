"""Keeps personal bytes where erasing them leaves no copy.

`secure_delete` zeroes a deleted row, but when SQLite rebalances a b-tree it can leave older copies
of live rows in a page's unused space, and those outlast the row. Only VACUUM removes them, at a
cost that grows with the store. So personal bytes are kept in one of two ways:

- in a table that is only appended to, blanked and overwritten at the same length, since none of
  those moves a row to another page: the vault, codes, and the ledger's notes;
- behind `padded`, so that they lie on overflow pages, which never move: job inputs, and models.
"""

import zlib
from collections.abc import Iterable, Sequence

from .basics import PAGE_SIZE, Connection


def put(db: Connection, blobs: Sequence[bytes | str | None]) -> list[int | None]:
    """Store each blob, and return its id. None stays None."""
    last = db.execute("SELECT coalesce(max(id), 0) FROM vault").fetchone()[0]
    ids = [None if blob is None else id for id, blob in enumerate(blobs, last + 1)]
    rows = [(id, _crc(blob), blob) for id, blob in enumerate(blobs, last + 1) if blob is not None]
    db.executemany("INSERT INTO vault VALUES (?, ?, ?)", rows)
    return ids


def blank(db: Connection, ids: Iterable[int | None]) -> None:
    query = "UPDATE vault SET checksum = NULL, data = NULL WHERE id = ?"
    db.executemany(query, [(id,) for id in ids])


def damaged(db: Connection) -> list[int]:
    """The blobs that are not as they were stored. SQLite's own check does not look inside them."""
    rows = db.execute("SELECT id, checksum, CAST(data AS BLOB) FROM vault WHERE checksum NOT NULL")
    return [id for id, checksum, data in rows if not is_intact(data, checksum)]


def is_intact(data: bytes | None, checksum: int | None) -> bool:
    return data is not None and zlib.crc32(data) == checksum


def padded(data: bytes) -> bytes:
    return bytes(PAGE_SIZE) + data


def unpadded(data: bytes) -> bytes:
    return data[PAGE_SIZE:]


def bucket(name: str) -> int:
    """A hash to find a subject id by, so that no index holds the id itself. Ids may share one."""
    return _crc(name)


def _crc(blob: bytes | str) -> int:
    return zlib.crc32(blob.encode() if isinstance(blob, str) else blob)
