"""The `idsieve` command."""

import atexit
import gc
import io
import os
import signal
import sys
from pkgutil import resolve_name
from typing import Annotated

import typer

# Loading every command would take a fifth of a short one, so each is listed with its module.
COMMANDS = {
    "identify": ("enroll", "search", "verify", "dedup"),
    "subjects": ("delete",),
    "summary": ("summary",),
    "models": ("train", "reextract", "calibrate", "models", "evaluate"),
    "safekeeping": ("backup", "restore", "check", "rekey", "audit"),
    "services": ("up", "worker", "status"),
    "serving": ("serve",),
    "demo": ("demo",),
}
GROUPS = {
    "subject": "subjects:subject_app",
    "gallery": "subjects:gallery_app",
    "index": "models:index_app",
    "job": "jobs:app",
    "case": "cases:app",
    "user": "accounts:user_app",
    "token": "accounts:token_app",
}


def build_app(word: str = "") -> typer.Typer:
    """With all commands, unless `word` names one, or a group."""
    from .session import group

    app = group("Who is this, and is this person already enrolled? From faces, fingers and palms.")
    app.callback()(_options)
    known = word in GROUPS or any(word in names for names in COMMANDS.values())
    for module, names in COMMANDS.items():
        if word in names or not known:
            app.add_typer(resolve_name(f"{__package__}.{module}:app"))
    for name, place in GROUPS.items():
        if word == name or not known:
            app.add_typer(resolve_name(f"{__package__}.{place}"), name=name)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"idsieve {version('idsieve')}")
        raise typer.Exit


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
    build_app(*sys.argv[1:2])(prog_name="idsieve")


if __name__ == "__main__":
    main()
