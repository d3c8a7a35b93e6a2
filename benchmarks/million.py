"""The whole product on a million face + finger subjects, with warm workers."""

import os
import time
from collections.abc import Iterator

import faiss
import numpy as np
import psutil

from idsieve.biometrics.answers import Mode, SearchOptions
from idsieve.biometrics.index.settings import IndexSettings
from idsieve.biometrics.kernels.threads import CORES
from idsieve.biometrics.matchers.embeddings import unpack
from idsieve.biometrics.matchers.finger.synthetic import finger_templates
from idsieve.workers.requests import BuildIndex, Search
from tests.support import datasets

from .fingers import run_nbis
from .galleries import Desk, Planted, face_and_finger_gallery, face_templates, planted
from .results import Result, median_seconds

SIZE = int(os.environ.get("IDSIEVE_BENCH_SUBJECTS", 1_000_000))
DEFAULT, EXHAUSTIVE = Search(), Search(SearchOptions(mode=Mode.EXHAUSTIVE))
MOST_EXHAUSTIVE = 12  # searches with a finger, at some 10 s each


def probes(*modalities: str) -> list[tuple[Planted, dict[str, np.ndarray]]]:
    return [
        (person, {modality: person.templates[modality][take] for modality in modalities})
        for take in range(1, 8)
        for person in planted()
        if all(take < len(person.templates[modality]) for modality in modalities)
    ]


def run() -> Iterator[Result]:
    with face_and_finger_gallery(SIZE) as node:
        start = time.perf_counter()
        with node.up() as up:
            desk = Desk(node)
            desk.search(probes("face", "finger")[0][1], DEFAULT)
            yield Result("worker-ready-1m", time.perf_counter() - start, 15, "s", "target")
            for _, probe in probes("face", "finger")[:20]:
                desk.search(probe, DEFAULT)
            resident = max(p.memory_info().rss for p in psutil.Process(up.pid).children())
            yield Result("memory-1m", resident / 1e9, 4, "GB", "target; the search worker")
            yield from _fused(desk)
            yield from _finger(desk)
            yield from _face(desk)
            yield from _index_build(desk)


def _search_all(desk: Desk, name: str, *modalities: str) -> tuple[np.ndarray, list[Result]]:
    """Each planted probe's time; and for the mates missed, whether exhaustive search finds them."""
    times, missed, decisions = [], [], {"match": 0, "review": 0, "no_match": 0}
    for person, probe in probes(*modalities):
        found, seconds = desk.search(probe, DEFAULT)
        times.append(1000 * seconds)
        decisions[found.decision] += 1
        if found.candidates[0].subject != person.name:
            missed.append((person, probe))
            assert found.decision != "match", f"{person.name} was taken for someone else"
    checked = missed[:MOST_EXHAUSTIVE] if "finger" in modalities else missed
    lost = len(missed) - len(checked)  # those not checked count as lost
    for person, probe in checked:
        lost += desk.search(probe, EXHAUSTIVE)[0].candidates[0].subject == person.name
    hits = len(times) - len(missed)
    print(f"{name}: rank-1 {hits} of {len(times)}, {lost} more found exhaustively; {decisions}")
    note = f"target; of the {hits + lost} real mates that exhaustive search ranks first"
    kept = Result(
        f"{name}-hits", 100 * hits / (hits + lost), 99.5, "%", note, lower_is_better=False
    )
    return np.array(times), [kept]


def _stranger_ms(desk: Desk, *modalities: str) -> float:
    faces = datasets.load("face/lfw").templates[-9:]
    both = {"face": faces, "finger": finger_templates(SIZE + np.arange(len(faces)), 1)}
    strangers = [{name: both[name][n] for name in modalities} for n in range(len(faces))]
    return 1000 * float(np.median([desk.search(probe, DEFAULT)[1] for probe in strangers]))


def _fused(desk: Desk) -> Iterator[Result]:
    times, kept = _search_all(desk, "fused-1m", "face", "finger")
    median = float(np.median(times))
    yield from kept
    yield Result("fused-1m", median, 50, "ms", "target; the median for enrolled people")
    yield Result("fused-1m-p99", float(np.percentile(times, 99)), 100, "ms", "target")
    everyone = 1000 * desk.search(probes("face", "finger")[0][1], EXHAUSTIVE)[1]
    yield Result("fused-1m-exhaustive", median, everyone, "ms", "our full matcher on everyone")
    strangers = _stranger_ms(desk, "face", "finger")
    yield Result("fused-1m-stranger", strangers, 50, "ms", "target; everyone is screened")


def _finger(desk: Desk) -> Iterator[Result]:
    times, kept = _search_all(desk, "finger-1m", "finger")
    yield from kept
    print(f"finger-1m: median {np.median(times):.0f} ms for enrolled people")
    bozorth = 1000 * SIZE / run_nbis("finger/fvc2002-db1")[1] / CORES
    note = f"Bozorth3 scaled from a sample to {CORES} cores; a stranger, so everyone is screened"
    yield Result("finger-1m", _stranger_ms(desk, "finger"), bozorth, "ms", note)


def _face(desk: Desk) -> Iterator[Result]:
    _, kept = _search_all(desk, "face-1m", "face")
    yield from kept
    flat, probe = faiss.IndexFlatIP(128), probes("face")[0][1]
    flat.add(unpack(face_templates(SIZE, 0), 128))
    faiss.omp_set_num_threads(CORES)
    query = unpack(probe["face"][np.newaxis], 128)
    # In turns of many searches, since FAISS's threads spin on after each of its own.
    calls = (lambda: desk.search(probe, DEFAULT), lambda: flat.search(query, 100))
    turns = [[median_seconds(call, rounds=21)[0] for call in calls] for _ in range(5)]
    ours, peer = np.median(turns, axis=0)
    yield Result("face-1m", 1000 * ours, 1000 * peer, "ms", "FAISS IndexFlatIP's bare scan")


def _index_build(desk: Desk) -> Iterator[Result]:
    start, times, mated = time.perf_counter(), [], probes("face", "finger")
    job = desk.client.detach(BuildIndex(IndexSettings()))
    while not desk.client.job(job).state.ended:
        times.append(1000 * desk.search(mated[len(times) % len(mated)][1], DEFAULT)[1])
        time.sleep(0.3)
    desk.client.wait(job)
    print(
        f"{len(times)} searches meanwhile: median {np.median(times):.0f}, worst {max(times):.0f} ms"
    )
    yield Result("index-build-1m", time.perf_counter() - start, 600, "s", "target")
