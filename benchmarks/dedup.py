"""`idsieve dedup` on 100,000 synthetic two-finger subjects, 1,000 of them enrolled twice."""

import os
import time
from collections.abc import Iterator

import numpy as np

from idsieve.biometrics.matchers.finger.synthetic import finger_templates
from idsieve.storage.database import Store
from idsieve.workers.requests import BuildIndex

from .galleries import PAGE, add_subjects, scratch_node
from .results import Result

SIZE = int(os.environ.get("IDSIEVE_BENCH_SUBJECTS", 100_000))
SEED = 11
POSITIONS = ("right-index", "left-index")


def run() -> Iterator[Result]:
    twice = SIZE // 100
    random = np.random.default_rng(SEED)
    people = np.r_[np.arange(SIZE - twice), random.choice(SIZE - twice, twice, replace=False)]
    with scratch_node() as node:
        with Store(node.store, create=True) as store:
            for visit, group in enumerate(np.split(people, [SIZE - twice])):
                for page in np.array_split(group, -(-len(group) // PAGE)):
                    fingers = {
                        ("finger", position): finger_templates(2 * page + n, visit, SEED)
                        for n, position in enumerate(POSITIONS)
                    }
                    add_subjects(store, [f"{person}-{visit}" for person in page], fingers)
        with node.client() as client:
            client.run(BuildIndex())  # what an enrollment would have fitted unasked
        with node.up():
            start = time.perf_counter()
            groups = node.json("dedup")["groups"]
            seconds = time.perf_counter() - start
    persons = [{subject.split("-")[0] for subject in group["subjects"]} for group in groups]
    found = sum(len(one) == 1 for one in persons)
    note = f"target; {SIZE:,} synthetic subjects"
    yield Result("dedup-found", 100 * found / twice, 99, "%", note, lower_is_better=False)
    yield Result("dedup-false-groups", len(groups) - found, 10, "groups", note)
    yield Result("dedup-time", seconds, 600, "s", note)
