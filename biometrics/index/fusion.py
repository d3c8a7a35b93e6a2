"""Joins the scores of rows into one score a subject (section 2.4 of the index paper).

Scores here are in impostor standard deviations, and -inf where a subject has no row. With them,
concatenating standardised codes is a sum, the union of lists a maximum, their intersection a
minimum.
"""

from functools import cache
from math import erf

import numpy as np

from ..arrays import Floats, Owners, Rows
from ..kernels.compiling import kernel
from .settings import Fusion

TILE = 1024  # subjects whose running values stay in L1


def fuse(best: Floats, fusion: Fusion, standardised: bool) -> Floats:
    """One score a subject from (channels, subjects), over the channels that the subject has.

    If `standardised`, strangers have mean 0 and deviation 1 however many channels they have, so
    lacking a trait neither helps nor harms.
    """
    if len(best) < 2:
        return best.ravel()
    spreads = [_spread(fusion, n + 1) if standardised else (0, 1) for n in range(len(best))]
    sign = {Fusion.CONCAT: 0, Fusion.UNION: 1, Fusion.INTERSECTION: -1}[fusion]
    return _fuse(np.ascontiguousarray(best), sign, np.array(spreads, np.float32))


@cache
def _spread(fusion: Fusion, channels: int) -> tuple[float, float]:
    """The mean and deviation of the sum, maximum or minimum of independent normal scores."""
    if fusion == Fusion.CONCAT:
        return 0.0, channels**0.5
    edges = np.linspace(-8, 8, 321)
    chances = np.diff([((1 + erf(edge / 2**0.5)) / 2) ** channels for edge in edges])
    values = (edges[1:] + edges[:-1]) / 2
    mean = chances @ values
    return mean if fusion == Fusion.UNION else -mean, np.sqrt(chances @ (values - mean) ** 2)


@kernel
def _fuse(best: Floats, sign: int, spreads: Floats) -> Floats:
    """The sum if `sign` is 0, else the maximum of `sign * best`, times `sign`."""
    fused, zero = np.empty(best.shape[1], np.float32), np.float32(0)
    absent, factor = np.float32(-np.inf), np.float32(sign or 1)
    joined, shared = np.empty(TILE, np.float32), np.empty(TILE, np.int32)
    for start in range(0, len(fused), TILE):
        out = fused[start : start + TILE]
        joined[:], shared[:], out[:] = absent if sign else zero, 0, absent
        for channel in range(len(best)):
            scores = best[channel, start : start + TILE]
            for index in range(len(out)):
                before, score = joined[index], factor * scores[index]
                after = max(before, score) if sign else before + score
                joined[index] = after if scores[index] > absent else before
                shared[index] += scores[index] > absent
        for channel in range(len(best)):
            mean, scale = spreads[channel, 0], np.float32(1) / spreads[channel, 1]
            for index in range(len(out)):
                score = (factor * joined[index] - mean) * scale
                out[index] = score if shared[index] == channel + 1 else out[index]
    return fused


@kernel
def keep_best(best: Floats, owners: Owners, scores: np.ndarray, gain: float, offset: float) -> None:
    """Raise each owner's entry of `best` to its row's `gain * score + offset`."""
    factor, shift = np.float32(gain), np.float32(offset)
    for row in range(len(owners)):
        owner = np.uint32(owners[row])
        if owner < len(best):  # neither -1, nor an owner that another thread has just assigned
            best[owner] = max(best[owner], np.float32(scores[row]) * factor + shift)


@kernel
def rows_of(owners: Owners, chosen: np.ndarray) -> Rows:
    """The rows of the subjects that `chosen` marks. Its last entry stands for -1 and is false."""
    rows, count = np.empty(len(owners) + 1, np.int64), 0
    for row in range(len(owners)):
        rows[np.uint64(count)] = row  # written regardless: a branch here would be unpredictable
        count += chosen[min(np.uint32(owners[row]), np.uint32(len(chosen) - 1))]
    return rows[:count]
