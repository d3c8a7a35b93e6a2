"""Writes `released.tar.xz`: stores and backups of generated people, and what 0.1 said of them.

Run it with the Python of an installation of commit debd56a, whose modules it imports.
"""

import json
import os
import re
import shlex
import shutil
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

import typer
from typer.testing import CliRunner

from idsieve.biometrics.answers import Mode, SearchOptions
from idsieve.biometrics.formats.images import encode_image
from idsieve.biometrics.index.settings import IndexSettings
from idsieve.biometrics.matchers.finger.synthetic_images import finger_image
from idsieve.biometrics.matchers.palm.synthetic import palm_image
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.samples import Extraction
from idsieve.cli.main import app
from idsieve.workers import requests, runner, safekeeping
from idsieve.workers.client import Client
from idsieve.workers.jobs import dedup
from idsieve.workers.register import Register
from idsieve.workers.requests import Queue
from idsieve.workers.settings import Settings
from idsieve.workers.sources import Entry, Listing

KEY = "a passphrase, é"
PEOPLE = range(14)
PALM = "--palm files/palm-3-2.png"
COMMANDS = f"""
status
status --need search
gallery list
subject list
subject list --held
subject list --without finger
subject show P-0004
search {PALM} --explain
search {PALM} --mode hamming --shortlist 5 --top 2 --fpir 0.01 --report report
search {PALM} --fusion cfb
search files/probes.csv
verify P-0003 {PALM} --fmr 0.01
verify P-0001 {PALM}
dedup --false-pairs 1 --report pairs
enroll --subject again-1 --palm left=files/palm-1-2.png
enroll files/probes.csv --duplicates ignore
subject merge P-0001 again-1
subject unmerge again-1
subject distinct P-0001 again-1
subject confirm P-0006
subject export P-0004 exported
delete again-1 --yes
delete nobody --yes
index build --size 8 --codes binary
train
reextract
evaluate files/labelled.csv --report evaluation
job list --limit 5
job show JOB
job wait JOB
job cancel JOB
job retry JOB
audit --subject P-0004 --limit 5
backup again.db
restore again.db --yes
check
gallery set --matcher competitive-code --templates-only --yes
rekey
"""


def palm(person, take=0, subject=None, **more):
    path = Path(f"files/palm-{person}-{take}.png")
    path.write_bytes(encode_image(palm_image(person, take), "PNG"))
    return Entry(subject or f"P-{person:04}", path, "palm", **more)


def finger(person, take=0):
    path = Path(f"files/finger-{person}-{take}.jpg")
    path.write_bytes(encode_image(finger_image(person, take), "JPEG"))
    return Entry(f"P-{person:04}", path, "finger", "right-index")


def face(person):
    """Faces cannot be generated, so this is any file, and `main` makes its template up."""
    return Entry(f"P-{person:04}", palm(person).path, "face")


def listing(*entries):
    return Listing(list(entries), [])


def fill(settings, keep_images):
    with Register(settings, create=True) as register, Client(settings) as client:
        register.configure(keep_images=keep_images)
        twice = [palm(person, 1, f"twin-{person}") for person in (2, 4, 5)]
        client.run(requests.Enroll(), listing(*(palm(n) for n in PEOPLE), *twice))
        client.run(requests.Enroll(), listing(palm(40, 0, "P-0006"), palm(7, 1), palm(8, 1)))
        register.merge("P-0004", "twin-4")
        register.mark_distinct("P-0005", "twin-5")
        client.run(requests.BuildIndex(IndexSettings(size=8)))
        client.run(requests.Train())
        safekeeping.backup(settings, settings.folder.with_suffix(".early"))
        client.run(requests.Delete("P-0013"))
        client.run(requests.Delete("P-0008", register.subject("P-0008").samples[1].sample))


def fill_other_galleries(settings):
    for gallery, entries in ("prints", map(finger, range(5))), ("faces", map(face, range(2))):
        with Client(settings, gallery) as client:
            client.run(requests.Enroll(), listing(*entries))


def describe(settings):
    """Everyone in every gallery, and the answers to some searches."""
    with Register(settings) as register:
        names = [row[0] for row in register.store.db.execute("SELECT name FROM galleries")]
    subjects = {}
    for gallery in names:
        with Register(settings, gallery) as register:
            subjects[gallery] = [register.subject(one.subject) for one in register.subjects()]
    with Client(settings) as client, Register(settings) as register:
        probes = listing(*(palm(person, 2) for person in PEOPLE))
        found = client.run(requests.Search(SearchOptions(mode=Mode.EXHAUSTIVE)), probes).found
        return {"subjects": subjects, "found": found, "events": register.events(1000)}


def leave_jobs(settings):
    """Each is named after its state. Returns what 0.1 goes on to make of them."""
    Path("files/broken.png").write_bytes(b"not an image")
    bad = [Entry("P-0030", Path(f"files/{name}.png"), "palm") for name in ("broken", "missing")]
    extracted, everywhere = [Queue.EXTRACT], list(Queue)
    left = {
        "verified": (requests.Verify("P-0003"), [palm(3, 2)], [everywhere]),
        "enrolled": (requests.Enroll(), [palm(0), *bad], [everywhere] * 2),
        "dedup-sliced": (requests.Dedup(), [], [everywhere] * 4),
        "enroll-staged": (requests.Enroll(), [palm(20, position="left"), palm(21), *bad], []),
        "enroll-extracted": (requests.Enroll(), [palm(22), palm(23), palm(0), *bad], [extracted]),
        "search-staged": (requests.Search(), [palm(3, 2)], []),
        "search-extracted": (requests.Search(), [palm(1, 2), palm(3, 2)], [extracted]),
        "verify-staged": (requests.Verify("P-0003"), [palm(3, 2)], []),
        "enroll-erased": (requests.Enroll(), [palm(24), palm(25)], []),
        "deleted": (requests.Delete("P-0024"), [], [everywhere]),
    }
    dedup.SLICE_SECONDS, dedup.BATCH = 0, 4
    with Client(settings) as client:
        for job, (request, entries, steps) in left.items():
            client._submit(job, request, listing(*entries), detached=False)
            for queues in steps:
                assert client._inline._runner.run_next(queues, job)
        assert client.job("dedup-sliced").state == "running"
    with Client(settings, "arriving") as client:
        client._submit("face-staged", requests.Enroll(), listing(face(0)), detached=False)
    copy = shutil.copytree(settings.folder, "finished")
    with Client(Settings(Path(copy))) as client:
        return {job: client.wait(job) for job in left}


def run_commands():
    for name, takes, people in ("probes", [2], [3, 9]), ("labelled", [0, 2], PEOPLE):
        rows = [f"L{n},palm,{palm(n, take).path.name}" for n in people for take in takes]
        Path(f"files/{name}.csv").write_text("\n".join(["subject,modality,path", *rows]))
    safekeeping.restore(Settings(Path("commands").absolute()), Path("plain.backup"))
    answers, job = [], "JOB"
    for line in COMMANDS.strip().splitlines():
        words = [*shlex.split(line.replace("JOB", job)), "--json", "--store", "commands"]
        done = CliRunner().invoke(app, words, env={"IDSIEVE_NEW_KEY": KEY}, catch_exceptions=False)
        printed = list(map(json.loads, done.stdout.replace(f"{Path.cwd()}/", "").splitlines()))
        answers.append({"command": line, "status": done.exit_code, "printed": printed})
        job = printed[0]["job"] if line.endswith("--explain") else job
    return answers


def options(command, path=""):
    if hasattr(command, "commands"):
        for name, own in command.commands.items():
            yield from options(own, f"{path} {name}".strip())
    else:
        names = (name for one in command.params for name in (*one.opts, *one.secondary_opts))
        yield path, [name for name in names if name.startswith("-")]


def main(docs):
    os.environ["IDSIEVE_ACTOR"], runner.machine_name = "clerk", lambda: "home"
    faces = load_matcher("dlib-face")
    type(faces).extract = lambda self, sample: Extraction(
        self.generate(1, len(sample.data))[0].tobytes(), b"a portrait", 1.0
    )
    Path("files").mkdir()
    facts = {"key": KEY, "options": dict(options(typer.main.get_command(app)))}
    for name, key in ("plain", None), ("encrypted", KEY), ("templates-only", None):
        settings = Settings(Path(name).absolute(), key=key)
        fill(settings, keep_images=name != "templates-only")
        if name == "plain":
            fill_other_galleries(settings)
        safekeeping.backup(settings, Path(f"{name}.backup"))
        facts[name] = describe(settings)
    facts["commands"] = run_commands()
    facts["jobs"] = leave_jobs(Settings(Path("plain").absolute()))
    for page in ("python", "matchers"):
        (block,) = re.findall(r"```python\n(.*?)```", (docs / f"{page}.md").read_text(), re.DOTALL)
        facts[page] = block
    Path("facts.json").write_text(requests.to_json(facts))
    probes = [palm(n, 2).path for n in PEOPLE] + [finger(n, 1).path for n in range(2)]
    stores = [*Path().glob("[pet]*/idsieve.db"), *Path().glob("*.backup"), Path("plain.early")]
    sources = [*Path("files").glob("*.csv"), *(palm(n).path for n in [*PEOPLE, *range(20, 24)])]
    return sorted({Path("facts.json"), *stores, *probes, *sources})


if __name__ == "__main__":
    archive = Path(__file__).absolute().with_name("released.tar.xz")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        files = main(Path(requests.__file__).resolve().parents[1] / "docs")
        with tarfile.open(archive, "w:xz") as tar:
            for file in files:
                tar.add(
                    file,
                    filter=lambda one: one.replace(uid=0, gid=0, uname="", gname="", deep=False),
                )
