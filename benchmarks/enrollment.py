"""Bulk enrollment of real images into 100,000 subjects, and searches while it runs."""

import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np

from idsieve.biometrics.errors import BadSampleError
from idsieve.biometrics.kernels.threads import CORES
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.modalities import DEFAULT_MATCHERS
from idsieve.biometrics.samples import Sample
from idsieve.workers.client import Client
from idsieve.workers.requests import Enroll, Search
from idsieve.workers.sources import Entry, Listing
from tests.support import datasets

from .galleries import face_and_finger_gallery, planted
from .results import Result

SIZE = 100_000
WARM_UP = 48
FINGER_FILES = 360


def extract(modality: str, path: Path) -> None:
    with suppress(BadSampleError):
        load_matcher(DEFAULT_MATCHERS[modality]).extract(Sample(path.read_bytes()))


def _listing(modality: str, paths: list[Path]) -> Listing:
    return Listing([Entry("/".join(path.parts[-3:]), path, modality) for path in paths], [])


def _new_fingers(folder: Path) -> list[Path]:
    """Real prints are too few to be new people, and a duplicate's check is the quicker one."""
    from idsieve.biometrics.formats.images import encode_image
    from idsieve.biometrics.matchers.finger.synthetic_images import finger_image

    paths = [folder / f"finger-{person}.png" for person in range(WARM_UP + FINGER_FILES)]
    for person, path in enumerate(paths):
        path.write_bytes(encode_image(finger_image(person, 0), "PNG"))
    return paths


def run() -> Iterator[Result]:
    faces = datasets.files("face/lfw-strangers")
    with face_and_finger_gallery(SIZE) as node, node.up(), node.client() as client:
        yield _rate(client, "enroll", "face", faces[:800], "real faces; target 0.8")
        fingers = _new_fingers(node.folder)
        yield _rate(client, "enroll-finger", "finger", fingers, "generated prints; target 0.5")

        _search_ms(client, 20)
        idle = _search_ms(client, 200)
        job = client.detach(Enroll(), _listing("face", faces[800:] + datasets.files("face/lfw")))
        loaded = _search_ms(client, 200)
        assert not client.job(job).state.ended, "the import ended before the searches did"
        client.cancel(job)
        print(f"search medians: {np.median(idle):.0f} ms idle, {np.median(loaded):.0f} under load")
        ours, limit = np.percentile(loaded, 99), 3 * np.percentile(idle, 99)
        yield Result("search-under-load", ours, limit, "ms", "target: 3 times the idle p99")


def _rate(client: Client, name: str, modality: str, paths: list[Path], note: str) -> Result:
    warm_up, paths = paths[:WARM_UP], paths[WARM_UP:]
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(extract, [modality] * WARM_UP, warm_up))
        start = time.perf_counter()
        list(pool.map(extract, [modality] * len(paths), paths, chunksize=8))
        bare = len(paths) / (time.perf_counter() - start)
    client.run(Enroll(), _listing(modality, warm_up))
    start = time.perf_counter()
    client.run(Enroll(), _listing(modality, paths))
    ours = len(paths) / (time.perf_counter() - start)
    return Result(name, ours, bare, "files/s", f"bare extraction; {note}", lower_is_better=False)


def _search_ms(client: Client, count: int) -> list[float]:
    """Face + finger searches of real images, extraction included."""
    times, people = [], planted()
    for number in range(count):
        files = people[number % len(people)].files
        probe = Listing([Entry("probe", paths[1], name) for name, paths in files.items()], [])
        start = time.perf_counter()
        client.run(Search(), probe)
        times.append(1000 * (time.perf_counter() - start))
        time.sleep(0.02)
    return times
