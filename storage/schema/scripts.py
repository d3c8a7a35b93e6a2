"""Runs SQL that sqlite-utils has no call for: triggers, partial indexes, WITHOUT ROWID."""

import textwrap

from sqlite_utils import Database


def run(db: Database, script: str) -> None:
    """`executescript` would commit the caller's transaction. Blank lines separate statements."""
    for statement in textwrap.dedent(script).strip().split("\n\n"):
        db.execute(statement)
