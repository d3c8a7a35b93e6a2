"""`idsieve summary`: how much was done, day by day."""

from dataclasses import astuple, fields
from datetime import datetime
from typing import Annotated

import typer

from ..workers.admin.summary import Counts, summarise
from .session import Session, command, group
from .terminal import print_csv, table

app = group("")


@command(app, "idsieve summary --since 2027-01-01 --by site")
def summary(
    session: Session,
    since: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help="The first day, as YYYY-MM-DD."),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Count each of its values apart.")
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Count enrollments, decisions and cases by day."""
    with session.register() as register:
        found = summarise(register, since and since.date(), by)
    counted = [column.name for column in fields(Counts)][2:]
    header = ["day", *([by] if by else []), *counted]
    rows = [[one.day, *([one.value or ""] if by else []), *astuple(one)[2:]] for one in found]
    if csv:
        print_csv(header, rows)
        return
    totals = [sum(getattr(one, name) for one in found) for name in counted]
    session.show(found, *table(header, [*rows, ["all", *[""] * bool(by), *totals]]))
