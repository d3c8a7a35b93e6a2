"""Turns one matcher's scores into evidence."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ..arrays import Floats, Rows, Template, Templates
from ..matchers.base import Matcher
from .cohort import Cohort
from .tail import Tail

PRIORS = Path(__file__).with_name("priors.json")

# The shares of mates at which `Calibration.genuine` is given.
MATE_SHARES = np.array([0, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 1])
UNKNOWN_MATES = np.array([0, 0.5, 1, 2, 4, 8, 14, 25, 40, 55, 90])  # those of a weak matcher
LOST_SHARE = 0.005


@dataclass(frozen=True, eq=False)
class Calibration:
    tail: Tail  # of normalised scores if there is a cohort, and otherwise of raw ones
    genuine: np.ndarray  # mates' evidence at each of MATE_SHARES
    trusted: bool = True  # if not, the evidence only ranks
    lost_share: float = LOST_SHARE  # of mates, who may fall below the review floor
    cohort: Cohort | None = None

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

    def arrays(self) -> dict[str, np.ndarray]:
        own = {"genuine": self.genuine, "trusted": self.trusted, "lost_share": self.lost_share}
        if self.cohort:
            own |= {"cohort": self.cohort.templates, "ceiling": self.cohort.ceiling}
        return self.tail.arrays() | {name: np.asarray(value) for name, value in own.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Calibration":
        return cls(
            Tail.from_arrays(arrays),
            np.asarray(arrays["genuine"]),
            bool(arrays["trusted"]),
            float(arrays["lost_share"]),
            Cohort(arrays["cohort"], float(arrays["ceiling"])) if "cohort" in arrays else None,
        )


def shipped(matcher: Matcher) -> Calibration:
    """The calibration to use until the gallery is large enough to refine it."""
    if known := _prior(matcher, "raw"):
        return known
    # Nothing is known of the scale, so this only keeps the order of scores.
    sizes = np.geomspace(1e-3, 1e6, 10)
    ranking = Tail(np.r_[-sizes[::-1], sizes], np.linspace(0, 3, 20), 1e-7, 0.0)
    return Calibration(ranking, UNKNOWN_MATES, trusted=False)


def shipped_normalised(matcher: Matcher) -> Calibration | None:
    """The shipped values for normalised scores, if a cohort pays for this matcher."""
    return _prior(matcher, "normalised")


def _prior(matcher: Matcher, kind: str) -> Calibration | None:
    entry = _priors().get(matcher.stamp, {}).get(kind)
    return Calibration.from_arrays(entry) if entry else None


@cache
def _priors() -> dict[str, dict]:
    return json.loads(PRIORS.read_text())
