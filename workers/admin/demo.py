"""Generated people for `idsieve demo`, and the workers that it runs on."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...biometrics.formats.images import encode_image
from ...biometrics.matchers.finger.synthetic_images import finger_image
from ...biometrics.matchers.palm.synthetic import palm_image
from ..client import Client
from ..errors import BrokerError
from ..settings import Settings
from ..transport.private_broker import find_server

START_SECONDS = 60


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
