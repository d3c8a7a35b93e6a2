"""The index scans on a million generated codes of 512 values: the best 100, selection included.

Every side has one thread, since the peers do not spread one probe over several. A peer's figure
is the least of the variants tried. `shortlist` takes longer lists, because neither side has
99.5% of the mates in its best 100. SCAN_CODES sets another gallery size.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import cycle

import faiss
import numkong
import numpy as np
from threadpoolctl import threadpool_limits

from idsieve.biometrics.arrays import Floats, Rows
from idsieve.biometrics.index.retrieval import Channel, retrieve_many, score_subjects
from idsieve.biometrics.index.selection import best
from idsieve.biometrics.index.settings import Fusion, Measure
from idsieve.biometrics.index.table import CodeTable
from idsieve.biometrics.kernels.threads import limit_threads

from .generated_codes import LENGTH, GeneratedCodes, generate
from .results import Result, median_seconds

COUNT = int(os.environ.get("SCAN_CODES", 1_000_000))
TOP, BATCH, PROBES = 100, 64, 1000
HIT_RATE = 0.995
TRAINING = 20_000

# Of FAISS's approximate indexes, these two lead. RaBitQ's fast scan, flat or in IVF, is about four
# times slower, and HNSW, shorter product codes or fewer probed lists lose the weak mates.
APPROXIMATE = ("PQ128x4fs", "IVF256,PQ128x4fs")
PROBED_LISTS = 224
SHORTLISTS = (100, 400, 1600, 3200, 4800, 6400, 9600, 12_800, 19_200, 25_600)

Search = Callable[[Floats], object]


def run() -> Iterator[Result]:
    data = generate(COUNT, PROBES)
    faiss.omp_set_num_threads(1)
    with limit_threads(1), threadpool_limits(1):
        table = CodeTable(data.encoder)
        table.extend(data.codes)
        yield from _hamming(data, table)
        yield from _pearson(data, table)
        yield _shortlist(data, table)


def _ours(table: CodeTable, measure: Measure, top: int = TOP) -> Callable[[Floats], list[Rows]]:
    owners = np.arange(COUNT, dtype=np.int32)
    return lambda queries: retrieve_many(
        [[Channel(table, query[None], owners)] for query in queries], measure, Fusion.CONCAT, top
    )


def _race(
    name: str, probes: Floats, batch: int, ours: Search, peers: Mapping[str, Search], note: str
) -> Result:
    """Time every peer briefly, then the fastest in turn with ours, on fresh probes each round."""

    def timed(search: Search) -> Callable[[], object]:
        batches = cycle(probes[: len(probes) // batch * batch].reshape(-1, batch, LENGTH))
        return lambda: search(next(batches))

    trials = median_seconds(*map(timed, peers.values()), rounds=5 if batch == 1 else 1)
    _, fastest = min(zip(trials, peers, strict=True))
    print(
        f"{name}:", "; ".join(f"{p} {t * 1e3:.2f} ms" for p, t in zip(peers, trials, strict=True))
    )
    mine, theirs = median_seconds(
        timed(ours), timed(peers[fastest]), rounds=45 if batch == 1 else 7
    )
    return Result(name, mine * 1e3, theirs * 1e3, "ms", f"{fastest} ({note}; generated codes)")


def _hamming(data: GeneratedCodes, table: CodeTable) -> Iterator[Result]:
    encoder, index = data.encoder, faiss.IndexBinaryFlat(LENGTH)
    plain = CodeTable(replace(encoder, settings=replace(encoder.settings, weighted=False)))
    plain.layout, stored = table.layout, data.codes[:, encoder.level_bytes :]
    index.add(np.ascontiguousarray(stored))
    ours = _ours(plain, Measure.HAMMING)

    def search(heap: bool, queries: Floats) -> tuple[np.ndarray, np.ndarray]:
        index.use_heap = heap
        return index.search(np.packbits(encoder.rotate(queries) > 0, axis=1), TOP)

    probes = data.probes[:8]
    bits = encoder.quantise(probes)[:, None, encoder.level_bytes :]
    distances = np.bitwise_count(stored[np.stack(ours(probes))] ^ bits).sum(axis=2)
    assert np.array_equal(np.sort(distances), search(True, probes)[0])
    peers = {
        "FAISS IndexBinaryFlat": partial(search, True),
        "FAISS IndexBinaryFlat, counting": partial(search, False),
    }
    for batch in (1, BATCH):
        yield _race(f"hamming-{batch}", data.probes, batch, ours, peers, "the same distances")


def _filled(recipe: str, values: Floats, prepare: Callable[[Floats], Floats]) -> faiss.Index:
    index = faiss.index_factory(LENGTH, recipe, faiss.METRIC_INNER_PRODUCT)
    index.train(prepare(values[:TRAINING]))
    for start in range(0, COUNT, TRAINING):
        index.add(prepare(values[start : start + TRAINING]))
    return index


def _pearson(data: GeneratedCodes, table: CodeTable) -> Iterator[Result]:
    values, scale = data.values, 127 / np.abs(data.values[:TRAINING]).max()

    def rounded(codes: Floats) -> Floats:
        return np.rint(codes * scale).clip(-127, 127)

    def top(scores: object) -> list[Rows]:
        return [best(line, TOP) for line in np.asarray(scores)]  # our selection beats NumPy's

    levels = np.vstack([rounded(part).astype(np.int8) for part in np.array_split(values, 100)])
    packed, products = numkong.dots_pack(levels), np.empty((BATCH, COUNT), np.int32)

    def packed_codes(queries: Floats) -> list[Rows]:
        out = numkong.from_dlpack(products[: len(queries)])
        return top(numkong.dots_packed(rounded(queries).astype(np.int8), packed, out=out))

    def packed_probes(queries: Floats) -> list[Rows]:
        out = products.ravel()[: COUNT * len(queries)].reshape(COUNT, -1)
        probes = numkong.dots_pack(rounded(queries).astype(np.int8))
        numkong.dots_packed(levels, probes, out=numkong.from_dlpack(out))
        sample = out[:: max(COUNT // 8192, 1)]
        floors = np.partition(sample, -8, axis=0)[-8]
        rows, columns = np.divmod(np.flatnonzero(out >= floors), len(queries))
        lists = (rows[columns == probe] for probe in range(len(queries)))
        return [found[best(out[found, probe], TOP)] for probe, found in enumerate(lists)]

    quantised = _filled("SQ8_direct_signed", values, rounded)
    batched: dict[str, Search] = {
        "FAISS flat": lambda queries: faiss.knn(queries, values, TOP, faiss.METRIC_INNER_PRODUCT),
        "FAISS SQ8": lambda queries: quantised.search(rounded(queries), TOP),
        "NumPy": lambda queries: top(queries @ values.T),
        "NumKong, packed codes": packed_codes,
        "NumKong, packed probes": packed_probes,
    }
    single = batched | {
        "NumKong cdist": lambda q: top(numkong.cdist(rounded(q).astype(np.int8), levels, "dot"))
    }
    ours, probes = _ours(table, Measure.PEARSON), data.probes[:BATCH]
    kept = np.mean([*map(np.isin, top(probes @ values.T), ours(probes))])
    assert kept >= 0.99, kept
    for batch, peers in ((1, single), (BATCH, batched)):
        note = f"ours keeps {kept:.1%} of the exact best {TOP}"
        yield _race(f"pearson-{batch}", data.probes, batch, ours, peers, note)


def _shortlist(data: GeneratedCodes, table: CodeTable) -> Result:
    """Each side gives the shortest list that holds the mates, and is timed at that length."""

    def hit_rate(lists: Iterable[np.ndarray]) -> float:
        return sum(mate in found for mate, found in zip(data.mates, lists, strict=True)) / PROBES

    def turned(codes: Floats) -> Floats:
        return codes @ data.encoder.rotation  # evens out the variances, as product codes need

    def search(index: faiss.Index, length: int, queries: Floats) -> np.ndarray:
        return index.search(turned(queries), length)[1]

    peers: dict[str, Search] = {}
    for recipe in APPROXIMATE:
        index = _filled(recipe, data.values, turned)
        if recipe.startswith("IVF"):
            index.nprobe = PROBED_LISTS
        ranked = search(index, SHORTLISTS[-1], data.probes)
        rates = {length: hit_rate(ranked[:, :length]) for length in SHORTLISTS}
        print(f"FAISS {recipe}: hit rate by length {rates}")
        if length := next((n for n in SHORTLISTS if rates[n] >= HIT_RATE), None):
            peers[f"FAISS {recipe}, list of {length}"] = partial(search, index, length)
    owners = np.arange(COUNT, dtype=np.int32)
    channels = ([Channel(table, probe[None], owners)] for probe in data.probes)
    scores = (score_subjects(probe, Measure.HAMMING, Fusion.CONCAT) for probe in channels)
    ranks = np.array(
        [np.count_nonzero(s >= s[mate]) for s, mate in zip(scores, data.mates, strict=True)]
    )
    length = next(n for n in SHORTLISTS if np.mean(ranks <= n) >= HIT_RATE)
    ours = _ours(table, Measure.HAMMING, length)
    hits = hit_rate(ours(data.probes))
    note = f"ours has {hits:.1%} of {PROBES} mates in a list of {length}"
    return _race("shortlist", data.probes, 1, ours, peers, note)
