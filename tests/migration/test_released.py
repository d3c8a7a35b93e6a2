"""What 0.1 wrote and documented keeps working. `write_released.py` made the archive with 0.1."""

import json
import shlex
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import msgspec
import pytest
import typer
from typer.testing import CliRunner

from idsieve.biometrics.answers import FusionMethod, Mode, SearchOptions
from idsieve.cli.main import build_app
from idsieve.storage.ledger import tasks
from idsieve.storage.register import galleries, models
from idsieve.storage.register.models import ModelState
from idsieve.workers.admin.backups import backup, check, restore
from idsieve.workers.client import Client
from idsieve.workers.dispatch.chunks import decode_row
from idsieve.workers.register import Register
from idsieve.workers.requests import Delete, Search
from idsieve.workers.settings import Settings
from idsieve.workers.sources import Entry, Listing
from tests.support.deployment import Node
from tests.support.people import name
from tests.support.traces import found, fragments

KINDS = ("plain", "encrypted", "templates-only")
CHANGING = {"at", "job", "score", "traits", "threshold", "extrapolated", "reason", "error"}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name("released.tar.xz")) as archive:
        for member in archive:
            (folder / member.name).parent.mkdir(exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder


@pytest.fixture(scope="module")
def facts(released):
    return json.loads((released / "facts.json").read_text())


def copy_of(released, folder, kind="plain", key=None):
    settings = Settings(shutil.copytree(released / kind, folder / "store"), key=key)
    with settings.open_store() as store:  # or its jobs would have expired by now
        store.db.execute("UPDATE jobs SET touched = ?", (time.time(),))
    return settings


def restored(file, folder, key=None):
    """From a folder of its own, where there are no other backups to be tried."""
    (folder / "backups").mkdir()
    settings = Settings(folder / "store", key=key)
    restore(settings, Path(shutil.copy(file, folder / "backups")))
    return settings


def as_released(now, then, ignoring=()):
    """`now` as JSON, without the keys that were added since, and with 0.1's values for some."""
    now = json.loads(msgspec.json.encode(now))
    if isinstance(now, dict) and isinstance(then, dict):
        return {
            key: then[key] if key in ignoring else as_released(now[key], then[key], ignoring)
            for key in then.keys() & now.keys()
        }
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [as_released(*pair, ignoring) for pair in zip(now, then, strict=True)]
    return now


def palms(released, persons):
    files = (released / f"files/palm-{n}-2.png" for n in persons)
    return Listing([Entry(name(n), f, "palm") for n, f in zip(persons, files, strict=True)], [])


def answers(searches):
    """The decision, and for all but a stranger the best candidate."""
    return [
        (one["decision"], one["decision"] == "no_match" or one["candidates"][0]["subject"])
        for one in json.loads(msgspec.json.encode(searches))
    ]


@pytest.mark.parametrize("form", ["store", "backup"])
@pytest.mark.parametrize("kind", KINDS)
def test_everyone_and_everything_is_there(released, facts, tmp_path, kind, form):
    then, key = facts[kind], facts["key"] if kind == "encrypted" else None
    if form == "store":
        settings = copy_of(released, tmp_path, kind, key)
    else:
        settings = restored(released / f"{kind}.backup", tmp_path, key)
    for gallery, subjects in then["subjects"].items():
        with Register(settings, gallery) as register:
            now = [register.subject(one.subject) for one in register.subjects()]
            assert as_released(now, subjects) == subjects
            for sample in (sample for one in now for sample in one.samples):
                assert bool(register.image(sample.sample)) == (kind != "templates-only")
    with Register(settings) as register:
        db, actions = register.store.db, [event["action"] for event in then["events"]]
        events = then["events"][: None if form == "store" else actions.index("search")]
        assert as_released(register.events(1000)[: len(events)], events) == events
        fitted = models.of_gallery(db, galleries.get(db, "default").id, ModelState.LIVE)
        assert {model.kind for model in fitted} == {"calibration", "index", "filter-bank"}
    assert (check(settings).problems, check(settings).codes) == ([], 18)

    with Client(settings) as client:
        exhaustive = Search(SearchOptions(mode=Mode.EXHAUSTIVE))
        now = client.run(exhaustive, palms(released, range(14))).found
        assert answers(now) == answers(then["found"])
        for options in {"mode": Mode.HAMMING, "shortlist": 5}, {"fusion": FusionMethod.CFB}:
            (one,) = client.run(Search(SearchOptions(**options)), palms(released, [3])).found
            assert one.candidates[0].subject == name(3)


def test_released_prints_are_found(released, tmp_path):
    probe = Listing([Entry("probe", released / "files/finger-1-1.jpg", "finger")], [])
    with Client(copy_of(released, tmp_path), "prints") as client:
        assert answers(client.run(Search(), probe).found) == [("match", name(1))]


@pytest.mark.parametrize("known_by", ["the store", "a later backup"])
def test_released_erasures_apply_to_an_earlier_released_backup(released, tmp_path, known_by):
    early = Path(shutil.copy(released / "plain.early", tmp_path))
    if known_by == "the store":
        shutil.copytree(released / "plain", tmp_path / "store")
    else:
        shutil.copy(released / "plain.backup", tmp_path)
    settings = Settings(tmp_path / "store")
    assert restore(settings, early).erased_again == 1
    with Register(settings) as register:
        left = {one.subject: one.samples for one in register.subjects()}
    assert name(13) not in left and (left[name(7)], left[name(8)]) == (2, 1)
    assert check(settings).ok


def test_a_released_gallery_keeps_the_matchers_that_were_its_default(released, tmp_path):
    """`arriving` has no sample yet, only a face that waits in a job."""
    with copy_of(released, tmp_path).open_store() as store:
        chosen = {row.name: row.matchers for row in galleries.every(store.db)}
    assert chosen == {
        "default": {"palm": "competitive-code"},
        "prints": {"finger": "minutiae"},
        "faces": {"face": "dlib-face"},
        "arriving": {"face": "dlib-face"},
    }
    with Client(tmp_path / "store", "faces") as client:
        (faces,) = client.status().modalities
    assert (faces.matcher, faces.samples, faces.stale) == ("dlib-face/1", 2, 0)


def test_released_jobs_end_as_they_would_have(released, facts, tmp_path):
    with Client(copy_of(released, tmp_path)) as client:
        client.cancel("face-staged")
        assert client.job("dedup-sliced").done, "its first slices are in the ledger"
        for job, then in facts["jobs"].items():
            finished, now = client.job(job).state == "done", client.wait(job)
            if job.startswith("search"):
                assert answers(now.found) == answers([one["found"] for one in then["probes"]])
            else:
                assert as_released(now, then, () if finished else CHANGING) == then, job
    with Register(client.settings) as register:
        assert register.subject(name(20)).samples[0].position == "left"


def test_a_converted_input_is_erased_without_a_trace(released, tmp_path):
    """20 waits as a file and 22 as a template with its image; 21 and 23 wait beside them."""

    def marks(job, place):
        row = decode_row(tasks.inputs(store.db, job, 0)[place])
        if isinstance(row, Entry):
            return fragments(row.data, 40) | {row.subject.encode()}
        (one,) = row.extracted
        return fragments(one.template, 20) | fragments(one.crop, 20) | {one.subject.encode()}

    settings = copy_of(released, tmp_path)
    with settings.open_store() as store, Client(settings) as client:
        gone, kept = (marks("enroll-staged", n) | marks("enroll-extracted", n) for n in (0, 1))
        gone -= kept
        assert len(found(gone, released / "plain")) > 50
        client.cancel("face-staged")
        store.db.execute("UPDATE tasks SET state = 'waiting'")  # so that they are still inputs
        for person in (20, 22):
            client.run(Delete(name(person)))
        assert not found(gone, settings.folder)
        assert len(found(kept, settings.folder)) > 50
        assert not found(gone | {name(21).encode()}, backup(settings, tmp_path / "saved.db"))


def shapes(value, path=""):
    """Every key's path with the type of what it holds."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield path, key
            yield from shapes(item, f"{path}.{key}")
    elif isinstance(value, list):
        yield from (shape for item in value for shape in shapes(item, f"{path}[]"))
    elif value is not None:
        yield path, float if type(value) is int else type(value)


def test_released_commands_keep_their_exit_status_and_json(released, facts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(released / "files", "files")
    store, job, faults = restored(released / "plain.backup", tmp_path).folder, "JOB", {}
    for then in facts["commands"]:
        words = [*shlex.split(then["command"].replace("JOB", job)), "--json", "--store", store]
        variables = {"IDSIEVE_NEW_KEY": facts["key"]}
        done = CliRunner().invoke(
            build_app(), list(map(str, words)), env=variables, catch_exceptions=False
        )
        printed = list(map(json.loads, done.stdout.splitlines()))
        missing = set(shapes(then["printed"])) - set(shapes(printed))
        if missing or (done.exit_code, len(printed)) != (then["status"], len(then["printed"])):
            faults[then["command"]] = done.exit_code, missing, done.stderr
        job = printed[0]["job"] if then["command"].endswith("--explain") else job
    assert not faults


def test_every_released_command_has_its_options(facts):
    for path, options in facts["options"].items():
        command = typer.main.get_command(build_app())
        for word in path.split():
            command = command.commands[word]
        assert {*options} <= {name for p in command.params for name in (*p.opts, *p.secondary_opts)}


NETWORK = """
def my_network(pixels):
    import numpy as np

    vector = pixels.reshape(16, 8, 16, 8).mean(axis=(1, 3), dtype=np.float32).ravel()
    return vector - vector.mean()
"""
THE_REST_OF_THE_PAGE = """
from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.matchers.base import Matcher
from idsieve.workers import results
from idsieve.workers.errors import USER_ERRORS
from idsieve.workers.requests import BuildIndex, Dedup, Delete, Evaluate, Reextract, Train, Verify

with Client("register") as client:
    assert client.run(Verify(subject="008", fmr=0.01), probe).verified
    assert isinstance(client.run(Dedup(false_pairs=1)), results.Deduplicated)
    assert client.run(Delete(subject="007", sample=None)).subjects == 1
    try:
        client.job("unknown")
    except USER_ERRORS:
        print("mendable")
Enroll(duplicates="refuse"), Search(options=SearchOptions(), explain=True)
BuildIndex(settings=None), Train(), Reextract(), Evaluate(matchers=[])
client.detach, client.wait, client.cancel, client.retry
results.Enrolled, results.Searched, results.Verified, results.Deleted, results.Indexed
results.Trained, results.Reextracted, results.Evaluated
"""


def test_the_released_python_page_runs(node, facts, people):
    for subject, person in ("007", 1), ("008", 2):
        (node.folder / "prints" / subject).mkdir(parents=True)
        shutil.copy(people.file(person, 0, "finger"), node.folder / "prints" / subject)
    shutil.copy(people.file(2, 1, "finger"), node.folder / "visitor.png")
    command = [sys.executable, "-c", facts["python"] + THE_REST_OF_THE_PAGE]
    printed = subprocess.check_output(command, cwd=node.folder, env=node.env, text=True)
    assert printed.startswith("2 [] []\nmatch 008\n[Sample") and printed.endswith("mendable\n")


def test_the_released_plug_in_matcher_takes_over_a_released_gallery(released, facts, tmp_path):
    (info := tmp_path / "my_package-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my-package\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[idsieve.matchers]\nmy-palms = my_package:MyPalms\n")
    (tmp_path / "my_package.py").write_text(facts["matchers"] + NETWORK)
    node = Node(tmp_path, PYTHONPATH=str(tmp_path))
    restored(released / "plain.backup", tmp_path)
    node.run("gallery", "set", "--matcher", "my-palms")
    assert node.json("reextract")["renewed"] == 18
    answer = node.json("search", "--palm", released / "files/palm-3-0.png")
    assert answer["candidates"][0]["subject"] == name(3)
