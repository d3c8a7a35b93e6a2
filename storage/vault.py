"""Keeps personal bytes where erasing them leaves no copy.

`secure_delete` zeroes a deleted row, but when SQLite rebalances a b-tree it can leave older copies
of live rows in a page's unused space, and those outlast the row. Only VACUUM removes them, at a
cost that grows with the store. So personal bytes are kept in one of three ways:

- in a table that is only appended to and blanked, which never rebalances: the vault, and codes;
- behind `padded`, so that they lie on overflow pages, which never move: job inputs, and models;
- in a small table that `rewrite` copies afresh at each erasure: jobs, and their outcomes.
"""

import zlib
from collections.abc import Iterable, Sequence

from .database import PAGE_SIZE, Connection


def put(db: Connection, blobs: Sequence[bytes | str | None]) -> list[int | None]:
    """Store each blob, and return its id. None stays None."""
    last = db.execute("SELECT coalesce(max(id), 0) FROM vault").fetchone()[0]
    ids = [None if blob is None else id for id, blob in enumerate(blobs, last + 1)]
    rows = [row for row in zip(ids, blobs, strict=True) if row[0]]
    db.executemany("INSERT INTO vault VALUES (?, ?)", rows)
    return ids


def blank(db: Connection, ids: Iterable[int | None]) -> None:
    db.executemany("UPDATE vault SET data = NULL WHERE id = ?", [(id,) for id in ids])


def padded(data: bytes) -> bytes:
    return bytes(PAGE_SIZE) + data


def unpadded(data: bytes) -> bytes:
    return data[PAGE_SIZE:]


def rewrite(db: Connection, table: str) -> None:
    db.execute(f"CREATE TEMP TABLE rewritten AS SELECT * FROM {table}")
    db.execute(f"DELETE FROM {table}")  # with no WHERE, this frees and zeroes every page
    db.execute(f"INSERT INTO {table} SELECT * FROM rewritten")
    db.execute("DROP TABLE rewritten")


def bucket(name: str) -> int:
    """A hash to find a subject id by, so that no index holds the id itself."""
    return zlib.crc32(name.encode())
