"""sqlite-utils, for whatever no search, enrollment or page waits for. It is slow to import."""

from typing import TYPE_CHECKING

from .basics import Connection

if TYPE_CHECKING:
    from sqlite_utils.db import Table


def table(db: Connection, name: str) -> "Table":
    """Its calls join the transaction that the connection is in."""
    from sqlite_utils import Database

    return Database(db, recursive_triggers=False, execute_plugins=False).table(name)
