"""Open-set measures: are enrolled people named, and strangers not, as often as was promised?

`mates` is the mate's evidence in each search for an enrolled person, or -inf where someone else
came first. `strangers` is the best candidate's evidence in each search for a stranger.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike

from ..fusion.decision import match_threshold
from .metrics import DetCurve, Rate, det_curve, mate_ranks, rate

FPIRS = (0.1, 0.01, 0.001)
TOLERANCE = 2  # a promise is kept if the true FPIR is at most this many times the promised one


class Finding(StrEnum):
    KEPT = "kept"  # the whole confidence interval is within the tolerance
    NOT_SHOWN = "not shown"  # too few searches to tell
    BROKEN = "broken"  # the whole interval is beyond it


@dataclass(frozen=True)
class Promise:
    fpir: float
    observed: Rate  # `observed.high` is the upper bound

    @property
    def finding(self) -> Finding:
        if self.observed.high <= TOLERANCE * self.fpir:
            return Finding.KEPT
        return Finding.BROKEN if self.observed.low > TOLERANCE * self.fpir else Finding.NOT_SHOWN


def leading_mates(evidence: np.ndarray, columns: ArrayLike) -> np.ndarray:
    """`mates` from `evidence` (probes, subjects) and the column of each probe's mate."""
    own = evidence[np.arange(len(evidence)), np.asarray(columns)]
    return np.where(mate_ranks(evidence, columns) == 1, own, -np.inf)


def miss_curve(mates: ArrayLike, strangers: ArrayLike) -> DetCurve:
    """The miss rate (`false_non_match_rates`) against FPIR (`false_match_rates`)."""
    curve = det_curve(mates, strangers)
    real = curve.thresholds > -np.inf  # no threshold names a mate who did not come first
    return DetCurve(
        curve.thresholds[real], curve.false_match_rates[real], curve.false_non_match_rates[real]
    )


def identified_at(mates: ArrayLike, strangers: ArrayLike, fpir: float) -> float:
    """The share of enrolled people named, at the lowest threshold whose observed FPIR is `fpir`."""
    curve = miss_curve(mates, strangers)
    return float(1 - curve.false_non_match_rates[curve.false_match_rates <= fpir + 1e-12][0])


def check_promises(
    strangers: ArrayLike, subjects: int, fpirs: Sequence[float] = FPIRS
) -> list[Promise]:
    """How often strangers reached the threshold for each FPIR, in a gallery of `subjects`."""
    strangers = np.asarray(strangers)
    return [
        Promise(fpir, rate((strangers >= match_threshold(fpir, subjects)).sum(), strangers.size))
        for fpir in fpirs
    ]
