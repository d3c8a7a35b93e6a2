"""Picks the best of many scores without sorting them."""

import numpy as np

from ..arrays import Floats, Owners, Rows

SAMPLE = 8192  # scores from which a floor is estimated


def estimate_floor(sample: np.ndarray, share: float) -> float:
    """A value that at least `share` of the sample's population reaches, all but surely."""
    expected = share * len(sample)
    position = len(sample) - int(expected + 3 * expected**0.5 + 4)
    return np.partition(sample, position)[position] if position > 0 else -np.inf


def at_least(scores: Floats, count: int) -> Rows:
    """Where the best `count` scores are, and usually few more. -inf is never among them."""
    if len(scores) > max(count, SAMPLE):
        floor = estimate_floor(scores[:: len(scores) // SAMPLE | 1], count / len(scores))
        if floor > -np.inf and len(chosen := np.flatnonzero(scores >= floor)) >= count:
            return chosen
    return np.flatnonzero(scores > -np.inf)


def best(scores: Floats, count: int) -> Rows:
    """Where the best `count` scores are, in any order. -inf is never among them."""
    chosen = at_least(scores, count)
    if len(chosen) <= count:
        return chosen
    return chosen[np.argpartition(scores[chosen], -count)[-count:]]


def best_subjects(owners: Owners, scores: Floats, count: int) -> tuple[Owners, Floats]:
    """The best `count` distinct owners but -1, with the best score of each."""
    order = np.argsort(owners, kind="stable")  # nearly sorted as a rule, which this sort exploits
    firsts = np.flatnonzero(np.diff(owners[order], prepend=-1))
    merged = np.maximum.reduceat(scores[order], firsts)
    chosen = best(merged, count)
    return owners[order[firsts[chosen]]], merged[chosen]
