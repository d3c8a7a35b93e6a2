"""How much evidence two samples of one person get, given the quality of the poorer one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .scores import PER_NAT, to_chance

_LOW, _MIDDLE = 0.05, 0.5  # the shares at which a curve is pinned: only low scores steer decisions
_SURE = 300.0  # evidence; more changes no decision, and would overflow
_SLIGHT = 1e-3


@dataclass(frozen=True, eq=False)
class Mates:
    """Most mates' evidence is Weibull distributed. The rest fail, and score as strangers do.

    They fail where two prints do not overlap, or where a photo shows someone else.
    """

    table: np.ndarray  # (4, knots): rising qualities, and at each the scale, shape and failures

    @classmethod
    def alike(cls, scale: float, shape: float, failures: float) -> "Mates":
        """The same at every quality."""
        return cls(np.array([[1], [scale], [shape], [failures]], np.float64))

    @classmethod
    def from_evidence(cls, evidence: np.ndarray) -> "Mates":
        """From mates of unknown quality. Some are taken to fail, even if none of these did."""
        failed = evidence < PER_NAT * np.log(10)  # where nine strangers in ten are
        rest = evidence if failed.all() else evidence[~failed]
        scale, shape = _weibull(*np.quantile(rest, [_LOW, _MIDDLE]))
        return cls.alike(float(scale), float(shape), (failed.sum() + 0.2) / (len(evidence) + 1))

    @classmethod
    def from_quantiles(cls, shares: np.ndarray, evidence: np.ndarray) -> "Mates":
        return cls.from_evidence(np.interp(np.linspace(0, 1, 1000), shares, evidence))

    def ratio(self, evidence: ArrayLike, quality: ArrayLike) -> np.ndarray:
        """How many times as likely this evidence is for a mate as for a stranger."""
        scale, shape, failures = self._at(quality)
        evidence = np.clip(np.asarray(evidence, np.float64), _SLIGHT, _SURE)
        reach = np.minimum(evidence / scale, 1)  # so that more evidence never counts for less
        density = shape / scale * reach ** (shape - 1) * np.exp(-(reach**shape))
        return failures + (1 - failures) * density * PER_NAT / to_chance(evidence)

    def below(self, evidence: ArrayLike, quality: ArrayLike) -> np.ndarray:
        """The share of mates who fail, or get less than this evidence."""
        scale, shape, failures = self._at(quality)
        return 1 - (1 - failures) * np.exp(-((np.asarray(evidence) / scale) ** shape))

    def quantile(self, share: ArrayLike, quality: ArrayLike) -> np.ndarray:
        """The inverse of `below`; 0 for the share that fails."""
        scale, shape, failures = self._at(quality)
        return scale * np.maximum(np.log((1 - failures) / (1 - np.asarray(share))), 0) ** (
            1 / shape
        )

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> "Mates":
        """The same mates, where a rising function has changed what their evidence is."""
        qualities, scale, shape, failures = self.table
        pins = (move(scale * _hazard(share) ** (1 / shape)) for share in (_LOW, _MIDDLE))
        return Mates(np.array([qualities, *_weibull(*pins), failures]))

    def _at(self, quality: ArrayLike) -> list[np.ndarray]:
        return [np.interp(np.asarray(quality), self.table[0], row) for row in self.table[1:]]


def _hazard(share: float) -> float:
    return -np.log1p(-share)


def _weibull(low: np.ndarray, middle: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scale and shape that have these two quantiles. The shape stays from 1 to 8."""
    low, middle = np.maximum(low, _SLIGHT), np.maximum(middle, _SLIGHT)
    inverse = np.log(middle / low) / np.log(_hazard(_MIDDLE) / _hazard(_LOW))
    shape = 1 / np.clip(inverse, 1 / 8, 1)
    return middle / _hazard(_MIDDLE) ** (1 / shape), shape
