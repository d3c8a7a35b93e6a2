"""Turns one matcher's scores into evidence, and knows how much of it mates get."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np

from ..arrays import Floats, Rows, Template, Templates
from ..matchers.base import Matcher
from .cohort import Cohort
from .mates import Mates
from .tail import Tail

PRIORS = Path(__file__).with_name("priors.json")

# Of a matcher that has shown no mates yet: so weak that it seldom rules anyone out.
UNKNOWN_MATES = Mates.alike(scale=50, shape=1.5, failures=0.015)
TOLERANCE = 0.02  # for a matcher that no benchmark has fitted
FEWEST_COUNTED = 10
_NUMBERS = ("trusted", "tolerance", "slack", "fewest")
_RELEASED_SHARES = np.array([0, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 1])


@dataclass(frozen=True, eq=False)
class Calibration:
    tail: Tail  # of normalised scores if there is a cohort, and otherwise of raw ones
    mates: Mates
    trusted: bool = True  # if not, the evidence only ranks
    # no_match needs scores that are at most this likely for an enrolled person, as a share of how
    # likely they are for a stranger. It bounds the share of enrolled people who are lost.
    tolerance: float = TOLERANCE
    cohort: Cohort | None = None
    qualities: np.ndarray = field(default_factory=lambda: np.ones(1))  # evenly drawn, rising
    slack: float = 1.0  # the share of their due evidence that strangers get: the tail is cautious
    # A few subjects cannot show how alike the register's people are, so they count as this many.
    fewest: int = FEWEST_COUNTED
    # A stricter tail lowers `mates`, to be safe. But where strangers are more alike, mates tend to
    # be too, so forecasts take them as they were.
    unmoved: Mates | None = None

    @property
    def seen(self) -> float:
        """Evidence beyond this is extrapolated."""
        return self.tail.seen

    def evidence(
        self, matcher: Matcher, probe: Template, templates: Templates, rows: Rows, raw: Floats
    ) -> Floats:
        """The evidence of single comparisons, whose `matcher.compare` scores are `raw`."""
        if self.cohort:
            raw = self.cohort.normalise(matcher, probe, templates[rows], raw)
        return self.tail.evidence(raw)

    @property
    def usual_quality(self) -> float:
        return float(self.qualities[len(self.qualities) // 2])

    def with_tail(self, tail: Tail) -> "Calibration":
        """With another curve for the same scores. Mates bear a loss whole, and get half a gain."""

        def move(evidence: np.ndarray) -> np.ndarray:
            moved = tail.evidence(self.tail.score_at(evidence))
            return np.minimum(moved, (moved + evidence) / 2)

        mates = self.mates.moved(move)
        return replace(self, tail=tail, mates=mates, unmoved=self.unmoved or self.mates)

    def arrays(self) -> dict[str, np.ndarray]:
        own = {name: getattr(self, name) for name in _NUMBERS}
        own |= {"mates": self.mates.table, "qualities": self.qualities}
        if self.unmoved:
            own["unmoved"] = self.unmoved.table
        if self.cohort:
            own |= {"cohort": self.cohort.templates, "ceiling": self.cohort.ceiling}
        return self.tail.arrays() | {name: np.asarray(value) for name, value in own.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], stamp: str = "") -> "Calibration":
        """`stamp` is the matcher's. Stores of the first release hold no model of its mates."""
        tail, trusted, cohort = Tail.from_arrays(arrays), bool(arrays["trusted"]), None
        if "cohort" in arrays:
            cohort = Cohort(arrays["cohort"], float(arrays["ceiling"]))
        if "mates" in arrays:
            mates, qualities = Mates(np.asarray(arrays["mates"])), np.asarray(arrays["qualities"])
            tolerance, slack = float(arrays["tolerance"]), float(arrays["slack"])
            fewest = int(arrays.get("fewest", FEWEST_COUNTED))
            unmoved = Mates(np.asarray(arrays["unmoved"])) if "unmoved" in arrays else None
            return cls(tail, mates, trusted, tolerance, cohort, qualities, slack, fewest, unmoved)
        if prior := _prior(stamp, "normalised" if cohort else "raw"):
            return replace(prior.with_tail(tail), cohort=cohort)
        mates = Mates.from_quantiles(_RELEASED_SHARES, np.asarray(arrays["genuine"]))
        return cls(tail, mates, trusted)


def shipped(matcher: Matcher) -> Calibration:
    """The calibration to use until the gallery is large enough to refine it."""
    if known := _prior(matcher.stamp, "raw"):
        return known
    # Nothing is known of the scale, so this only keeps the order of scores.
    sizes = np.geomspace(1e-3, 1e6, 10)
    ranking = Tail(np.r_[-sizes[::-1], sizes], np.linspace(0, 3, 20), 1e-7, 0.0)
    return Calibration(ranking, UNKNOWN_MATES, trusted=False)


def shipped_normalised(matcher: Matcher) -> Calibration | None:
    """The shipped values for normalised scores, if a cohort pays for this matcher."""
    return _prior(matcher.stamp, "normalised")


def _prior(stamp: str, kind: str) -> Calibration | None:
    entry = _priors().get(stamp, {}).get(kind)
    return Calibration.from_arrays(entry) if entry else None


@cache
def _priors() -> dict[str, dict]:
    return json.loads(PRIORS.read_text())
