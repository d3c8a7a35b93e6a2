"""Shortlists from one large table, in one pass that keeps only promising rows.

A small sample of rows tells each probe which total to ask for. The pass then writes out just the
rows that reach it, so it moves little more memory than the bits that it reads.
"""

import numpy as np

from ..arrays import Floats, Owners, Rows
from ..kernels.threads import in_parallel
from .kernels import count_rows, sweep_blocks
from .probes import BitProbes, bit_probes, level_probes
from .scans import BLOCK_GRAIN, STRIP
from .selection import at_least, best_subjects, estimate_floor
from .settings import Measure
from .table import BLOCK, CodeTable

SAMPLED_BLOCKS = 8
ROWS_A_SUBJECT = 1.5  # allowance for subjects with several rows near the top


def sweep_table(
    table: CodeTable, queries: Floats, owners: Owners, measure: Measure, shortlist: int, pool: float
) -> list[tuple[Owners, Floats] | None]:
    """For each query its best subjects and their scores, or None where the sample misled.

    Hamming's are exact. Pearson's are the best of the `pool`, a share of the rows, by the bits.
    """
    layout, blocks = table.layout, np.arange(-(-len(owners) // BLOCK))
    refine = measure == Measure.PEARSON
    wanted = int(max(ROWS_A_SUBJECT * shortlist, pool * len(owners) * refine))
    probes = bit_probes(table.encoder, queries)
    floors, live = _floors(layout.planes, probes, owners, wanted)
    fine = level_probes(queries) if refine else np.empty((0, 0), np.int16)
    arguments = layout._replace(rows=len(owners)), probes, floors, fine

    def scan(start: int, stop: int) -> tuple[Rows, Floats, Rows]:
        shape = len(queries), int(2 * wanted / live * (stop - start) / len(blocks)) + 2 * BLOCK
        rows, scores = np.empty(shape, np.int64), np.empty(shape, np.float32)
        return rows, scores, sweep_blocks(*arguments, blocks[start:stop], rows, scores)

    parts = in_parallel(scan, len(blocks), -(-BLOCK_GRAIN // len(queries)))

    def select(probe: int) -> tuple[Owners, Floats] | None:
        counts = [found[probe] for _, _, found in parts]
        if min(counts) < 0 or sum(counts) * live < wanted / 2:
            return None
        rows = np.concatenate([part[probe, : found[probe]] for part, _, found in parts])
        scores = np.concatenate([part[probe, : found[probe]] for _, part, found in parts])
        for count in (int(ROWS_A_SUBJECT * shortlist / live), len(rows)):
            chosen = at_least(scores, count)
            subjects = best_subjects(owners[rows[chosen]], scores[chosen], shortlist)
            if len(subjects[0]) == shortlist:
                return subjects
        return None

    return [select(probe) for probe in range(len(queries))]


def _floors(
    planes: np.ndarray, probes: BitProbes, owners: Owners, wanted: int
) -> tuple[Rows, float]:
    """The total that `wanted` live rows reach for each probe, and the share of rows that live."""
    whole = len(owners) // BLOCK
    blocks = np.arange(0, whole, -(-whole // SAMPLED_BLOCKS))
    alive = owners[: whole * BLOCK].reshape(whole, BLOCK)[blocks, :STRIP] >= 0
    live = max(int(np.count_nonzero(alive)), 1) / alive.size
    floors, kept = np.empty(len(probes.gains), np.int64), slice(None) if live == 1 else alive
    for probe in range(len(floors)):
        totals = np.zeros(alive.shape, np.int16)
        count_rows(planes, probes, probe, blocks, totals)
        floors[probe] = max(estimate_floor(totals[kept].ravel(), wanted / (live * len(owners))), 0)
    return floors, live
