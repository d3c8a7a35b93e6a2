"""The full comparison: grow a warp from a few seed pairs, and weigh the evidence under it.

The score reads like a log-likelihood ratio. Pairs add to it, and minutiae that lie on the other
print without a partner take from it. Large prints offer more chance pairs but also more misses,
which keeps the impostors' tail level; what lies outside the overlap counts for nothing.
"""

import numpy as np

from ...arrays import Floats, Rows
from ...kernels.compiling import helper, kernel
from ...kernels.lanes import (
    LANES,
    absolute,
    floats,
    gather,
    ints,
    load,
    lowest,
    maximum,
    minimum,
    root,
    store,
    to_ints,
)
from . import pairing
from .pairing import COS, DIRECTIONS, KIND, NUMBERS, PRESENT, QUALITY, SIN, WIDTH, X, Y
from .settings import Settings
from .warping import GAIN, SPREAD, STRAIN, TO_X, TO_Y, TRUST, TURN_COS, TURN_SIN, bend, pulls_within

ANCHORS = 16  # descriptor pairs whose support is measured
SEEDS = 4  # the best supported of those, from which a warp is grown
ROUNDS = 3  # of bending and pairing again
LOWEST_SCORE = -100.0

CROWD_RADIUS = 120.0  # pixels
RIM = 16.0  # pixels: a print's outline fades out over this far beyond its outermost minutiae
# Partners are chosen by squared errors, which need no root; these match the costs' slopes.
SQUARED_OFFSET, SQUARED_TWIST = 1 / 7, 4.0

CROWD, PAIRED = PRESENT + 1, PRESENT + 2  # more rows of a print
SUPPORT = pairing.AGREEMENT + 1  # one more of the pairs
COMPASS = np.ascontiguousarray(DIRECTIONS[:, :: 256 // LANES])


def compare_scores(
    probe_words: np.ndarray, words: np.ndarray, rows: Rows, settings: Settings
) -> Floats:
    return compare_pairs(probe_words, words, rows, settings, np.empty(0, np.int32))


@kernel
def compare_pairs(
    probe_words: np.ndarray, words: np.ndarray, rows: Rows, settings: Settings, mates: np.ndarray
) -> Floats:
    """`mates` gets the partner of as many probe minutiae as it has room for, or -1."""
    probe = np.zeros((PAIRED + 1, WIDTH), np.float32)
    other = np.zeros((PAIRED + 1, WIDTH), np.float32)
    pairs = np.zeros((SUPPORT + 1, WIDTH), np.float32)
    warp = np.zeros((GAIN + 1, WIDTH), np.float32)
    likeness = np.zeros((WIDTH, WIDTH), np.float32)
    partners = np.zeros((2, WIDTH), np.int32)
    scores = np.empty(len(rows), np.float32)

    count, across = pairing.lay_out(probe_words, 0, probe), pairing.descriptors_across(probe_words)
    pulls = pulls_within(probe, count, settings)
    _measure_crowds(probe, count)
    for position in range(len(rows)):
        row, best = rows[position], LOWEST_SCORE
        others = pairing.lay_out(words, row, other)
        _measure_crowds(other, others)
        for at in range(0, count, LANES):
            store(pairs, SUPPORT, at, floats(0))
            for n in range(others):
                store(likeness, n, at, pairing.alike(pairing.distances(across, at, words, row, n)))
        pairing.pair_up(probe, across, count, words, row, pairs)
        for _ in range(min(ANCHORS, count)):
            anchor = pairing.take_best(pairs, pairing.UNTRIED, count)
            pairs[SUPPORT, anchor] = pairing.support(probe, pairs, count, anchor)
        for _ in range(min(SEEDS, count, others)):
            _seed(probe, count, pairs, warp)
            gain = 0.0
            for _ in range(ROUNDS):
                bend(probe, count, pulls, warp, settings)
                _choose_partners(probe, count, other, others, likeness, warp, partners, settings)
                gain = _settle(probe, count, other, others, warp, partners, settings)
            if gain > 0:
                misses = _misses(warp, probe, count, other, others)
                misses += _misses(other, other, others, warp, count)
                if gain - settings.miss * misses > best:
                    best = gain - settings.miss * misses
                    for n in range(min(count, len(mates))):
                        mates[n] = partners[0, n] if probe[PAIRED, n] > 0 else -1
        scores[position] = best
    return scores


@helper
def _measure_crowds(print_: Floats, count: int) -> None:
    """For each minutia, about the root of the number of neighbours that point its way."""
    for at in range(0, count, LANES):
        crowd = floats(0)
        for n in range(count):
            dx, dy = load(print_, X, at) - print_[X, n], load(print_, Y, at) - print_[Y, n]
            along = load(print_, COS, at) * print_[COS, n] + load(print_, SIN, at) * print_[SIN, n]
            crowd += maximum(1 - (dx * dx + dy * dy) * CROWD_RADIUS**-2, 0) * maximum(along, 0)
        store(print_, CROWD, at, root(crowd) - 1)


@helper
def _seed(probe: Floats, count: int, pairs: Floats, warp: Floats) -> None:
    """Start from the best supported anchor that earlier seeds did not already agree with."""
    pairing.support(probe, pairs, count, pairing.take_best(pairs, SUPPORT, count))
    for at in range(0, count, LANES):
        agreement = load(pairs, pairing.AGREEMENT, at)
        store(pairs, SUPPORT, at, load(pairs, SUPPORT, at) * maximum(1 - 2 * agreement, 0))
        turn = to_ints(load(pairs, pairing.TURN, at)) & 255
        store(warp, TRUST, at, agreement)
        store(warp, TO_X, at, load(pairs, pairing.PARTNER_X, at))
        store(warp, TO_Y, at, load(pairs, pairing.PARTNER_Y, at))
        store(warp, TURN_COS, at, gather(DIRECTIONS, 0, turn))
        store(warp, TURN_SIN, at, gather(DIRECTIONS, 1, turn))


@helper
def _choose_partners(
    probe: Floats,
    count: int,
    other: Floats,
    others: int,
    likeness: Floats,
    warp: Floats,
    partners: np.ndarray,
    settings: Settings,
) -> None:
    """Pair each carried minutia with the one that fits it best, and note the pair's gain."""
    for at in range(0, count, LANES):
        x, y = load(warp, X, at), load(warp, Y, at)
        cos, sin, spread = load(warp, COS, at), load(warp, SIN, at), load(warp, SPREAD, at)
        precision = 1 / (spread * spread * settings.noise**2)
        best = ints(1 << 30)
        for n in range(others):
            dx, dy = x - other[X, n], y - other[Y, n]
            cost = (dx * dx + dy * dy) * (precision * SQUARED_OFFSET)
            cost -= (cos * other[COS, n] + sin * other[SIN, n]) * (settings.twist * SQUARED_TWIST)
            cost -= load(likeness, n, at) * settings.likeness
            best = minimum(best, to_ints(minimum(cost, 1000) * 64) << 8 | n)
        chosen = best & 255
        to_x, to_y = gather(other, X, chosen), gather(other, Y, chosen)
        to_cos, to_sin = gather(other, COS, chosen), gather(other, SIN, chosen)
        dx, dy, dcos, dsin = x - to_x, y - to_y, cos - to_cos, sin - to_sin
        other_kind = minimum(absolute(load(probe, KIND, at) - gather(other, KIND, chosen)), 1)

        # The constants under the roots level the costs off within the error of measurement.
        gain = settings.pair - root((dx * dx + dy * dy) * precision + 0.5)
        gain += settings.likeness * gather(likeness, 0, chosen * WIDTH + load(NUMBERS, 0, at))
        gain += settings.quality * load(probe, QUALITY, at) * gather(other, QUALITY, chosen)
        gain -= settings.twist * root(dcos * dcos + dsin * dsin + 0.005)
        gain -= settings.kind * other_kind + settings.vagueness * (root(spread) - 1)
        gain -= settings.crowding * (load(probe, CROWD, at) + gather(other, CROWD, chosen))
        gain -= settings.strain * load(warp, STRAIN, at)

        cos, sin = load(probe, COS, at), load(probe, SIN, at)
        store(partners, 0, at, chosen)
        store(warp, GAIN, at, maximum(gain, 0) * load(probe, PRESENT, at))
        store(warp, TO_X, at, to_x)
        store(warp, TO_Y, at, to_y)
        store(warp, TURN_COS, at, cos * to_cos + sin * to_sin)
        store(warp, TURN_SIN, at, cos * to_sin - sin * to_cos)


@helper
def _settle(
    probe: Floats,
    count: int,
    other: Floats,
    others: int,
    warp: Floats,
    partners: np.ndarray,
    settings: Settings,
) -> float:
    """Leave a minutia that several chose to the best of them. Returns the sum of the gains."""
    for n in range(count):
        partners[1, partners[0, n]] = n
    for n in range(count):
        if warp[GAIN, n] > warp[GAIN, partners[1, partners[0, n]]]:
            partners[1, partners[0, n]] = n
    for at in range(0, others, LANES):
        store(other, PAIRED, at, floats(0))
    gains = 0.0
    for n in range(count):
        gain = warp[GAIN, n] * (partners[1, partners[0, n]] == n)
        warp[TRUST, n] = probe[PAIRED, n] = min(gain * (1 / settings.sure), 1)
        other[PAIRED, partners[0, n]] += warp[TRUST, n]
        gains += gain
    return gains


@helper
def _misses(places: Floats, print_: Floats, count: int, area: Floats, corners: int) -> float:
    """The squared qualities of unpaired minutiae that lie in the 16-sided hull of `area`."""
    hull = floats(-1e9)
    for n in range(corners):
        hull = maximum(hull, load(COMPASS, 0, 0) * area[X, n] + load(COMPASS, 1, 0) * area[Y, n])
    missed = 0.0
    for n in range(count):
        sides = hull - load(COMPASS, 0, 0) * places[X, n] - load(COMPASS, 1, 0) * places[Y, n]
        inside = min(max(1 + lowest(to_ints(sides)) / RIM, 0), 1)
        missed += inside * print_[QUALITY, n] ** 2 * (1 - print_[PAIRED, n])
    return missed
