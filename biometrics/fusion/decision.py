"""From the evidence for the leading candidates to match, review or no_match."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..answers import Decision
from ..arrays import Floats
from .calibration import MATE_SHARES, Calibration
from .scores import from_chance, fuse, to_chance

LOST_SHARE = 0.005  # of enrolled people's searches, that may fall below the review floor
DIFFERENT_BELOW = 20.0  # 99% of strangers score less
HELD_SHARE = 0.02  # of true samples, that may be taken for someone else's
SIMULATED_MATES = 4000


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    reason: str
    threshold: float  # the fused evidence that a match needs
    extrapolated: bool  # the threshold lies beyond the impostor scores that were seen


def match_threshold(fpir: float, subjects: int) -> float:
    """The evidence that the best of `subjects` impostors reaches with the chance `fpir`."""
    return float(from_chance(-np.expm1(np.log1p(-fpir) / max(subjects, 1))))


def review_floor(calibrations: Sequence[Calibration]) -> float:
    """The fused evidence below which mates who share these traits almost never fall."""
    return float(_fused_mates(calibrations)[int(LOST_SHARE * SIMULATED_MATES)])


def decide(
    evidence: Floats, calibrations: Sequence[Calibration], gallery_size: int, fpir: float
) -> Verdict:
    """`evidence` is (traits, leading candidates), NaN where a trait is not shared."""
    threshold = match_threshold(fpir, gallery_size)
    extrapolated = threshold > sum(calibration.seen for calibration in calibrations)
    return Verdict(*_judge(evidence, calibrations, threshold), threshold, extrapolated)


def _judge(
    evidence: Floats, calibrations: Sequence[Calibration], threshold: float
) -> tuple[Decision, str]:
    if not evidence.size:
        return Decision.NO_MATCH, "Nobody is enrolled with these traits."
    if not all(calibration.trusted for calibration in calibrations):
        return Decision.REVIEW, "The matcher is not calibrated yet: enroll more subjects."
    fused = fuse(evidence)
    passing = (fused >= threshold).sum()
    if passing > 1:
        return Decision.REVIEW, "More than one subject matches."
    if passing:
        return Decision.MATCH, "One subject matches."
    if fused.max() >= review_floor(calibrations):
        return Decision.REVIEW, "A candidate is plausible, but not certain."
    return Decision.NO_MATCH, "No subject is alike enough to be this person."


def settled_share(
    calibrations: Sequence[Calibration], subjects: int, fpir: float
) -> tuple[float, float]:
    """The shares of enrolled people's and of strangers' searches that need no review."""
    if not calibrations or not all(calibration.trusted for calibration in calibrations):
        return 0.0, 0.0
    threshold = match_threshold(fpir, subjects)
    floor = min(review_floor(calibrations), threshold)
    matched = np.mean(_fused_mates(calibrations) >= threshold)
    return float(matched), float((1 - to_chance(floor)) ** subjects)


def clearly_different(calibration: Calibration, evidence: float) -> bool:
    """Whether a sample with this evidence against a subject is most likely someone else's."""
    limit = min(DIFFERENT_BELOW, np.interp(HELD_SHARE, MATE_SHARES, calibration.genuine))
    return calibration.trusted and bool(evidence < limit)


def _fused_mates(calibrations: Sequence[Calibration]) -> Floats:
    return _simulate_mates(tuple(tuple(calibration.genuine) for calibration in calibrations))


@lru_cache(maxsize=256)
def _simulate_mates(quantiles: tuple[tuple[float, ...], ...]) -> Floats:
    """The sorted fused evidence of mates whose traits have these quantiles."""
    shares = (np.arange(SIMULATED_MATES) + 0.5) / SIMULATED_MATES
    random = np.random.default_rng(0)
    traits = [np.interp(random.permutation(shares), MATE_SHARES, trait) for trait in quantiles]
    return np.sort(fuse(np.array(traits)))
