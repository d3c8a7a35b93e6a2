"""The schema, as sqlite-utils migrations. A released migration never changes; add the next one.

`PRAGMA user_version` counts the applied ones, so opening a current store does not import this.
"""

from typing import Any

from sqlite_utils import Database, Migrations

from .format1 import m001_galleries_and_ledger
from .format2 import m002_cases_fields_and_accounts

migrations = Migrations("idsieve")
for migration in (m001_galleries_and_ledger, m002_cases_fields_and_accounts):
    migrations()(migration)


def migrate(connection: Any) -> None:
    """Apply what is pending, inside the caller's transaction."""
    db = Database(connection, execute_plugins=False)
    migrations.apply(db)
    db.execute(f"PRAGMA user_version = {len(migrations.applied(db))}")
