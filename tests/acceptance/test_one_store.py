"""A cluster and a supervisor each belong to one store, and no other answers in its place."""

import shutil
from contextlib import ExitStack, closing

import pytest

from idsieve.storage.database import Store
from idsieve.workers.dispatch.runner import has_ended
from idsieve.workers.transport.binding import Binding, WrongStoreError
from idsieve.workers.transport.connection import connect
from idsieve.workers.transport.private_broker import socket_path
from tests.support.deployment import Node, cluster_variables, free_port, redis_server, wait_for
from tests.support.people import name
from tests.support.traces import add_subjects

pytestmark = pytest.mark.cluster

SEARCH = "worker", "--role", "search"


@pytest.fixture(scope="module")
def port():
    with redis_server(port := free_port()):
        yield port


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, people, port):
    """The home node, and the cluster's variables."""
    folder, variables = tmp_path_factory.mktemp("home"), cluster_variables(port)
    Node(folder).run("enroll", people.manifest(range(3)))
    home = Node(folder, **variables)
    with home.process(*SEARCH):
        wait_for(home.workers)
        yield home, variables


@pytest.mark.parametrize("words", [["worker"], ["up"], SEARCH, ["worker", "--role", "enroll"]])
def test_a_second_machine_makes_no_store_for_the_cluster(tmp_path, cluster, words):
    second = Node(tmp_path, **cluster[1])
    assert "--role extract" in second.run(*words, status=1).stderr
    assert not second.store.exists()


def test_a_worker_with_no_role_never_starts_a_cluster(tmp_path, port):
    second = Node(tmp_path, **cluster_variables(port))
    assert second.json("worker", status=1)["code"] == "not_home_node"
    assert not second.store.exists()


def test_a_remote_clients_old_store_is_neither_used_nor_served(tmp_path, cluster, people):
    alone, desk = Node(tmp_path), Node(tmp_path, **cluster[1])
    alone.run("enroll", people.manifest([10]))
    enroll = "enroll", people.manifest([11]), "--detach"
    for words in enroll, ["subject", "list"], ["backup", "saved.db"], ["worker"]:
        assert desk.json(*words, status=1)["code"] == "wrong_store"
    assert [one["subject"] for one in alone.json("subject", "list")] == [name(10)]
    shutil.rmtree(desk.store)
    assert desk.json("search", "--palm", people.file(1, 1))["candidates"][0]["subject"] == name(1)


def test_no_job_is_left_in_a_store_that_the_cluster_does_not_know(tmp_path, port, people):
    Node(tmp_path).run("gallery", "set")
    desk = Node(tmp_path, **cluster_variables(port))
    assert desk.json("enroll", people.manifest([0]), "--detach", status=1)["code"] == "no_worker"


def test_a_copy_of_the_store_does_not_join_its_cluster(tmp_path, cluster):
    copy = Node(tmp_path, **cluster[1])
    shutil.copytree(cluster[0].store, copy.store)
    assert copy.json("up", status=1)["code"] == "copied_store"


def test_who_may_hold_a_cluster(tmp_path, port):
    with ExitStack() as stack:

        def store(folder, *names):
            opened = stack.enter_context(Store(tmp_path / folder, create=True))
            with opened.write() as db:
                add_subjects(db, {one: [b"template"] for one in names})
            return opened, Binding(redis, variables["IDSIEVE_CLUSTER_KEY"])

        def refused(store, binding):
            with pytest.raises(WrongStoreError) as error:
                binding.require_held(store)
            return error.value.code

        def lose_redis():
            redis.delete(*set(redis.keys("idsieve.*.[sh][to][ol][rd]e*")) - before)

        variables = cluster_variables(port)
        redis = stack.enter_context(closing(connect(variables["IDSIEVE_BROKER"])))
        before = set(redis.keys())
        (home, at_home), (empty, at_empty) = store("home", "007"), store("empty")
        shutil.copytree(home.folder, tmp_path / "copy")
        other, (copy, at_copy) = store("other", "008"), store("copy")

        at_home.hold(home)
        assert (refused(*other), refused(copy, at_copy)) == ("wrong_store", "copied_store")
        lose_redis()
        at_empty.hold(empty)  # it comes first, and must give way
        at_home.require_held(home)
        assert refused(empty, at_empty) == "wrong_store"
        at_home.release(home)
        assert refused(*other) == "wrong_store", "the home node is only away"
        at_copy.hold(copy)  # the store has moved
        assert refused(home, at_home) == "copied_store"


def test_up_on_a_copy_leaves_the_originals_workers_alone(tmp_path, people):
    live, copy = Node(tmp_path / "live"), Node(tmp_path / "copy")
    with live.up("--concurrency", 1) as up:
        children, socket = up.children(), socket_path(live.store)
        shutil.copytree(live.store, copy.store)
        with copy.process("up", "--concurrency", 1) as second:
            wait_for(lambda: "Ready" in copy.log.read_text())
            assert not any(has_ended(one.pid) for one in children) and socket.exists()
            assert socket_path(copy.store) != socket

            shutil.move(copy.store, tmp_path / "moved")
            assert second.wait(30) == 1
            assert "moved, removed or replaced" in copy.log.read_text()
            assert not copy.store.exists()
        assert up.children() == children and socket.exists()
