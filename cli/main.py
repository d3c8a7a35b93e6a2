"""The `idsieve` command."""

import atexit
import gc
import io
import os
import signal
import sys
from typing import Annotated

import typer

from . import (
    accounts,
    cases,
    demo,
    identify,
    jobs,
    models,
    safekeeping,
    services,
    serving,
    subjects,
    summary,
)
from .session import group

app = group("Who is this, and is this person already enrolled? From faces, fingers and palms.")
for part in (identify, subjects, summary, models, safekeeping, services, serving, demo):
    app.add_typer(part.app)
app.add_typer(subjects.subject_app, name="subject")
app.add_typer(subjects.gallery_app, name="gallery")
app.add_typer(models.index_app, name="index")
app.add_typer(jobs.app, name="job")
app.add_typer(cases.app, name="case")
app.add_typer(accounts.user_app, name="user")
app.add_typer(accounts.token_app, name="token")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"idsieve {version('idsieve')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None: ...


def main() -> None:
    # Work is spread over the cores already, and BLAS's idle threads would spin on them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Collecting garbage during imports and at exit would take a tenth of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    app(prog_name="idsieve")


if __name__ == "__main__":
    main()
