"""Turns one matcher's scores into evidence."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ..arrays import Floats, Rows, Template, Templates
from ..matchers.base import Matcher
from .tail import Tail

PRIORS = Path(__file__).with_name("priors.json")

# The shares of mates at which `Calibration.genuine` is given.
MATE_SHARES = np.array([0, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 1])
UNKNOWN_MATES = np.array([0, 0.5, 1, 2, 4, 8, 14, 25, 40, 55, 90])


@dataclass(frozen=True, eq=False)
class Calibration:
    tail: Tail
    genuine: np.ndarray  # mates' evidence at each of MATE_SHARES
    trusted: bool  # if not, the evidence only ranks

    @property
    def seen(self) -> float:
        """Evidence beyond this is extrapolated."""
        return self.tail.seen

    def evidence(
        self, matcher: Matcher, probe: Template, templates: Templates, rows: Rows, raw: Floats
    ) -> Floats:
        """The evidence of single comparisons, whose `matcher.compare` scores are `raw`."""
        return self.tail.evidence(raw)

    def arrays(self) -> dict[str, np.ndarray]:
        return self.tail.arrays() | {"genuine": self.genuine, "trusted": np.array(self.trusted)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Calibration":
        return cls(Tail.from_arrays(arrays), np.asarray(arrays["genuine"]), bool(arrays["trusted"]))


@cache
def _priors() -> dict[str, dict]:
    return json.loads(PRIORS.read_text())


def shipped(matcher: Matcher) -> Calibration:
    """The calibration to use until the gallery is large enough to give its own."""
    if matcher.stamp in _priors():
        return Calibration.from_arrays(_priors()[matcher.stamp])
    # Nothing is known of the scale, so this only keeps the order of scores from -10^6 to 10^6.
    sizes = np.geomspace(1e-3, 1e6, 10)
    ranking = Tail(np.r_[-sizes[::-1], sizes], np.linspace(0, 3, 20), 1e-7, 0.0)
    return Calibration(ranking, UNKNOWN_MATES, trusted=False)
