"""Finds the subjects whose codes are most like a probe's (Gyaourova and Ross, 2009, section 2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import NormalDist

import numpy as np

from ..arrays import Floats, Owners, Rows
from ..errors import SettingError
from ..kernels.threads import in_parallel
from .fusion import fuse, keep_best, rows_of
from .probes import bit_probes
from .scans import BLOCK_GRAIN, count_bits, score_levels
from .selection import at_least, best, best_subjects
from .settings import Fusion, Measure
from .sweeps import sweep_table
from .table import BLOCK, CodeTable

LARGE = 4 * BLOCK  # rows; below this the shortcuts cost more than they save
TELLING_LENGTH = 32  # with fewer references even a mate may miss a threshold, so all pass
SWEPT_SHARE = 0.025  # of the rows: for longer lists it is quicker to write down every score
BATCH, BATCH_HITS = 64, 5_000_000  # the most probes, and rows kept for them, in one sweep
POOL_MARGIN = 2.35  # deviations of the bits' error that a pool allows for: it loses under 1%
WIDE_MARGIN = 2.6  # for fused scores and ranks, which the normal model fits less well


@dataclass(frozen=True, eq=False)
class Channel:
    """One trait of a probe, and the rows that it may be compared with."""

    table: CodeTable
    queries: Floats  # (samples, length) from `Encoder.query`; the best pair of samples counts
    owners: Owners  # of the table's first rows, the only ones scanned; -1 leaves a row out
    threshold: float | None = None  # in impostor standard deviations

    def __post_init__(self) -> None:
        # The kernels check no bounds.
        if len(self.owners) > len(self.table):
            raise ValueError(f"{len(self.owners)} owners for a table of {len(self.table)} rows")
        if self.queries.shape[1:] != (self.table.encoder.length,) or not len(self.queries):
            raise ValueError(f"queries of shape {self.queries.shape} do not fit this table")


def retrieve(
    channels: Sequence[Channel], measure: Measure, fusion: Fusion, shortlist: int | None
) -> Rows:
    """Distinct subject numbers: the best `shortlist`, or else those above the thresholds."""
    return retrieve_many([channels], measure, fusion, shortlist)[0]


def retrieve_many(
    probes: Sequence[Sequence[Channel]], measure: Measure, fusion: Fusion, shortlist: int | None
) -> list[Rows]:
    """`retrieve` for each probe. Those of one channel share a pass if they share `owners`."""
    if shortlist is not None and shortlist < 1:
        raise SettingError(f"a shortlist must hold at least 1 subject, not {shortlist}")
    for channels in probes:
        _check(channels, measure)
    swept = _sweep(probes, measure, shortlist) if shortlist else {}
    rest = [number for number in range(len(probes)) if number not in swept]

    def retrieve_rest(start: int, stop: int) -> None:
        for number in rest[start:stop]:
            channels = probes[number]
            swept[number] = (
                _best(channels, measure, fusion, shortlist)
                if shortlist
                else _above_thresholds(channels, measure, fusion)
            )

    in_parallel(retrieve_rest, len(rest))
    return [swept[number] for number in range(len(probes))]


def score_subjects(channels: Sequence[Channel], measure: Measure, fusion: Fusion) -> Floats:
    """What a shortlist ranks by, for every subject: impostor deviations, or -inf with no row."""
    _check(channels, measure)
    return fuse(_score_channels(channels, measure), fusion, standardised=True)


def _check(channels: Sequence[Channel], measure: Measure) -> None:
    for channel in channels:
        if not (settings := channel.table.encoder.settings).supports(measure):
            raise SettingError(
                f"the index holds only {settings.codes} codes, which {measure} cannot compare; "
                "it must be built again with both kinds",
                "no_codes",
            )


def _above_thresholds(channels: Sequence[Channel], measure: Measure, fusion: Fusion) -> Rows:
    if any(channel.threshold is None for channel in channels):
        raise SettingError("give a shortlist length, or an index threshold for every modality")
    scores = _score_channels(channels, measure)
    thresholds = np.array([[channel.threshold] for channel in channels], np.float32)
    for line, channel in zip(scores, channels, strict=True):
        if channel.table.encoder.length < TELLING_LENGTH:
            line[line > -np.inf] = 1e6
    if fusion != Fusion.CONCAT:
        return np.flatnonzero(fuse(scores - thresholds, fusion, standardised=False) > 0)
    # A concatenated code has one threshold: the mean over the traits that it is made of.
    shared = scores > -np.inf
    means = (thresholds * shared).sum(axis=0) / np.maximum(shared.sum(axis=0), 1)
    return np.flatnonzero(fuse(scores, fusion, standardised=True) > means)


def _best(channels: Sequence[Channel], measure: Measure, fusion: Fusion, shortlist: int) -> Rows:
    share = _pool_share(channels, measure, shortlist)
    if measure == Measure.HAMMING or share is None:
        return best(score_subjects(channels, measure, fusion), shortlist)
    coarse = score_subjects(channels, Measure.HAMMING, fusion)
    pool = at_least(coarse, max(int(share * len(coarse)), 2 * shortlist))
    fine = _score_channels(channels, measure, pool).take(pool, axis=1)
    return pool[best(fuse(fine, fusion, standardised=True), shortlist)]


def _pool_share(channels: Sequence[Channel], measure: Measure, shortlist: int) -> float | None:
    """The share of a large gallery, best by the bits, that holds 99% of the best by `measure`.

    The two scores are taken as jointly normal. None means that a plain scan does as well.
    """
    rows = max((len(channel.owners) for channel in channels), default=0)
    if rows < max(LARGE, 4 * shortlist):
        return None
    fidelity = min(c.table.encoder.impostor_scores(measure).fidelity for c in channels)
    normal, share = NormalDist(), shortlist / rows
    cut = -normal.inv_cdf(share)
    mean = normal.pdf(cut) / share  # of the scores above the cut
    error = (1 - fidelity**2 * mean * (mean - cut)) ** 0.5
    margin = POOL_MARGIN if len(channels) == 1 and measure == Measure.PEARSON else WIDE_MARGIN
    pool = normal.cdf(margin * error - fidelity * mean)
    return pool if pool < 1 / 3 else None


def _score_channels(
    channels: Sequence[Channel], measure: Measure, pool: Rows | None = None
) -> Floats:
    """Each subject's best score in impostor deviations: (channels, subjects).

    With a `pool`, only its subjects are correlated.
    """
    subjects = 1 + max((int(channel.owners.max(initial=-1)) for channel in channels), default=-1)
    scores = np.empty((len(channels), subjects), np.float32)
    chosen = np.zeros(subjects + 1, np.bool_)
    chosen[slice(-1) if pool is None else pool] = True

    def score(start: int, stop: int) -> None:
        for channel, line in zip(channels[start:stop], scores[start:stop], strict=True):
            table, owners, encoder = channel.table, channel.owners, channel.table.encoder
            mean, deviation, _ = encoder.impostor_scores(measure)
            line.fill(-np.inf)
            if measure == Measure.HAMMING:
                probes = bit_probes(encoder, channel.queries)
                gains, offsets = probes.gains / deviation, (probes.offsets - mean) / deviation
                for probe, totals in enumerate(count_bits(table, probes, len(owners))):
                    keep_best(line, owners, totals, float(gains[probe]), float(offsets[probe]))
            else:
                rows = rows_of(owners, chosen)
                for query in channel.queries:
                    values = score_levels(table, query, measure, rows)
                    keep_best(line, owners[rows], values, 1 / deviation, -mean / deviation)

    in_parallel(score, len(channels), 1 if subjects > BLOCK_GRAIN * BLOCK else len(channels) + 1)
    return scores


def _sweep(
    probes: Sequence[Sequence[Channel]], measure: Measure, shortlist: int
) -> dict[int, Rows]:
    """The shortlists that a sweep can give, by the probe's number."""
    groups: dict[tuple[int, int], list[int]] = {}
    for number, channels in enumerate(probes):
        if len(channels) == 1 and measure in (Measure.PEARSON, Measure.HAMMING):
            (only,) = channels
            if shortlist * len(only.queries) <= SWEPT_SHARE * len(only.owners):
                groups.setdefault((id(only.table), id(only.owners)), []).append(number)
    shortlists = {}
    for group in groups.values():
        (first,) = probes[group[0]]
        if (share := _pool_share([first], measure, shortlist)) is None:
            continue
        size = max(1, min(BATCH, int(BATCH_HITS / (share * len(first.owners)))))
        for start in range(0, len(group), size):
            batch = {number: probes[number][0].queries for number in group[start : start + size]}
            queries = np.concatenate([*batch.values()])
            found = iter(sweep_table(first.table, queries, first.owners, measure, shortlist, share))
            for number, samples in batch.items():
                lists = [each for each in islice(found, len(samples)) if each]
                if len(lists) == len(samples):
                    subjects, scores = map(np.concatenate, zip(*lists, strict=True))
                    if len(lists) > 1:
                        subjects, _ = best_subjects(subjects, scores, shortlist)
                    shortlists[number] = subjects.astype(np.int64)
    return shortlists
