"""Picks the best of many scores without sorting them."""

import numpy as np

from ..arrays import Floats, Owners, Rows
from ..kernels.compiling import kernel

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
    return (scores > -np.inf).nonzero()[0]


def best(scores: Floats, count: int) -> Rows:
    """Where the best `count` scores are, in any order. -inf is never among them."""
    chosen = at_least(scores, count)
    if len(chosen) <= count:
        return chosen
    return chosen[scores[chosen].argpartition(-count)[-count:]]


def best_subjects(owners: Owners, scores: Floats, count: int) -> tuple[Owners, Floats]:
    """The best `count` distinct owners but -1, with the best score of each."""
    # The owners are nearly sorted as a rule, which a stable sort exploits.
    subjects, merged = _merge(owners, scores, owners.argsort(kind="stable"))
    chosen = best(merged, count)
    return subjects[chosen], merged[chosen]


@kernel
def _merge(owners: Owners, scores: Floats, order: Rows) -> tuple[Owners, Floats]:
    subjects, merged = np.empty(len(order), np.int32), np.empty(len(order), np.float32)
    count, previous = 0, -1
    for row in order:
        if owners[row] != previous:
            subjects[count], merged[count], previous = owners[row], scores[row], owners[row]
            count += 1
        elif previous >= 0:
            merged[count - 1] = max(merged[count - 1], scores[row])
    return subjects[:count], merged[:count]
