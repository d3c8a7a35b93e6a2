"""Machines that share only a Redis: separate processes, each with a folder of its own."""

import secrets
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from urllib.request import ProxyHandler, build_opener

import pytest

from idsieve.storage.errors import NotFoundError
from idsieve.workers.errors import BrokerError
from idsieve.workers.requests import Dedup, Duplicates, Enroll, Search, Verify
from idsieve.workers.sources import Entry, Listing
from idsieve.workers.transport import remote
from idsieve.workers.transport.broker import CALL_TASK, Broker
from tests.support.deployment import Node, cluster_variables, free_port, redis_server, wait_for
from tests.support.faults import Traps, kill, log_lines, query, samples_by_subject
from tests.support.people import name

pytestmark = pytest.mark.cluster


class Cluster:
    """A home node that extracts nothing in bulk, a desk, and machines that extract."""

    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        self.port, self.metrics_port = free_port(), free_port()
        self.traps = Traps(folder / "plugin")
        self.variables = cluster_variables(self.port) | self.traps.env | {"IDSIEVE_DEBUG": "1"}
        self.home, self.desk, self.far = map(self.machine, ("home", "desk", "far"))
        Node(self.home.folder, **self.traps.env).run("gallery", "set", "--matcher", "faulty")
        self.start_redis()
        self.start_extractor()  # before the home node: it may join at any time
        self.start_home()
        self.broker = Broker(self.desk.settings.broker, None, self.desk.settings.cluster_key)
        stack.callback(self.broker.close)

    def machine(self, name, **variables):
        return Node(self.folder / name, **self.variables | variables)

    def start_redis(self):
        self.redis = self.stack.enter_context(redis_server(self.port))

    def start_home(self):
        words = "worker", "--role", "search", "--metrics-port", self.metrics_port
        self.searcher = self.stack.enter_context(self.home.process(*words))

    def start_extractor(self):
        self.extractor = self.stack.enter_context(self.far.process(*EXTRACT))


EXTRACT = "worker", "--role", "extract", "--concurrency", 1


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, people):
    with ExitStack() as stack:
        cluster = Cluster(tmp_path_factory.mktemp("cluster"), stack)
        assert cluster.desk.json("enroll", people.manifest(range(30)))["subjects"] == 30
        yield cluster
    assert not cluster.desk.store.exists() and not cluster.far.store.exists()


@pytest.fixture
def desk(cluster):
    with cluster.desk.client() as client:
        yield client


@pytest.fixture(scope="module", autouse=True)
def unanswered(tmp_path_factory, people):
    """A search with no home node. It starts first, so that the other tests run while it waits."""

    def search():
        started = time.monotonic()
        return node.json("search", "--palm", probe, status=1), time.monotonic() - started

    port, probe = free_port(), people.file(0)
    node = Node(tmp_path_factory.mktemp("alone"), **cluster_variables(port))
    with redis_server(port), ThreadPoolExecutor() as pool:
        yield pool.submit(search)


def test_a_remote_client_gets_a_local_ones_answers(cluster, desk, people):
    def answers(client):
        probes = people.listing([3], [1]), people.listing(range(20, 40), [1])
        found = [one for listing in probes for one in client.run(Search(), listing).found]
        verified = client.run(Verify(name(3)), probes[0])
        with pytest.raises(NotFoundError):
            client.job("unknown")
        found = [replace(one, job="", last_matched=None) for one in found]
        return found, replace(verified, last_matched=None), client.run(Dedup())

    with cluster.home.client() as local:
        assert answers(desk) == (expected := answers(local))
        assert desk.jobs() == local.jobs()
        assert desk.status().subjects == local.status().subjects
    assert expected[0][0].candidates[0].subject == name(3)
    job = cluster.desk.json("search", "--palm", people.file(3, 1), "--detach")["job"]
    assert cluster.desk.json("job", "wait", job) == cluster.home.json("job", "wait", job)


def test_a_resubmission_after_a_lost_reply_is_the_same_job(cluster, desk, people, monkeypatch):
    receive, lost = remote._Caller._receive, set()

    def losing_each_first_reply(self, id, until):
        reply = receive(self, id, until)
        return reply if id in lost else lost.add(id)

    monkeypatch.setattr(remote._Caller, "_receive", losing_each_first_reply)
    before = len(desk.jobs(1000))
    result = desk.run(Enroll(), people.listing(range(50, 80)))
    assert (result.subjects, result.samples, result.unchanged) == (30, 30, 0)
    assert len(desk.jobs(1000)) == before + 1

    cluster.traps.set("extract_chunk")
    job = desk.detach(Enroll(), people.listing([80]))
    worker = cluster.traps.caught()
    desk.cancel(job)  # run twice, it would say that the job is cancelled already
    worker.resume()


def test_a_worker_with_another_matcher_version_is_refused_by_name(cluster, desk):
    refused = cluster.machine("newer", FAULTY_VERSION="2").run(*EXTRACT, status=1)
    assert "faulty/2" in refused.stderr and "faulty/1" in refused.stderr
    assert [w for w in desk.status().worker_list if "faulty/2" in (w.problem or "")]


def test_a_worker_that_lacks_a_model_leaves_and_fails_no_job(cluster, desk, people):
    with cluster.traps.no_model():
        job = desk.detach(Enroll(), people.listing([81]))
        assert cluster.extractor.wait(60) == 1
    assert "faulty.onnx" in cluster.far.log.read_text()
    cluster.start_extractor()
    assert desk.wait(job).subjects == 1


def test_a_message_without_the_key_is_dropped(cluster, desk, people, monkeypatch):
    monkeypatch.setattr(remote, "SILENCE_SECONDS", 1)
    before = query(cluster.home, "SELECT * FROM audit")
    outsider = remote.remote_home(cluster.broker, secrets.token_hex(32))
    with pytest.raises(BrokerError, match="did not answer"):
        outsider.cancel(desk.jobs()[0].id, "outsider")
    cluster.broker.redis.set("idsieve.call.plain", b"not sealed")
    cluster.broker.send(CALL_TASK, "plain", cluster.broker.cluster_queue(remote.HOME_QUEUE))
    wait_for(lambda: cluster.home.log.read_text().count("dropped a message") == 2)
    assert query(cluster.home, "SELECT * FROM audit") == before


@contextmanager
def overheard(cluster):
    """Every command that Redis gets meanwhile, as the bytes that MONITOR prints."""
    heard = bytearray()
    with socket.create_connection(("127.0.0.1", cluster.port)) as monitor:
        monitor.sendall(b"MONITOR\r\n")
        monitor.recv(5)
        yield heard
        cluster.broker.redis.echo("the end")
        while b"the end" not in heard:
            heard += monitor.recv(2**20)


def test_redis_can_read_nothing_and_keeps_nothing(cluster, desk, people):
    listing, probe = people.listing([90, 91]), people.listing([90], [1])
    with overheard(cluster) as heard:
        desk.run(Enroll(), listing)
        assert desk.run(Search(), probe).found[0].candidates[0].subject == name(90)
        cluster.broker.redis.echo(b"\x00a\xff control")
    plain = heard.decode("unicode_escape").encode("latin-1")
    assert b"\x00a\xff control" in plain
    images = [entry.path.read_bytes() for entry in listing.entries + probe.entries]
    assert len(plain) > sum(map(len, images))
    stored = [
        data for (data,) in query(cluster.home, "SELECT data FROM vault ORDER BY id DESC LIMIT 4")
    ]
    for secret in (b"P-009", b"palm-0", *(blob[len(blob) // 2 :][:16] for blob in images + stored)):
        assert secret not in plain

    redis = cluster.broker.redis
    lasting = [key for key in redis.scan_iter() if redis.ttl(key) == -1]
    celerys = (b"_kombu.binding", f"idsieve.{cluster.broker.cluster}.".encode())
    queues = tuple(
        f"idsieve.{uid}.".encode() for (uid,) in query(cluster.home, "SELECT uid FROM store")
    )
    assert all(key.startswith(celerys + queues) for key in lasting), "only queues and names last"
    assert max(map(redis.ttl, redis.keys())) <= remote.SILENCE_SECONDS


def test_a_bulk_import_keeps_redis_small(cluster, desk, people, tmp_path):
    """60 MB in all, in chunks of 3 MB. Each file is a palm followed by noise."""
    path = tmp_path / "large.png"
    path.write_bytes(people.file(95).read_bytes() + secrets.token_bytes(240_000))
    listing = Listing([Entry(f"large-{n}", path, "palm") for n in range(240)], [])
    job = desk.detach(Enroll(Duplicates.IGNORE), listing)
    assert desk.wait(job).subjects == 240
    assert cluster.broker.redis.info("memory")["used_memory_peak"] < 25 * 10**6


def test_kills_during_a_bulk_enrollment_lose_and_double_nothing(cluster, people):
    listing = people.listing(range(1000, 1120), (0, 1))
    with cluster.desk.client("bulk") as client, ThreadPoolExecutor() as pool:
        cluster.home.run("gallery", "set", "--gallery", "bulk", "--matcher", "faulty")
        cluster.traps.set("extract_chunk")
        enrolling = pool.submit(client.run, Enroll(), listing)
        cluster.traps.caught()
        kill(cluster.extractor, *cluster.extractor.children(recursive=True))
        cluster.start_extractor()
        for victim, start in (("redis", cluster.start_redis), ("searcher", cluster.start_home)):
            cluster.traps.set("extract_chunk")
            in_mid_chunk = cluster.traps.caught()
            kill(getattr(cluster, victim))
            in_mid_chunk.resume()
            start()
        result = enrolling.result(120)
    assert (result.subjects, result.samples, result.unchanged, result.rejected) == (120, 240, 0, [])
    assert list(samples_by_subject(cluster.home, "bulk").values()) == [2] * 120
    assert cluster.home.json("check")["ok"]


def test_metrics_are_served_on_loopback_only(cluster):
    (listener,) = [c for c in cluster.searcher.net_connections() if c.status == "LISTEN"]
    assert listener.laddr == ("127.0.0.1", cluster.metrics_port)
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{cluster.metrics_port}") as page:
        text = page.read().decode()
    assert 'idsieve_workers{role="search"} 1.0' in text
    assert 'idsieve_queued_tasks{queue="extract"} 0.0' in text
    assert 'idsieve_jobs{state="done"}' in text


def test_logs_are_json_and_name_nobody(cluster):
    for node in (cluster.home, cluster.far):
        lines = log_lines(node)
        assert "task done" in {line["event"] for line in lines}
        for private in ("P-0", "P-1", ".png", node.settings.cluster_key):
            assert private not in str(lines)


def test_a_silent_home_node_is_an_error_in_the_stated_time(unanswered):
    answer, seconds = unanswered.result()
    assert list(answer) == ["error", "code"]
    assert f"did not answer within {remote.SILENCE_SECONDS} s" in answer["error"]
    assert remote.SILENCE_SECONDS < seconds < 2 * remote.SILENCE_SECONDS
