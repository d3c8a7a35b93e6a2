"""The index on a user's samples: what each setting retrieves, and what a shortlist saves."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil

import numpy as np

from ..answers import Mode, SearchOptions
from ..arrays import Floats, Rows
from ..errors import TooLittleDataError
from ..search.identify import search
from . import indexing
from .accuracy import POINTS, Point
from .metrics import Rate, rate
from .population import Population

FEWEST_SUBJECTS = 10
POOL_SAMPLES = 512  # to choose references from; their people are not enrolled
MAX_GALLERY = 2000
MAX_PROBES = 500  # one a person
HIT_RATES = (0.95, 0.99, 1.0)
TIMED_PENETRATIONS = (0.01, 0.05, 0.2, 0.5)
TIMED_PROBES = 30


@dataclass(frozen=True)
class Retrieval:
    gallery_size: int
    hit_rates: list[Point]  # by penetration
    needs: list[indexing.Point]  # for each of `HIT_RATES`


@dataclass(frozen=True)
class Timing:
    penetration: float  # 1 for the exhaustive search
    ms: float  # the median search, without extraction
    rank_one: Rate


@dataclass(frozen=True)
class IndexReport:
    by_modality: dict[str, Retrieval]
    by_fusion: dict[str, Retrieval]
    by_code: dict[str, dict[str, Retrieval]]  # this and the rest: first by modality
    by_rule: dict[str, dict[str, Retrieval]]
    by_length: dict[str, dict[str, Retrieval]]
    genuine_codes: dict[str, Floats]  # (2, length)
    timings: dict[str, list[Timing]]


def report_index(population: Population) -> IndexReport:
    """Several modalities are measured on the people who have all, if there are enough of them."""
    modalities = tuple(population.matchers)
    most = min(MAX_PROBES, max(len(population.having([modality], 2)) for modality in modalities))
    together = len(population.having(modalities, 2)) >= max(FEWEST_SUBJECTS, most // 4)
    splits, timings = {}, {}
    for modality in modalities:
        needed = modalities if together else (modality,)
        if len(repeated := population.having(needed, 2)) >= FEWEST_SUBJECTS:
            pool, enrolled, mates = _roles(population.having(needed, 1), repeated)
            splits[modality] = _split(population, modality, pool, enrolled, mates)
            timings[modality] = _timings(population, splits[modality], enrolled, mates)
    if not splits:
        raise TooLittleDataError(f"it needs {FEWEST_SUBJECTS} subjects with 2 samples of a trait")
    study = indexing.study_index(splits)
    nested = (study.by_code, study.by_rule, study.by_length)
    by_code, by_rule, by_length = ({m: _summarise(c) for m, c in part.items()} for part in nested)
    flat = _summarise(study.by_modality), _summarise(study.by_fusion)
    return IndexReport(*flat, by_code, by_rule, by_length, study.genuine_codes, timings)


def _roles(everyone: list[int], repeated: list[int]) -> tuple[Rows, Rows, Rows]:
    """Who gives references, who is enrolled, and who of those is searched for."""
    single = np.setdiff1d(everyone, repeated)
    pool = np.r_[single, repeated][: min(len(everyone) // 3, POOL_SAMPLES)]
    mates = np.setdiff1d(repeated, pool)[:MAX_PROBES]
    others = np.setdiff1d(everyone, np.r_[pool, mates])[: MAX_GALLERY - len(mates)]
    return pool, np.union1d(mates, others), mates


def _split(
    population: Population, modality: str, pool: Rows, enrolled: Rows, mates: Rows
) -> indexing.Split:
    return indexing.Split(
        population.matchers[modality],
        population.stack(modality, enrolled, slice(1))[0],
        np.arange(len(enrolled), dtype=np.int32),
        population.stack(modality, mates, slice(1, 2))[0],
        np.searchsorted(enrolled, mates).astype(np.int32),
        population.stack(modality, pool, slice(ceil(POOL_SAMPLES / len(pool))))[0],
    )


def _timings(
    population: Population, split: indexing.Split, enrolled: Rows, mates: Rows
) -> list[Timing]:
    modality, gallery = split.matcher.modality, population.enroll(enrolled)
    gallery.shelves[modality].use_encoder(indexing.build_index(split).table.encoder)
    probes = {n: population.people[n].probes([modality], True)[0] for n in mates[:TIMED_PROBES]}

    def timed(options: SearchOptions) -> Timing:
        seconds, right = [], 0
        for number, probe in probes.items():
            start = time.perf_counter()
            ranking = search(gallery, probe, options).ranking
            seconds.append(time.perf_counter() - start)
            right += bool(ranking) and ranking[0].subject == number
        share = (options.shortlist or len(gallery)) / len(gallery)
        return Timing(share, 1000 * float(np.median(seconds)), rate(right, len(probes)))

    lengths = sorted({ceil(share * len(gallery)) for share in TIMED_PENETRATIONS})
    shortlisted = [timed(SearchOptions(shortlist=length)) for length in lengths]
    return [*shortlisted, timed(SearchOptions(mode=Mode.EXHAUSTIVE))]


def _summarise(curves: Mapping[str, indexing.HitCurve]) -> dict[str, Retrieval]:
    def retrieval(curve: indexing.HitCurve) -> Retrieval:
        shares = np.geomspace(1 / curve.subjects, 1, POINTS)
        hits = np.searchsorted(curve.penetrations, shares + 1e-9)
        points = [
            Point(float(share), rate(count, len(curve.genuine)))
            for share, count in zip(shares, hits, strict=True)
        ]
        return Retrieval(curve.subjects, points, [curve.at(wanted) for wanted in HIT_RATES])

    return {str(label): retrieval(curve) for label, curve in curves.items()}
