"""The scan kernels and the retrieval equal their literal forms."""

import threading
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from idsieve.biometrics.errors import SettingError
from idsieve.biometrics.index import retrieval
from idsieve.biometrics.index.discretisation import discretise, pack, unpack
from idsieve.biometrics.index.encoder import Encoder, standardise
from idsieve.biometrics.index.probes import GROUP, STEPS
from idsieve.biometrics.index.retrieval import Channel, retrieve, retrieve_many, score_subjects
from idsieve.biometrics.index.scans import score_codes
from idsieve.biometrics.index.selection import best
from idsieve.biometrics.index.settings import Fusion, IndexSettings, Measure
from idsieve.biometrics.index.table import BLOCK, CodeTable
from idsieve.biometrics.index.training import measure_impostors, plain_encoder

seeds = st.integers(0, 2**32 - 1)
PEARSON, HAMMING = Measure.PEARSON, Measure.HAMMING


def random_codes(rng, count, length):
    return standardise(rng.normal(size=(count, length)))


def encoder_for(length, **settings) -> Encoder:
    encoder = plain_encoder(IndexSettings(**settings), np.zeros((length, 1), np.uint8))
    codes = random_codes(np.random.default_rng(0), 256, length)
    return measure_impostors(encoder, codes, np.arange(256))


def table_of(encoder, codes):
    table = CodeTable(encoder)
    table.extend(encoder.quantise(codes))
    return table


def cosine(a, b):
    return a @ b / (np.sqrt((a @ a) * (b @ b)) or 1)


def pearson(a, b):
    return cosine(a - a.mean(), b - b.mean())


def orderings(values):
    return np.sign(values[:, None].astype(float) - values)


LITERAL = {
    PEARSON: pearson,
    Measure.SPEARMAN: lambda a, b: pearson(orderings(a).sum(1), orderings(b).sum(1)),
    Measure.KENDALL: lambda a, b: cosine(orderings(a).ravel(), orderings(b).ravel()),
}


@pytest.mark.parametrize("measure", LITERAL)
@given(seed=seeds, length=st.sampled_from([1, 2, 7, 64, 65, 330]), distinct=st.integers(1, 256))
def test_correlations_equal_their_formulas(measure, seed, length, distinct):
    rng = np.random.default_rng(seed)
    levels = rng.permutation(256)[rng.integers(distinct, size=(6, length))].astype(np.uint8)
    levels[0], levels[1] = 255, 0
    table = CodeTable(plain_encoder(IndexSettings(codes="int8", bits=64), levels.T.copy()))
    table.extend(levels)
    queries = standardise(levels[1:4])
    expected = [[LITERAL[measure](q.astype(float), row) for row in levels] for q in queries]
    scores = score_codes(table, queries, measure)
    np.testing.assert_allclose(scores, expected, atol=1e-4)


@pytest.mark.parametrize("weighted", [False, True])
@given(seed=seeds, bits=st.sampled_from([64, 512, 4096]), count=st.integers(3, 1100))
def test_hamming_equals_its_formula(weighted, seed, bits, count):
    rng = np.random.default_rng(seed)
    settings = IndexSettings(codes="binary", bits=bits, weighted=weighted)
    encoder = plain_encoder(settings, np.zeros((8, 1), np.uint8))
    queries = random_codes(rng, 3, 8) * np.float32([[1], [1], [0]])
    codes = rng.integers(256, size=(count, bits // 8), dtype=np.uint8)
    codes[0], codes[1], codes[2] = 0, 255, encoder.quantise(queries)[0]
    table = CodeTable(encoder)
    for part in np.array_split(codes, 3):
        table.extend(part)
    signs = np.unpackbits(codes, axis=1) * 2.0 - 1
    scores = score_codes(table, queries, HAMMING)
    for values, line in zip(encoder.rotate(queries).astype(float), scores, strict=True):
        weights = np.where(values > 0, 1.0, -1.0)
        if weighted:
            groups = np.argsort(values).reshape(-1, GROUP)
            means = values[groups].mean(axis=1, keepdims=True)
            steps = (abs(means) > np.multiply(STEPS, np.sqrt(np.mean(values**2)))).sum(axis=1)
            weights[groups] = np.sign(means) * np.array([0, 1, 2, 4])[steps, None]
        np.testing.assert_allclose(line, [cosine(weights, row) for row in signs], atol=1e-5)


@given(seed=seeds, length=st.integers(1, 40), depth=st.integers(1, 8))
def test_levels_keep_their_order_and_survive_packing(seed, length, depth):
    codes = random_codes(np.random.default_rng(seed), 4, length)
    levels = discretise(codes, depth)
    assert levels.max() < 2**depth
    assert (np.diff(np.take_along_axis(levels, codes.argsort(), 1).astype(int)) >= 0).all()
    assert pack(levels, depth).shape == (4, -(-length * depth // 8))
    np.testing.assert_array_equal(unpack(pack(levels, depth), length, depth), levels)


@given(seed=seeds, size=st.integers(0, 40_000), count=st.integers(1, 9000), ties=st.booleans())
def test_selection_equals_sorting(seed, size, count, ties):
    scores = np.random.default_rng(seed).normal(size=size).astype(np.float32)
    scores = scores.round() if ties else scores
    scores[scores < -1] = -np.inf
    expected = np.sort(scores[scores > -np.inf])[-count:]
    np.testing.assert_array_equal(np.sort(scores[best(scores, count)]), expected)


@pytest.fixture(scope="module")
def small():
    codes = random_codes(np.random.default_rng(1), 200, 32)
    return table_of(encoder_for(32, bits=128), codes), codes


@given(seeds, st.sampled_from(Measure), st.sampled_from(Fusion), st.integers(1, 4))
def test_thresholds_follow_the_papers_fusion_rules(small, seed, measure, fusion, count):
    rng, (table, _) = np.random.default_rng(seed), small
    channels = [
        Channel(
            table,
            random_codes(rng, rng.integers(1, 3), 32),
            rng.integers(-1, 60, rng.integers(0, 201), np.int32),
            rng.uniform(0, 2),
        )
        for _ in range(count)
    ]
    mean, deviation, _ = table.encoder.impostor_scores(measure)
    shared = {}
    for channel in channels:
        scores = score_codes(table, channel.queries, measure).max(axis=0)[: len(channel.owners)]
        for subject in set(channel.owners) - {-1}:
            score = (scores[channel.owners == subject].max() - mean) / deviation
            shared.setdefault(subject, []).append((score, channel.threshold))
    rule = {
        Fusion.CONCAT: lambda scores, limits: scores.sum() / len(scores) ** 0.5 > limits.mean(),
        Fusion.UNION: lambda scores, limits: any(scores > limits),
        Fusion.INTERSECTION: lambda scores, limits: all(scores > limits),
    }[fusion]
    expected = [subject for subject, pairs in shared.items() if rule(*np.transpose(pairs))]
    assert sorted(retrieve(channels, measure, fusion, None)) == sorted(expected)
    assert sorted(retrieve(channels, measure, fusion, 1000)) == sorted(shared)
    assert len(set(retrieve(channels, measure, fusion, 7)) & set(shared)) == min(7, len(shared))


@pytest.fixture(scope="module")
def large():
    codes = random_codes(np.random.default_rng(2), 7 * BLOCK + 77, 64)
    return table_of(encoder_for(64, bits=192), codes), codes


def with_owners(kind, count):
    rows = np.arange(count, dtype=np.int32)
    return {
        "one each": rows,
        "short": rows[: 5 * BLOCK - 3],
        "scattered": rows % 9001,
        "many each": rows // 5000,
        "half dead": np.where(rows % 2, rows // 2, -1),
        "sample dead": np.where(rows % BLOCK < 1024, -1, rows),
        "only sample": np.where(rows % BLOCK < 1024, rows, -1),
        "all dead": np.full(count, -1, np.int32),
    }[kind]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "kind",
    [
        *("one each", "short", "scattered", "many each"),
        *("half dead", "sample dead", "only sample", "all dead"),
    ],
)
def test_a_large_hamming_shortlist_is_exact(large, kind, weighted):
    table = CodeTable(encoder_for(64, bits=192, weighted=weighted))
    table.layout = large[0].layout
    queries, owners = random_codes(np.random.default_rng(3), 5, 64), with_owners(kind, len(table))
    queries[4] = 0
    probes = [[Channel(table, part, owners)] for part in np.split(queries, [1, 4])]
    for length in (1, 100, 1000, 3000):
        found = retrieve_many(probes, HAMMING, Fusion.CONCAT, length)
        for probe, subjects in zip(probes, found, strict=True):
            scores = score_subjects(probe, HAMMING, Fusion.CONCAT)
            assert len(set(subjects)) == len(subjects)
            expected = np.sort(scores[scores > -np.inf])[-length:]
            np.testing.assert_array_equal(np.sort(scores[subjects]), expected)


@pytest.mark.parametrize(
    ("measure", "fusion", "traits", "count"),
    [
        (PEARSON, Fusion.CONCAT, 1, 2),
        (PEARSON, Fusion.CONCAT, 1, 64),
        (Measure.SPEARMAN, Fusion.CONCAT, 1, 3),
        *((PEARSON, fusion, 2, 10) for fusion in Fusion),
    ],
)
def test_the_bits_pool_keeps_the_exact_shortlist(large, measure, fusion, traits, count):
    table, rng, owners = large[0], np.random.default_rng(4), with_owners("one each", len(large[0]))
    probes = [
        [Channel(table, random_codes(rng, 1, 64), owners) for _ in range(traits)]
        for _ in range(count)
    ]
    assert retrieval._pool_share(probes[0], measure, 200) < 0.15
    kept = [
        np.isin(np.argsort(-score_subjects(probe, measure, fusion))[:200], found).mean()
        for probe, found in zip(probes, retrieve_many(probes, measure, fusion, 200), strict=True)
    ]
    assert np.mean(kept) >= (0.99 if traits == 1 else 0.98)


@pytest.mark.parametrize("measure", [PEARSON, HAMMING])
def test_a_gallery_of_copies_still_gives_a_shortlist(large, measure):
    table, codes = CodeTable(large[0].encoder), large[1]
    table.extend(np.repeat(table.encoder.quantise(codes[:2]), [5 * BLOCK, 1], axis=0))
    owners = with_owners("one each", len(table))
    found = retrieve([Channel(table, codes[1:2], owners)], measure, Fusion.CONCAT, 50)
    assert len(set(found)) == 50
    assert 5 * BLOCK in found


@pytest.mark.parametrize("fusion", Fusion)
@pytest.mark.parametrize("measure", [PEARSON, HAMMING])
def test_a_subject_without_a_trait_is_found_and_gains_nothing(large, measure, fusion):
    (table, codes), everyone = large, with_owners("one each", len(large[0]))
    even = np.where(everyone % 2, -1, everyone[::-1] // 2 * 2)
    channels = [Channel(table, codes[[7]], everyone), Channel(table, codes[[1]], even)]
    assert 7 in retrieve(channels, measure, fusion, 5)
    assert 7 in retrieve([replace(c, threshold=3) for c in channels], measure, fusion, None)
    assert 0.4 < np.mean(retrieve(channels, measure, fusion, 3000) % 2) < 0.6


def test_readers_see_whole_rows_while_the_table_grows(large):
    table, codes = CodeTable(large[0].encoder), large[1][: 3 * BLOCK]
    stored = table.encoder.quantise(codes)
    table.extend(stored[:1])
    reading, sizes = threading.Semaphore(0), set()

    def write():
        for number, rows in enumerate(np.array_split(stored[1:], 400)):
            if number % 20 == 0:  # so that it cannot finish before the reader has had its turns
                reading.acquire(timeout=60)
            table.extend(rows)

    writer = threading.Thread(target=write, daemon=True)
    writer.start()
    while writer.is_alive():
        owners = np.arange(len(table), dtype=np.int32)
        if len(owners) not in sizes:
            sizes.add(len(owners))
            reading.release()
        for measure in (PEARSON, HAMMING):
            channel = Channel(table, codes[owners[-1:]], owners)
            assert retrieve([channel], measure, Fusion.CONCAT, 1) == owners[-1]
    assert len(sizes) >= 20
    np.testing.assert_array_equal(table.layout.planes[:3], large[0].layout.planes[:3])


@pytest.mark.parametrize(("codes", "measure"), [("binary", PEARSON), ("int8", HAMMING)])
def test_a_measure_that_the_codes_lack_says_what_to_rebuild(small, codes, measure):
    table = table_of(encoder_for(32, codes=codes), small[1])
    channel = Channel(table, small[1][:1], with_owners("one each", 200))
    with pytest.raises(SettingError, match="both kinds"):
        retrieve([channel], measure, Fusion.CONCAT, 5)
    (other,) = {PEARSON, HAMMING} - {measure}
    assert retrieve([channel], other, Fusion.CONCAT, 1) == [0]


def test_what_the_kernels_could_not_bound_is_refused(small):
    (table, codes), owners = small, with_owners("one each", 201)
    with pytest.raises(ValueError, match="201 owners"):
        Channel(table, codes[:1], owners)
    with pytest.raises(ValueError, match="do not fit"):
        Channel(table, codes[:1, :5], owners[:5])
    with pytest.raises(ValueError, match="bytes expected"):
        table.extend(np.zeros((1, 3), np.uint8))
    for shortlist in (0, None):
        with pytest.raises(SettingError, match="shortlist"):
            retrieve([Channel(table, codes[:1], owners[:5])], PEARSON, Fusion.UNION, shortlist)
    assert not len(retrieve([], PEARSON, Fusion.UNION, 5))
