"""What a second extraction worker gains, and what a search from another machine costs.

The machines are processes that share only a Redis on loopback. The prints are generated.
"""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import psutil

from idsieve.workers.admin.demo import write_people
from idsieve.workers.requests import Duplicates, Enroll, Search
from idsieve.workers.sources import Listing, list_source
from tests.support.deployment import Node, cluster_variables, free_port, redis_server, wait_for

from .results import Result, median_seconds

PEOPLE = 24
PRINTS = 240  # in one timed import
ROUNDS = 3


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder, port = Path(scratch), free_port()
        variables = cluster_variables(port)
        home, desk, far = (Node(folder / name, **variables) for name in ("home", "desk", "far"))
        entries = list_source(write_people(folder / "people", range(PEOPLE), 0)).entries
        fingers = [entry for entry in entries if entry.modality == "finger"]
        redis = stack.enter_context(redis_server(port))
        searcher = stack.enter_context(home.process("worker", "--role", "search"))
        wait_for(lambda: (home.store / "idsieve.db").exists() and home.workers())

        def enroll(count: int) -> float:
            """Prints a second, into a new gallery."""
            copies = [replace(fingers[n % PEOPLE], subject=str(n)) for n in range(count)]
            with home.client(f"import-{time.monotonic_ns()}") as client:
                started = time.perf_counter()
                assert client.run(Enroll(Duplicates.IGNORE), Listing(copies, [])).samples == count
                return count / (time.perf_counter() - started)

        rates = []
        for core in (sorted(os.sched_getaffinity(0)) * 2)[:2]:
            words = "worker", "--role", "extract", "--concurrency", 1
            stack.enter_context(far.process(*words)).cpu_affinity([core])
            wait_for(lambda: home.workers() == len(rates) + 2)
            enroll(48)
            busy = _cpu_seconds(searcher, redis)
            rates.append(sorted(enroll(PRINTS) for _ in range(ROUNDS))[ROUNDS // 2])
            home_ms = 1000 * (_cpu_seconds(searcher, redis) - busy) / (ROUNDS * PRINTS)
        print(f"Prints a second: {rates[0]:.1f} with one worker, {rates[1]:.1f} with two.")
        print(f"Each takes the search worker and Redis {home_ms:.2f} ms of CPU, so one core there")
        print(f"feeds about {1000 / home_ms / rates[0]:.0f} workers, with the duplicate check off.")
        name = "enrollment: two extraction workers over one"
        yield Result(name, rates[1] / rates[0], 1.8, "x", "target", lower_is_better=False)

        with home.client() as local, desk.client() as remote:
            local.run(Enroll(), Listing(entries, []))
            # A palm is quick to extract, so the noise of that does not hide the difference.
            probe = Listing([entry for entry in entries if entry.modality == "palm"][:1], [])
            near, away = median_seconds(
                lambda: local.run(Search(), probe), lambda: remote.run(Search(), probe), rounds=200
            )
        print(f"A palm search takes {1000 * near:.1f} ms at home, {1000 * away:.1f} ms remotely.")
        yield Result("time that a remote search adds", 1000 * (away - near), 10, "ms", "target")


def _cpu_seconds(*processes: psutil.Process) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)
