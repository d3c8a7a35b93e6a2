"""Erasure, permissions, keys and awkward ids, through the command."""

import csv
import io
import json
import os
import stat
from html.parser import HTMLParser

import psutil
import pytest
import redis

from idsieve.storage.database import PAGE_SIZE
from idsieve.workers.register import Register
from idsieve.workers.requests import Enroll, Search
from idsieve.workers.settings import Settings
from idsieve.workers.sources import Listing
from idsieve.workers.transport.private_broker import socket_path
from tests.support.deployment import Node, wait_for
from tests.support.people import name
from tests.support.traces import add_subjects, contents, found, fragments, marks_of

KEY, NEW_KEY = "correct horse", "battery staple"
IDS = [
    "=1+1",
    "<script>alert(1)</script>",
    "[bold]x[/bold]",
    "../x",
    "007",
    "Zoë 李",
    '@a,"b"',
    "-2",
]


@pytest.fixture(autouse=True, scope="module")
def permissive_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def open_to_others(*paths):
    return [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077]


def test_erasure_and_permissions_while_workers_run(tmp_path, people):
    cache = tmp_path / "cache"
    node = Node(tmp_path, IDSIEVE_CACHE=str(cache), IDSIEVE_DEBUG="1")
    node.store.mkdir()
    with node.up(), node.client() as client:
        client.run(Enroll(), people.listing(range(6), (0, 1)))
        node.run("index", "build", "--rule", "first", "--size", 8)
        client.run(Search(), people.listing([0, 1], [2]))
        marks = marks_of(Settings(node.store), name(0))
        marks |= {piece for n in range(3) for piece in fragments(people.file(0, n).read_bytes())}

        assert node.json("delete", name(0)) == {"subjects": 1, "samples": 2, "copies": []}
        socket = socket_path(node.store)
        assert not open_to_others(node.store, *node.store.iterdir(), socket, socket.parent)
        with redis.Redis(unix_socket_path=str(socket)) as server:
            server.config_set("rdbcompression", "no")
            server.save()
        dump = socket.with_name("dump.rdb")
        try:
            assert contents(dump).startswith((b"REDIS", b"VALKEY"))
            assert not found(marks, tmp_path, dump)
        finally:
            dump.unlink()
        answers = client.run(Search(), people.listing([0, 1], [2])).found
        assert [answer.decision == "match" for answer in answers] == [False, True]

        node.run("backup", "saved.db")
        assert not open_to_others(tmp_path / "saved.db")
        assert "stop `idsieve up`" in node.run("restore", "saved.db", status=1).stderr
    assert node.json("restore", "saved.db") == {"subjects": 5, "erased_again": 0, "dropped": 0}
    assert not open_to_others(*node.store.iterdir())


def test_files_are_private_in_a_shared_folder(node):
    node.store.mkdir()
    (node.store / "readme.txt").touch()
    with Settings(node.store).open_store(create=True):
        assert open_to_others(*node.store.iterdir()) == [node.store / "readme.txt"]


@pytest.mark.parametrize("key", [None, KEY], ids=["from plain", "from a key"])
def test_a_killed_rekey_leaves_the_old_key_and_can_be_run_again(tmp_path, key):
    (tmp_path / "new.key").write_text(NEW_KEY + "\n")
    node = Node(tmp_path, IDSIEVE_KEY=key or "", IDSIEVE_NEW_KEY_FILE=str(tmp_path / "new.key"))
    with Settings(node.store, key=key).open_store(create=True) as store, store.write() as db:
        add_subjects(db, {name(n): [b"a template " * 10**4] for n in range(300)})
    partial = node.store / "idsieve.db.partial"
    with node.process("rekey") as process:
        while process.poll() is None and not (partial.exists() and partial.stat().st_size):
            psutil.wait_procs([process], 0.001)
        process.kill()
        wait_for(lambda: process.poll() is not None)
    assert partial.exists() and not found([b"a template"], partial)
    with Register(Settings(node.store, key=key)) as register:
        assert len(list(register.subjects())) == 300

    node.run("rekey")
    assert not partial.exists() and not open_to_others(*node.store.iterdir())
    assert not found([b"a template", name(7).encode(), NEW_KEY.encode()], node.store)
    refusal = node.run("subject", "list", status=1).stderr
    assert ("does not open" if key else "set IDSIEVE_KEY_FILE") in refusal and KEY not in refusal
    with Register(Settings(node.store, key=NEW_KEY)) as register:
        assert len(list(register.subjects())) == 300
        assert [event.action for event in register.events()] == ["rekey"]


def test_a_damaged_store_gives_advice_and_no_traceback(node):
    with Settings(node.store).open_store(create=True) as store:
        with store.write() as db:
            add_subjects(db, {"007": [b"template"]})
        pages = "SELECT rootpage FROM sqlite_schema WHERE name IN ('vault', 'jobs_by_age')"
        pages = store.db.execute(pages).fetchall()
    with store.path.open("r+b") as file:
        for (page,) in pages:
            file.seek((page - 1) * PAGE_SIZE)
            file.write(b"\xff" * 100)
    assert not node.json("check", status=1)["ok"]
    for command in ("subject", "job"):
        assert "restore a backup" in node.run(command, "list", status=1).stderr


@pytest.fixture(scope="module")
def awkward(tmp_path_factory, people):
    """Four people, each enrolled under two of the ids."""
    node = Node(tmp_path_factory.mktemp("awkward"), LC_ALL="C")
    entries = [people.entry(n // 2, n % 2, subject=id) for n, id in enumerate(IDS)]
    with node.client() as client:
        client.run(Enroll(), Listing(entries, []))
    return node


def test_ids_stay_text_in_the_terminal_and_json(awkward):
    assert [one["subject"] for one in awkward.json("subject", "list")] == IDS
    lines = awkward.run("subject", "list").stdout.splitlines()[1:]
    assert [line.split("  ")[0] for line in lines] == IDS
    ascii_only = Node(awkward.folder, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert "Zo\\xeb \\u674e" in ascii_only.run("audit").stdout


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], set()
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.add(data)


def test_ids_stay_text_in_csv_and_pages(awkward, people):
    printed = awkward.run("dedup", "--csv", "--report", "review").stdout
    rows = list(csv.DictReader(io.StringIO(printed)))
    cells = {row[column] for row in rows for column in ("subject", "other")}
    assert cells == {"'" * (id[0] in "=@-") + id for id in IDS}

    manifest = awkward.folder / "probes.csv"
    manifest.write_text(f"subject,modality,path\n<img src=x>,palm,{people.file(0, 2)}")
    awkward.run("search", manifest, "--top", 8, "--report", "review")
    review = awkward.folder / "review"
    assert not open_to_others(review, *review.iterdir())
    for file, images in (("dedup.html", 8), ("search.html", 9)):
        page = Page(review / file)
        assert page.texts >= set(IDS)
        assert "script" not in page.tags and page.tags.count("image") == images


def test_an_export_holds_one_subjects_data_and_stays_in_its_folder(awkward):
    with Register(Settings(awkward.store)) as register:
        register.mark_distinct("../x", "Zoë 李")
        image = register.image(register.subject("../x").samples[0].sample)
    folder = awkward.folder / awkward.json("subject", "export", "../x")["folder"]
    assert folder.resolve().parent == awkward.folder
    assert not open_to_others(folder, *folder.iterdir())
    assert image in [file.read_bytes() for file in folder.glob("*-kept.*")]
    assert len(list(folder.glob("*.template"))) == 1
    record = json.loads((folder / "subject.json").read_bytes())
    assert record["subject"] == "../x" and record["events"][-1]["action"] == "export"
    assert not found(["Zoë".encode()], folder)
    assert "not empty" in awkward.run("subject", "export", "../x", status=1).stderr
