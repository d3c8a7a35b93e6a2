"""The impostors' score distribution, as a rising curve from score to evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..errors import TooLittleDataError
from .scores import from_chance, to_chance

FEWEST_SCORES = 100
SUPPORT = 10  # scores that must lie above a knot
KNOT_STEP = 3.0  # evidence between knots
SLOPE_SPAN = 12.0  # the slope beyond the data is measured over this much evidence
CAUTION = 0.8  # and only this share of it is granted


@dataclass(frozen=True, eq=False)
class Tail:
    """Straight between knots, and beyond the last one, which is an exponential tail."""

    scores: np.ndarray  # (knots,) strictly rising
    levels: np.ndarray  # (knots,) the evidence at each
    slope: float  # evidence for each unit of score beyond the last knot
    seen: float  # evidence beyond this is extrapolated

    def evidence(self, scores: ArrayLike) -> Floats:
        scores = np.asarray(scores, np.float64)
        beyond = np.maximum(scores - self.scores[-1], 0) * self.slope
        return (np.interp(scores, self.scores, self.levels) + beyond).astype(np.float32)

    def score_at(self, evidence: ArrayLike) -> np.ndarray:
        """The inverse of `evidence`."""
        evidence = np.asarray(evidence, np.float64)
        beyond = np.maximum(evidence - self.levels[-1], 0) / self.slope
        return np.interp(evidence, self.levels, self.scores) + beyond

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(value) for name, value in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Tail":
        scores, levels = np.asarray(arrays["scores"]), np.asarray(arrays["levels"])
        return cls(scores, levels, float(arrays["slope"]), float(arrays["seen"]))


def fit_tail(impostor_scores: ArrayLike, deepest: float = np.inf) -> Tail:
    """Fit scores of any shape, using none that are rarer than the evidence `deepest`."""
    scores = np.sort(np.asarray(impostor_scores, np.float64), axis=None)
    scores = scores[np.isfinite(scores)]
    if len(scores) < FEWEST_SCORES:
        raise TooLittleDataError(
            f"calibration needs {FEWEST_SCORES} impostor scores, and there are {len(scores)}"
        )
    deepest = min(deepest, float(from_chance(SUPPORT / len(scores))))
    wanted = np.r_[0, 0.1, 0.5, 1.5, np.linspace(3, deepest, round(deepest / KNOT_STEP))]
    knots = np.unique(scores[(len(scores) * (1 - to_chance(wanted))).astype(int)])
    if len(knots) < 3:
        raise TooLittleDataError("calibration needs impostor scores that differ, and these do not")
    # Counting again gives tied scores their true chance.
    levels = from_chance(1 - np.searchsorted(scores, knots) / len(scores))
    # Never from the lowest knot: many matchers give most impostors exactly 0.
    start = np.abs(levels[1:-1] - max(levels[-1] - SLOPE_SPAN, levels[-1] / 2)).argmin() + 1
    slope = (levels[-1] - levels[start]) / (knots[-1] - knots[start])
    return Tail(knots, levels, CAUTION * float(slope), float(levels[-1]))


def strictest(tails: Sequence[Tail]) -> Tail:
    """A tail that gives no score more evidence than any of these does."""
    levels = np.unique(np.concatenate([tail.levels for tail in tails]).round(3))
    scores = np.max([tail.score_at(levels) for tail in tails], axis=0)
    return Tail(scores, levels, min(tail.slope for tail in tails), max(tail.seen for tail in tails))
