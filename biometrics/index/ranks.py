"""Rank correlations between a probe and stored levels (section 5 of the index paper).

Levels take 256 values, so counting replaces sorting. Ties share their mean rank in Spearman's
coefficient, and Kendall's is tau-b. Either is 0 for a constant code.
"""

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Rows
from ..kernels.compiling import kernel
from .encoder import standardise


def spearman(levels: NDArray[np.uint8], query: Floats, rows: Rows) -> Floats:
    ordered = np.sort(query)
    ranks = ordered.searchsorted(query, "left") + ordered.searchsorted(query, "right")
    return _spearman(levels, standardise(ranks[None])[0], rows)


def kendall(levels: NDArray[np.uint8], query: Floats, rows: Rows) -> Floats:
    order = np.argsort(query)
    return _kendall(levels, order, query[order].searchsorted(query[order], "left"), rows)


@kernel
def _spearman(levels: NDArray[np.uint8], probe: Floats, rows: Rows) -> Floats:
    scores, ranks = np.zeros(len(rows), np.float32), np.empty(256, np.int64)
    for index, row in enumerate(rows):
        ranks[:] = 0
        for column in range(len(probe)):
            ranks[levels[row, column]] += 1
        below = squares = 0
        for level in range(256):
            tied = ranks[level]
            ranks[level] = 2 * below + tied - len(probe)  # twice the centred rank
            below, squares = below + tied, squares + tied * ranks[level] ** 2
        product = 0.0
        for column in range(len(probe)):
            product += probe[column] * ranks[levels[row, column]]
        scores[index] = product / np.sqrt(max(squares, 1))
    return scores


@kernel
def _kendall(levels: NDArray[np.uint8], order: Rows, smaller: Rows, rows: Rows) -> Floats:
    """`order` sorts the probe, and `smaller[i]` of its values lie below the i-th in that order."""
    scores, probe_pairs = np.zeros(len(rows), np.float32), smaller.sum()
    counts = np.empty(256, np.int64)
    balance = np.empty(256, np.int16)  # of the levels entered, those below less those above
    signs = np.empty(511, np.int16)
    signs[:255], signs[255], signs[256:] = -1, 0, 1
    for index, row in enumerate(rows):
        counts[:], balance[:] = 0, 0
        entered = concordance = row_pairs = 0
        for position in range(len(order)):
            while entered < smaller[position]:
                step = signs[255 - np.int64(levels[row, order[entered]]) :]
                for other in range(256):
                    balance[other] += step[other]
                entered += 1
            level = levels[row, order[position]]
            concordance += balance[level]
            row_pairs += position - counts[level]
            counts[level] += 1
        scores[index] = concordance / np.sqrt(max(probe_pairs * row_pairs, 1))
    return scores
