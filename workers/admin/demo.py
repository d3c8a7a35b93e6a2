"""Generated people for `idsieve demo`, cases for its desk, and the workers that it runs on."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...biometrics.formats.images import encode_image
from ...biometrics.matchers.finger.synthetic_images import finger_image
from ...biometrics.matchers.palm.synthetic import palm_image
from ..client import Client
from ..errors import BrokerError
from ..settings import Settings
from ..transport.private_broker import find_server

START_SECONDS = 60
DESK_PEOPLE = range(1, 25)
# Nobody's names: a tree and a bird.
_TREES = ("Alder", "Birch", "Cedar", "Hazel", "Juniper", "Linden", "Olive", "Rowan", "Willow")
_BIRDS = ("Avocet", "Curlew", "Dunlin", "Finch", "Heron", "Kestrel", "Plover")


def write_people(folder: Path, people: range, impression: int) -> Path:
    """A finger and a palm for each person, and the manifest that lists them."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = ["subject,modality,path"]
    for person in people:
        for modality, draw in (("finger", finger_image), ("palm", palm_image)):
            name = f"{person:03}-{modality}.png"
            (folder / name).write_bytes(encode_image(draw(person, impression), "PNG"))
            rows.append(f"{person:03},{modality},{name}")
    manifest = folder / "manifest.csv"
    manifest.write_text("\n".join(rows) + "\n")
    return manifest


def fill_desk(client: Client, visitors: Path) -> None:
    """People, a case of each kind, some visits, and files to try at the counter."""

    def enroll(id: str, person: int, impression: int, **changed: str) -> None:
        samples = _samples(person, impression)
        client.enroll(id, **samples, fields=_fields(person) | changed)

    for person in DESK_PEOPLE:
        enroll(f"{person:03}", person, 0)
    enroll("025", 3, 1, name="Hazel Fynch", site="South")
    enroll("026", 11, 2, born="1979-01-12")
    client.enroll("008", finger=_samples(18, 1)["finger"])  # under a mistyped id
    client.search(**_samples(5, 1) | {"palm": _samples(6, 1)["palm"]}, case=True)
    for person in (1, 2, 7, 9, 12, 90, 91):
        client.search(**_samples(person, 1))
    visitors.mkdir()
    for name, person in (("enrolled", 7), ("new", 92)):
        for modality, draw in (("finger", finger_image), ("palm", palm_image)):
            (visitors / f"{name}-{modality}.png").write_bytes(encode_image(draw(person, 2), "PNG"))


def _samples(person: int, impression: int) -> dict[str, Any]:
    return {
        "finger": {"right-index": finger_image(person, impression)},
        "palm": {"right": palm_image(person, impression)},
    }


def _fields(person: int) -> dict[str, str]:
    return {
        "name": f"{_TREES[person % len(_TREES)]} {_BIRDS[person % len(_BIRDS)]}",
        "born": f"{1950 + person * 17 % 53}-{1 + person % 12:02}-{1 + person * 11 % 28:02}",
        "site": ("South", "North")[person % 2],
    }


@contextmanager
def workers_if_possible(settings: Settings) -> Iterator[bool]:
    """Run `idsieve up` for the store while inside, if a Redis server is on PATH."""
    if not find_server():
        yield False
        return
    command = [sys.executable, "-m", "idsieve.workers.processes.supervisor"]
    with subprocess.Popen(command, env=settings.environment(), stderr=subprocess.DEVNULL) as up:
        try:
            deadline = time.monotonic() + START_SECONDS
            while _workers(settings) < 2:
                if up.poll() is not None or time.monotonic() > deadline:
                    raise BrokerError("the demo's workers did not start; `idsieve up` shows why")
                time.sleep(0.1)
            yield True
        finally:
            up.terminate()


def _workers(settings: Settings) -> int:
    with Client(settings) as client:
        return client.status().workers
