"""Whatever freezes, stalls or loses its connection is noticed and replaced, and nobody waits on."""

import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace

import pytest

from idsieve.workers.client import Client
from idsieve.workers.dispatch import overruns, runner
from idsieve.workers.errors import JobFailedError
from idsieve.workers.jobs import reextract
from idsieve.workers.requests import Reextract
from idsieve.workers.results import Reextracted
from idsieve.workers.transport.private_broker import find_server, socket_path
from tests.support.deployment import Node, free_port, redis_server, wait_for
from tests.support.faults import Traps, child, log_lines, wait_until_gone
from tests.support.faulty_matcher import STALL
from tests.support.people import name

QUICK = {"IDSIEVE_FROZEN_SECONDS": "4"}
SEARCH = "worker", "--role", "search"


@pytest.fixture(scope="module")
def enrolled(tmp_path_factory, people):
    folder = tmp_path_factory.mktemp("enrolled")
    traps = Traps(folder / "plugin")
    node = Node(folder, **traps.env)
    node.run("gallery", "set", "--matcher", "faulty")
    node.run("enroll", people.manifest(range(3)))
    return node.store, traps


def machine(folder, enrolled, **variables):
    node = Node(folder, **enrolled[1].env, **variables)
    shutil.copytree(enrolled[0], node.store)
    return node


@contextmanager
def ready(node, *words):
    with node.process(*words) as process:
        wait_for(lambda: '"ready"' in node.log.read_text() or process.poll() is not None)
        yield process


def finds(node, people):
    return node.json("search", "--palm", people.file(1, 1))["candidates"][0]["subject"] == name(1)


@pytest.fixture(scope="module")
def running_up(tmp_path_factory, enrolled):
    node = machine(tmp_path_factory.mktemp("up"), enrolled, **QUICK)
    with node.up("--json", "--concurrency", 1) as up:
        yield node, up


@pytest.mark.parametrize("fault", ["socket", "socket's folder", "redis", "worker search"])
def test_up_replaces_what_no_longer_serves(running_up, people, fault):
    node, up = running_up
    victim, path = child(up, "redis" if "socket" in fault else fault), socket_path(node.store)
    if fault == "socket":
        path.unlink()
    elif "folder" in fault:
        shutil.rmtree(path.parent)
    else:
        victim.suspend()
    wait_until_gone([victim])
    assert finds(node, people)
    assert path.parent.stat().st_mode & 0o077 == 0


def test_a_frozen_pool_process_is_replaced(running_up, people):
    node, up = running_up
    victim = child(child(up, "worker enroll"), "spawn_main")
    victim.suspend()
    wait_until_gone([victim])
    assert node.json("enroll", people.manifest([5]))["subjects"] == 1
    assert node.json("status", "--need", "all") == {"alive": True}


def test_the_health_check_fails_at_once_and_a_search_gives_up(tmp_path, enrolled, people):
    def alive(role="search"):
        return node.json("status", "--need", role, status=None)["alive"]

    path = tmp_path / "s"
    node = machine(tmp_path, enrolled, IDSIEVE_BROKER=f"unix://{path}")
    with redis_server(free_port(), "--unixsocket", str(path)) as redis, ready(node, *SEARCH) as one:
        assert alive() and not alive("all")
        path.rename(away := tmp_path / "away")
        assert not alive()
        away.rename(path)
        redis.suspend()
        assert not alive()
        redis.resume()
        wait_for(alive)
        one.suspend()
        try:
            assert not alive()
            node.env["IDSIEVE_FROZEN_SECONDS"] = "1"
            gave_up = node.json("search", "--palm", people.file(1, 1), status=1)
            assert "no search worker takes work" in gave_up["error"]
            assert "no search worker takes work" in node.run("status").stdout
        finally:
            one.kill()


@contextmanager
def relay(port):
    """Another port for the server, and a way to cut its open connections without a word."""

    def run():
        while not stopping.is_set():
            for end in select.select([listener, *ends], [], [], 0.05)[0]:
                if end is listener:
                    near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                    ends.update({near: far, far: near})
                    opened.extend((near, far))
                    continue
                with suppress(OSError, KeyError):
                    if data := end.recv(2**16):
                        ends[end].sendall(data)
                        continue
                ends.pop(ends.pop(end, None), None)

    ends, opened, stopping = {}, [], threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=run)
        thread.start()
        try:
            yield listener.getsockname()[1], ends.clear
        finally:
            stopping.set()
            thread.join()
            for end in opened:
                end.close()


def test_a_worker_whose_connection_is_cut_without_a_word_ends(tmp_path, enrolled, people):
    port = free_port()
    with redis_server(port), relay(port) as (relayed, cut):
        node = machine(tmp_path, enrolled, IDSIEVE_BROKER=f"redis://127.0.0.1:{relayed}", **QUICK)
        with ready(node, *SEARCH) as worker:
            cut()
            for _ in range(2):  # one message may go down the dead connection
                node.run("search", "--palm", people.file(1, 1), "--detach")
            assert worker.wait(40) == 1
    assert "none of its waiting messages" in log_lines(node)[-1]["cause"]


@pytest.mark.parametrize("fault", ["an ACL", "a failover"])
def test_a_worker_that_dies_of_a_redis_error_says_so(tmp_path, enrolled, fault):
    port = free_port()
    options = {
        "an ACL": "--user default on nopass ~idsieve.* &* +@all",
        "a failover": f"--replicaof 127.0.0.1 {port}",  # of itself: read-only, and never in step
    }
    node = machine(tmp_path, enrolled, IDSIEVE_BROKER=f"redis://127.0.0.1:{port}")
    with redis_server(port, *options[fault].split()):
        error = node.run(*SEARCH, status=1).stderr.splitlines()[-1]
    assert error.startswith("error: ") and ("permission" in error or "read only" in error)


def test_a_task_that_overruns_in_a_command_ends_it(tmp_path, enrolled, people):
    node = machine(tmp_path, enrolled, IDSIEVE_TASK_SECONDS="2")
    stalling = enrolled[1].poisoned(people.file(1, 1), STALL)
    assert node.json("search", "--palm", stalling, status=1)["code"] == "overrun"
    assert node.json("job", "list")[0]["state"] == "failed"


def test_a_probe_that_stalls_the_search_worker_fails_and_ends_it(tmp_path, enrolled, people):
    port = free_port()
    variables = {"IDSIEVE_BROKER": f"redis://127.0.0.1:{port}", "IDSIEVE_TASK_SECONDS": "2"}
    node = machine(tmp_path, enrolled, **variables)
    stalling = enrolled[1].poisoned(people.file(1, 1), STALL)
    with redis_server(port), ready(node, *SEARCH) as worker:
        assert node.json("search", "--palm", stalling, status=1)["code"] == "overrun"
        assert worker.wait(30) != 0


def test_a_task_that_goes_on_committing_has_no_limit(tmp_path, enrolled, monkeypatch):
    def slowly(work, request):
        for done in range(30):
            time.sleep(0.05)
            work.show_progress(done, 30)
        work.finish(Reextracted(renewed=30))

    monkeypatch.setattr(runner, "RENEW_SECONDS", 0.1)
    monkeypatch.setattr(overruns, "WHOLE_GALLERY", 1)
    monkeypatch.setattr(reextract, "run", slowly)
    with Client(replace(machine(tmp_path, enrolled).settings, task_seconds=1)) as client:
        assert client.run(Reextract()).renewed == 30
        monkeypatch.setattr(reextract, "run", lambda *given: (time.sleep(2), slowly(*given)))
        with pytest.raises(JobFailedError, match="no progress for 1 s"):
            client.run(Reextract())


@pytest.mark.long
def test_a_sample_that_stalls_its_decoder_fails_alone(tmp_path, enrolled, people):
    node = machine(tmp_path, enrolled, IDSIEVE_TASK_SECONDS="15")
    palms = "--palm", people.file(7), "--palm", enrolled[1].poisoned(people.file(7, 1), STALL)
    with node.up("--concurrency", 1):
        result = node.json("enroll", "--subject", "007", *palms, status=1)
    assert result["samples"] == 1 and "stalled" in result["rejected"][0]["error"]


LOCKED_UP = """
import ctypes, pathlib, time
from idsieve.workers.processes import vitals

vitals.LEASE_SECONDS = 2
vitals.die_if_locked_up(vitals.Settings(pathlib.Path(), task_seconds=1))
time.sleep(4.5)
print("lives", flush=True)
ctypes.PyDLL(None).sleep(60)
"""


def test_code_that_keeps_the_gil_ends_its_process():
    done = subprocess.run([sys.executable, "-c", LOCKED_UP], capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("lives\n", -signal.SIGALRM)


def with_server(node, script):
    (server := node.folder / "redis-server").write_text(f"#!/bin/sh\n{script}\n")
    server.chmod(0o700)
    node.env["PATH"] = f"{node.folder}{os.pathsep}{node.env['PATH']}"


def test_a_locale_that_is_not_installed_does_not_stop_redis(node):
    """The script does what Redis does from 7.2 on."""
    refuse = "echo Failed to configure LOCALE for invalid locale name.; exit 1"
    with_server(node, f'[ "${{LC_ALL:-$LANG}}" = C ] || {{ {refuse}; }}; exec {find_server()} "$@"')
    node.env |= {"LANG": "xx_YY.UTF-8", "LC_ALL": ""}
    with node.up("--json", "--concurrency", 1):
        assert "restarting" not in node.log.read_text()


def test_up_says_why_redis_does_not_start(node):
    with_server(node, "echo It cannot bind the socket.; exit 1")
    assert "It cannot bind the socket." in node.json("up", status=1)["error"]
