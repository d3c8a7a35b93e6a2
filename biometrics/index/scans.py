"""Threaded scans of a table. A score is a correlation, from -1 to 1, under every measure."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Rows
from ..kernels.lanes import LANES
from ..kernels.threads import in_parallel
from . import ranks
from .kernels import correlate_levels, count_rows
from .probes import BitProbes, bit_probes, level_probes
from .settings import Measure
from .table import BLOCK, CodeTable

STRIP = 64 * LANES  # the fewest rows that a bit scan counts
BLOCK_GRAIN = 12  # blocks that are worth another thread
ROW_GRAIN = {Measure.PEARSON: 8192, Measure.SPEARMAN: 256, Measure.KENDALL: 128}


def score_codes(table: CodeTable, queries: Floats, measure: Measure) -> Floats:
    """`measure` between each of `queries` and each row of the table: (queries, rows)."""
    count = len(table)
    if measure != Measure.HAMMING:
        return np.stack([score_levels(table, q, measure, np.arange(count)) for q in queries])
    probes = bit_probes(table.encoder, queries)
    totals = np.stack(list(count_bits(table, probes, count)))
    return totals * probes.gains[:, None] + probes.offsets[:, None]


def count_bits(table: CodeTable, probes: BitProbes, count: int) -> Iterator[NDArray[np.int16]]:
    """For each probe in turn, the totals of the first `count` rows."""
    planes, blocks = table.layout.planes, np.arange(-(-count // BLOCK))
    width = min(BLOCK, -(-count // STRIP) * STRIP)

    def count_probe(probe: int) -> NDArray[np.int16]:
        totals = np.zeros((len(blocks), width), np.int16)
        in_parallel(
            lambda a, b: count_rows(planes, probes, probe, blocks[a:b], totals[a:b]),
            len(blocks),
            BLOCK_GRAIN,
        )
        return totals.ravel()[:count]

    return map(count_probe, range(len(probes.gains)))


def score_levels(table: CodeTable, query: Floats, measure: Measure, rows: Rows) -> Floats:
    """One of the three correlations between `query` and the levels of `rows`."""
    layout, scores = table.layout, np.empty(len(rows), np.float32)

    def fill(start: int, stop: int) -> None:
        if measure == Measure.PEARSON:
            part = slice(start, stop)
            correlate_levels(layout, level_probes(query[None]), 0, rows[part], scores[part])
        else:
            correlate = ranks.spearman if measure == Measure.SPEARMAN else ranks.kendall
            scores[start:stop] = correlate(layout.levels, query, rows[start:stop])

    in_parallel(fill, len(rows), ROW_GRAIN[measure])
    return scores
