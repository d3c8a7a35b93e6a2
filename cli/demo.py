"""`idsieve demo`: the main job from end to end, on generated people."""

import tempfile
from pathlib import Path

from ..biometrics.answers import Mode, SearchOptions
from ..biometrics.index.settings import IndexSettings
from ..workers.client import Client
from ..workers.requests import BuildIndex, Enroll, Search
from ..workers.settings import Settings
from ..workers.sources import list_source
from .outcomes import show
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


@command(app, "idsieve demo")
def demo(session: Session) -> Exit:
    """Enroll and search generated people, in a scratch store unless --store names one."""
    from ..workers.admin.demo import workers_if_possible, write_people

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
