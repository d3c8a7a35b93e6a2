"""`idsieve demo`: the main job from end to end, on generated people."""

import signal
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ..biometrics.answers import Mode, SearchOptions
from ..biometrics.index.settings import IndexSettings
from ..web.listening import Listening
from ..workers.client import Client
from ..workers.requests import BuildIndex, Enroll, Search
from ..workers.settings import Settings
from ..workers.sources import list_source
from .outcomes import show
from .serving import announce
from .session import Exit, Session, command, group
from .terminal import table

app = group("")

ENROLLED, PROBES = range(1, 41), range(35, 43)
NEXT_STEPS = (
    "Now try your own images, laid out FOLDER/SUBJECT/FILE:",
    "  idsieve enroll FOLDER --modality face      # or finger, or palm",
    "  idsieve search --face PHOTO",
    "  idsieve status",
)


@command(app, "idsieve demo --desk")
def demo(
    session: Session,
    desk: Annotated[
        bool, typer.Option("--desk", help="Open the desk on them, with cases waiting.")
    ] = False,
) -> Exit:
    """Enroll and search generated people, in a scratch store unless --store names one."""
    from ..workers.admin.demo import workers_if_possible, write_people

    if desk:
        return _desk(session)

    def tell(*lines: str) -> None:
        if not session.json:
            session.show(None, *lines)

    with tempfile.TemporaryDirectory(prefix="idsieve-demo-") as scratch:
        folder = Path(scratch)
        settings = session.settings if session.store else Settings(folder / "store")
        with workers_if_possible(settings) as queued, Client(settings, "demo") as client:
            path = (
                "through Redis and Celery" if queued else "in-process, with no Redis server on PATH"
            )
            tell(
                f"Running {path}.",
                f"Generating {len(ENROLLED)} synthetic people: a finger and a palm each.",
            )
            enrolled = client.run(
                Enroll(), list_source(write_people(folder / "first", ENROLLED, 0))
            )
            indexed = client.run(BuildIndex(IndexSettings()))
            for result in () if session.json else (enrolled, indexed):
                show(result, session)
            probes = list_source(write_people(folder / "second", PROBES, 1))
            found = client.run(Search(SearchOptions(mode=Mode.HAMMING)), probes).found
    rows = [
        (
            one.probe,
            "yes" if int(one.probe) in ENROLLED else "no",
            one.decision,
            best.subject,
            f"{best.score:.0f}",
        )
        for one in found
        for best in one.candidates[:1]
    ]
    tell(
        "Searching with new impressions:",
        *table(("person", "enrolled", "decision", "best", "score"), rows, "  "),
    )
    session.show(
        {"through_redis": queued, "enrolled": enrolled, "searches": found}, "", *NEXT_STEPS
    )
    return Exit.DONE


def _desk(session: Session) -> Exit:
    import webbrowser

    from ..web import server
    from ..workers.admin.demo import fill_desk

    def ready(url: str) -> None:
        link = announce(
            session,
            settings,
            url,
            f"The desk is at {url}. Ctrl-C stops it.",
            f"Fingers and palms to try at its counter are in {visitors}.",
        )
        if sys.stdout.isatty():  # some browsers do not return, and the server must start
            address = link or f"{url}/?g=demo"
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the scratch store goes
    with tempfile.TemporaryDirectory(prefix="idsieve-demo-") as scratch:
        settings = session.settings if session.store else Settings(Path(scratch) / "store")
        visitors = Path(scratch) / "visitors"
        if not session.json:
            session.show(None, "Enrolling generated people. The first time, this takes a minute.")
        with Client(settings, "demo") as client:
            fill_desk(client, visitors)
        with suppress(KeyboardInterrupt):
            server.serve(settings, Listening(port=0), ready)
    return Exit.DONE
