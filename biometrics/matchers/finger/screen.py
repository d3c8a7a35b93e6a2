"""The two cheap scores: the screen, and the smooth score that index codes are made of."""

import numpy as np
from numba import njit

from ...arrays import Floats, Rows
from .descriptors import BITS
from .lanes import LANES, floats, ints, load, minimum, total
from .pairing import (
    AGREEMENT,
    PRESENT,
    QUALITY,
    UNTRIED,
    WIDTH,
    alike,
    descriptors_across,
    distances,
    fetch_ahead,
    lay_out,
    pair_up,
    support,
    take_best,
)
from .template import count_of

ANCHORS = 4


@njit(nogil=True, cache=True)
def screen_scores(probe_words: np.ndarray, words: np.ndarray, rows: Rows) -> Floats:
    """The most support that any of the few best descriptor pairs gets from the others."""
    probe = np.zeros((PRESENT + 1, WIDTH), np.float32)
    pairs = np.zeros((AGREEMENT + 1, WIDTH), np.float32)
    count, across = lay_out(probe_words, 0, probe), descriptors_across(probe_words)
    scores = np.zeros(len(rows), np.float32)
    for position in range(len(rows)):
        fetch_ahead(words, rows, position)
        pair_up(probe, across, count, words, rows[position], pairs)
        for _ in range(ANCHORS):
            anchor = take_best(pairs, UNTRIED, count)
            scores[position] = max(scores[position], support(probe, pairs, count, anchor))
    return scores


@njit(nogil=True, cache=True)
def smooth_scores(probe_words: np.ndarray, words: np.ndarray, rows: Rows) -> Floats:
    """The mean, over the probe's minutiae, of the best descriptor match."""
    probe = np.zeros((PRESENT + 1, WIDTH), np.float32)
    count, across = lay_out(probe_words, 0, probe), descriptors_across(probe_words)
    scores = np.zeros(len(rows), np.float32)
    weight = max(probe[QUALITY].sum(), 1e-6)
    for position in range(len(rows)):
        fetch_ahead(words, rows, position)
        row, gathered = rows[position], floats(0)
        for at in range(0, count, LANES):
            nearest = ints(BITS // 2)
            for other in range(count_of(words, row)):
                nearest = minimum(nearest, distances(across, at, words, row, other))
            gathered += alike(nearest) * load(probe, QUALITY, at)
        scores[position] = total(gathered) / weight
    return scores
