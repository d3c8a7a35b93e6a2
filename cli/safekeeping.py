"""The commands on a whole store: backup, restore, check, rekey and audit."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ..workers.admin import backups
from ..workers.sources import subject_id
from . import options as opt
from .session import Exit, Session, command, group
from .terminal import count, table, warn, when

app = group("")

BackupFile = Annotated[Path, typer.Argument(metavar="FILE", help="The backup's file.")]


@command(app, "idsieve backup register-2027-01.db")
def backup(session: Session, file: BackupFile) -> None:
    """Copy the whole store to a new file, also while it runs."""
    written = backups.backup(session.settings, file)
    session.show({"backup": str(written)}, f"Wrote {written}")


@command(app, "idsieve restore register-2027-01.db")
def restore(session: Session, file: BackupFile, yes: opt.Yes = False) -> None:
    """Replace the store by a backup. Whoever was deleted since stays deleted."""
    session.confirm("Replace the store? What was enrolled after the backup is lost.", yes)
    result = backups.restore(session.settings, file)
    for other in result.unread:
        warn(f"{other} could not be read. If it is a later backup, its erasures were not applied.")
    session.show(
        {name: value for name, value in asdict(result).items() if value != ()},
        f"Restored {count(result.subjects, 'subject')}; {result.erased_again:,} in the backup were"
        f" erased again, and {result.dropped:,} enrolled after it are gone.",
    )


@command(app, "idsieve check")
def check(session: Session) -> Exit:
    """Verify the database, and that index codes agree with their templates."""
    result = backups.check(session.settings)
    sound = f"The store is sound; {count(result.codes, 'index code')} agree with their templates."
    session.show(result, *(result.problems or [sound]))
    return Exit.DONE if result.ok else Exit.FAILED


@command(app, "IDSIEVE_NEW_KEY_FILE=new.key idsieve rekey")
def rekey(session: Session) -> None:
    """Encrypt the store under the key in IDSIEVE_NEW_KEY_FILE or IDSIEVE_NEW_KEY."""
    backups.rekey(session.settings)
    session.show(
        {"encrypted": True}, "The store has the new key. Earlier backups keep the old one."
    )


@command(app, "idsieve audit --subject 007")
def audit(
    session: Session,
    subject: Annotated[str | None, typer.Option(metavar="ID", help="Only this subject's.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, metavar="N", help="The last N.")] = 1000,
) -> None:
    """Show who did what, and when."""
    with session.register() as register:
        events = register.events(limit, subject and subject_id(subject))
    rows = (
        (when(e.at), e.actor, e.action, "(erased)" if e.erased else e.subject or "", e.job or "")
        for e in events
    )
    session.show(events, *table(("when", "who", "what", "subject", "job"), rows))
