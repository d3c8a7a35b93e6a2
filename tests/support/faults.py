"""Ways to break running workers, and to look at what is left."""

import json
import os
import shutil
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from idsieve.storage.database import Store
from idsieve.workers.dispatch.runner import has_ended
from idsieve.workers.register import Register
from tests.support import faulty_matcher
from tests.support.deployment import wait_for


class Traps:
    """An installed distribution whose entry point adds the matcher `faulty`."""

    def __init__(self, folder):
        paths = filter(None, (str(folder), os.environ.get("PYTHONPATH")))
        self.folder, self.env = folder, {"PYTHONPATH": os.pathsep.join(paths)}
        info = folder / "faulty_matcher-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: faulty-matcher\nVersion: 1\n")
        (info / "entry_points.txt").write_text(
            "[idsieve.matchers]\nfaulty = faulty_matcher:FaultyMatcher\n"
        )
        shutil.copy(faulty_matcher.__file__, folder)

    def set(self, trap):
        (self.folder / f"{trap}.set").touch()

    def caught(self):
        """The process that ran into the trap, once it is frozen."""
        (signed,) = wait_for(lambda: list(self.folder.glob("*.caught")))
        signed.unlink()
        process = psutil.Process(int(signed.stem))
        wait_for(lambda: process.status() == psutil.STATUS_STOPPED)
        return process

    @contextmanager
    def no_model(self):
        (self.folder / "no-model").touch()
        try:
            yield
        finally:
            (self.folder / "no-model").unlink()

    def poisoned(self, file, poison=faulty_matcher.POISON):
        path = self.folder / "poison.png"
        path.write_bytes(Path(file).read_bytes() + poison)
        return path


def child(parent, word):
    """The living child of `parent` whose command line holds `word`, waiting for one if need be."""

    def find():
        for process in parent.children():
            with suppress(psutil.NoSuchProcess):
                if word in " ".join(process.cmdline()):
                    return process

    return wait_for(find)


def kill(*processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_until_gone(processes)


def wait_until_gone(processes):
    wait_for(lambda: all(has_ended(process.pid) for process in processes), 30)


def query(node, sql, *values):
    with Store(node.store) as store:
        return store.db.execute(sql, values).fetchall()


def samples_by_subject(node, gallery="default"):
    with Register(node.settings, gallery) as register:
        return {one.subject: one.samples for one in register.subjects()}


def log_lines(node):
    """Fails on any line that is not JSON, but for the error with which any command may end."""
    lines = node.log.read_text().splitlines()
    return [json.loads(line) for line in lines if not line.startswith("error: ")]
