"""One fault at a time, in real processes. `test_random_faults` mixes them."""

import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import psutil
import pytest

from idsieve.biometrics.index.settings import IndexSettings
from idsieve.storage.errors import NoRoomError
from idsieve.workers.register import Register
from idsieve.workers.requests import BuildIndex, Enroll, Search, Train
from idsieve.workers.sources import Listing
from idsieve.workers.transport.private_broker import socket_path
from tests.support.deployment import IDSIEVE, Node, running, wait_for
from tests.support.faults import (
    Traps,
    child,
    kill,
    log_lines,
    query,
    samples_by_subject,
    wait_until_gone,
)
from tests.support.people import name

RESUME_SECONDS = 30


def faulty_node(folder):
    traps = Traps(folder / "plugin")
    node = Node(folder, **traps.env, IDSIEVE_FROZEN_SECONDS="60")  # traps are not to be ended
    node.run("gallery", "set", "--matcher", "faulty")
    return node, traps


@pytest.fixture(scope="module")
def running_up(tmp_path_factory, people):
    """`up` with 40 subjects. The tests enroll different people, so their order does not matter."""
    node, traps = faulty_node(tmp_path_factory.mktemp("faults"))
    with node.up("--json", "--concurrency", 2) as up, node.client() as client:
        client.run(Enroll(), people.listing(range(40), (0, 1)))
        yield node, traps, client, up
    assert not [line for line in log_lines(node) if "P-0" in str(line)]


def best(client, listing):
    return [found.candidates[0].subject for found in client.run(Search(), listing).found]


def test_a_frozen_worker_that_wakes_after_its_lease_changes_nothing(running_up, people):
    node, traps, client, _ = running_up
    traps.set("extract_chunk")
    job = client.detach(Enroll(), people.listing([100], (0, 1)))
    frozen = traps.caught()
    wait_for(lambda: client.job(job).state == "done", RESUME_SECONDS)
    frozen.resume()
    wait_for(lambda: any(line.get("job") == job for line in log_lines(node)))  # "task dropped"
    result = client.result(job)
    assert (result.subjects, result.samples, result.unchanged) == (1, 2, 0)
    assert samples_by_subject(node)[name(100)] == 2


def with_poison(traps, listing, place):
    entries = list(listing.entries)
    entries[place] = replace(entries[place], path=traps.poisoned(entries[place].path))
    return Listing(entries, [])


def test_a_sample_that_crashes_its_decoder_fails_alone(running_up, people):
    node, traps, client, up = running_up
    job = client.detach(Enroll(), with_poison(traps, people.listing(range(110, 120)), 4))
    search_worker = child(up, "worker search")
    probe = client.detach(Search(), with_poison(traps, people.listing([114]), 0))
    wait_until_gone([search_worker])
    search_worker = child(up, "worker search")

    result = client.wait(job)
    assert [(one.subject, "crashed" in one.error) for one in result.rejected] == [(name(114), True)]
    assert result.subjects == 9
    assert name(114) not in samples_by_subject(node)
    (refused,) = client.wait(probe).refused
    assert "crashed" in refused.error
    assert child(up, "worker search") == search_worker, "a probe kills the search worker only once"


@pytest.mark.parametrize(
    ("request_", "trap", "kind"),
    [(BuildIndex(IndexSettings()), "encode_page", "index"), (Train(), "train_bank", "filter-bank")],
)
def test_a_kill_during_a_fit_leaves_one_whole_model(running_up, people, request_, trap, kind):
    node, traps, client, _ = running_up
    traps.set(trap)
    job = client.detach(request_)
    fitter = traps.caught()
    assert best(client, people.listing([3], [2])) == [name(3)]
    kill(fitter)
    client.wait(job)
    assert query(node, "SELECT state FROM models WHERE kind = ?", kind) == [("live",)]
    assert node.json("check")["ok"]


def test_one_new_subject_does_not_wait_behind_an_import(running_up, people):
    node, _, client, _ = running_up
    single = people.listing([130])
    entries = [people.entry(200 + n % 10, subject=f"bulk-{n}") for n in range(1200)]
    bulk = client.detach(Enroll(), Listing(entries, []))
    assert client.run(Enroll(), single).subjects == 1
    assert best(client, people.listing([130], [1])) == [name(130)]
    assert client.job(bulk).done < len(entries) / 2
    client.cancel(bulk)
    assert not query(node, "SELECT 1 FROM inputs WHERE job = ?", bulk)


def test_the_job_commands(running_up, people):
    node, traps, client, _ = running_up
    with traps.no_model():
        job = node.json("enroll", people.manifest([140, 141]), "--detach")["job"]
        assert "faulty.onnx" in node.json("job", "wait", job, status=1)["error"]
    assert node.json("job", "show", job)["state"] == "failed"
    assert job in [failure.job for failure in client.status().failures]
    assert node.json("job", "retry", job)["subjects"] == 2
    (listed,) = [one for one in node.json("job", "list") if one["job"] == job]
    assert (listed["state"], listed["done"], listed["error"]) == ("done", 2, None)

    traps.set("extract_chunk")
    job = client.detach(Enroll(), people.listing([142]))
    worker = traps.caught()
    assert node.json("job", "cancel", job)["state"] == "cancelled"
    worker.resume()
    assert "cancelled" in node.json("job", "wait", job, status=1)["error"]
    assert "no job" in node.json("job", "show", "0123456789abcdef", status=1)["error"]
    assert name(142) not in samples_by_subject(node)


def test_a_pool_process_that_is_orphaned_as_it_starts_logs_json_and_ends(running_up):
    node, _, _, up = running_up
    kill(child(up, "worker enroll"))
    worker = child(up, "worker enroll")
    starting = child(worker, "spawn_main")
    wait_for(lambda: "sqlcipher" in str(starting.memory_maps()))
    kill(worker)
    wait_until_gone([starting])
    assert [line for line in log_lines(node) if line.get("pid") == starting.pid]


def test_a_second_up_is_refused(running_up):
    node, *_ = running_up
    assert "already running" in node.run("up", status=1).stderr


@pytest.mark.parametrize("how", ["Ctrl-C", "SIGTERM"])
def test_up_stops_cleanly_in_mid_import(node, people, how):
    entries = [people.entry(n % 40, subject=f"bulk-{n}") for n in range(240)]
    with (
        node.log.open("w") as log,
        running(
            [IDSIEVE, "up", "--json", "--concurrency", "1"],
            env=node.env,
            stdout=log,
            stderr=log,
            process_group=0,
        ) as up,
        node.client() as client,
    ):
        wait_for(lambda: node.workers() == 2)
        job = client.detach(Enroll(), Listing(entries, []))
        wait_for(lambda: client.job(job).done)
        processes, socket = up.children(recursive=True), socket_path(node.store)
        os.killpg(up.pid, signal.SIGINT) if how == "Ctrl-C" else up.terminate()
        assert up.wait(30) == 0
        assert not [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]
        assert not socket.parent.exists()
        assert node.workers() == 0
        assert client.wait(job).subjects == len(entries)
    assert {line.get("level") for line in log_lines(node)} <= {None, "info", "warning"}


@pytest.fixture
def small_disk(tmp_path):
    """A node, and a way to fill its disk: a tmpfs if one may be mounted, else a limit on files."""
    node = Node(tmp_path)
    node.store.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", node.store]

    @contextmanager
    def filled(processes):
        with (
            pytest.raises(OSError, match="No space"),
            (node.store / "filler").open("wb", 0) as file,
        ):
            while True:
                file.write(bytes(2**20))
        yield
        (node.store / "filler").unlink()

    @contextmanager
    def limited(processes):
        for process in processes:
            process.rlimit(resource.RLIMIT_FSIZE, (2**14, resource.RLIM_INFINITY))
        yield
        for process in processes:
            process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)

    if os.getuid() == 0 and subprocess.run(mount, capture_output=True).returncode == 0:
        yield node, filled
        subprocess.run(["umount", "--lazy", node.store], check=True)
    elif sys.platform == "linux":
        yield node, limited
    else:
        pytest.skip("no way to fill a disk here")


def test_a_full_disk_only_puts_work_off(small_disk, people):
    node, full = small_disk
    entries = [people.entry(n % 40, i, subject=f"bulk-{n}") for n in range(150) for i in (0, 1)]
    with node.up("--json", "--concurrency", 1) as up, node.client() as client:
        job = client.detach(Enroll(), Listing(entries, []))
        with full(up.children(recursive=True)):
            wait_for(lambda: "put off" in node.log.read_text() or "failed" in node.log.read_text())
            if node.store.is_mount():
                with pytest.raises(NoRoomError, match="MB free"):
                    client.run(Enroll(), people.listing([0]))
            assert not client.job(job).state.ended
            assert set(samples_by_subject(node).values()) <= {2}
        done = client.job(job).done
        wait_for(lambda: client.job(job).done > done, RESUME_SECONDS)
        assert client.wait(job).subjects == 150
    assert list(samples_by_subject(node).values()) == [2] * 150
    assert node.json("check")["ok"]


KILLED_MIGRATION = """
import os, pathlib, sys
from idsieve.storage import database, schema

@schema.migrations()
def next_migration(db):
    db.execute("CREATE TABLE half (done)")
    db.execute("PRAGMA cache_size = 1")  # so that its pages reach the disk
    db.execute("INSERT INTO half VALUES (zeroblob(1000000))")
    db.execute("DELETE FROM samples")
    os.kill(os.getpid(), 9)

database.FORMAT_VERSION += 1
database.Store(pathlib.Path(sys.argv[1]), create=True)
"""


def test_a_kill_during_a_migration_leaves_the_store_as_it_was(node, people):
    for persons in ([0], [1]):  # first a new store, then one that holds someone
        killed = subprocess.run([sys.executable, "-c", KILLED_MIGRATION, node.store])
        assert killed.returncode == -signal.SIGKILL
        with node.client() as client:
            client.run(Enroll(), people.listing(persons))
    assert samples_by_subject(node) == {name(0): 1, name(1): 1}
    assert not query(node, "SELECT 1 FROM sqlite_schema WHERE name = 'half'")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_in_process_import_finishes_when_run_again(node, people, number):
    listing, manifest = (f(range(120), (0, 1)) for f in (people.listing, people.manifest))
    with node.client() as client:
        client.run(Enroll(), people.listing([0], (0, 1)))
    with node.process("enroll", manifest) as command:
        wait_for(lambda: len(samples_by_subject(node)) > 1)
        helpers = command.children(recursive=True)
        command.send_signal(number)
        assert command.wait(30) != 0
        wait_until_gone(helpers)
    assert "Traceback" not in node.log.read_text()
    before = samples_by_subject(node)
    assert len(before) < 120
    assert set(before.values()) == {2}
    with node.client() as client:
        assert number == signal.SIGKILL or client.jobs()[0].state == "cancelled"
        result = client.run(Enroll(), listing)
    assert (result.samples + result.unchanged, result.rejected) == (240, [])
    assert list(samples_by_subject(node).values()) == [2] * 120


def test_a_sample_that_crashed_one_command_does_not_crash_the_next(tmp_path, people):
    node, traps = faulty_node(tmp_path)
    words = "enroll", "--subject", "007", "--palm", people.file(7)
    poison = traps.poisoned(people.file(7, 1))
    node.run(*words, "--palm", poison, status=-signal.SIGSEGV)
    node.run("enroll", "--subject", "008", "--palm", people.file(8))
    assert samples_by_subject(node) == {"007": 1, "008": 1}


def test_detach_is_refused_without_workers(node, people):
    refused = node.json("enroll", people.manifest([0]), "--detach", status=1)
    assert "idsieve up" in refused["error"]


def test_killed_imports_lose_no_case(running_up, people):
    node, _, client, up = running_up
    again = [people.entry(person, 2, subject=f"again-{person}") for person in range(20, 40)]
    strays = [people.entry(300 + n, subject=name(10 + n)) for n in range(6)]

    def stored():
        return {id for id in samples_by_subject(node) if id.startswith("again-")}

    def asked():
        with Register(node.settings) as register:
            return [(case.kind, case.subject) for case in register.cases.list(limit=10_000)]

    job = client.detach(Enroll(), Listing(again + strays, []))
    wait_for(stored)
    kill(child(up, "worker search"))
    assert stored() <= {subject for _, subject in asked()}
    client.wait(job)
    expected = [("duplicate", one.subject) for one in again]
    expected += [("held", one.subject) for one in strays]
    assert [asked().count(case) for case in expected] == [1] * len(expected)
