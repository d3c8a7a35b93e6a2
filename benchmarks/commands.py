"""The time of each whole command, from start to exit, at three gallery sizes."""

import os
import time
from collections.abc import Iterator

from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.samples import Sample
from tests.support import datasets
from tests.support.deployment import Node

from .galleries import face_and_finger_gallery, planted
from .results import Result, median_seconds

SIZES = [
    int(size) for size in os.environ.get("IDSIEVE_BENCH_SUBJECTS", "100 10000 1000000").split()
]
DEDUP_UP_TO = 10_000  # `dedup` at 100,000 has a benchmark of its own


def run() -> Iterator[Result]:
    columns = []
    for size in SIZES:
        with face_and_finger_gallery(size) as node:
            if size == SIZES[0]:
                yield from _small_gallery(node)
            columns.append(_time_commands(node, size))
    print("| command | " + " | ".join(f"{size:,}" for size in SIZES) + " |")
    for name in columns[0]:
        cells = (f"{column[name]:.2f}" if name in column else "" for column in columns)
        print(f"| `{name}` | {' | '.join(cells)} |")


def _small_gallery(node: Node) -> Iterator[Result]:
    files = {modality: paths[1] for modality, paths in planted()[0].files.items()}
    for modality, path in files.items():
        (seconds,) = median_seconds(lambda: node.run("search", f"--{modality}", path), rounds=5)  # noqa: B023
        yield Result(f"in-process-{modality}-search", seconds, 2, "s", "target")
    with node.up():
        job = node.json("search", "--face", files["face"])["job"]
        whole, extraction, help, show = median_seconds(
            lambda: node.run("search", "--face", files["face"]),
            lambda: load_matcher("sface").extract(Sample(files["face"].read_bytes())),
            lambda: node.run("--help"),
            lambda: node.run("job", "show", job),
        )
    yield Result("cli-search", whole - extraction, 0.4, "s", "target, above the extraction")
    yield Result("cli-help", help, 0.25, "s", "target")
    yield Result("cli-job-show", show, 0.25, "s", "target")


def _time_commands(node: Node, size: int) -> dict[str, float]:
    person, stranger = planted()[0], datasets.files("face/lfw")[-1]
    probe = ["--face", person.files["face"][1], "--finger", person.files["finger"][1]]
    new = ["--face", stranger, "--finger", datasets.files("finger/fvc2002-db3")[0]]
    commands: dict[str, list] = {
        "search": probe,
        "verify": [person.name, *probe],
        "enroll": ["--subject", "new", *new],
        "status": [],
        "subject show": ["new"],
        "subject merge": [person.name, "new"],
        "subject unmerge": ["new"],
        "subject distinct": [person.name, "new"],
        "subject export": ["new"],
        "delete": ["new"],
        "subject list": [],
        "gallery list": [],
        "job list": [],
        "audit": [],
        "reextract": [],
        "train": [],
        "dedup": [],
        "index build": [],
        "check": [],
        "backup": ["backup.db"],
    }
    if size > DEDUP_UP_TO:
        del commands["dedup"]
    times = {}

    def timed(name: str, *arguments: object) -> None:
        start = time.perf_counter()
        node.run(*name.split(), *arguments)
        times[name] = time.perf_counter() - start

    with node.up():
        node.run("enroll", "--subject", person.name, *probe)  # so that every worker is warm
        for name, arguments in commands.items():
            timed(name, *arguments)
    timed("restore", "backup.db")
    node.env["IDSIEVE_NEW_KEY"] = "a key for the benchmark"
    timed("rekey")
    return times
