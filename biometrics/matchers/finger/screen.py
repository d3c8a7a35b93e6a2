"""The two cheap scores: the screen, and the smooth score that index codes are made of."""

import math

import numpy as np

from ...arrays import Floats, Rows
from ...kernels.compiling import kernel
from ...kernels.lanes import LANES, floats, load, to_floats, total
from .pairing import (
    AGREEMENT,
    ANGLE,
    PRESENT,
    QUALITY,
    UNTRIED,
    WIDTH,
    X,
    Y,
    descriptors_across,
    fetch_ahead,
    lay_out,
    pair_up,
    support,
    take_best,
)
from .spectrum import ROWS, spectrum_of
from .template import CAPACITY, SIGNS, count_of

ANCHORS = 4
# By a template's count of minutiae. Large prints offer more chance pairs, and fill shortlists.
HANDICAPS = (45 / np.maximum(np.arange(CAPACITY + 1), 20)) ** 0.35


@kernel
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
        scores[position] *= HANDICAPS[count_of(words, rows[position])]
    return scores


@kernel
def smooth_scores(probe_words: np.ndarray, words: np.ndarray, rows: Rows) -> Floats:
    """The cosine between the probe's spectrum and the signs of each template's."""
    probe = np.zeros((PRESENT + 1, WIDTH), np.float32)
    count = lay_out(probe_words, 0, probe)
    angle = probe[ANGLE, :count]
    for n in range(count):
        angle[n] *= math.tau / 256
    spectrum = spectrum_of(probe[X, :count], probe[Y, :count], angle, probe[QUALITY, :count])
    scores = np.empty(len(rows), np.float32)
    for position in range(len(rows)):
        signs, products = load(words, rows[position], SIGNS), floats(0)
        for row in range(ROWS):
            products += load(spectrum, row, 0) * to_floats((signs >> row & 1) * 2 - 1)
        scores[position] = total(products) / math.sqrt(ROWS * LANES)
    return scores
