"""Large synthetic galleries with real people planted in them, written by the real storage code."""

import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from idsieve.biometrics.arrays import Templates
from idsieve.biometrics.matchers.finger.synthetic import finger_templates
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.modalities import DEFAULT_MATCHERS
from idsieve.biometrics.samples import Extracted
from idsieve.storage.database import Store
from idsieve.storage.register import galleries, samples, subjects
from idsieve.storage.register.samples import NewSample
from idsieve.workers.dispatch.chunks import Parts
from idsieve.workers.dispatch.home import Home, Submission
from idsieve.workers.requests import BuildIndex, Search, to_json
from idsieve.workers.results import Found
from idsieve.workers.transport.broker import Broker
from idsieve.workers.transport.private_broker import find_broker
from tests.support import datasets
from tests.support.deployment import Node

PAGE = 20_000
PLANTED_SETS = (datasets.CROSSMATCH, "finger/fvc2004-db1")  # good prints, and the poorest


@dataclass(frozen=True)
class Planted:
    """A chimeric person: a real finger and an unrelated face. The first of each is enrolled."""

    name: str
    poor: bool
    templates: dict[str, Templates]
    files: dict[str, list[Path]]


@cache
def planted() -> list[Planted]:
    faces, people = datasets.load("face/lfw"), []
    for name in PLANTED_SETS:
        fingers = datasets.load(name)
        for finger in np.unique(fingers.owners):
            parts = {"finger": (name, fingers, finger), "face": ("face/lfw", faces, len(people))}
            templates, files = {}, {}
            for modality, (folder, dataset, owner) in parts.items():
                rows = np.flatnonzero(dataset.owners == owner)[:8]
                templates[modality] = dataset.templates[rows]
                files[modality] = [datasets.DATA / folder / file for file in dataset.names[rows]]
            people.append(Planted(f"real-{len(people)}", "fvc" in name, templates, files))
    return people


def face_templates(count: int, seed: int) -> Templates:
    """From a Gaussian with the mean and covariance of real embeddings, and real qualities."""
    data, random = datasets.load("face/lfw-strangers"), np.random.default_rng(seed)
    real, qualities = data.matcher.vectors(data.templates), data.matcher.qualities(data.templates)
    _, spreads, axes = np.linalg.svd(real - real.mean(axis=0), full_matrices=False)
    spread = spreads[:, None] * axes / np.float32(np.sqrt(len(real)))
    vectors = random.standard_normal((count, 128), np.float32) @ spread + real.mean(axis=0)
    return data.matcher.templates_of(vectors, random.choice(qualities, count))


def add_subjects(
    store: Store, names: Sequence[str], traits: dict[tuple[str, str | None], Templates]
) -> None:
    stamps = {modality: load_matcher(DEFAULT_MATCHERS[modality]).stamp for modality, _ in traits}
    with store.write() as db:
        gallery = galleries.get(db, "default").id
        galleries.choose_matchers(db, gallery, {name: DEFAULT_MATCHERS[name] for name in stamps})
        new = [
            NewSample(n, n, name, place, stamps[name], n, 1.0, False, bytes(templates[row]), None)
            for row, n in enumerate(subjects.create(db, gallery, names))
            for (name, place), templates in traits.items()
        ]
        samples.add(db, gallery, new)


@contextmanager
def scratch_node() -> Iterator[Node]:
    datasets.supply_models()
    datasets.CACHE.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=datasets.CACHE) as folder:
        yield Node(Path(folder))


@contextmanager
def face_and_finger_gallery(size: int) -> Iterator[Node]:
    """A scratch copy of a gallery of `size` subjects, the planted ones among them."""
    stamps = "-".join(load_matcher(DEFAULT_MATCHERS[name]).stamp for name in ("face", "finger"))
    kept = datasets.CACHE / f"gallery-{size}-{stamps}".replace("/", "-")
    with scratch_node() as node:
        if kept.exists():
            shutil.copytree(kept, node.store)
        else:
            _fill(node.store, size)
            shutil.copytree(node.store, kept)
        with node.client() as client:
            client.run(BuildIndex())  # what an enrollment would have fitted unasked
        yield node


def _fill(folder: Path, size: int) -> None:
    people = planted()
    with Store(folder, create=True) as store:
        for start in range(len(people), size, PAGE):
            numbers = np.arange(start, min(start + PAGE, size))
            faces, fingers = face_templates(len(numbers), start), finger_templates(numbers, 0)
            names = [f"synthetic-{number}" for number in numbers]
            add_subjects(store, names, {("face", None): faces, ("finger", None): fingers})
        first = {m: np.stack([one.templates[m][0] for one in people]) for m in ("face", "finger")}
        add_subjects(store, [one.name for one in people], {(m, None): t for m, t in first.items()})


class Desk:
    """Submits probes that are extracted already, to time a search from submitted to answered."""

    def __init__(self, node: Node) -> None:
        self.client, store = node.client(), Store(node.store)
        self.home = Home(store, Broker(find_broker(node.store) or "", store, None))

    def search(self, probe: dict[str, np.ndarray], request: Search) -> tuple[Found, float]:
        stamps = {modality: load_matcher(DEFAULT_MATCHERS[modality]).stamp for modality in probe}
        items = [
            Extracted(modality, None, bytes(template), stamp=stamps[modality], subject="probe")
            for modality, template in probe.items()
        ]
        job, start = secrets.token_hex(8), time.perf_counter()
        about = job, request.kind, "default", "benchmark", to_json(request), 1, False
        self.home.submit(Submission(*about, rows=(Parts(items, []),), last=True))
        (found,) = self.client.wait(job).found
        return found, time.perf_counter() - start
