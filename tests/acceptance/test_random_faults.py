"""Jobs under a seeded storm of faults, and a soak. `make long` runs the long forms."""

import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice

import pytest

from idsieve.storage.database import Store
from idsieve.workers.requests import Enroll, Queue, Search
from idsieve.workers.transport.broker import Broker
from idsieve.workers.transport.private_broker import find_broker
from tests.support.deployment import wait_for
from tests.support.faults import child, kill, query, samples_by_subject, wait_until_gone
from tests.support.people import name

SEED = int(os.environ.get("FAULT_SEED", 0))
RESUME_SECONDS = 30
KNOWN = 20  # subjects who are enrolled first, and searched for
KILLS = (
    "pool_process",
    "enroll_worker",
    "search_worker",
    "redis",
    "supervisor",
    "everything",
    "command",
)
QUICK_KILLS = ("pool_process", "pool_process", "redis", "redis", "search_worker", "command")
MISHAPS = ("lost_messages", "doubled_messages")


class Storm:
    """Each fault's method breaks something while `submit` hands in a part of the round's jobs."""

    def __init__(self, node, people, stack):
        self.node, self.people, self.stack = node, people, stack
        self.random, self.starts = random.Random(SEED), 0
        self.start_up()
        wait_for(lambda: node.workers() == 2)
        self.client = stack.enter_context(node.client())
        self.store = stack.enter_context(Store(node.store))
        self.client.run(Enroll(), people.listing(range(KNOWN), (0, 1)))
        self.persons = KNOWN
        self.enrollments, self.searches, self.processes = [], {}, set()

    def start_up(self):
        self.starts += 1
        self.up = self.stack.enter_context(self.node.process("up", "--json", "--concurrency", 2))

    def submit(self, count):
        for _ in range(count):
            if self.random.random() < 0.25:
                listing = self.people.listing(self.new_persons(1), (0, 1))
                self.enrollments.append(self.client.detach(Enroll(), listing))
            else:
                person = self.random.randrange(KNOWN)
                job = self.client.detach(Search(), self.people.listing([person], [2]))
                self.searches[job] = name(person)

    def new_persons(self, count):
        self.persons += count
        return range(self.persons - count, self.persons)

    def round(self, fault, jobs):
        """Returns the seconds from the fault until every accepted job has ended."""
        self.processes |= {*self.up.children(recursive=True)}
        before = self.random.randrange(jobs // 2, jobs)
        self.submit(before)
        started = time.monotonic()
        getattr(self, fault)(lambda: self.submit(jobs - before))
        unfinished = "SELECT 1 FROM jobs WHERE state IN ('queued', 'running') AND accepted"
        wait_for(lambda: not self.store.db.execute(unfinished).fetchall())
        seconds = time.monotonic() - started
        wait_for(lambda: self.node.log.read_text().count('"ready":true') == self.starts)
        return seconds

    def pool_process(self, submit):
        enroller = child(self.up, "worker enroll")
        kill(child(enroller, "spawn_main"))
        submit()

    def enroll_worker(self, submit):
        kill(child(self.up, "worker enroll"))
        submit()

    def search_worker(self, submit):
        kill(child(self.up, "worker search"))
        submit()

    def redis(self, submit):
        kill(child(self.up, "-server"))
        submit()

    def supervisor(self, submit):
        orphans = self.up.children(recursive=True)
        kill(self.up)
        submit()
        self.start_up()
        wait_until_gone(orphans)

    def everything(self, submit):
        submit()
        kill(self.up, *self.up.children(recursive=True))
        self.start_up()

    def command(self, submit):
        """An import is killed once it has begun, and run again."""
        persons, count = self.new_persons(24), "SELECT count(*) FROM jobs WHERE total = 48"
        known = self.store.db.execute(count).fetchall()
        with self.node.process(
            "enroll", self.people.manifest(persons, (0, 1)), "--json"
        ) as command:
            wait_for(lambda: self.store.db.execute(count).fetchall() != known)
            kill(command)
        submit()
        again = self.client.run(Enroll(), self.people.listing(persons, (0, 1)))
        assert (again.samples + again.unchanged, again.rejected) == (48, [])

    def lost_messages(self, submit):
        with self.messages_piled_up(submit) as (redis, queues):
            redis.delete(*queues)

    def doubled_messages(self, submit):
        with self.messages_piled_up(submit) as (redis, queues):
            for queue in queues:
                for message in redis.lrange(queue, 0, -1) * 3:
                    redis.lpush(queue, message)

    @contextmanager
    def messages_piled_up(self, submit):
        workers = [child(self.up, f"worker {role}") for role in ("search", "enroll")]
        broker = Broker(find_broker(self.node.store), self.store, None)
        wait_for(lambda: not broker.problem())
        with self.store.write():  # so that neither is stopped with the write lock in hand
            for worker in workers:
                worker.suspend()
            wait_for(lambda: all(worker.status() == "stopped" for worker in workers))
        try:
            submit()
            for queue in Queue:
                broker.wake(queue)
            yield broker.redis, list(map(broker.queue_name, Queue))
        finally:
            for worker in workers:
                worker.resume()
            broker.close()


@pytest.mark.parametrize(
    ("jobs", "kills"),
    [
        pytest.param(200, len(KILLS), id="short"),
        pytest.param(10_000, 200, id="long", marks=pytest.mark.long),
    ],
)
def test_every_accepted_job_ends_exactly_once(node, people, jobs, kills):
    faults = [*islice(cycle(KILLS + QUICK_KILLS), kills)] + [*MISHAPS] * (1 + kills // 20)
    random.Random(SEED).shuffle(faults)
    faults.sort(key=lambda fault: kills == len(KILLS) and fault != "command")  # its end takes 20 s
    slowest = Counter()
    with ExitStack() as stack:
        storm = Storm(node, people, stack)
        for fault in faults:
            slowest[fault] = max(slowest[fault], storm.round(fault, -(-jobs // len(faults))))
        wait_for(lambda: not query(node, "SELECT 1 FROM tasks UNION SELECT 1 FROM inputs"))
        wait_for(lambda: not query(node, "SELECT 1 FROM jobs WHERE state IN ('queued', 'running')"))
        for job in storm.enrollments:
            result = storm.client.result(job)
            assert (result.subjects, result.samples, result.unchanged) == (1, 2, 0), result
        for job, subject in storm.searches.items():
            (found,) = storm.client.result(job).found
            assert found.candidates[0].subject == subject
    wait_until_gone(storm.processes)
    print(f"\nseed {SEED}: {len(storm.enrollments) + len(storm.searches)} jobs, {Counter(faults)}")
    print("longest wait for all jobs, in s:", {name: round(s, 1) for name, s in slowest.items()})
    assert max(slowest.values()) < RESUME_SECONDS
    assert not query(node, "SELECT * FROM jobs WHERE accepted AND state != 'done'")
    assert samples_by_subject(node) == dict.fromkeys(map(name, range(storm.persons)), 2)
    assert node.json("check")["ok"]
    assert "P-" not in node.log.read_text()
    assert "DUMP" not in node.log.read_text()


@pytest.mark.long
def test_memory_stays_flat_over_100_000_searches(node, people):
    """A fifth of them are jobs of one probe, as from a desk. The rest come 100 to a job."""

    def search(listings):
        with node.client() as client:
            for listing in listings:
                named = [one.candidates[0].subject for one in client.run(Search(), listing).found]
                assert named == [entry.subject for entry in listing.entries]

    probes = [people.listing([person], [1]) for person in range(100)]
    batch = people.listing(range(100), [1])
    with node.up() as up, node.client() as client, ThreadPoolExecutor(4) as desks:
        client.run(Enroll(), people.listing(range(200)))
        processes, sizes, started = up.children(recursive=True), [], time.monotonic()
        for _ in range(10):
            list(desks.map(search, [probes * 10, probes * 10, [batch] * 40, [batch] * 40]))
            sizes.append(sum(process.memory_info().rss for process in (up, *processes)) / 10**6)
            seconds = time.monotonic() - started
            print(f"{len(sizes)}0,000 searches, {seconds:.0f} s: {sizes[-1]:.1f} MB")
        assert {*up.children(recursive=True)} == {*processes}, "none was restarted"
    assert sizes[-1] - sizes[1] < 10
